"""Import of label maps, COCO files and labelme files."""

import json

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as coco_masks

from segmentation import InputError, write_labels
from segmentation.annotations.image_collection import ImageCollection
from segmentation.datasets.importing import import_labels
from segmentation.datasets.readers.sources import ImportOptions
from tests.support.annotated_directories import create_image_file, load_annotation, open_store
from tests.support.datasets import (
    CLASS_NAMES,
    SHAPE,
    create_annotated_directory,
    create_instance_map,
    export_directory,
)
from tests.support.synthetic_images import create_disc_mask

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")


def import_for_new_image(root, source, as_objects=False):
    """Import for `root`/new/a.png. Return its annotation, the report, and each pixel's class name."""
    image_path = create_image_file(root / "new", "a.png", SHAPE)
    with open_store(image_path.parent) as store:
        report = import_labels(
            store, ImageCollection.from_file(image_path), source, ImportOptions(as_objects=as_objects)
        )
        class_names = {label_class.id: label_class.name for label_class in store.classes}
    annotation = load_annotation(image_path)

    def get_class_name(object_id):
        return class_names.get(annotation.metadata.class_ids.get(object_id), "")

    return annotation, report, np.vectorize(get_class_name)(annotation.objects)


def test_import_labels_round_trips_class_map_with_names(tmp_path):
    objects = create_instance_map(0)
    image_directory = create_annotated_directory(tmp_path, objects, [1, 2, 2, -1])
    output_directory, _ = export_directory(image_directory, "class-map")
    annotation, _, name_map = import_for_new_image(tmp_path, output_directory)
    assert annotation.metadata.class_ids == {1: 1, 2: 2, 3: -1}
    np.testing.assert_array_equal(name_map, np.array(["", *CLASS_NAMES, CLASS_NAMES[1], ""])[objects])


def test_import_labels_puts_small_coco_objects_on_top(tmp_path):
    small_mask = create_disc_mask(SHAPE, 10, 10, 4) | create_disc_mask(SHAPE, 14, 13, 3)
    rle = coco_masks.encode(np.asfortranarray(small_mask, np.uint8))
    segmentations = [rle | {"counts": rle["counts"].decode()}, [[2, 2, 22, 2, 22, 20, 2, 20]], []]
    content = {
        "images": [{"id": 7, "file_name": "C:\\set\\a.png", "width": 32, "height": 24}],
        "categories": [{"id": index, "name": name} for index, name in enumerate(["small", "large", "empty"])],
        "annotations": [
            {"image_id": 7, "category_id": index, "segmentation": segmentation}
            for index, segmentation in enumerate(segmentations)
        ],
    }
    (tmp_path / "coco.json").write_text(json.dumps(content))
    _, report, name_map = import_for_new_image(tmp_path, tmp_path / "coco.json")
    np.testing.assert_array_equal(name_map == "small", small_mask)
    assert (name_map[2:20, 2:22] != "").all()
    assert (name_map != "").sum() == 18 * 20
    assert report.notes == [
        "Class ids that were 0 or differ in the class list: small from 0 to 3",
        "Shapes left out, since they have no area: 1",
    ]


@pytest.mark.parametrize(
    ("file_names", "expected_class_name"),
    [
        (["new/a.png", "other/a.png"], "0"),
        (["a.png", "a.jpg"], "0"),
        (["b.png", "A.JPG"], "1"),
        (["x/a.png", "y/a.png"], None),
    ],
)
def test_import_labels_requires_unambiguous_coco_file_name(tmp_path, file_names, expected_class_name):
    content = {
        "images": [
            {"id": index, "file_name": name, "width": 32, "height": 24}
            for index, name in enumerate(file_names)
        ],
        "categories": [{"id": index, "name": str(index)} for index in (0, 1)],
        "annotations": [
            {"image_id": index, "category_id": index, "segmentation": [[0, 0, 9, 0, 0, 9]]}
            for index in (0, 1)
        ],
    }
    (tmp_path / "coco.json").write_text(json.dumps(content))
    if expected_class_name:
        annotation, _, name_map = import_for_new_image(tmp_path, tmp_path / "coco.json")
        assert (name_map[0, 0], len(annotation.metadata.class_ids)) == (expected_class_name, 1)
    else:
        with pytest.raises(InputError, match=r"both x/a\.png and y/a\.png"):
            import_for_new_image(tmp_path, tmp_path / "coco.json")


def test_import_labels_merges_labelme_shapes_by_group_id(tmp_path):
    square = [[10, 2], [14, 2], [14, 6], [10, 6]]
    shapes = [
        {"label": "car", "group_id": 1, "shape_type": "rectangle", "points": [[6, 6], [2, 2]]},
        {"label": "car", "group_id": 1, "shape_type": "polygon", "points": square},
        {"label": "car", "group_id": None, "shape_type": "circle", "points": [[20.5, 15.5], [24.5, 15.5]]},
        {"label": "tip", "shape_type": "point", "points": [[1, 1]]},
    ]
    (tmp_path / "a.json").write_text(json.dumps({"shapes": shapes, "imageWidth": 32, "imageHeight": 24}))
    annotation, _, _ = import_for_new_image(tmp_path, tmp_path / "a.json")
    # The areas that labelme 6.3.1 paints: outlines are included, and a point is a disc.
    assert [instance.patch.mask.sum() for instance in annotation.iterate_instances()] == [50, 61, 43]


@pytest.mark.parametrize(
    ("values", "as_objects", "expected_class_ids"),
    [([3, 255], False, [3, -1]), ([255], False, [1]), ([7, 900], True, [1, 1]), ([1, 255], True, [1, -1])],
)
def test_import_labels_reads_label_map_as_classes_or_objects(
    tmp_path, values, as_objects, expected_class_ids
):
    objects = create_instance_map(0).clip(max=len(values))
    write_labels(tmp_path / "map.png", np.array([0, *values])[objects])
    annotation, _, _ = import_for_new_image(tmp_path, tmp_path / "map.png", as_objects)
    np.testing.assert_array_equal(annotation.objects, objects)
    assert list(annotation.metadata.class_ids.values()) == expected_class_ids


def test_import_labels_reads_grayscale_mask_saved_as_rgba(tmp_path):
    mask = create_disc_mask(SHAPE, 9, 9, 5)
    Image.fromarray(mask).convert("RGBA").save(tmp_path / "mask.png")
    annotation, _, _ = import_for_new_image(tmp_path, tmp_path / "mask.png")
    np.testing.assert_array_equal(annotation.objects, mask)


def test_import_labels_reports_both_sizes_on_mismatch(tmp_path):
    write_labels(tmp_path / "map.png", np.ones((32, 24), int))
    annotation, report, _ = import_for_new_image(tmp_path, tmp_path / "map.png")
    assert "24 x 32 pixels, but a.png is 32 x 24" in report.failures[0]
    assert not annotation.metadata.class_ids


def test_import_labels_preserves_existing_annotation(tmp_path):
    objects = create_instance_map(0)
    image_path = create_annotated_directory(tmp_path, objects) / "a.png"
    write_labels(tmp_path / "a.png", np.ones(SHAPE, int))
    with open_store(image_path.parent) as store:
        report = import_labels(store, ImageCollection.from_file(image_path), tmp_path / "a.png")
    assert report.skipped == {"that have labels already": ["a.png"]}
    np.testing.assert_array_equal(load_annotation(image_path).objects, objects)
