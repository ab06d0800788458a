"""The public interface of the pixel classifier, its kernels and its file."""

import json

import cv2
import numpy as np
import pytest

from segmentation import InputError, PixelClassifier
from segmentation.classification.features import GRAY_LAYOUT, ImageFeatures, compute_derivatives
from segmentation.classification.instances import split_objects
from segmentation.classification.perceptron import HIDDEN_UNIT_COUNT, Perceptron
from segmentation.image.image_data import ImageData
from tests.support.cell_images import DISCS, SHAPE, create_cell_image, create_instance_map, create_stroke_map

IS_DISC = create_instance_map() > 0


@pytest.fixture(scope="module")
def classifier():
    return PixelClassifier().fit([create_cell_image()], [create_stroke_map()])


def compute_iou(mask, expected_mask):
    return (mask & expected_mask).sum() / (mask | expected_mask).sum()


def test_strokes_generalize_to_another_image(classifier):
    class_map = classifier.predict(create_cell_image(seed=1)[::-1])
    assert set(np.unique(class_map)) == {1, 2}
    assert compute_iou(class_map == 2, IS_DISC[::-1]) > 0.9


def test_touching_objects_are_split(classifier):
    image = create_cell_image(seed=1)
    objects = classifier.predict_objects(image, 2)
    assert sorted(objects[y, x] for x, y, _ in DISCS) == [1, 2, 3, 4, 5, 6]
    assert objects.max() == 6
    assert classifier.predict_objects(image, 2, split_touching=False).max() == 5


def test_image_without_objects_gives_none(classifier):
    assert not classifier.predict_objects(create_cell_image([(-50, -50, 1)], seed=2), 2).any()


@pytest.mark.parametrize("radii", [(8, 8), (10, 30), (15, 90), (90, 100)])
def test_convex_object_is_not_split(radii):
    mask = cv2.ellipse(np.zeros((220, 220), np.uint8), (110, 110), radii, 25, 0, 360, 1, -1) > 0
    assert np.array_equal(split_objects(mask, np.ones(mask.shape, np.float32), None), mask)


def test_size_range_comes_from_whole_objects_and_not_from_strokes(classifier):
    image = create_cell_image([(20, 20, 11), (50, 20, 4), (120, 110, 55), (20, 100, 11)], shape=(180, 190))
    trained_on_objects = PixelClassifier().fit([create_cell_image()], [IS_DISC + 1])
    objects = trained_on_objects.predict_objects(image, 2)
    assert (objects.max(), objects[20, 50], objects[110, 120]) == (2, 0, 0)
    assert classifier.predict_objects(image, 2)[110, 120] > 0


@pytest.mark.parametrize("channel_count", [2, 3, 4, 7])
def test_last_channel_separates_three_classes(channel_count):
    expected_map = np.repeat([[3, 700, 9]], 60, axis=0).repeat(40, axis=1)
    image = np.random.default_rng(0).normal(1000, 20, (60, 120, channel_count))
    image[..., -1] += np.repeat([0, 300, 600], 40)
    image = image.astype(np.uint16)
    strokes = np.where(np.arange(60)[:, np.newaxis] % 20 == 5, expected_map, 0)
    assert np.mean(PixelClassifier().fit([image], [strokes]).predict(image) == expected_map) > 0.98


def test_texture_separates_classes_of_equal_mean():
    expected_map = np.repeat([[1, 2]], 100, axis=0).repeat(80, axis=1)
    image = 0.5 + np.random.default_rng(0).normal(size=expected_map.shape) * 0.03 * expected_map**2
    strokes = np.where(np.arange(100)[:, np.newaxis] % 40 == 9, expected_map, 0)
    assert np.mean(PixelClassifier().fit([image], [strokes]).predict(image) == expected_map) > 0.97


def test_gray_rgb_and_16_bits_give_one_result(classifier):
    gray = create_cell_image()
    rgb = np.dstack([gray] * 3)
    for image in rgb, gray.astype(np.uint16) * 257, gray / 255:
        assert np.mean(classifier.predict(image) == classifier.predict(gray)) > 0.999
    mixed = PixelClassifier().fit([gray, rgb, gray], [create_stroke_map()] * 3)
    assert compute_iou(mixed.predict(gray) == 2, IS_DISC) > 0.9


def test_missing_values_get_no_class():
    image = create_cell_image().astype(np.float32)
    image[50:60, :20] = np.nan
    class_map = PixelClassifier().fit([image], [create_stroke_map()]).predict(image)
    assert np.array_equal(class_map == 0, np.isnan(image))
    assert compute_iou(class_map == 2, IS_DISC) > 0.9


@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (3, 2), (257, 17)])
def test_any_image_size(classifier, shape):
    assert classifier.predict_objects(np.full(shape, 170, np.uint8), 2).shape == shape


def test_features_do_not_depend_on_the_tiling():
    values = np.random.default_rng(0).random((301, 275, 1), np.float32)
    features = ImageFeatures(ImageData(values), GRAY_LAYOUT)
    whole = features.compute_tile(features.bounds)
    assert len(features.tiles) == 4
    for tile in features.tiles:
        expected = whole[tile.top : tile.bottom, :, tile.left : tile.right]
        np.testing.assert_allclose(features.compute_tile(tile), expected, atol=1e-5)


def test_derivatives_of_a_quadratic():
    y, x = np.indices((9, 9), np.float32)
    expected = np.hypot(2 * 4 + 3 * 4, 3 * 4 - 4 * 4), *np.linalg.eigvalsh([[2, 3], [3, -4]])[::-1]
    np.testing.assert_allclose(
        compute_derivatives(x * x + 3 * x * y - 2 * y * y)[:, 4, 4], expected, rtol=1e-5
    )


def test_perceptron_kernel_matches_numpy():
    random = np.random.default_rng(0)
    shapes = 5, 5, (5, HIDDEN_UNIT_COUNT), HIDDEN_UNIT_COUNT, (HIDDEN_UNIT_COUNT, 4), 4
    perceptron = Perceptron(*(random.standard_normal(shape, np.float32) for shape in shapes))
    features = random.standard_normal((3, 5, 37), np.float32)
    inputs = (features.swapaxes(1, 2) - perceptron.means) * perceptron.scales
    hidden = np.maximum(
        inputs / np.hypot(1, inputs) @ perceptron.hidden_weights + perceptron.hidden_biases, 0
    )
    logits = hidden @ perceptron.output_weights + perceptron.output_biases
    class_indices, margins = perceptron.classify_features(features)
    assert np.array_equal(class_indices, logits.argmax(axis=2))
    np.testing.assert_allclose(margins, np.diff(np.sort(logits))[..., -1], atol=1e-4)


@pytest.mark.parametrize(
    ("images", "label_maps", "message"),
    [
        ([], [], "nonzero lengths"),
        (np.zeros(SHAPE), create_stroke_map(), "must be lists"),
        ([np.zeros((5, 5))], [create_stroke_map()], r"label_maps\[0\] must be integers of shape"),
        ([np.zeros(SHAPE)], [np.ones(SHAPE, int)], "at least 2 classes, got 1"),
        ([np.zeros(SHAPE)], [np.zeros(SHAPE, int)], "at least 2 classes, got 0"),
        ([np.zeros(SHAPE)], [-np.ones(SHAPE, int)], "must be from 0"),
        ([np.zeros(SHAPE), np.zeros((*SHAPE, 2))], [create_stroke_map()] * 2, "channel count of 1, got 2"),
    ],
)
def test_invalid_training_data(images, label_maps, message):
    with pytest.raises(InputError, match=message):
        PixelClassifier().fit(images, label_maps)


def test_invalid_prediction_arguments(classifier):
    with pytest.raises(InputError, match="not trained"):
        PixelClassifier().predict(create_cell_image())
    with pytest.raises(InputError, match=r"class_id must be one of \[1, 2\]"):
        classifier.predict_objects(create_cell_image(), 3)
    with pytest.raises(InputError, match="channel count of 1, got 5"):
        classifier.predict(np.zeros((9, 9, 5)))


def test_file_round_trip_and_repeatable_training(classifier, tmp_path):
    classifier.save(tmp_path / "first.json")
    PixelClassifier().fit([create_cell_image()], [create_stroke_map()]).save(tmp_path / "second.json")
    assert (tmp_path / "first.json").read_bytes() == (tmp_path / "second.json").read_bytes()
    image = create_cell_image(seed=3)
    loaded = PixelClassifier.load(tmp_path / "first.json")
    assert np.array_equal(loaded.predict_objects(image, 2), classifier.predict_objects(image, 2))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"version": 2}, "newer ModeSeek"),
        ({"format": "other"}, "not a ModeSeek classifier"),
        ({"layout": {"channel_count": 3, "is_rgb": True}}, "means must have shape"),
        ({"classes": []}, "at least 2 ids"),
    ],
)
def test_invalid_file(classifier, tmp_path, changes, message):
    classifier.save(path := tmp_path / "classifier.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))
    with pytest.raises(InputError, match=message):
        PixelClassifier.load(path)
