"""The manual's examples run as they are printed."""

import re
import shlex
from pathlib import Path

import pytest
from PIL import Image
from skimage import data

from main import main
from segmentation.annotations.records import AnnotationRecord
from tests.support.scientific_images import create_time_series, write_hyperstack
from tracking.video.sample_video import encode_sample_video

DOCS = Path(__file__).parents[2] / "docs"


def extract_examples(page, language):
    return "".join(re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL))


@pytest.fixture(scope="module")
def sample_video():
    return encode_sample_video()


@pytest.fixture(autouse=True)
def input_directory(tmp_path, monkeypatch, sample_video):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(data.coffee()).save("photo.jpg")
    Path("throw.mp4").write_bytes(sample_video)
    Path("table.csv").write_text("a,b\n" + "1,2\n1.5,2.5\n8,9\n8.5,9.5\n" * 5)
    Path("photos").mkdir()
    Image.fromarray(data.chelsea()).save("photos/cat.png")


def test_api_examples_run():
    namespace = {}
    exec(extract_examples("api.md", "python"), namespace)
    assert namespace["mask"][120, 290]
    assert namespace["next_mask"][432, 79]


def test_classification_example_runs():
    namespace = {}
    exec(extract_examples("classification.md", "python"), namespace)
    assert namespace["coins"].max() == 24


def test_image_examples_run():
    write_hyperstack("cells.tif", create_time_series(3, 2), "TCYX", finterval=2)
    namespace = {}
    exec(extract_examples("images.md", "python") + extract_examples("time-lapse.md", "python"), namespace)
    assert namespace["data"].values.shape == (60, 80, 2)
    assert namespace["video"].times[1] == 2
    for line in (extract_examples("images.md", "sh") + extract_examples("time-lapse.md", "sh")).splitlines():
        with pytest.raises(SystemExit, match="0"):
            main(shlex.split(line)[1:])


def test_command_examples_succeed(capsys):
    for line in extract_examples("commands.md", "sh").splitlines():
        with pytest.raises(SystemExit) as exit_info:
            main(shlex.split(line)[1:])
        assert exit_info.value.code == 0, capsys.readouterr().err
    assert Path("dataset/annotations/instances_train.json").exists()


def test_motion_examples_succeed(capsys):
    for line in extract_examples("motion.md", "sh").splitlines():
        with pytest.raises(SystemExit, match="0"):
            main(shlex.split(line)[1:])
    assert "Acceleration -9.8" in capsys.readouterr().out


def test_saved_labels_example_decodes_as_described():
    record = AnnotationRecord.decode(extract_examples("files.md", "json").encode())
    assert record.to_annotation().objects.tolist() == [[0, 1, 1], [2, 2, 0]]


def test_readme_commands_succeed(capsys):
    lines = [
        line for line in extract_examples("../README.md", "sh").splitlines() if line.startswith("modeseek ")
    ]
    assert len(lines) > 3
    for line in lines:
        with pytest.raises(SystemExit) as exit_info:
            main(shlex.split(line)[1:])
        assert exit_info.value.code == 0, capsys.readouterr().err
