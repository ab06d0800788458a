"""The options of `modeseek track`, and their conversion to frame indices, a calibration and tracks."""

import itertools
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import typer

from segmentation.annotations.classes import IGNORE_CLASS
from segmentation.base.arrays import Float64Array, UInt8Array
from segmentation.base.errors import InputError
from segmentation.base.reports import format_count
from segmentation.cli.common import parse_numbers
from segmentation.datasets.catalog import WhiteMeaning
from segmentation.datasets.exporting import ExportOptions
from segmentation.datasets.readers.entries import TargetImage
from segmentation.datasets.readers.map_encoding import read_object_patches
from segmentation.geometry.mask_patch import MaskPatch
from segmentation.image.display import DisplaySettings
from tracking.box_tracker.point_tracker import create_point_box
from tracking.cli.motion import parse_plane_options
from tracking.cli.motion_options import AnalysisOptions
from tracking.mask_tracker.backend import get_selection_backend
from tracking.project.boxes import box_to_rectangle, validate_box
from tracking.project.calibration import Calibration, estimate_frame_rate
from tracking.project.classes import name_track_classes
from tracking.project.project import Project
from tracking.project.track import MAX_TRACK_COUNT, FrameResult, Track, allocate_track_ids
from tracking.video.base import Video, find_frame_index


@dataclass(frozen=True)
class TargetOptions:
    """The targets in the start frame.

    Attributes:
        boxes: Values of --box, as "X,Y,W,H" in pixels.
        clicks: Values of --click, as "X,Y" in pixels.
        mask_path: Value of --mask: a label map with one target per label.
        names: Values of --name, for the boxes, the points, the clicks, and then the labels.
        white: Value of --white: the meaning of 255 in the label map.
        points: Values of --point, as "X,Y" in pixels.
    """

    boxes: list[str]
    clicks: list[str]
    mask_path: Path | None
    names: list[str]
    white: WhiteMeaning
    points: list[str]


@dataclass(frozen=True)
class TrackOptions:
    """The options of one invocation.

    Attributes:
        video_path: A video file or a directory of frames.
        output_paths: Values of --output.
        targets: The targets to track, or None to export the saved tracks.
        tracks_directory: Value of --tracks: the directory of the saved tracks.
        start: Value of --start: a frame index or a time.
        end: Value of --end: a frame index or a time.
        calibration_values: The calibration options that were given, by `Calibration` field name.
        analysis: The options that refer to targets.
        color_only: Track by back-projection alone.
        backend: Value of --backend: the mask tracking algorithm.
        class_names: Values of --class: one for all targets, or one for each.
        format_name: Value of --format: the layout of the output directories, or "mot-gt".
        dataset_options: Set if `format_name` is a `DatasetFormat`.
        frame_step: Value of --every.
        with_frames: Add JPEG frames to a DAVIS or MOT directory.
        overwrite: Replace existing outputs.
        display: Values of --channels and --contrast.
    """

    video_path: Path
    output_paths: list[Path]
    targets: TargetOptions | None
    tracks_directory: Path | None
    start: str | None
    end: str | None
    calibration_values: dict[str, Any]
    analysis: AnalysisOptions
    color_only: bool
    backend: str
    class_names: list[str]
    format_name: str | None
    dataset_options: ExportOptions | None
    frame_step: int
    with_frames: bool
    overwrite: bool
    display: DisplaySettings


def resolve_frame_bounds(options: TrackOptions, video: Video, project: Project) -> tuple[int, int]:
    """Return the indices of the first and the last frame to process. The first may be the larger.

    Args:
        options: Supplies `start` and `end`.
        video: Converts times to frame indices.
        project: Its frame range supplies an omitted bound. If the other lies beyond it, the video's does.
    """
    max_index = len(video) - 1
    default_range = project.frames
    calibration = project.calibration
    times = (
        video.times
        if video.has_timing
        else calibration.convert_times(video.times)
        if calibration.has_seconds
        else None
    )
    first = None if options.start is None else _parse_frame_index("--start", options.start, times)
    last = None if options.end is None else min(_parse_frame_index("--end", options.end, times), max_index)
    if first is None:
        first = default_range[0] if last is None or last >= default_range[0] else 0
    elif first > max_index:
        time_text = "" if times is None else f", at {times[-1]:.2f} s"
        raise InputError(f"--start {options.start} is past the last frame, {max_index}{time_text}")
    if last is None:
        last = default_range[-1] if first <= default_range[-1] else max_index
    return first, last


def apply_calibration_options(calibration: Calibration, values: dict[str, Any]) -> Calibration:
    """Return `calibration` with the given options applied.

    Args:
        calibration: The saved or the default calibration.
        values: Option values by `Calibration` field name. "line" and "origin" are unparsed text.
    """
    changes = values | parse_plane_options(calibration, values)
    if "line" in values:
        x0, y0, x1, y1 = parse_numbers("--line", values["line"], "X,Y,X,Y")
        changes["line"] = (x0, y0), (x1, y1)
        if not math.dist(*changes["line"]):
            raise InputError(f"--line must have two different endpoints, got {values['line']}")
    elif values.keys() & {"length", "unit"} and not (
        calibration.line or changes.get("plane", calibration.plane)
    ):
        raise InputError("--length and --unit require --line or --plane")
    if "origin" in values:
        changes["origin"] = tuple(parse_numbers("--origin", values["origin"], "X,Y"))
        changes["origin_track_id"] = None
    return replace(calibration, **changes)


def apply_class_names(project: Project, class_names: list[str]) -> Project:
    """Return the project with the classes of --class.

    Args:
        project: Its tracks are in the order of the command line.
        class_names: None, one for all tracks, or one for each.
    """
    track_ids = [track.id for track in project.tracks]
    if len(class_names) not in (0, 1, len(track_ids)):
        raise InputError(
            f"--class must be given once for all targets or once per target, got {len(class_names)} "
            f"for {format_count(len(track_ids), 'target')}"
        )
    names = [name.strip() for name in class_names]
    if invalid_names := [name for name in names if name in ("", IGNORE_CLASS.name)]:
        raise InputError(f"--class must be a name other than {IGNORE_CLASS.name!r}, got {invalid_names[0]!r}")
    return name_track_classes(project, dict(zip(track_ids, itertools.cycle(names))))


def create_initial_tracks(
    targets: TargetOptions, video: Video, frame_index: int, with_masks: bool, backend: str
) -> tuple[Track, ...]:
    """Return one track per target, with a manual result in the start frame.

    Args:
        targets: Boxes, clicks, label map and names.
        video: Supplies the start frame and the frame count.
        frame_index: Index of the start frame.
        with_masks: Whether masks are to be tracked as well as boxes.
        backend: The mask tracking algorithm, which also determines how clicks are segmented.
    """
    frame = video[frame_index]
    patches_by_id = (
        _read_label_patches(targets.mask_path, frame.shape[:2], targets.white) if targets.mask_path else {}
    )
    patches = [*_select_clicked_patches(targets.clicks, frame, backend), *patches_by_id.values()]
    boxes = (validate_box(parse_numbers("--box", text, "X,Y,W,H"), frame.shape) for text in targets.boxes)
    results = [FrameResult.create_manual(frame_index, box) for box in boxes]
    point_indices = range(len(results), len(results) + len(targets.points))
    for text in targets.points:
        x, y = parse_numbers("--point", text, "X,Y")
        if not (0 <= x <= frame.shape[1] and 0 <= y <= frame.shape[0]):
            raise InputError(f"--point {text} is outside the {frame.shape[1]} x {frame.shape[0]} frame")
        results.append(FrameResult.create_manual(frame_index, create_point_box((x, y), frame.shape)))
    results += [
        FrameResult.create_manual(frame_index, box_to_rectangle(patch.box), patch) for patch in patches
    ]
    if len(targets.names) > len(results):
        raise InputError(
            f"--name must be given at most once per target, got {format_count(len(targets.names), 'name')} "
            f"for {format_count(len(results), 'target')}"
        )
    track_ids = [*allocate_track_ids(len(results) - len(patches_by_id), patches_by_id), *patches_by_id]
    names = [*targets.names, *[None] * (len(results) - len(targets.names))]
    tracks = (
        Track.create_empty(track_id, len(video), name, wants_masks=with_masks).with_results([result])
        for track_id, result, name in zip(track_ids, results, names, strict=True)
    )
    return tuple(
        replace(track, is_point=True, wants_masks=False) if index in point_indices else track
        for index, track in enumerate(tracks)
    )


def _parse_frame_index(option_name: str, text: str, times: Float64Array | None) -> int:
    """Parse a frame index or, if `times` are known, a time. The result may be past the last frame."""
    normalized = text.strip().lower()
    if re.fullmatch(r"\d+,\d{3}", normalized):
        raise InputError(
            f"{option_name} {text} could be a frame or a time; "
            f"write {normalized.replace(',', '')} or {normalized}s"
        )
    if re.fullmatch(r"\d+", normalized):
        return int(normalized)
    if not re.fullmatch(r"(\d+:){0,2}\d*[.,]?\d+ ?s?", normalized):
        raise InputError(
            f"{option_name} must be a frame such as 75, or a time such as 2.5s or 1:30, got {text}"
        )
    if times is None:
        raise InputError(f"{option_name} {text} needs --capture-rate, since the video states no frame rate")
    parts = map(float, reversed(normalized.removesuffix("s").replace(",", ".").split(":")))
    seconds = sum(part * 60**exponent for exponent, part in enumerate(parts))
    is_past_end = seconds > times[-1] + 1 / estimate_frame_rate(times) + 1e-3
    return len(times) if is_past_end else find_frame_index(times, seconds)


def _select_clicked_patches(clicks: list[str], frame: UInt8Array, backend: str) -> Iterator[MaskPatch]:
    if clicks:
        from segmentation.selection.selector import Selector  # Deferred: --box does not need it.

        selector = Selector(frame, backend=get_selection_backend(backend))
        for text in clicks:
            x, y = parse_numbers("--click", text, "X,Y")
            yield MaskPatch.from_mask(selector.click(x, y))
            selector.undo()


def _read_label_patches(
    path: Path, frame_shape: tuple[int, int], white: WhiteMeaning
) -> dict[int, MaskPatch]:
    """Return the masks by track id. The ids equal the labels, unless a label exceeds `MAX_TRACK_COUNT`."""
    patches, notes = read_object_patches(path, TargetImage("the frame", frame_shape).check_size, white)
    for note in notes:
        typer.echo(f"{path}: {note}")
    if not patches:
        raise InputError(f"{path}: --mask must contain a label above 0, got only background")
    if len(patches) > MAX_TRACK_COUNT:
        raise InputError(
            f"{path}: --mask must contain at most {MAX_TRACK_COUNT} labels, got {len(patches):,}"
        )
    track_ids = list(patches) if max(patches) <= MAX_TRACK_COUNT else allocate_track_ids(len(patches), [])
    return dict(zip(track_ids, patches.values(), strict=True))
