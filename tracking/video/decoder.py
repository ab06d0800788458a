"""Random-access decoding whose results equal those of a sequential decode."""

import bisect
import itertools
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import NamedTuple

import av

from segmentation.base.bands import NULL_MONITOR, Monitor
from segmentation.base.errors import InputError
from tracking.video.container import (
    Packet,
    decode_packet,
    demux_packets,
    get_packet_signature,
    open_video_stream,
)
from tracking.video.indexing import VideoIndex

# Codecs whose non-reference frames can be skipped safely. That does not hold for HEVC's temporal
# layers or for interlaced field pairs.
FRAME_SKIPPING_CODECS = "h264", "mpeg2video"
# A seek costs about as much as decoding this many frames.
SEEK_COST_IN_FRAMES = 8
# Number of keyframes, from the target backwards, that are tried before the file is read from its start.
MAX_SEEK_ATTEMPTS = 3


class _DecodedFrame(NamedTuple):
    frame_index: int
    frame: av.VideoFrame


class FrameDecoder:
    """Decodes frames by index, and seeks only if that is cheaper than decoding forward. Not thread safe.

    Args:
        path: The video file.
        index: The index of that file.
        corrupt_frame_indices: Output; receives the index of each frame that fails to decode.
    """

    def __init__(self, path: Path, index: VideoIndex, corrupt_frame_indices: set[int]) -> None:
        self._path = path
        self._index = index
        self._corrupt_frame_indices = corrupt_frame_indices
        self._container, self._stream = open_video_stream(path)
        self._is_at_file_start = True
        self._can_skip_frames = self._stream.cctx.name in FRAME_SKIPPING_CODECS and not index.is_interlaced
        self._frame_iterator: Iterator[_DecodedFrame] = iter(())
        # The last decoded frame at or before the requested one, and the frame decoded after that.
        self._current: _DecodedFrame | None = None
        self._lookahead: _DecodedFrame | None = None
        self._requested_frame_index = 0
        # Frames before this index may have been skipped, so reading one requires a seek.
        self._first_unskipped_index = 0

    def decode_frame(self, frame_index: int, monitor: Monitor = NULL_MONITOR) -> av.VideoFrame:
        """Return a frame in the decoder's pixel format, or the previous frame if it is corrupt.

        Args:
            frame_index: Index of the frame in presentation order.
            monitor: Checked for cancellation before each decoded frame.

        Raises:
            InputError: No frame at or before `frame_index` can be decoded.
        """
        self._requested_frame_index = frame_index
        keyframe_index = self._find_keyframe_index(frame_index)
        if self._should_seek(frame_index, keyframe_index):
            self._restart_at_keyframe(keyframe_index)
        while True:
            while self._lookahead is None or self._lookahead.frame_index <= frame_index:
                self._current = self._lookahead or self._current
                self._lookahead = None
                if self._current and self._current.frame_index == frame_index:
                    break
                monitor.check_cancelled()
                if (next_frame := next(self._frame_iterator, None)) is None:
                    break
                self._lookahead = next_frame
            if self._current:
                if self._current.frame_index != frame_index:
                    self._corrupt_frame_indices.add(frame_index)
                return self._current.frame
            if keyframe_index == 0:
                raise InputError(f"{self._path}: frame {frame_index} cannot be decoded")
            # With intra refresh, the decoder outputs nothing until several frames after the keyframe.
            keyframe_index -= 1
            self._restart_at_keyframe(keyframe_index)

    def find_start_frame_index(self, frame_index: int) -> int:
        """Return the frame index of the keyframe at which decoding starts after a seek.

        Args:
            frame_index: Index of the target frame.
        """
        return self._index.keyframes[self._find_keyframe_index(frame_index)].frame_index

    def close(self) -> None:
        """Close the container."""
        self._frame_iterator = iter(())
        self._container.close()

    def _find_keyframe_index(self, frame_index: int) -> int:
        """Return the index into `VideoIndex.keyframes` of the last keyframe at or before `frame_index`."""
        keyframes = self._index.keyframes
        return bisect.bisect_right(keyframes, frame_index, key=lambda keyframe: keyframe.frame_index) - 1

    def _should_seek(self, frame_index: int, keyframe_index: int) -> bool:
        if self._current is None or frame_index < max(self._current.frame_index, self._first_unskipped_index):
            return True
        keyframe = self._index.keyframes[keyframe_index]
        return keyframe.frame_index > self._current.frame_index + SEEK_COST_IN_FRAMES

    def _restart_at_keyframe(self, keyframe_index: int) -> None:
        self._current = self._lookahead = None
        self._frame_iterator = self._decode_from_keyframe(keyframe_index)
        self._first_unskipped_index = 0

    def _decode_from_keyframe(self, keyframe_index: int) -> Generator[_DecodedFrame]:
        keyframe = self._index.keyframes[keyframe_index]
        frame_index_by_packet = self._index.frame_index_by_packet
        indexed_packets = itertools.takewhile(
            lambda indexed_packet: indexed_packet[0] < len(frame_index_by_packet),
            self._demux_from_keyframe(keyframe_index),
        )
        for packet_index, packet in itertools.chain(indexed_packets, [(0, None)]):
            if self._can_skip_frames:
                is_skippable = 0 <= frame_index_by_packet[packet_index] < self._requested_frame_index - 1
                self._stream.cctx.skip_frame = "NONREF" if is_skippable else "DEFAULT"
                if is_skippable:
                    self._first_unskipped_index = self._requested_frame_index
            for frame in decode_packet(self._stream, packet, packet_index):
                if frame.pts is not None and frame_index_by_packet[frame.pts] >= keyframe.frame_index:
                    yield _DecodedFrame(int(frame_index_by_packet[frame.pts]), frame)

    def _demux_from_keyframe(self, keyframe_index: int) -> Iterator[tuple[int, Packet]]:
        """Seeking is inexact, so packets are counted from the first one with a known signature."""
        target_packet_index = self._index.keyframes[keyframe_index].packet_index
        for keyframe in self._index.keyframes[keyframe_index:0:-1][:MAX_SEEK_ATTEMPTS]:
            if seek_result := self._seek_to_timestamp(keyframe.timestamp):
                packet_index, packets = seek_result
                if packet_index <= target_packet_index:
                    skip_count = target_packet_index - packet_index
                    return itertools.islice(enumerate(packets, packet_index), skip_count, None)
        if not self._is_at_file_start:
            self._container.close()
            self._container, self._stream = open_video_stream(self._path)
        self._is_at_file_start = False
        packets = demux_packets(self._container, self._stream)
        return itertools.islice(enumerate(packets), target_packet_index, None)

    def _seek_to_timestamp(self, timestamp: int | None) -> tuple[int, Iterator[Packet]] | None:
        """Return the index of the first identified packet and the packets from it on; None on failure."""
        if timestamp is None or not self._index.packet_index_by_signature:
            return None
        self._is_at_file_start = False
        try:
            self._container.seek(timestamp, stream=self._stream)
        except av.FFmpegError:
            return None
        packets = demux_packets(self._container, self._stream)
        for packet in packets:
            packet_index = self._index.packet_index_by_signature.get(get_packet_signature(packet))
            if packet_index is not None:
                return packet_index, itertools.chain([packet], packets)
        return None
