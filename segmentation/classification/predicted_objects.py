"""The objects that a classifier finds in an image, and how they enter its annotation."""

from dataclasses import dataclass, replace

import numpy as np

from segmentation.annotations.annotation import Annotation
from segmentation.annotations.objects import AnnotationMetadata
from segmentation.annotations.training_strokes import BACKGROUND_ID
from segmentation.base.arrays import FloatArray, IntArray, Mask
from segmentation.base.bands import NULL_MONITOR, Monitor
from segmentation.classification.features import MEDIAN_SAMPLE_COUNT, ImageFeatures
from segmentation.classification.instances import split_objects
from segmentation.classification.model import ClassifierModel, PixelPrediction
from segmentation.geometry.mask_patch import MaskPatch
from segmentation.numerics.logistic import compute_sigmoid

# A predicted object is dropped if the user's objects, background and rejections cover more of it than this.
MAX_COVERED_FRACTION = 0.5
CERTAINTY_DECIMALS = 3
MIN_UNION_FRACTION = 0.01


@dataclass(frozen=True, eq=False)
class PredictedObjects:
    """N disjoint objects. The arrays are shared between threads, and must not be modified.

    Attributes:
        labels: (H, W) int32 from 1 to N, or 0.
        class_ids: (N,) the class of each object.
        certainties: (N,) the mean probability of each object's pixels, from 0.5 to 1.
        certainty: The expected IoU of all objects together, from 0 to 1.
    """

    labels: IntArray
    class_ids: IntArray
    certainties: FloatArray
    certainty: float

    def select_objects(self, is_selected: Mask) -> "PredictedObjects":
        """Return some of the objects, renumbered from 1.

        Args:
            is_selected: (N,) bool.
        """
        if is_selected.all():
            return self
        new_labels = np.insert(np.cumsum(is_selected) * is_selected, 0, 0).astype(np.int32)
        return PredictedObjects(
            new_labels[self.labels],
            self.class_ids[is_selected],
            self.certainties[is_selected],
            self.certainty,
        )

    def exclude_labeled(self, objects: IntArray, metadata: AnnotationMetadata) -> "PredictedObjects":
        """Return the objects that the user has neither labelled nor rejected, without the user's pixels.

        Args:
            objects: (H, W) int32: the object raster of the annotation.
            metadata: That of the same annotation.
        """
        negative_masks = [mask for mask in (metadata.background, metadata.rejected) if mask]
        if not (metadata.class_ids or negative_masks):
            return self
        is_blocked = objects != 0
        for mask in negative_masks:
            is_blocked[mask.box.slices] |= mask.to_patch().mask
        label_count = len(self.class_ids) + 1
        labels, object_ids = self.labels[is_blocked], objects[is_blocked].astype(np.int64)
        areas = np.bincount(self.labels[self.labels != 0], minlength=label_count)
        is_kept = np.bincount(labels, minlength=label_count) <= MAX_COVERED_FRACTION * areas
        # A prediction that contains most of an object of its class is that object, even if it is larger.
        pairs, overlaps = np.unique(object_ids * label_count + labels, return_counts=True)
        pair_ids, pair_labels = np.divmod(pairs, label_count)
        is_inside = (2 * overlaps > np.bincount(object_ids)[pair_ids]) & (pair_labels > 0)
        for object_id, label in zip(pair_ids[is_inside].tolist(), pair_labels[is_inside], strict=True):
            is_kept[label] &= metadata.class_ids.get(object_id) != self.class_ids[label - 1]
        return replace(self, labels=self.labels * ~is_blocked).select_objects(is_kept[1:])

    def add_to_annotation(self, annotation: Annotation, *, is_predicted: bool) -> None:
        """Add the objects, which `exclude_labeled` has fitted to the annotation. The caller commits.

        Args:
            annotation: That of the classified image.
            is_predicted: False adds them as accepted labels.
        """
        patch = MaskPatch.from_mask(self.labels != 0)
        annotation.add_objects(
            patch,
            self.labels[patch.box.slices][patch.mask],
            self.class_ids.tolist(),
            is_predicted=is_predicted,
            certainties=self.certainties.round(CERTAINTY_DECIMALS).tolist(),
        )


def find_objects(
    model: ClassifierModel, features: ImageFeatures, split_touching: bool, monitor: Monitor = NULL_MONITOR
) -> PredictedObjects:
    """Return the objects of every class but the background.

    Args:
        model: The classifier.
        features: Those of the image, for the layout of `model`.
        split_touching: As for `split_objects`.
        monitor: Receives progress, and can cancel.
    """
    prediction = model.predict_pixels(features, monitor.create_subrange(0, 0.7))
    labels = np.zeros(features.bounds.shape, np.int32)
    class_ids = [BACKGROUND_ID]
    for class_id in sorted(set(model.class_ids) - {BACKGROUND_ID}):
        monitor.check_cancelled()
        mask = prediction.class_map == class_id
        size_range = model.size_ranges.get(class_id)
        class_labels = split_objects(mask, prediction.margins, size_range, split_touching=split_touching)
        # A filled hole never takes the pixels of another class's object.
        is_assigned = (class_labels != 0) & (mask | (labels == 0))
        np.add(class_labels, len(class_ids) - 1, out=labels, where=is_assigned)
        class_ids += [class_id] * int(class_labels.max())
    is_object = labels != 0
    object_labels = labels[is_object]
    areas = np.bincount(object_labels, minlength=len(class_ids))[1:]
    sums = np.bincount(object_labels, compute_sigmoid(prediction.margins[is_object]), len(class_ids))[1:]
    objects = PredictedObjects(
        labels, np.array(class_ids[1:], np.int32), sums / np.maximum(areas, 1), _compute_certainty(prediction)
    )
    return objects.select_objects(areas > 0)


def _compute_certainty(prediction: PixelPrediction) -> float:
    """Return the expected IoU. The added `MIN_UNION_FRACTION` makes a clearly empty image certain."""
    step = 1 + int((prediction.margins.size / MEDIAN_SAMPLE_COUNT) ** 0.5)
    errors = compute_sigmoid(-prediction.margins[::step, ::step])
    is_background = prediction.class_map[::step, ::step] == BACKGROUND_ID
    union = np.where(is_background, errors, 1).mean() + MIN_UNION_FRACTION
    return round(float(1 - errors.mean() / union), CERTAINTY_DECIMALS)


def discard_predictions(annotation: Annotation) -> None:
    """Remove what a classifier has predicted and the user has not accepted. The caller commits.

    Args:
        annotation: Imported predictions, which have no certainty, and objects being edited are kept.
    """
    metadata = annotation.metadata
    if metadata.classifier_id:
        object_ids = {key for key, certainty in metadata.predictions.items() if certainty is not None}
        annotation.delete_objects(object_ids.difference(metadata.edited_ids))
        annotation.update_metadata(is_predicted=False, certainty=None, classifier_id="")
