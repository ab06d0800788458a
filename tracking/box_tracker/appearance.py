"""The appearance model: locates the target in a window, and updates itself from the result."""

import math
from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from segmentation.base.arrays import Float64Array, FloatArray, Mask, UInt8Array
from tracking.box_tracker import shape_filters
from tracking.box_tracker.blob import BlobMoments, ProjectionMeans
from tracking.box_tracker.color_model import ColorHistogramModel, compute_bin_indices, compute_color_scores
from tracking.box_tracker.correlation_filter import CorrelationFilter
from tracking.box_tracker.hog_features import compute_hog_features
from tracking.box_tracker.mean_shift import compute_mean_shift_path
from tracking.box_tracker.parameters import TrackerParameters
from tracking.box_tracker.search_result import SearchResult
from tracking.box_tracker.window import Pose, WindowLayout

WEIGHT_IMAGE_SIDE = 64
# Side of a feature cell, in window pixels.
CELL_SIZE = 4
# Mean Shift uses the weights above this fraction of the weight at its start.
THRESHOLD_FRACTION = 0.6
# The window is recentered on a mode at least this far from its center, in multiples of the target's size.
MIN_RECENTERING_OFFSET = 0.2
# Color separation is the target's mean back-projection minus the ring's. This range is mapped linearly to
# `TrackerParameters.color_weight_range`.
COLOR_SEPARATION_RANGE = 0.15, 0.5


class AppearanceModel:
    """The color model, correlation filter and shape filters of one target.

    Args:
        frame: (H, W, 3) uint8 RGB first frame.
        pose: The target's pose in `frame`.
        parameters: Window geometry, gains and learning rates.
        color_only: Omit the correlation filter and the shape filters.

    Attributes:
        color_model: Histograms of the target and of its background.
    """

    def __init__(
        self, frame: UInt8Array, pose: Pose, parameters: TrackerParameters, *, color_only: bool
    ) -> None:
        self._parameters = parameters
        # The log aspect ratio is halved in the window, which leaves a thin target room for lateral motion.
        stretch = min(max((pose.width / pose.height) ** 0.25, 0.5), 2)
        self._layout = layout = WindowLayout.from_target_side(
            parameters.window_side, parameters.window_side / parameters.window_span, stretch
        )
        offsets = np.arange(WEIGHT_IMAGE_SIDE) - (WEIGHT_IMAGE_SIDE - 1) / 2
        distances = offsets * parameters.window_span / WEIGHT_IMAGE_SIDE
        gaussian = np.exp(-0.5 * (distances / parameters.position_prior_sigma) ** 2, dtype=np.float32)
        self._position_prior = np.outer(gaussian, gaussian)
        pixels = layout.sample_window(frame, pose)
        bins = compute_bin_indices(pixels, layout.compute_matrix(pose), frame.shape[:2])
        self.color_model = ColorHistogramModel(layout, parameters.background_mass)
        self.color_model.update_histograms(bins, (0, 0), (1, 1))
        projection = self.color_model.back_project(bins)
        target_size = layout.target_size
        means = ProjectionMeans.from_projection(projection, target_size, (0.0, 0.0))
        self._color_separation = means.target - means.ring
        self._initial_moments = BlobMoments.from_projection(projection, target_size, (0.0, 0.0), means, pose)
        self._correlation_filter: CorrelationFilter | None = None
        if not color_only:
            self._correlation_filter = CorrelationFilter(
                compute_hog_features(pixels, projection, CELL_SIZE),
                (target_size[0] / CELL_SIZE, target_size[1] / CELL_SIZE),
            )
            self._shape_layout = shape_filters.create_shape_layout(pose.width / pose.height)
            self._shape_filters = shape_filters.ShapeFilters(
                self._compute_shape_features(frame, pose), self._shape_layout
            )

    def search_window(
        self,
        frame: UInt8Array,
        predicted_pose: Pose,
        rivals: Sequence[Pose] = (),
        *,
        start_at_center: bool = False,
    ) -> SearchResult:
        """Run Mean Shift in one window.

        Args:
            frame: (H, W, 3) uint8 RGB.
            predicted_pose: The pose on which the window is centered.
            rivals: Predicted poses of similar targets. Mean Shift does not start on them.
            start_at_center: Start at the window center, not at the peak of weights times position prior.
        """
        layout = self._layout
        parameters = self._parameters
        pixels = layout.sample_window(frame, predicted_pose)
        matrix = layout.compute_matrix(predicted_pose)
        stride = layout.side // WEIGHT_IMAGE_SIDE
        bins = compute_bin_indices(pixels, matrix, frame.shape[:2])
        projection = self.color_model.back_project(bins)
        color_scores = compute_color_scores(projection, layout.target_size, stride, parameters.ring_penalty)
        weights = response = color_scores
        spectrum = None
        if self._correlation_filter:
            features = compute_hog_features(pixels, projection, CELL_SIZE)
            spectrum = self._correlation_filter.compute_spectrum(features)
            response = self._correlation_filter.compute_response(spectrum)
            color_weight = float(
                np.interp(self._color_separation, COLOR_SEPARATION_RANGE, parameters.color_weight_range)
            )
            weights = (1 - color_weight) * response + color_weight / 2 * color_scores
        posterior = weights * self._position_prior
        for rival in rivals:
            if math.dist(rival[:2], predicted_pose[:2]) < parameters.window_span * predicted_pose.size:
                posterior[_find_rival_pixels(matrix, stride, predicted_pose, rival)] = 0
        row, column = divmod(int(posterior.argmax()), WEIGHT_IMAGE_SIDE)
        center = (WEIGHT_IMAGE_SIDE - 1) / 2
        if start_at_center or posterior[row, column] <= 0:
            x = y = center
        else:
            x, y = float(column), float(row)
        threshold = THRESHOLD_FRACTION * float(weights[round(y), round(x)])
        path = compute_mean_shift_path(weights, x, y, parameters.mean_shift_radius, threshold)
        return SearchResult(
            pixels=pixels,
            projection=projection,
            weights=weights,
            steps=(np.concatenate([[(center, center)], path]) + 0.5) * stride - 0.5,
            matrix=matrix,
            histogram=self.color_model.histogram,
            layout=layout,
            predicted_pose=predicted_pose,
            bins=bins,
            response=response,
            spectrum=spectrum,
        )

    def locate_target(
        self, frame: UInt8Array, predicted_pose: Pose, rivals: Sequence[Pose] = ()
    ) -> SearchResult:
        """Run `search_window`, then `recenter_result`.

        Args:
            frame: (H, W, 3) uint8 RGB.
            predicted_pose: The pose on which the first window is centered.
            rivals: As for `search_window`.
        """
        return self.recenter_result(frame, self.search_window(frame, predicted_pose, rivals))

    def recenter_result(self, frame: UInt8Array, result: SearchResult) -> SearchResult:
        """Repeat the search in a window centered on the mode, if the mode is off center.

        Near a window's border the filter response is attenuated and the background ring is truncated.

        Args:
            frame: (H, W, 3) uint8 RGB frame that `result` comes from.
            result: The search result to refine.
        """
        offset = math.hypot(*result.offset)
        if offset * self._parameters.window_span < MIN_RECENTERING_OFFSET * result.layout.side:
            return result
        centered = self.search_window(frame, result.pose.clamp_to_frame(frame.shape), start_at_center=True)
        earlier_steps = cv2.transform(
            cv2.transform(result.steps[np.newaxis], result.matrix), cv2.invertAffineTransform(centered.matrix)
        )
        return replace(centered, steps=np.concatenate([earlier_steps[0], centered.steps[2:]]))

    def update_models(self, frame: UInt8Array, result: SearchResult, confidence: float) -> Float64Array:
        """Train all models on a search result, and estimate the target's change of shape.

        Args:
            frame: (H, W, 3) uint8 RGB frame that `result` comes from.
            result: The accepted search result.
            confidence: From 0 to 1. It scales the gains and the target's learning rates.

        Returns:
            (3,) change of log width, log height and angle (radians).
        """
        parameters = self._parameters
        means = result.projection_means
        pose = result.pose
        self._color_separation += 0.1 * confidence * (means.target - means.ring - self._color_separation)
        change = np.zeros(3)
        gain = math.sqrt(confidence)
        blob_reliability = 1 - means.ring / max(means.target, 1e-3) / parameters.max_ring_ratio
        if blob_reliability > 0:
            moments = BlobMoments.from_projection(
                result.projection, result.layout.target_size, result.offset, means, pose
            )
            change += np.multiply(
                moments.estimate_shape_change(self._initial_moments, pose),
                gain * parameters.blob_gain * blob_reliability**2,
            )
        if self._correlation_filter and result.spectrum is not None:
            features = self._compute_shape_features(frame, pose)
            change += gain * np.dot(parameters.shape_gains, self._shape_filters.estimate_changes(features))
            self._shape_filters.update_templates(features, change, confidence * parameters.shape_filter_rate)
            cell_offset = result.offset[0] / CELL_SIZE, result.offset[1] / CELL_SIZE
            self._correlation_filter.update_weights(
                result.spectrum, cell_offset, confidence * parameters.correlation_filter_rate
            )
        color_rates = confidence * parameters.target_color_rate, parameters.background_color_rate
        self.color_model.update_histograms(result.bins, result.offset, color_rates)
        return change

    def _compute_shape_features(self, frame: UInt8Array, pose: Pose) -> FloatArray:
        pixels = self._shape_layout.sample_window(frame, pose)
        bins = compute_bin_indices(pixels, self._shape_layout.compute_matrix(pose), frame.shape[:2])
        return compute_hog_features(pixels, self.color_model.back_project(bins), shape_filters.CELL_SIZE)


def _find_rival_pixels(matrix: Float64Array, stride: int, predicted_pose: Pose, rival: Pose) -> Mask:
    """Return the pixels of the weight image that are on `rival`, and nearer to it than to the prediction."""
    coordinates = (np.arange(WEIGHT_IMAGE_SIDE) + 0.5) * stride - 0.5
    x, y = (row[0] * coordinates + row[1] * coordinates[:, np.newaxis] + row[2] for row in matrix)
    own_distances = np.hypot(x - predicted_pose.x, y - predicted_pose.y)
    return np.asarray(np.hypot(x - rival.x, y - rival.y) < np.minimum(own_distances, rival.size / 2))
