"""Each format imports what it exported, as far as it can represent it."""

import shutil

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from scipy import ndimage

from segmentation.annotations.objects import ObjectInstance
from segmentation.annotations.source_image import SourceImage
from segmentation.geometry.mask_patch import MaskPatch
from segmentation.io.label_maps import LabelFileType
from tests.support.annotated_directories import create_image_file, open_store
from tests.support.datasets import (
    CLASS_NAMES,
    SHAPE,
    create_instance_map,
    export_directory,
    import_directory,
    read_saved_objects,
)

# Ids with gaps, and a class that no object uses.
CLASSES = {3: CLASS_NAMES[0], 18: CLASS_NAMES[1], 40: "unused", 41: "no"}
# Equal stems in one directory and in several. The last image is a negative example.
RELATIVE_PATHS = "train/a.png", "train/a.bmp", "val/a.png", "b.png"
FORMATS = [
    "coco",
    "coco-polygons",
    "yolo",
    "labelme",
    "object-masks",
    "object-map",
    "voc",
    "class-map",
    "mask",
]


def create_random_instances(rng):
    """Return overlapping objects with holes and several parts. Some are crowds or ignored."""
    masks = [create_instance_map(rng.integers(10**6)) == label for label in (1, 2, 3, 4)]
    return [
        ObjectInstance(MaskPatch.from_mask(mask), class_id, is_crowd=class_id > 0 and rng.random() < 0.3)
        for mask, class_id in zip(
            masks, rng.permutation([3, 18, 41, rng.choice([-1, 3])]).tolist(), strict=True
        )
    ]


def create_dataset(directory, seed):
    rng = np.random.default_rng(seed)
    paths = [directory / relative_path for relative_path in RELATIVE_PATHS]
    for index, path in enumerate(paths):
        create_image_file(path.parent, path.name, SHAPE, index)
    with open_store(directory) as store:
        store.class_registry.register_classes(list(CLASSES.items()))
        for path in paths:
            image = SourceImage.from_file(path)
            annotation, _ = store.open_annotation(image)
            annotation.add_instances([] if path == paths[-1] else create_random_instances(rng))
            annotation.update_metadata(done=True)
            annotation.commit_edit()
            store.save_annotation(image, annotation)


def reduce_objects(objects, format_name):
    """Return the (class name, mask, crowd flag) tuples that a format can represent."""
    items = [(name, mask, instance.is_crowd) for name, mask, instance in objects]
    if format_name in ("object-map", "voc", "class-map", "mask"):
        covers = [
            np.any([np.zeros(SHAPE), *(item[1] for item in items[index + 1 :])], 0)
            for index in range(len(items))
        ]
        items = [
            (name, mask & ~cover, crowd) for (name, mask, crowd), cover in zip(items, covers, strict=True)
        ]
    if format_name not in ("labelme", "voc", "class-map"):
        items = [item for item in items if item[0] != "ignore"]
    if format_name == "coco-polygons":
        items = [
            (name, mask if crowd else ndimage.binary_fill_holes(mask), crowd) for name, mask, crowd in items
        ]
    elif format_name == "yolo":
        items = [item for item in items if not item[2]]
    elif format_name == "voc":
        items = [(name, mask, False) for name, mask, _ in sorted(items, key=lambda item: item[0] == "ignore")]
    elif format_name == "class-map":
        names = *CLASSES.values(), "ignore"
        items = [(name, np.any([item[1] for item in items if item[0] == name], 0), False) for name in names]
    elif format_name == "mask":
        items = [("object", np.any([mask for _, mask, _ in items], 0), False)]
    return [(name, mask.tolist(), crowd) for name, mask, crowd in items if mask.any()]


def run_round_trip(root, seed, format_name, **options):
    create_dataset(root / "photos", seed)
    shutil.copytree(root / "photos", root / "copy", ignore=shutil.ignore_patterns("modeseek-*"))
    output_directory, _ = export_directory(root / "photos", format_name, **options)
    assert import_directory(root / "copy", output_directory).failures == []
    return read_saved_objects(root / "photos")[1], *read_saved_objects(root / "copy")


@settings(max_examples=3, derandomize=True, deadline=None, phases=[Phase.generate])
@given(seed=st.integers(0, 10**6), file_type=st.sampled_from(LabelFileType))
@pytest.mark.parametrize("format_name", FORMATS)
def test_export_imports_unchanged(tmp_path_factory, format_name, seed, file_type):
    original, classes, imported = run_round_trip(
        tmp_path_factory.mktemp("case"), seed, format_name, file_type=file_type
    )
    assert classes == ({1: "object"} if format_name == "mask" else CLASSES)
    for path in RELATIVE_PATHS:
        actual = [(name, mask.tolist(), instance.is_crowd) for name, mask, instance in imported[path]]
        assert actual == reduce_objects(original[path], format_name)


def test_yolo_boxes_import_as_predictions_inside_their_boxes(tmp_path):
    original, classes, imported = run_round_trip(tmp_path, 0, "yolo-boxes")
    assert classes == CLASSES
    for path in RELATIVE_PATHS:
        expected = [item for name, _, item in original[path] if name != "ignore" and not item.is_crowd]
        for original_item, (_, _, item) in zip(expected, imported[path], strict=True):
            assert (item.class_id, item.is_predicted) == (original_item.class_id, True)
            assert item.patch.box.intersect_box(original_item.patch.box) == item.patch.box


@pytest.mark.parametrize("format_name", ["coco", "yolo", "voc", "labelme"])
def test_export_imports_onto_its_own_images_with_negative_example(tmp_path, format_name):
    create_dataset(tmp_path / "photos", 1)
    output_directory, _ = export_directory(tmp_path / "photos", format_name)
    report = import_directory(output_directory, output_directory)
    assert (report.summary, report.failures) == ("Imported labels for 4 photos", [])
    assert export_directory(output_directory, "coco", tmp_path / "again")[1].summary.startswith("Exported 4")
