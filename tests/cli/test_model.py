"""The `model` commands, and `select --backend neural`."""

from pathlib import Path

import numpy as np
from PIL import Image

from tests.support.mock_hub import FAKE_WEIGHTS
from tests.support.synthetic_images import compute_iou, create_two_part_image


def test_model_is_downloaded_only_on_request_and_removed(run_command, mock_hub, model_path, fake_network):
    select = "select photo.png --add 50,60 --backend neural -o mask.png"
    assert "not installed" in run_command("model status")[1]
    code, _, error = run_command(select)
    assert (code, error.count("\n")) == (1, 1)
    assert "modeseek model download" in error
    assert not mock_hub.requests

    assert run_command("model download")[0] == 0
    assert f"{model_path}: SAM 2.1 tiny" in run_command("model status")[1]
    assert run_command(select)[0] == 0
    assert run_command("model remove")[:2] == (0, f"{model_path}: removed\n")
    assert run_command("model remove")[:2] == (0, "the neural model is not installed\n")
    assert len(mock_hub.requests) == 1


def test_model_download_installs_local_file_and_status_detects_damage(run_command, mock_hub, model_path):
    assert "missing.bin: No such file" in run_command("model download --file missing.bin")[2]
    Path("copy.bin").write_bytes(FAKE_WEIGHTS)
    assert run_command("model download --file copy.bin")[0] == 0
    assert model_path.read_bytes() == Path("copy.bin").read_bytes()
    assert not mock_hub.requests
    model_path.write_bytes(FAKE_WEIGHTS[:1000])
    code, _, error = run_command("model status")
    assert code == 1
    assert "damaged" in error


def test_select_candidate_chooses_whole_or_part(run_command, fake_model):
    image, labels = create_two_part_image()
    Image.fromarray(image).save("parts.png")
    for candidate, expected in (1, labels > 0), (2, labels == 1):
        run_command(
            f"select parts.png --add 80,80 --backend neural --candidate {candidate} -o {candidate}.npy"
        )
        assert compute_iou(np.load(f"{candidate}.npy") > 0, expected) > 0.97
    assert run_command("select parts.png --add 80,80 --candidate 2 -o mask.png")[0] == 2
    assert "'graph_cut' or 'neural'" in run_command("select parts.png --add 8,8 --backend sam -o mask.png")[2]
