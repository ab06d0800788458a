"""Opening a video container, demuxing its packets and decoding them in file order."""

import contextlib
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any, TypeAlias

import av
from av.container import InputContainer
from av.stream import Disposition
from av.video.stream import VideoStream

from segmentation.base.errors import InputError
from segmentation.io.files import open_input

Packet: TypeAlias = "av.Packet[Any]"
# (byte offset, or presentation timestamp if the offset is unknown; size in bytes).
PacketSignature: TypeAlias = tuple[int | None, int]

# Suffixes of the FFmpeg demuxers that present still images and text files as video, or follow
# playlists to other files.
REJECTED_DEMUXER_SUFFIXES = "image2", "_pipe", "tty", "hls", "dash", "concat"
MAX_FRAME_PIXEL_COUNT = 8192 * 8192


def open_video_stream(path: Path) -> tuple[InputContainer, VideoStream]:
    """Open a container and select its main video stream. The caller closes the container.

    Args:
        path: The video file.

    Raises:
        InputError: The file cannot be read or has no usable video stream.
    """
    with open_input(path), contextlib.ExitStack() as cleanup_on_error:
        try:
            container = av.open(path, options={"protocol_whitelist": "file"})
        except (av.InvalidDataError, av.EOFError):
            raise InputError("the file is not a video, or is damaged or incomplete") from None
        cleanup_on_error.enter_context(container)
        if container.format.name.endswith(REJECTED_DEMUXER_SUFFIXES):
            raise InputError(f"the file is not a video: its format is {container.format.name}")
        video_streams = [
            stream for stream in container.streams.video if not stream.disposition & Disposition.attached_pic
        ]
        if not video_streams:
            raise InputError(
                "the file has no video stream" + (", only audio" if container.streams.audio else "")
            )
        best_stream = container.streams.best("video")
        stream = next((stream for stream in video_streams if stream is best_stream), video_streams[0])
        if stream.cctx is None:
            raise InputError("the video stream cannot be decoded: its codec is not supported")
        if stream.cctx.width * stream.cctx.height > MAX_FRAME_PIXEL_COUNT:
            raise InputError(
                f"frames must have at most {MAX_FRAME_PIXEL_COUNT // 10**6} megapixels, "
                f"got {stream.cctx.width} x {stream.cctx.height}"
            )
        stream.cctx.thread_type = "AUTO"
        cleanup_on_error.pop_all()
        return container, stream


def demux_packets(container: InputContainer, *streams: VideoStream) -> Iterator[Packet]:
    """Yield the non-empty packets in file order, up to the first read error.

    Args:
        container: An open container, read from its current position.
        *streams: The streams to demux. All streams if none is given.
    """
    # PyAV raises IndexError for a stream that first appears in the middle of the file.
    with contextlib.suppress(av.FFmpegError, IndexError):
        yield from (packet for packet in container.demux(*streams) if packet.size)


def decode_packet(stream: VideoStream, packet: "Packet | None", packet_index: int = 0) -> list[av.VideoFrame]:
    """Send one packet to the decoder and return the frames that it completes; none if it is corrupt.

    Timestamps may be missing or duplicated, so they are overwritten with `packet_index`. The `pts` of
    each returned frame is therefore the index of the packet that encodes it.

    Args:
        stream: The stream whose decoder is used.
        packet: The next packet, modified in place. None flushes the decoder.
        packet_index: Index of `packet` among the packets of `stream`, in file order.
    """
    if packet is not None:
        packet.pts = packet.dts = packet_index
    try:
        return stream.cctx.decode(packet)
    except av.FFmpegError:
        return []


def decode_all_frames(path: Path) -> Generator[av.VideoFrame]:
    """Yield every decodable frame in presentation order, with its packet index as `pts`.

    Args:
        path: The video file.
    """
    container, stream = open_video_stream(path)
    with container:
        for packet_index, packet in enumerate(demux_packets(container, stream)):
            yield from decode_packet(stream, packet, packet_index)
        yield from decode_packet(stream, None)


def get_packet_signature(packet: Packet) -> PacketSignature:
    """Return the values that identify a keyframe packet after a seek.

    Args:
        packet: A demuxed packet that has not been passed to `decode_packet`.
    """
    return packet.pts if packet.pos is None else packet.pos, packet.size
