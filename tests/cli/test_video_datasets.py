"""From tracks to datasets and cut-outs, and from other programs' files to tracks."""

import configparser
import json
import shlex
from dataclasses import replace
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO

from main import main
from segmentation import read_labels, write_labels
from tests.support.synthetic_images import create_disc_mask
from tests.support.synthetic_videos import write_test_video
from tracking import open_video
from tracking.project.opening import read_saved_project
from tracking.project.track import FrameResult

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")

SHAPE = 48, 64
FRAME_COUNT = 6
COLORS = np.array([(30, 90, 40), (230, 40, 40), (40, 60, 230)], np.uint8)


def create_label_map(frame_index, clip_index=0):
    first = create_disc_mask(SHAPE, 12 + 2 * frame_index, 12 + clip_index, 7)
    return 1 * first + 2 * create_disc_mask(SHAPE, 48, 34, 8)


def write_clip(directory, clip_index=0):
    """Write `directory`/video.mp4, and its label maps in `directory`/masks."""
    Path(directory, "masks").mkdir(parents=True)
    label_maps = [create_label_map(index, clip_index) for index in range(FRAME_COUNT)]
    for index, label_map in enumerate(label_maps):
        write_labels(f"{directory}/masks/{index:05}.png", label_map, palette=True)
    write_test_video(f"{directory}/video.mp4", [COLORS[label_map] for label_map in label_maps], crf="0")


def run_command(arguments):
    with pytest.raises(SystemExit) as exit_info:
        main(shlex.split(arguments))
    return exit_info.value.code


def read_tracks(path):
    with open_video(path) as video:
        return read_saved_project(video)[1].tracks


@pytest.fixture(autouse=True)
def clip(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_clip("a")


@pytest.fixture
def saved_clip():
    assert run_command("import a/video.mp4 a/masks") == 0


def test_export_writes_videos_with_equal_names_as_one_coco_dataset(capsys):
    classes = "car", "dog", "car"
    for clip_index, class_name in enumerate(classes):
        write_clip(f"clips/{clip_index}", clip_index)
        assert (
            run_command(f"import clips/{clip_index}/video.mp4 clips/{clip_index} --class {class_name}") == 0
        )
    assert run_command("export clips --format coco --every 2 -o out") == 0
    assert "Exported 9 frames of 3 videos" in capsys.readouterr().out
    track_ids = set()
    for split, expected_video_count in ("train", 2), ("val", 1):
        coco = COCO(f"out/annotations/instances_{split}.json")
        assert (len(coco.dataset["videos"]), len(coco.imgs)) == (
            expected_video_count,
            3 * expected_video_count,
        )
        for image in coco.imgs.values():
            clip_index = int(image["file_name"][0])
            expected = create_label_map(image["frame_id"], clip_index)
            pixels = np.array(Image.open(f"out/images/{split}/{image['file_name']}"), int)
            with open_video(f"clips/{clip_index}/video.mp4") as video:
                assert np.abs(pixels - video[image["frame_id"]]).mean() < 2
            for label, annotation in zip((2, 1), coco.imgToAnns[image["id"]], strict=True):
                np.testing.assert_array_equal(coco.annToMask(annotation), expected == label)
                assert coco.cats[annotation["category_id"]]["name"] == classes[clip_index]
                track_ids.add(annotation["track_id"])
    assert len(track_ids) == 6
    assert run_command("export clips --format coco --every 3 -o out --overwrite") == 0
    assert len(list(Path("out/images").rglob("*.jpg"))) == 6


def test_track_writes_class_maps_with_frames_and_one_class_per_target():
    arguments = "track a/video.mp4 --mask a/masks/00000.png --format class-map --every 5 -o set.v1"
    assert run_command(f"{arguments} --class a --class b --class c") == 1
    assert run_command(f"{arguments} --class car --class dog") == 0
    assert Path("set.v1/classes.csv").read_text().split()[2:4] == ["1,car", "2,dog"]
    assert sorted(path.name for path in Path("set.v1/images").iterdir()) == [
        "video_00000.jpg",
        "video_00005.jpg",
    ]
    assert (read_labels("set.v1/video_00005.png") != create_label_map(5)).mean() < 0.02
    assert not Path("a/modeseek-labels").exists()


def test_box_only_tracks_go_into_detection_formats_only(capsys):
    Path("in.txt").write_text("".join(f"{frame},7,11,9,16,12,1,1,1\n" for frame in range(1, 7)))
    assert run_command("import a/video.mp4 in.txt") == 0
    assert run_command("export a --format yolo -o out") == 1
    assert "only a box" in capsys.readouterr().err
    for format_name in "yolo-boxes", "coco", "labelme":
        assert run_command(f"export a --format {format_name} -o {format_name}") == 0
    numbers = np.loadtxt("yolo-boxes/labels/train/video_00003.txt")
    np.testing.assert_allclose(numbers * [1, 64, 48, 64, 48], [0, 18, 14, 16, 12], atol=1e-3)
    annotation = COCO("coco/annotations/instances_train.json").anns[1]
    assert (annotation["bbox"], annotation["segmentation"]) == ([10, 8, 16, 12], [])
    (shape,) = json.loads(Path("labelme/video_00000.json").read_bytes())["shapes"]
    assert (shape["shape_type"], shape["points"]) == ("rectangle", [[10, 8], [25, 19]])


def test_mot_ground_truth_round_trips_and_existing_tracks_are_kept(capsys):
    rows = ["1,3,11.5,9,16,12,0.3,-1,-1,-1", "2,3,12,9,16,12,0.9,-1,-1,-1", "2,900,30,20,8,8,-1,-1,-1,-1"]
    Path("in.txt").write_text("\n".join([*rows, "3,3,1,1,5,5,0,-1,-1,-1"]))
    assert run_command("import a/video.mp4 in.txt") == 0
    assert "seventh column is 0: 1" in capsys.readouterr().out
    assert run_command("import a/video.mp4 a/masks") == 0
    assert [(track.id, track.label.name) for track in read_tracks("a/video.mp4")] == [
        (3, "target 3"),
        (1, "target 900"),
    ]
    assert run_command("track a/video.mp4 --saved --format mot-gt -o gt.txt -o set") == 0
    expected = [
        [1, 3, 11.5, 9, 16, 12, 1, 1, 1],
        [2, 1, 30, 20, 8, 8, 1, 1, 1],
        [2, 3, 12, 9, 16, 12, 1, 1, 1],
    ]
    assert np.loadtxt("set/video/gt/gt.txt", delimiter=",").tolist() == expected
    assert Path("gt.txt").read_text() == Path("set/video/gt/gt.txt").read_text()
    description = configparser.ConfigParser()
    description.read("set/video/seqinfo.ini")
    assert description["Sequence"]["seqLength"] == "6"


@pytest.mark.parametrize(
    ("row", "expected_message"),
    [
        ("7,1,1,1,5,5", "from 1 to the video's 6, got 7"),
        ("1,-1,1,1,5,5", "detections"),
        ("1,1,x", "not supported"),
    ],
)
def test_import_rejects_invalid_mot_row(capsys, row, expected_message):
    Path("in.txt").write_text(f"1,2,1,1,5,5\n{row}")
    assert run_command("import a/video.mp4 in.txt") == 1
    assert expected_message in capsys.readouterr().err
    assert not list(Path("a").rglob("*.npz"))


def test_davis_keeps_clips_with_equal_names_apart_and_imports_again(saved_clip):
    write_clip("b", 3)
    assert run_command("import b/video.mp4 b") == 0
    for directory, class_name in ("a", "car"), ("b", "dog"):
        assert run_command(f"track {directory}/video.mp4 --saved --class {class_name} -o set") == 0
    assert Path("set/ImageSets/2017/val.txt").read_text() == "video\nb_video\n"
    for directory in "ab":
        Path("copy", directory).mkdir(parents=True)
        Path("copy", directory, "video.mp4").write_bytes(Path(directory, "video.mp4").read_bytes())
    assert run_command("import copy set") == 0
    for directory, class_name in ("a", "car"), ("b", "dog"):
        tracks = zip(
            read_tracks(f"{directory}/video.mp4"), read_tracks(f"copy/{directory}/video.mp4"), strict=True
        )
        for original, imported in tracks:
            assert (list(imported.masks), imported.object_class.name) == (list(original.masks), class_name)


@pytest.mark.parametrize("format_name", ["davis", "mot-gt"])
def test_second_export_deletes_previous_frames(saved_clip, format_name):
    arguments = f"track a/video.mp4 --saved --format {format_name} -o set"
    assert run_command(f"{arguments} --with-frames") == 0
    assert len(list(Path("set").rglob("*.jpg"))) == FRAME_COUNT
    assert run_command(f"{arguments} --end 2 --overwrite") == 0
    assert not list(Path("set").rglob("*.jpg"))


@pytest.mark.parametrize("output", ["out.webm", "out.mov", "out --format cutout-frames"])
def test_cutout_is_transparent_outside_the_masks(saved_clip, output):
    assert run_command(f"track a/video.mp4 --saved -o {output}") == 0
    assert run_command(f"track a/video.mp4 --saved --start 2 --overwrite -o {output}") == 0
    if "." in output:
        with av.open(output) as container:
            stream = container.streams.video[0]
            # FFmpeg's own VP9 decoder ignores the alpha channel.
            codec = av.CodecContext.create("libvpx-vp9", "r") if output.endswith("webm") else stream.cctx
            packets = container.demux(stream)
            frames = [frame.to_ndarray(format="rgba") for packet in packets for frame in codec.decode(packet)]
    else:
        frames = [np.array(Image.open(path)) for path in sorted(Path("out").glob("*.png"))]
    for frame_index, frame in zip(range(2, FRAME_COUNT), frames, strict=True):
        label_map = create_label_map(frame_index)
        assert ((frame[..., 3] > 127) != (label_map > 0)).mean() < 0.01
        np.testing.assert_allclose(frame[34, 48], [*COLORS[2], 255], atol=12)


@pytest.mark.usefixtures("saved_clip")
def test_point_without_class_is_not_exported_as_object():
    with open_video("a/video.mp4") as video:
        project = read_saved_project(video)[1]
    results = [FrameResult.create_manual(index, (2, 36, 9, 9)) for index in range(FRAME_COUNT)]
    point = replace(project.create_track(), is_point=True).with_results(results)
    Path("a/modeseek-tracks/video.mp4.npz").write_bytes(project.with_track(point).encode())
    assert run_command("export a/video.mp4 --format yolo-boxes -o out") == 0
    paths = Path("out/labels").rglob("*.txt")
    assert [len(path.read_text().splitlines()) for path in paths] == [2] * FRAME_COUNT
