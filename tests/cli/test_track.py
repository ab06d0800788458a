"""`modeseek track`. Each output is read back by an independent reader."""

import csv
import shlex
import signal
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from main import main
from segmentation import read_labels, write_labels
from tests.support.synthetic_videos import (
    BLUE,
    create_background,
    create_moving_ball_frames,
    decode_sequentially,
    draw_ball,
    write_test_video,
)
from tracking.box_tracker.joint_tracker import JointTracker
from tracking.video.sample_video import encode_sample_video

FRAMES, CENTERS = create_moving_ball_frames(20)
TIMES = np.cumsum([0, *np.resize([0.02, 0.05, 0.04], 19)])
BOX_OPTION = "--box 28,48,24,24"


@pytest.fixture(autouse=True)
def ball_video(tmp_path, monkeypatch):
    """Write ball.mp4 to a new working directory. The red ball is absent from frames 8 and 9."""
    monkeypatch.chdir(tmp_path)
    frames = [
        draw_ball(create_background() if index in (8, 9) else frame, (250, 200), color=BLUE)
        for index, frame in enumerate(FRAMES)
    ]
    # Lossless, so that compression artifacts do not affect the tracked positions.
    write_test_video("ball.mp4", frames, TIMES, crf="0")


def run_track(arguments):
    with pytest.raises(SystemExit) as exit_info:
        main(["track", *shlex.split(arguments)])
    return exit_info.value.code


def read_csv_rows(path):
    return list(csv.DictReader(Path(path).read_text("utf-8-sig").splitlines()))


def test_track_writes_csv_and_mot(capsys):
    targets = f"{BOX_OPTION} --box '238, 188, 24, 24' --name =ball"
    assert run_track(f"ball.mp4 {targets} -o out.csv -o out.txt") == 0
    assert "2 targets, frames 0 to 19, lost in 2 frames" in capsys.readouterr().out
    rows = read_csv_rows("out.csv")
    assert [row["target"] for row in rows] == ["'=ball"] * 20 + ["target 2"] * 20
    assert [row["status"] for row in rows[:11]] == ["manual", *["tracked"] * 7, "lost", "lost", "tracked"]
    assert [float(row["time"]) for row in rows[:20]] == pytest.approx(TIMES)
    assert [rows[8][name] for name in ("x", "y", "width", "vx_px/s")] == [""] * 4
    assert (float(rows[19]["x"]), float(rows[19]["y"])) == pytest.approx(CENTERS[19], abs=0.5)
    mot_rows = np.loadtxt("out.txt", delimiter=",")
    assert mot_rows[0].tolist() == [1, 1, 29, 49, 24, 24, 1, -1, -1, -1]
    assert mot_rows[mot_rows[:, 1] == 1, 0].tolist() == [*range(1, 9), *range(11, 21)]


def test_track_runs_backward_over_range_in_frames_and_seconds():
    range_options = f"--start 15 --end {TIMES[11]:.2f}s"
    assert run_track(f"ball.mp4 --box 103,85.5,24,24 {range_options} --color-only -o out.csv") == 0
    rows = read_csv_rows("out.csv")
    assert [int(row["frame"]) for row in rows] == [11, 12, 13, 14, 15]
    assert [float(row["x"]) for row in rows] == pytest.approx(CENTERS[11:16, 0], abs=0.5)


def test_track_overlay_preserves_timestamps_and_colors():
    assert run_track(f"ball.mp4 {BOX_OPTION} -o overlay.mp4") == 0
    frames, times = decode_sequentially("overlay.mp4")
    assert times == pytest.approx(TIMES, abs=1e-4)
    difference = np.abs(frames[19].astype(int) - decode_sequentially("ball.mp4")[0][19]).max(axis=2)
    assert difference[100:115, 145:149].max(axis=1).min() > 25
    assert np.median(difference) < 5
    assert difference[200, 250] < 10


def test_track_overlay_pads_odd_dimensions():
    Path("frames").mkdir()
    for index in range(3):
        Image.fromarray(FRAMES[index][:121, :161]).save(f"frames/{index}.png")
    assert run_track(f"frames {BOX_OPTION} -o overlay.mp4") == 0
    assert np.shape(decode_sequentially("overlay.mp4")[0]) == (3, 122, 162, 3)


def test_track_writes_label_maps_in_davis_layout():
    assert run_track("ball.mp4 --click 40,60 --click 250,200 --name ../ball -o set --with-frames") == 0
    label_paths = sorted(Path("set/Annotations/Full-Resolution/ball").iterdir())
    assert [path.name for path in label_paths] == [f"{index:05}.png" for index in range(20)]
    assert len(list(Path("set/JPEGImages/Full-Resolution/ball").glob("*.jpg"))) == 20
    assert Path("set/ImageSets/2017/val.txt").read_text() == "ball\n"
    with Image.open(label_paths[19]) as last_map, Image.open(label_paths[8]) as occluded_map:
        assert (last_map.mode, last_map.getpalette()[3:6]) == ("P", [128, 0, 0])
        centroid = np.argwhere(np.array(last_map) == 1).mean(axis=0)[::-1] + 0.5
        assert centroid == pytest.approx(CENTERS[19], abs=1)
        assert np.unique(occluded_map).tolist() == [0, 2]
    assert run_track(f"ball.mp4 --mask {label_paths[0]} --end 3 -o set --overwrite") == 1
    write_labels("first.png", np.array([0, 5, 2])[read_labels(label_paths[0])])
    assert run_track("ball.mp4 --mask first.png --end 3 -o set -o out.txt --overwrite") == 0
    assert len(list(label_paths[0].parent.iterdir())) == 4
    assert read_labels(label_paths[3])[[67, 200], [55, 250]].tolist() == [5, 2]
    assert np.loadtxt("out.txt", delimiter=",")[:2, 1].tolist() == [2, 5]


def test_track_writes_partial_results_after_unreadable_frame(capsys):
    Path("frames").mkdir()
    for index in range(4):
        Image.fromarray(FRAMES[index]).save(f"frames/img{index}.png")
    Path("frames/img4.png").write_text("corrupt")
    assert run_track("frames --click 40,60 -o out.csv -o set") == 1
    assert "img4.png" in capsys.readouterr().err
    assert len(read_csv_rows("out.csv")) == 4
    assert Path("set/Annotations/Full-Resolution/frames/img3.png").exists()


@pytest.mark.parametrize("target_options", ["--box 55,435,30,30", "--click 70,450 -o masks"])
def test_track_measures_gravity_at_variable_frame_rate(target_options):
    Path("throw.mp4").write_bytes(encode_sample_video())
    calibration_options = "--line 690,60,840,60 --length 100 --unit cm --origin 70,450"
    assert run_track(f"throw.mp4 {target_options} {calibration_options} -o out.csv") == 0
    times, heights = np.array([(row["t_s"], row["y_cm"]) for row in read_csv_rows("out.csv")], float).T
    assert np.polyfit(times, heights, 2) == pytest.approx([-981 / 2, 700, 0], rel=0.002, abs=0.2)


def test_track_writes_partial_results_after_sigint(monkeypatch, capsys):
    original_update = JointTracker.update_targets

    def update_with_sigint(tracker, frame, time, *arguments):
        if time == pytest.approx(TIMES[5]):
            signal.raise_signal(signal.SIGINT)
        return original_update(tracker, frame, time, *arguments)

    monkeypatch.setattr(JointTracker, "update_targets", update_with_sigint)
    assert run_track(f"ball.mp4 {BOX_OPTION} -o out.csv") == 130
    assert len(read_csv_rows("out.csv")) == 6
    assert "stopped at frame 5" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ("ball.mp4 --box 400,0,9,9 -o out.csv", "outside the 320 x 240 frame"),
        ("ball.mp4 --box 4,4,0,9 -o out.csv", "above 0"),
        ("ball.mp4 --box 4,4,9 -o out.csv", "--box must be X,Y,W,H"),
        (f"ball.mp4 {BOX_OPTION} -o ./ball.mp4 --overwrite", "one of the inputs"),
        (f"ball.mp4 {BOX_OPTION} -o old.csv", "--overwrite"),
        (f"ball.mp4 {BOX_OPTION} -o out.xlsx", "must end in"),
        (f"ball.mp4 {BOX_OPTION} -o missing/out.csv", "not a folder"),
        (f"ball.mp4 {BOX_OPTION} --start 20 -o out.csv", "past the last frame"),
        (f"ball.mp4 {BOX_OPTION} --start 1s -o out.csv", "past the last frame"),
        (f"ball.mp4 {BOX_OPTION} --end 1,000 -o out.csv", "write 1000 or 1,000s"),
        (f"ball.mp4 {BOX_OPTION} --start soon -o out.csv", "--start must be"),
        (f"ball.mp4 {BOX_OPTION} --line 1,1,1,1 --length 2 -o out.csv", "two different endpoints"),
        (f"ball.mp4 {BOX_OPTION} --length 2 -o out.csv", "require --line"),
        ("ball.mp4 --saved -o out.csv", "no tracks have been saved"),
        (f"old.csv {BOX_OPTION} -o out.csv", "not a video"),
    ],
)
def test_track_reports_invalid_input_in_one_line_and_writes_nothing(arguments, expected_message, capsys):
    Path("old.csv").write_text("original")
    assert run_track(arguments) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert expected_message in line
    assert sorted(path.name for path in Path().iterdir()) == ["ball.mp4", "old.csv"]
    assert Path("old.csv").read_text() == "original"
