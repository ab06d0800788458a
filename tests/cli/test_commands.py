"""The `segment`, `select`, `import` and `export` commands, and error reporting."""

import importlib.metadata
import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from PIL import Image

from segmentation import read_image, read_labels, segment
from segmentation.base.parameters import SegmentationMethod, SegmentationSettings
from segmentation.regions.batch import BatchOptions
from tests.support.annotated_directories import create_image_file
from tests.support.synthetic_images import compute_iou, create_two_disc_image, is_same_partition

IMAGE, TRUE_LABELS = create_two_disc_image()


def test_main_prints_version_and_help(run_command):
    assert run_command("--version")[:2] == (0, f"modeseek {importlib.metadata.version('modeseek')}\n")
    assert "Raise it" in " ".join(run_command("segment --help")[1].replace("│", "").split())


@pytest.mark.parametrize("name", ["out.png", "out.TIF", "out.npy"])
def test_segment_writes_finest_level(run_command, name):
    options = "--method MeanShift --color-bandwidth 6 --spatial-bandwidth 4"
    assert run_command(f"segment photo.png -o {name} {options}")[0] == 0
    expected = segment(IMAGE, "meanshift", color_bandwidth=6, spatial_bandwidth=4).labels
    np.testing.assert_array_equal(read_labels(name), expected)


@pytest.mark.parametrize("option", ["--regions 3", "--regions auto", "--groups 3"])
def test_segment_writes_requested_level(run_command, option):
    assert run_command(f"segment photo.png -o out.png {option}")[:2] == (0, "out.png: 3 regions\n")
    assert is_same_partition(read_labels("out.png"), TRUE_LABELS)


@pytest.mark.parametrize(
    ("command", "expected_message"),
    [
        ("segment missing.jpg -o out.png", "missing.jpg: No such file"),
        ("segment empty.jpg -o out.png", "empty.jpg: the file is empty"),
        ("segment truncated.png -o out.png", "truncated.png: the file is damaged or truncated"),
        ("segment text.jpg -o out.png", "text.jpg: this is not an image"),
        ("segment photo.png -o out.png --color-bandwidth 0", "--color-bandwidth must be"),
        ("segment photo.png -o out.png --spatial-bandwidth nan", "--spatial-bandwidth must be"),
        ("segment photo.png -o out.png --regions many", "--regions must be"),
        ("segment photo.png -o out.png --page 2", "no page 2"),
        ("segment photo.png -o out.png --file-type npy", "ends in .npy"),
        ("segment photo.png -o out.jpg", "must end in"),
        ("segment photo.png -o no/out.png", "cannot be written"),
        ("segment photo.png -o truncated.png", "add --overwrite"),
        ("segment photo.png -o ./photo.png --overwrite", "one of the inputs"),
        ("segment photo.png truncated.png -o out.png", "must be a folder"),
        ("segment . -o . --overwrite", "holds the photos"),
        ("select photo.png --add 500,3 -o out.png", "outside the 180 x 120 photo"),
        ("select photo.png --add 5 -o out.png", "--add must be pairs"),
        ("export . --format coco -o out", "no labels to export"),
        ("export . --format coco -o ..", "not empty; add --overwrite"),
        ("import photo.png text.jpg", "text.jpg: this is not an image"),
        ("segmnet", "no such file, folder or command"),
    ],
)
def test_main_reports_input_error_in_one_line_without_writing(
    run_command, tmp_path, command, expected_message
):
    (tmp_path / "empty.jpg").touch()
    (tmp_path / "text.jpg").write_text("hello")
    (tmp_path / "truncated.png").write_bytes((tmp_path / "photo.png").read_bytes()[:3000])
    original_contents = {path: path.read_bytes() for path in tmp_path.iterdir()}
    exit_code, _, stderr = run_command(command)
    assert expected_message in stderr
    assert (exit_code, stderr.count("\n")) == (1, 1)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == original_contents


def test_segment_reports_page_of_multipage_tiff(run_command):
    Image.fromarray(IMAGE).save("a.tif", save_all=True, append_images=[Image.new("L", (5, 4))])
    assert "1 region, from page 2 of 2" in run_command("segment a.tif --page 2 -o out.png")[1]


def test_main_exits_with_2_on_usage_error(run_command):
    assert run_command("segment photo.png")[0] == 2
    assert run_command("select photo.png -o out.png")[0] == 2


def test_select_writes_mask_or_cutout(run_command):
    assert run_command("select photo.png --add 50,60 --add 130,55 --remove 50,60 -o mask.png")[0] == 0
    assert compute_iou(read_labels("mask.png") == 255, TRUE_LABELS == 2) > 0.98
    assert run_command("select photo.png --box 15,25,70,70 --cutout -o cutout.png")[0] == 0
    with Image.open("cutout.png") as cutout:
        assert compute_iou(np.asarray(cutout)[..., 3] > 127, TRUE_LABELS == 1) > 0.98


def test_select_adjusts_cutout(run_command):
    command = "select photo.png --box 15,25,70,70 --grow -5 --feather 2 --crop -o cutout.png"
    assert run_command(command)[0] == 2
    assert run_command(f"{command} --cutout")[0] == 0
    with Image.open("cutout.png") as cutout:
        assert abs(cutout.width - ((TRUE_LABELS == 1).any(axis=0).sum() - 6)) <= 2


def test_import_and_export_round_trip_label_map(run_command):
    Image.fromarray(TRUE_LABELS.astype(np.uint8)).save("map.tif")
    assert run_command("import photo.png map.tif")[0] == 0
    assert run_command("export photo.png --format class-map --file-type npy -o out")[0] == 0
    np.testing.assert_array_equal(np.load("out/photo.npy"), TRUE_LABELS)


def test_segment_batch_continues_after_failure_and_resumes(run_command, tmp_path):
    image_paths = [
        create_image_file(tmp_path / "in", name, seed=seed)
        for seed, name in enumerate(["a.jpg", "a.png", "c.png"])
    ]
    (tmp_path / "in" / "b.jpg").write_text("no")
    exit_code, _, stderr = run_command("segment in -o out")
    assert (exit_code, stderr.count("\n")) == (1, 1)
    assert "b.jpg" in stderr
    for image_path, name in zip(image_paths, ["a_jpg", "a_png", "c"], strict=True):
        np.testing.assert_array_equal(read_labels(f"out/{name}.png"), segment(read_image(image_path)).labels)
    create_image_file(tmp_path / "in", "b.jpg")
    exit_code, stdout, _ = run_command("segment in -o out")
    assert (exit_code, stdout.split(" to ")[0]) == (0, "Wrote 1 label map")


def test_segment_batch_detects_changed_settings_or_input(run_command, tmp_path):
    create_image_file(tmp_path / "in", "a.png")
    run_command("segment in -o out")
    exit_code, _, stderr = run_command("segment in -o out --regions 2")
    assert exit_code == 1
    assert "--overwrite" in stderr
    assert run_command("segment in -o out --regions 2 --overwrite")[0] == 0
    assert read_labels("out/a.png").max() == 2
    assert run_command("segment in -o out")[0] == 1
    create_image_file(tmp_path / "in", "a.png", seed=3)
    assert run_command("segment in -o out --regions 2")[0] == 1


def test_format_command_line_reproduces_labels(run_command, tmp_path):
    image_path = create_image_file(tmp_path, "it's $(a) photo.png")
    settings = SegmentationSettings(
        method=SegmentationMethod.MEDOIDSHIFT, color_bandwidth=4.5, min_size=0, exact=True
    )
    options = BatchOptions(settings, regions=9, groups=4)
    command_line = options.format_command_line(image_path, tmp_path / "out.png")
    assert run_command(command_line.removeprefix("modeseek"))[0] == 0
    np.testing.assert_array_equal(read_labels("out.png"), options.compute_labels(image_path))


@pytest.mark.skipif(os.name == "nt", reason="Windows cannot send Ctrl+C to one process")
def test_segment_batch_leaves_no_partial_file_on_sigint(tmp_path):
    content = create_image_file(tmp_path / "in", "0.png", (300, 400)).read_bytes()
    for index in range(300):
        (tmp_path / "in" / f"{index}.png").write_bytes(content)
    command = [sys.executable, "-m", "main", "segment", tmp_path / "in", "-o", tmp_path / "out"]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        while len(list(tmp_path.glob("out/*.png"))) < 3 and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
        assert b"Traceback" not in process.communicate()[1]
    output_paths = [path for path in (tmp_path / "out").iterdir() if path.suffix != ".jsonl"]
    assert process.returncode != 0
    assert 3 <= len(output_paths) < 300
    assert all(read_labels(path).shape == (300, 400) for path in output_paths)


def test_segment_batch_distinguishes_inputs_with_equal_name_and_stamp(run_command, tmp_path):
    for seed in 1, 2:
        os.utime(create_image_file(tmp_path / str(seed), "a.bmp", seed=seed), (0, 0))
    assert [run_command(f"segment {directory} -o out")[0] for directory in (1, 2)] == [0, 1]
