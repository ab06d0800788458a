"""The training samples of one image: the features of a bounded number of its labelled pixels."""

from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np

from segmentation.annotations.objects import LabelPatches
from segmentation.base.arrays import FloatArray, IntArray
from segmentation.base.bands import NULL_MONITOR, Monitor
from segmentation.classification.features import ChannelLayout, ImageFeatures
from segmentation.geometry.mask_patch import Box, MaskPatch

UNLABELED = -1
# Pixels within this distance of another class are sampled at one rate for all classes, so that the
# predicted boundary is unbiased. The interior of each class has its own limit, which balances the classes.
BOUNDARY_RADIUS = 3
MAX_BOUNDARY_SAMPLE_COUNT = 6000
MAX_INTERIOR_SAMPLE_COUNT = 4000
MAX_EXAMPLE_COUNT = 64
# An example's surroundings are sampled on a ring at this distance in pixels.
RING_DISTANCE = 3
RING_SAMPLE_COUNT = 16


@dataclass(frozen=True)
class ExampleObject:
    """A labelled region. It is a whole object, and no stroke, if its surroundings are of other classes.

    Attributes:
        class_id: Its class.
        area: Its pixel count.
        ring_features: (n, F) float32 features of pixels around it.
    """

    class_id: int
    area: int
    ring_features: FloatArray


@dataclass(frozen=True)
class TrainingSamples:
    """What training needs from one image. It does not depend on other images, so it can be cached.

    Attributes:
        layout: That of the features.
        features: (n, F) float32.
        class_ids: (n,) the class of each sample.
        examples: Some of the labelled regions.
    """

    layout: ChannelLayout
    features: FloatArray
    class_ids: IntArray
    examples: tuple[ExampleObject, ...]


def extract_samples(
    features: ImageFeatures,
    class_map: IntArray,
    objects: Iterable[tuple[int, MaskPatch]] | None = None,
    monitor: Monitor = NULL_MONITOR,
) -> TrainingSamples:
    """Sample the labelled pixels of an image. Features are computed only in the tiles that have samples.

    Args:
        features: Those of the image.
        class_map: (H, W) int32 class ids from 0 to 2**24, or `UNLABELED`.
        objects: The class id and the mask of each example object. None takes the connected components.
        monitor: Can cancel.
    """
    if (is_missing := features.get_missing_mask()) is not None:
        class_map = np.where(is_missing, UNLABELED, class_map)
    random = np.random.default_rng(0)
    indices = _select_pixels(class_map, random)
    class_ids = class_map.ravel()[indices]
    if objects is None:
        objects = _list_components(class_map, np.unique(class_ids).tolist(), random)
    candidates = list(objects)
    examples = [
        candidates[index] for index in _limit_count(np.arange(len(candidates)), MAX_EXAMPLE_COUNT, random)
    ]
    rings = [_select_ring(class_map, class_id, patch, random) for class_id, patch in examples]
    values = _gather_features(features, np.concatenate([indices, *rings]), monitor)
    sample_values, *ring_values = np.split(values, np.cumsum([len(indices), *map(len, rings)])[:-1])
    example_objects = tuple(
        ExampleObject(class_id, int(np.count_nonzero(patch.mask)), ring_features)
        for (class_id, patch), ring_features in zip(examples, ring_values, strict=True)
        if len(ring_features)
    )
    return TrainingSamples(features.layout, sample_values, class_ids, example_objects)


def _limit_count(indices: IntArray, max_count: int, random: np.random.Generator) -> IntArray:
    return indices if len(indices) <= max_count else random.choice(indices, max_count, replace=False)


def _select_pixels(class_map: IntArray, random: np.random.Generator) -> IntArray:
    """Return the flat indices of the samples."""
    is_labeled = class_map != UNLABELED
    box = Box.from_mask(is_labeled)
    if not box.area:
        return np.empty(0, np.intp)
    is_labeled, values = is_labeled[box.slices], class_map[box.slices].astype(np.float32)
    kernel = np.ones((2 * BOUNDARY_RADIUS + 1,) * 2, np.uint8)
    is_boundary = cv2.dilate(values, kernel) > values
    values[~is_labeled] = np.finfo(np.float32).max
    is_boundary |= cv2.erode(values, kernel) < values
    groups = [_limit_count(np.flatnonzero(is_boundary & is_labeled), MAX_BOUNDARY_SAMPLE_COUNT, random)]
    for class_id in np.unique(values[is_labeled]):
        is_in_class = values == class_id
        interior = np.flatnonzero(is_in_class & ~is_boundary)
        # A class without an interior could be missing from the boundary samples.
        candidates = interior if len(interior) else np.flatnonzero(is_in_class)
        groups.append(_limit_count(candidates, MAX_INTERIOR_SAMPLE_COUNT, random))
    return _to_image_indices(np.unique(np.concatenate(groups)), box, class_map.shape[1])


def _to_image_indices(indices: IntArray, box: Box, image_width: int) -> IntArray:
    rows, columns = np.divmod(indices, box.shape[1])
    return np.asarray((rows + box.top) * image_width + columns + box.left)


def _list_components(
    class_map: IntArray, class_ids: list[int], random: np.random.Generator
) -> list[tuple[int, MaskPatch]]:
    components = []
    for class_id in class_ids:
        count, labels = cv2.connectedComponents((class_map == class_id).view(np.uint8))
        patches = LabelPatches(np.asarray(labels, np.int32))
        for label in _limit_count(np.arange(1, count), MAX_EXAMPLE_COUNT, random).tolist():
            components.append((class_id, patches.extract_patch(label)))
    return components


def _select_ring(
    class_map: IntArray, class_id: int, patch: MaskPatch, random: np.random.Generator
) -> IntArray:
    """Return the flat indices of pixels around an object, except those of touching objects of its class."""
    box = patch.box.add_margin(RING_DISTANCE).intersect_box(Box.from_shape(class_map.shape))
    distances = cv2.distanceTransform((~patch.to_mask(box)).view(np.uint8), cv2.DIST_C, 3)
    ring = np.flatnonzero((distances == RING_DISTANCE) & (class_map[box.slices] != class_id))
    return _to_image_indices(_limit_count(ring, RING_SAMPLE_COUNT, random), box, class_map.shape[1])


def _gather_features(features: ImageFeatures, indices: IntArray, monitor: Monitor) -> FloatArray:
    rows, columns = np.divmod(indices, features.bounds.right)
    values = np.empty((len(indices), len(features.layout.feature_levels)), np.float32)
    for tile in features.tiles:
        is_inside = (
            (rows >= tile.top) & (rows < tile.bottom) & (columns >= tile.left) & (columns < tile.right)
        )
        if is_inside.any():
            monitor.check_cancelled()
            tile_values = features.compute_tile(tile)
            values[is_inside] = tile_values[rows[is_inside] - tile.top, :, columns[is_inside] - tile.left]
    return values
