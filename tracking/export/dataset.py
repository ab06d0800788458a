"""Export of the tracks of one or many videos as a dataset, through the writers for photos."""

import contextlib
import functools
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from segmentation.annotations.annotation_store import AnnotationStore
from segmentation.annotations.class_registry import ClassRegistry
from segmentation.annotations.classes import DEFAULT_CLASSES, Classes
from segmentation.annotations.objects import ObjectInstance
from segmentation.base.arrays import IntArray, UInt8Array
from segmentation.base.bands import NULL_MONITOR, Monitor
from segmentation.base.errors import InputError
from segmentation.base.reports import Report, format_count
from segmentation.datasets.exporting import ExportOptions, check_dataset_output, write_dataset
from segmentation.datasets.layout import assign_sample_names
from segmentation.datasets.samples import LOSSY_SUFFIXES, FrameDetails
from segmentation.geometry.mask_patch import Box, MaskPatch
from segmentation.io.directory_listing import IMAGE_SUFFIXES
from tracking.export.frame_selection import DEEP_FRAMES_NOTE, select_frames
from tracking.project.classes import resolve_track_classes
from tracking.project.opening import list_tracked_videos, read_saved_project
from tracking.project.project import Project
from tracking.project.track import Track, build_label_map
from tracking.video.base import Video
from tracking.video.factory import open_video


@dataclass(frozen=True)
class TrackedVideo:
    """One source of a dataset. Its video is open only while its frames are written."""

    relative_path: str
    """From the root of the videos, with forward slashes. It determines the names and the split."""
    project: Project
    """The tracks and the frame range."""
    open_video: Callable[[], AbstractContextManager[Video]]
    """Returns the video that `project` refers to."""
    source_paths: Sequence[Path]
    """The files of the video."""
    has_deep_values: bool
    """See `Video.has_deep_values`."""

    @classmethod
    def from_video(cls, video: Video, project: Project) -> "TrackedVideo":
        """Describe a video that the caller keeps open.

        Args:
            video: Its name becomes the relative path.
            project: Its tracks.
        """
        name = video.path.resolve().name
        return cls(
            name, project, lambda: contextlib.nullcontext(video), video.source_paths, video.has_deep_values
        )


class _FrameReader:
    """Decodes the frames of consecutive videos in one pass each. Requests must be in ascending order."""

    def __init__(self, frame_step: int) -> None:
        self._frame_step = frame_step
        self._source: TrackedVideo | None = None
        self._frames: Generator[tuple[int, UInt8Array]] | None = None

    def read_frame(self, source: TrackedVideo, frame_index: int) -> UInt8Array:
        if source is not self._source or self._frames is None:
            self.close()
            self._source = source
            self._frames = self._iterate_frames(source, frame_index)
        try:
            return next(pixels for index, pixels in self._frames if index == frame_index)
        except InputError:
            self.close()  # The next request restarts the iteration.
            raise

    def close(self) -> None:
        if self._frames:
            self._frames.close()
        self._frames = None

    def _iterate_frames(self, source: TrackedVideo, start: int) -> Generator[tuple[int, UInt8Array]]:
        frame_range = range(start, source.project.frames.stop, self._frame_step)
        with source.open_video() as video, contextlib.closing(video.frames(frame_range)) as frames:
            yield from zip(frame_range, frames, strict=True)


@dataclass(frozen=True)
class FrameSample:
    """A `Sample` for one frame of a video. Its instance ids are track ids."""

    name: str
    """The stem of its exported files."""
    source: TrackedVideo
    """Its video and tracks. Every track has a class."""
    frame_index: int
    """The position in the video, from 0."""
    read_image: Callable[[], UInt8Array]
    """Returns the frame as (H, W, 3) uint8 sRGB."""

    @property
    def split_key(self) -> str:
        """The relative path of the video, so that all of its frames are in one split."""
        return self.source.relative_path

    @property
    def shape(self) -> tuple[int, int]:
        """Height and width in pixels."""
        return self.source.project.video.height, self.source.project.video.width

    @property
    def class_ids(self) -> Mapping[int, int]:
        """The class id of each track that is in the frame, by track id."""
        return {track.id: track.object_class.id for track in self._list_tracks() if track.object_class}

    @property
    def is_lossy(self) -> bool:
        """False if the video consists of images in a lossless format."""
        suffix = self.source.source_paths[0].suffix.lower()
        return suffix in LOSSY_SUFFIXES or suffix not in IMAGE_SUFFIXES

    @property
    def frame(self) -> FrameDetails:
        """The frame index, and the tracks that have no mask in the frame."""
        box_only_ids = (track.id for track in self._list_tracks() if not track.masks[self.frame_index])
        return FrameDetails(self.frame_index, frozenset(box_only_ids))

    def read_instance_map(self) -> IntArray:
        """Return (H, W) int32: the track id of each pixel, or 0. Where masks overlap, the smaller wins."""
        return build_label_map(self._list_tracks(), self.frame_index, self.shape).astype(np.int32)

    def read_instances(self) -> Iterator[ObjectInstance]:
        """Yield each track's whole mask, or else its filled box, from the largest to the smallest."""
        class_ids = self.class_ids
        instances = [
            ObjectInstance(self._read_patch(track), class_ids[track.id], id=track.id)
            for track in self._list_tracks()
        ]
        return iter(sorted(instances, key=lambda instance: -np.count_nonzero(instance.patch.mask)))

    def count_overlapped_instances(self) -> int:
        """Return the number of tracks whose masks others cover, in part or completely."""
        instance_map = self.read_instance_map()
        return sum(
            bool((instance_map[item.patch.box.slices][item.patch.mask] != item.id).any())
            for item in self.read_instances()
        )

    def _list_tracks(self) -> list[Track]:
        return [track for track in self.source.project.tracks if self._get_box(track).area]

    def _get_box(self, track: Track) -> Box:
        """Return the pixels of a track's box inside the frame, which may be none."""
        if mask := track.masks[self.frame_index]:
            return Box(*mask.box)
        return Box.from_rectangle(track.get_box(self.frame_index) or (0, 0, 0, 0), self.shape)

    def _read_patch(self, track: Track) -> MaskPatch:
        if patch := track.get_mask(self.frame_index):
            return MaskPatch.from_mask(patch.mask, *patch.box[:2])
        box = self._get_box(track)
        return MaskPatch(box, np.ones(box.shape, bool))


def export_saved_videos(
    path: Path,
    output_directory: Path,
    options: ExportOptions,
    frame_step: int = 1,
    tracks_directory: Path | None = None,
    monitor: Monitor = NULL_MONITOR,
) -> Report:
    """Export the saved tracks of one video, or of all videos in a directory tree, as one dataset.

    Args:
        path: A video, or the directory of the videos, which has the class list.
        output_directory: The root of the dataset.
        options: The format and its options. The filters for photos are not used.
        frame_step: Every Nth frame of each video's range is exported.
        tracks_directory: Where the tracks of the top directory are, if not where the window saves them.
        monitor: Receives progress, and can cancel.

    Raises:
        InputError: The output directory cannot be used, or no frame could be exported.
    """
    root = path.absolute()
    paths = list_tracked_videos(root) if root.is_dir() else []
    if not paths:
        root, paths = root.parent, [root]
    check_dataset_output(output_directory, options, [root, path], is_single_source=len(paths) == 1)
    report = Report()
    sources = []
    for index, video_path in enumerate(paths):
        monitor.report_progress(0.1 * index / len(paths))
        relative_path = video_path.relative_to(root).as_posix()
        directory = tracks_directory if video_path.parent == root else None
        try:
            with open_video(video_path) as opened_video:
                video, project = read_saved_project(opened_video, directory)
        except InputError as error:
            report.failures.append(str(error))
            report.failed_sources.add(relative_path)
            continue
        if project:
            reopen_video = functools.partial(_reopen_video, video_path, directory)
            sources.append(
                TrackedVideo(relative_path, project, reopen_video, video.source_paths, video.has_deep_values)
            )
        else:
            report.skipped["without tracks"].append(relative_path)
    export_monitor = monitor.create_subrange(0.1, 1)
    return export_tracked_videos(sources, root, output_directory, options, frame_step, export_monitor, report)


def export_tracked_videos(
    sources: Sequence[TrackedVideo],
    root: Path,
    output_directory: Path,
    options: ExportOptions,
    frame_step: int = 1,
    monitor: Monitor = NULL_MONITOR,
    report: Report | None = None,
) -> Report:
    """Export the frames whose labels are reliable, and count the others.

    Args:
        sources: The videos, with distinct relative paths.
        root: The directory that has the class list. It is only read.
        output_directory: The root of the dataset. The caller validates it with `check_dataset_output`.
        options: The format and its options. The filters for photos are not used.
        frame_step: Every Nth frame of each video's range is exported.
        monitor: Receives progress, and can cancel.
        report: Is completed and returned. The default is a new one.

    Raises:
        InputError: No frame could be exported.
    """
    report = report or Report()
    sources, classes = _resolve_classes(sources, root)
    relative_paths = [source.relative_path for source in sources]
    names = assign_sample_names(relative_paths, keep_directories=not options.format.has_splits)
    omitted_counts: Counter[str] = Counter()
    samples = []
    with contextlib.closing(_FrameReader(frame_step)) as reader:
        for source in sources:
            indices, counts = select_frames(
                source.project, frame_step, requires_masks=not options.format.has_boxes
            )
            omitted_counts += counts
            for index in indices:
                read_image = functools.partial(reader.read_frame, source, index)
                samples.append(
                    FrameSample(f"{names[source.relative_path]}_{index:05}", source, index, read_image)
                )
        inputs = [path for source in sources for path in source.source_paths]
        written_samples, notes = write_dataset(
            samples, classes, output_directory, options, report, inputs, monitor
        )
    report.notes += [
        f"Frames left out, since {reason}: {count:,}" for reason, count in omitted_counts.items()
    ]
    if not written_samples:
        reasons = " ".join([*report.format_lines()[1:], *report.failures[:3]])
        raise InputError(f"{root}: there are no tracked frames to export. {reasons}")
    frame_text = format_count(len(written_samples), "frame")
    video_text = format_count(len({sample.split_key for sample in written_samples}), "video")
    report.summary = f"Exported {frame_text} of {video_text} to {output_directory}"
    report.notes += [*notes, *[DEEP_FRAMES_NOTE] * any(source.has_deep_values for source in sources)]
    return report


@contextlib.contextmanager
def _reopen_video(path: Path, tracks_directory: Path | None) -> Iterator[Video]:
    with open_video(path) as video:
        yield read_saved_project(video, tracks_directory)[0]


def _resolve_classes(sources: Iterable[TrackedVideo], root: Path) -> tuple[list[TrackedVideo], Classes]:
    """Give each track a class of the directory's list, and return all classes of that list."""
    directory = AnnotationStore.find_chosen_directory(root, follow_redirect=True)
    with contextlib.closing(AnnotationStore(root, directory, exclusive=False)) as store:
        registry = store.class_registry
        # All chosen classes are resolved first, so that the default class takes none of their ids.
        resolved = [replace(item, project=resolve_track_classes(item.project, registry)) for item in sources]
        completed = [
            replace(item, project=_assign_default_class(item.project, registry)) for item in resolved
        ]
        return completed, registry.classes


def _assign_default_class(project: Project, registry: ClassRegistry) -> Project:
    """Return the project in which every track has a class. Points without one are dropped."""
    for track in project.tracks:
        if track.object_class is None and track.is_point:
            project = project.without_track(track.id)
        elif track.object_class is None:
            (class_id,) = registry.resolve_classes("", DEFAULT_CLASSES).values()
            project = project.with_class(track, replace(DEFAULT_CLASSES[0], id=class_id))
    return project
