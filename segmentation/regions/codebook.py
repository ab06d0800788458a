"""Per-image vector quantization of colors or textures, by k-means."""

from dataclasses import dataclass

import numpy as np

from segmentation.base.arrays import FloatArray, IntArray
from segmentation.numerics.kmeans import find_nearest_centers, run_kmeans

SAMPLE_COUNT = 4096
ITERATION_COUNT = 5
# The standard deviation of the soft-assignment kernel, as a multiple of the RMS quantization error.
SOFT_ASSIGNMENT_WIDTH = 1.5


@dataclass(frozen=True)
class Codebook:
    """The quantized features of an image.

    Attributes:
        codes: (n,) int32 index of the codeword nearest to each pixel.
        soft_assignments: (k, k) float32. Row i is the histogram of a pixel with code i; it sums to 1.
    """

    codes: IntArray
    soft_assignments: FloatArray

    @classmethod
    def fit(cls, features: FloatArray, codeword_count: int, min_sigma: float) -> "Codebook":
        """Cluster a fixed random sample of the pixels, and quantize all of them.

        Args:
            features: (d, n) float32, one column per pixel.
            codeword_count: The number of clusters, k.
            min_sigma: The lower bound of the soft-assignment width, in the unit of `features`.
        """
        sample_indices = np.random.default_rng(0).integers(features.shape[1], size=SAMPLE_COUNT)
        samples = features.take(sample_indices, axis=1)
        seeds = samples[:, :codeword_count].T
        centers, sample_codes = run_kmeans(samples, seeds, np.ones(SAMPLE_COUNT), ITERATION_COUNT)
        mean_squared_error = np.mean(np.sum((samples.T - centers[sample_codes]) ** 2, axis=1))
        variance = mean_squared_error * SOFT_ASSIGNMENT_WIDTH**2 + min_sigma**2
        weights = np.exp(-np.sum((centers[:, np.newaxis] - centers) ** 2, axis=2) / (2 * variance))
        weights = np.where(weights > 1e-4, weights, 0) / weights.sum(axis=1, keepdims=True)
        return cls(find_nearest_centers(features, centers), weights.astype(np.float32))
