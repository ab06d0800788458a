"""Limited-range YUV frames, as encoders take them."""

import threading

import av
import cv2
import numpy as np
from av.video.reformatter import Colorspace, VideoReformatter

from segmentation.base.arrays import UInt8Array

# Values of FFmpeg's color enumerations.
BT709 = 1
BT470BG = 5
BT601 = 6
LIMITED_RANGE = 1
# The weights of red and blue in luma, by color space.
LUMA_WEIGHTS = {BT709: (0.2126, 0.0722), BT601: (0.299, 0.114)}

_thread_local = threading.local()


def get_reformatter() -> VideoReformatter:
    """Return this thread's reformatter for encoding, which keeps its scaler between frames."""
    if not hasattr(_thread_local, "reformatter"):
        _thread_local.reformatter = VideoReformatter()
    reformatter: VideoReformatter = _thread_local.reformatter
    return reformatter


def convert_to_yuv(
    pixels: UInt8Array, pixel_format: str = "yuv420p", colorspace: int = BT709
) -> av.VideoFrame:
    """Return a new frame. For "yuv420p", an odd last row or column is repeated.

    Args:
        pixels: (H, W, 3) uint8 RGB, or (H, W, 4) RGBA.
        pixel_format: FFmpeg's name of the result's format.
        colorspace: `BT709` or `BT601`.
    """
    height, width, channel_count = pixels.shape
    if pixel_format == "yuv420p" and (height % 2 or width % 2):
        pixels = np.asarray(
            cv2.copyMakeBorder(pixels, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE), np.uint8
        )
    frame = get_reformatter().reformat(
        av.VideoFrame.from_numpy_buffer(
            np.ascontiguousarray(pixels), "rgb24" if channel_count == 3 else "rgba"
        ),
        format=pixel_format,
        dst_colorspace=Colorspace.ITU709 if colorspace == BT709 else Colorspace.ITU601,
        dst_color_range=LIMITED_RANGE,
    )
    frame.colorspace = colorspace
    return frame


def get_planes(frame: av.VideoFrame) -> list[UInt8Array]:
    """Return a writable (h, w) view of each plane.

    Args:
        frame: In a planar 8-bit format.
    """
    return [
        np.frombuffer(memoryview(plane), np.uint8).reshape(plane.height, -1)[:, : plane.width]
        for plane in frame.planes
    ]


def convert_color(rgb: tuple[int, ...], colorspace: int) -> tuple[int, int, int]:
    """Return limited-range Y, U and V.

    Args:
        rgb: Three values from 0 to 255.
        colorspace: `BT709` or `BT601`.
    """
    red, green, blue = (value / 255 for value in rgb)
    red_weight, blue_weight = LUMA_WEIGHTS[colorspace]
    luma = red_weight * red + (1 - red_weight - blue_weight) * green + blue_weight * blue
    return (
        round(16 + 219 * luma),
        round(128 + 112 * (blue - luma) / (1 - blue_weight)),
        round(128 + 112 * (red - luma) / (1 - red_weight)),
    )
