"""Identification of images by relative path."""

import pytest

from segmentation import InputError
from segmentation.annotations.image_collection import ImageCollection
from segmentation.annotations.record_store import parse_record_name
from tests.support.annotated_directories import create_image_file, open_store


def test_from_path_lists_directory_or_single_file(tmp_path):
    paths = [create_image_file(tmp_path, name) for name in ("2.png", "10.png")]
    images = ImageCollection.from_path(tmp_path)
    assert images == ImageCollection(tmp_path, ("2.png", "10.png"))
    assert list(images) == paths
    assert ImageCollection.from_path(paths[1]) == images.select_image(1) == images[1:]


def test_from_path_rejects_directory_without_images(tmp_path):
    with pytest.raises(InputError, match="no photos"):
        ImageCollection.from_path(tmp_path)


def test_find_index_distinguishes_equal_file_names(tmp_path):
    images = ImageCollection(tmp_path, ("train/a.png", "val/a.png"))
    assert [images.find_index(path) for path in ("val/a.png", "a.png", None)] == [1, None, None]


@pytest.mark.parametrize(
    ("relative_path", "page", "expected"),
    [("a.png", 0, "a.png.json"), ("a.tif", 1, "a.tif.page2.json"), ("val/a.png", 0, "val/a.png.json")],
)
def test_record_name_round_trips_relative_path_and_page(tmp_path, relative_path, page, expected):
    with open_store(tmp_path) as store:
        assert store.get_record_name(tmp_path / relative_path, page) == expected
    assert parse_record_name(expected) == (relative_path, page)
