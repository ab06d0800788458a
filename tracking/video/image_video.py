"""The base class of videos whose frames are images with stored values."""

import contextlib
from abc import abstractmethod
from pathlib import Path

from segmentation.base.arrays import UInt8Array
from segmentation.base.bands import NULL_MONITOR, Monitor
from segmentation.base.errors import InputError
from segmentation.image.conversion import check_same_size, convert_to_uint8
from segmentation.image.display import DisplaySettings, render_image
from segmentation.image.image_data import ImageData
from segmentation.io.files import wrap_file_errors
from tracking.video.base import Video


class ImageVideo(Video):
    """Renders all frames with the same contrast limits, so that a value has one brightness throughout.

    A subclass calls this constructor last, when `times` and `read_frame_data` work.

    Args:
        display: The channels and their contrast. Missing limits come from the first and the middle frame.
    """

    def __init__(self, display: DisplaySettings) -> None:
        first = self.read_frame_data(0)
        self.shape = first.values.shape[0], first.values.shape[1]
        self.pixel_size = first.metadata.pixel_size
        self._value_layout = first.layout
        self._display = self._shared_display = display
        with wrap_file_errors(self._get_frame_path(0)):
            display.get_channels(first)
        self.has_deep_values = not first.is_ordinary
        if self.has_deep_values:
            samples = [first]
            with contextlib.suppress(InputError):  # It is reported when that frame is read.
                samples.append(self.read_frame_data(len(self) // 2))
            self._shared_display = display.with_shared_limits(samples)

    @abstractmethod
    def read_frame_data(self, frame_index: int) -> ImageData:
        """Return the stored values of one frame, with all its channels. Thread safe.

        Args:
            frame_index: Index in `range(len(video))`.
        """

    def read_frame(self, frame_index: int, monitor: Monitor = NULL_MONITOR) -> UInt8Array:
        """Read one frame as (H, W, 3) uint8.

        Args:
            frame_index: Index in `range(len(video))`.
            monitor: Unused, since reading one image cannot be interrupted.

        Raises:
            InputError: The frame cannot be read, or its size differs from that of the first.
        """
        image = self.read_frame_data(frame_index)
        is_like_first = image.layout == self._value_layout
        with wrap_file_errors(self._get_frame_path(frame_index)):
            check_same_size(image.values.shape, self.shape)
            pixels = render_image(image, self._shared_display if is_like_first else self._display)
        return convert_to_uint8(pixels)

    def _get_frame_path(self, frame_index: int) -> Path:
        """Return the file that error messages about a frame name."""
        return self.path
