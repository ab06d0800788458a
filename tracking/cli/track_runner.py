"""Execution of `modeseek track`: validation, tracking and export."""

import contextlib
import signal
import threading
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import typer

from segmentation.base.backends import check_backend_name
from segmentation.base.bands import Monitor
from segmentation.base.errors import CancelledError, InputError
from segmentation.base.reports import Report
from segmentation.cli.common import show_progress_bar
from segmentation.datasets.catalog import DatasetFormat
from segmentation.datasets.exporting import check_dataset_output
from segmentation.network.model_file import find_verified_model
from tracking.cli.motion import apply_analysis_options, describe_fits
from tracking.cli.options import (
    TrackOptions,
    apply_calibration_options,
    apply_class_names,
    create_initial_tracks,
    resolve_frame_bounds,
)
from tracking.export.dataset import TrackedVideo, export_tracked_videos
from tracking.export.formats import TrackExportFormat, check_export_output, export_tracks
from tracking.mask_tracker.backend import MASK_TRACKING_BACKENDS
from tracking.motion.camera import CameraObserver, complete_camera_path
from tracking.motion.scene import SceneCoordinates
from tracking.pipeline import track_targets
from tracking.project.opening import apply_video_metadata, read_saved_project
from tracking.project.project import Project, VideoFingerprint
from tracking.project.store import TrackStore
from tracking.video.base import Video
from tracking.video.factory import open_video

# 128 + SIGINT, as shells report it.
INTERRUPTED_EXIT_CODE = 130
UNTIMED_NOTE = "states no frame rate, so speeds are per frame; add --capture-rate for seconds"


def run_track_command(options: TrackOptions) -> None:
    """Track the targets or read the saved tracks, and write every output.

    If tracking stops early, the frames tracked so far are exported before the error is raised.

    Args:
        options: The command's options.

    Raises:
        InputError: An option, an output path or a frame is invalid.
        typer.Exit: Tracking was interrupted by SIGINT.
    """
    formats, dataset_directories = _resolve_outputs(options)
    dataset_options = options.dataset_options
    with_masks = any(export_format.has_masks for export_format in formats.values())
    with_masks |= dataset_options is not None and dataset_options.format is not DatasetFormat.YOLO_BOXES
    check_backend_name(options.backend, MASK_TRACKING_BACKENDS)
    if options.backend == "neural":
        find_verified_model()  # Fails before any output is written.
        with_masks = True  # Boxes come from the masks, so that the option also applies to tables.
    targets = options.targets
    with open_video(options.video_path, display=options.display) as video:
        input_paths = [targets.mask_path] if targets and targets.mask_path else []
        for path, export_format in formats.items():
            check_export_output(path, export_format, video, overwrite=options.overwrite, inputs=input_paths)
        for path in dataset_directories:
            assert dataset_options
            check_dataset_output(
                path, dataset_options, [video.path, video.path.parent], is_single_source=True
            )
        with show_progress_bar("Reading") as monitor:
            video.build_index(monitor)
        if targets:
            project = Project.create_empty(VideoFingerprint.from_video(video))
        else:
            video, project = _read_saved_project(video, options.tracks_directory)
        project = apply_video_metadata(project, video)
        calibration = apply_calibration_options(project.calibration, options.calibration_values)
        project = replace(project, calibration=calibration)
        first, last = resolve_frame_bounds(options, video, project)
        drawn_names = options.calibration_values.keys() & {"line", "plane", "origin"}
        drawn_frames: dict[str, Any] = {f"{name}_frame": first for name in drawn_names}
        project = replace(project, calibration=replace(calibration, **drawn_frames))
        stop_reason = None
        if targets:
            project = replace(
                project, tracks=create_initial_tracks(targets, video, first, with_masks, options.backend)
            )
        project = apply_class_names(project, options.class_names)
        project = apply_analysis_options(project, options.analysis)
        if targets:
            project, last, stop_reason = _track_project(video, project, first, last, options)
        project = replace(project, frames=range(min(first, last), max(first, last) + 1))
        if TrackExportFormat.CSV in formats.values() or project.analysis.fit:
            project = _report_motion(video, project)
        # Fast formats are written first, so that a second Ctrl+C loses the fewest outputs.
        for path, export_format in sorted(formats.items(), key=lambda item: item[1].is_slow):
            with show_progress_bar(f"Writing {export_format.value}") as monitor:
                summary = export_tracks(path, export_format, video, project, monitor)
            typer.echo(f"{path}: {summary}")
        for path in dataset_directories:
            report = _export_dataset(path, video, project, options)
            typer.echo("\n".join(report.format_lines()))
            if report.failures:
                raise InputError(report.failures[0])
        if video.warning:
            typer.echo(f"modeseek: {video.warning}", err=True)
        if not calibration.has_seconds and TrackExportFormat.CSV in formats.values():
            typer.echo(f"modeseek: {video.path} {UNTIMED_NOTE}", err=True)
    stop_message = f"stopped at frame {last}; the results up to that frame were written"
    if isinstance(stop_reason, InputError):
        raise InputError(f"{stop_reason}; {stop_message}")
    if stop_reason:
        typer.echo(f"modeseek: {stop_message}", err=True)
        raise typer.Exit(INTERRUPTED_EXIT_CODE)


def _resolve_outputs(options: TrackOptions) -> tuple[dict[Path, TrackExportFormat], list[Path]]:
    """Return the format of each output that is no dataset, and the directories of the datasets."""
    formats = {}
    for path in options.output_paths:
        if export_format := TrackExportFormat.from_path(
            path, options.format_name, with_frames=options.with_frames
        ):
            formats[path] = export_format
    dataset_directories = [path for path in options.output_paths if path not in formats]
    has_directory = dataset_directories or any(
        export_format.is_directory for export_format in formats.values()
    )
    if options.with_frames and not has_directory:
        raise InputError("--with-frames requires a folder after -o")
    if options.format_name and not (has_directory or TrackExportFormat.MOT_GROUND_TRUTH in formats.values()):
        raise InputError(f"--format {options.format_name} requires a folder after -o")
    return formats, dataset_directories


def _report_motion(video: Video, project: Project) -> Project:
    """Complete the camera's path, print what was found and the fit, and return the project."""
    with show_progress_bar("Checking the camera") as monitor:
        project = complete_camera_path(video, project, monitor)
    scene = SceneCoordinates(project)
    if note := scene.describe_camera():
        advice = "" if scene.is_complete else " If the camera stood still, add --camera fixed."
        typer.echo(f"{video.path}: {note}{advice}", err=not scene.is_complete)
    for line in describe_fits(scene, video.times):
        typer.echo(line)
    return project


def _read_saved_project(video: Video, tracks_directory: Path | None) -> tuple[Video, Project]:
    video, project = read_saved_project(video, tracks_directory)
    if project is None:
        directory = tracks_directory or video.path.absolute().parent / TrackStore.directory_name
        raise InputError(f"{video.path}: no tracks have been saved for it in {directory}")
    return video, project


def _export_dataset(directory: Path, video: Video, project: Project, options: TrackOptions) -> Report:
    assert options.dataset_options
    sources = [TrackedVideo.from_video(video, project)]
    root = video.path.absolute().parent
    with show_progress_bar("Writing the data set") as monitor:
        return export_tracked_videos(
            sources, root, directory, options.dataset_options, options.frame_step, monitor
        )


def _track_project(
    video: Video, project: Project, first_index: int, last_index: int, options: TrackOptions
) -> tuple[Project, int, Exception | None]:
    """Return the tracked project, the last frame index reached, and the error that stopped it early."""
    direction = 1 if last_index >= first_index else -1
    frame_range = range(first_index, last_index + direction, direction)
    reached_index = first_index
    stop_reason = None
    results = []
    camera_observer = CameraObserver(video, project, frame_range)
    with show_progress_bar("Tracking") as bar, _capture_sigint() as cancel_event:
        monitor = Monitor(bar.progress, cancel_event)
        try:
            for step in track_targets(
                video,
                project.tracks,
                frame_range,
                color_only=options.color_only,
                backend=options.backend,
                monitor=monitor,
            ):
                reached_index = step.frame_index
                results.append(step.results)
                camera_observer.observe_frame(step.frame_index, step.pixels, step.results)
        except (CancelledError, InputError) as error:
            stop_reason = error
    project = replace(project, camera=camera_observer.update_path(project.camera))
    return project.with_results(results), reached_index, stop_reason


@contextlib.contextmanager
def _capture_sigint() -> Iterator[threading.Event]:
    """Yield an event that SIGINT sets, instead of raising `KeyboardInterrupt`."""
    event = threading.Event()
    previous_handler = signal.signal(signal.SIGINT, lambda *_: event.set())
    try:
        yield event
    finally:
        signal.signal(signal.SIGINT, previous_handler)
