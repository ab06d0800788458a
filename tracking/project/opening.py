"""Matching of a saved project to the video that it belongs to."""

import contextlib
from dataclasses import replace
from pathlib import Path

from segmentation.base.errors import InputError
from segmentation.io.directory_listing import scan_image_tree
from tracking.project.project import Project, VideoFingerprint
from tracking.project.store import TrackStore
from tracking.video.base import Video
from tracking.video.directory import list_videos


def select_tracked_frames(video: Video, store: TrackStore) -> Video:
    """Return the video with the frames that its saved tracks refer to.

    Tracks of format version 1 have one frame per file, also in a directory of per-channel files.

    Args:
        video: As `open_video` returns it.
        store: The store of the video's parent directory.
    """
    with contextlib.suppress(InputError):  # Opening the project reports an unreadable file.
        if (ungrouped := video.open_ungrouped()) and (project := store.read_project(video.path.absolute())):
            return ungrouped if project.video == VideoFingerprint.from_video(ungrouped) else video
    return video


def apply_video_metadata(project: Project, video: Video) -> Project:
    """Return a project whose calibration knows the video's pixel size and whether it has timing.

    Args:
        project: A new or a saved project.
        video: Its video.
    """
    calibration = replace(project.calibration, pixel_size=video.pixel_size, has_timing=video.has_timing)
    return replace(project, calibration=calibration)


def read_saved_project(video: Video, tracks_directory: Path | None = None) -> tuple[Video, Project | None]:
    """Return the video with the frames that its tracks refer to, and the project unless it has no tracks.

    Args:
        video: As `open_video` returns it.
        tracks_directory: Overrides the directory that the window saves to.

    Raises:
        InputError: The project is unreadable, or the video has changed since it was tracked.
    """
    path = video.path.absolute()
    with contextlib.closing(TrackStore.open_saved(path.parent, tracks_directory)) as store:
        video = select_tracked_frames(video, store)
        fingerprint = VideoFingerprint.from_video(video)
        project = store.read_project(path, fingerprint)
    if project is None or not project.tracks:
        return video, None
    if project.video != fingerprint:
        raise InputError(f"{video.path}: it has changed since it was tracked; open it in the window")
    return video, project


def list_tracked_videos(root: Path, *, only_saved: bool = False) -> list[Path]:
    """Return the video files of a directory tree, and the frame directories and stacks that have tracks.

    Args:
        root: The top directory.
        only_saved: Leave out the video files that have no project file under their name.
    """
    paths = [] if only_saved else list_videos(root)
    for prefix, _, directory_names in scan_image_tree(root, suffixes=()):
        if TrackStore.directory_name in directory_names:
            project_paths = sorted((root / prefix / TrackStore.directory_name).glob(TrackStore.file_pattern))
            paths += filter(Path.exists, (root / prefix / path.stem for path in project_paths))
    return list(dict.fromkeys(paths))
