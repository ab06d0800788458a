"""`Video` implementation for a container file, decoded by FFmpeg."""

import contextlib
import threading
from collections.abc import Generator
from pathlib import Path

import av
from av.format import Flags

from segmentation.base.arrays import Float64Array, UInt8Array
from segmentation.base.bands import NULL_MONITOR, Monitor
from segmentation.base.errors import InputError
from segmentation.base.reports import format_count
from segmentation.io.files import get_file_stamp
from tracking.video.base import Video
from tracking.video.container import decode_all_frames, open_video_stream
from tracking.video.decoder import FrameDecoder
from tracking.video.frame_cache import FrameCache
from tracking.video.frame_converter import FrameConverter
from tracking.video.gray_contrast import estimate_gray_display
from tracking.video.indexing import VideoIndex, build_video_index

# Frames are cached in the decoder's pixel format, typically half the size of RGB, so both limits
# allow 128 frames at 1080p.
MAX_CACHE_BYTES = 400 * 10**6
MAX_CACHED_FRAME_COUNT = 128


class VideoFile(Video):
    """A video file. The constructor decodes only the first frame; the index is built on first use.

    Args:
        path: The file to read.

    Raises:
        InputError: The file cannot be read or has no decodable frame.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._file_stamp = get_file_stamp(path)
        self._corrupt_frame_indices: set[int] = set()
        container, stream = open_video_stream(path)
        with container:
            pixel_aspect_ratio = float(stream.sample_aspect_ratio or 1)
            # A bare bitstream has no timestamps. FFmpeg assumes 25 fps unless its headers state a rate.
            is_bitstream = container.format.flags & Flags.no_timestamps.value
            self.has_timing = not is_bitstream or bool(stream.cctx.framerate)
        with contextlib.closing(decode_all_frames(path)) as frames:
            if (first_frame := next(frames, None)) is None:
                raise InputError(f"{path}: none of its frames can be decoded")
        self._first_frame = first_frame
        gray_display = estimate_gray_display(path, first_frame)
        self.has_deep_values = gray_display is not None
        self._converter = FrameConverter(first_frame, pixel_aspect_ratio, gray_display)
        self.shape = self._converter.shape
        bytes_per_frame = sum(plane.buffer_size for plane in first_frame.planes)
        self._cache_capacity = min(max(MAX_CACHE_BYTES // bytes_per_frame, 2), MAX_CACHED_FRAME_COUNT)
        self._index: VideoIndex | None = None
        self._index_lock = threading.Lock()
        self._cache = FrameCache(self._create_decoder, self._cache_capacity)

    @property
    def times(self) -> Float64Array:
        return self._get_index().times

    @property
    def warning(self) -> str | None:
        defects = []
        if self._get_index().is_truncated:
            defects.append(f"cut short: it has {format_count(len(self), 'frame')}, to {self.times[-1]:.2f} s")
        if corrupt_indices := self._corrupt_frame_indices.copy():
            count_text = format_count(len(corrupt_indices), "frame")
            defects.append(f"damaged: {count_text}, from frame {min(corrupt_indices)}, cannot be decoded")
        return f"{self.path} is {'; and '.join(defects)}" if defects else None

    @property
    def source_paths(self) -> list[Path]:
        return [self.path]

    def is_frame_corrupt(self, frame_index: int) -> bool:
        """Return whether the decoder replaced a frame by the previous one.

        Args:
            frame_index: Index of a frame that has already been read.
        """
        return frame_index in self._corrupt_frame_indices

    def read_frame(self, frame_index: int, monitor: Monitor = NULL_MONITOR) -> UInt8Array:
        """Return one frame as (H, W, 3) uint8. Frame 0 does not require the index.

        Args:
            frame_index: Index in `range(len(video))`.
            monitor: Checked for cancellation.
        """
        self._check_file_unchanged()
        if frame_index == 0 and self._index is None:
            return self._converter.convert_frame(self._first_frame)
        return self._converter.convert_frame(self._cache.get_frame(frame_index, monitor))

    def build_index(self, monitor: Monitor) -> None:
        """Index the file's packets, unless that is already done.

        Args:
            monitor: Receives progress and is checked for cancellation.
        """
        self._get_index(monitor)

    def prefetch_frames(self, frame_index: int, monitor: Monitor) -> None:
        """Decode neighboring frames into the cache.

        Args:
            frame_index: Index of the current frame.
            monitor: Checked for cancellation.
        """
        self._cache.prefetch_frames(frame_index, len(self), monitor)

    def iterate_yuv_frames(self, frame_indices: range, monitor: Monitor) -> Generator[av.VideoFrame]:
        """Yield new frames for an encoder. See `FrameConverter.convert_to_yuv420`.

        Args:
            frame_indices: The frames to read, within `range(len(video))`.
            monitor: Checked for cancellation.
        """
        with contextlib.closing(self._iterate_decoded_frames(frame_indices, monitor)) as frames:
            yield from map(self._converter.convert_to_yuv420, frames)

    def close(self) -> None:
        """Close the decoders and clear the cache."""
        self._cache.close()

    def _get_index(self, monitor: Monitor = NULL_MONITOR) -> VideoIndex:
        with self._index_lock:
            self._index = self._index or build_video_index(self.path, monitor)
            return self._index

    def _create_decoder(self) -> FrameDecoder:
        self._check_file_unchanged()
        return FrameDecoder(self.path, self._get_index(), self._corrupt_frame_indices)

    def _check_file_unchanged(self) -> None:
        if get_file_stamp(self.path) not in (self._file_stamp, None):
            raise InputError(f"{self.path}: the file has changed since it was opened; open it again")

    def _iterate_frames(self, frame_indices: range, monitor: Monitor) -> Generator[UInt8Array]:
        with contextlib.closing(self._iterate_decoded_frames(frame_indices, monitor)) as frames:
            yield from map(self._converter.convert_frame, frames)

    def _iterate_decoded_frames(self, frame_indices: range, monitor: Monitor) -> Generator[av.VideoFrame]:
        """Uses a separate cache, so that iteration and random access do not force each other to seek."""
        capacity = self._cache_capacity if frame_indices.step < 0 else 1
        with contextlib.closing(FrameCache(self._create_decoder, capacity)) as cache:
            for frame_index in frame_indices:
                self._check_file_unchanged()
                yield cache.get_frame(frame_index, monitor)
