"""`PointTracker` on marks with known positions."""

import numpy as np
import pytest

from tests.support.camera_scenes import add_sensor_noise, create_view, project_point, render_view
from tests.support.synthetic_videos import create_background, draw_ball
from tracking.box_tracker.point_tracker import PointTracker, create_point_box
from tracking.box_tracker.state import State


def track_point(frames, point):
    tracker = PointTracker(frames[0], State(create_point_box(point, frames[0].shape), 1.0))
    return [tracker.update_position(frame) for frame in frames[1:]]


def test_point_follows_texture_through_rotation_and_zoom():
    views = [create_view((1.3 * index, 0), 3 * index, 1.01**index) for index in range(20)]
    centers = project_point(views, (215.0, 235.0))
    states = track_point([render_view(view, seed) for seed, view in enumerate(views)], centers[0])
    assert np.array([state.center for state in states]) == pytest.approx(centers[1:], abs=0.3)


def test_point_follows_a_dot_over_a_background_and_is_lost_while_it_is_hidden():
    centers = np.array([(40 + 9.3 * index, 60 + 0.21 * index**2) for index in range(24)])
    background = create_background()
    frames = [draw_ball(background, center, 5, (250, 250, 250)) for center in centers]
    frames[10] = add_sensor_noise(np.zeros_like(background), 0)
    states = track_point(frames, centers[0])
    assert states.pop(9).lost
    expected = np.delete(centers, [0, 10], axis=0)
    errors = np.hypot(*(np.array([state.center for state in states]) - expected).T)
    assert errors.mean() < 0.25
    assert errors.max() < 0.75
