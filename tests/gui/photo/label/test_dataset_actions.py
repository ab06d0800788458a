"""Dataset export and label import from the window."""

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from segmentation import read_labels, write_labels
from segmentation.annotations.annotation_store import AnnotationStatus
from segmentation.datasets.catalog import DatasetFormat
from tests.support.disc_image import EXPECTED_LABELS, RED_CENTER
from tests.support.synthetic_images import create_disc_mask


def get_class_names(user):
    return [label_class.name for label_class in user.session.project_store.classes]


def test_export_writes_labeled_images_and_reports_skipped(label_driver, image_paths):
    label_driver.click_canvas(*RED_CENTER)
    label_driver.press_keys("Return", "Ctrl+E")
    dialog = label_driver.label.dataset_actions.dialog
    QTest.keyClicks(dialog.format_combo, DatasetFormat.VOC.label)
    QTest.keyClick(dialog, Qt.Key.Key_Return)
    assert "Skipped 2 untouched: 2.png, 3.png" in label_driver.close_message()
    exported = read_labels(image_paths[0].parent / "export-voc" / "SegmentationClass" / "1.png")
    np.testing.assert_array_equal(exported, label_driver.annotation.objects)


def test_image_import_is_undoable_and_rejects_size_mismatch(label_driver, tmp_path):
    write_labels(tmp_path / "map.png", EXPECTED_LABELS * 4)
    write_labels(tmp_path / "small.png", create_disc_mask((9, 8), 4, 4, 2))
    import_action = label_driver.label.dataset_actions.import_actions[0]
    label_driver.answer_dialogs(import_action.trigger, tmp_path / "small.png", "Objects")
    assert "8 x 9 pixels, but 1.png is 360 x 240" in label_driver.close_message()
    label_driver.answer_dialogs(import_action.trigger, tmp_path / "map.png", "Classes")
    assert label_driver.annotation.metadata.class_ids == {1: 4, 2: 8}
    label_driver.press_keys("Ctrl+Z")
    assert (label_driver.annotation.objects.any(), get_class_names(label_driver)) == (False, ["object"])


def test_directory_import_updates_document_and_statuses(label_driver, image_paths, tmp_path):
    (tmp_path / "maps").mkdir()
    for path in image_paths[:2]:
        write_labels(tmp_path / "maps" / path.name, EXPECTED_LABELS)
    label_driver.answer_dialogs(
        label_driver.label.dataset_actions.import_actions[2].trigger, tmp_path / "maps", "Classes"
    )
    assert "Imported labels for 2 photos" in label_driver.close_message()
    np.testing.assert_array_equal(label_driver.annotation.objects, EXPECTED_LABELS)
    statuses = label_driver.photo.filmstrip.thumbnail_model.statuses
    label_driver.wait_until(lambda: statuses.get(image_paths[1]) == AnnotationStatus.STARTED)
