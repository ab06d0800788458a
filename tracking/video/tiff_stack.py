"""`Video` implementation for a TIFF stack."""

import contextlib
import threading
import weakref
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from segmentation.base.arrays import Float64Array
from segmentation.base.errors import InputError
from segmentation.image.display import DEFAULT_DISPLAY, DisplaySettings
from segmentation.image.image_data import ImageData
from segmentation.io.files import get_file_stamp, open_input, wrap_file_errors
from segmentation.io.tiff_decoding import TiffDecoder
from segmentation.io.tiff_layout import TIFF_SIGNATURES, TiffLayout
from segmentation.io.tiff_metadata import read_frame_times
from tracking.video.base import DEFAULT_FRAME_RATE
from tracking.video.image_video import ImageVideo

# Stacks with a lower frame rate are time lapses, which are played and tracked at `DEFAULT_FRAME_RATE`.
MIN_PLAYBACK_RATE = 5.0


class TiffStack(ImageVideo):
    """The time points of a TIFF file, or its pages if it has no time axis. Frames are decoded on demand.

    Args:
        path: The file.
        display: The channels and their contrast.

    Raises:
        InputError: The file cannot be read, or has only one frame.
    """

    def __init__(self, path: Path, display: DisplaySettings = DEFAULT_DISPLAY) -> None:
        self.path = path
        self._file_stamp = get_file_stamp(path)
        self._lock = threading.Lock()
        self._open_files = contextlib.ExitStack()
        weakref.finalize(self, self._open_files.close)
        self._decoder: TiffDecoder | None = None
        try:
            self._read_header()
            super().__init__(display)
        finally:
            self.close()

    @property
    def times(self) -> Float64Array:
        return self._times

    @property
    def playback_times(self) -> Float64Array:
        mean_interval = self._times[-1] / (len(self._times) - 1)
        is_time_lapse = mean_interval > 1 / MIN_PLAYBACK_RATE
        return self._times / (mean_interval * DEFAULT_FRAME_RATE) if is_time_lapse else self._times

    @property
    def warning(self) -> str | None:
        messages = []
        if (slice_count := len(self._pages_by_frame[0])) > 1:
            messages.append(f"each frame is the maximum projection of {slice_count} slices")
        if self._has_other_series:
            messages.append("it holds several images, of which only the first time series is read")
        return f"{self.path}: {'; '.join(messages)}" if messages else None

    @property
    def source_paths(self) -> list[Path]:
        return [self.path]

    def read_frame_data(self, frame_index: int) -> ImageData:
        """Return the stored values of one time point: the maximum over its slices, if it has several.

        Args:
            frame_index: Index in `range(len(video))`.
        """
        first_page, *other_pages = self._pages_by_frame[frame_index]
        with self._acquire_decoder() as decoder:
            image = decoder.decode_page(first_page)
            for page in other_pages:
                image = replace(image, values=np.fmax(image.values, decoder.decode_page(page).values))
        return image

    def close(self) -> None:
        """Close the file. Reading a frame opens it again."""
        with self._lock:
            self._open_files.close()
            self._decoder = None

    def _read_header(self) -> None:
        with self._acquire_decoder() as decoder:
            pages_by_time = _group_pages_by_time(decoder.layout)
            if len(pages_by_time) < 2:
                if (
                    image_count := (decoder.tiff.imagej_metadata or {}).get("images", 1)
                ) > decoder.layout.plane_count:
                    raise InputError(f"the file is cut short: it lacks some of its {image_count:,} images")
                raise InputError("the file is not a video: it is a TIFF with only one frame")
            time_indices = sorted(pages_by_time)
            self._pages_by_frame = [pages_by_time[index] for index in time_indices]
            self._has_other_series = sum(map(len, self._pages_by_frame)) < len(decoder.layout.pages)
            first_entry = decoder.layout.pages[self._pages_by_frame[0][0]]
            times = read_frame_times(decoder.tiff, first_entry.series_index, time_indices)
        self.has_timing = times is not None
        self._times = (
            np.array(times) if times else (np.array(time_indices) - time_indices[0]) / DEFAULT_FRAME_RATE
        )

    @contextlib.contextmanager
    def _acquire_decoder(self) -> Iterator[TiffDecoder]:
        if get_file_stamp(self.path) not in (self._file_stamp, None):
            raise InputError(f"{self.path}: the file has changed since it was opened; open it again")
        with self._lock:
            if self._decoder is None:
                stream = self._open_files.enter_context(open_input(self.path))
                with wrap_file_errors(self.path):
                    if not stream.peek(4).startswith(TIFF_SIGNATURES):
                        raise InputError("the file is not a video: it has no TIFF header")
                    self._decoder = TiffDecoder(stream)
            with wrap_file_errors(self.path):
                yield self._decoder


def _group_pages_by_time(layout: TiffLayout) -> dict[int, list[int]]:
    """Return the page indices at each time of the first time series, or else one page per time."""
    series_index = next((page.series_index for page in layout.pages if page.time_index is not None), None)
    if series_index is None:
        return {index: [index] for index in range(len(layout.pages))}
    pages_by_time = defaultdict(list)
    for index, page in enumerate(layout.pages):
        if page.series_index == series_index and page.time_index is not None:
            pages_by_time[page.time_index].append(index)
    return pages_by_time
