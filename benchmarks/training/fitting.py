"""Shared by the training scripts: cross-validation folds, linear models and the weights files."""

import json
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.optimize import minimize
from sklearn.linear_model import LogisticRegression

import resources
from segmentation.numerics.logistic import BIAS, Features

# More samples do not change the weights of models this small.
MAX_SAMPLE_COUNT = 400_000
# Added to each standard deviation, so that a nearly constant feature does not get a very large weight.
SCALE_EPSILON = 0.03


def assign_fold(image_name: str, fold_count: int) -> int:
    """Return the 0-based cross-validation fold of an image.

    Args:
        image_name: Its hash determines the fold, which is therefore the same in every dataset.
        fold_count: The number of folds.
    """
    return zlib.crc32(image_name.encode()) % fold_count


def fit_logistic(
    batches: Sequence[Features], targets: np.ndarray, sample_weights: np.ndarray, penalty_weight: float = 30
) -> dict[str, float]:
    """Fit a logistic regression to soft targets, and return its bias and weights by feature name.

    Args:
        batches: Features with the same names in each batch, and n samples in total.
        targets: (n,) probabilities from 0 to 1.
        sample_weights: (n,) non-negative weights, in any scale.
        penalty_weight: The weight of the L2 penalty on the standardized coefficients.
    """
    names, features, means, scales = _stack_features(batches)
    stride = 1 + len(features) // MAX_SAMPLE_COUNT
    features, targets, sample_weights = features[::stride], targets[::stride], sample_weights[::stride]
    # A soft target t becomes a positive sample with weight t and a negative sample with weight 1 - t.
    weights = np.concatenate([targets, 1 - targets]) * np.tile(sample_weights / sample_weights.mean(), 2)
    indices = np.flatnonzero(weights > 0)
    model = LogisticRegression(C=1 / penalty_weight, solver="newton-cholesky")
    model.fit((features[indices % len(features)] - means) / scales, indices < len(features), weights[indices])
    coefficients = model.coef_[0] / scales
    return {BIAS: model.intercept_[0] - coefficients @ means, **dict(zip(names, coefficients, strict=True))}


def fit_softmax(
    batches: Sequence[Features], target_scores: Sequence[np.ndarray], penalty_weight: float = 1
) -> dict[str, float]:
    """Fit a softmax over the rows of each batch, and return its weights by feature name.

    Args:
        batches: The features of the candidates of each choice.
        target_scores: For each batch, non-negative scores proportional to the target probabilities.
        penalty_weight: The weight of the L2 penalty on the standardized coefficients.
    """
    names, features, _, scales = _stack_features(batches)
    features = features / scales
    batch_sizes = [len(scores) for scores in target_scores]
    batch_offsets = np.cumsum([0, *batch_sizes[:-1]])
    batch_indices = np.arange(len(batch_sizes)).repeat(batch_sizes)
    targets = np.concatenate([scores / scores.sum() for scores in target_scores])

    def compute_loss(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        logits = features @ coefficients
        log_probabilities = logits - np.logaddexp.reduceat(logits, batch_offsets)[batch_indices]
        gradient = (np.exp(log_probabilities) - targets) @ features + penalty_weight * coefficients
        return penalty_weight * coefficients @ coefficients / 2 - targets @ log_probabilities, gradient

    coefficients = minimize(compute_loss, np.zeros(len(names)), jac=True, method="L-BFGS-B", tol=1e-6).x
    return dict(zip(names, coefficients / scales, strict=True))


def _stack_features(batches: Sequence[Features]) -> tuple[list[str], np.ndarray, np.ndarray, np.ndarray]:
    """Return the names, the (n, d) values, the means and the scales. A constant feature's scale is inf."""
    names = list(batches[0])
    features = np.concatenate([np.transpose([batch[name] for name in names]) for batch in batches])
    deviations = features.std(axis=0, dtype=float)
    scales = np.where(deviations > 1e-4, deviations + SCALE_EPSILON, np.inf)
    return names, features, features.mean(axis=0, dtype=float), scales


def write_weights(name: str, weights: dict[str, Any]) -> None:
    """Write `resources/<name>_weights.json`.

    Args:
        name: The model's name, such as "hierarchy".
        weights: A JSON-serializable mapping. Floats are rounded to 4 decimals.
    """
    rounded = json.loads(json.dumps(weights), parse_float=lambda text: round(float(text), 4))
    path = resources.get_weights_path(name)
    path.write_text(json.dumps(rounded, indent=2) + "\n")
    print(f"Wrote {path.name}")
