"""Tone mapping of high-dynamic-range BT.2020 video to sRGB, with the transfer functions of ITU-R BT.2100."""

import functools

import numpy as np

from segmentation.base.arrays import FloatArray, UInt8Array
from segmentation.numerics.jit import compile_kernel, to_unsigned

# FFmpeg's AVColorTransferCharacteristic values.
TRANSFER_PQ = 16
TRANSFER_HLG = 18
HDR_TRANSFER_FUNCTIONS = TRANSFER_PQ, TRANSFER_HLG
# ITU-R BT.2408 defines reference white as 203 nits on a 1000-nit display.
REFERENCE_WHITE_NITS = 203
HLG_PEAK_NITS = 1000
HLG_SYSTEM_GAMMA = 1.2
# Linear values above this fraction of reference white are compressed smoothly into the remaining range.
KNEE_POINT = 0.5
# The encoding lookup table spans linear values from 0 to MAX_LINEAR_VALUE times reference white.
ENCODING_TABLE_SIZE = 16384
MAX_LINEAR_VALUE = 5.0
BT2020_TO_SRGB = np.array(
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]], np.float32
)


def tone_map_to_srgb(pixels: UInt8Array, transfer_function: int) -> None:
    """Convert an HDR frame to sRGB in place.

    Args:
        pixels: (H, W, 3) uint8 BT.2020 RGB, C-contiguous.
        transfer_function: The encoding of `pixels`: `TRANSFER_PQ` or `TRANSFER_HLG`.
    """
    matrix = BT2020_TO_SRGB * np.float32(ENCODING_TABLE_SIZE / MAX_LINEAR_VALUE)
    linearization_table = _build_linearization_table(transfer_function)
    _convert_pixels(pixels.reshape(-1), linearization_table, matrix, _build_encoding_table())


@functools.cache
def _build_linearization_table(transfer_function: int) -> FloatArray:
    """Return the linear value of each 8-bit code, with reference white at 1."""
    signal = np.arange(256) / 255
    if transfer_function == TRANSFER_HLG:
        upper_segment = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        nits = HLG_PEAK_NITS * np.where(signal <= 0.5, signal**2 / 3, upper_segment) ** HLG_SYSTEM_GAMMA
    else:
        root = signal ** (1 / 78.84375)
        ratio = np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)
        nits = 10_000 * ratio ** (1 / 0.1593017578)
    return np.asarray(nits / REFERENCE_WHITE_NITS, np.float32)


@functools.cache
def _build_encoding_table() -> UInt8Array:
    """Return the sRGB code of each quantized linear value, after extended Reinhard highlight compression."""
    linear = np.arange(ENCODING_TABLE_SIZE) * MAX_LINEAR_VALUE / ENCODING_TABLE_SIZE
    excess = np.maximum(linear - KNEE_POINT, 0) / (1 - KNEE_POINT)
    highlights = (1 - KNEE_POINT) * excess * (1 + excess / excess[-1] ** 2) / (1 + excess)
    compressed = np.minimum(linear, KNEE_POINT) + highlights
    encoded = np.where(compressed <= 0.0031308, 12.92 * compressed, 1.055 * compressed ** (1 / 2.4) - 0.055)
    return np.asarray(np.rint(255 * encoded), np.uint8)


@compile_kernel
def _convert_pixels(
    values: UInt8Array, linearization_table: FloatArray, matrix: FloatArray, encoding_table: UInt8Array
) -> None:
    max_level = np.float32(len(encoding_table) - 1)
    matrix_rows = (
        (matrix[0, 0], matrix[0, 1], matrix[0, 2]),
        (matrix[1, 0], matrix[1, 1], matrix[1, 2]),
        (matrix[2, 0], matrix[2, 1], matrix[2, 2]),
    )
    for offset in range(0, len(values), 3):
        red = linearization_table[values[to_unsigned(offset)]]
        green = linearization_table[values[to_unsigned(offset + 1)]]
        blue = linearization_table[values[to_unsigned(offset + 2)]]
        for channel, row in enumerate(matrix_rows):
            level = min(max(row[0] * red + row[1] * green + row[2] * blue, np.float32(0)), max_level)
            values[to_unsigned(offset + channel)] = encoding_table[to_unsigned(level)]
