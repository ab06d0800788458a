"""Camera estimation on scenes with known motion, and its use for calibrated positions."""

from dataclasses import replace

import numpy as np
import pytest

from tests.support.camera_scenes import (
    HEIGHT,
    WIDTH,
    add_sensor_noise,
    create_view,
    estimate_path,
    paste_object,
    project_point,
    render_view,
)
from tests.support.synthetic_tracks import create_project_from_tracks, create_track_from_centers
from tracking.motion.camera import list_unexamined_ranges
from tracking.motion.scene import SceneCoordinates, stabilize_trail
from tracking.project.calibration import Calibration
from tracking.project.camera_path import CameraMode
from tracking.project.project import Project

POINT = (300.0, 130.0)
STILL_VIEW = create_view()
BLANK_FRAME = np.full((HEIGHT, WIDTH, 3), 120, np.uint8)
SHAKING_VIEWS = [
    create_view((9 * np.sin(index), 3 * index), index / 3, 1 + index / 200) for index in range(16)
]


def render_views(views):
    return [render_view(view, seed) for seed, view in enumerate(views)]


def create_scene(frames, views=None, path=None, **calibration_fields):
    """Return the coordinates of a project whose only track is at `POINT` of the scene."""
    track = create_track_from_centers(project_point(views or [STILL_VIEW] * len(frames), POINT))
    project = create_project_from_tracks(track, calibration=Calibration(**calibration_fields))
    return SceneCoordinates(replace(project, camera=path or estimate_path(frames)))


def get_positions(scene):
    return scene.convert_positions(scene.project.tracks[0])


def assert_stationary(positions, tolerance=0.5):
    assert positions == pytest.approx(np.tile(POINT, (len(positions), 1)), abs=tolerance)


@pytest.mark.parametrize(
    "views",
    [
        [create_view(pan=0.8 * index) for index in range(25)],
        [create_view(roll=1.5 * index) for index in range(20)],
        [create_view(zoom=1.015**index) for index in range(20)],
        [create_view(zoom=1.006**index) for index in range(8)],
        [create_view((0.1 * index, 0)) for index in range(30)],
        SHAKING_VIEWS,
    ],
    ids=["pan", "roll", "zoom", "slow zoom", "drift", "shake"],
)
def test_camera_motion_is_removed(views):
    scene = create_scene(render_views(views), views)
    assert_stationary(get_positions(scene))
    assert set(scene.describe_frames()) == {"moving"}


def test_passes_in_both_directions_are_merged_and_saved():
    frames = render_views(SHAKING_VIEWS)
    path = estimate_path(frames, range(8, 16))
    assert list_unexamined_ranges(create_scene(frames, path=path).project) == [range(9)]
    project = create_scene(frames, SHAKING_VIEWS, estimate_path(frames, range(8, -1, -1), path)).project
    assert list_unexamined_ranges(project) == []
    assert_stationary(get_positions(SceneCoordinates(Project.decode(project.encode()))))
    trail = stabilize_trail(project, project.tracks[0], range(3, 13), 12)
    assert trail == pytest.approx(np.tile(project.tracks[0].centers[12], (10, 1)), abs=0.5)


def test_line_and_origin_belong_to_the_frames_in_which_they_were_drawn():
    line = tuple(map(tuple, project_point([SHAKING_VIEWS[15]] * 2, [(100, 300), (200, 300)])))
    origin = tuple(project_point(SHAKING_VIEWS[6], (0, 130)))
    scene = create_scene(
        render_views(SHAKING_VIEWS), SHAKING_VIEWS, line=line, line_frame=15, origin=origin, origin_frame=6
    )
    assert np.hypot(*get_positions(scene).T) == pytest.approx(3, abs=0.01)


@pytest.mark.parametrize(
    ("width", "step", "first_left"), [(330, 5, 10), (510, 24, -540)], ids=["large", "all"]
)
def test_object_that_covers_the_background_is_not_camera_motion(width, step, first_left):
    frames = [
        paste_object(render_view(STILL_VIEW, index), first_left + step * index, width) for index in range(46)
    ]
    assert_stationary(get_positions(create_scene(frames)), tolerance=0)


def test_static_caption_does_not_hide_camera_motion():
    frames = render_views(SHAKING_VIEWS)
    for frame in frames:
        frame[-40:] = frames[0][-40:]
    assert_stationary(get_positions(create_scene(frames, SHAKING_VIEWS)))


def test_objects_that_the_camera_follows_do_not_hide_its_motion():
    views = [create_view((-6 * index, 0)) for index in range(8)]
    frames = [paste_object(frame, 120, 240, 240) for frame in render_views(views)]
    assert_stationary(get_positions(create_scene(frames, views)))


def test_large_object_with_background_on_all_sides_is_not_camera_motion():
    frames = [paste_object(render_view(STILL_VIEW, index), 35 + 3 * index, 380, 280) for index in range(10)]
    assert_stationary(get_positions(create_scene(frames)), tolerance=0)


def test_blank_background_is_assumed_still_unless_the_camera_is_declared_moving():
    frames = [paste_object(add_sensor_noise(BLANK_FRAME, index), 6 * index, 200, 200) for index in range(12)]
    scene = create_scene(frames)
    assert_stationary(get_positions(scene), tolerance=0)
    assert "assumed to be still" in scene.describe_camera()
    scene = create_scene(frames, camera_mode=CameraMode.MOVING)
    assert np.isnan(get_positions(scene)).all()
    assert "withheld" in scene.describe_camera()


def test_only_the_frames_of_a_flash_are_withheld():
    frames = render_views(SHAKING_VIEWS)
    frames[7:9] = [BLANK_FRAME] * 2
    positions = get_positions(create_scene(frames, SHAKING_VIEWS))
    assert np.isnan(positions[7:9]).all()
    assert_stationary(np.delete(positions, [7, 8], axis=0))


def test_frames_after_a_cut_are_withheld_unless_the_camera_is_declared_fixed():
    frames = render_views([STILL_VIEW] * 5 + [create_view(roll=180)] * 20)
    scene = create_scene(frames)
    assert np.isnan(get_positions(scene)[:, 0]).tolist() == [False] * 5 + [True] * 20
    assert "20 frames from frame 5" in scene.describe_camera()
    assert_stationary(get_positions(create_scene(frames, camera_mode=CameraMode.FIXED)), tolerance=0)


@pytest.mark.parametrize("shape", [(1, 1), (9, 700), (48, 64), (1300, 20)])
def test_frames_without_room_for_features_are_assumed_still(shape):
    frames = [add_sensor_noise(np.zeros((*shape, 3), np.uint8), seed) for seed in range(3)]
    assert_stationary(get_positions(create_scene(frames)), tolerance=0)
