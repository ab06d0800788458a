"""The commands on microscope and satellite images, stacks and per-channel frame files."""

import csv
import json
import shlex
from contextlib import closing
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image

from main import main
from segmentation import DisplaySettings, read_labels, write_labels
from segmentation.io.image_reading import read_image_metadata
from segmentation.regions.batch import BatchOptions
from tests.support.scientific_images import (
    UTM_TAGS,
    create_disc_mask,
    create_disc_plane,
    create_time_series,
    write_hyperstack,
)
from tests.support.synthetic_images import compute_iou
from tracking.project.project import Project, VideoFingerprint
from tracking.project.store import TrackStore
from tracking.project.track import FrameResult
from tracking.video.image_sequence import ImageSequence

SERIES = create_time_series(6, 2)


@pytest.fixture
def run_command(tmp_path, monkeypatch, capsys):
    """A function that runs a command in `tmp_path`, and returns the exit code, stdout and stderr."""
    monkeypatch.chdir(tmp_path)

    def run_main(command):
        with pytest.raises(SystemExit) as exit_info:
            main(shlex.split(command))
        return exit_info.value.code, *capsys.readouterr()

    return run_main


def read_column(name):
    return [row[name] for row in csv.DictReader(Path("out.csv").read_text("utf-8-sig").splitlines())]


def write_channel_files(directory):
    directory.mkdir()
    for time_index, channel in np.ndindex(6, 2):
        tifffile.imwrite(directory / f"t{time_index}_ch{channel}.tif", SERIES[time_index, channel])


def test_select_works_on_chosen_page_and_channel(run_command):
    overlapping = np.array([[create_disc_plane(x), create_disc_plane(x + 8)] for x in (20, 40)])
    write_hyperstack("a.tif", overlapping, "TCYX")
    assert "page 2 of 2" in run_command("select a.tif --page 2 --channels 2 --add 44,30 -o m.png")[1]
    assert compute_iou(read_labels("m.png") > 0, create_disc_mask(48)) > 0.9


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--channels 3", "a.tif: there is no channel 3; the image has 2"),
        ("--channels 0", "a channel in --channels must be a whole number from 1, got '0'"),
        ("--channels 1,1", "none twice"),
        ("--contrast 9,1", "low < high, got 9 and 1"),
        ("--contrast 1:5", "--contrast must be LOW,HIGH"),
        ("--page 2", "there is no page 2; the file has 1"),
    ],
)
def test_bad_display_options(run_command, options, message):
    write_hyperstack("a.tif", SERIES[0], "CYX")
    exit_code, _, error = run_command(f"segment a.tif -o m.png {options}")
    assert exit_code == 1
    assert message in error


def test_copied_command_has_the_display_settings(run_command):
    write_hyperstack("a.tif", SERIES[0], "CYX")
    options = BatchOptions(display=DisplaySettings((1, 0), {1: (-5.5, 900)}, (0, 60_000)))
    command = options.format_command_line(Path("a.tif"), Path("m.png"))
    assert run_command(command.removeprefix("modeseek "))[0] == 0
    np.testing.assert_array_equal(read_labels("m.png"), options.compute_labels(Path("a.tif")))


def test_directory_run_names_skipped_files_and_keeps_georeferencing(run_command, tmp_path):
    (tmp_path / "in").mkdir()
    tifffile.imwrite("in/a.tif", SERIES[0, 0], extratags=[*UTM_TAGS, (42113, "s", 0, "1")])
    Path("in/b.jxl").write_bytes(imagecodecs.jpegxl_encode(SERIES[0, 0]))
    for name in "c.NEF", "d.czi", "notes.txt", ".DS_Store":
        (tmp_path / "in" / name).write_bytes(b"x")
    exit_code, output, _ = run_command("segment in -o out --file-type tiff-imagej")
    assert exit_code == 0
    assert all(text in output for text in ("Wrote 2 label maps", "c.NEF", "d.czi", "notes.txt"))
    assert "DS_Store" not in output
    written = read_image_metadata("out/a.tif")
    assert written.geotiff_tags == read_image_metadata("in/a.tif").geotiff_tags != ()
    assert written.no_data_value is None


def test_directory_of_raw_files_is_explained(run_command, tmp_path):
    (tmp_path / "in" / "day1").mkdir(parents=True)
    (tmp_path / "in" / "day1" / "a.CR3").write_bytes(b"x")
    assert "(develop them first): day1/a.CR3" in run_command("segment in -o out")[2]


def test_track_stack_in_real_units(run_command):
    metadata = {"axes": "TCYX", "finterval": 600, "unit": "um"}
    tifffile.imwrite("a.tif", SERIES, imagej=True, resolution=(2, 2), metadata=metadata)
    assert run_command("track a.tif --box 6,21,19,19 -o out.csv")[::2] == (0, "")
    np.testing.assert_allclose(np.array(read_column("t_s"), float), np.arange(6) * 600)
    np.testing.assert_allclose(np.array(read_column("smooth_vx_um/s"), float), 2 / 600, rtol=0.15)


def test_untimed_frames_have_no_seconds_until_the_rate_is_given(run_command, tmp_path):
    write_channel_files(tmp_path / "frames")
    command = "track frames --box 6,21,19,19 -o out.csv --overwrite"
    assert "--capture-rate" in run_command(command)[2]
    assert read_column("time") == read_column("t_s") == [""] * 6
    assert "/s" not in Path("out.csv").read_text("utf-8")
    np.testing.assert_allclose(np.array(read_column("smooth_vx_px/frame"), float), 4, rtol=0.15)
    assert "--end 1s needs --capture-rate" in run_command(f"{command} --end 1s")[2]
    assert run_command(f"{command} --end 1s --capture-rate 2")[::2] == (0, "")
    assert list(map(float, read_column("time"))) == list(map(float, read_column("t_s"))) == [0, 0.5, 1]


def test_saved_tracks_with_one_frame_per_channel_file_open_whole(run_command, tmp_path):
    write_channel_files(tmp_path / "frames")
    video = ImageSequence(tmp_path / "frames", 30, is_grouped=False)
    project = Project.create_empty(VideoFingerprint.from_video(video))
    results = [FrameResult.create_manual(index, (index, 5, 10, 10)) for index in range(12)]
    with closing(TrackStore(tmp_path)) as store:
        store.open_project(video.path, project.video)
        store.save_project(video.path, project.with_track(project.create_track().with_results(results)))
    exit_code, _, error = run_command("track frames --saved -o out.csv")
    assert exit_code == 0
    assert "count each file as a frame" in error
    assert list(map(float, read_column("left"))) == list(range(12))


@pytest.mark.parametrize(
    ("arguments", "has_frames"),
    [("--format yolo-boxes", True), ("--format davis --with-frames", True), ("--format davis", False)],
)
def test_exported_frames_report_the_reduction(run_command, arguments, has_frames):
    write_hyperstack("a.tif", SERIES, "TCYX")
    exit_code, output, error = run_command(f"track a.tif --box 12,40,17,17 {arguments} -o out")
    assert exit_code == 0, error
    assert ("frames are reduced to 8 bits" in output + error) == has_frames


@pytest.fixture
def labelled_directory(run_command, tmp_path):
    """A directory "in" with a georeferenced 16-bit image and a two-channel one, each with one object."""
    for name in "in", "maps":
        (tmp_path / name).mkdir()
    tifffile.imwrite("in/a.tif", SERIES[0, 1], extratags=UTM_TAGS)
    write_hyperstack("in/b.tif", SERIES[0], "CYX")
    Path("in/c.dng").write_bytes(b"x")
    for name in "ab":
        write_labels(f"maps/{name}.png", create_disc_mask(15))
    assert run_command("import in maps --as-objects")[0] == 0


@pytest.mark.usefixtures("labelled_directory")
def test_coco_export_keeps_deep_values(run_command):
    output = run_command("export in --format coco -o out")[1]
    assert "8-bit" not in output
    assert "c.dng" in output
    paths = {path.name: path for path in Path("out/images").glob("*/*")}
    annotations = [json.loads(path.read_text("utf-8")) for path in Path("out/annotations").iterdir()]
    assert {image["file_name"] for content in annotations for image in content["images"]} == paths.keys()
    np.testing.assert_array_equal(Image.open(paths["a.png"]), SERIES[0, 1])
    np.testing.assert_array_equal(tifffile.imread(paths["b.tif"]), np.moveaxis(SERIES[0], 0, -1))


@pytest.mark.usefixtures("labelled_directory")
@pytest.mark.parametrize("format_name", ["yolo", "voc", "labelme", "cutouts"])
def test_8_bit_exports_report_the_reduction(run_command, format_name):
    output = run_command(f"export in --format {format_name} -o out")[1]
    assert "reduced to 8-bit with automatic contrast (coco keeps the values): 2" in output


@pytest.mark.usefixtures("labelled_directory")
@pytest.mark.parametrize("format_name", ["class-map", "object-map"])
def test_exported_label_maps_keep_georeferencing(run_command, format_name):
    assert run_command(f"export in --format {format_name} --file-type tiff-napari -o out")[0] == 0
    assert read_image_metadata("out/a.tif").geotiff_tags == read_image_metadata("in/a.tif").geotiff_tags != ()
