"""Sample selection, splitting and publishing, which all export formats share."""

import errno
import itertools
import os
from dataclasses import dataclass, field

import numpy as np
import pytest
from PIL import ExifTags, Image

from segmentation import InputError
from segmentation.annotations.classes import DEFAULT_CLASSES
from segmentation.annotations.image_collection import ImageCollection
from segmentation.annotations.objects import ObjectInstance
from segmentation.annotations.source_image import SourceImage
from segmentation.base.reports import Report
from segmentation.datasets.catalog import DatasetFormat
from segmentation.datasets.exporting import ExportOptions, export_annotations, write_dataset
from segmentation.datasets.layout import assign_sample_names
from segmentation.geometry.mask_patch import MaskPatch
from tests.support.annotated_directories import annotate_image, create_image_file, open_store
from tests.support.datasets import SHAPE, create_annotated_directory, create_instance_map, export_directory
from tests.support.synthetic_images import create_disc_mask, create_random_image


@dataclass(frozen=True)
class InMemorySample:
    """A `Sample` without a file or a record, like a video frame."""

    name: str
    split_key: str
    shape: tuple = SHAPE
    class_ids: dict = field(default_factory=lambda: {1: 1})
    is_lossy: bool = True
    frame: None = None

    def read_image(self):
        return create_random_image(*SHAPE)

    def read_instance_map(self):
        return create_disc_mask(SHAPE, 9, 9, 5).astype(np.int32)

    def read_instances(self):
        yield ObjectInstance(MaskPatch.from_mask(self.read_instance_map() > 0), 1, id=1)

    def count_overlapped_instances(self):
        return 0


def list_split(output_directory, split):
    return {path.name for path in (output_directory / "images" / split).iterdir()}


@pytest.mark.parametrize("dataset_format", list(DatasetFormat))
def test_write_dataset_accepts_sample_without_file(tmp_path, dataset_format):
    samples = [InMemorySample("frame", "video.mp4")]
    options = ExportOptions(format=dataset_format)
    written_samples, _ = write_dataset(samples, DEFAULT_CLASSES, tmp_path, options, Report(), [])
    assert written_samples == samples


def test_write_dataset_assigns_equal_split_keys_to_one_split(tmp_path):
    samples = [InMemorySample(f"{key}{index}", key) for key in "ab" for index in range(3)]
    options = ExportOptions(format=DatasetFormat.COCO, validation=0.5)
    write_dataset(samples, DEFAULT_CLASSES, tmp_path, options, Report(), [])
    splits = sorted(sorted(list_split(tmp_path, split)) for split in ("train", "val"))
    assert splits == [["a0.jpg", "a1.jpg", "a2.jpg"], ["b0.jpg", "b1.jpg", "b2.jpg"]]


def test_export_annotations_skips_unannotated_and_changed_images(tmp_path):
    image_directory = create_annotated_directory(tmp_path, create_instance_map(0))
    jpeg_path, done_path, unfinished_path, changed_path, _ = (
        create_image_file(image_directory, name) for name in ("a.jpg", "b.png", "c.png", "d.png", "e.png")
    )
    with open_store(image_directory) as store:
        annotate_image(store, jpeg_path, np.ones(SHAPE))
        annotate_image(store, done_path, np.zeros(SHAPE), done=True)
        annotate_image(store, unfinished_path, np.zeros(SHAPE))
        annotate_image(store, changed_path, np.ones(SHAPE))
    create_image_file(image_directory, "d.png", seed=9)
    output_directory, report = export_directory(image_directory, "yolo", validation=0)
    label_names = sorted(path.name for path in (output_directory / "labels" / "train").iterdir())
    assert label_names == ["a_jpg.txt", "a_png.txt", "b.txt"]
    assert sorted(report.skipped.values()) == [["c.png"], ["e.png"]]
    assert "d.png: the photo has changed" in report.failures[0]


def test_export_annotations_skips_done_image_with_only_a_selection(tmp_path):
    image = SourceImage.from_file(create_image_file(tmp_path / "photos", "a.png"))
    with open_store(image.path.parent) as store:
        annotation, _ = store.open_annotation(image)
        annotation.update_selection(MaskPatch.from_mask(create_disc_mask(SHAPE, 9, 9, 5)))
        annotation.update_metadata(done=True)
        store.save_annotation(image, annotation)
    with pytest.raises(InputError, match="never kept"):
        export_directory(image.path.parent, "yolo")


def test_export_annotations_applies_orientation_and_strips_exif(tmp_path):
    image_path = create_image_file(tmp_path / "photos", "a.jpg")
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    exif.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSLatitudeRef] = "N"
    Image.new("RGB", (32, 24)).save(image_path, exif=exif)
    with open_store(image_path.parent) as store:
        annotate_image(store, image_path, np.ones((32, 24)))
    output_directory, _ = export_directory(image_path.parent, "coco")
    with Image.open(output_directory / "images" / "train" / "a.jpg") as exported_image:
        assert (exported_image.size, dict(exported_image.getexif())) == ((24, 32), {})


@pytest.fixture
def ten_image_directory(tmp_path):
    directory = tmp_path / "photos"
    image_paths = [create_image_file(directory, f"{index}.png") for index in range(10)]
    with open_store(directory) as store:
        for image_path in image_paths:
            annotate_image(store, image_path, np.ones(SHAPE))
    return directory


def test_export_annotations_splits_reproducibly(ten_image_directory, tmp_path):
    yolo_directory, _ = export_directory(ten_image_directory, "yolo", validation=0.3)
    coco_directory, _ = export_directory(ten_image_directory, "coco", tmp_path / "coco", validation=0.3)
    assert list_split(yolo_directory, "val") == list_split(coco_directory, "val")
    assert len(list_split(yolo_directory, "val")) == 3


def test_export_annotations_with_overwrite_replaces_only_previous_export(ten_image_directory):
    output_directory, _ = export_directory(ten_image_directory, "yolo", validation=0.3)
    (output_directory / "notes.txt").write_text("unrelated")
    with pytest.raises(InputError, match="not empty"):
        export_directory(ten_image_directory, "yolo")
    export_directory(ten_image_directory, "yolo", validation=0.6, overwrite=True)
    assert [len(list_split(output_directory, split)) for split in ("train", "val")] == [4, 6]
    assert (output_directory / "notes.txt").read_text() == "unrelated"


def test_export_annotations_never_replaces_source_image(tmp_path):
    root = tmp_path / "images"
    root.mkdir()
    image_directory = create_annotated_directory(root, create_instance_map(0)).rename(root / "train")
    original_content = (image_directory / "a.png").read_bytes()
    with pytest.raises(InputError, match="holds the photos"):
        export_directory(image_directory, "class-map", image_directory, overwrite=True)
    with pytest.raises(InputError, match="inputs"):
        export_directory(image_directory, "yolo", tmp_path, overwrite=True)
    assert (image_directory / "a.png").read_bytes() == original_content


def test_export_annotations_rejects_single_image_over_larger_export(tmp_path):
    image_directory = create_annotated_directory(tmp_path, create_instance_map(0))
    with open_store(image_directory) as store:
        annotate_image(store, create_image_file(image_directory, "b.png"), np.ones(SHAPE))
        output_directory, _ = export_directory(image_directory, "mask")
        images = ImageCollection.from_file(image_directory / "a.png")
        options = ExportOptions(format=DatasetFormat.MASK, overwrite=True)
        with pytest.raises(InputError, match="an export of 2"):
            export_annotations(store, images, output_directory, options)


def read_tree(directory):
    return {path: path.read_bytes() if path.is_file() else None for path in directory.rglob("*")}


@pytest.mark.parametrize("format_name", ["coco", "yolo"])
def test_export_annotations_keeps_split_directories_and_distinguishes_names(tmp_path, format_name):
    root = tmp_path / "photos"
    directories = "train", "train/day 2", "Valid", "test"
    paths = [create_image_file(root / name, "a.png", seed=seed) for seed, name in enumerate(directories)]
    with open_store(root) as store:
        for path in paths:
            annotate_image(store, path, np.ones(SHAPE))
    output_directory, report = export_directory(root, format_name, validation=0.9)
    assert [list_split(output_directory, split) for split in ("train", "val", "test")] == [
        {"train_a.png", "train_day 2_a.png"},
        {"Valid_a.png"},
        {"test_a.png"},
    ]
    assert "2 for training, 1 for validation, 1 for testing" in report.notes
    assert not any(str(tmp_path).encode() in (data or b"") for data in read_tree(output_directory).values())


@pytest.mark.parametrize("keep_directories", [False, True])
def test_assign_sample_names_never_collide(keep_directories):
    paths = ["a/b_c.jpg", "a_b/c.jpg", "a/b/c.jpg", "c.jpg", "c.png", "A/b/C.jpg", "a_b_c.jpg", "x/b_c.jpg"]
    names = assign_sample_names(paths, keep_directories=keep_directories)
    assert len({names[path].casefold() for path in paths}) == len(paths)


@pytest.mark.parametrize("function_name", ["fsync", "replace"])
@pytest.mark.parametrize("call_index", [3, 19])
def test_failed_export_leaves_previous_export(ten_image_directory, monkeypatch, function_name, call_index):
    output_directory, _ = export_directory(ten_image_directory, "yolo")
    expected = read_tree(output_directory)
    original_function = getattr(os, function_name)
    counter = itertools.count()

    def fail_once(*arguments):
        is_counted = function_name == "fsync" or not str(arguments[0]).endswith(".tmp")
        if is_counted and next(counter) == call_index:
            raise OSError(errno.ENOSPC, "No space left on device")
        return original_function(*arguments)

    monkeypatch.setattr(os, function_name, fail_once)
    with pytest.raises(InputError, match="No space left"):
        export_directory(ten_image_directory, "yolo", validation=0.7, overwrite=True)
    assert read_tree(output_directory) == expected


def test_export_annotations_keeps_previous_export_if_one_of_its_images_fails(ten_image_directory):
    output_directory, _ = export_directory(ten_image_directory, "mask")
    expected = read_tree(output_directory)
    (ten_image_directory / "3.png").write_text("damaged")
    with pytest.raises(InputError, match=r"previous export was kept.*3\.png"):
        export_directory(ten_image_directory, "mask", overwrite=True)
    assert read_tree(output_directory) == expected
