"""Records follow their images through renames, moves and metadata edits."""

import errno
import shutil

import pytest
from PIL import ExifTags, Image

from segmentation.annotations.source_image import SourceImage
from segmentation.base.errors import InputError
from tests.support.annotated_directories import (
    DISC,
    annotate_image,
    create_image_file,
    create_labeled_directory,
    downgrade_to_version_1,
    open_store,
    open_tree,
    read_class_names,
)

CLASS_NAMES = {"1.jpg": "cat", "2.jpg": "dog"}


@pytest.fixture(params=[1, 2], ids=["version 1", "version 2"])
def directory(request, tmp_path):
    path = create_labeled_directory(tmp_path / "photos", CLASS_NAMES)
    if request.param == 1:
        downgrade_to_version_1(path)
    return path


def rename_images(directory, new_names):
    contents = {new_name: (directory / name).read_bytes() for name, new_name in new_names.items()}
    for name in new_names:
        (directory / name).unlink()
    for name, content in contents.items():
        (directory / name).parent.mkdir(exist_ok=True)
        (directory / name).write_bytes(content)
    return {new_names.get(name, name): [class_name] for name, class_name in CLASS_NAMES.items()}


def insert_jpeg_segment(path, marker, payload):
    content = path.read_bytes()
    path.write_bytes(
        content[:20] + bytes([0xFF, marker]) + (len(payload) + 2).to_bytes(2) + payload + content[20:]
    )


RENAMES = [
    {"1.jpg": "cat.jpg"},
    {"1.jpg": "val/1.jpg"},
    {"1.jpg": "2.jpg", "2.jpg": "1.jpg"},
    {"1.jpg": "2.jpg", "2.jpg": "3.jpg"},
]


@pytest.mark.parametrize("new_names", RENAMES)
def test_attach_images_moves_records(directory, new_names):
    expected = rename_images(directory, new_names)
    assert read_class_names(directory) == expected
    assert len(list(directory.rglob("*.jpg.json"))) == 2
    with open_tree(directory) as store:
        assert not store.notices


@pytest.mark.parametrize("new_names", RENAMES)
@pytest.mark.parametrize("is_reversed", [False, True])
def test_open_annotation_moves_one_record_at_a_time(directory, new_names, is_reversed):
    expected = rename_images(directory, new_names)
    with open_store(directory) as store:
        for name in sorted(expected, reverse=is_reversed):
            annotation, conflict_reason = store.open_annotation(SourceImage.from_file(directory / name))
            assert conflict_reason is None
            assert annotation.metadata.class_ids == {1: store.class_registry.find_class(*expected[name]).id}


def test_records_follow_in_read_only_directory_and_move_before_next_write(directory, monkeypatch):
    def raise_read_only(*_, **__):
        raise OSError(errno.EROFS, "Read-only file system")

    expected = rename_images(directory, RENAMES[3])
    with monkeypatch.context() as patch:
        patch.setattr("pathlib.Path.mkdir", raise_read_only)
        assert read_class_names(directory) == expected
        with open_tree(directory) as store:
            patch.undo()
            assert annotate_image(store, directory / "2.jpg", DISC, [2])
    assert read_class_names(directory) == {"2.jpg": ["cat", "dog"], "3.jpg": ["dog"]}


def test_record_follows_into_subdirectory_that_is_opened_alone(directory):
    rename_images(directory, {"2.jpg": "val/2.jpg"})
    assert read_class_names(directory / "val") == {"2.jpg": ["dog"]}


def test_copy_of_image_does_not_take_its_record(directory):
    shutil.copy(directory / "1.jpg", directory / "0.jpg")
    (directory / "2.jpg").unlink()
    with open_tree(directory) as store:
        assert store.list_record_names() == ["1.jpg.json", "2.jpg.json"]


def test_metadata_edit_keeps_labels(directory):
    insert_jpeg_segment(directory / "1.jpg", 0xFE, b"A comment")
    assert read_class_names(directory) == {"1.jpg": ["cat"], "2.jpg": ["dog"]}
    with open_store(directory) as store:
        assert annotate_image(store, directory / "1.jpg", DISC)


def test_rename_with_metadata_edit_keeps_labels(tmp_path):
    create_labeled_directory(tmp_path, CLASS_NAMES)
    insert_jpeg_segment(tmp_path / "1.jpg", 0xFE, b"A comment")
    expected = rename_images(tmp_path, RENAMES[0])
    assert read_class_names(tmp_path) == expected


def test_orientation_edit_or_new_pixels_count_as_change(directory):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 3
    insert_jpeg_segment(directory / "1.jpg", 0xE1, exif.tobytes())
    create_image_file(directory, "2.jpg", seed=99)
    with open_tree(directory) as store:
        for name in CLASS_NAMES:
            with pytest.raises(InputError, match="has changed since it was labelled"):
                store.check_image(directory / name, 0, store.read_record(f"{name}.json"))
