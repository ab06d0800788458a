"""Segmentation of image files to label map files, with a journal for resuming a batch."""

import contextlib
import hashlib
import importlib.metadata
import json
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any, Literal

import numba
import numpy as np

from segmentation.base.arrays import IntArray
from segmentation.base.bands import NULL_MONITOR, Monitor
from segmentation.base.errors import InputError
from segmentation.base.file_names import assign_unique_stems
from segmentation.base.parameters import SegmentationSettings
from segmentation.base.reports import Report, format_count
from segmentation.base.shell import quote_command
from segmentation.image.display import DEFAULT_DISPLAY, DisplaySettings
from segmentation.image.image_data import ValueLayout
from segmentation.io.files import get_file_stamp, make_directory, open_input
from segmentation.io.image_decoding import count_pixels
from segmentation.io.image_reading import read_image_metadata, read_page_rgb
from segmentation.io.label_maps import LabelFileType, read_labels
from segmentation.io.outputs import OutputExistsError, check_output
from segmentation.regions.pipeline import run_segmentation

JOURNAL_FILE_NAME = "modeseek-segment.jsonl"
# Bounds memory use on any number of cores. An image above the limit is processed alone.
MAX_CONCURRENT_PIXEL_COUNT = 40_000_000


@dataclass(frozen=True)
class BatchOptions:
    """All options that determine the label map of an image. The field names are keys in the journal.

    Attributes:
        settings: The options of `segment`.
        regions: The region count after merging, "auto" for the default level, or None for no merging.
        groups: The maximum number of color groups, or None for no grouping.
        page: The 0-based page index in a TIFF file.
        display: The channels and the contrast of the pixels that are segmented.
        display_layout: If given, `display` applies only to the images with this `ImageData.layout`.
    """

    settings: SegmentationSettings = field(default_factory=SegmentationSettings)
    regions: int | Literal["auto"] | None = None
    groups: int | None = None
    page: int = 0
    display: DisplaySettings = DEFAULT_DISPLAY
    display_layout: ValueLayout | None = None

    def compute_labels(self, image_path: Path, monitor: Monitor = NULL_MONITOR) -> IntArray:
        """Return the (H, W) int32 label map of an image file.

        Args:
            image_path: The image to segment.
            monitor: Receives progress and signals cancellation.

        Raises:
            InputError: The file cannot be read, or there is not enough memory.
        """
        try:
            result = run_segmentation(
                read_page_rgb(image_path, self.page, self.display, self.display_layout),
                self.settings,
                monitor,
            )
            if not (self.regions or self.groups):
                return result.labels
            region_count = (
                result.get_hierarchy().default_region_count if self.regions == "auto" else self.regions
            )
            return result.to_label_map(result.compute_level(region_count, self.groups))
        except MemoryError:
            raise InputError(f"{image_path}: there is not enough memory to segment it") from None

    def format_command_line(self, input_path: Path, output_path: Path) -> str:
        """Return the equivalent `modeseek segment` command, quoted for this platform's shell.

        Args:
            input_path: An image file, or a directory of images.
            output_path: The label map file, or the output directory.
        """
        non_default_settings = {
            setting.name: value
            for setting in fields(SegmentationSettings)
            if (value := getattr(self.settings, setting.name)) != setting.default
        }
        options = non_default_settings | {
            "regions": self.regions,
            "groups": self.groups,
            "page": self.page and self.page + 1,
        }
        arguments = ["modeseek", "segment", str(input_path.absolute()), "-o", str(output_path.absolute())]
        for name, value in options.items():
            if value or name in non_default_settings:
                arguments.append("--" + name.replace("_", "-"))
                if value is not True:
                    arguments.append(str(value))
        return quote_command([*arguments, *self.display.format_options()])


def segment_images(
    image_paths: Sequence[Path],
    output_directory: Path,
    options: BatchOptions,
    file_type: LabelFileType = LabelFileType.PNG,
    *,
    subdirectories: Mapping[Path, Path] | None = None,
    overwrite: bool = False,
    format_error: Callable[[InputError], str] = str,
    monitor: Monitor = NULL_MONITOR,
) -> Report:
    """Write one label map per image. Outputs that the journal lists as up to date are skipped.

    Args:
        image_paths: The images to segment. A failure is reported and does not stop the others.
        output_directory: Created if missing. It must not be the directory of any input image.
        options: The segmentation options.
        file_type: The format of the label maps.
        subdirectories: The directory of the label map relative to `output_directory`, by image path. The
            default is `output_directory` itself.
        overwrite: Replace existing files whose labels differ from the new ones.
        format_error: Converts the error of one image to its line in the report.
        monitor: Receives progress and signals cancellation.
    """
    subdirectories = {path: (subdirectories or {}).get(path, Path()) for path in image_paths}
    # Directories that differ only in letter case are one directory on some file systems.
    paths_by_directory = defaultdict(list)
    for path, subdirectory in subdirectories.items():
        paths_by_directory[str(subdirectory).casefold()].append(path)
    output_paths = {
        path: output_directory / subdirectories[path] / (stem + file_type.suffix)
        for paths in paths_by_directory.values()
        for path, stem in assign_unique_stems(paths).items()
    }
    check_output(
        output_directory,
        inputs=image_paths,
        overwrite=True,  # `process_image` decides for each existing file.
        is_directory=True,
        replaced_paths=output_paths.values(),
        input_directories={path.parent for path in image_paths},
    )
    provenance = {
        "version": importlib.metadata.version("modeseek"),
        "file_type": file_type,
        **asdict(options),
    }
    journal = _BatchJournal(make_directory(output_directory) / JOURNAL_FILE_NAME, provenance)
    pixel_semaphore = _PixelSemaphore()
    cancel_event = threading.Event()

    def process_image(image_path: Path) -> bool:
        """Return whether a label map was written."""
        output_path = output_paths[image_path]
        if journal.is_up_to_date(output_path, image_path):
            return False
        image_fingerprint = _get_fingerprint(image_path)
        with pixel_semaphore.reserve_pixels(count_pixels(image_path)):
            labels = options.compute_labels(image_path, Monitor(cancel=cancel_event))
            # A file with identical labels is from a run that was interrupted before its journal entry.
            if output_path.exists() and not overwrite and not _contains_labels(output_path, labels):
                raise OutputExistsError(f"{output_path}: it was not made from this photo with these settings")
            make_directory(output_path.parent)
            file_type.write_labels(output_path, labels, read_image_metadata(image_path, options.page))
        journal.append_entry(output_path, image_fingerprint)
        return True

    report = Report()
    written_count = 0
    with ThreadPoolExecutor(numba.config.NUMBA_NUM_THREADS) as pool:
        try:
            futures = [pool.submit(process_image, path) for path in image_paths]
            for completed_count, (image_path, future) in enumerate(zip(image_paths, futures, strict=True), 1):
                try:
                    if future.result():
                        written_count += 1
                    else:
                        report.skipped["that were done already"].append(
                            (subdirectories[image_path] / image_path.name).as_posix()
                        )
                except InputError as error:
                    report.failures.append(format_error(error))
                monitor.report_progress(completed_count / len(image_paths))
        finally:
            cancel_event.set()
            pool.shutdown(cancel_futures=True)
    report.summary = f"Wrote {format_count(written_count, 'label map')} to {output_directory}"
    return report


def _get_fingerprint(image_path: Path) -> object:
    # The journal is shared with the outputs, so it must not reveal the absolute path.
    return hashlib.sha256(bytes(image_path.resolve())).hexdigest(), get_file_stamp(image_path)


def _contains_labels(path: Path, labels: IntArray) -> bool:
    with contextlib.suppress(InputError):
        return np.array_equal(read_labels(path), labels)
    return False


class _BatchJournal:
    """One JSON line per output file: the options, and the file stamps of the output and its image."""

    def __init__(self, path: Path, provenance: dict[str, Any]) -> None:
        self._path = path
        self._provenance = provenance
        self._mutex = threading.Lock()
        self._entries: set[bytes] = set()
        if path.exists() and path.stat().st_size:
            with open_input(path) as stream:
                self._entries = set(stream.read().splitlines())

    def is_up_to_date(self, output_path: Path, image_path: Path) -> bool:
        """Return whether an earlier run wrote the output with these options, and neither file has changed.

        Args:
            output_path: The label map file.
            image_path: The image that it is computed from.
        """
        return self._format_entry(output_path, _get_fingerprint(image_path)) in self._entries

    def append_entry(self, output_path: Path, image_fingerprint: object) -> None:
        """Record a finished output. Write errors are ignored: a missing entry only repeats the work.

        Args:
            output_path: The label map file that was written.
            image_fingerprint: The image's fingerprint from before it was read.
        """
        with self._mutex, contextlib.suppress(OSError), self._path.open("ab") as stream:
            stream.write(self._format_entry(output_path, image_fingerprint) + b"\n")

    def _format_entry(self, output_path: Path, image_fingerprint: object) -> bytes:
        entry = {
            "file": output_path.name,
            "file_stamp": get_file_stamp(output_path),
            "photo": image_fingerprint,
        }
        return json.dumps(entry | self._provenance).encode()


class _PixelSemaphore:
    """Limits the total size of the images in progress to `MAX_CONCURRENT_PIXEL_COUNT`."""

    def __init__(self) -> None:
        self._reserved_count = 0
        self._condition = threading.Condition()

    @contextlib.contextmanager
    def reserve_pixels(self, pixel_count: int) -> Iterator[None]:
        """Block until the image is within the limit or is the only one, and reserve it for the block.

        Args:
            pixel_count: The size of the image.
        """
        with self._condition:
            self._condition.wait_for(
                lambda: (
                    not self._reserved_count
                    or self._reserved_count + pixel_count <= MAX_CONCURRENT_PIXEL_COUNT
                )
            )
            self._reserved_count += pixel_count
        try:
            yield
        finally:
            with self._condition:
                self._reserved_count -= pixel_count
                self._condition.notify_all()
