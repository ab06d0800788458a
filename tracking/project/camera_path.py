"""The camera's estimated motion between adjacent frames, as a project stores it."""

from dataclasses import dataclass, fields
from enum import IntEnum, StrEnum
from typing import Any

import numpy as np

from segmentation.base.arrays import Float64Array, UInt8Array
from segmentation.storage.format_checks import check_condition


class CameraMode(StrEnum):
    """How the estimate is used. The values are stored, and are those of `--camera`."""

    AUTO = "auto"
    """Remove motion where there is any. A video without a usable background is assumed to be still."""
    FIXED = "fixed"
    """Estimate nothing."""
    MOVING = "moving"
    """Remove even the smallest motion, and assume nothing."""


class PoseStatus(IntEnum):
    """What is known of the camera's pose in one frame. The values are stored."""

    UNEXAMINED = 0
    MEASURED = 1
    ASSUMED = 2
    """There is no usable background, and no sign of motion."""
    FAILED = 3


class FrameLink(IntEnum):
    """The relation of a frame to the one before. The values are stored."""

    UNEXAMINED = 0
    CONNECTED = 1
    BROKEN = 2


@dataclass(frozen=True, eq=False)
class CameraPath:
    """Relative transforms, so that passes over different ranges and in either direction can be merged.

    Attributes:
        statuses: (N,) uint8 `PoseStatus` values.
        links: (N,) uint8 `FrameLink` values.
        steps: (N, 3, 3) homographies of determinant 1, from each frame's pixels to those of the frame
            before. NaN is the identity, which takes no space in a file.
    """

    statuses: UInt8Array
    links: UInt8Array
    steps: Float64Array

    @classmethod
    def create_empty(cls, frame_count: int) -> "CameraPath":
        """Return a path in which every frame is unexamined.

        Args:
            frame_count: Number of frames in the video.
        """
        statuses, links = np.zeros((2, frame_count), np.uint8)
        return cls(statuses, links, np.full((frame_count, 3, 3), np.nan))

    @classmethod
    def from_columns(cls, columns: dict[str, Any], frame_count: int) -> "CameraPath | None":
        """Validate and return a saved path, or None if there is none.

        Args:
            columns: The arrays of a project file, by name.
            frame_count: Number of frames in the video.
        """
        if "camera_steps" not in columns:
            return None
        path = cls(*(columns[f"camera_{field.name}"] for field in fields(cls)))
        shapes = [column.shape for column in path.columns.values()]
        check_condition(
            shapes == [(frame_count,), (frame_count,), (frame_count, 3, 3)],
            f"the camera columns must have {frame_count} rows, got shapes {shapes}",
        )
        return path

    @property
    def columns(self) -> dict[str, Any]:
        """The (N, ...) arrays, by their names in a project file."""
        return {f"camera_{field.name}": getattr(self, field.name) for field in fields(self)}

    def compute_poses(self, start: int, stop: int) -> Float64Array:
        """Return (stop - start, 3, 3) homographies from each frame to `start`. Links are not checked.

        Args:
            start: Index of the first frame.
            stop: One past the index of the last frame.
        """
        has_step = ~np.isnan(self.steps[start:stop, 0, 0])
        has_step[0] = False
        products = np.concatenate([[np.eye(3)], self.steps[start:stop][has_step]])
        # A parallel prefix product, in log2(N) array operations.
        for exponent in range((len(products) - 1).bit_length()):
            products[2**exponent :] = products[: -(2**exponent)] @ products[2**exponent :]
        return np.asarray(products[np.cumsum(has_step)])
