"""A perceptron with one hidden layer: training with Adam, and a SIMD kernel for prediction."""

from typing import NamedTuple

import numpy as np

from segmentation.base.arrays import FloatArray, IntArray
from segmentation.base.bands import NULL_MONITOR, Monitor
from segmentation.classification.features import ChannelLayout
from segmentation.numerics.jit import compile_kernel, to_unsigned
from segmentation.numerics.simd import (
    LANE_COUNT,
    broadcast_scalar,
    compute_sqrt,
    load_vector,
    select_lanes,
    store_vector,
)

# A multiple of `UNIT_BLOCK_SIZE`, the number of accumulators that the kernel keeps in registers.
HIDDEN_UNIT_COUNT = 24
UNIT_BLOCK_SIZE = 4
SEED = 0
STEP_COUNT = 400
BATCH_SIZE = 192
LEARNING_RATE = 0.02
MOMENTUM_DECAY = 0.9
VARIANCE_DECAY = 0.99
WEIGHT_DECAY = 1e-4
# Inputs saturate at this many standard deviations, so that values outside the examples do not dominate.
SATURATION = 3.0
# The pixels of one stroke share their coarse features, which therefore overfit. Each pyramid level scales
# its inputs by this factor, against noise of a constant standard deviation.
LEVEL_ATTENUATION = 0.55
INPUT_NOISE = 0.12
# The standard deviation of the logarithm of the simulated exposure.
EXPOSURE_NOISE = 0.3
# Edges and texture spread beyond an object, and strokes rarely cover that halo. This many samples of a batch
# get the context of another sample, so that a pixel's own value decides wherever it can.
SWAPPED_CONTEXT_COUNT = 6
# A class is sampled at least this often, as a fraction of an equal share.
MIN_CLASS_SHARE = 0.4
# A feature whose standard deviation is below this fraction of the largest one holds only rounding errors.
MIN_RELATIVE_DEVIATION = 1e-6


class Perceptron(NamedTuple):
    """The float32 parameters, for F features, U hidden units and K classes.

    Attributes:
        means: (F,) subtracted from the features.
        scales: (F,) multiplies the differences. Each result z then becomes z / sqrt(1 + z ** 2).
        hidden_weights: (F, U).
        hidden_biases: (U,). The activation is ReLU.
        output_weights: (U, K).
        output_biases: (K,).
    """

    means: FloatArray
    scales: FloatArray
    hidden_weights: FloatArray
    hidden_biases: FloatArray
    output_weights: FloatArray
    output_biases: FloatArray

    def classify_features(self, features: FloatArray) -> tuple[IntArray, FloatArray]:
        """Return the (h, w) index of the best class, and the (h, w) lead of its logit over the second best.

        Args:
            features: (h, F, w) float32.
        """
        height, _, width = features.shape
        if padding := -width % LANE_COUNT:
            features = np.pad(features, [(0, 0), (0, 0), (0, padding)])
        results = np.empty((height, 2, width + padding), np.float32)
        _classify_rows(np.ascontiguousarray(features), *self, results)
        return results[:, 0, :width].astype(np.intp), results[:, 1, :width]


def train_perceptron(
    features: FloatArray, class_indices: IntArray, layout: ChannelLayout, monitor: Monitor = NULL_MONITOR
) -> Perceptron:
    """Minimize the cross-entropy. The time is independent of n, and equal inputs give equal results.

    Args:
        features: (n, F) float32.
        class_indices: (n,) from 0 to K - 1. Every class occurs.
        layout: That of the features.
        monitor: Can cancel.
    """
    random = np.random.default_rng(SEED)
    class_sizes = np.bincount(class_indices)
    class_count, feature_count = len(class_sizes), features.shape[1]
    shares = np.maximum(class_sizes / len(features), MIN_CLASS_SHARE / class_count)
    probabilities = (shares / shares.sum() / class_sizes)[class_indices]
    batches = random.choice(len(features), (STEP_COUNT, BATCH_SIZE), p=probabilities)
    gains = np.exp(EXPOSURE_NOISE * random.standard_normal((STEP_COUNT, BATCH_SIZE, 1), np.float32))
    first_samples = (features[batches[:32]] * gains[:32]).reshape(-1, feature_count)
    means = first_samples.mean(axis=0, dtype=np.float64).astype(np.float32)
    deviations = first_samples.std(axis=0, dtype=np.float64)
    is_informative = deviations > MIN_RELATIVE_DEVIATION * deviations.max()
    scales = (is_informative / np.where(is_informative, SATURATION * deviations, 1)).astype(np.float32)
    amplitudes = (SATURATION * LEVEL_ATTENUATION ** np.array(layout.feature_levels)).astype(np.float32)
    noise = INPUT_NOISE * random.standard_normal((16 * BATCH_SIZE, feature_count), np.float32)
    noise_offsets = random.integers(len(noise) - BATCH_SIZE, size=STEP_COUNT)
    context_indices = np.array(layout.context_indices)
    targets = np.eye(class_count, dtype=np.float32)

    shapes = (feature_count, HIDDEN_UNIT_COUNT), (HIDDEN_UNIT_COUNT, class_count)
    weights = [random.standard_normal(shape, np.float32) / shape[0] ** 0.5 for shape in shapes]
    biases = [np.zeros(shape[1], np.float32) for shape in shapes]
    moments = [np.zeros((2, item.size), np.float32) for item in (*weights, *biases)]
    for step, (batch, gain, offset) in enumerate(zip(batches, gains, noise_offsets, strict=True)):
        monitor.check_cancelled()
        inputs = (features[batch] * gain - means) * scales
        inputs[:SWAPPED_CONTEXT_COUNT, context_indices] = inputs[-SWAPPED_CONTEXT_COUNT:, context_indices]
        inputs *= amplitudes / np.sqrt(1 + inputs * inputs)
        inputs += noise[offset : offset + BATCH_SIZE]
        hidden = np.maximum(inputs @ weights[0] + biases[0], 0)
        logits = np.ascontiguousarray((hidden @ weights[1] + biases[1]).T)  # Reductions over rows are faster.
        exponentials = np.exp(np.maximum(logits - logits.max(axis=0), -30))
        errors = ((exponentials / exponentials.sum(axis=0)).T - targets[class_indices[batch]]) / BATCH_SIZE
        hidden_errors = (errors @ weights[1].T) * (hidden > 0)
        gradients = (
            inputs.T @ hidden_errors + WEIGHT_DECAY * weights[0],
            hidden.T @ errors + WEIGHT_DECAY * weights[1],
            hidden_errors.sum(axis=0),
            errors.sum(axis=0),
        )
        bias_correction = (1 - VARIANCE_DECAY ** (step + 1)) ** 0.5 / (1 - MOMENTUM_DECAY ** (step + 1))
        rate = LEARNING_RATE * (1 - step / STEP_COUNT) * bias_correction
        for parameter, gradient, moment in zip((*weights, *biases), gradients, moments, strict=True):
            _apply_adam_step(parameter.ravel(), gradient.ravel(), moment, rate)
    weights[0] *= amplitudes[:, np.newaxis]
    for matrix in weights:  # Those of dead units decay to denormal products, which are slow.
        matrix[np.abs(matrix) < 1e-6] = 0
    return Perceptron(means, scales, weights[0], biases[0], weights[1], biases[1])


@compile_kernel
def _apply_adam_step(parameter: FloatArray, gradient: FloatArray, moments: FloatArray, rate: float) -> None:
    for index in range(len(parameter)):
        moments[0, index] += (1 - MOMENTUM_DECAY) * (gradient[index] - moments[0, index])
        moments[1, index] += (1 - VARIANCE_DECAY) * (gradient[index] ** 2 - moments[1, index])
        parameter[index] -= rate * moments[0, index] / (np.sqrt(moments[1, index]) + 1e-8)


@compile_kernel
def _classify_rows(
    features: FloatArray,
    means: FloatArray,
    scales: FloatArray,
    hidden_weights: FloatArray,
    hidden_biases: FloatArray,
    output_weights: FloatArray,
    output_biases: FloatArray,
    results: FloatArray,
) -> None:
    """Write the best class index to `results[:, 0]` and its margin to `results[:, 1]`, one pixel per lane."""
    feature_count, unit_count = hidden_weights.shape
    inputs = np.empty((feature_count, LANE_COUNT), np.float32)
    hidden = np.empty((unit_count, LANE_COUNT), np.float32)
    for y, block in np.ndindex(len(features), features.shape[2] // LANE_COUNT):
        start = block * LANE_COUNT
        for feature in range(feature_count):
            value = (load_vector(features, (y, feature, start)) - means[feature]) * scales[feature]
            store_vector(inputs, (feature, 0), value / compute_sqrt(value * value + 1))
        for unit_block in range(unit_count // UNIT_BLOCK_SIZE):
            unit = to_unsigned(unit_block * UNIT_BLOCK_SIZE) + 0  # The addition restores the index type.
            sum_0 = broadcast_scalar(hidden_biases[unit])
            sum_1 = broadcast_scalar(hidden_biases[unit + 1])
            sum_2 = broadcast_scalar(hidden_biases[unit + 2])
            sum_3 = broadcast_scalar(hidden_biases[unit + 3])
            for feature in range(feature_count):
                value = load_vector(inputs, (feature, 0))
                sum_0 += value * hidden_weights[feature, unit]
                sum_1 += value * hidden_weights[feature, unit + 1]
                sum_2 += value * hidden_weights[feature, unit + 2]
                sum_3 += value * hidden_weights[feature, unit + 3]
            store_vector(hidden, (unit, 0), select_lanes(sum_0 > 0, sum_0, 0))
            store_vector(hidden, (unit + 1, 0), select_lanes(sum_1 > 0, sum_1, 0))
            store_vector(hidden, (unit + 2, 0), select_lanes(sum_2 > 0, sum_2, 0))
            store_vector(hidden, (unit + 3, 0), select_lanes(sum_3 > 0, sum_3, 0))
        best = second = broadcast_scalar(-np.inf)
        best_index = broadcast_scalar(0)
        for class_index in range(len(output_biases)):
            logit = broadcast_scalar(output_biases[class_index])
            for unit in range(unit_count):
                logit += load_vector(hidden, (unit, 0)) * output_weights[unit, class_index]
            is_best = logit > best
            second = select_lanes(is_best, best, select_lanes(logit > second, logit, second))
            best = select_lanes(is_best, logit, best)
            best_index = select_lanes(is_best, class_index, best_index)
        store_vector(results, (y, 0, start), best_index)
        store_vector(results, (y, 1, start), best - second)
