"""Import of other programs' labels, and of exported datasets, as editable annotations."""

import functools
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from segmentation.annotations.annotation import Annotation
from segmentation.annotations.annotation_store import AnnotationStatus, AnnotationStore, compute_status
from segmentation.annotations.image_collection import ImageCollection
from segmentation.annotations.objects import ObjectInstance
from segmentation.annotations.prompt import Prompt
from segmentation.annotations.source_image import SourceImage
from segmentation.base.bands import NULL_MONITOR, Monitor
from segmentation.base.errors import InputError
from segmentation.base.reports import MAX_LISTED_NAMES, Report, format_count
from segmentation.datasets.readers.entries import (
    DEFAULT_CLASS_KEY,
    IGNORE_CLASS_KEY,
    ClassKey,
    ImportedShape,
    LabelEntry,
    LabelSource,
    TargetImage,
)
from segmentation.datasets.readers.matching import ImagePage, match_entries
from segmentation.datasets.readers.sources import (
    MAP_SUFFIXES,
    SUPPORTED_FORMATS,
    ImportOptions,
    SourceScanner,
)
from segmentation.geometry.mask_patch import EMPTY_PATCH, Box, MaskPatch
from segmentation.image.conversion import convert_to_uint8
from segmentation.image.pyramid import build_pyramid
from segmentation.io.files import check_not_input
from segmentation.selection.backend import LazyPredictor, SelectionRequest

DEFAULT_IMPORT_OPTIONS = ImportOptions()


@dataclass(frozen=True)
class ImportedObjects:
    """Objects that have been read from a file, but not yet added to an annotation."""

    objects: list[tuple[ImportedShape, MaskPatch]]
    """Each shape with its nonempty mask, from the bottom to the top."""
    counts: Counter[str]
    """The numbers of shapes that were left out or predicted, by a description for the report."""
    declared_classes: Sequence[ClassKey] = ()
    """Classes to add to the class list even if no object uses them."""
    notes: Sequence[str] = ()
    """How the values of a label map were interpreted."""

    def add_to_annotation(
        self, annotation: Annotation, store: AnnotationStore, default_class_id: int
    ) -> None:
        """Add the objects on top of the existing ones, and any missing classes. The caller commits.

        Args:
            annotation: That of the image for which the objects were read.
            store: Provides the class list.
            default_class_id: The class of objects for which the source gives none.
        """
        default_key = default_class_id, None
        keys = [
            default_key if shape.class_key == DEFAULT_CLASS_KEY else shape.class_key
            for shape, _ in self.objects
        ]
        distinct_keys = list(dict.fromkeys([*self.declared_classes, *keys]))
        class_ids = store.class_registry.register_classes(distinct_keys, annotation)
        ids_by_key = dict(zip(distinct_keys, class_ids, strict=True))
        annotation.add_instances(
            ObjectInstance(
                patch, ids_by_key[key], shape.is_crowd, shape.is_predicted or patch is not shape.region
            )
            for (shape, patch), key in zip(self.objects, keys, strict=True)
        )


@dataclass(frozen=True)
class _MatchedSource:
    source: LabelSource
    entries: dict[ImagePage, LabelEntry]
    ambiguities: dict[str, str]
    """The reason by relative path."""
    images: ImageCollection
    """The requested images, without those that are label maps of the source."""


def import_labels(
    store: AnnotationStore,
    images: ImageCollection,
    source: Path,
    options: ImportOptions = DEFAULT_IMPORT_OPTIONS,
    monitor: Monitor = NULL_MONITOR,
) -> Report:
    """Import and save annotations for the images that have none. Existing annotations are never replaced.

    Args:
        store: Receives the annotations.
        images: The images to annotate. Their root is `store.source_directory`.
        source: A label file or a directory, in one of `SUPPORTED_FORMATS`. For a single image, a file with
            the labels of one image may have any name.
        options: How to interpret label maps.
        monitor: Receives progress, and can cancel. Images imported before cancellation stay saved.

    Raises:
        InputError: `source` is unreadable or matches no image, or the annotations cannot be saved.
    """
    matched = _match_source(source, images, images.include_siblings(), options, monitor)
    store.attach_images(matched.images, monitor.create_subrange(0, 0.02))
    report = Report(
        failures=[f"{source}: {reason}" for reason in dict.fromkeys(matched.ambiguities.values())]
    )
    found_paths = {relative_path for relative_path, _ in matched.entries} | matched.ambiguities.keys()
    if missing_paths := [path for path in matched.images.relative_paths if path not in found_paths]:
        report.skipped[f"that {source.name} has no labels for"] = missing_paths
    imported_paths: set[str] = set()
    counts: Counter[str] = Counter()
    for index, ((relative_path, page), entry) in enumerate(sorted(matched.entries.items())):
        monitor.report_progress(index / len(matched.entries))
        path = images.root / relative_path
        if _has_labels(store, path, page):
            report.skipped["that have labels already"].append(relative_path)
            continue
        try:
            image = SourceImage.from_file(path, page)
            imported = _read_entry(entry, image, monitor)
            if not imported_paths:
                report.notes += _register_declared_classes(store, matched.source.class_keys)
            _save_imported_objects(store, image, imported)
        except InputError as error:
            report.failures.append(str(error))
            continue
        imported_paths.add(relative_path)
        counts += imported.counts
    if not store.autosave.flush():
        raise next(iter(store.autosave.failures.values()))
    report.summary = f"Imported labels for {format_count(len(imported_paths), 'photo')}"
    report.notes += [*matched.source.list_notes(), *_format_counts(counts), *store.notices]
    return report


def read_image_labels(
    source: Path,
    image: SourceImage,
    images: ImageCollection,
    options: ImportOptions = DEFAULT_IMPORT_OPTIONS,
    monitor: Monitor = NULL_MONITOR,
) -> ImportedObjects:
    """Read the objects of one image.

    Args:
        source: See `import_labels`.
        image: The image that the objects are for.
        images: The collection that contains it. The other images compete for entries with similar names.
        options: How to interpret label maps.
        monitor: Can cancel.
    """
    relative_path = image.path.relative_to(images.root).as_posix()
    requested = ImageCollection(images.root, (relative_path,))
    matched = _match_source(source, requested, images.include_siblings(), options, monitor)
    entry = matched.entries.get((relative_path, image.page)) or next(iter(matched.entries.values()))
    imported = _read_entry(entry, image, monitor)
    notes = [*matched.source.list_notes(), *_format_counts(imported.counts)]
    return ImportedObjects(imported.objects, imported.counts, matched.source.class_keys, notes)


def requires_options(source: Path, images: ImageCollection, monitor: Monitor = NULL_MONITOR) -> bool:
    """Return whether a source consists of label maps, whose meaning depends on `ImportOptions`.

    Args:
        source: See `import_labels`.
        images: The images to annotate.
        monitor: Can cancel.
    """
    if source.is_file() and source.suffix.lower() not in MAP_SUFFIXES:
        return False
    all_images = images.include_siblings()
    return _match_source(source, images, all_images, DEFAULT_IMPORT_OPTIONS, monitor).source.uses_options


def _match_source(
    path: Path, requested: ImageCollection, images: ImageCollection, options: ImportOptions, monitor: Monitor
) -> _MatchedSource:
    """Return the first interpretation of `path` that has labels for one of the requested images."""
    if len(requested) == 1:
        check_not_input([path], requested)
    scanner = SourceScanner(path, images, options, monitor)
    resolve_directory = functools.cache(Path.resolve)
    image_root = images.root.resolve()
    first_entry = None
    for source in scanner.iterate_sources():
        first_entry = first_entry or source.entries[0]
        label_files = {resolve_directory(entry.path.parent) / entry.path.name for entry in source.entries}
        photo_paths = tuple(name for name in images.relative_paths if image_root / name not in label_files)
        photos = ImageCollection(images.root, photo_paths, images.labeled_directories)
        requested_paths = set(requested.relative_paths).intersection(photo_paths)
        entries, ambiguities = match_entries(photos, source.entries, scanner.manifest.samples)
        entries = {key: entry for key, entry in entries.items() if key[0] in requested_paths}
        ambiguities = {key: reason for key, reason in ambiguities.items() if key in requested_paths}
        is_explicit = scanner.is_single_file and source.entries[0].name == path.name
        if is_explicit and len(requested_paths) == 1 and not entries:
            entries, ambiguities = {(requested.relative_paths[0], 0): source.entries[0]}, {}
        if entries:
            return _MatchedSource(source, entries, ambiguities, requested if len(requested) == 1 else photos)
        if ambiguities:
            raise InputError(f"{path}: {next(iter(ambiguities.values()))}")
        if is_explicit:
            break
    if first_entry is None:
        raise InputError(f"{path}: it contains no labels in a supported format: {SUPPORTED_FORMATS}")
    raise InputError(
        f"{path}: it has labels for none of the photos. They are matched by name, and it has "
        f"{first_entry.name}, where the photos have {requested.relative_paths[0]}"
    )


def _has_labels(store: AnnotationStore, path: Path, page: int) -> bool:
    try:
        record = store.read_record(store.get_record_name(path, page))
    except InputError:
        return True
    return bool(
        record and compute_status(record.metadata, record.selection.values) != AnnotationStatus.UNTOUCHED
    )


def _read_entry(entry: LabelEntry, image: SourceImage, monitor: Monitor) -> ImportedObjects:
    shapes = entry.read_shapes(TargetImage(image.path.name, image.fingerprint.shape))
    get_predictor = functools.cache(lambda: LazyPredictor(build_pyramid(convert_to_uint8(image.pixels))))
    objects = []
    counts: Counter[str] = Counter()
    for shape in shapes:
        monitor.check_cancelled()
        if isinstance(shape.region, MaskPatch):
            patch = shape.region
        elif (box := Box.from_rectangle(shape.region, image.fingerprint.shape)).area:
            patch = _predict_mask(get_predictor(), box, image.fingerprint.shape)
            counts["Boxes whose masks were predicted, to be checked and accepted"] += 1
        else:
            patch = EMPTY_PATCH
        if patch.mask.any():
            objects.append((shape, patch))
        else:
            counts["Shapes left out, since they have no area"] += 1
    return ImportedObjects(objects, counts)


def _predict_mask(predictor: LazyPredictor, box: Box, image_shape: tuple[int, int]) -> MaskPatch:
    """Return the object in a box, or the whole box if the selector finds none."""
    change = predictor.predict_change(SelectionRequest(Prompt.from_box(box), np.zeros(image_shape, bool)))
    mask = change.to_mask(box)
    return MaskPatch.from_mask(mask if mask.any() else ~mask, box.left, box.top)


def _register_declared_classes(store: AnnotationStore, class_keys: list[ClassKey]) -> list[str]:
    """Add the classes, and return a note on those whose ids could not be kept."""
    class_ids = store.class_registry.register_classes(class_keys) if class_keys else []
    changes = [
        f"{name} from {old_id} to {new_id}"
        for (old_id, name), new_id in dict(zip(class_keys, class_ids, strict=True)).items()
        if old_id not in (None, new_id)
    ]
    listed_changes = ", ".join(changes[:MAX_LISTED_NAMES]) + ", ..." * (len(changes) > MAX_LISTED_NAMES)
    return [f"Class ids that were 0 or differ in the class list: {listed_changes}"] * bool(changes)


def _save_imported_objects(store: AnnotationStore, image: SourceImage, imported: ImportedObjects) -> None:
    annotation, _ = store.open_annotation(image)
    if compute_status(annotation.metadata, annotation.selection) != AnnotationStatus.UNTOUCHED:
        raise InputError(f"{image.path}: it has labels already, from before it was renamed or moved")
    imported.add_to_annotation(annotation, store, store.classes[0].id)
    # Labels without objects are a negative example, which is exported only if it is marked as done.
    if not imported.counts and all(shape.class_key == IGNORE_CLASS_KEY for shape, _ in imported.objects):
        annotation.update_metadata(done=True)
    annotation.commit_edit()
    store.save_annotation(image, annotation)


def _format_counts(counts: Counter[str]) -> list[str]:
    return [f"{description}: {count:,}" for description, count in counts.items()]
