"""Position, velocity and acceleration of a track, in calibrated units."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from segmentation.base.arrays import Float64Array, IntArray, Mask
from tracking.motion.impacts import detect_impacts
from tracking.motion.scene import SceneCoordinates
from tracking.project.track import Track, TrackStatus

# Results of `categorize_frames`.
MEASURED = 1
INTERPOLATED = 2


@dataclass(frozen=True)
class Kinematics:
    """Per-frame x and y values in `Calibration.display_unit`. Unknown values are NaN.

    Attributes:
        position: (N, 2), in length units.
        velocity: (N, 2), in length units per second.
        acceleration: (N, 2), in length units per second squared.
    """

    position: Float64Array
    velocity: Float64Array
    acceleration: Float64Array

    @property
    def speed(self) -> Float64Array:
        """(N,) magnitude of `velocity`."""
        return np.asarray(np.hypot(*self.velocity.T))


@dataclass(frozen=True)
class TrackMotion:
    """The kinematics of one track.

    Attributes:
        seconds: (N,) calibrated time of each frame.
        raw: The tracked positions, with derivatives from three frames.
        smoothed: Values from parabolas over `Calibration.smoothing` frames on either side.
        windows: (N, 2) the first and one past the last frame of each smoothed value, or 0 and 0.
        follows_impact: (N,) whether an impact lies between each frame and the one before.
        is_reliable: (N,) whether each position is measured, and needs no review.
        distance: (N,) length of the smoothed path since the start of the frame range, or NaN.
        pixel_length: The typical length of a pixel along the track, in the calibrated unit.
    """

    seconds: Float64Array
    raw: Kinematics
    smoothed: Kinematics
    windows: IntArray
    follows_impact: Mask
    is_reliable: Mask
    distance: Float64Array
    pixel_length: float

    @classmethod
    def from_track(cls, track: Track, times: Float64Array, scene: SceneCoordinates) -> "TrackMotion":
        """Compute the kinematics. No fit spans a gap, or mixes measured and interpolated frames.

        Args:
            track: Supplies the positions.
            times: (N,) timestamps of the video, in seconds.
            scene: The coordinate system, and the project with the capture rate and the smoothing radius.
        """
        calibration = scene.project.calibration
        seconds = calibration.convert_times(times)
        positions = scene.convert_positions(track)
        sources = [track, scene.origin_track] if scene.origin_track else [track]
        categories = categorize_frames(sources, positions)
        pixel_length = scene.measure_pixel_length(track)
        measured_positions = np.where((categories == MEASURED)[:, np.newaxis], positions, np.nan)
        follows_impact = detect_impacts(seconds, measured_positions, pixel_length)
        raw, _ = fit_local_parabolas(seconds, positions, categories, 1)
        smoothed, windows = fit_local_parabolas(
            seconds, positions, categories, calibration.smoothing, follows_impact
        )
        return cls(
            seconds,
            Kinematics(positions, raw.velocity, raw.acceleration),
            smoothed,
            windows,
            follows_impact,
            find_reliable_frames(sources, categories),
            _accumulate_distance(smoothed.position, scene.project.frames),
            pixel_length,
        )


def categorize_frames(tracks: Sequence[Track], values: Float64Array) -> IntArray:
    """Return (N,) 0 where a value is unknown, `INTERPOLATED` where any track is, and else `MEASURED`.

    Args:
        tracks: The tracks from which the values are derived.
        values: (N, K) values, or NaN.
    """
    is_interpolated = np.any([track.statuses == TrackStatus.INTERPOLATED for track in tracks], axis=0)
    return np.asarray(np.isfinite(values).all(axis=1) * np.where(is_interpolated, INTERPOLATED, MEASURED))


def find_reliable_frames(tracks: Sequence[Track], categories: IntArray) -> Mask:
    """Return (N,) whether each frame is measured, and needs no review in any track.

    Args:
        tracks: As for `categorize_frames`.
        categories: (N,) its result.
    """
    return np.asarray((categories == MEASURED) & ~np.any([track.needs_review for track in tracks], axis=0))


def _accumulate_distance(positions: Float64Array, frame_range: range) -> Float64Array:
    """Return the (N,) path lengths. A gap counts as a straight line."""
    indices = frame_range.start + np.flatnonzero(
        np.isfinite(positions[frame_range.start : frame_range.stop, 0])
    )
    steps = np.diff(positions[indices], axis=0, prepend=positions[indices[:1]])
    distances = np.full(len(positions), np.nan)
    distances[indices] = np.hypot(*steps.T).cumsum()
    return distances


def fit_local_parabolas(
    seconds: Float64Array,
    positions: Float64Array,
    categories: IntArray,
    radius: int,
    starts_run: Mask | bool = False,
) -> tuple[Kinematics, IntArray]:
    """Apply a Savitzky-Golay filter for uneven time steps within each run of equal nonzero `categories`.

    Args:
        seconds: (N,) increasing times.
        positions: (N, K) values to smooth.
        categories: (N,) from `categorize_frames`.
        radius: Number of frames on either side. At the end of a run the window shifts inward.
        starts_run: (N,) additional frames at which a run starts.

    Returns:
        The (N, K) values and derivatives, and `TrackMotion.windows`.
    """
    coefficients = np.full((len(categories), 3, positions.shape[1]), np.nan)
    run_bounds = np.flatnonzero(np.append((np.diff(categories, prepend=-1) != 0) | starts_run, True))
    frame_indices = np.flatnonzero(categories)
    run_indices = np.searchsorted(run_bounds, frame_indices, side="right")
    run_starts, run_stops = run_bounds[run_indices - 1], run_bounds[run_indices]
    window_sizes = np.minimum(run_stops - run_starts, 2 * radius + 1)
    window_starts = np.clip(frame_indices - radius, run_starts, run_stops - window_sizes)
    for window_size in np.unique(window_sizes):
        has_size = window_sizes == window_size
        fitted_indices = frame_indices[has_size]
        degree = min(window_size - 1, 2)
        windows = window_starts[has_size, np.newaxis] + np.arange(window_size)
        offsets = seconds[windows] - seconds[fitted_indices, np.newaxis]
        scales = np.abs(offsets).max(axis=1, keepdims=True, initial=1e-30)
        design = np.polynomial.polynomial.polyvander(offsets / scales, degree)
        solutions = np.linalg.solve(design.mT @ design, design.mT @ positions[windows])
        coefficients[fitted_indices, : degree + 1] = (
            solutions / (scales ** np.arange(degree + 1))[..., np.newaxis]
        )
    bounds = np.zeros((len(categories), 2), int)
    bounds[frame_indices] = np.column_stack([window_starts, window_starts + window_sizes])
    return Kinematics(coefficients[:, 0], coefficients[:, 1], 2 * coefficients[:, 2]), bounds
