"""Export of tracks as a CSV table."""

from pathlib import Path

import numpy as np

from segmentation.base.arrays import Float64Array, IntArray
from segmentation.io.tables import Columns, write_table
from tracking.motion.kinematics import TrackMotion
from tracking.motion.quantities import ANGLE_UNIT, measure_relations
from tracking.motion.scene import SceneCoordinates
from tracking.project.project import Project
from tracking.project.track import Track, TrackStatus

# Resolves microseconds and micrometers when the units are seconds and meters.
CSV_DECIMAL_COUNT = 9
STATUS_NAMES = np.array([status.name.lower() for status in TrackStatus])


def build_track_table(project: Project, times: Float64Array) -> Columns:
    """Return one row per track and frame with a result, ordered by track and then by frame.

    Args:
        project: Has at least one track. Only `project.frames` are included.
        times: (N,) timestamps of all video frames, in seconds.
    """
    scene = SceneCoordinates(project)
    shared_columns: Columns = {"camera": scene.describe_frames()}
    for key, quantity in measure_relations(project.calibration.convert_times(times), scene).items():
        name = f"{key}_{'deg' if quantity.unit == ANGLE_UNIT else quantity.unit}"
        shared_columns |= {name: quantity.raw, f"smooth_{name}": quantity.smoothed}
    tables = [_build_track_columns(track, scene, times, shared_columns) for track in project.tracks]
    return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}


def write_csv(path: Path, project: Project, times: Float64Array) -> None:
    """Write the table of `build_track_table`.

    Args:
        path: Output file, which is replaced atomically.
        project: Has at least one track.
        times: (N,) timestamps of all video frames, in seconds.
    """
    write_table(path, build_track_table(project, times), decimals=CSV_DECIMAL_COUNT)


def _filter_indices(indices: IntArray, frame_range: range) -> IntArray:
    return indices[(indices >= frame_range.start) & (indices < frame_range.stop)]


def _build_track_columns(
    track: Track, scene: SceneCoordinates, times: Float64Array, shared_columns: Columns
) -> Columns:
    project = scene.project
    motion = TrackMotion.from_track(track, times, scene)
    unit = project.calibration.display_unit
    time_unit = project.calibration.time_unit
    seconds = motion.seconds if project.calibration.has_seconds else np.full(len(times), np.nan)
    pixel_columns = np.column_stack([track.centers, track.boxes]).round(3).T
    columns: Columns = {
        "target": np.full(len(times), track.label.name, object),
        "id": np.full(len(times), track.id),
        "frame": np.arange(len(times)),
        "time": times if project.calibration.has_timing else seconds,
        **dict(zip(("x", "y", "left", "top", "width", "height"), pixel_columns, strict=True)),
        "confidence": track.confidences.astype(float).round(3),
        "status": STATUS_NAMES[track.statuses],
        "t_s": seconds,
    }
    for prefix, kinematics in ("", motion.raw), ("smooth_", motion.smoothed):
        for symbol, vectors, unit_suffix in (
            ("", kinematics.position, ""),
            ("v", kinematics.velocity, f"/{time_unit}"),
            ("a", kinematics.acceleration, f"/{time_unit}2"),
        ):
            for axis, values in zip("xy", vectors.T, strict=True):
                columns[f"{prefix}{symbol}{axis}_{unit}{unit_suffix}"] = values
        columns[f"{prefix}speed_{unit}/{time_unit}"] = kinematics.speed
    columns |= {f"distance_{unit}": motion.distance, "impact": motion.follows_impact.astype(int)}
    columns |= shared_columns
    has_result = ~np.isin(track.statuses, [TrackStatus.UNTRACKED, TrackStatus.ERASED])
    indices = _filter_indices(np.flatnonzero(has_result), project.frames)
    return {name: values[indices] for name, values in columns.items()}
