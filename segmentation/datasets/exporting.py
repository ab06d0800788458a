"""Dataset export. Files are written to a staging directory, and published when all are complete."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

from segmentation.annotations.annotation_store import AnnotationStore
from segmentation.annotations.classes import IGNORE_CLASS, Classes
from segmentation.annotations.directory_scale import read_image_scale
from segmentation.annotations.image_collection import ImageCollection
from segmentation.annotations.records import AnnotationRecord
from segmentation.base.bands import NULL_MONITOR, Monitor
from segmentation.base.errors import InputError
from segmentation.base.parameters import DEFAULT_VALIDATION_FRACTION
from segmentation.base.reports import Report, format_count
from segmentation.datasets.catalog import DatasetFormat
from segmentation.datasets.layout import assign_sample_names, assign_splits
from segmentation.datasets.manifest import MANIFEST_FILE, ExportManifest
from segmentation.datasets.samples import ImageSample, Sample
from segmentation.io.files import OutputWriteError
from segmentation.io.label_maps import LabelFileType
from segmentation.io.outputs import check_output, create_staging_directory, publish_staged_paths
from segmentation.io.skipped_files import report_skipped_files
from segmentation.measurements.options import MeasurementOptions

SampleType = TypeVar("SampleType", bound=Sample)


@dataclass(frozen=True, kw_only=True)
class ExportOptions:
    """The user's choices for an export."""

    format: DatasetFormat
    """Selects the writer."""
    file_type: LabelFileType = LabelFileType.PNG
    """Used if `format.has_file_types`."""
    validation: float = DEFAULT_VALIDATION_FRACTION
    """The fraction of source files in the validation split, from 0 to 1. Used if `format.has_splits`."""
    tolerance: float = 0
    """The maximum distance in pixels between a polygon and its mask. Used if `format.has_polygons`."""
    include_predicted: bool = False
    """Also export the predicted objects that the user has not accepted."""
    only_done: bool = False
    """Skip the images that are not marked as done."""
    overwrite: bool = False
    """Allow a nonempty output directory."""
    measurement: MeasurementOptions = field(default_factory=MeasurementOptions)
    """Used by `DatasetFormat.CSV`."""


def export_annotations(
    store: AnnotationStore,
    images: ImageCollection,
    output_directory: Path,
    options: ExportOptions,
    monitor: Monitor = NULL_MONITOR,
) -> Report:
    """Export the annotations of some images. An image that fails is reported and skipped.

    Args:
        store: Provides the annotations and the classes.
        images: The images to export. Their root is `store.source_directory`.
        output_directory: The root of the dataset, which is created if necessary.
        options: The format and the filters.
        monitor: Receives progress, and can cancel.

    Raises:
        InputError: The output directory cannot be used, or no image could be exported.
    """
    input_directories = [store.source_directory, store.file_store.directory]
    check_dataset_output(output_directory, options, input_directories, is_single_source=len(images) == 1)
    report = Report()
    store.attach_images(images, monitor.create_subrange(0, 0.02))
    all_images = images.include_siblings()
    names = assign_sample_names(all_images.relative_paths, keep_directories=not options.format.has_splits)
    samples = _collect_samples(store, images, names, options, report, monitor.create_subrange(0.02, 0.1))
    written_samples, notes = write_dataset(
        samples, store.classes, output_directory, options, report, all_images, monitor.create_subrange(0.1, 1)
    )
    if not written_samples:
        reasons = " ".join([*report.format_lines()[1:], *report.failures[:3]])
        raise InputError(f"{images.root}: there are no labels to export. {reasons}")
    report.summary = f"Exported {format_count(len(written_samples), 'photo')} to {output_directory}"
    if unfinished_count := sum(not sample.record.metadata.done for sample in written_samples):
        report.notes.append(f"Not marked as done: {unfinished_count:,}")
    if selection_count := sum(bool(sample.record.selection.values.any()) for sample in written_samples):
        report.notes.append(f"Selections and edits left out, since they were never kept: {selection_count:,}")
    if predicted_count := sum(len(sample.record.metadata.predictions) for sample in written_samples):
        report.notes.append(
            f"Predicted objects that were not accepted, but are included: {predicted_count:,}"
        )
    report.notes += [*notes, *store.notices]
    if len(images) > 1:
        report_skipped_files(report, images.root, images_only=True)
    return report


def check_dataset_output(
    output_directory: Path,
    options: ExportOptions,
    input_directories: Iterable[Path],
    *,
    is_single_source: bool,
) -> None:
    """Raise `InputError` unless a dataset may be written to a directory.

    Args:
        output_directory: The root of the dataset.
        options: Only `overwrite` is used.
        input_directories: The directories of the sources and of their labels.
        is_single_source: Whether one photo or video is exported. It must not replace a larger export.
    """
    check_output(
        output_directory,
        inputs=(),  # The file names are not known yet. `write_dataset` checks them before publishing.
        overwrite=options.overwrite,
        is_directory=True,
        input_directories=input_directories,
    )
    previous_count = len(ExportManifest.from_directory(output_directory).photos)
    if is_single_source and previous_count > 1:
        raise InputError(
            f"{output_directory}: one photo or video would replace an export of {previous_count:,}; "
            "choose another folder"
        )


def write_dataset(
    samples: Sequence[SampleType],
    classes: Classes,
    output_directory: Path,
    options: ExportOptions,
    report: Report,
    inputs: Iterable[Path],
    monitor: Monitor = NULL_MONITOR,
) -> tuple[list[SampleType], list[str]]:
    """Write samples of any origin as a dataset, replacing a previous export in the same directory.

    The output directory is left unchanged if no sample can be written, or if an exception is raised.

    Args:
        samples: The annotated images or frames, with unique names.
        classes: Every class that the samples use, sorted by id.
        output_directory: The root of the dataset. The caller validates it with `check_dataset_output`.
        options: The filters and `overwrite` are not used.
        report: Receives a failure for each sample that cannot be written, and a note with the split sizes.
        inputs: The files that the dataset must not replace.
        monitor: Receives progress, and can cancel.

    Returns:
        The samples that were written, and notes on what the format could not represent.

    Raises:
        InputError: A file cannot be written, or a source file of the previous export has failed.
    """
    splits = assign_splits((sample.split_key for sample in samples), options.validation)
    written_samples = []
    with create_staging_directory(output_directory) as staging_directory:
        writer = options.format.writer_class(
            staging_directory, classes, options.file_type, options.tolerance, options.measurement
        )
        for index, sample in enumerate(samples):
            monitor.report_progress(index / len(samples))
            try:
                if sample.frame and options.format.needs_frames:
                    writer.write_sample_image(sample, staging_directory / "images")
                writer.write_sample(sample, splits[sample.split_key])
                written_samples.append(sample)
            except InputError as error:
                message = str(error).replace(str(staging_directory), str(output_directory))
                if isinstance(error, OutputWriteError):
                    raise OutputWriteError(message) from error
                report.failures.append(f"{sample.split_key}: {message}")
                report.failed_sources.add(sample.split_key)
        if not written_samples:
            return [], []
        writer.write_index()
        manifest = ExportManifest(
            options.format,
            {label_class.id: label_class.name for label_class in classes},
            sorted({sample.split_key for sample in written_samples}),
            {sample.name: sample.split_key for sample in written_samples},
        )
        publish_dataset(staging_directory, output_directory, manifest, report, inputs)
    if options.format.has_splits:
        counts = Counter(splits[sample.split_key] for sample in written_samples)
        test_note = f", {counts['test']:,} for testing" if counts["test"] else ""
        report.notes.append(f"{counts['train']:,} for training, {counts['val']:,} for validation{test_note}")
    loss_notes = [f"{loss.capitalize()}: {count:,}" for loss, count in writer.losses.items() if count]
    return written_samples, loss_notes


def _collect_samples(
    store: AnnotationStore,
    images: ImageCollection,
    names: dict[str, str],
    options: ExportOptions,
    report: Report,
    monitor: Monitor,
) -> list[ImageSample]:
    """Return the exportable pages. Other images go into `report`."""
    requested_paths = set(images.relative_paths)
    used_names = {name.casefold() for name in names.values()}
    annotated_paths = set()
    samples = []
    omitted_prediction_count = 0
    record_names = store.list_record_names()
    for index, record_name in enumerate(record_names):
        monitor.report_progress(index / len(record_names))
        relative_path, page = store.locate_record(record_name)
        path = images.root / relative_path
        if relative_path not in requested_paths:
            if len(images) > 1 and not path.exists():
                report.skipped["whose photo is gone"].append(relative_path)
            continue
        annotated_paths.add(relative_path)
        try:
            full_record = store.read_record(record_name)
            assert full_record
            record = full_record if options.include_predicted else full_record.without_predictions()
            prediction_count = len(full_record.metadata.predictions) - len(record.metadata.predictions)
            if skip_reason := _find_skip_reason(record, prediction_count, options):
                report.skipped[skip_reason].append(relative_path)
                continue
            store.check_image(path, page, record)
            is_measured = options.format is DatasetFormat.CSV
            scale = read_image_scale(store, path, record.metadata) if is_measured else None
        except InputError as error:
            report.failures.append(str(error))
            report.failed_sources.add(relative_path)
            continue
        omitted_prediction_count += prediction_count
        name = names[relative_path] + (f".page{page + 1}" if page else "")
        while page and name.casefold() in used_names:
            name = name.replace(f".page{page + 1}", f"_.page{page + 1}")
        samples.append(ImageSample(name, relative_path, path, page, record, scale))
    if unannotated_paths := [name for name in images.relative_paths if name not in annotated_paths]:
        report.skipped["untouched"] = unannotated_paths
    if omitted_prediction_count:
        report.notes.append(f"Predicted objects left out, since not accepted: {omitted_prediction_count:,}")
    return samples


def _find_skip_reason(
    record: AnnotationRecord, omitted_prediction_count: int, options: ExportOptions
) -> str | None:
    # An image without objects is a negative training example, so it is exported only if that is intended.
    if not set(record.metadata.class_ids.values()) - {IGNORE_CLASS.id}:
        if record.selection.values.any():
            return "with a selection that was never kept as an object"
        if omitted_prediction_count:
            return "with only predicted objects (accept them, or include predicted objects)"
        if not (record.metadata.done or (options.include_predicted and record.metadata.is_predicted)):
            return "with no objects, and not marked as done"
    return "not marked as done" if options.only_done and not record.metadata.done else None


def publish_dataset(
    staging_directory: Path,
    output_directory: Path,
    manifest: ExportManifest,
    report: Report,
    inputs: Iterable[Path],
) -> None:
    """Add the manifest to the staged files, and replace the previous export with them.

    Args:
        staging_directory: A result of `create_staging_directory`, with the finished files.
        output_directory: The root of the dataset.
        manifest: Its list of files is filled in.
        report: If one of its failed sources is in the previous export, that export is kept.
        inputs: The files that must not be replaced.
    """
    previous_manifest = ExportManifest.from_directory(output_directory)
    if lost_sources := report.failed_sources.intersection(previous_manifest.photos):
        raise InputError(
            f"{output_directory}: the previous export was kept, since the new one would lack "
            f"{format_count(len(lost_sources), 'file')} of it. {' '.join(report.failures[:3])}"
        )
    files = sorted(
        path.relative_to(staging_directory) for path in staging_directory.rglob("*") if path.is_file()
    )
    if Path(MANIFEST_FILE) in files:
        raise InputError(f"{output_directory / MANIFEST_FILE}: this name is reserved; rename its photo")
    replace(manifest, files=[path.as_posix() for path in files]).write_file(staging_directory)
    # Unless the previous files are deleted, an image that has changed its split would be in both.
    resolved_directory = output_directory.resolve()
    previous_files = (output_directory / name for name in previous_manifest.files)
    stale_files = [
        path
        for path in previous_files
        if path.is_file() and path.resolve().is_relative_to(resolved_directory)
    ]
    # The manifest goes first, so that a partly published directory is never listed as photos.
    relative_paths = [Path(MANIFEST_FILE), *files]
    publish_staged_paths(
        staging_directory, output_directory, relative_paths, stale_files=stale_files, inputs=inputs
    )
