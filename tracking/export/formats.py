"""The track export formats, with output validation and dispatch to the writers."""

from collections.abc import Sequence
from enum import Enum
from pathlib import Path

import numpy as np

from segmentation.base.bands import Monitor
from segmentation.base.errors import InputError
from segmentation.base.reports import format_count
from segmentation.io.outputs import check_output
from tracking.export.cutouts import write_cutout_frames, write_cutout_video
from tracking.export.davis import list_davis_paths, write_davis
from tracking.export.frame_selection import DEEP_FRAMES_NOTE
from tracking.export.mot import list_mot_paths, write_mot, write_mot_sequence
from tracking.export.overlay import write_overlay
from tracking.export.sequences import choose_sequence_name, list_stale_frames
from tracking.export.tables import write_csv
from tracking.motion.camera import complete_camera_path
from tracking.project.project import Project
from tracking.project.track import TrackStatus
from tracking.video.base import Video
from tracking.video.encoding import PRORES_4444, VP9_WITH_ALPHA


class TrackExportFormat(Enum):
    """The values are the descriptions shown in progress messages."""

    CSV = "table"
    MOT = "MOT file"
    MOT_GROUND_TRUTH = "MOT ground truth"
    MOT_SEQUENCE = "MOT sequence"
    MOT_SEQUENCE_WITH_FRAMES = "MOT sequence and frames"
    OVERLAY = "overlay video"
    CUTOUT_WEBM = "WebM cut-out"
    CUTOUT_PRORES = "ProRes cut-out"
    CUTOUT_FRAMES = "cut-out frames"
    DAVIS = "label maps"
    DAVIS_WITH_FRAMES = "label maps and frames"

    @classmethod
    def from_path(
        cls, output_path: Path, format_name: str | None = None, *, with_frames: bool = False
    ) -> "TrackExportFormat | None":
        """Return the format that an output path implies, or None for a directory in a `DatasetFormat`.

        Args:
            output_path: An existing directory, or a name without a suffix, is a directory. With a
                `format_name`, so is a name whose suffix is not in `FORMAT_SUFFIXES`.
            format_name: The value of `--format`. The default for a directory is DAVIS.
            with_frames: Add the frames to a DAVIS or MOT directory.

        Raises:
            InputError: The suffix is not in `FORMAT_SUFFIXES`.
        """
        suffix = "" if output_path.is_dir() else output_path.suffix.lower()
        if file_format := next((key for key, value in FORMAT_SUFFIXES.items() if value == suffix), None):
            return cls.MOT_GROUND_TRUTH if file_format is cls.MOT and format_name == "mot-gt" else file_format
        if suffix and not format_name:
            suffixes = ", ".join(dict.fromkeys(FORMAT_SUFFIXES.values()))
            raise InputError(
                f"{output_path}: the output must end in one of {suffixes} or be a folder, "
                f"got {output_path.suffix}"
            )
        return {
            "davis": cls.DAVIS_WITH_FRAMES if with_frames else cls.DAVIS,
            "mot-gt": cls.MOT_SEQUENCE_WITH_FRAMES if with_frames else cls.MOT_SEQUENCE,
            "cutout-frames": cls.CUTOUT_FRAMES,
        }.get(format_name or "davis")

    @property
    def is_directory(self) -> bool:
        """Whether the output is a directory."""
        return self not in FORMAT_SUFFIXES

    @property
    def has_masks(self) -> bool:
        """Whether the format needs masks."""
        return self.name.startswith(("DAVIS", "CUTOUT"))

    @property
    def has_frames(self) -> bool:
        """Whether a copy of the frames is written beside the labels."""
        return self in (TrackExportFormat.DAVIS_WITH_FRAMES, TrackExportFormat.MOT_SEQUENCE_WITH_FRAMES)

    @property
    def is_slow(self) -> bool:
        """Whether the export may encode an image for every frame."""
        return FORMAT_SUFFIXES.get(self) not in (".csv", ".txt")


FORMAT_SUFFIXES = {
    TrackExportFormat.CSV: ".csv",
    TrackExportFormat.MOT: ".txt",
    TrackExportFormat.MOT_GROUND_TRUTH: ".txt",
    TrackExportFormat.OVERLAY: ".mp4",
    TrackExportFormat.CUTOUT_WEBM: ".webm",
    TrackExportFormat.CUTOUT_PRORES: ".mov",
}


def list_replaced_paths(
    output_path: Path, export_format: TrackExportFormat, video: Video
) -> list[Path] | None:
    """Return the existing files and directories that an export would replace or delete.

    Args:
        output_path: Output file or directory.
        export_format: The format to write.
        video: Supplies the sequence name.

    Returns:
        None if the export replaces a previous one that is listed in the directory's manifest.
    """
    if export_format is TrackExportFormat.CUTOUT_FRAMES:
        return None
    paths = [output_path]
    if export_format.is_directory:
        name = choose_sequence_name(output_path, video)
        list_paths = list_davis_paths if export_format.has_masks else list_mot_paths
        *paths, frame_directory = list_paths(output_path, name)
        stale_paths = list_stale_frames(output_path, name, frame_directory, video)
        paths += [frame_directory] if export_format.has_frames else stale_paths
    return [path for path in paths if path.exists()]


def check_export_output(
    output_path: Path,
    export_format: TrackExportFormat,
    video: Video,
    *,
    overwrite: bool,
    inputs: Sequence[Path] = (),
) -> None:
    """Validate an output path, so that errors are reported before tracking or encoding starts.

    Args:
        output_path: Output file or directory.
        export_format: The format to write.
        video: Its files must not be replaced.
        overwrite: Allow existing outputs to be replaced.
        inputs: Other files that must not be replaced.

    Raises:
        InputError: The output is not writable, would replace an input, or exists without `overwrite`.
    """
    check_output(
        output_path,
        inputs=[video.path, *video.source_paths, *inputs],
        overwrite=overwrite,
        is_directory=export_format.is_directory,
        replaced_paths=list_replaced_paths(output_path, export_format, video),
        input_directories=[video.path] * (export_format is TrackExportFormat.CUTOUT_FRAMES),
    )


def export_tracks(
    output_path: Path, export_format: TrackExportFormat, video: Video, project: Project, monitor: Monitor
) -> str:
    """Write one export, replacing any existing output, and return a summary of what it contains.

    Args:
        output_path: Output file or directory.
        export_format: The format to write.
        video: Supplies the frames and their timestamps.
        project: The tracks, frame range and calibration.
        monitor: Receives progress, and can cancel the slow formats.

    Raises:
        InputError: The output cannot be written, or the format needs masks and the range has none.
    """
    check_export_output(output_path, export_format, video, overwrite=True)
    frame_range = project.frames
    if export_format.has_masks and not any(track.has_masks_in(frame_range) for track in project.tracks):
        raise InputError(
            f"no target has masks in frames {frame_range[0]} to {frame_range[-1]}; "
            "track one with its outline first"
        )
    with_frames = export_format.has_frames
    match export_format:
        case TrackExportFormat.CSV:
            write_csv(output_path, complete_camera_path(video, project, monitor), video.times)
        case TrackExportFormat.MOT | TrackExportFormat.MOT_GROUND_TRUTH:
            write_mot(output_path, project, is_ground_truth=export_format is not TrackExportFormat.MOT)
        case TrackExportFormat.MOT_SEQUENCE | TrackExportFormat.MOT_SEQUENCE_WITH_FRAMES:
            write_mot_sequence(output_path, video, project, monitor, with_frames=with_frames)
        case TrackExportFormat.OVERLAY:
            write_overlay(output_path, video, project, monitor)
        case TrackExportFormat.CUTOUT_WEBM:
            write_cutout_video(output_path, video, project, VP9_WITH_ALPHA, monitor)
        case TrackExportFormat.CUTOUT_PRORES:
            write_cutout_video(output_path, video, project, PRORES_4444, monitor)
        case TrackExportFormat.CUTOUT_FRAMES:
            write_cutout_frames(output_path, video, project, monitor)
        case _:
            write_davis(output_path, video, project, monitor, with_frames=with_frames)
    summary = _summarize_export(export_format, project)
    has_reduced_values = video.has_deep_values and (with_frames or export_format.name.startswith("CUTOUT"))
    return f"{summary}. {DEEP_FRAMES_NOTE}" if has_reduced_values else summary


def _summarize_export(export_format: TrackExportFormat, project: Project) -> str:
    frame_range = project.frames
    tracks = [track for track in project.tracks if track.has_box[frame_range].any()]
    written_tracks = [
        track for track in tracks if track.has_masks_in(frame_range) or not export_format.has_masks
    ]
    is_lost = np.array([track.statuses[frame_range] == TrackStatus.LOST for track in written_tracks], bool)
    needs_review = np.array([track.needs_review[frame_range] for track in written_tracks], bool)
    parts = [format_count(len(written_tracks), "target"), f"frames {frame_range[0]} to {frame_range[-1]}"]
    for description, is_affected in ("lost", is_lost), ("doubtful", needs_review & ~is_lost):
        if frame_count := int(is_affected.any(axis=0).sum()):
            parts.append(f"{description} in {format_count(frame_count, 'frame')}")
    if omitted_count := len(tracks) - len(written_tracks):
        parts.append(f"{format_count(omitted_count, 'target')} without masks left out")
    return ", ".join(parts)
