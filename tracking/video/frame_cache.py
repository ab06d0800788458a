"""Cache of the decoded frames near the last requested one, since video decodes only forward."""

import enum
import threading
from collections.abc import Callable

import av

from segmentation.base.bands import Monitor
from tracking.video.decoder import FrameDecoder

# A request at most this many frames before the previous one is treated as backward stepping.
MAX_BACKWARD_STEP = 3
# A request more than this many frames from the previous one is treated as a seek.
SEEK_DISTANCE_THRESHOLD = 16
# Number of frames, up to its target, that a seek caches. They serve backward steps until prefetching ends.
SEEK_CACHED_FRAME_COUNT = 8
# Multiplies the distance of later frames in the eviction order, since they are cheap to decode again.
FORWARD_EVICTION_WEIGHT = 8


class _Direction(enum.Enum):
    """Each direction has its own decoder and lock, so that neither blocks the other."""

    FORWARD = enum.auto()
    BACKWARD = enum.auto()


class FrameCache:
    """Thread-safe frame cache. A cache hit does not block, even while another thread is decoding.

    Args:
        create_decoder: Factory for the decoders, called on first use of each direction.
        capacity: Maximum number of cached frames.
    """

    def __init__(self, create_decoder: Callable[[], FrameDecoder], capacity: int) -> None:
        self._create_decoder = create_decoder
        self._capacity = capacity
        self._frames: dict[int, av.VideoFrame] = {}
        self._frames_lock = threading.Lock()
        self._decoders: dict[_Direction, FrameDecoder] = {}
        self._decoder_locks = {direction: threading.Lock() for direction in _Direction}
        self._last_requested_index = 0

    def get_frame(self, frame_index: int, monitor: Monitor) -> av.VideoFrame:
        """Return a frame in the decoder's pixel format, decoding it on a cache miss.

        Args:
            frame_index: Index of the frame in presentation order.
            monitor: Checked for cancellation.
        """
        offset = frame_index - self._last_requested_index
        self._last_requested_index = frame_index
        if (frame := self._frames.get(frame_index)) is not None:
            return frame
        if -MAX_BACKWARD_STEP <= offset < 0:
            return self._decode_range(frame_index, self._capacity // 2, _Direction.BACKWARD, monitor)
        is_seek = abs(offset) > SEEK_DISTANCE_THRESHOLD
        max_frame_count = min(SEEK_CACHED_FRAME_COUNT, self._capacity // 2) if is_seek else 1
        return self._decode_range(frame_index, max_frame_count, _Direction.FORWARD, monitor)

    def prefetch_frames(self, frame_index: int, frame_count: int, monitor: Monitor) -> None:
        """Cache a few frames after the current one and many before it.

        Args:
            frame_index: Index of the current frame.
            frame_count: Number of frames in the video.
            monitor: Checked for cancellation.
        """
        half_capacity = self._capacity // 2
        self._last_requested_index = frame_index
        for later_index in range(frame_index + 1, min(frame_index + 1 + half_capacity // 16, frame_count)):
            self._decode_range(later_index, 1, _Direction.FORWARD, monitor)
        for earlier_index in range(frame_index - 1, max(frame_index - 3 * half_capacity // 4, 0), -1):
            self._decode_range(earlier_index, half_capacity, _Direction.BACKWARD, monitor)

    def close(self) -> None:
        """Close the decoders and clear the cache."""
        for direction, lock in self._decoder_locks.items():
            with lock:
                if decoder := self._decoders.pop(direction, None):
                    decoder.close()
        self._frames.clear()

    def _decode_range(
        self, last_index: int, max_frame_count: int, direction: _Direction, monitor: Monitor
    ) -> av.VideoFrame:
        """Return frame `last_index`, and cache up to `max_frame_count` frames of its GOP that end with it."""
        with self._decoder_locks[direction]:
            if (frame := self._frames.get(last_index)) is not None:
                return frame
            if direction not in self._decoders:
                self._decoders[direction] = self._create_decoder()
            decoder = self._decoders[direction]
            first_index = max(last_index - max_frame_count + 1, decoder.find_start_frame_index(last_index))
            for frame_index in range(first_index, last_index):
                self._store_frame(frame_index, decoder.decode_frame(frame_index, monitor))
            frame = decoder.decode_frame(last_index, monitor)
            self._store_frame(last_index, frame)
            return frame

    def _store_frame(self, frame_index: int, frame: av.VideoFrame) -> None:
        with self._frames_lock:
            self._frames[frame_index] = frame
            if len(self._frames) > self._capacity:
                current_index = self._last_requested_index

                def compute_eviction_priority(index: int) -> int:
                    return max(current_index - index, FORWARD_EVICTION_WEIGHT * (index - current_index))

                del self._frames[max(self._frames, key=compute_eviction_priority)]
