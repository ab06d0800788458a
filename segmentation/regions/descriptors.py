"""Region descriptors: fixed-length feature vectors that can be averaged over pixels or regions."""

import numpy as np

from segmentation.base.arrays import FloatArray, IntArray
from segmentation.numerics.jit import compile_inline, compile_kernel
from segmentation.numerics.simd import LANE_COUNT, broadcast_scalar, load_vector, reduce_sum

# Layout: a color histogram, a texture histogram, and one SIMD vector of channel means.
COLOR_BIN_COUNT = 64
TEXTURE_BIN_COUNT = 32
MEANS_OFFSET = COLOR_BIN_COUNT + TEXTURE_BIN_COUNT
DESCRIPTOR_LENGTH = MEANS_OFFSET + LANE_COUNT
# Column indices of the means. BORDER is the fraction of pixels on the image border.
LIGHTNESS, A, B, CHROMA, TEXTURE_ENERGY, X, Y, BORDER = range(MEANS_OFFSET, MEANS_OFFSET + 8)

# These are part of the feature names in resources/hierarchy_weights.json and selection_weights.json.
CONTRAST_NAMES = (
    "color_histogram",
    "texture_histogram",
    "lightness",
    "ab",
    "chroma",
    "texture_energy",
    "position",
    "border",
)
# The approximate noise level of each contrast, which is added before taking the logarithm.
_NOISE_FLOORS = np.array([0.01, 0.01, 0.5, 0.5, 0.5, 0.02, 0.5, 0.003], np.float32)


def compute_log_contrasts(descriptors: FloatArray, pairs: IntArray) -> FloatArray:
    """Return the (m, len(CONTRAST_NAMES)) float32 log distances between pairs of descriptors.

    Args:
        descriptors: (n, DESCRIPTOR_LENGTH) C-contiguous float32.
        pairs: (m, 2) int32 row indices into `descriptors`.
    """
    contrasts = _compute_contrasts(descriptors, pairs)
    contrasts += _NOISE_FLOORS
    return np.log(contrasts, out=contrasts)


@compile_inline
def compute_chi_square(descriptors: FloatArray, first: int, second: int, start: int, stop: int) -> float:
    """Return the chi-square distance between two histograms: 0 if they are equal, 1 if they are disjoint.

    Args:
        descriptors: (n, DESCRIPTOR_LENGTH) C-contiguous float32.
        first: The row index of one descriptor.
        second: The row index of the other descriptor.
        start: The first column of the histogram.
        stop: The column after its last. `stop - start` must be a multiple of `LANE_COUNT`.
    """
    terms = broadcast_scalar(0)
    for column in range(start, stop, LANE_COUNT):
        p, q = load_vector(descriptors, (first, column)), load_vector(descriptors, (second, column))
        terms += (p - q) * (p - q) / (p + q + 1e-6)
    return reduce_sum(terms * 0.5)


@compile_kernel
def _compute_contrasts(descriptors: FloatArray, pairs: IntArray) -> FloatArray:
    contrasts = np.empty((len(pairs), len(CONTRAST_NAMES)), np.float32)
    for pair in range(len(pairs)):
        first, second = pairs[pair, 0], pairs[pair, 1]
        p, q = descriptors[first], descriptors[second]
        contrasts[pair, 0] = compute_chi_square(descriptors, first, second, 0, COLOR_BIN_COUNT)
        contrasts[pair, 1] = compute_chi_square(descriptors, first, second, COLOR_BIN_COUNT, MEANS_OFFSET)
        contrasts[pair, 2] = abs(p[LIGHTNESS] - q[LIGHTNESS])
        contrasts[pair, 3] = np.sqrt((p[A] - q[A]) ** 2 + (p[B] - q[B]) ** 2)
        contrasts[pair, 4] = abs(p[CHROMA] - q[CHROMA])
        contrasts[pair, 5] = abs(p[TEXTURE_ENERGY] - q[TEXTURE_ENERGY])
        contrasts[pair, 6] = np.sqrt((p[X] - q[X]) ** 2 + (p[Y] - q[Y]) ** 2)
        contrasts[pair, 7] = abs(p[BORDER] - q[BORDER])
    return contrasts
