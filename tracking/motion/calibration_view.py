"""The calibration's line, plane and axes at the pixels where one frame shows them."""

import math

import numpy as np
from numpy.typing import ArrayLike

from segmentation.base.arrays import Float64Array
from segmentation.geometry.coordinates import Point
from tracking.motion.scene import SceneCoordinates
from tracking.project.homography import compute_square_homography, transform_points

# The grid of a plane has at most this many cells along its longer side.
MAX_GRID_CELL_COUNT = 10


class CalibrationView:
    """Geometry that is fixed to the scene. Each attribute is None if it is not set or cannot be located.

    Args:
        scene: Supplies the calibration and the camera's poses.
        frame_index: The displayed frame.

    Attributes:
        line: (2, 2) the ends of the line, in pixels. A plane hides it.
        plane: (4, 2) the corners of the plane, in pixels.
        origin: (2,) x and y, in pixels.
    """

    def __init__(self, scene: SceneCoordinates, frame_index: int) -> None:
        self._scene = scene
        self._frame_index = frame_index
        self.calibration = calibration = scene.project.calibration
        self.plane = self._locate_points(calibration.plane, calibration.plane_frame)
        self.line = (
            None if calibration.plane else self._locate_points(calibration.line, calibration.line_frame)
        )
        self.origin: Float64Array | None = None
        to_reference = self._get_transform(frame_index, scene.reference_index)
        if calibration.is_y_up and to_reference is not None and np.isfinite(scene.matrix).all():
            self._to_scene = scene.matrix @ to_reference
            origin = transform_points(np.linalg.inv(self._to_scene), (0, 0))
            origin = scene.origin_track.centers[frame_index] if scene.origin_track else origin
            self.origin = origin if np.isfinite(transform_points(self._to_scene, origin)).all() else None

    def compute_axis_directions(self) -> Float64Array:
        """Return the (2, 2) unit vectors of the x and the y axis at `origin`, in the frame."""
        assert self.origin is not None
        points = transform_points(self._to_scene, self.origin + 1e-3 * np.eye(3, 2))
        directions = np.linalg.inv(points[:2] - points[2])
        return np.asarray(directions / np.linalg.norm(directions, axis=1, keepdims=True))

    def measure_direction(self, point: Point) -> float:
        """Return the angle of a point from the x axis in degrees, or NaN beyond the plane's horizon.

        Args:
            point: x and y in the frame, in pixels.
        """
        assert self.origin is not None
        start, end = transform_points(self._to_scene, np.array([self.origin, point]))
        return float(np.angle((end - start) @ (1, 1j), deg=True))

    def is_beyond_horizon(self, point: Point) -> bool:
        """Return whether a point of the frame cannot lie in the visible plane.

        Args:
            point: x and y, in pixels.
        """
        if self.plane is None:
            return False
        return bool(
            np.isnan(transform_points(np.linalg.inv(compute_square_homography(self.plane)), point)).any()
        )

    def list_grid_lines(self) -> Float64Array:
        """Return the (N, 2, 2) ends of the plane's inner lines in pixels, at a round spacing in its unit."""
        assert self.plane is not None
        width, height = self.calibration.plane_size
        min_spacing = max(width, height) / MAX_GRID_CELL_COUNT
        decade = 10.0 ** math.floor(math.log10(min_spacing))
        spacing = next(factor * decade for factor in (1, 2, 5, 10) if factor * decade >= min_spacing)
        lines = [[(x, 0), (x, 1)] for x in np.arange(spacing, 0.999 * width, spacing) / width]
        lines += [[(0, y), (1, y)] for y in np.arange(spacing, 0.999 * height, spacing) / height]
        return transform_points(compute_square_homography(self.plane), np.reshape(lines, (-1, 2, 2)))

    def convert_to_drawn_frame(self, point: Point, drawn_index: int | None) -> Point:
        """Return a point of the displayed frame in the pixels of the frame where a shape was drawn.

        Args:
            point: x and y, in pixels.
            drawn_index: That frame, or None for the reference frame. The shape must be visible.
        """
        target_index = self._scene.reference_index if drawn_index is None else drawn_index
        transform = self._get_transform(self._frame_index, target_index)
        assert transform is not None
        x, y = transform_points(transform, point).tolist()
        return x, y

    def _get_transform(self, source_index: int, target_index: int) -> Float64Array | None:
        """Where the camera is not known to move, shapes stay visible in frames that were not examined."""
        poses = self._scene.poses
        return np.eye(3) if poses.matrices is None else poses.get_transform(source_index, target_index)

    def _locate_points(self, points: ArrayLike | None, drawn_index: int | None) -> Float64Array | None:
        source_index = self._scene.reference_index if drawn_index is None else drawn_index
        if points is None or (transform := self._get_transform(source_index, self._frame_index)) is None:
            return None
        located = transform_points(transform, points)
        return located if np.isfinite(located).all() else None
