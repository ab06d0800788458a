"""Video encoding with a timestamp for each frame."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import BinaryIO

import av
import numpy as np

from segmentation.base.arrays import Float64Array, UInt8Array
from tracking.video.yuv import BT709, LIMITED_RANGE, convert_to_yuv

# Seconds per tick.
TIME_BASE = Fraction(1, 90_000)
# Duration of a video's only frame, in ticks: 1 / 30 s.
SINGLE_FRAME_DURATION = 3000


@dataclass(frozen=True)
class EncodingProfile:
    """A container and a codec, by FFmpeg's names, with the codec's settings."""

    container: str
    codec: str
    pixel_format: str
    options: Mapping[str, str]


# Disabling the look-ahead keeps memory use and cancellation latency low.
H264 = EncodingProfile(
    "mp4",
    "libx264",
    "yuv420p",
    {"preset": "veryfast", "crf": "19", "x264-params": "keyint=60:rc-lookahead=0:sync-lookahead=0"},
)
VP9_WITH_ALPHA = EncodingProfile(
    "webm",
    "libvpx-vp9",
    "yuva420p",
    {"crf": "18", "b": "0", "deadline": "realtime", "cpu-used": "6", "row-mt": "1", "lag-in-frames": "0"},
)
PRORES_4444 = EncodingProfile("mov", "prores_ks", "yuva444p10le", {"profile": "4444"})


def encode_video(
    stream: BinaryIO, frames: Iterable[UInt8Array], times: Float64Array, profile: EncodingProfile = H264
) -> None:
    """Encode RGB frames. H.264 requires even dimensions, so there an odd last row or column is repeated.

    Args:
        stream: Seekable binary output.
        frames: N arrays of (H, W, 3) uint8 RGB, or (H, W, 4) RGBA for a profile with alpha.
        times: (N,) increasing timestamps, in seconds. The first becomes 0.
        profile: The container and the codec.
    """
    encode_frames(stream, (convert_to_yuv(pixels, profile.pixel_format) for pixels in frames), times, profile)


def encode_frames(
    stream: BinaryIO, frames: Iterable[av.VideoFrame], times: Float64Array, profile: EncodingProfile = H264
) -> None:
    """Encode limited-range YUV frames.

    Args:
        stream: Seekable binary output.
        frames: N frames in the profile's pixel format. The first determines the size and the YUV matrix.
        times: (N,) increasing timestamps, in seconds. The first becomes 0.
        profile: The container and the codec.
    """
    ticks = np.rint((times - times[0]) / float(TIME_BASE)).astype(int)
    durations = np.diff(ticks, append=2 * ticks[-1] - ticks[-2] if len(ticks) > 1 else SINGLE_FRAME_DURATION)
    durations_by_tick = dict(zip(ticks.tolist(), durations.tolist(), strict=True))
    with av.open(stream, "w", format=profile.container) as container:
        frame_rate = (1 / (TIME_BASE * max(int(np.median(durations)), 1))).limit_denominator(1001)
        video = container.add_stream(profile.codec, frame_rate, dict(profile.options), time_base=TIME_BASE)
        assert isinstance(video, av.VideoStream)
        codec = video.cctx
        codec.pix_fmt = profile.pixel_format
        codec.time_base = TIME_BASE
        codec.thread_type = "AUTO"
        codec.color_primaries = codec.color_trc = BT709
        codec.color_range = LIMITED_RANGE

        def encode_frame(frame: av.VideoFrame | None) -> None:
            for packet in video.encode(frame):
                packet.duration = durations_by_tick[packet.pts or 0]
                container.mux(packet)

        for tick, frame in zip(ticks.tolist(), frames, strict=True):
            if not codec.is_open:
                codec.width, codec.height, codec.colorspace = frame.width, frame.height, frame.colorspace
            frame.pts = tick
            frame.time_base = TIME_BASE
            encode_frame(frame)
        encode_frame(None)  # Flushes the encoder.
