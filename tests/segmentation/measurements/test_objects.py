"""Shape and intensity columns."""

import imagecodecs
import numpy as np
import pytest
from skimage.measure import regionprops_table

from segmentation import InputError, PixelSize, measure_regions
from segmentation.geometry.label_runs import LabelRuns
from segmentation.geometry.mask_patch import Box, MaskPatch
from segmentation.image.image_data import ColorModel, ImageData
from segmentation.measurements.object_runs import ObjectRuns, count_covered_pixels
from segmentation.measurements.objects import measure_objects

SHAPE_PROPERTIES = {
    "label": "label",
    "area": "area",
    "centroid_y": "centroid-0",
    "centroid_x": "centroid-1",
    "box_y": "bbox-0",
    "box_x": "bbox-1",
    "major_axis": "axis_major_length",
    "minor_axis": "axis_minor_length",
    "perimeter": "perimeter",
}
STATISTICS = "mean", "min", "max"


def create_random_labels(seed, block_size=3):
    """Return scattered labels with holes, thin parts and gaps in the ids."""
    rng = np.random.default_rng(seed)
    labels = rng.choice([0, 1, 2, 7, 900], (14, 20)).repeat(block_size, 0).repeat(block_size, 1)
    labels[rng.random(labels.shape) < 0.1] = 7
    return labels


@pytest.mark.parametrize("block_size", [1, 2, 5])
@pytest.mark.parametrize("dtype", ["u1", ">u2", "f2"])
def test_columns_match_scikit_image(block_size, dtype):
    labels = create_random_labels(block_size, block_size)
    image = np.random.default_rng(0).integers(0, 255, (*labels.shape, 4)).astype(dtype)
    properties = {name.split("-")[0] for name in SHAPE_PROPERTIES.values()}
    properties |= {f"intensity_{name}" for name in STATISTICS}
    expected = regionprops_table(labels, image.astype(float), sorted(properties))
    columns = measure_regions(labels, image)
    for name, property_name in SHAPE_PROPERTIES.items():
        np.testing.assert_allclose(columns[name], expected[property_name], atol=1e-6, err_msg=name)
    np.testing.assert_array_equal(columns["box_x"] + columns["box_width"], expected["bbox-3"])
    np.testing.assert_array_equal(columns["box_y"] + columns["box_height"], expected["bbox-2"])
    for channel in range(4):
        for name in STATISTICS:
            actual = columns[f"intensity_{name}_{channel + 1}"]
            np.testing.assert_allclose(actual, expected[f"intensity_{name}-{channel}"])
        expected_sums = expected[f"intensity_mean-{channel}"] * expected["area"]
        np.testing.assert_allclose(columns[f"intensity_sum_{channel + 1}"], expected_sums)
    assert np.isnan(columns["red"]).all()


def test_non_square_pixels_give_the_real_shape():
    labels = np.zeros((50, 90), int)
    labels[5:26, 5:86] = 1
    columns = measure_regions(labels, labels.astype(np.uint8), PixelSize(0.5, 2, "um"))
    properties = "area", "axis_major_length", "axis_minor_length", "centroid"
    expected = regionprops_table(labels, None, properties, spacing=(2, 0.5))
    names = "area_um2", "major_axis_um", "minor_axis_um", "centroid_y_um", "centroid_x_um"
    for name, expected_values in zip(names, expected.values(), strict=True):
        assert columns[name] == pytest.approx(expected_values)
    assert columns["perimeter_um"] == pytest.approx(4 * 40)
    assert columns["circularity"] == pytest.approx(4 * np.pi * 81 * 21 / 160**2)


def test_color_columns_hold_stored_values():
    labels = np.array([[1, 2, 3]])
    columns = measure_regions(labels, np.array([[1000, 4000, 65535]], np.uint16))
    for name in "red", "green", "blue", "intensity_mean_1":
        assert columns[name].tolist() == [1000, 4000, 65535]
    assert columns["lab_l"] == pytest.approx([1.07, 4.53, 100], abs=0.2)
    assert np.isnan(columns["circularity"]).all()


def test_cmyk_is_converted_without_stretching():
    image = ImageData(np.array([[[0, 20, 20, 0]]], np.uint8), color_model=ColorModel.CMYK)
    columns = measure_regions(np.ones((1, 1), int), image)
    values = [columns[name].item() for name in ("red", "green", "intensity_mean_2")]
    assert values == pytest.approx([255, 235, 20])


def test_no_data_is_left_out_of_intensities_only():
    columns = measure_regions(np.array([[1, 1, 1, 2]]), np.array([[2, np.nan, 4, np.inf]], np.float32))
    assert columns["area"].tolist() == [3, 1]
    for name, expected in ("mean", 3), ("min", 2), ("max", 4), ("sum", 6):
        np.testing.assert_array_equal(columns[f"intensity_{name}_1"], [expected, np.nan])
    assert np.isnan(columns["lab_l"]).all()


def test_hidden_parts_are_joined_to_their_objects():
    rng = np.random.default_rng(0)
    lower, upper = rng.random((2, 30, 40)) < [[[0.8]], [[0.4]]]
    image = ImageData(rng.integers(0, 255, (30, 40, 1), np.uint8))
    top_ids = np.where(upper, 2, lower).astype(np.int32)
    hidden_parts = [(1, MaskPatch.from_mask(lower & upper))]
    objects = ObjectRuns.from_masks(LabelRuns.from_label_map(top_ids), hidden_parts)
    columns = measure_objects(objects, image, None)
    for index, mask in enumerate([lower, upper]):
        expected = measure_regions(mask, image)
        for name, values in columns.items():
            assert values[index] == pytest.approx(expected[name][0]), name
    assert count_covered_pixels(objects) == (lower | upper).sum()


def test_empty_label_map_gives_all_columns():
    image = np.zeros((4, 4), np.uint8)
    columns = measure_regions(image, image)
    assert list(columns) == list(measure_regions(image + 1, image))
    assert not any(map(len, columns.values()))


@pytest.mark.parametrize("labels", [np.ones((3, 4), int), np.ones((4, 4)), np.full((4, 4), -1)])
def test_invalid_labels_are_refused(labels):
    with pytest.raises(InputError, match="labels must be"):
        measure_regions(labels, np.zeros((4, 4)))


def test_mask_outside_the_image_is_refused():
    objects = ObjectRuns.from_masks(patches=[(1, MaskPatch(Box(3, 0, 5, 1), np.ones((1, 2), bool)))])
    with pytest.raises(InputError, match="4 x 4"):
        measure_objects(objects, ImageData(np.zeros((4, 4, 1), np.uint8)), None)


def test_color_profile_changes_lab_but_not_the_stored_means():
    profile = imagecodecs.cms_profile("gray", gamma=1.0)
    image = ImageData(np.full((1, 1, 1), 128, np.uint8), icc_profile=profile)
    columns = measure_regions(np.ones((1, 1), int), image)
    assert columns["red"] == columns["intensity_mean_1"] == 128
    assert columns["lab_l"] == pytest.approx(76.1, abs=0.5)
