"""The interface shared by video files, image sequences and TIFF stacks."""

import contextlib
import operator
import threading
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import Self, SupportsIndex

import numpy as np

from segmentation.base.arrays import Float64Array, UInt8Array
from segmentation.base.bands import NULL_MONITOR, Monitor
from segmentation.image.image_data import PixelSize

# Frames per second of a source that specifies no rate.
DEFAULT_FRAME_RATE = 30.0
# Number of frames that an iteration decodes ahead of its consumer.
READ_AHEAD_FRAME_COUNT = 3
CANCEL_POLL_INTERVAL_SECONDS = 0.1


def find_frame_index(times: Float64Array, seconds: float) -> int:
    """Return the index of the frame that is displayed at a time, clamped to the video.

    Args:
        times: (frame_count,) increasing seconds from 0.
        seconds: Time since the first frame.
    """
    return max(int(np.searchsorted(times, seconds + 1e-6, side="right")) - 1, 0)


class Video(ABC):
    """A sequence of frames: (H, W, 3) uint8 sRGB, upright, with square pixels.

    `video[i]` always equals the i-th frame of the iteration, and is thread safe.

    Attributes:
        path: The video file or the directory of images.
        shape: (height, width) of every frame, in pixels.
        has_timing: Whether the source states when its frames were captured. If not, `times` are at a nominal
            rate, and must not be presented as seconds.
        pixel_size: The real size of a pixel, if the source states it.
        has_deep_values: Whether the frames are a stretch of deeper values, or a blend of channels.
    """

    path: Path
    shape: tuple[int, int]
    has_timing = True
    has_deep_values = False
    pixel_size: PixelSize | None = None

    @property
    @abstractmethod
    def times(self) -> Float64Array:
        """(frame_count,) presentation times in seconds, strictly increasing from 0."""

    @property
    def playback_times(self) -> Float64Array:
        """(frame_count,) seconds for playing and tracking: `times`, but accelerated for a time lapse."""
        return self.times

    @property
    def warning(self) -> str | None:
        """A message for the user about a recoverable defect, such as truncation, or None."""
        return None

    @property
    @abstractmethod
    def source_paths(self) -> list[Path]:
        """The files that the frames are read from. No output may overwrite them."""

    @property
    def frame_names(self) -> list[str]:
        """A unique file stem for each frame, for per-frame output files."""
        digit_count = max(len(str(len(self) - 1)), 5)
        return [f"{frame_index:0{digit_count}}" for frame_index in range(len(self))]

    def open_ungrouped(self) -> "Video | None":
        """Return the frames as tracks of format version 1 count them, or None if they are the same."""
        return None

    def is_frame_corrupt(self, frame_index: int) -> bool:
        """Return whether a frame failed to decode and was replaced by the previous frame.

        Args:
            frame_index: Index of a frame that has already been read.
        """
        return False

    @abstractmethod
    def read_frame(self, frame_index: int, monitor: Monitor = NULL_MONITOR) -> UInt8Array:
        """Return one frame as (H, W, 3) uint8, like `video[frame_index]` but cancellable.

        Args:
            frame_index: Index in `range(len(video))`. It is not validated.
            monitor: Checked for cancellation.
        """

    def build_index(self, monitor: Monitor) -> None:  # noqa: B027
        """Index the frames and their times eagerly. Otherwise that happens on first use.

        Args:
            monitor: Receives progress and is checked for cancellation.
        """

    def prefetch_frames(self, frame_index: int, monitor: Monitor) -> None:  # noqa: B027
        """Decode neighboring frames into the cache, so that stepping to them does not block.

        Args:
            frame_index: Index of the current frame.
            monitor: Checked for cancellation.
        """

    def close(self) -> None:  # noqa: B027
        """Release the file handles and the cached frames."""

    def frames(self, frame_indices: range, monitor: Monitor = NULL_MONITOR) -> Generator[UInt8Array]:
        """Yield frames as (H, W, 3) uint8, while a worker thread decodes the following ones.

        Args:
            frame_indices: The frames to read. A negative step reads backwards.
            monitor: Receives progress and is checked for cancellation.

        Raises:
            IndexError: `frame_indices` extends outside `range(len(video))`.
        """
        if frame_indices and not all(0 <= end < len(self) for end in (frame_indices[0], frame_indices[-1])):
            raise IndexError(f"frame_indices must be within {range(len(self))}, got {frame_indices}")
        frame_count = len(frame_indices)
        cancel_event = threading.Event()
        source = self._iterate_frames(frame_indices, Monitor(cancel=cancel_event))
        with contextlib.closing(source), ThreadPoolExecutor(1, thread_name_prefix="decode") as executor:
            futures = deque(executor.submit(next, source) for _ in frame_indices[:READ_AHEAD_FRAME_COUNT])
            try:
                for yielded_count in range(frame_count):
                    monitor.report_progress(yielded_count / frame_count)
                    if yielded_count + READ_AHEAD_FRAME_COUNT < frame_count:
                        futures.append(executor.submit(next, source))
                    while not wait([futures[0]], CANCEL_POLL_INTERVAL_SECONDS).done:
                        monitor.report_progress(yielded_count / frame_count)
                    yield futures.popleft().result()
            finally:
                cancel_event.set()

    def _iterate_frames(self, frame_indices: range, monitor: Monitor) -> Generator[UInt8Array]:
        for frame_index in frame_indices:
            monitor.check_cancelled()
            yield self.read_frame(frame_index, monitor)

    def __bool__(self) -> bool:
        """A video has at least one frame. The default, `len(self) > 0`, would trigger indexing."""
        return True

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, index: SupportsIndex) -> UInt8Array:
        frame_index = operator.index(index)
        # Frame 0 skips the bounds check, which would trigger indexing.
        if frame_index and not -len(self) <= frame_index < len(self):
            raise IndexError(f"frame index must be from {-len(self)} to {len(self) - 1}, got {frame_index}")
        return self.read_frame(frame_index + len(self) if frame_index < 0 else frame_index)

    def __iter__(self) -> Iterator[UInt8Array]:
        return self.frames(range(len(self)))

    def __reversed__(self) -> Iterator[UInt8Array]:
        return self.frames(range(len(self))[::-1])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
