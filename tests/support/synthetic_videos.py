"""Generators of small videos with known content."""

from fractions import Fraction

import av
import cv2
import numpy as np
from skimage import data

from tracking.video import sample_video

RED = 220, 30, 40
BLUE = 30, 70, 230
TIME_BASE = Fraction(1, 6000)


def create_background(width=320, height=240, load_image=data.chelsea):
    """Return the image from `load_image()`, resized to (height, width, 3) uint8."""
    return cv2.resize(load_image(), (width, height), interpolation=cv2.INTER_AREA)


def draw_ball(background, center, radius=12, color=RED):
    """Return a copy of `background` with a disk of `radius` pixels and RGB `color` at (x, y) `center`."""
    return sample_video.draw_ball(background, center, radius, color)


def create_ball_mask(center, radius=12, shape=(240, 320)):
    """Return the bool mask, of `shape`, of the disk that `draw_ball` draws."""
    return draw_ball(np.zeros((*shape, 3), np.uint8), center, radius, (255,) * 3)[..., 0] > 127


def compute_ball_box(center, radius=12):
    """Return the (x, y, w, h) bounding box of a disk of `radius` pixels at (x, y) `center`."""
    return center[0] - radius, center[1] - radius, 2 * radius, 2 * radius


def create_moving_ball_frames(frame_count, start=(40, 60), step=(5, 2.5)):
    """Return the frames of a ball that moves over a photo, and its (frame_count, 2) centers.

    Args:
        frame_count: Number of frames.
        start: (x, y) of the first center, in pixels.
        step: (x, y) displacement per frame, in pixels.
    """
    centers = np.add(start, np.outer(np.arange(frame_count), step))
    background = create_background()
    return [draw_ball(background, center) for center in centers], centers


def write_test_video(
    path,
    frames,
    times=None,
    codec="libx264",
    pixel_format="yuv420p",
    configure_stream=None,
    muxer_options=None,
    **codec_options,
):
    """Encode frames to a file and return its path.

    Args:
        path: The output file. Its suffix selects the container format.
        frames: (H, W, 3) uint8 RGB arrays.
        times: Presentation time of each frame in seconds, or None for 25 frames per second.
        codec: Name of the FFmpeg encoder.
        pixel_format: Name of the FFmpeg pixel format.
        configure_stream: Called with the output stream before encoding starts.
        muxer_options: FFmpeg options for the container.
        **codec_options: FFmpeg options for the encoder.
    """
    with av.open(str(path), "w", options=muxer_options) as container:
        stream = container.add_stream(codec, rate=25, options=codec_options)
        stream.cctx.height, stream.cctx.width = frames[0].shape[:2]
        stream.cctx.pix_fmt = pixel_format
        stream.cctx.bit_rate = 0 if codec == "libx264" else 10**6
        if times is not None:
            stream.cctx.time_base = stream.time_base = TIME_BASE
        if configure_stream:
            configure_stream(stream)
        for frame_index, pixels in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
            frame.pts = frame_index if times is None else round(times[frame_index] / TIME_BASE)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def decode_sequentially(path):
    """Return the RGB frames of the video at `path` and their times in seconds, using only PyAV."""
    with av.open(str(path)) as container:
        frames = list(container.decode(video=0))
    return [frame.to_ndarray(format="rgb24") for frame in frames], [frame.time for frame in frames]
