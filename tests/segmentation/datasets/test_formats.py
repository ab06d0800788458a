"""The content of each export format, verified with the format's reference reader where there is one."""

import base64
import csv
import io
import json

import numpy as np
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from pycocotools import mask as coco_masks
from pycocotools.coco import COCO
from scipy import ndimage
from skimage.measure import points_in_poly

from segmentation import InputError, read_labels
from segmentation.io.label_maps import LabelFileType
from tests.support.datasets import (
    CLASS_NAMES,
    SHAPE,
    create_annotated_directory,
    create_instance_map,
    export_directory,
)
from tests.support.synthetic_images import create_disc_mask

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")


@settings(max_examples=15)
@given(seed=st.integers(0, 10**6))
@pytest.mark.parametrize("format_name", ["coco", "coco-polygons"])
def test_coco_masks_match_in_pycocotools(tmp_path_factory, format_name, seed):
    objects = create_instance_map(seed)
    image_directory = create_annotated_directory(tmp_path_factory.mktemp("case"), objects)
    output_directory, report = export_directory(image_directory, format_name)
    coco = COCO(output_directory / "annotations" / "instances_train.json")
    assert "info" in coco.dataset
    assert [category["name"] for category in coco.cats.values()] == list(CLASS_NAMES)
    assert list(coco.anns) == [1, 2, 3, 4]
    assert (output_directory / "images" / "train" / coco.imgs[1]["file_name"]).exists()
    for object_id, annotation in coco.anns.items():
        mask = objects == object_id
        expected = mask if format_name == "coco" else ndimage.binary_fill_holes(mask)
        np.testing.assert_array_equal(coco.annToMask(annotation), expected)
        assert annotation["bbox"] == coco_masks.toBbox(coco.annToRLE(annotation)).tolist()
        assert (annotation["area"], annotation["iscrowd"]) == (expected.sum(), 0)
    assert any("holes" in note for note in report.notes) == (format_name == "coco-polygons")


@settings(max_examples=15)
@given(seed=st.integers(0, 10**6))
def test_yolo_polygons_enclose_exactly_the_object_pixels(tmp_path_factory, seed):
    objects = create_instance_map(seed)
    image_directory = create_annotated_directory(tmp_path_factory.mktemp("case"), objects)
    output_directory, _ = export_directory(image_directory, "yolo")
    config = yaml.safe_load((output_directory / "data.yaml").read_bytes())
    assert config["names"] == dict(enumerate(CLASS_NAMES))
    assert (output_directory / config["val"]).is_dir()
    # Slightly off the pixel centers, so that no point lies on a bridge between rings.
    points = (np.indices(SHAPE)[::-1].reshape(2, -1).T + np.array([0.51, 0.517])) / SHAPE[::-1]
    rows = [line.split() for line in (output_directory / "labels/train/a.txt").read_text().splitlines()]
    assert [row[0] for row in rows] == ["0", "1", "1", "0"]
    for object_id, row in enumerate(rows, 1):
        is_inside = points_in_poly(points, np.array(row[1:], float).reshape(-1, 2))
        np.testing.assert_array_equal(is_inside.reshape(SHAPE), objects == object_id)


def test_labelme_mask_has_inclusive_box(tmp_path):
    objects = 1 * create_disc_mask(SHAPE, 10, 12, 3)
    output_directory, _ = export_directory(create_annotated_directory(tmp_path, objects, [1]), "labelme")
    content = json.loads((output_directory / "a.json").read_bytes())
    (shape,) = content["shapes"]
    assert (content["imageData"], content["imagePath"]) == (None, "a.png")
    assert shape["points"] == [[7, 9], [13, 15]]
    mask = Image.open(io.BytesIO(base64.b64decode(shape["mask"])))
    np.testing.assert_array_equal(mask, objects[9:16, 7:14])


def test_voc_writes_ignored_pixels_as_255(tmp_path):
    objects = create_instance_map(0)
    output_directory, _ = export_directory(
        create_annotated_directory(tmp_path, objects, [2, -1, 2, 1]), "voc"
    )
    expected_values = {"SegmentationClass": [0, 2, 255, 2, 1], "SegmentationObject": [0, 1, 255, 2, 3]}
    for subdirectory, values in expected_values.items():
        with Image.open(output_directory / subdirectory / "a.png") as image:
            assert image.mode == "P"
            np.testing.assert_array_equal(image, np.array(values)[objects])
    assert (output_directory / "ImageSets" / "Segmentation" / "train.txt").read_text() == "a\n"
    assert (output_directory / "JPEGImages" / "a.jpg").exists()


def test_voc_rejects_more_than_254_objects(tmp_path):
    image_directory = create_annotated_directory(tmp_path, np.arange(256).reshape(16, 16), [1] * 255)
    with pytest.raises(InputError, match="up to 254"):
        export_directory(image_directory, "voc")


@pytest.mark.parametrize("file_type", list(LabelFileType))
@pytest.mark.parametrize("object_count", [255, 256, 65_536])
def test_object_map_ids_never_overflow(tmp_path, object_count, file_type):
    objects = np.minimum(np.arange(257 * 256).reshape(257, 256), object_count)
    image_directory = create_annotated_directory(tmp_path, objects, [1] * object_count)
    max_ids = {LabelFileType.PNG: 65_535, LabelFileType.PALETTE_PNG: 255}
    if object_count > max_ids.get(file_type, object_count):
        with pytest.raises(InputError, match=f"not {object_count:,}"):
            export_directory(image_directory, "object-map", file_type=file_type)
        assert not (tmp_path / "out").exists()
    else:
        output_directory, _ = export_directory(image_directory, "object-map", file_type=file_type)
        np.testing.assert_array_equal(read_labels(output_directory / f"a{file_type.suffix}"), objects)


def test_raster_formats_match_instance_map(tmp_path):
    objects = create_instance_map(1)
    image_directory = create_annotated_directory(tmp_path, objects, [1, 2, 2, -1])

    def export_image(format_name, file_name):
        output_directory, _ = export_directory(image_directory, format_name, tmp_path / format_name)
        return np.asarray(Image.open(output_directory / file_name))

    np.testing.assert_array_equal(export_image("class-map", "a.png"), np.array([0, 1, 2, 2, 255])[objects])
    np.testing.assert_array_equal(export_image("mask", "a.png"), np.array([0, 255, 255, 255, 0])[objects])
    np.testing.assert_array_equal(export_image("object-masks", "masks/a/3.png"), 255 * (objects == 3))
    cutout_area = export_image("cutouts", "cutouts/a/3.png")[..., 3].sum() / 255
    assert cutout_area == pytest.approx((objects == 3).sum(), 0.3)
    source_image = np.asarray(Image.open(image_directory / "a.png"))
    is_changed = (export_image("overlay", "a.png") != source_image).any(axis=2)
    assert is_changed[objects > 0].all()
    assert not is_changed[ndimage.binary_erosion(objects == 0)].any()


def test_csv_escapes_class_names_that_resemble_formulas(tmp_path):
    objects = create_instance_map(2)
    output_directory, _ = export_directory(create_annotated_directory(tmp_path, objects), "csv")
    rows = list(csv.DictReader(io.StringIO((output_directory / "objects.csv").read_text("utf-8-sig"))))
    assert [row["class"] for row in rows[:2]] == ["'" + CLASS_NAMES[0], CLASS_NAMES[1]]
    assert [int(row["area"]) for row in rows] == np.bincount(objects.ravel())[1:].tolist()
