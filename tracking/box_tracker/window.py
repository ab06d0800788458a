"""The pose of a target, and the square window that is resampled around it.

The window is normalized for the target's size and angle, so later stages cost the same for any frame size.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from segmentation.base.arrays import Float64Array, UInt8Array
from segmentation.geometry.coordinates import Rectangle

# From this sample spacing up, in frame pixels, each window pixel averages four samples to limit aliasing.
MIN_SUPERSAMPLING_SPACING = 2.0

Offset = tuple[float, float]
"""x and y relative to the window center, in window pixels."""


class Pose(NamedTuple):
    """A rotated rectangle in the frame.

    Attributes:
        x: Center x, in frame pixels.
        y: Center y, in frame pixels.
        width: Extent along the target's own x axis, in frame pixels.
        height: Extent along the target's own y axis, in frame pixels.
        angle: Clockwise rotation, in radians.
    """

    x: float
    y: float
    width: float
    height: float
    angle: float = 0.0

    @classmethod
    def from_rectangle(cls, box: Rectangle) -> "Pose":
        """Return the unrotated pose that covers `box`.

        Args:
            box: x, y, width and height, in frame pixels.
        """
        x, y, width, height = box
        return cls(x + width / 2, y + height / 2, width, height)

    @property
    def size(self) -> float:
        """Geometric mean of the width and the height, in frame pixels."""
        return math.sqrt(self.width * self.height)

    @property
    def box(self) -> Rectangle:
        """Axis-aligned bounding box of the inscribed ellipse."""
        cos, sin = math.cos(self.angle), math.sin(self.angle)
        width = math.hypot(self.width * cos, self.height * sin)
        height = math.hypot(self.width * sin, self.height * cos)
        return self.x - width / 2, self.y - height / 2, width, height

    def move_to(self, x: float, y: float) -> "Pose":
        """Return a copy with another center.

        Args:
            x: Center x, in frame pixels.
            y: Center y, in frame pixels.
        """
        return Pose(x, y, self.width, self.height, self.angle)

    def is_near(self, other: "Pose") -> bool:
        """Return whether the centers are less than `self.size` apart.

        Args:
            other: A pose in the same coordinates.
        """
        return math.dist(self[:2], other[:2]) < self.size

    def clamp_to_frame(self, shape: tuple[int, ...]) -> "Pose":
        """Return a copy whose center is inside the frame.

        Args:
            shape: Frame shape, (H, W, ...).
        """
        return self.move_to(min(max(self.x, 0), shape[1]), min(max(self.y, 0), shape[0]))

    def compute_overhang(self, shape: tuple[int, ...]) -> Float64Array:
        """Return (2,) the fractions of `box`'s width and height beyond the frame, negative at left and top.

        Overhangs on opposite sides cancel, as they do in their effect on the measured center.

        Args:
            shape: Frame shape, (H, W, ...).
        """
        corner, size = np.reshape(self.box, (2, 2))
        return np.asarray((np.maximum(corner + size - shape[1::-1], 0) + np.minimum(corner, 0)) / size)

    def scale_and_rotate(self, width_factor: float, height_factor: float, rotation: float = 0.0) -> "Pose":
        """Return a copy that is scaled and rotated about its center.

        Args:
            width_factor: Multiplies the width.
            height_factor: Multiplies the height.
            rotation: Added to the angle, in radians.
        """
        return Pose(
            self.x, self.y, self.width * width_factor, self.height * height_factor, self.angle + rotation
        )


@dataclass(frozen=True)
class WindowLayout:
    """Geometry of a square window with the target at its center.

    Attributes:
        side: Width and height of the window, in window pixels.
        target_size: Width and height of the target, in window pixels.
    """

    side: int
    target_size: tuple[float, float]

    @classmethod
    def from_target_side(cls, side: int, target_side: float, stretch: float) -> "WindowLayout":
        """Return the layout in which the target has an area of `target_side ** 2`.

        Args:
            side: Side of the window, in window pixels.
            target_side: Geometric mean of the target's width and height, in window pixels.
            stretch: Square root of the target's aspect ratio in the window.
        """
        return cls(side, (target_side * stretch, target_side / stretch))

    def compute_matrix(self, pose: Pose) -> Float64Array:
        """Return the (2, 3) affine transform from window (column, row, 1) to frame (x, y).

        Args:
            pose: The pose on which the window is centered.
        """
        scale_x = pose.width / self.target_size[0]
        scale_y = pose.height / self.target_size[1]
        cos, sin = math.cos(pose.angle), math.sin(pose.angle)
        center = (self.side - 1) / 2
        xx, xy = scale_x * cos, -scale_y * sin
        yx, yy = scale_x * sin, scale_y * cos
        return np.array([[xx, xy, pose.x - (xx + xy) * center], [yx, yy, pose.y - (yx + yy) * center]])

    def sample_window(self, frame: UInt8Array, pose: Pose) -> UInt8Array:
        """Return the (side, side, 3) window. Border pixels are replicated outside the frame.

        Args:
            frame: (H, W, 3) uint8 RGB.
            pose: The pose on which the window is centered.
        """
        target_width, target_height = self.target_size
        if max(pose.width / target_width, pose.height / target_height) < MIN_SUPERSAMPLING_SPACING:
            return self._warp_frame(frame, pose, cv2.INTER_LINEAR)
        doubled_layout = WindowLayout(2 * self.side, (2 * target_width, 2 * target_height))
        supersampled = doubled_layout._warp_frame(frame, pose, cv2.INTER_NEAREST)
        return np.asarray(cv2.resize(supersampled, (self.side, self.side), interpolation=cv2.INTER_AREA))

    def _warp_frame(self, frame: UInt8Array, pose: Pose, interpolation: int) -> UInt8Array:
        # OpenCV has integer coordinates at pixel centers.
        matrix = self.compute_matrix(pose.move_to(pose.x - 0.5, pose.y - 0.5))
        flags = interpolation | cv2.WARP_INVERSE_MAP
        size = self.side, self.side
        return np.asarray(cv2.warpAffine(frame, matrix, size, flags=flags, borderMode=cv2.BORDER_REPLICATE))
