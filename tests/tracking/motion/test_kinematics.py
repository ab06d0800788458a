"""`TrackMotion` on trajectories with known derivatives."""

import numpy as np
import pytest

from tests.support.synthetic_tracks import compute_motion, create_track_from_centers
from tracking.project.calibration import Calibration


def test_track_motion_is_exact_for_parabola_with_uneven_timestamps():
    times = np.cumsum(np.random.default_rng(0).uniform(0.005, 0.05, 30))
    centers = np.column_stack([100 + 200 * times, 400 - 300 * times + 490.5 * times**2])
    calibration = Calibration(line=((0, 0), (120, 160)), length=2, origin=(100, 400))
    motion = compute_motion(create_track_from_centers(centers), times, calibration)
    expected_position = np.column_stack([2 * times, 3 * times - 4.905 * times**2])
    expected_velocity = np.column_stack([np.full(30, 2), 3 - 9.81 * times])
    for kinematics in motion.raw, motion.smoothed:
        assert kinematics.position == pytest.approx(expected_position)
        assert kinematics.velocity == pytest.approx(expected_velocity)
        assert kinematics.acceleration == pytest.approx(np.tile([0, -9.81], (30, 1)), abs=1e-6)


@pytest.mark.parametrize("is_filled", [False, True])
def test_track_motion_does_not_smooth_across_gaps(is_filled):
    gap = np.nan, np.nan
    centers = np.array([(0, 0)] * 6 + [gap] + [(500, 0)] * 6 + [gap, (9, 9)], float)
    times = np.arange(15.0)
    track = create_track_from_centers(centers)
    if is_filled:
        track = track.fill_gaps(range(15), times)
    motion = compute_motion(track, times)
    measured_indices = [*range(6), *range(7, 13)]
    assert motion.smoothed.position[measured_indices] == pytest.approx(centers[measured_indices], abs=1e-6)
    assert motion.smoothed.speed[measured_indices] == pytest.approx(0, abs=1e-6)
    assert np.isnan(motion.raw.speed[[6, 14]]).all()


def create_bounce(times, impact_time):
    """Return (N, 2) pixel positions and (N,) y velocities of a ball that bounces once."""
    offsets = times - impact_time
    impact_speeds = np.where(offsets < 0, 900, -600)
    heights = 450 + impact_speeds * offsets + 981 * offsets**2
    return np.column_stack([100 * times, heights]), impact_speeds + 1962 * offsets


@pytest.mark.parametrize("impact_frame", [3.5, 12.0, 12.1, 12.5, 12.9])
def test_smoothing_stops_at_a_bounce(impact_frame):
    times = np.arange(25) / 30
    centers, expected_velocities = create_bounce(times, impact_frame / 30)
    noise = np.random.default_rng(1).normal(0, 0.1, centers.shape)
    motion = compute_motion(create_track_from_centers(centers + noise), times)
    is_clear = np.arange(25) != impact_frame
    assert motion.smoothed.velocity[is_clear, 1] == pytest.approx(expected_velocities[is_clear], abs=12)
    assert motion.follows_impact.sum() == 1


@pytest.mark.parametrize(
    "kind", ["noise", "rounding", "outlier", "step", "period 6", "period 15", "period 60"]
)
def test_noise_and_oscillation_are_not_impacts(kind):
    times = np.arange(400.0)
    heights = {
        "noise": np.random.default_rng(2).normal(0, 1, 400),
        "rounding": np.round(0.13 * times),
        "outlier": 20.0 * (times == 50),
        "step": 20.0 * (times > 50),
        **{f"period {period}": 150 * np.sin(2 * np.pi * times / period) for period in (6, 15, 60)},
    }[kind]
    track = create_track_from_centers(np.column_stack([times, heights]))
    assert not compute_motion(track, times).follows_impact.any()


def test_distance_travelled_is_the_arc_length():
    angles = np.linspace(0, 2 * np.pi, 200)
    track = create_track_from_centers(100 * np.column_stack([np.cos(angles), np.sin(angles)]))
    assert compute_motion(track, angles).distance == pytest.approx(100 * angles, abs=0.1)
