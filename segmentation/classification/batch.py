"""Applies a classifier to a directory, and accepts its predictions. Each image is saved as it is finished."""

import hashlib
from collections.abc import Callable
from pathlib import Path

from segmentation.annotations.annotation import Annotation
from segmentation.annotations.annotation_store import AnnotationStore
from segmentation.annotations.image_collection import ImageCollection
from segmentation.annotations.objects import AnnotationMetadata
from segmentation.annotations.source_image import SourceImage
from segmentation.base.bands import NULL_MONITOR, Monitor
from segmentation.base.errors import CancelledError, InputError
from segmentation.base.reports import Report, format_count
from segmentation.classification.classifier_file import encode_model
from segmentation.classification.features import ImageFeatures
from segmentation.classification.model import ClassifierModel
from segmentation.classification.predicted_objects import discard_predictions, find_objects
from segmentation.io.files import OutputWriteError
from segmentation.io.image_decoding import count_pages

LISTED_UNCERTAIN_COUNT = 5
CLASSIFIER_ID_LENGTH = 16


def classify_images(
    store: AnnotationStore,
    images: ImageCollection,
    model: ClassifierModel,
    split_touching: bool = True,
    monitor: Monitor = NULL_MONITOR,
) -> Report:
    """Save predicted objects beside the user's labels, on every page that is not marked as done.

    Pages that this classifier has already predicted are skipped, so a second call resumes a cancelled one.
    The predictions of another classifier are replaced.

    Args:
        store: Receives the predictions. `attach_images` has been called.
        images: The images to classify. One that fails is reported and skipped.
        model: Its class ids are those of `store`.
        split_touching: As for `split_objects`.
        monitor: Receives progress. Cancelling returns the report so far.

    Raises:
        OutputWriteError: The predictions cannot be saved.
    """
    digest = hashlib.sha256(encode_model(model) + bytes([split_touching]))
    classifier_id = digest.hexdigest()[:CLASSIFIER_ID_LENGTH]
    report = Report()
    results: dict[str, AnnotationMetadata] = {}
    resumed_names = []

    def classify_page(path: Path, page: int, name: str, page_monitor: Monitor) -> None:
        record = store.read_record(store.get_record_name(path, page))
        if record and record.metadata.done:
            report.skipped["marked as done"].append(name)
        elif record and record.metadata.classifier_id == classifier_id:
            store.check_image(path, page, record)
            results[name] = record.metadata
            resumed_names.append(name)
        else:
            image, annotation = _open_page(store, path, page)
            try:
                features = ImageFeatures(image.data, model.layout, page_monitor)
            except InputError as error:
                raise InputError(f"{path}: {error}") from None
            objects = find_objects(model, features, split_touching, page_monitor)
            discard_predictions(annotation)
            objects = objects.exclude_labeled(annotation.objects, annotation.metadata)
            objects.add_to_annotation(annotation, is_predicted=True)
            annotation.update_metadata(
                is_predicted=True, certainty=objects.certainty, classifier_id=classifier_id
            )
            _save_page(store, image, annotation)
            results[name] = annotation.metadata

    is_complete = _visit_pages(images, classify_page, report, monitor)
    object_count = sum(len(metadata.predictions) for metadata in results.values())
    report.summary = (
        f"Predicted {format_count(object_count, 'object')} in {format_count(len(results), 'photo')}"
    )
    if not is_complete:
        report.notes.append("Stopped. Apply the classifier again to resume.")
    if resumed_names:
        report.notes.append(
            f"Kept from an earlier run of this classifier: {format_count(len(resumed_names), 'photo')}"
        )
    if ranking := sorted((metadata.certainty or 0, name) for name, metadata in results.items()):
        entries = (f"{name} ({certainty:.2f})" for certainty, name in ranking[:LISTED_UNCERTAIN_COUNT])
        report.notes.append(f"Least certain: {', '.join(entries)}")
    return report


def accept_all_predictions(
    store: AnnotationStore, images: ImageCollection, monitor: Monitor = NULL_MONITOR
) -> Report:
    """Turn the predictions of every classified page into labels, and mark it as done.

    Args:
        store: Holds the predictions. `attach_images` has been called.
        images: The images to accept. One that fails is reported and skipped.
        monitor: Receives progress. Cancelling returns the report so far.

    Raises:
        OutputWriteError: The labels cannot be saved.
    """
    report = Report()
    object_counts = []

    def accept_page(path: Path, page: int, _name: str, _monitor: Monitor) -> None:
        record = store.read_record(store.get_record_name(path, page))
        if record and record.metadata.is_predicted:
            image, annotation = _open_page(store, path, page)
            annotation.accept_predictions()
            annotation.update_metadata(done=True)
            _save_page(store, image, annotation)
            object_counts.append(len(record.metadata.predictions))

    if not _visit_pages(images, accept_page, report, monitor):
        report.notes.append("Stopped. The other photos keep their predictions.")
    report.summary = (
        f"Accepted {format_count(sum(object_counts), 'object')}, "
        f"and marked {format_count(len(object_counts), 'photo')} as done"
    )
    return report


def _visit_pages(
    images: ImageCollection,
    visit_page: Callable[[Path, int, str, Monitor], None],
    report: Report,
    monitor: Monitor,
) -> bool:
    """Call `visit_page(path, page, display_name, monitor)` for each page. Return False if cancelled."""
    for relative_path, image_monitor in zip(
        images.relative_paths, monitor.split_range(len(images)), strict=True
    ):
        path = images.root / relative_path
        try:
            for page, page_monitor in enumerate(image_monitor.split_range(count_pages(path))):
                page_monitor.report_progress(0)
                visit_page(
                    path, page, f"{relative_path} page {page + 1}" if page else relative_path, page_monitor
                )
        except CancelledError:
            return False
        except OutputWriteError:
            raise
        except InputError as error:
            report.failures.append(str(error))
    return True


def _open_page(store: AnnotationStore, path: Path, page: int) -> tuple[SourceImage, Annotation]:
    image = SourceImage.from_file(path, page)
    annotation, conflict_reason = store.open_annotation(image)
    if conflict_reason:
        raise InputError(conflict_reason)
    return image, annotation


def _save_page(store: AnnotationStore, image: SourceImage, annotation: Annotation) -> None:
    store.save_annotation(image, annotation)
    store.autosave.flush()
    record_name = store.get_record_name(image.path, image.page)
    if record_name in store.autosave.get_unsaved():
        failures = store.autosave.failures
        raise OutputWriteError(str(failures.get(record_name) or next(iter(failures.values()), record_name)))
