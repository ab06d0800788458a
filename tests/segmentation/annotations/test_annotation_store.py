"""Saving annotations, and protection against data loss."""

import errno
import json
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from segmentation.annotations.records import AnnotationRecord
from segmentation.annotations.source_image import SourceImage
from segmentation.storage.file_store import FileStore
from tests.support.annotated_directories import (
    DISC,
    annotate_image,
    create_image_file,
    list_classes,
    load_annotation,
    open_store,
    set_class_names,
)
from tests.support.synthetic_images import create_disc_mask

VERSION_1_DIRECTORY = Path(__file__).parents[2] / "data" / "version_1"
LEFT_DISC = create_disc_mask((24, 32), 8, 12, 6)
RIGHT_DISC = create_disc_mask((24, 32), 24, 12, 6)

# Selects one more pixel per edit, prints the edit count, and waits for the save, until it is killed.
EDIT_LOOP_SCRIPT = """
import itertools, sys, time, pathlib, numpy
from segmentation.annotations.annotation_store import AnnotationStore
from segmentation.annotations.source_image import SourceImage
from segmentation.geometry.mask_patch import MaskPatch
image = SourceImage.from_file(pathlib.Path(sys.argv[1]))
store = AnnotationStore(image.path.parent)
annotation, _ = store.open_annotation(image)
for edit_count in itertools.count(1):
    pixel = MaskPatch.from_mask(numpy.ones((1, 1), bool), edit_count % 32, edit_count // 32)
    annotation.update_selection(pixel)
    annotation.commit_edit()
    store.save_annotation(image, annotation)
    print(edit_count, flush=True)
    while store.autosave.get_unsaved():
        time.sleep(0.001)
"""


@pytest.fixture
def image_path(tmp_path):
    """An image with one saved object, of class 2."""
    path = create_image_file(tmp_path / "photos", "a.png")
    with open_store(path.parent) as store:
        set_class_names(store, "cat", "dog")
        assert annotate_image(store, path, LEFT_DISC, [2])
    return path


def get_record_path(image_path):
    return image_path.parent / "modeseek-labels" / f"{image_path.name}.json"


def create_field_editor(**fields):
    return lambda content: json.dumps(json.loads(content) | fields).encode()


def test_open_annotation_succeeds_after_directory_is_moved(image_path, tmp_path):
    original_content = image_path.read_bytes()
    moved_path = image_path.parent.rename(tmp_path / "другое место") / image_path.name
    annotation = load_annotation(moved_path)
    np.testing.assert_array_equal(annotation.objects, LEFT_DISC)
    assert annotation.metadata.class_ids == {1: 2}
    assert moved_path.read_bytes() == original_content


def test_open_annotation_reads_format_version_1(tmp_path):
    directory = shutil.copytree(VERSION_1_DIRECTORY, tmp_path / "version_1")
    annotation = load_annotation(directory / "a.png")
    assert annotation.objects.tolist() == [[0, 1, 1], [2, 2, 0]]
    assert annotation.selection.tolist() == [[True, False, False], [False, False, False]]
    assert (annotation.metadata.class_ids, annotation.metadata.done) == ({1: 3, 2: -1}, True)
    with open_store(directory) as store:
        assert list_classes(store) == [(1, "cat"), (3, "猫")]


def test_save_annotation_separates_images_with_equal_stems(image_path):
    jpeg_path = create_image_file(image_path.parent, "a.jpg")
    with open_store(image_path.parent) as store:
        annotate_image(store, jpeg_path, RIGHT_DISC)
    np.testing.assert_array_equal(load_annotation(image_path).objects, LEFT_DISC)
    np.testing.assert_array_equal(load_annotation(jpeg_path).objects, RIGHT_DISC)


def test_get_status_distinguishes_all_statuses(image_path):
    untouched_path, done_path, unreadable_path = (
        create_image_file(image_path.parent, f"{stem}.png") for stem in "bcd"
    )
    get_record_path(unreadable_path).write_text("{")
    with open_store(image_path.parent) as store:
        annotate_image(store, done_path, LEFT_DISC, done=True)
        statuses = [
            store.get_status(path) for path in (untouched_path, image_path, done_path, unreadable_path)
        ]
    assert statuses == ["untouched", "started", "done", "unreadable"]


@pytest.mark.parametrize(
    ("corrupt_content", "expected_message"),
    [
        (lambda content: content[:-40], "damaged"),
        (lambda content: b"", "empty"),
        (create_field_editor(version=3), "newer ModeSeek"),
        (create_field_editor(objects=[]), "pixels.values and objects must have the same ids"),
        (
            create_field_editor(pixels={"values": [1], "lengths": [2_000_000_000]}),
            "pixels.lengths must sum to width * height = 768, got 2000000000",
        ),
    ],
)
def test_save_annotation_preserves_unreadable_file_until_backup(
    image_path, corrupt_content, expected_message
):
    record_path = get_record_path(image_path)
    unreadable_content = corrupt_content(record_path.read_bytes())
    record_path.write_bytes(unreadable_content)
    with open_store(image_path.parent) as store:
        _, conflict_reason = store.open_annotation(SourceImage.from_file(image_path))
        assert expected_message in conflict_reason
        assert not annotate_image(store, image_path, RIGHT_DISC)
        assert record_path.read_bytes() == unreadable_content
        store.rename_to_backups(store.list_conflicts())
        assert store.autosave.flush()
    assert record_path.with_suffix(".json.1.bak").read_bytes() == unreadable_content
    np.testing.assert_array_equal(load_annotation(image_path).objects, RIGHT_DISC)


@pytest.mark.parametrize(
    ("shape", "expected_object_count", "expected_pattern"),
    [((24, 32), 1, "has changed"), ((12, 16), 0, "32 x 24.*16 x 12")],
)
def test_open_annotation_blocks_overwrite_for_changed_image(
    image_path, shape, expected_object_count, expected_pattern
):
    original_content = get_record_path(image_path).read_bytes()
    create_image_file(image_path.parent, image_path.name, shape, seed=5)
    with open_store(image_path.parent) as store:
        annotation, conflict_reason = store.open_annotation(SourceImage.from_file(image_path))
        assert len(annotation.metadata.class_ids) == expected_object_count
        assert re.search(expected_pattern, conflict_reason)
        assert not annotate_image(store, image_path, np.ones(shape))
    assert get_record_path(image_path).read_bytes() == original_content


@pytest.mark.parametrize("destroy_file", [Path.unlink, lambda path: path.write_text("invalid")])
def test_class_registry_rebuilds_from_records_without_reusing_ids(image_path, destroy_file):
    destroy_file(image_path.parent / "modeseek-labels" / "classes.json")
    with open_store(image_path.parent) as store:
        assert list_classes(store) == [(2, "dog")]
        assert store.class_registry.create_class().id == 3


def test_class_registry_merges_classes_saved_by_another_store(image_path):
    with open_store(image_path.parent) as store:
        with open_store(image_path.parent) as other_store:
            set_class_names(other_store, "cat", "dog", "bird")
        store.class_registry.replace_class(None, store.class_registry.create_class("fish"))
        assert store.autosave.flush()
        assert [label_class.name for label_class in store.classes] == ["cat", "dog", "bird", "fish"]


def test_location_warning_reports_relocated_or_missing_storage(image_path, tmp_path):
    with open_store(image_path.parent) as store:
        store.relocate_storage(tmp_path / "relocated")
    with (
        open_store(image_path.parent) as default_store,
        open_store(image_path.parent, tmp_path / "missing") as missing_store,
    ):
        assert str(tmp_path / "relocated") in default_store.location_warning
        assert "cannot be found" in missing_store.location_warning


def test_save_annotation_never_overwrites_changes_of_another_store(image_path):
    with open_store(image_path.parent) as store:
        image = SourceImage.from_file(image_path)
        stale_annotation, _ = store.open_annotation(image)
        with open_store(image_path.parent) as other_store:
            assert annotate_image(other_store, image_path, RIGHT_DISC)
            store.save_annotation(image, stale_annotation)
            assert not store.autosave.flush()
            assert "another window" in str(store.autosave.failures)
        assert not store.autosave.flush()
        assert store.list_conflicts() == ["a.png.json"]
    np.testing.assert_array_equal(load_annotation(image_path).objects, LEFT_DISC + 2 * RIGHT_DISC)


@pytest.mark.parametrize(
    ("failing_function", "error_code"), [("os.fsync", errno.ENOSPC), ("pathlib.Path.mkdir", errno.EROFS)]
)
def test_relocate_storage_saves_records_after_write_error(
    image_path, tmp_path, monkeypatch, failing_function, error_code
):
    def raise_os_error(*_, **__):
        raise OSError(error_code, os.strerror(error_code))

    other_path = create_image_file(image_path.parent, "b.png")
    with open_store(image_path.parent) as store:
        with monkeypatch.context() as patch:
            patch.setattr(failing_function, raise_os_error)
            assert not annotate_image(store, other_path, RIGHT_DISC)
        assert os.strerror(error_code) in str(store.autosave.failures)
        unsaved_annotation, _ = store.open_annotation(SourceImage.from_file(other_path))
        np.testing.assert_array_equal(unsaved_annotation.objects, RIGHT_DISC)
        store.relocate_storage(tmp_path / "relocated")
        assert store.autosave.flush()
    file_names = sorted(path.name for path in (tmp_path / "relocated").glob("*.json"))
    assert file_names == ["a.png.json", "b.png.json", "classes.json"]


def test_save_annotation_does_not_recreate_moved_source_directory(image_path, tmp_path):
    with open_store(image_path.parent) as store:
        image = SourceImage.from_file(image_path)
        annotation, _ = store.open_annotation(image)
        image_path.parent.rename(tmp_path / "moved")
        store.save_annotation(image, annotation)
        assert not store.autosave.flush()
    assert not image_path.parent.exists()


def test_autosave_loses_at_most_one_edit_when_process_is_killed(image_path):
    command = [sys.executable, "-c", EDIT_LOOP_SCRIPT, image_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        output_lines = [process.stdout.readline() for _ in range(20)]
        process.kill()
        output_lines += process.stdout.readlines()
    assert load_annotation(image_path).selection.sum() >= len(output_lines) - 1
    with open_store(image_path.parent) as store:
        assert annotate_image(store, image_path, RIGHT_DISC), "the killed process must release its lock"


def test_prepared_record_is_decoded_again_only_if_it_has_changed(tmp_path, monkeypatch):
    image = SourceImage.from_file(create_image_file(tmp_path, "a.png"))
    with open_store(tmp_path) as other_store, open_store(tmp_path) as store:
        assert annotate_image(other_store, image.path, DISC)
        store.prepare_image(image)
        with monkeypatch.context() as patch:
            patch.delattr(AnnotationRecord, "decode")
            annotation, conflict_reason = store.open_annotation(image)
        assert (annotation.metadata.class_ids, conflict_reason) == ({1: 1}, None)
        assert annotate_image(other_store, image.path, DISC)
        assert store.open_annotation(image)[0].metadata.class_ids == {1: 1, 2: 1}


def test_decoding_for_display_does_not_block_other_reads(tmp_path):
    file_store = FileStore(tmp_path)
    (tmp_path / "a.json").write_bytes(b"1")
    with ThreadPoolExecutor(1) as executor:

        def read_on_other_thread(_):
            return executor.submit(file_store.read_file, "a.json", int).result(timeout=10)

        assert file_store.read_file("a.json", read_on_other_thread, to_edit=False) == 1
