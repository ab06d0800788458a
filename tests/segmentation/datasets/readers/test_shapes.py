"""Import of COCO, YOLO, labelme and VOC files that other programs wrote, and their matching to images."""

import json

import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO

from segmentation import InputError, write_labels
from tests.support.annotated_directories import create_image_file
from tests.support.datasets import (
    SHAPE,
    export_directory,
    import_directory,
    read_saved_areas,
    read_saved_objects,
)
from tests.support.synthetic_images import create_disc_mask


def write_text(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def write_coco(path, categories, annotations, shape=SHAPE):
    content = {
        "images": [{"id": 5, "file_name": "a.png", "width": shape[1], "height": shape[0]}],
        "categories": [{"id": class_id, "name": name} for class_id, name in categories.items()],
        "annotations": [{"image_id": 5, **annotation} for annotation in annotations],
    }
    return write_text(path, json.dumps(content))


def create_square(start, stop):
    return [[start, start, stop, start, stop, stop, start, stop]]


@pytest.fixture
def photos(tmp_path):
    return create_image_file(tmp_path / "photos", "a.png").parent


def test_coco_keeps_overlaps_crowds_ids_and_unused_categories(photos, tmp_path):
    categories = {2: "bus", 9: "van", 77: "unused"}
    annotations = [
        {"category_id": 9, "segmentation": create_square(4, 8)},
        {"category_id": 2, "segmentation": create_square(4, 8)},
        {"category_id": 2, "segmentation": create_square(1, 11)},
        {"category_id": 9, "segmentation": {"size": [24, 32], "counts": [720, 48]}, "iscrowd": 1},
    ]
    import_directory(photos, write_coco(tmp_path / "in.json", categories, annotations))
    coco = COCO(export_directory(photos, "coco")[0] / "annotations" / "instances_train.json")
    assert {key: category["name"] for key, category in coco.cats.items()} == categories
    actual = sorted((item["category_id"], item["area"], item["iscrowd"]) for item in coco.anns.values())
    assert actual == [(2, 16, 0), (2, 100, 0), (9, 16, 0), (9, 48, 1)]


@pytest.mark.parametrize("format_name", ["coco", "yolo", "voc"])
def test_box_becomes_predicted_mask_that_is_exported_only_on_request(tmp_path, format_name):
    disc = create_disc_mask((60, 80), 40, 30, 12)
    photos = tmp_path / "photos"
    photos.mkdir()
    Image.fromarray(np.array([(40, 110, 60), (220, 50, 40)], np.uint8)[1 * disc]).save(photos / "a.png")
    source = tmp_path / "labels"
    if format_name == "coco":
        write_coco(
            source / "in.json", {1: "ball"}, [{"category_id": 1, "bbox": [28, 18, 25, 25]}], disc.shape
        )
    elif format_name == "yolo":
        write_text(source / "a.txt", f"0 {40.5 / 80} {30.5 / 60} {25 / 80} {25 / 60}")
        write_text(source / "classes.txt", "ball\n")
    else:
        box = "<bndbox><xmin>29</xmin><ymin>19</ymin><xmax>53</xmax><ymax>43</ymax></bndbox>"
        write_text(source / "a.xml", f"<annotation><object><name>ball</name>{box}</object></annotation>")
    import_directory(photos, source)
    ((name, mask, instance),) = read_saved_objects(photos)[1]["a.png"]
    assert (name, instance.is_predicted) == ("ball", True)
    assert (mask != disc).sum() < 0.05 * disc.sum()
    with pytest.raises(InputError, match="only predicted objects"):
        export_directory(photos, "yolo-boxes")
    output_directory, _ = export_directory(photos, "yolo-boxes", include_predicted=True)
    numbers = np.loadtxt(output_directory / "labels" / "train" / "a.txt")
    np.testing.assert_allclose(numbers * [1, 80, 60, 80, 60], [0, 40.5, 30.5, 25, 25], atol=1)


def test_yolo_polygon_includes_outline_and_keeps_class_index(photos, tmp_path):
    corners = np.array([[3, 3], [13, 3], [13, 13], [3, 13]]) / SHAPE[::-1]
    write_text(tmp_path / "set/labels/train/a.txt", "2 " + " ".join(f"{value:.6f}" for value in corners.flat))
    source = write_text(tmp_path / "set/data.yaml", "names: [cat, 010, no]")
    import_directory(photos, source)
    assert read_saved_areas(photos)["a.png"] == [("no", 121)]
    assert (export_directory(photos, "yolo")[0] / "labels/train/a.txt").read_text().startswith("2 ")


@pytest.mark.parametrize(
    ("line", "expected_message"),
    [
        ("0 10 12 5 5", "from 0 to 1, got 10"),
        ("cat 0.1 0.1 0.1 0.1", "not supported"),
        ("-1 0 0 1 1", "index"),
    ],
)
def test_yolo_error_names_the_line(photos, tmp_path, line, expected_message):
    (failure,) = import_directory(photos, write_text(tmp_path / "a.txt", f"\n{line}")).failures
    assert "a.txt: line 2" in failure
    assert expected_message in failure


def test_labelme_paints_shapes_in_order(photos):
    rectangles = [
        ("dog", 1, [0, 0], [9, 9]),
        ("sofa", None, [5, 0], [24, 9]),
        ("dog", 1, [20, 0], [29, 9]),
        ("_background_", None, [0, 0], [31, 4]),
    ]
    shapes = [
        {"label": label, "group_id": group_id, "shape_type": "rectangle", "points": points}
        for label, group_id, *points in rectangles
    ]
    write_text(photos / "a.json", json.dumps({"shapes": shapes}))
    import_directory(photos, photos)
    painted = np.full(SHAPE, "", object)
    for name, mask, _ in read_saved_objects(photos)[1]["a.png"]:
        painted[mask] = name
    assert painted[5].tolist() == ["dog"] * 5 + ["sofa"] * 15 + ["dog"] * 10 + [""] * 2
    assert (painted != "").sum() == 5 * 30


@pytest.mark.parametrize(
    ("image_names", "map_names", "source_name", "expected"),
    [
        (["a.jpg"], ["../maps/a_cp_masks.png"], "../maps", {"a.jpg": 1}),
        (["a.jpg", "b.jpg"], ["b_mask.png", "a.mask.png"], ".", {"a.jpg": 2, "b.jpg": 1}),
        (["img_7.jpg"], ["../maps/mask_7.png"], "../maps", {"img_7.jpg": 1}),
        (["a.jpg", "a_mask.jpg"], ["../m/a_mask.png", "../m/b.png"], "../m", {"a_mask.jpg": 1}),
        (["train/a.jpg", "val/a.jpg"], ["../m/val/a.png", "../m/test/a.png"], "../m", {"val/a.jpg": 1}),
        (["train/a.jpg", "val/a.jpg"], ["../m/val/a.png"], "../m/val", {"val/a.jpg": 1}),
        (["x/a.jpg", "y/a.jpg"], ["../m/y/a.png", "../m/z/a.png"], "../m", {"y/a.jpg": 1}),
        (
            ["train/images/a.png", "valid/images/a.png"],
            ["valid/masks/a.png", "train/masks/a.png"],
            ".",
            {"train/images/a.png": 2, "valid/images/a.png": 1},
        ),
        (["images/a.png"], ["truth/a.png"], "truth", {"images/a.png": 1}),
        (["x/a.jpg", "y/a.jpg"], ["../m/a.png"], "../m", None),
    ],
)
def test_maps_are_matched_by_name_and_directory(tmp_path, image_names, map_names, source_name, expected):
    root = tmp_path / "photos"
    for seed, name in enumerate(image_names):
        create_image_file((root / name).parent, (root / name).name, seed=seed)
    for class_id, name in enumerate(map_names, 1):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        write_labels(root / name, np.full(SHAPE, class_id))
    if expected is None:
        with pytest.raises(InputError, match=r"a\.png matches both x/a\.jpg and y/a\.jpg"):
            import_directory(root, root / source_name)
    else:
        import_directory(root, root / source_name)
        _, objects = read_saved_objects(root)
        assert {path: items[0][2].class_id for path, items in objects.items()} == expected
