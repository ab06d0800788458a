"""`Tracker` and `MultiTracker`: the boxes of one or several targets in each frame."""

from collections.abc import Iterable

from numpy.typing import ArrayLike

from segmentation.base.errors import InputError
from segmentation.image.conversion import check_same_size, convert_to_rgb, convert_to_uint8
from tracking.box_tracker.joint_tracker import JointTracker
from tracking.box_tracker.search_result import SearchResult
from tracking.box_tracker.state import State
from tracking.project.boxes import validate_box


class MultiTracker:
    """Tracks several targets jointly, forward or backward, so that each keeps its identity.

    Args:
        frame: (H, W, 3) RGB or (H, W) grayscale. Every later frame must have the same size.
        boxes: (N, 4) x, y, width and height of each target, in pixels. A box may extend past the frame.
        color_only: As for `Tracker`.
        time: Timestamp of `frame`, in seconds.

    Attributes:
        states: The N results for the latest frame, in the order of `boxes`.
    """

    def __init__(
        self,
        frame: ArrayLike,
        boxes: Iterable[ArrayLike],
        *,
        color_only: bool = False,
        time: float | None = None,
    ) -> None:
        pixels = convert_to_uint8(convert_to_rgb(frame))
        self._frame_shape = pixels.shape
        if not isinstance(boxes, Iterable):
            raise InputError(f"boxes must be a list of boxes (x, y, width, height), got {boxes!r}")
        rectangles = [validate_box(box, pixels.shape) for box in boxes]
        if not rectangles:
            raise InputError("boxes must hold at least one box (x, y, width, height), got none")
        self._joint_tracker = JointTracker(color_only=color_only)
        self._joint_tracker.update_targets(pixels, time)
        self.states = [State(box, 1.0) for box in rectangles]
        self._joint_tracker.start_targets(dict(enumerate(self.states)))

    def update(self, frame: ArrayLike, time: float | None = None) -> list[State]:
        """Locate the targets in the next frame, and return one `State` per box.

        Args:
            frame: (H, W, 3) RGB or (H, W) grayscale, of the first frame's size.
            time: Timestamp of `frame`, in seconds. Without timestamps, frames are assumed evenly spaced.

        Raises:
            InputError: `frame` has another size, or `time` is not finite.
        """
        pixels = convert_to_uint8(convert_to_rgb(frame))
        check_same_size(pixels.shape, self._frame_shape)
        states = self._joint_tracker.update_targets(pixels, time)
        self.states = [states[index] for index in range(len(states))]
        return self.states

    def get_search_result(self, index: int) -> SearchResult:
        """Return a target's back-projection, weight image and Mean Shift steps in the latest frame.

        Args:
            index: Index into `boxes`.
        """
        return self._joint_tracker.defer_search_results()[index]


class Tracker:
    """Tracks one target from frame to frame, forward or backward, by back-projection and Mean Shift.

    Args:
        frame: (H, W, 3) RGB or (H, W) grayscale. Every later frame must have the same size.
        box: The target's x, y, width and height, in pixels. It may extend past the frame's edges.
        color_only: Omit the correlation filters. This is faster, and suits a target with a unique color.
        time: Timestamp of `frame`, in seconds.
    """

    def __init__(
        self, frame: ArrayLike, box: ArrayLike, *, color_only: bool = False, time: float | None = None
    ) -> None:
        self._tracker = MultiTracker(frame, [box], color_only=color_only, time=time)

    @property
    def state(self) -> State:
        """The result for the latest frame."""
        return self._tracker.states[0]

    @property
    def sight(self) -> SearchResult:
        """The back-projection, weight image and Mean Shift steps in the latest frame."""
        return self._tracker.get_search_result(0)

    def update(self, frame: ArrayLike, time: float | None = None) -> State:
        """Locate the target in the next frame.

        Args:
            frame: (H, W, 3) RGB or (H, W) grayscale, of the first frame's size.
            time: Timestamp of `frame`, in seconds. Without timestamps, frames are assumed evenly spaced.

        Raises:
            InputError: `frame` has another size, or `time` is not finite.
        """
        return self._tracker.update(frame, time)[0]
