"""Tracking of a small mark to a fraction of a pixel, by correlation and Gauss-Newton alignment."""

import cmath

import cv2
import numpy as np
from scipy.ndimage import map_coordinates

from segmentation.base.arrays import Float64Array, FloatArray, UInt8Array
from segmentation.geometry.coordinates import Point, Rectangle
from tracking.box_tracker.state import FLAGGED_CONFIDENCE, State

# The default patch radius in pixels. It grows with a shorter frame side above `REFERENCE_FRAME_SIZE`.
POINT_RADIUS = 9
REFERENCE_FRAME_SIZE = 720
# The patch is sampled on at most this many points from its center to its edge, which bounds the time.
MAX_GRID_RADIUS = 12
# The search extends this many patch radii beyond the predicted position, and further after a loss.
SEARCH_RADIUS_RATIO = 6
MAX_SEARCH_GROWTH = 4
# A correlation peak at the edge of the search counts this much less, so that the nearer look-alike wins.
DISTANCE_PENALTY = 0.25
CANDIDATE_COUNT = 3
# Weighted correlations: below the first the mark is lost, and from the second its confidence is 1.
MIN_CORRELATION = 0.6
CERTAIN_CORRELATION = 0.9
# The template is replaced if it correlates less than this, but the previous frame's patch is certain.
TEMPLATE_UPDATE_CORRELATION = 0.82
# A rival within this margin of the best score makes the result doubtful.
AMBIGUITY_MARGIN = 0.02
MAX_ITERATION_COUNT = 10
CONVERGED_STEP = 0.005
# Relative damping of rotation and scale, which a round mark does not determine.
SHAPE_DAMPING = 0.1
SCALE_LIMITS = (0.5, 2.0)


def create_point_box(point: Point, frame_shape: tuple[int, ...]) -> Rectangle:
    """Return x, y, width and height of the default patch around a point, in pixels.

    Args:
        point: x and y, in pixels.
        frame_shape: (H, W, ...).
    """
    radius = round(POINT_RADIUS * max(min(frame_shape[:2]) / REFERENCE_FRAME_SIZE, 1))
    return point[0] - radius, point[1] - radius, 2.0 * radius, 2.0 * radius


class PointTracker:
    """Aligns the first frame's patch with each frame, so that errors do not accumulate.

    Positions are complex numbers x + iy in pixels, and `_axis` is the rotated and scaled grid step.

    Args:
        frame: (H, W, 3) uint8 RGB.
        state: The patch and the position of the mark in `frame`.
    """

    def __init__(self, frame: UInt8Array, state: State) -> None:
        assert state.box
        assert state.center
        self._size = state.box[2:]
        radius = max(*self._size, 6) / 2
        self._radius = min(round(radius), MAX_GRID_RADIUS)
        self._step = max(radius / MAX_GRID_RADIUS, 1)
        self._axis = complex(self._step)
        self._position = complex(*state.center)
        self._velocity = 0j
        self._lost_count = 0
        rows, columns = np.mgrid[-self._radius : self._radius + 1, -self._radius : self._radius + 1]
        self._grid = (columns + 1j * rows).ravel()
        # The center counts most, since the rim may show a background that moves differently.
        self._weights = np.exp(-2 * (np.abs(self._grid) / self._radius) ** 2)[:, np.newaxis]
        self._weights /= self._weights.sum()
        self._template = self._previous_patch = self._sample_patch(frame, self._position, self._axis)

    def update_position(self, frame: UInt8Array) -> State:
        """Locate the mark in the next frame.

        Args:
            frame: (H, W, 3) uint8 RGB, of the first frame's size.
        """
        prediction = self._position + self._velocity
        candidates = []
        for start, penalty in self._find_candidates(frame, prediction):
            position, axis = self._align_template(frame, start)
            patch = self._sample_patch(frame, position, axis)
            candidates.append(
                (self._compute_correlation(patch, self._template) - penalty, position, axis, patch)
            )
        (score, position, axis, patch), *rivals = sorted(candidates, key=lambda item: -item[0])
        correlation = self._compute_correlation(patch, self._template)
        is_inside = 0 <= position.real <= frame.shape[1] and 0 <= position.imag <= frame.shape[0]
        if correlation < MIN_CORRELATION or not is_inside:
            self._lost_count += 1
            self._position, self._velocity = prediction, self._velocity * 0.8
            return State(None, 0.0)
        confidence = min((correlation - MIN_CORRELATION) / (CERTAIN_CORRELATION - MIN_CORRELATION), 1)
        is_ambiguous = any(
            score - rival[0] < AMBIGUITY_MARGIN and abs(rival[1] - position) > 2 * self._step
            for rival in rivals
        )
        if is_ambiguous or self._lost_count:
            confidence = min(confidence, FLAGGED_CONFIDENCE)
        if (
            correlation < TEMPLATE_UPDATE_CORRELATION
            and self._compute_correlation(patch, self._previous_patch) > CERTAIN_CORRELATION
        ):
            self._template = patch
        self._velocity = self._velocity if self._lost_count else position - self._position
        self._position, self._axis, self._previous_patch, self._lost_count = position, axis, patch, 0
        width, height = self._size
        return State((position.real - width / 2, position.imag - height / 2, width, height), confidence)

    def _find_candidates(self, frame: UInt8Array, prediction: complex) -> list[tuple[complex, float]]:
        """Return the best correlation peaks around the prediction, each with its distance penalty."""
        reach = SEARCH_RADIUS_RATIO * self._radius + abs(self._velocity / self._axis)
        search_radius = round(reach * min(1 + self._lost_count / 2, MAX_SEARCH_GROWTH))
        half_size, axis = search_radius + self._radius, self._axis
        corner = prediction - (0.5 + 0.5j) - half_size * (1 + 1j) * axis
        window = cv2.warpAffine(
            frame,
            np.array([(axis.real, -axis.imag, corner.real), (axis.imag, axis.real, corner.imag)]),
            (2 * half_size + 1,) * 2,
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )
        side = 2 * self._radius + 1
        template = (self._template * self._weights).reshape(side, side, 3).astype(np.float32)
        scores = cv2.matchTemplate(window.astype(np.float32), template, cv2.TM_CCOEFF_NORMED)
        offsets = np.arange(-search_radius, search_radius + 1)
        penalties = DISTANCE_PENALTY * np.hypot(offsets, offsets[:, np.newaxis]) / search_radius
        scores = np.nan_to_num(scores) - penalties
        candidates: list[tuple[complex, float]] = []
        best_score = scores.max()
        while len(candidates) < CANDIDATE_COUNT and scores.max() > best_score - DISTANCE_PENALTY:
            row, column = np.unravel_index(scores.argmax(), scores.shape)
            candidates.append(
                (prediction + axis * complex(offsets[column], offsets[row]), penalties[row, column])
            )
            cv2.circle(scores, (int(column), int(row)), self._radius, (-np.inf,), cv2.FILLED)
        return candidates

    def _align_template(self, frame: UInt8Array, position: complex) -> tuple[complex, complex]:
        """Return the position and axis after inverse compositional Gauss-Newton steps with Cauchy weights."""
        side, axis = 2 * self._radius + 1, self._axis
        colors = self._template.reshape(side, side, 3)
        gradients = (np.gradient(colors, axis=1) + 1j * np.asarray(np.gradient(colors, axis=0))).reshape(
            -1, 3
        )
        shape_gradients = gradients * self._grid.conj()[:, np.newaxis] / self._radius
        jacobian = np.stack([gradients.real, gradients.imag, shape_gradients.real, shape_gradients.imag])
        jacobian = jacobian.reshape(4, -1)
        for _ in range(MAX_ITERATION_COUNT):
            errors = self._sample_patch(frame, position, axis) - self._template
            squares = (errors**2).sum(axis=1, keepdims=True)
            weights = self._weights / (1 + squares / (4 * (self._weights * squares).sum() + 1e-3))
            weighted = jacobian * weights.repeat(3)
            hessian = weighted @ jacobian.T
            damping = (hessian[0, 0] + hessian[1, 1] + 1e-9) * np.array(
                [1e-3, 1e-3, SHAPE_DAMPING, SHAPE_DAMPING]
            )
            x, y, stretch, turn = np.linalg.solve(hessian + np.diag(damping), weighted @ errors.ravel()).clip(
                -1, 1
            )
            position -= axis * complex(x, y)
            length, angle = cmath.polar(axis * cmath.exp(-complex(stretch, turn) / self._radius))
            axis = cmath.rect(self._step * np.clip(length / self._step, *SCALE_LIMITS), angle)
            if abs(complex(x, y)) < CONVERGED_STEP:
                break
        return position, axis

    def _sample_patch(self, frame: UInt8Array, position: complex, axis: complex) -> Float64Array:
        """Return the (K, 3) colors on the grid, with weighted mean 0 and weighted norm 1."""
        points = position - (0.5 + 0.5j) + axis * self._grid
        coordinates = np.stack([points.imag, points.real])
        channels: list[FloatArray] = [
            map_coordinates(frame[..., channel], coordinates, np.float32, order=1, mode="nearest")
            for channel in range(3)
        ]
        patch = np.column_stack(channels)
        centered = patch - (self._weights * patch).sum(axis=0)
        return np.asarray(centered / (np.sqrt((self._weights * centered**2).sum()) + 1e-3))

    def _compute_correlation(self, first: Float64Array, second: Float64Array) -> float:
        return float((self._weights * first * second).sum())
