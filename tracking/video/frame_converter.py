"""Conversion of decoded frames to upright sRGB arrays with square pixels."""

import threading

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

from segmentation.base.arrays import UInt8Array
from segmentation.image.display import DisplaySettings
from tracking.video.gray_contrast import render_gray_frame
from tracking.video.tone_mapping import HDR_TRANSFER_FUNCTIONS, tone_map_to_srgb
from tracking.video.yuv import (
    BT470BG,
    BT601,
    BT709,
    LIMITED_RANGE,
    convert_to_yuv,
    get_planes,
    get_reformatter,
)

# FFmpeg's AVCOL_SPC_UNSPECIFIED.
COLORSPACE_UNSPECIFIED = 2
# `cv2.flip` codes by (is mirrored horizontally, is mirrored vertically).
FLIP_CODES = {(True, False): 1, (False, True): 0, (True, True): -1}


class FrameConverter:
    """Converts every frame to the size of the first, so that coordinates are valid in the whole video.

    Args:
        first_frame: Determines the size, the orientation and the default YUV matrix.
        pixel_aspect_ratio: Width of a stored pixel divided by its height.
        gray_display: The contrast of a grey video with more than 8 bits, and otherwise None.

    Attributes:
        shape: (height, width) of the converted frames, in pixels.
    """

    def __init__(
        self,
        first_frame: av.VideoFrame,
        pixel_aspect_ratio: float,
        gray_display: DisplaySettings | None = None,
    ) -> None:
        self._gray_display = gray_display
        # Only upscale, since downscaling would lose detail.
        self._width = round(first_frame.width * max(pixel_aspect_ratio, 1))
        self._height = round(first_frame.height / min(pixel_aspect_ratio, 1))
        matrix = first_frame.side_data.get("DISPLAYMATRIX")
        # The display matrix is 3 x 3, row-major; [[a, b], [c, d]] is its linear part.
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist() if matrix else (1, 0, 0, 0, 1)
        self._is_transposed = abs(b) > abs(a)
        self._flip_code = FLIP_CODES.get((c < 0, b < 0) if self._is_transposed else (a < 0, d < 0))
        self.shape = (self._width, self._height) if self._is_transposed else (self._height, self._width)
        # Players assume BT.709 for high-definition video with an unspecified color space.
        is_high_definition = first_frame.width >= 1280 or first_frame.height > 576
        is_unspecified = first_frame.colorspace == COLORSPACE_UNSPECIFIED
        self._source_colorspace = Colorspace.ITU709 if is_unspecified and is_high_definition else None
        is_standard_definition = is_unspecified and not is_high_definition
        self._colorspace = (
            BT601 if is_standard_definition or first_frame.colorspace in (BT470BG, BT601) else BT709
        )
        self._thread_local = threading.local()

    def convert_frame(self, frame: av.VideoFrame) -> UInt8Array:
        """Return a new (H, W, 3) uint8 sRGB array. Thread safe.

        Args:
            frame: A decoded frame of any size and pixel format. It is not modified.
        """
        display = self._gray_display
        pixels = render_gray_frame(frame, self._width, self._height, display) if display else None
        if pixels is None:
            pixels = self._convert_to_srgb(frame)
        return self._orient_pixels(pixels)

    def convert_to_yuv420(self, frame: av.VideoFrame) -> av.VideoFrame:
        """Return a new upright, limited-range frame for an encoder. Where possible, RGB is bypassed.

        Args:
            frame: A decoded frame of any size and pixel format. It is not modified.
        """
        height, width = self.shape
        is_direct = (
            frame.format.name.startswith("yuv")
            and frame.colorspace in (self._colorspace, COLORSPACE_UNSPECIFIED, BT470BG)
            and frame.color_trc not in HDR_TRANSFER_FUNCTIONS
            and not (self._gray_display or height % 2 or width % 2)
        )
        if not is_direct:
            return convert_to_yuv(self.convert_frame(frame), colorspace=self._colorspace)
        is_unchanged = (frame.format.name, frame.width, frame.height) == (
            "yuv420p",
            self._width,
            self._height,
        )
        if not is_unchanged or frame.color_range == ColorRange.JPEG:
            frame = get_reformatter().reformat(
                frame, self._width, self._height, "yuv420p", dst_color_range=LIMITED_RANGE
            )
        result = av.VideoFrame(width, height, "yuv420p")
        for source, destination in zip(get_planes(frame), get_planes(result), strict=True):
            destination[:] = self._orient_pixels(source)
        result.colorspace = self._colorspace
        return result

    def _orient_pixels(self, pixels: UInt8Array) -> UInt8Array:
        if self._is_transposed:
            pixels = np.asarray(cv2.transpose(pixels), np.uint8)
        if self._flip_code is not None:
            pixels = np.asarray(cv2.flip(pixels, self._flip_code), np.uint8)
        return pixels

    def _convert_to_srgb(self, frame: av.VideoFrame) -> UInt8Array:
        if not hasattr(self._thread_local, "reformatter"):
            self._thread_local.reformatter = VideoReformatter()
        rgb_frame = self._thread_local.reformatter.reformat(
            frame, self._width, self._height, "rgb24", src_colorspace=self._source_colorspace, threads=1
        )
        # `reformat` returns an RGB input itself, whose buffer the decoder may still reference.
        pixels = np.array(rgb_frame.to_ndarray(), order="C", copy=True if rgb_frame is frame else None)
        if frame.color_trc in HDR_TRANSFER_FUNCTIONS:
            tone_map_to_srgb(pixels, frame.color_trc)
        return pixels
