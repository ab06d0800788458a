"""A trained classifier, and its predictions for the pixels of an image."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from segmentation.annotations.training_strokes import BACKGROUND_ID
from segmentation.base.arrays import FloatArray, IntArray
from segmentation.base.bands import BAND_COST, NULL_MONITOR, Monitor, run_bands
from segmentation.base.errors import InputError
from segmentation.classification.features import ChannelLayout, ImageFeatures
from segmentation.classification.instances import SizeRange
from segmentation.classification.perceptron import Perceptron, train_perceptron
from segmentation.classification.samples import ExampleObject, TrainingSamples

# An example is a whole object if at most this fraction of the ring around it is predicted as its class.
MAX_RING_FRACTION = 0.3
# The accepted areas, as multiples of the first decile and of the maximum of the examples' areas.
MIN_AREA_RATIO = 0.2
MAX_AREA_RATIO = 6.0


@dataclass(frozen=True)
class PixelPrediction:
    """The result for each pixel of an image.

    Attributes:
        class_map: (H, W) int32 class ids. Pixels without data are `BACKGROUND_ID`.
        margins: (H, W) float32 log-odds of the best class against the second best.
    """

    class_map: IntArray
    margins: FloatArray


@dataclass(frozen=True, eq=False)
class ClassifierModel:
    """Everything that prediction needs. It is immutable, so threads may share it.

    Attributes:
        layout: The channels that it was trained on.
        class_ids: The class of each output of `perceptron`.
        perceptron: Maps features to classes.
        size_ranges: By class id, for the classes whose examples were whole objects.
        class_names: By class id, without `BACKGROUND_ID`. Empty if it was trained on label maps.
    """

    layout: ChannelLayout
    class_ids: tuple[int, ...]
    perceptron: Perceptron
    size_ranges: Mapping[int, SizeRange]
    class_names: Mapping[int, str]

    def predict_pixels(self, features: ImageFeatures, monitor: Monitor = NULL_MONITOR) -> PixelPrediction:
        """Classify every pixel of an image.

        Args:
            features: Those of the image, for `layout`.
            monitor: Receives progress, and can cancel.
        """
        class_map = np.empty(features.bounds.shape, np.int32)
        margins = np.empty(features.bounds.shape, np.float32)
        class_ids = np.array(self.class_ids, np.int32)

        def classify_tiles(start: int, stop: int) -> None:
            for tile in features.tiles[start:stop]:
                class_indices, margins[tile.slices] = self.perceptron.classify_features(
                    features.compute_tile(tile)
                )
                class_map[tile.slices] = class_ids.take(class_indices)

        run_bands(classify_tiles, len(features.tiles), row_cost=BAND_COST, monitor=monitor)
        if (is_missing := features.get_missing_mask()) is not None:
            class_map[is_missing], margins[is_missing] = BACKGROUND_ID, np.inf
        return PixelPrediction(class_map, margins)


def train_model(
    samples: Sequence[TrainingSamples], class_names: Mapping[int, str], monitor: Monitor = NULL_MONITOR
) -> ClassifierModel:
    """Train on the samples of some images.

    Args:
        samples: One entry per image. Their layouts are equal, or gray and RGB.
        class_names: The names to store, by class id. Those of classes without samples are left out.
        monitor: Can cancel.

    Raises:
        InputError: The samples have fewer than two classes.
    """
    class_ids, class_indices = np.unique(
        np.concatenate([item.class_ids for item in samples]), return_inverse=True
    )
    if len(class_ids) < 2:
        raise InputError(f"the labelled pixels must have at least 2 classes, got {len(class_ids)}")
    layout = max((item.layout for item in samples), key=lambda item: item.channel_count)
    feature_count = len(layout.feature_levels)
    features = np.concatenate([_pad_features(item.features, feature_count) for item in samples])
    perceptron = train_perceptron(features, class_indices, layout, monitor)
    size_ranges = {}
    for class_index, class_id in enumerate(class_ids.tolist()):
        examples = [example for item in samples for example in item.examples if example.class_id == class_id]
        if size_range := _estimate_size_range(examples, perceptron, class_index):
            size_ranges[class_id] = size_range
    names = {class_id: name for class_id, name in class_names.items() if class_id in class_ids}
    return ClassifierModel(layout, tuple(class_ids.tolist()), perceptron, size_ranges, names)


def _pad_features(features: FloatArray, feature_count: int) -> FloatArray:
    """Append the color features of a gray image, which are 0."""
    padding = feature_count - features.shape[1]
    return np.pad(features, [(0, 0), (0, padding)]) if padding else features


def _estimate_size_range(
    examples: Sequence[ExampleObject], perceptron: Perceptron, class_index: int
) -> SizeRange | None:
    """Return the range around the whole objects, or None if most examples are strokes."""
    if not examples:
        return None
    rings = [_pad_features(example.ring_features, len(perceptron.means)) for example in examples]
    is_same_class = perceptron.classify_features(np.concatenate(rings).T[np.newaxis])[0][0] == class_index
    ring_sizes = np.array([len(ring) for ring in rings])
    fractions = np.bincount(np.repeat(np.arange(len(rings)), ring_sizes), is_same_class) / ring_sizes
    areas = np.array([example.area for example in examples])
    is_whole = fractions <= MAX_RING_FRACTION
    if is_whole.mean() <= 0.5:
        return None
    return SizeRange(
        MIN_AREA_RATIO * float(np.quantile(areas[is_whole], 0.1)), MAX_AREA_RATIO * float(areas.max())
    )
