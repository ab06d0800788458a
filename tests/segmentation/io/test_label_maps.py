"""Label map files, verified with independent readers."""

import errno

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

from segmentation import InputError, read_labels, write_labels


def create_labels(max_label):
    labels = np.random.default_rng(0).integers(0, max_label + 1, (17, 23))
    labels[0, 0] = max_label
    return labels


def read_with_reference_library(path):
    if path.suffix.lower() == ".png":
        return cv2.imread(str(path), cv2.IMREAD_UNCHANGED)
    return np.load(path) if path.suffix == ".npy" else tifffile.imread(path)


@pytest.mark.parametrize(
    ("name", "max_label", "expected_dtype"),
    [
        ("a.png", 255, "uint8"),
        ("a.PNG", 256, "uint16"),
        ("a.png", 65_535, "uint16"),
        ("a.tif", 3, "uint16"),
        ("a.tiff", 65_536, "uint32"),
        ("a.npy", 65_536, "int32"),
    ],
)
def test_write_labels_round_trips(tmp_path, name, max_label, expected_dtype):
    labels = create_labels(max_label)
    path = tmp_path / name
    write_labels(path, labels)
    stored_labels = read_with_reference_library(path)
    assert stored_labels.dtype == expected_dtype
    np.testing.assert_array_equal(stored_labels, labels)
    np.testing.assert_array_equal(read_labels(path), labels)


def test_write_labels_with_palette_uses_voc_colors(tmp_path):
    write_labels(tmp_path / "a.png", create_labels(3), palette=True)
    with Image.open(tmp_path / "a.png") as image:
        colors = np.reshape(image.getpalette(), (256, 3))[[1, 2, 3, 255]]
    assert colors.tolist() == [[128, 0, 0], [0, 128, 0], [128, 128, 0], [224, 224, 192]]
    np.testing.assert_array_equal(read_labels(tmp_path / "a.png"), create_labels(3))


def test_write_labels_with_wide_writes_uint32_tiff(tmp_path):
    write_labels(tmp_path / "a.tif", create_labels(3), wide=True)
    assert tifffile.imread(tmp_path / "a.tif").dtype == np.uint32


@pytest.mark.parametrize(
    ("name", "labels", "options", "expected_message"),
    [
        ("a.png", create_labels(65_536), {}, r"\.tif or \.npy"),
        ("a.png", create_labels(256), {"palette": True}, "up to 255"),
        ("a.jpg", create_labels(3), {}, "must end in"),
        ("a.png", create_labels(3) - 1, {}, "whole numbers.*from -1 to 2"),
        ("a.npy", create_labels(3) / 2, {}, "whole numbers.*got 1.5"),
        ("a.tif", np.zeros((2, 2, 3), int), {}, "one channel"),
        ("missing/a.png", create_labels(3), {}, "cannot be written"),
    ],
)
def test_write_labels_creates_no_file_for_invalid_input(tmp_path, name, labels, options, expected_message):
    with pytest.raises(InputError, match=expected_message):
        write_labels(tmp_path / name, labels, **options)
    assert list(tmp_path.iterdir()) == []


def test_write_labels_preserves_existing_file_on_write_error(tmp_path, monkeypatch):
    def raise_disk_full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    write_labels(tmp_path / "a.png", create_labels(3))
    monkeypatch.setattr("os.fsync", raise_disk_full)
    with pytest.raises(InputError, match="No space left"):
        write_labels(tmp_path / "a.png", create_labels(9))
    assert [path.name for path in tmp_path.iterdir()] == ["a.png"]
    assert read_labels(tmp_path / "a.png").max() == 3
