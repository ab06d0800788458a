"""The measuring options of `modeseek track`."""

import re
import shlex

import numpy as np
import polars as pl
import pytest

from main import main
from tests.support.camera_scenes import create_view, project_point, render_view
from tests.support.synthetic_videos import BLUE, draw_ball, write_test_video

TIMES = np.arange(22) / 25
VIEWS = [
    create_view((-40 * time, 50 * time**2), 5 * np.sin(4 * time), 1 + time / 8, 3 * time) for time in TIMES
]
BALL_CENTERS = np.column_stack([80 + 250 * TIMES, 280 - 430 * TIMES + 490.5 * TIMES**2])
MARK_CENTERS = (100, 80), (350, 80)
BALL_OPTION = "--box 70,270,20,20"


@pytest.fixture(scope="module")
def video_path(tmp_path_factory):
    """A hand-held throw at 100 pixels per meter, with two marks that are fixed in the scene."""
    frames = []
    for index, view in enumerate(VIEWS):
        frame = draw_ball(
            render_view(view, index), project_point(view, BALL_CENTERS[index]), 10, (20, 220, 60)
        )
        for center in MARK_CENTERS:
            frame = draw_ball(frame, project_point(view, center), 6, BLUE)
        frames.append(frame)
    return write_test_video(tmp_path_factory.mktemp("video") / "throw.mp4", frames, crf="14")


@pytest.fixture
def run_track(video_path, tmp_path):
    def run_command(options):
        output_path = tmp_path / "out.csv"
        with pytest.raises(SystemExit) as exit_info:
            main(["track", str(video_path), "-o", str(output_path), "--overwrite", *shlex.split(options)])
        return exit_info.value.code, pl.read_csv(output_path) if output_path.exists() else None

    return run_command


def test_hand_held_gravity_is_within_one_percent(run_track, capsys):
    options = f"{BALL_OPTION} --line 100,80,350,80 --length 2.5 --fit y"
    _, table = run_track(options)
    assert float(re.search(r"Acceleration (\S+)", capsys.readouterr().out)[1]) == pytest.approx(
        -9.81, rel=0.01
    )
    assert set(table["camera"]) == {"moving"}
    _, fixed_table = run_track(f"{options} --camera fixed")
    assert fixed_table["x", "y"].equals(table["x", "y"])
    assert abs(fixed_table["y_m"] - table["y_m"]).max() > 0.1


def test_points_plane_origin_and_relations(run_track):
    _, table = run_track(
        f"{BALL_OPTION} --point 100,80 --point 350,80 --name ball --name left "
        "--angle ball,left,3 --distance 2,3 --origin-target left "
        "--plane 0,300,400,300,400,100,0,100 --plane-size 400,200 --unit cm --axis-angle 90"
    )
    right = table.filter(id=3)
    assert right["x_cm", "y_cm", "distance_2_3_cm"].to_numpy() == pytest.approx(
        np.tile([0, -250, 250], (22, 1)), abs=1
    )
    expected_angles = np.angle((BALL_CENTERS - MARK_CENTERS[0]) @ (1, 1j), deg=True)
    assert right["angle_1_2_3_deg"].to_numpy() == pytest.approx(expected_angles, abs=0.5)


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ("--plane 0,0,9,0,9,9,0,9", "--plane requires --plane-size"),
        ("--plane-size 1,1", "--plane-size requires --plane"),
        ("--plane 0,0,9,0,0,9,9,9 --plane-size 1,1", "convex"),
        ("--plane 0,0,9,0,9,9,0,9 --plane-size 1,0", "--plane-size"),
        ("--point 900,5", "outside"),
        ("--distance 1,1", "2 different targets"),
        ("--origin-target cart", "1 (target 1)"),
        ("--fit z", "--fit must be one of x, y"),
        ("--fit y --fit-frames 0,99", "from 0 to 21"),
        ("--fit-model line", "require --fit"),
    ],
)
def test_invalid_option_is_reported_before_tracking(run_track, capsys, options, expected_message):
    assert run_track(f"{BALL_OPTION} {options}") == (1, None)
    assert expected_message in capsys.readouterr().err
