"""The background features of one frame, and their positions in other frames."""

from collections.abc import Sequence

import cv2
import numpy as np

from segmentation.base.arrays import Float64Array, FloatArray, Mask, UInt8Array
from segmentation.geometry.coordinates import Rectangle
from tracking.project.homography import transform_points

# Frames are reduced to this longer side. Lengths in this module are in pixels of the reduced frame.
WORKING_SIZE = 640
# At most one feature per cell, so that a region's votes follow its area and not its contrast.
CELL_COUNT = 16
MIN_CELL_SIZE = 12
# The smaller eigenvalue of the structure tensor, in OpenCV's scale. Sensor noise stays below it.
MIN_CORNER_STRENGTH = 4e-5
FLOW_WINDOW_SIZE = 15
FLOW_PYRAMID_DEPTH = 3
# A target's box is widened by this fraction of its size on each side, for limbs and shadows.
BOX_MARGIN_FRACTION = 0.1
# The test for a still camera compares patches of this radius around at most this many features.
PATCH_RADIUS = 3
MAX_PATCH_COUNT = 96
MIN_PATCH_CORRELATION = 0.8
MAX_STILL_SHIFT = 0.25


def reduce_frame(pixels: UInt8Array) -> UInt8Array:
    """Return the (h, w) green channel, with a longer side of at most `WORKING_SIZE`.

    Args:
        pixels: (H, W, 3) uint8 RGB.
    """
    gray = cv2.extractChannel(pixels, 1)
    scale = WORKING_SIZE / max(gray.shape)
    if scale < 1:
        height, width = (max(round(length * scale), 1) for length in gray.shape)
        gray = cv2.resize(gray, (width, height), interpolation=cv2.INTER_AREA)
    return np.asarray(gray)


class BackgroundKeyframe:
    """A frame against which later ones are registered, so that errors do not add up from frame to frame.

    Args:
        pixels: (H, W, 3) uint8 RGB.
        boxes: x, y, width and height of the targets, in pixels of `pixels`. They get no features.

    Attributes:
        points: (N, 2) float32 column and row of each feature, in the reduced frame.
        shape: Height and width of the reduced frame.
        to_frame: (3, 3) transform from a column and row of the reduced frame to x and y in `pixels`.
        density: The fraction of the cells that have a feature.
    """

    def __init__(self, pixels: UInt8Array, boxes: Sequence[Rectangle]) -> None:
        self._gray = reduce_frame(pixels)
        self.shape = self._gray.shape
        scale_y, scale_x = np.divide(pixels.shape[:2], self.shape)
        self.to_frame = np.array([(scale_x, 0, scale_x / 2), (0, scale_y, scale_y / 2), (0, 0, 1)])
        points, cell_count = _detect_corners(self._gray)
        self.points = points[self._find_visible(points, boxes)]
        self.density = len(self.points) / max(cell_count, 1)
        self._prepare_patches(pixels)

    def find_unchanged_features(self, pixels: UInt8Array) -> tuple[FloatArray, Mask]:
        """Test a sample of the features for a shift, by one Lucas-Kanade step. Few pixels are read.

        Args:
            pixels: (H, W, 3) uint8 RGB, of the keyframe's size.

        Returns:
            The (M, 2) tested features, and (M,) whether each is within `MAX_STILL_SHIFT` of its position.
        """
        sample = slice(None, None, len(self.points) // (MAX_PATCH_COUNT + 1) + 1)
        return self.points[sample], self._compare_patches(pixels, sample)

    def match_features(
        self, pixels: UInt8Array, prediction: Float64Array, boxes: Sequence[Rectangle]
    ) -> tuple[Float64Array, Float64Array]:
        """Find the features in another frame by pyramidal Lucas-Kanade.

        The frame is first warped by the prediction, since the method itself allows for no roll or zoom.

        Args:
            pixels: (H, W, 3) uint8 RGB, of the keyframe's size.
            prediction: (3, 3) expected homography from the reduced keyframe to the reduced frame.
            boxes: x, y, width and height of the targets, in pixels of `pixels`.

        Returns:
            The (M, 2) features that should be visible, and their (M, 2) positions in the reduced frame,
            which are NaN where the search failed.
        """
        is_visible = self._find_visible(transform_points(prediction, self.points), boxes)
        points = self.points[is_visible]
        if not len(points):
            return np.zeros((0, 2)), np.zeros((0, 2))
        warped = cv2.warpPerspective(
            reduce_frame(pixels),
            prediction,
            self.shape[::-1],
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )
        # Lucas-Kanade assumes constant brightness, which automatic exposure violates.
        warped = cv2.convertScaleAbs(warped, alpha=cv2.mean(self._gray)[0] / max(cv2.mean(warped)[0], 1))
        matches, is_found, _ = cv2.calcOpticalFlowPyrLK(
            self._gray,
            warped,
            points,
            points.copy(),
            winSize=(FLOW_WINDOW_SIZE,) * 2,
            maxLevel=FLOW_PYRAMID_DEPTH,
            criteria=(cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 12, 0.01),
        )
        positions = transform_points(prediction, np.where(is_found, matches, np.nan))
        if np.allclose(prediction, np.eye(3)):
            # At the pyramid's coarse levels, a large moving object drags the features beside it along.
            is_unchanged = self._compare_patches(pixels, is_visible)
            positions[is_unchanged] = points[is_unchanged]
        return points.astype(float), positions

    def _find_visible(self, points: FloatArray | Float64Array, boxes: Sequence[Rectangle]) -> Mask:
        """Return (N,) whether the flow window of each point is inside the frame and outside the boxes."""
        radius = FLOW_WINDOW_SIZE // 2
        is_inside = ((points >= radius) & (points < np.subtract(self.shape[::-1], radius))).all(axis=1)
        scale = self.to_frame.diagonal()[:2]
        corners, sizes = (np.reshape(boxes, (-1, 2, 2)) / scale).transpose(1, 0, 2)
        offsets = np.abs(points[:, np.newaxis] + 0.5 - corners - sizes / 2)
        is_covered = (offsets < sizes * (0.5 + BOX_MARGIN_FRACTION) + radius).all(axis=2).any(axis=1)
        return np.asarray(is_inside & ~is_covered)

    def _prepare_patches(self, pixels: UInt8Array) -> None:
        offsets = np.mgrid[-PATCH_RADIUS : PATCH_RADIUS + 1, -PATCH_RADIUS : PATCH_RADIUS + 1].reshape(2, -1)
        columns, rows = self.points.astype(int).T[..., np.newaxis] + offsets[:, np.newaxis]
        scale_x, scale_y = self.to_frame.diagonal()[:2]
        frame_rows, frame_columns = (
            ((rows + 0.5) * scale_y).astype(int),
            ((columns + 0.5) * scale_x).astype(int),
        )
        self._patch_indices = (frame_rows * pixels.shape[1] + frame_columns) * 3 + 1
        self._patches, norms = self._sample_patches(pixels, slice(None))
        gray = self._gray
        differences = [
            gray[rows, columns + 1].astype(float) - gray[rows, columns - 1],
            gray[rows + 1, columns].astype(float) - gray[rows - 1, columns],
        ]
        gradients = np.stack(differences, axis=1) / (2 * norms[..., np.newaxis])
        # The samples have zero mean and unit norm, so a shift changes neither.
        gradients -= gradients.mean(axis=2, keepdims=True)
        gradients -= (gradients @ self._patches[..., np.newaxis]) * self._patches[:, np.newaxis]
        filters = np.linalg.solve(gradients @ gradients.mT + 1e-6 * np.eye(2), gradients)
        self._shift_filters = filters.astype(np.float32)

    def _compare_patches(self, pixels: UInt8Array, selection: slice | Mask) -> Mask:
        """Return (M,) whether each selected feature is within `MAX_STILL_SHIFT` of its position."""
        patches, references = self._sample_patches(pixels, selection)[0], self._patches[selection]
        correlations = np.einsum("ij,ij->i", patches, references)
        shifts = np.einsum("ikj,ij->ik", self._shift_filters[selection], patches - references)
        return np.asarray((correlations > MIN_PATCH_CORRELATION) & (np.hypot(*shifts.T) < MAX_STILL_SHIFT))

    def _sample_patches(self, pixels: UInt8Array, selection: slice | Mask) -> tuple[FloatArray, FloatArray]:
        """Return the (M, K) patches with zero mean and unit norm, and their (M, 1) original norms."""
        patches = pixels.take(self._patch_indices[selection]).astype(np.float32)
        patches -= patches.mean(axis=1, keepdims=True)
        norms = np.sqrt(np.einsum("ij,ij->i", patches, patches))[:, np.newaxis] + 1e-3
        return patches / norms, norms


def _detect_corners(gray: UInt8Array) -> tuple[FloatArray, int]:
    """Return the (N, 2) column and row of each cell's strongest corner, and the number of cells."""
    # Half the resolution is four times as fast, and averages the noise.
    half = cv2.pyrDown(gray)
    cell_size = max(max(gray.shape) // CELL_COUNT, MIN_CELL_SIZE) // 2
    margin = FLOW_WINDOW_SIZE // 4 + 1
    row_count, column_count = (max(length - 2 * margin, 0) // cell_size for length in half.shape)
    top, left = (np.array(half.shape) - (row_count * cell_size, column_count * cell_size)) // 2
    strengths = cv2.cornerMinEigenVal(half, 3)[top:, left:][
        : row_count * cell_size, : column_count * cell_size
    ]
    blocks = strengths.reshape(row_count, cell_size, column_count, cell_size).swapaxes(1, 2)
    cells = blocks.reshape(row_count, column_count, cell_size**2)
    cell_rows, cell_columns = np.nonzero(cells.max(axis=2) > MIN_CORNER_STRENGTH)
    rows, columns = np.divmod(cells.argmax(axis=2)[cell_rows, cell_columns], cell_size)
    points = np.column_stack([left + cell_columns * cell_size + columns, top + cell_rows * cell_size + rows])
    return 2 * points.astype(np.float32), row_count * column_count
