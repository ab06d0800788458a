"""Finding the tracks of a video in a file or a dataset, and saving them."""

import contextlib
import glob
from collections.abc import Sequence
from pathlib import Path

from segmentation.base.bands import NULL_MONITOR, Monitor
from segmentation.base.errors import InputError
from segmentation.base.reports import Report, format_count
from segmentation.datasets.catalog import WhiteMeaning
from segmentation.datasets.readers.sources import MAP_SUFFIXES
from segmentation.io.directory_listing import scan_image_tree
from tracking.export.sequences import choose_sequence_name, get_video_stem
from tracking.importing.davis import read_mask_sequence
from tracking.importing.mot import MOT_SUFFIXES, read_mot_file
from tracking.importing.targets import ImportedTarget, add_tracks, create_tracks
from tracking.project.classes import name_track_classes
from tracking.project.project import VideoFingerprint
from tracking.project.store import TrackStore
from tracking.video.base import Video
from tracking.video.factory import open_video

# Where a dataset keeps the tracks of the sequence NAME, in order of preference.
_SEQUENCE_PATTERNS = (
    *("Annotations/Full-Resolution/{}", "Annotations/*/{}", "Annotations/{}"),
    *("{}/gt/gt.txt", "{}.txt", "{}/masks", "{}"),
)
# Where the directory of one sequence keeps them.
_OWN_PATHS = "gt/gt.txt", "gt.txt", "masks", "."


def read_targets(
    source: Path, video: Video, white: WhiteMeaning = WhiteMeaning.AUTO, monitor: Monitor = NULL_MONITOR
) -> tuple[list[ImportedTarget], list[str]]:
    """Read the targets of one video, and return them with notes for the user.

    Args:
        source: A MOT file, a directory of label maps, or a MOT or DAVIS dataset with a sequence that is named
            like the video.
        video: The video that the tracks are for.
        white: The meaning of 255 in label maps.
        monitor: Receives progress, and can cancel.

    Raises:
        InputError: `source` is unreadable, has no target, or does not fit the video.
    """
    if source.is_dir():
        own_paths = (source / name for name in _OWN_PATHS if _holds_tracks(source / name, video))
        if not (path := _find_sequence(source, video) or next(own_paths, None)):
            raise InputError(f"{source}: it has no MOT file or label maps for {video.path.name}")
        source = path
    if source.is_dir():
        paths = _list_maps(source, video)
        targets, notes = read_mask_sequence(paths, video, white, monitor)
    elif source.suffix.lower() in MOT_SUFFIXES:
        targets, notes = read_mot_file(source, video)
    elif source.exists():
        raise InputError(f"{source}: this file type is not supported. Import a MOT file or a folder of masks")
    else:
        raise InputError(f"{source}: there is no such file or folder")
    if not targets:
        raise InputError(" ".join([f"{source}: it has no targets.", *notes]))
    return targets, notes


def import_tracks(
    video_paths: Sequence[Path],
    source: Path,
    *,
    class_name: str | None = None,
    white: WhiteMeaning = WhiteMeaning.AUTO,
    tracks_directory: Path | None = None,
    monitor: Monitor = NULL_MONITOR,
) -> Report:
    """Import and save tracks for the videos that have none. Existing tracks are never replaced.

    Args:
        video_paths: Video files or directories of frames.
        source: See `read_targets`. For several videos, it must be a dataset.
        class_name: The class of the targets for which the source gives none.
        white: The meaning of 255 in label maps.
        tracks_directory: Where to save the tracks, if not where the window does.
        monitor: Receives progress, and can cancel. Videos imported before cancellation stay saved.
    """
    if len(video_paths) > 1 and not source.is_dir():
        raise InputError(f"{source}: for several videos, give a folder with a sequence named like each")
    report = Report()
    target_counts = []
    users: dict[Path, Path] = {}
    for path, video_monitor in zip(video_paths, monitor.split_range(len(video_paths)), strict=True):
        try:
            with (
                open_video(path) as video,
                contextlib.closing(TrackStore.open_saved(path.absolute().parent, tracks_directory)) as store,
            ):
                if not (sequence := _find_sequence(source, video) if len(video_paths) > 1 else source):
                    report.skipped[f"that {source.name} has no tracks for"].append(path.name)
                    continue
                if users.setdefault(sequence, path) != path:
                    raise InputError(f"{sequence}: it is named like both {users[sequence]} and {path}")
                project, conflict = store.open_project(path.absolute(), VideoFingerprint.from_video(video))
                if project.tracks or conflict:
                    report.skipped["that have tracks already"].append(path.name)
                    continue
                targets, notes = read_targets(sequence, video, white, video_monitor)
                project = add_tracks(project, create_tracks(targets, len(video)))
                if class_name:
                    unnamed_ids = [track.id for track in project.tracks if not track.object_class]
                    project = name_track_classes(project, dict.fromkeys(unnamed_ids, class_name))
                store.save_project(path.absolute(), project)
                if not store.autosave.flush():
                    raise next(iter(store.autosave.failures.values()))
        except InputError as error:
            report.failures.append(str(error))
            continue
        target_counts.append(len(targets))
        report.notes += [note for note in notes if note not in report.notes]
    target_text = format_count(sum(target_counts), "target")
    report.summary = f"Imported {target_text} for {format_count(len(target_counts), 'video')}"
    return report


def _find_sequence(root: Path, video: Video) -> Path | None:
    """Return the MOT file or the mask directory that is named like a video, or like its directory."""
    stem, parent_name = get_video_stem(video.path), video.path.resolve().parent.name
    names = [f"{parent_name}_{stem}", choose_sequence_name(root, video), parent_name]
    candidates = (
        path
        for name in filter(None, names)
        for pattern in _SEQUENCE_PATTERNS
        for path in sorted(root.glob(pattern.format(glob.escape(name))))
    )
    return next((path for path in candidates if _holds_tracks(path, video)), None)


def _holds_tracks(path: Path, video: Video) -> bool:
    return bool(_list_maps(path, video)) if path.is_dir() else path.suffix in MOT_SUFFIXES and path.is_file()


def _list_maps(directory: Path, video: Video) -> list[Path]:
    """Return the label maps of a directory, without the video's own frames."""
    _, names, _ = next(scan_image_tree(directory, recursive=False, suffixes=MAP_SUFFIXES))
    is_shared = directory.resolve() == video.path.resolve()
    frame_names = {path.name for path in video.source_paths} if is_shared else set()
    return [directory / name for name in names if name not in frame_names]
