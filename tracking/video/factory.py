"""Creates the `Video` implementation that matches a path."""

from pathlib import Path

from segmentation.base.errors import InputError
from segmentation.image.display import DEFAULT_DISPLAY, DisplaySettings
from segmentation.io.files import PathLike
from tracking.video.base import DEFAULT_FRAME_RATE, Video
from tracking.video.image_sequence import ImageSequence
from tracking.video.suffixes import STACK_SUFFIXES
from tracking.video.tiff_stack import TiffStack


def open_video(path: PathLike, *, display: DisplaySettings = DEFAULT_DISPLAY) -> Video:
    """Open a video file, a TIFF stack or an image sequence.

    Args:
        path: A video file, a TIFF stack, or a directory of numbered images. See `Video.has_timing`.
        display: The channels and the contrast of a stack or a directory.

    Raises:
        InputError: The file is missing, empty or corrupt, or has no video stream.
    """
    if (path := Path(path)).is_dir():
        return ImageSequence(path, DEFAULT_FRAME_RATE, display)
    if path.suffix.lower() in STACK_SUFFIXES:
        return TiffStack(path, display)
    if display != DEFAULT_DISPLAY:
        raise InputError(f"{path}: channels and contrast can be chosen only for a TIFF stack or a folder")
    # FFmpeg is slow to import, and image sequences do not need it.
    from tracking.video.video_file import VideoFile

    return VideoFile(path)
