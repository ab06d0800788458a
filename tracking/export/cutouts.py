"""Export of the tracked masks on a transparent background, as a video or as PNG files."""

import contextlib
from collections.abc import Generator
from pathlib import Path

from segmentation.base.arrays import UInt8Array
from segmentation.base.bands import Monitor
from segmentation.base.reports import Report
from segmentation.datasets.catalog import DatasetFormat
from segmentation.datasets.exporting import publish_dataset
from segmentation.datasets.manifest import ExportManifest
from segmentation.io.image_writing import write_image
from segmentation.io.outputs import create_staging_directory, open_staged_file
from segmentation.rendering.cutout import render_cutout
from tracking.project.project import Project
from tracking.project.track import build_label_map
from tracking.video.base import Video
from tracking.video.encoding import EncodingProfile, encode_video


def write_cutout_video(
    path: Path, video: Video, project: Project, profile: EncodingProfile, monitor: Monitor
) -> None:
    """Write `project.frames` at their original times, transparent outside the masks.

    Args:
        path: Output file, which is replaced atomically.
        video: Supplies the frames and their timestamps.
        project: Supplies the masks.
        profile: A codec with an alpha channel.
        monitor: Receives progress, and can cancel the export.
    """
    with (
        contextlib.closing(_iterate_cutouts(video, project, monitor)) as frames,
        open_staged_file(path) as stream,
    ):
        encode_video(stream, frames, video.playback_times[project.frames], profile)


def write_cutout_frames(directory: Path, video: Video, project: Project, monitor: Monitor) -> None:
    """Write an RGBA PNG for each of `project.frames`.

    Args:
        directory: The files of a previous export in it are deleted, and others are kept.
        video: Supplies the frames and their names.
        project: Supplies the masks.
        monitor: Receives progress, and can cancel the export.
    """
    frame_names = video.frame_names
    with (
        create_staging_directory(directory) as staging_directory,
        contextlib.closing(_iterate_cutouts(video, project, monitor)) as frames,
    ):
        for frame_index, cutout in zip(project.frames, frames, strict=True):
            write_image(staging_directory / f"{frame_names[frame_index]}.png", cutout)
        manifest = ExportManifest(DatasetFormat.CUTOUTS, photos=[video.path.resolve().name])
        publish_dataset(staging_directory, directory, manifest, Report(), video.source_paths)


def _iterate_cutouts(video: Video, project: Project, monitor: Monitor) -> Generator[UInt8Array]:
    with contextlib.closing(video.frames(project.frames, monitor)) as frames:
        for frame_index, pixels in zip(project.frames, frames, strict=True):
            yield render_cutout(pixels, build_label_map(project.tracks, frame_index, video.shape) > 0)
