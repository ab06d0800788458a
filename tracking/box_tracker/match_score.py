"""The match logit of a search result, which controls learning, loss and re-detection."""

import cv2

from tracking.box_tracker.parameters import TrackerParameters
from tracking.box_tracker.search_result import SearchResult

# The running means adapt slowly, so that gradual drift off the target still lowers the logit.
MIN_MEAN_UPDATE_RATE = 0.02
# A lost target's appearance keeps changing, so the expected peak response is lowered by this fraction per
# lost frame, up to the maximum.
TOLERANCE_STEP = 0.015
MAX_TOLERANCE = 0.2
# A correlation filter responds more strongly to its training frame than to any other.
TRAINING_FRAME_DISCOUNT = 0.7
MAX_RELATIVE_RESPONSE = 1.2
MAX_PEAK_SHARPNESS = 1.6


class MatchScorer:
    """Scores search results relative to the running means of the accepted ones.

    Args:
        initial_result: The result at the given box in the first frame.
        parameters: Supplies `logit_weights` and `reference_logit`.
    """

    def __init__(self, initial_result: SearchResult, parameters: TrackerParameters) -> None:
        self._parameters = parameters
        self._found_count = 1
        self._tolerance = 0.0
        discount = 1 if initial_result.spectrum is None else TRAINING_FRAME_DISCOUNT
        self._mean_peak_response = max(initial_result.peak_response * discount, 0.01)
        self._mean_logit = parameters.reference_logit

    def compute_logit(self, result: SearchResult) -> float:
        """Return the logit that `result` is on the target.

        Args:
            result: The search result to score.
        """
        return self._compute_raw_logit(result) + max(self._parameters.reference_logit - self._mean_logit, 0)

    @property
    def typical_logit(self) -> float:
        """The logit of an average accepted result."""
        return max(self._mean_logit, self._parameters.reference_logit)

    def record_found(self, result: SearchResult) -> None:
        """Update the running means after a frame in which the target was found.

        Args:
            result: The accepted search result.
        """
        self._found_count += 1
        self._tolerance = max(self._tolerance - TOLERANCE_STEP, 0)
        rate = max(MIN_MEAN_UPDATE_RATE, 1 / (self._found_count + 1))
        self._mean_logit += rate * (self._compute_raw_logit(result) - self._mean_logit)
        self._mean_peak_response += rate * (max(result.peak_response, 0.01) - self._mean_peak_response)

    def record_lost(self) -> None:
        """Lower the expected peak response after a frame in which the target was lost."""
        self._tolerance = min(self._tolerance + TOLERANCE_STEP, MAX_TOLERANCE)

    def _compute_raw_logit(self, result: SearchResult) -> float:
        response_weight, sharpness_weight, color_weight, bias = self._parameters.logit_weights
        relative_response = min(
            result.peak_response / self._mean_peak_response / (1 - self._tolerance), MAX_RELATIVE_RESPONSE
        )
        response_deviation = float(cv2.meanStdDev(result.response)[1][0, 0])
        sharpness = min(result.peak_response / (10 * response_deviation + 1e-6), MAX_PEAK_SHARPNESS)
        return (
            response_weight * relative_response
            + sharpness_weight * sharpness
            + color_weight * result.projection_means.core
            + bias
        )
