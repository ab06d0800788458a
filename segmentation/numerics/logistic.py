"""Logistic regression with weights that are keyed by feature name."""

from collections.abc import Mapping

import numpy as np

from segmentation.base.arrays import FloatArray

Features = dict[str, FloatArray]
LogisticModel = Mapping[str, float]

# The key of a model's optional intercept.
BIAS = "bias"


def predict_logits(model: LogisticModel, features: Features) -> FloatArray:
    """Return the (n,) float32 weighted sum of the features, plus the model's intercept.

    Args:
        model: The weight of each feature.
        features: (n,) values by feature name. They are summed in this order.

    Raises:
        KeyError: If a feature has no weight in `model`.
    """
    terms = (np.float32(model[name]) * values for name, values in features.items())
    return np.asarray(sum(terms, np.float32(model.get(BIAS, 0))), np.float32)


def compute_logit(probabilities: FloatArray, epsilon: float) -> FloatArray:
    """Return log((p + epsilon) / (1 + epsilon - p)) for each p in `probabilities`.

    Args:
        probabilities: Values from 0 to 1, of any shape.
        epsilon: A value above 0, which keeps the result finite at p = 0 and p = 1.
    """
    return np.asarray(np.log((probabilities + epsilon) / (1 + epsilon - probabilities)))


def compute_sigmoid(logits: FloatArray) -> FloatArray:
    """Return 1 / (1 + exp(-x)) as float32 for each x in `logits`.

    Args:
        logits: Values of any shape. They are clipped to [-30, 30] to prevent overflow.
    """
    return np.asarray(1 / (1 + np.exp(-np.clip(logits, -30, 30))), np.float32)
