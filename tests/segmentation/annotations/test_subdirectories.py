"""A directory tree as one data set."""

import shutil

import pytest

from segmentation.annotations.annotation_store import AnnotationStatus, AnnotationStore
from segmentation.annotations.image_collection import ImageCollection
from segmentation.annotations.image_filter import ImageFilter
from segmentation.base.errors import InputError
from segmentation.io import directory_listing
from tests.support.annotated_directories import (
    DISC,
    annotate_image,
    create_image_file,
    create_labeled_directory,
    downgrade_to_version_1,
    list_classes,
    open_store,
    open_tree,
    read_class_names,
    set_class_names,
)


def test_collection_lists_tree_without_outputs_or_cycles(tmp_path):
    root = tmp_path / "root"
    for directory in "", "10", "2", "2/deep", ".cache", "__MACOSX", "export", "../outside":
        create_image_file(root / directory, "a.png")
    (root / "export" / "modeseek-export.json").write_text("{}")
    for name, target in {"cycle": root, "above": tmp_path, "linked": tmp_path / "outside"}.items():
        (root / name).symlink_to(target, target_is_directory=True)
    images = ImageCollection.from_path(root)
    assert images.relative_paths == ("a.png", "2/a.png", "2/deep/a.png", "10/a.png", "linked/a.png")
    assert images.exclude_directory(root / "2").relative_paths == ("a.png", "10/a.png", "linked/a.png")
    assert ImageCollection.from_directory(root, recursive=False).relative_paths == ("a.png",)


def test_collection_refuses_oversized_tree(tmp_path, monkeypatch):
    monkeypatch.setattr(directory_listing, "MAX_TREE_ENTRY_COUNT", 1)
    create_image_file(tmp_path / "train", "a.png")
    with pytest.raises(InputError, match="more than 1 files"):
        ImageCollection.from_path(tmp_path)


@pytest.mark.parametrize("is_version_1", [False, True])
def test_classes_of_subdirectories_are_merged_by_name(tmp_path, is_version_1):
    create_labeled_directory(tmp_path / "train", {"a.png": "cat", "b.png": "dog"})
    create_labeled_directory(tmp_path / "val", {"a.png": "dog", "b.png": "bird"})
    if is_version_1:
        downgrade_to_version_1(tmp_path)
    with open_tree(tmp_path) as store:
        assert list_classes(store) == [(1, "cat"), (2, "dog"), (3, "bird")]
        set_class_names(store, "cat", "hound")
    expected = {
        "train/a.png": ["cat"],
        "train/b.png": ["hound"],
        "val/a.png": ["hound"],
        "val/b.png": ["bird"],
    }
    assert read_class_names(tmp_path) == expected


def test_deleted_class_of_subdirectory_stays_deleted(tmp_path):
    create_labeled_directory(tmp_path / "train", {"a.png": "cat"})
    with open_store(tmp_path / "train") as store:
        set_class_names(store, "cat", "unused")
    with open_tree(tmp_path) as store:
        store.class_registry.replace_class(store.classes[1], None)
    with open_tree(tmp_path) as store:
        assert list_classes(store) == [(1, "cat")]


def test_subdirectory_opened_alone_shares_labels_and_classes_with_root(tmp_path):
    create_labeled_directory(tmp_path, {"train/a.png": "cat", "val/a.png": "dog"})
    with open_tree(tmp_path) as store:
        set_class_names(store, "lion")
    with open_tree(tmp_path / "train") as store:
        assert list_classes(store) == [(1, "lion"), (2, "dog")]
        assert annotate_image(store, tmp_path / "train" / "a.png", DISC, [2])
    assert read_class_names(tmp_path) == {"train/a.png": ["lion", "dog"], "val/a.png": ["dog"]}


@pytest.fixture
def root(tmp_path):
    """A data set whose subdirectory "train" has also been saved on its own, with a second cat."""
    create_labeled_directory(tmp_path, {"train/a.png": "cat", "train/b.png": "dog", "val/a.png": "cat"})
    with open_tree(tmp_path / "train") as store:
        assert annotate_image(store, create_image_file(tmp_path / "train", "c.png"), DISC)
    return tmp_path


@pytest.mark.parametrize("opens_tree", [True, False])
@pytest.mark.parametrize("names", [("lion", "dog"), ("dog", "cat")])
def test_rename_in_root_reaches_list_of_subdirectory(root, names, opens_tree):
    with (open_tree if opens_tree else open_store)(root) as store:
        set_class_names(store, "temporary")
        if opens_tree:
            assert annotate_image(store, create_image_file(root / "train", "d.png", seed=1), DISC)
        set_class_names(store, *names)
    with open_tree(root / "train") as store:
        assert list_classes(store) == list(enumerate(names, 1))
        assert f"The class cat is now {names[0]}, as in the folder above" in store.notices
        assert annotate_image(store, root / "train" / "b.png", DISC)
    for directory, prefix in (root, "train/"), (root / "train", ""):
        class_names = read_class_names(directory)
        assert class_names.pop(f"{prefix}b.png") == [names[1], names[0]]
        assert {name for (name,) in class_names.values()} == {names[0]}
    with open_tree(root) as store:
        assert (list_classes(store), store.notices) == (list(enumerate(names, 1)), [])


def test_merge_in_root_reaches_list_of_subdirectory(root):
    with open_tree(root) as store:
        store.class_registry.merge_class(store.classes[0], 2)
    assert read_class_names(root / "train") == {"a.png": ["dog"], "b.png": ["dog"], "c.png": ["dog"]}
    with open_tree(root / "train") as store:
        assert list_classes(store) == [(2, "dog")]


def test_rename_in_subdirectory_applies_to_its_records_and_is_reported(root):
    with open_tree(root) as store:
        store.class_registry.save_classes()
    with open_tree(root / "train") as store:
        set_class_names(store, "lion")
    class_names = read_class_names(root)
    assert (class_names["train/c.png"], class_names["val/a.png"]) == (["lion"], ["cat"])
    with open_tree(root) as store:
        assert "cat was renamed to lion in train only" in store.notices[0]
        store.class_registry.merge_class(store.classes[0], store.class_registry.find_class("lion").id)
    with open_tree(root) as store:
        assert ([name for _, name in list_classes(store)], store.notices) == (["dog", "lion"], [])


@pytest.mark.parametrize("is_root_saved", [False, True])
@pytest.mark.parametrize("has_foreign_record", [False, True])
@pytest.mark.parametrize(("renamed", "unchanged"), [("first", "second"), ("second", "first")])
def test_rename_does_not_reach_copy_of_subdirectory(
    tmp_path, renamed, unchanged, has_foreign_record, is_root_saved
):
    create_labeled_directory(tmp_path / "first", {"a.png": "cat"})
    if has_foreign_record:  # The new list has another id than the one that the record states.
        (tmp_path / "first" / "modeseek-labels" / "classes.json").unlink()
        with open_store(tmp_path / "first") as store:
            store.class_registry.save_classes()
    shutil.copytree(tmp_path / "first", tmp_path / "second")
    if is_root_saved:
        with open_tree(tmp_path) as store:
            store.class_registry.save_classes()
    with open_store(tmp_path / renamed) as store:
        set_class_names(store, "lion")
    expected = {f"{renamed}/a.png": ["lion"], f"{unchanged}/a.png": ["cat"]}
    assert read_class_names(tmp_path) == expected
    with open_tree(tmp_path) as store:
        store.class_registry.save_classes()
    assert read_class_names(tmp_path) == expected
    assert read_class_names(tmp_path / renamed) == {"a.png": ["lion"]}
    assert read_class_names(tmp_path / unchanged) == {"a.png": ["cat"]}


def test_rename_in_subdirectory_follows_its_moved_image(tmp_path):
    create_labeled_directory(tmp_path / "train", {"a.png": "cat", "b.png": "cat"})
    with open_store(tmp_path / "train") as store:
        set_class_names(store, "lion")
    (tmp_path / "train" / "a.png").rename(tmp_path / "a.png")
    assert read_class_names(tmp_path) == {"a.png": ["lion"], "train/b.png": ["lion"]}


def test_version_1_rename_in_root_does_not_reach_unrelated_subdirectory(tmp_path):
    create_labeled_directory(tmp_path, {"a.png": "object"})
    downgrade_to_version_1(tmp_path)
    with open_store(tmp_path) as store:
        set_class_names(store, "car")
    create_labeled_directory(tmp_path / "cells", {"a.png": "object"})
    downgrade_to_version_1(tmp_path / "cells")
    assert read_class_names(tmp_path / "cells") == {"a.png": ["object"]}


@pytest.mark.parametrize("relocated_name", ["", "train"])
@pytest.mark.parametrize("has_redirect_file", [True, False])
def test_open_saved_finds_relocated_storage(tmp_path, relocated_name, has_redirect_file):
    root = create_labeled_directory(tmp_path / "photos", {"train/a.png": "cat"})
    with open_tree(root / relocated_name) as store:
        store.relocate_storage(tmp_path / "elsewhere")
        assert annotate_image(store, root / "train" / "a.png", DISC)
    if has_redirect_file:  # The user's own record of the choice does not cover the new path.
        root = root.rename(tmp_path / "moved")
    else:
        shutil.rmtree(root / relocated_name / "modeseek-labels")
    assert read_class_names(root) == {"train/a.png": ["cat", "cat"]}
    assert read_class_names(root / "train") == {"a.png": ["cat", "cat"]}


def test_relocated_root_finds_records_that_stayed_in_subdirectory(tmp_path):
    root = create_labeled_directory(tmp_path / "photos", {"a.png": "cat"})
    with open_tree(root) as store:
        store.relocate_storage(tmp_path / "elsewhere")
    create_labeled_directory(root / "val", {"a.png": "dog"})
    assert read_class_names(root) == {"a.png": ["cat"], "val/a.png": ["dog"]}


def test_open_saved_refuses_missing_storage(tmp_path):
    root = create_labeled_directory(tmp_path / "photos", {"a.png": "cat"})
    with open_tree(root) as store:
        store.relocate_storage(tmp_path / "elsewhere")
    shutil.rmtree(tmp_path / "elsewhere")
    with pytest.raises(InputError, match=r"elsewhere, which cannot be found.*--labels"):
        AnnotationStore.open_saved(root)


@pytest.mark.parametrize(
    ("image_filter", "expected_indices"),
    [
        (ImageFilter(), [0, 1, 2, 3]),
        (ImageFilter("VAL/"), [2, 3]),
        (ImageFilter("t*b.p"), [1]),
        (ImageFilter("[1]"), [3]),
        (ImageFilter(status=AnnotationStatus.UNTOUCHED), [3]),
        (ImageFilter(status=AnnotationStatus.DONE), [2]),
        (ImageFilter("train", AnnotationStatus.STARTED, class_id=2), [1]),
    ],
)
def test_filter_matches_name_status_and_class(tmp_path, image_filter, expected_indices):
    create_labeled_directory(tmp_path, {"train/a.png": "cat", "train/b.png": "dog", "val/a.png": "dog"})
    create_image_file(tmp_path / "val", "b[1].png", seed=9)
    with open_tree(tmp_path) as store:
        annotate_image(store, tmp_path / "val" / "a.png", DISC, done=True)
        assert image_filter.find_indices(store, ImageCollection.from_path(tmp_path)) == expected_indices
