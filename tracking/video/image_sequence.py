"""`Video` implementation for a directory of numbered images."""

import itertools
import re
import statistics
from collections import defaultdict
from pathlib import Path

import numpy as np

from segmentation.base.arrays import Float64Array, IntArray
from segmentation.base.errors import InputError
from segmentation.base.reports import format_count
from segmentation.image.conversion import check_same_size
from segmentation.image.display import DEFAULT_DISPLAY, DisplaySettings
from segmentation.image.image_data import ImageData
from segmentation.io.directory_listing import list_images
from segmentation.io.files import wrap_file_errors
from segmentation.io.image_reading import read_image_data
from segmentation.io.stored_image import finalize_image
from tracking.video.channel_files import group_channel_files
from tracking.video.image_video import ImageVideo

# File numbers that start above this are more likely to be times of day than frame numbers.
MAX_FIRST_FRAME_NUMBER = 9999
_AUXILIARY_IMAGE_PATTERN = re.compile(
    r"(?<![a-z])(masks?|gt|labels?|seg|depth|overlay|thumb[a-z]*|preview)(?![a-z])", re.IGNORECASE
)


class ImageSequence(ImageVideo):
    """The images of a directory, in natural sort order, excluding masks and thumbnails.

    Args:
        path: The directory.
        frame_rate: The nominal frames per second. Image files state no timing.
        display: The channels and their contrast.
        is_grouped: Combine per-channel files into one frame. False gives the frames of version 1 tracks: one
            per file, without JPEG XL files.

    Raises:
        InputError: The directory contains no image, or more than one sequence.
    """

    has_timing = False

    def __init__(
        self,
        path: Path,
        frame_rate: float,
        display: DisplaySettings = DEFAULT_DISPLAY,
        *,
        is_grouped: bool = True,
    ) -> None:
        image_paths = list_images(path, require_nonempty=True)
        self.path = path
        self._frame_rate = frame_rate
        self._is_grouped = is_grouped
        if not is_grouped:
            image_paths = [path for path in image_paths if path.suffix.lower() != ".jxl"] or image_paths
        paths = [
            path for path in image_paths if not _AUXILIARY_IMAGE_PATTERN.search(path.stem)
        ] or image_paths
        groups = group_channel_files(paths) if is_grouped else None
        if groups is None:
            _check_single_sequence(paths)
        self._stems = list(groups) if groups else [path.stem for path in paths]
        self._paths_by_frame = list(groups.values()) if groups else [[path] for path in paths]
        self._excluded_paths = sorted(set(image_paths) - set(paths))
        self._unpaired_paths = sorted(set(paths) - set(self.source_paths))
        time_steps = _compute_time_steps(self._stems)
        self._times = time_steps / frame_rate
        self._missing_frame_count = int(time_steps[-1]) + 1 - len(time_steps)
        super().__init__(display)

    @property
    def times(self) -> Float64Array:
        return self._times

    @property
    def warning(self) -> str | None:
        messages = []
        for paths, reason in (
            (self._excluded_paths, "named as masks or thumbnails"),
            (self._unpaired_paths, "without a file for every channel"),
        ):
            if paths:
                messages.append(
                    f"left out {format_count(len(paths), 'picture')} {reason}, such as {paths[0].name}"
                )
        if self._missing_frame_count:
            count_text = format_count(self._missing_frame_count, "frame")
            messages.append(f"the numbers skip {count_text}, and so do the times")
        if not self._is_grouped:
            messages.append(
                "its saved tracks count each file as a frame, so per-channel files are not combined and "
                "JPEG XL files are left out; to change that, move its file out of the tracks folder"
            )
        return f"{self.path}: {'; '.join(messages)}" if messages else None

    @property
    def source_paths(self) -> list[Path]:
        return list(itertools.chain.from_iterable(self._paths_by_frame))

    @property
    def frame_names(self) -> list[str]:
        is_unique = len({stem.casefold() for stem in self._stems}) == len(self._stems)
        return self._stems if is_unique else super().frame_names

    def open_ungrouped(self) -> "ImageSequence | None":
        has_jpeg_xl = any(path.suffix.lower() == ".jxl" for path in self.source_paths)
        if self._is_grouped and (has_jpeg_xl or len(self._paths_by_frame[0]) > 1):
            return ImageSequence(self.path, self._frame_rate, self._display, is_grouped=False)
        return None

    def read_frame_data(self, frame_index: int) -> ImageData:
        """Return the stored values of one frame. A per-channel file in false color gives its maximum.

        Args:
            frame_index: Index in `range(len(video))`.
        """
        paths = self._paths_by_frame[frame_index]
        images = [read_image_data(path) for path in paths]
        if len(images) == 1:
            return images[0]
        for path, image in zip(paths, images, strict=True):
            with wrap_file_errors(path):
                check_same_size(image.values.shape, images[0].values.shape)
        values = np.dstack([image.values.max(axis=2) for image in images])
        return finalize_image(ImageData(values, images[0].metadata))

    def _get_frame_path(self, frame_index: int) -> Path:
        return self._paths_by_frame[frame_index][0]


def _check_single_sequence(paths: list[Path]) -> None:
    """Reject two name patterns that have the same frame numbers."""
    numbers_by_pattern = defaultdict(list)
    for path in paths:
        numbers_by_pattern[re.sub(r"\d+", "N", path.name.casefold())].append(re.findall(r"\d+", path.stem))
    sequences = sorted(numbers_by_pattern.items(), key=lambda item: item[1])
    for (pattern, numbers), (next_pattern, next_numbers) in itertools.pairwise(sequences):
        if numbers == next_numbers and len(numbers) > 2:
            raise InputError(
                f"{paths[0].parent}: expected one image sequence, got two sequences, {pattern} and "
                f"{next_pattern}; move each to its own folder"
            )


def _compute_time_steps(stems: list[str]) -> IntArray:
    """Return each frame's time in frame intervals, from the file numbers, so a missing file leaves a gap."""
    matches = [re.search(r"(\d{1,15})\D*$", stem) for stem in stems]
    numbers = np.array([int(match[1]) for match in matches if match])
    increments = np.diff(numbers)
    if len(numbers) == len(stems) > 1 and numbers[0] <= MAX_FIRST_FRAME_NUMBER and increments.min() > 0:
        modal_increment = statistics.mode(np.sort(increments))
        is_time_of_day = (numbers % 100 < 60).all() and np.diff(numbers // 100).any()
        if not (is_time_of_day or (increments % modal_increment).any()):
            return np.asarray((numbers - numbers[0]) // modal_increment)
    return np.arange(len(stems))
