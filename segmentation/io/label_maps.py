"""Reading and writing label maps as PNG, TIFF and NPY files."""

from enum import StrEnum
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from segmentation.base.arrays import IntArray, UInt8Array
from segmentation.base.errors import InputError
from segmentation.image.conversion import check_image_size
from segmentation.image.image_data import ImageMetadata
from segmentation.io.files import PathLike, check_suffix, open_atomic, wrap_file_errors
from segmentation.io.label_decoding import read_label_pixels
from segmentation.io.tiff_writing import write_label_tiff

SUFFIXES = ".png", ".tif", ".tiff", ".npy"
MAX_LABEL = 2**31 - 1
FILE_TYPE_HELP = (
    "png is plain grey, which every reader takes as it is; palette-png also shows in viewers; "
    "tiff-imagej is 16-bit, and tiff-napari 32-bit."
)


class LabelFileType(StrEnum):
    """A file format for label maps. The values are those of the `--file-type` option."""

    PNG = "png"
    PALETTE_PNG = "palette-png"
    TIFF_IMAGEJ = "tiff-imagej"
    TIFF_NAPARI = "tiff-napari"
    NPY = "npy"

    @classmethod
    def from_path(cls, path: Path) -> "LabelFileType":
        """Return the default file type for a file name.

        Args:
            path: A name that ends in one of `SUFFIXES`.
        """
        return next(file_type for file_type in cls if path.suffix.lower().startswith(file_type.suffix))

    @property
    def label(self) -> str:
        """The name shown in the window."""
        labels = "Plain PNG", "Palette PNG", "TIFF for ImageJ", "TIFF for napari", "NumPy array"
        return labels[list(LabelFileType).index(self)]

    @property
    def suffix(self) -> str:
        """The file name suffix, with its dot."""
        return ".npy" if self is LabelFileType.NPY else ".png" if self.endswith("png") else ".tif"

    def write_labels(self, path: Path, labels: ArrayLike, metadata: ImageMetadata | None = None) -> None:
        """Write a label map as this file type.

        Args:
            path: The destination. Its suffix must match the file type.
            labels: (H, W) integers from 0 to `MAX_LABEL`.
            metadata: That of the source image. A TIFF keeps its pixel size and georeferencing.
        """
        write_labels(
            path,
            labels,
            palette=self is LabelFileType.PALETTE_PNG,
            wide=self is LabelFileType.TIFF_NAPARI,
            metadata=metadata,
        )


def write_labels(
    path: PathLike,
    labels: ArrayLike,
    *,
    palette: bool = False,
    wide: bool = False,
    metadata: ImageMetadata | None = None,
) -> None:
    """Write a label map atomically.

    PNG is 8-bit grayscale up to label 255 and 16-bit up to 65,535. TIFF is uint16, or uint32 beyond that.
    NPY is int32.

    Args:
        path: The destination. Its suffix (.png, .tif, .tiff or .npy) selects the format.
        labels: (H, W) integers from 0 to 2**31 - 1.
        palette: Give a PNG the Pascal VOC palette, so that viewers show the labels. Up to label 255.
        wide: Always write a TIFF as uint32, which napari opens as labels. ImageJ prefers uint16.
        metadata: That of the source image. A TIFF keeps its pixel size and georeferencing.

    Raises:
        InputError: The labels do not fit the format, or the file cannot be written.
    """
    path = Path(path)
    suffix = check_suffix(path, SUFFIXES)
    try:
        labels = validate_labels(np.asarray(labels))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    max_label = int(labels.max())
    if suffix == ".png" and max_label > (limit := 255 if palette else 65535):
        png_type = "palette" if palette else "16-bit"
        alternatives = "a plain PNG, .tif or .npy" if palette else ".tif or .npy"
        raise InputError(
            f"{path}: a {png_type} PNG stores labels up to {limit:,}, not {max_label:,}; use {alternatives}"
        )
    with open_atomic(path) as stream:
        if suffix == ".npy":
            np.save(stream, labels.astype(np.int32, copy=False))
        elif suffix == ".png":
            _write_png(stream, labels.astype(np.uint8 if max_label <= 255 else np.uint16), palette)
        else:
            write_label_tiff(
                stream, labels.astype(np.uint32 if wide or max_label > 65535 else np.uint16), metadata
            )


def read_labels(path: PathLike) -> IntArray:
    """Read a label map as (H, W) int32.

    Args:
        path: A PNG, TIFF or NPY file. A palette PNG gives its palette indices.

    Raises:
        InputError: The file cannot be read, or is not a label map.
    """
    path = Path(path)
    check_suffix(path, SUFFIXES)
    pixels = read_label_pixels(path).pixels
    with wrap_file_errors(path):
        return np.array(validate_labels(collapse_equal_channels(pixels)), np.int32, order="C")


def create_voc_palette() -> UInt8Array:
    """Return the Pascal VOC palette as (256, 3) RGB. Bit 3i + c of an index is bit 7 - i of channel c."""
    bits = np.arange(256)[:, np.newaxis] >> np.arange(9) & 1
    return np.asarray([128, 64, 32] @ bits.reshape(256, 3, 3), np.uint8)


def collapse_equal_channels(pixels: NDArray[Any]) -> NDArray[Any]:
    """Return (H, W) for a gray image that was saved as RGB or with opaque alpha, and other arrays unchanged.

    Args:
        pixels: (H, W) or (H, W, C).
    """
    if pixels.ndim != 3 or not 1 < pixels.shape[2] <= 4:
        return pixels
    has_opaque_alpha = pixels.shape[2] % 2 == 0 and pixels[..., -1].min() >= 255
    colors = pixels[..., :-1] if has_opaque_alpha else pixels
    return pixels[..., 0] if (colors == colors[..., :1]).all() else pixels


def validate_labels(labels: NDArray[Any]) -> NDArray[Any]:
    """Return an array unchanged, or raise `InputError` if it is not a label map.

    Args:
        labels: Must be (H, W) whole numbers from 0 to `MAX_LABEL`.
    """
    if labels.ndim != 2 or labels.size == 0:
        raise InputError(f"labels must have one channel and the shape (H, W), got shape {labels.shape}")
    check_image_size(labels.shape[1], labels.shape[0])
    requirement = f"labels must be whole numbers from 0 to {MAX_LABEL:,}"
    if labels.dtype.kind not in "buif":
        raise InputError(f"{requirement}, got dtype {labels.dtype}")
    if labels.dtype.kind == "f" and (is_fractional := labels != np.rint(labels)).any():
        raise InputError(f"{requirement}, got {labels.flat[is_fractional.argmax()]}")
    if labels.min() < 0 or float(labels.max()) > MAX_LABEL:
        raise InputError(f"{requirement}, got values from {labels.min()} to {labels.max()}")
    return labels


def _write_png(stream: BinaryIO, labels: NDArray[Any], palette: bool) -> None:
    image = Image.fromarray(labels)
    if palette:
        image.putpalette(create_voc_palette().tobytes())
    image.save(stream, "PNG", compress_level=1)
