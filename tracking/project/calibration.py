"""Conversion of pixels and timestamps to physical lengths and times."""

import math
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from segmentation.base.arrays import Float64Array
from segmentation.base.parameters import Parameter
from segmentation.geometry.coordinates import Point
from segmentation.geometry.lengths import LENGTH, LengthUnit
from segmentation.image.image_data import PixelSize
from segmentation.storage.format_checks import check_condition
from tracking.project.camera_path import CameraMode
from tracking.project.homography import compute_square_homography, is_convex_quadrilateral, transform_points

CAPTURE_RATE = Parameter(
    "capture_rate",
    "Captured at",
    "fps",
    limits=(0.0001, 10**7),
    slider_range=(24, 1000),
    help="For slow motion, time lapse and folders of frames: the frames a second that the camera took.",
    decimals=4,
)
SMOOTHING = Parameter(
    "smoothing",
    "Smooth over",
    "frames",
    limits=(1, 50),
    slider_range=(1, 15),
    help="Smoothed values come from a parabola through this many frames to either side. "
    "Raise it for less noise; lower it to keep sudden changes.",
    decimals=0,
)
AXIS_ANGLE = Parameter(
    "axis_angle",
    "Rotate the axes",
    "°",
    limits=(-360, 360),
    slider_range=(-180, 180),
    help="The angle of the x axis, anticlockwise from the frame's horizontal or from the plane's width.",
    decimals=2,
)
REQUIRED_FIELDS = ("line", "length", "unit", "origin", "capture_rate", "smoothing")
# The fields that are read from the video, and not stored.
VIDEO_FIELDS = ("pixel_size", "has_timing")


@dataclass(frozen=True)
class Calibration:
    """The mapping from pixels and timestamps to physical units. The field names are stored keys.

    If there is a scale, an origin or an axis angle, the y axis points up.

    Attributes:
        line: Endpoints of a line of known length, in pixels, or None to measure in pixels.
        length: Physical length of `line`, in `unit`.
        unit: Unit of `length`.
        origin: The pixel position of (0, 0). If None with a `line`, it is the bottom left corner.
        capture_rate: Frames per second at capture, or None to use the timestamps as they are.
        smoothing: Radius of the smoothing window, in frames.
        pixel_size: The scale that the video states. `line` takes precedence. It is not stored.
        has_timing: Whether the video's timestamps are real; see `Video.has_timing`. It is not stored.
        plane: Corners of a rectangle in the plane of motion, in pixels: the origin, along the width, the
            opposite one, and along the height. It takes precedence over `line`.
        plane_size: Width and height of that rectangle, in `unit`.
        axis_angle: Rotation of the axes from x toward y, in degrees.
        origin_track_id: The track whose position is (0, 0) in each frame, instead of `origin`, or None.
        camera_mode: Whether the camera's motion is removed.
        line_frame: Index of the frame in which `line` was drawn, or None if that is not known.
        plane_frame: Likewise for `plane`.
        origin_frame: Likewise for `origin`.
    """

    line: tuple[Point, Point] | None = None
    length: float = 1.0
    unit: LengthUnit = LengthUnit.METRE
    origin: Point | None = None
    capture_rate: float | None = None
    smoothing: int = 4
    pixel_size: PixelSize | None = None
    has_timing: bool = True
    plane: tuple[Point, ...] | None = None
    plane_size: tuple[float, float] = (1.0, 1.0)
    axis_angle: float = 0.0
    origin_track_id: int | None = None
    camera_mode: CameraMode = CameraMode.AUTO
    line_frame: int | None = None
    plane_frame: int | None = None
    origin_frame: int | None = None

    @classmethod
    def from_stored_fields(cls, fields: dict[str, Any], frame_count: int) -> "Calibration":
        """Validate and return a saved calibration.

        Args:
            fields: JSON values of `get_stored_fields`. Those that version 1 lacks may be missing.
            frame_count: Number of frames in the video.
        """
        line, origin, plane = fields["line"], fields["origin"], fields.get("plane")
        converted_fields: dict[str, Any] = {
            "unit": LengthUnit(fields["unit"]),
            "line": line and tuple(map(tuple, line)),
            "origin": origin and tuple(origin),
            "plane": plane and tuple(map(tuple, plane)),
            "plane_size": tuple(fields.get("plane_size", cls.plane_size)),
            "camera_mode": CameraMode(fields.get("camera_mode", cls.camera_mode)),
        }
        calibration = cls(**fields | converted_fields)
        check_condition(
            not line or math.dist(*line) > 0,
            f"calibration.line must have two different endpoints, got {line}",
        )
        check_condition(
            not plane or (len(plane) == 4 and is_convex_quadrilateral(plane)),
            f"calibration.plane must be a convex quadrilateral, got {plane}",
        )
        check_condition(
            all(index in range(frame_count) for index in calibration.drawn_frames),
            f"the calibration's frames must be from 0 to {frame_count - 1}, got {calibration.drawn_frames}",
        )
        plane_width, plane_height = calibration.plane_size
        for length in calibration.length, plane_width, plane_height:
            LENGTH.check_value(length)
        SMOOTHING.check_value(calibration.smoothing)
        CAPTURE_RATE.check_value(calibration.capture_rate or 1)
        AXIS_ANGLE.check_value(calibration.axis_angle)
        return calibration

    @property
    def drawn_frames(self) -> list[int]:
        """The frames in which the plane or else the line, and then the origin, were drawn, where known."""
        scale_frame = self.plane_frame if self.plane else self.line_frame if self.line else None
        origin_frame = self.origin_frame if self.origin else None
        return [index for index in (scale_frame, origin_frame) if index is not None]

    @property
    def display_unit(self) -> str:
        """Symbol of the unit that `convert_positions` returns."""
        return self.unit if self.line or self.plane else self.pixel_size.unit if self.pixel_size else "px"

    @property
    def has_seconds(self) -> bool:
        """Whether times are known in seconds, from the video or from `capture_rate`."""
        return self.has_timing or self.capture_rate is not None

    @property
    def time_unit(self) -> str:
        """Symbol of the unit that `convert_times` returns."""
        return "s" if self.has_seconds else "frame"

    @property
    def is_y_up(self) -> bool:
        """Whether calibrated y increases toward the top of the frame."""
        has_axes = self.origin or self.origin_track_id or self.axis_angle
        return bool(self.line or self.plane or self.pixel_size or has_axes)

    def convert_positions(self, positions: Float64Array, frame_height: int) -> Float64Array:
        """Return the (N, 2) positions relative to the origin, in `display_unit`.

        Args:
            positions: (N, 2) x and y, in pixels.
            frame_height: In pixels. It locates the default origin.
        """
        return transform_points(self.compute_matrix(frame_height), positions)

    def compute_matrix(self, frame_height: int) -> Float64Array:
        """Return the (3, 3) homography from pixels to `display_unit`. `origin_track_id` is not applied.

        Args:
            frame_height: In pixels. It locates the default origin.
        """
        if not self.is_y_up:
            return np.eye(3)
        if self.plane:
            matrix = np.diag([*self.plane_size, 1]) @ np.linalg.inv(compute_square_homography(self.plane))
        else:
            scale = np.array(
                [self.pixel_size.width, self.pixel_size.height] if self.pixel_size else [1.0, 1.0]
            )
            if self.line:
                scale *= self.length / math.dist(*(scale * self.line))
            matrix = np.diag([scale[0], -scale[1], 1])
        x, y = transform_points(matrix, self.origin or (self.plane[0] if self.plane else (0, frame_height)))
        cosine, sine = math.cos(math.radians(self.axis_angle)), math.sin(math.radians(self.axis_angle))
        rotation = np.array([(cosine, sine, 0), (-sine, cosine, 0), (0, 0, 1)])
        return np.asarray(rotation @ np.array([(1, 0, -x), (0, 1, -y), (0, 0, 1)]) @ matrix)

    def get_stored_fields(self) -> dict[str, Any]:
        """Return the user's settings by field name. Optional ones with the default value are omitted."""
        return {
            name: value
            for name, value in asdict(self).items()
            if name in REQUIRED_FIELDS or (name not in VIDEO_FIELDS and value != getattr(Calibration, name))
        }

    def convert_times(self, times: Float64Array) -> Float64Array:
        """Return (N,) times in `time_unit`, scaled so that the typical interval is 1 / `capture_rate`.

        Args:
            times: (N,) timestamps of the video, in seconds.
        """
        if (self.has_timing and self.capture_rate is None) or len(times) < 2:
            return times
        return times * (estimate_frame_rate(times) / (self.capture_rate or 1))


def estimate_frame_rate(times: Float64Array) -> float:
    """Return the frames per second, from the mean of the intervals that are near the median.

    The selection excludes dropped frames, and the mean cancels the rounding of the timestamps.

    Args:
        times: (N,) increasing timestamps, in seconds. For N < 2 the result is 1.
    """
    intervals = np.diff(times)
    if not len(intervals):
        return 1.0
    median = np.quantile(intervals, 0.5, method="lower")
    return float(1 / intervals[np.abs(intervals / median - 1) < 0.4].mean())


def format_frame_rate(times: Float64Array) -> str:
    """Return a phrase such as "29.97 fps", or "120 s apart" for a time lapse.

    Args:
        times: (N,) increasing timestamps, in seconds.
    """
    frame_rate = estimate_frame_rate(times)
    return f"{frame_rate:.4g} fps" if frame_rate >= 1 else f"{1 / frame_rate:.6g} s apart"
