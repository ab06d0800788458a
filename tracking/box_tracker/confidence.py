"""The reported confidence: logistic models that `benchmarks/training/fit_confidence.py` fits."""

import math
from collections.abc import Mapping

import cv2
import numpy as np

import resources
from segmentation.base.arrays import FloatArray, UInt8Array
from segmentation.numerics.logistic import BIAS
from tracking.box_tracker.color_model import compute_color_signature
from tracking.box_tracker.search_result import SearchResult
from tracking.box_tracker.window import Pose, WindowLayout

# Rates of the two running means of the match logit, which is clipped to the range first.
RECENT_RATES = 0.3, 0.05
LOGIT_RANGE = -2.0, 6.0
# The effect of a loss or a jump is multiplied by this factor in each later frame.
DISRUPTION_DECAY = 0.95
# Other modes of the weight image count from this distance, in its pixels: about 0.6 target sizes.
MIN_MODE_DISTANCE = 9
# The target's thumbnail is compared with the first one, and with one stored at this interval in frames.
THUMBNAIL_LAYOUT = WindowLayout(16, (14.0, 14.0))
THUMBNAIL_INTERVAL = 10
THUMBNAIL_COUNT = 4

ConfidenceFeatures = dict[str, float]


def predict_confidence(model_name: str, features: Mapping[str, float]) -> float:
    """Return the confidence, from 0 to 1.

    Args:
        model_name: A key of the "confidence" weights file.
        features: The model's inputs, by name.
    """
    weights = resources.load_weights("confidence")[model_name]
    logit = weights[BIAS] + sum(weights[name] * value for name, value in features.items())
    return 1 / (1 + math.exp(-max(logit, -30)))


class AppearanceEvidence:
    """Computes the confidence features of an appearance tracker from its history.

    A match score compares a frame with models that keep learning, so it recovers after a drift onto the
    background. The comparisons with earlier frames, and the memory of disruptions, do not.

    Args:
        frame: (H, W, 3) uint8 RGB first frame.
        pose: The target's pose in `frame`.
    """

    def __init__(self, frame: UInt8Array, pose: Pose) -> None:
        self._initial_signature = compute_color_signature(frame, pose)
        self._mean_signature = self._initial_signature
        self._thumbnails = [_compute_thumbnail(frame, pose)]
        self._recent_logits = np.full(len(RECENT_RATES), 4.0)
        self._disruption = 0.0
        self._found_count = 0

    def record_loss(self) -> None:
        """Account for a frame in which the target was lost."""
        self._disruption += 0.3 * (1 - self._disruption)
        self._recent_logits += np.multiply(RECENT_RATES, LOGIT_RANGE[0] - self._recent_logits)

    def compute_features(
        self, frame: UInt8Array, result: SearchResult, logit: float, prediction_error: float
    ) -> ConfidenceFeatures:
        """Return the features of a frame in which the target was found, and add it to the history.

        Args:
            frame: (H, W, 3) uint8 RGB.
            result: The accepted search result.
            logit: Its match logit.
            prediction_error: Its distance from the predicted position, in target sizes.
        """
        logit = min(max(logit, LOGIT_RANGE[0]), LOGIT_RANGE[1])
        self._recent_logits += np.multiply(RECENT_RATES, logit - self._recent_logits)
        self._disruption = max(DISRUPTION_DECAY * self._disruption, min(prediction_error - 0.5, 1))
        signature = compute_color_signature(frame, result.pose)
        thumbnail = _compute_thumbnail(frame, result.pose)
        correlations = np.dot(self._thumbnails, thumbnail)
        means = result.projection_means
        features = {
            "match_logit": logit,
            "recent_logit": float(self._recent_logits[0]),
            "long_term_logit": float(self._recent_logits[1]),
            "disruption": self._disruption,
            "prediction_error": min(prediction_error, 1),
            "second_mode": _compute_second_mode_ratio(result),
            "color_contrast": (means.core - means.ring) / (means.core + means.ring + 0.01),
            "core_projection": means.core,
            "initial_color_similarity": float(signature @ self._initial_signature),
            "mean_color_similarity": float(signature @ self._mean_signature),
            "initial_correlation": float(correlations[0]),
            "best_correlation": float(correlations.max()),
        }
        self._mean_signature = self._mean_signature + 0.02 * (signature - self._mean_signature)
        self._found_count += 1
        if not self._found_count % THUMBNAIL_INTERVAL and self._disruption < 0.3:
            self._thumbnails = [self._thumbnails[0], *self._thumbnails[1:][1 - THUMBNAIL_COUNT :], thumbnail]
        return features


def _compute_thumbnail(frame: UInt8Array, pose: Pose) -> FloatArray:
    """Return the target's pixels as a vector with zero mean in each channel, and a norm below 1."""
    pixels = THUMBNAIL_LAYOUT.sample_window(frame, pose).reshape(-1, 3).astype(np.float32)
    centered = (pixels - pixels.mean(axis=0)).ravel()
    return np.asarray(centered / (np.linalg.norm(centered) + 30))


def _compute_second_mode_ratio(result: SearchResult) -> float:
    """Return the highest weight away from the result's mode, relative to the mode's, from 0 to 1.5."""
    weights = result.weights.copy()
    x, y = ((result.steps[-1] + 0.5) * len(weights) / result.layout.side).astype(int).tolist()
    peak = float(weights[min(max(y, 0), len(weights) - 1), min(max(x, 0), len(weights) - 1)])
    cv2.circle(weights, (x, y), MIN_MODE_DISTANCE, 0, -1)
    return min(float(weights.max()) / max(peak, 1e-3), 1.5)
