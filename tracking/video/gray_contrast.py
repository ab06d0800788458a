"""Contrast of grey video with more than 8 bits, which scientific and thermal cameras fill only in part."""

import contextlib
import itertools
import re
from pathlib import Path

import av
import cv2
import numpy as np
from av.video.plane import VideoPlane
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray

from segmentation.base.arrays import UInt8Array
from segmentation.image.conversion import convert_to_uint8
from segmentation.image.display import DEFAULT_DISPLAY, DisplaySettings, render_image
from segmentation.image.image_data import ImageData
from tracking.video.container import open_video_stream
from tracking.video.tone_mapping import HDR_TRANSFER_FUNCTIONS

# Some decoders, such as that of H.264, return grey as planar YUV with neutral chroma.
DEEP_YUV_FORMAT_PATTERN = re.compile(r"yuv4\d\dp\d+le")


def estimate_gray_display(path: Path, first_frame: av.VideoFrame) -> DisplaySettings | None:
    """Return contrast limits for all frames, or None unless the video is deep grey and needs a stretch.

    Args:
        path: The video file.
        first_frame: Its first frame.
    """
    images = [_convert_to_gray(first_frame)]
    if images[0] is None:
        return None
    container, stream = open_video_stream(path)
    with container, contextlib.suppress(av.FFmpegError):
        # The first frame may be blank, so one from the middle is included.
        container.seek((container.start_time or 0) + (container.duration or 0) // 2)
        images += map(_convert_to_gray, itertools.islice(container.decode(stream), 1))
    gray_images = [image for image in images if image]
    display = DEFAULT_DISPLAY.with_shared_limits(gray_images)
    is_stretched = display.limits[0] != (0, gray_images[0].full_scale)
    return display if is_stretched and len(gray_images) == len(images) else None


def render_gray_frame(
    frame: av.VideoFrame, width: int, height: int, display: DisplaySettings
) -> UInt8Array | None:
    """Return a new (height, width, 3) uint8 array, or None if the frame is not deep grey.

    Args:
        frame: A decoded frame.
        width: The output width, in pixels.
        height: The output height, in pixels.
        display: The result of `estimate_gray_display`.
    """
    if image := _convert_to_gray(frame):
        return np.asarray(
            cv2.resize(convert_to_uint8(render_image(image, display)), (width, height)), np.uint8
        )
    return None


def _convert_to_gray(frame: av.VideoFrame) -> ImageData | None:
    bit_depth = frame.format.components[0].bits
    if bit_depth <= 8 or frame.color_trc in HDR_TRANSFER_FUNCTIONS:
        return None
    if frame.format.name.startswith("gray"):
        # A frame's own reformatter is not thread safe, and cached frames are shared.
        return ImageData(np.atleast_3d(VideoReformatter().reformat(frame, format="gray16le").to_ndarray()))
    if DEEP_YUV_FORMAT_PATTERN.fullmatch(frame.format.name):
        luma, *chroma = map(_get_plane_values, frame.planes)
        if all((values == 2 ** (bit_depth - 1)).all() for values in chroma):
            return ImageData(np.atleast_3d(luma), bit_depth=bit_depth)
    return None


def _get_plane_values(plane: VideoPlane) -> NDArray[np.uint16]:
    return np.ndarray((plane.height, plane.width), "<u2", memoryview(plane), strides=(plane.line_size, 2))
