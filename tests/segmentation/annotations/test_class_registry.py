"""The class of an object never changes unless the user changes it."""

import json
import os
import shutil

import pytest

from segmentation.annotations.class_list_record import ClassListRecord
from segmentation.annotations.classes import IGNORE_CLASS, LabelClass
from segmentation.annotations.source_image import SourceImage
from segmentation.geometry.mask_patch import MaskPatch
from tests.support.annotated_directories import (
    DISC,
    annotate_image,
    create_image_file,
    create_labeled_directory,
    downgrade_to_version_1,
    list_classes,
    open_store,
    read_class_names,
    set_class_names,
)


def copy_labeled_image(name, source_directory, directory):
    shutil.copy(source_directory / name, directory)
    shutil.copy(source_directory / "modeseek-labels" / f"{name}.json", directory / "modeseek-labels")


@pytest.mark.parametrize("is_version_1", [False, True])
def test_copied_record_keeps_its_class_name(tmp_path, is_version_1):
    cats = create_labeled_directory(tmp_path / "cats", {"a.png": "cat"})
    dogs = create_labeled_directory(tmp_path / "dogs", {"b.png": "dog"})
    copy_labeled_image("b.png", dogs, cats)
    if is_version_1:
        downgrade_to_version_1(cats)
    assert read_class_names(cats) == {"a.png": ["cat"], "b.png": ["dog"]}
    with open_store(cats) as store:
        store.read_record("b.png.json")
        hints = ["If dog was renamed to cat, merge the two classes"] if is_version_1 else []
        assert store.notices == ["Classes added from the labels of b.png: dog", *hints]


def test_rename_applies_to_own_records_only(tmp_path):
    directory = create_labeled_directory(tmp_path / "own", {"a.png": "cat", "b.png": "dog"})
    other_directory = create_labeled_directory(tmp_path / "other", {"c.png": "cat"})
    with open_store(directory) as store:
        set_class_names(store, "dog", "cat")
    copy_labeled_image("c.png", other_directory, directory)
    assert read_class_names(directory) == {"a.png": ["dog"], "b.png": ["cat"], "c.png": ["cat"]}


@pytest.mark.parametrize(
    ("old_name", "record_age", "has_backup", "expected_name"),
    [
        ("dgo", 60, False, "dog"),
        ("object", 0, False, "dog"),
        ("cat", -60, False, "cat"),
        ("cat", 60, True, "cat"),
    ],
)
def test_migration_tells_rename_from_foreign_record(
    tmp_path, old_name, record_age, has_backup, expected_name
):
    directory = create_labeled_directory(tmp_path / "photos", {"a.png": old_name})
    downgrade_to_version_1(directory)
    list_path = directory / "modeseek-labels" / "classes.json"
    if has_backup:
        shutil.copy(list_path, list_path.with_name("classes.json.1.bak"))
    list_path.write_text(list_path.read_text().replace(old_name, "dog"))
    os.utime(list_path.with_name("a.png.json"), (0, list_path.stat().st_mtime - record_age))
    assert read_class_names(directory) == {"a.png": [expected_name]}
    with open_store(directory) as store:
        assert annotate_image(store, create_image_file(directory, "b.png", seed=9), DISC)
    assert json.loads(list_path.read_text())["version"] == 2
    assert read_class_names(directory) == {"a.png": [expected_name], "b.png": ["dog"]}


def test_save_keeps_class_whose_id_an_import_has_taken(tmp_path):
    image = SourceImage.from_file(create_image_file(tmp_path, "a.png"))
    with open_store(tmp_path) as window_store:
        annotation, _ = window_store.open_annotation(image)
        create_labeled_directory(tmp_path, {"b.png": "dog"})
        annotation.add_objects(MaskPatch.from_mask(DISC), 1, [1])
        annotation.commit_edit()
        window_store.save_annotation(image, annotation)
        assert window_store.autosave.flush()
        assert list_classes(window_store) == [(1, "dog"), (2, "object")]
        annotation.undo()
        annotation.redo()
        assert annotation.metadata.class_ids == {1: 2}
    assert read_class_names(tmp_path) == {"a.png": ["object"], "b.png": ["dog"]}


def test_blocked_window_merges_its_classes_once_lock_is_released(tmp_path):
    create_labeled_directory(tmp_path, {"a.png": "cat"})
    with open_store(tmp_path) as second_store:
        with open_store(tmp_path) as first_store:
            assert annotate_image(first_store, tmp_path / "a.png", DISC)
            set_class_names(second_store, "lion", "fish")
            assert not annotate_image(second_store, create_image_file(tmp_path, "b.png", seed=1), DISC, [2])
            set_class_names(first_store, "cat", "bird")
            assert annotate_image(first_store, create_image_file(tmp_path, "c.png", seed=2), DISC, [2])
        assert not second_store.autosave.flush()
        second_store.rename_to_backups(second_store.list_conflicts())
        assert second_store.autosave.flush()
    assert read_class_names(tmp_path) == {"a.png": ["lion", "lion"], "b.png": ["fish"], "c.png": ["bird"]}
    assert not list(tmp_path.rglob("*.bak"))


def test_register_classes_keeps_ids_and_unused_classes(tmp_path):
    with open_store(tmp_path) as store:
        register_classes = store.class_registry.register_classes
        assert register_classes([(0, "zero"), (18, "dog"), (3, "car")]) == [19, 18, 3]
        entries = [(1, "dog"), (3, "bus"), (None, "ignore"), (18, None), (7, None)]
        assert register_classes(entries) == [18, 20, IGNORE_CLASS.id, 18, 7]
    with open_store(tmp_path) as store:
        assert list_classes(store) == [(3, "car"), (7, "class 7"), (18, "dog"), (19, "zero"), (20, "bus")]


def test_merge_classes_applies_to_every_record_and_undoes(tmp_path):
    create_labeled_directory(tmp_path, {"a.png": "puppy", "b.png": "dog", "train/c.png": "puppy"})
    image = SourceImage.from_file(tmp_path / "a.png")
    with open_store(tmp_path) as store:
        annotation, _ = store.open_annotation(image)

        def save_and_read_names():
            annotation.commit_edit()
            store.save_annotation(image, annotation)
            assert store.autosave.flush()
            return [name for (name,) in read_class_names(tmp_path).values()]

        store.merge_classes(*store.classes, annotation)
        assert save_and_read_names() == ["dog", "dog", "dog"]
        assert list_classes(store) == [(2, "dog")]
        annotation.undo()
        assert save_and_read_names() == ["puppy", "dog", "puppy"]
        annotation.redo()
        save_and_read_names()
    with open_store(tmp_path) as store:
        # The saved references to the merged class must not come to mean the new one.
        assert store.class_registry.register_classes([(1, "puppy")]) == [3]
        store.class_registry.replace_class(None, LabelClass.from_id(2, "hound"))
    assert read_class_names(tmp_path) == {"a.png": ["hound"], "b.png": ["hound"], "train/c.png": ["hound"]}


def create_copied_version_1_directory(directory, class_names, listed_class):
    """Write one record per name, each with class id 1, and a list, as a slow copy leaves their times."""
    labels_directory = directory / "modeseek-labels"
    labels_directory.mkdir(parents=True)
    for index, class_name in enumerate(class_names):
        source = create_labeled_directory(directory.with_name(str(index)), {f"{index}.png": class_name})
        copy_labeled_image(f"{index}.png", source, directory)
    (labels_directory / "classes.json").write_bytes(ClassListRecord((listed_class,)).encode())
    downgrade_to_version_1(directory)
    for index, path in enumerate(sorted(labels_directory.iterdir())):
        os.utime(path, (0, 1000 + 1.5 * index))
    return directory


@pytest.mark.parametrize(
    ("class_names", "listed_name", "expected_names", "expected_notice"),
    [
        (["dgo"], "dog", ["dog"], "class dgo are read as dog"),
        (["Dog", "dog"], "dog", ["dog", "dog"], "class Dog are read as dog"),
        (["dog", "cat"], "cat", ["dog", "cat"], "If dog was renamed to cat, merge"),
        (["dog"], "object", ["dog"], "Classes added from the labels of 0.png: dog"),
    ],
)
def test_migration_of_copied_directory_ignores_file_times(
    tmp_path, class_names, listed_name, expected_names, expected_notice
):
    listed_class = LabelClass.from_id(1, listed_name)
    directory = create_copied_version_1_directory(tmp_path / "copy", class_names, listed_class)
    assert [name for (name,) in read_class_names(directory).values()] == expected_names
    with open_store(directory) as store:
        store.read_record("0.png.json")
        assert expected_notice in ". ".join(store.notices)


def test_migration_of_copied_directory_recognizes_custom_color(tmp_path):
    directory = create_copied_version_1_directory(
        tmp_path / "copy", ["hound", "dog"], LabelClass.from_id(1, "dog")
    )
    for path in (directory / "modeseek-labels").iterdir():
        path.write_text(path.read_text().replace(LabelClass.from_id(1).color, "#123456"))
    assert read_class_names(directory) == {"0.png": ["dog"], "1.png": ["dog"]}


def test_register_classes_keeps_id_of_class_whose_name_id_0_repeats(tmp_path):
    with open_store(tmp_path) as store:
        assert store.class_registry.register_classes([(0, "cat"), (1, "cat"), (2, "dog")]) == [1, 1, 2]
