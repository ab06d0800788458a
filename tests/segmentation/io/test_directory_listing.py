"""Listing the images of a directory."""

from segmentation.io.directory_listing import list_images


def test_list_images_sorts_naturally_and_skips_other_files(tmp_path):
    for name in "10.jpg", "2.JPG", "b.heic", "A.png", "._2.jpg", "notes.txt":
        (tmp_path / name).touch()
    assert [path.name for path in list_images(tmp_path)] == ["2.JPG", "10.jpg", "A.png", "b.heic"]
