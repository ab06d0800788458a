"""Trains a classifier on the saved labels of a directory, and redoes only what an edit has changed."""

import threading
import zlib
from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np

from segmentation.annotations.annotation import Annotation
from segmentation.annotations.annotation_store import AnnotationStore
from segmentation.annotations.classes import IGNORE_CLASS
from segmentation.annotations.records import AnnotationRecord
from segmentation.annotations.training_strokes import BACKGROUND_ID, REJECTED_ID, get_strokes
from segmentation.base.bands import NULL_MONITOR, Monitor
from segmentation.base.errors import InputError
from segmentation.classification.features import GRAY_LAYOUT, RGB_LAYOUT, ChannelLayout, ImageFeatures
from segmentation.classification.model import ClassifierModel, train_model
from segmentation.classification.samples import UNLABELED, TrainingSamples, extract_samples
from segmentation.geometry.mask_patch import MaskPatch
from segmentation.io.files import get_file_stamp
from segmentation.io.image_reading import read_image_data

# Bounds the time and memory of training. Images with strokes come first, then the unfinished ones.
MAX_TRAINING_IMAGE_COUNT = 32
# A rejected object gives few samples. All its pixels would outvote the strokes on similar objects.
REJECTED_SAMPLES_PER_SIDE = 4


class MissingExamplesError(InputError):
    """The labels have fewer than two classes, counting the background."""


@dataclass(frozen=True)
class _RecordSummary:
    """What is kept of a record between two trainings. `content_key` is None if it teaches nothing."""

    stamp: Hashable
    content_key: Hashable
    priority: tuple[bool, bool] = (False, False)


class DirectoryTrainer:
    """Learns from strokes, objects and the background of done images, and never from predictions.

    Args:
        store: Provides the labels. Worker threads may call the methods; the calls run one at a time.

    Attributes:
        notes: Why images were left out of the last training.
    """

    def __init__(self, store: AnnotationStore) -> None:
        self.store = store
        self.notes: list[str] = []
        self._mutex = threading.Lock()
        self._summaries: dict[str, _RecordSummary] = {}
        self._samples: dict[Hashable, TrainingSamples] = {}
        self._trained: tuple[Hashable, ClassifierModel] | None = None

    def get_model(
        self, monitor: Monitor = NULL_MONITOR, open_features: dict[str, ImageFeatures] | None = None
    ) -> ClassifierModel:
        """Return the classifier for the current labels. It is the same object until they change.

        Args:
            monitor: Receives progress, and can cancel.
            open_features: By record name, the features of images that need not be read again.

        Raises:
            MissingExamplesError: There is too little to learn from.
        """
        with self._mutex:
            notes: list[str] = []
            record_names = self._select_records(notes, monitor)
            samples: dict[Hashable, TrainingSamples] = {}
            for index, name in enumerate(record_names):
                monitor.report_progress(index / len(record_names))
                try:
                    key, item = self._get_samples(name, (open_features or {}).get(name), monitor)
                    _check_layout(item.layout, next(iter(samples.values()), item).layout, name)
                    samples[key] = item
                except InputError as error:
                    notes.append(f"Not trained on: {error}")
            self._samples, self.notes = samples, notes
            _check_examples(list(samples.values()), notes)
            class_names = {label_class.id: label_class.name for label_class in self.store.classes}
            model_key = tuple(samples), tuple(class_names.items())
            if self._trained is None or self._trained[0] != model_key:
                self._trained = model_key, train_model(list(samples.values()), class_names, monitor)
            return self._trained[1]

    def _select_records(self, notes: list[str], monitor: Monitor) -> list[str]:
        store = self.store
        unsaved = store.autosave.get_unsaved()
        summaries = {}
        for name in store.list_record_names():
            monitor.check_cancelled()
            # A merge of classes changes what a record means, and not its file.
            stamp = get_file_stamp(store.file_store.get_path(name)), store.classes
            summary = self._summaries.get(name)
            if summary is None or summary.stamp != stamp or name in unsaved:
                try:
                    summary = _summarize_record(store.read_record(name), None if name in unsaved else stamp)
                except InputError as error:
                    notes.append(f"Not trained on: {error}")
                    continue
                self._summaries[name] = summary
            if summary.content_key is not None:
                summaries[name] = summary
        names = sorted(summaries, key=lambda name: (summaries[name].priority, name))
        if len(names) > MAX_TRAINING_IMAGE_COUNT:
            notes.append(f"Trained on {MAX_TRAINING_IMAGE_COUNT} of the {len(names):,} labelled photos")
        return names[:MAX_TRAINING_IMAGE_COUNT]

    def _get_samples(
        self, record_name: str, features: ImageFeatures | None, monitor: Monitor
    ) -> tuple[Hashable, TrainingSamples]:
        relative_path, page = self.store.locate_record(record_name)
        path = self.store.source_directory / relative_path
        file_stamp = get_file_stamp(path)
        key = record_name, file_stamp, self._summaries[record_name].content_key
        if key not in self._samples:
            record = self.store.read_record(record_name)
            if record is None:
                raise InputError(f"{path}: its labels were removed")
            # The record may be newer than its summary.
            key = record_name, file_stamp, _summarize_record(record, None).content_key
            self.store.check_image(path, page, record)
            if features is None or features.bounds.shape != record.fingerprint.shape:
                image = read_image_data(path, page)
                features = ImageFeatures(image, ChannelLayout.from_image(image), monitor)
            self._samples[key] = extract_record_samples(record, features, monitor)
        return key, self._samples[key]


def extract_record_samples(
    record: AnnotationRecord, features: ImageFeatures, monitor: Monitor = NULL_MONITOR
) -> TrainingSamples:
    """Sample the user's labels of one image. Objects take precedence over strokes.

    Args:
        record: If it is done, the pixels outside objects, strokes and the selection are background.
        features: Those of its image.
        monitor: Can cancel.
    """
    metadata, shape = record.metadata, record.fingerprint.shape
    class_map = np.full(shape, BACKGROUND_ID if metadata.done else UNLABELED, np.int32)
    if metadata.done:
        class_map[record.selection.to_array(shape, bool)] = UNLABELED
    instances = list(record.iterate_instances()) if metadata.class_ids else []
    layers = [(UNLABELED, item.patch) for item in instances if item.is_predicted and metadata.done]
    for class_id, stroke in get_strokes(metadata).items():
        patch = stroke.to_patch()
        layers.append(
            (BACKGROUND_ID, _subsample_patch(patch)) if class_id == REJECTED_ID else (class_id, patch)
        )
    examples = []
    for item in instances:
        if not item.is_predicted:
            is_ignored = item.class_id == IGNORE_CLASS.id
            layers.append((UNLABELED if is_ignored else item.class_id, item.patch))
            if not (is_ignored or item.is_crowd):
                examples.append((item.class_id, item.patch))
    for class_id, patch in layers:
        class_map[patch.box.slices][patch.mask] = class_id
    return extract_samples(features, class_map, examples, monitor)


def adopt_model(
    store: AnnotationStore, model: ClassifierModel, annotation: Annotation | None = None
) -> tuple[ClassifierModel, list[str]]:
    """Return a saved classifier with the class ids of a directory, and notes for the user.

    Args:
        store: Classes are matched by name, and missing ones are added to its list.
        model: If it was trained on label maps, its lowest class id is the background.
        annotation: Makes the added classes part of the current undo step of this annotation.
    """
    background_id = BACKGROUND_ID if model.class_names else min(model.class_ids)
    notes = (
        [] if model.class_names else [f"Class {background_id} of the classifier is taken as the background"]
    )
    old_ids = [class_id for class_id in model.class_ids if class_id != background_id]
    entries = [(class_id, model.class_names.get(class_id)) for class_id in old_ids]
    new_ids = dict(zip(old_ids, store.class_registry.register_classes(entries, annotation), strict=True))
    adopted = replace(
        model,
        class_ids=tuple(new_ids.get(class_id, BACKGROUND_ID) for class_id in model.class_ids),
        size_ranges={new_ids[key]: value for key, value in model.size_ranges.items() if key in new_ids},
        class_names={item.id: item.name for item in store.classes if item.id in new_ids.values()},
    )
    return adopted, notes


def _subsample_patch(patch: MaskPatch) -> MaskPatch:
    """Keep the pixels on a grid, which is spaced by the typical width of the patch's regions."""
    row_run_count = np.count_nonzero(np.diff(patch.mask, prepend=False)) / 2
    step = max(1, int(np.count_nonzero(patch.mask) / max(row_run_count, 1) / REJECTED_SAMPLES_PER_SIDE))
    mask = np.zeros_like(patch.mask)
    mask[::step, ::step] = patch.mask[::step, ::step]
    return MaskPatch(patch.box, mask)


def _summarize_record(record: AnnotationRecord | None, stamp: Hashable) -> _RecordSummary:
    if record is None:
        return _RecordSummary(stamp, None)
    metadata = record.metadata
    strokes = get_strokes(metadata)
    class_ids = tuple(item for item in metadata.class_ids.items() if item[0] not in metadata.predictions)
    if not (strokes or class_ids or metadata.done):
        return _RecordSummary(stamp, None)
    rasters = [record.objects] * bool(class_ids or metadata.done) + [record.selection] * metadata.done
    checksums = tuple(zlib.crc32(raster.values.tobytes() + raster.lengths.tobytes()) for raster in rasters)
    content_key = class_ids, checksums, tuple(strokes.items()), metadata.crowd_ids, metadata.done
    return _RecordSummary(stamp, content_key, (not strokes, metadata.done))


def _check_layout(layout: ChannelLayout, first_layout: ChannelLayout, record_name: str) -> None:
    if layout != first_layout and {layout, first_layout} != {GRAY_LAYOUT, RGB_LAYOUT}:
        raise InputError(f"{record_name}: its photo has other channels than the first labelled one")


def _check_examples(samples: list[TrainingSamples], notes: list[str]) -> None:
    class_ids = {class_id for item in samples for class_id in np.unique(item.class_ids).tolist()}
    if len(class_ids) < 2:
        message = (
            "The background has no example. Right drag over it with the Teach tool, or mark a photo as done."
            if class_ids - {BACKGROUND_ID}
            else "No class has an example. Drag over a few objects with the Teach tool."
        )
        raise MissingExamplesError(" ".join([message, *notes[:1]]))
