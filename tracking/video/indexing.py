"""The index of a video file: which packets are frames, their presentation order and their times.

Container headers are unreliable, and decoding a long video takes minutes. The frame order is therefore
predicted from packet metadata and verified by decoding the first frames. The whole video is decoded
only if that verification fails.
"""

import contextlib
import itertools
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np

from segmentation.base.arrays import Float64Array, IntArray, Mask
from segmentation.base.bands import Monitor
from segmentation.base.errors import InputError
from tracking.video.base import DEFAULT_FRAME_RATE
from tracking.video.container import (
    Packet,
    PacketSignature,
    decode_all_frames,
    demux_packets,
    get_packet_signature,
    open_video_stream,
)

# Number of frames that are decoded to verify the predicted order.
VERIFIED_FRAME_COUNT = 12
# A file counts as truncated if it ends more than this before the duration in its header.
TRUNCATION_TOLERANCE_SECONDS = 0.3


class SeekPoint(NamedTuple):
    """A keyframe, at which decoding can start.

    Attributes:
        frame_index: Index in presentation order.
        packet_index: Index of its packet in file order.
        timestamp: Seek target in the stream's time base, or None if the packet has no timestamp.
    """

    frame_index: int
    packet_index: int
    timestamp: int | None


@dataclass(frozen=True)
class VideoIndex:
    """The data needed to decode any frame of a file by its index.

    Attributes:
        times: (frame_count,) presentation times in seconds, from 0.
        frame_index_by_packet: (packet_count,) frame index, or -1 if the packet is not a displayed frame.
        keyframes: Sorted by frame index. The first entry is the start of the file.
        packet_index_by_signature: Identifies keyframe packets after a seek. Empty if signatures collide.
        is_interlaced: Whether the first frame is interlaced.
        is_truncated: Whether the file ends prematurely.
    """

    times: Float64Array
    frame_index_by_packet: IntArray
    keyframes: list[SeekPoint]
    packet_index_by_signature: dict[PacketSignature, int]
    is_interlaced: bool
    is_truncated: bool


@dataclass(frozen=True)
class _PacketTable:
    """Metadata of the video packets in file order. Times are in `time_base` units, and NaN if missing.

    Attributes:
        presentation_timestamps: (packet_count,).
        decoding_timestamps: (packet_count,).
        durations: (packet_count,).
        is_displayed: (packet_count,) False for discarded, hidden and truncated packets.
        keyframe_signatures: By packet index.
        time_base: Seconds per timestamp unit.
        nominal_frame_duration: Seconds per frame at the rate that FFmpeg estimates.
        is_truncated: Whether the file ends prematurely.
        complete_packet_count: Number of packets, excluding a truncated last one.
    """

    presentation_timestamps: Float64Array
    decoding_timestamps: Float64Array
    durations: Float64Array
    is_displayed: Mask
    keyframe_signatures: dict[int, PacketSignature]
    time_base: float
    nominal_frame_duration: float
    is_truncated: bool
    complete_packet_count: int


def build_video_index(path: Path, monitor: Monitor) -> VideoIndex:
    """Scan a video file and return its index.

    Args:
        path: The video file.
        monitor: Receives progress and is checked for cancellation.

    Raises:
        InputError: The file has no decodable frame.
    """
    packets = _scan_packets(path, monitor)
    packet_count = len(packets.is_displayed)
    with contextlib.closing(decode_all_frames(path)) as frames:
        complete_frames = (
            frame for frame in frames if frame.pts is not None and frame.pts < packets.complete_packet_count
        )
        first_frames = [
            (frame.pts, frame.interlaced_frame)
            for frame in itertools.islice(complete_frames, VERIFIED_FRAME_COUNT)
        ]
        if not first_frames:
            raise InputError(f"{path}: none of its frames can be decoded")
        decoded_order = [packet_index for packet_index, _ in first_frames]
        is_interlaced = first_frames[0][1]
        order = _predict_frame_order(packets, np.array(decoded_order), is_interlaced=is_interlaced)
        if order is None or order[:VERIFIED_FRAME_COUNT].tolist() != decoded_order:
            for frame in complete_frames:
                decoded_order.append(frame.pts)
                monitor.report_progress(len(decoded_order) / packet_count)
            order = np.array(list(dict.fromkeys(decoded_order)))
    frame_index_by_packet = np.full(packet_count, -1)
    frame_index_by_packet[order] = np.arange(len(order))
    timestamps = np.fmin(packets.presentation_timestamps, packets.decoding_timestamps)
    keyframes = [
        SeekPoint(
            int(frame_index_by_packet[packet_index]),
            packet_index,
            None if np.isnan(timestamps[packet_index]) else int(timestamps[packet_index]),
        )
        for packet_index in packets.keyframe_signatures
        if frame_index_by_packet[packet_index] > 0
    ]
    packet_index_by_signature = {signature: index for index, signature in packets.keyframe_signatures.items()}
    are_signatures_unique = len(packet_index_by_signature) == len(packets.keyframe_signatures)
    return VideoIndex(
        _compute_frame_times(packets, order),
        frame_index_by_packet,
        [SeekPoint(0, 0, None), *sorted(keyframes)],
        packet_index_by_signature if are_signatures_unique else {},
        is_interlaced,
        packets.is_truncated,
    )


def _scan_packets(path: Path, monitor: Monitor) -> _PacketTable:
    container, stream = open_video_stream(path)
    rows: list[tuple[int | None, int | None, int | None, bool]] = []
    keyframe_signatures = {}
    end_seconds = 0.0
    is_last_packet_corrupt = False
    codec_name = stream.cctx.codec.canonical_name
    stream_index = stream.index
    file_size = container.size or 1
    with container:
        for packet in demux_packets(container):
            if packet.pts is not None:
                packet_end_seconds = float((packet.pts + (packet.duration or 0)) * packet.time_base)
                end_seconds = max(end_seconds, packet_end_seconds)
            is_last_packet_corrupt = packet.is_corrupt
            if packet.stream_index != stream_index:
                continue
            if packet.is_keyframe:
                keyframe_signatures[len(rows)] = get_packet_signature(packet)
                monitor.report_progress((packet.pos or 0) / file_size)
            is_displayed = not (packet.is_discard or _is_hidden_frame(packet, codec_name))
            rows.append((packet.pts, packet.dts, packet.duration, is_displayed))
            is_last_video_packet_corrupt = packet.is_corrupt
        if not rows:
            raise InputError(f"{path}: the video stream has no frames")
        presentation_timestamps, decoding_timestamps, durations, display_flags = np.array(rows, float).T
        time_base = float(stream.time_base or 1)
        header_seconds = (container.duration or 0) / av.time_base
        index_exceeds_file = any((entry.pos or 0) >= file_size for entry in stream.index_entries[-1:])
        ends_early = not stream.frames and 0 < end_seconds < header_seconds - TRUNCATION_TOLERANCE_SECONDS
        nominal_frame_duration = 1 / float(stream.guessed_rate or DEFAULT_FRAME_RATE)
    complete_packet_count = len(rows) - is_last_video_packet_corrupt
    display_flags[complete_packet_count:] = False
    return _PacketTable(
        presentation_timestamps,
        decoding_timestamps,
        durations,
        display_flags > 0,
        keyframe_signatures,
        time_base,
        nominal_frame_duration,
        bool(is_last_packet_corrupt or is_last_video_packet_corrupt or index_exceeds_file or ends_early),
        complete_packet_count,
    )


def _is_hidden_frame(packet: Packet, codec_name: str) -> bool:
    """VP8 and VP9 can store a reference-only frame, which a flag in its first byte identifies."""
    if codec_name not in ("vp8", "vp9"):
        return False
    data = memoryview(packet)
    if codec_name == "vp8":
        return not data[0] & 0x10
    is_superframe = data[-1] & 0xE0 == 0xC0
    flags = data[0] << (data[0] & 0x30 == 0x30)  # Profile 3 has a reserved bit before the flags.
    show_existing_frame = flags & 0x08
    show_frame = flags & 0x02
    return not (is_superframe or show_existing_frame or show_frame)


def _predict_frame_order(
    packets: _PacketTable, first_packet_indices: IntArray, *, is_interlaced: bool
) -> IntArray | None:
    """Return the frames' packet indices in presentation order, or None if the timestamps are ambiguous.

    `first_packet_indices` holds the packet indices of the first decoded frames.
    """
    timestamps = packets.presentation_timestamps
    is_frame = packets.is_displayed.copy()
    if is_interlaced and len(first_packet_indices) > 1:
        is_field = packets.durations < 0.75 * np.median(np.diff(timestamps[first_packet_indices]))
        is_field[: first_packet_indices.min()] = False
        is_frame &= ~(is_field & (np.cumsum(is_field) % 2 == 0))
    # A recording that starts between keyframes begins with undecodable packets.
    is_frame[: first_packet_indices.min()] = False
    packet_indices = np.flatnonzero(is_frame & ~(timestamps < timestamps[first_packet_indices[0]]))
    order = packet_indices[np.argsort(timestamps[packet_indices])]
    return order if _is_single_recording(packets) and (np.diff(timestamps[order]) > 0).all() else None


def _is_single_recording(packets: _PacketTable) -> bool:
    """Decoding timestamps decrease where recordings have been concatenated."""
    return not (np.diff(packets.decoding_timestamps) < 0).any()


def _compute_frame_times(packets: _PacketTable, order: IntArray) -> Float64Array:
    """Return seconds from the first frame. An invalid interval is replaced by the median valid one."""
    timestamps = packets.presentation_timestamps[order]
    if _is_single_recording(packets):  # AVI stores its timestamps in decoding order.
        timestamps = np.sort(timestamps)
    intervals = np.diff(timestamps)
    is_valid = intervals > 0
    default_interval = (
        np.median(intervals[is_valid])
        if is_valid.any()
        else packets.nominal_frame_duration / packets.time_base
    )
    return np.asarray(np.cumsum([0, *np.where(is_valid, intervals, default_interval)]) * packets.time_base)
