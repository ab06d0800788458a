"""Downloading, copying, verifying and removing the weights, against a mock hub on the loopback interface."""

import errno
import os
import threading

import pytest

from segmentation import InputError
from segmentation.base.bands import Monitor
from segmentation.base.errors import CancelledError
from segmentation.network import installation, model_file
from tests.support.mock_hub import FAKE_RELEASE, FAKE_WEIGHTS
from tests.support.subprocesses import run_python_code

DAMAGED_WEIGHTS = FAKE_WEIGHTS[:-1] + bytes([FAKE_WEIGHTS[-1] ^ 1])


def write_file(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


def test_download_requests_pinned_revision_once_and_reports_progress(mock_hub, model_path, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_placeholder")
    fractions = []
    assert installation.download_model(Monitor(fractions.append)) == model_path
    assert model_path.read_bytes() == FAKE_WEIGHTS
    assert fractions == sorted(fractions)
    assert fractions[0] < fractions[-1] == 1
    installation.download_model()
    ((path, headers),) = mock_hub.requests
    assert path == f"/facebook/sam2.1-hiera-tiny/resolve/{FAKE_RELEASE.revision}/model.safetensors"
    assert "Authorization" not in headers


@pytest.mark.parametrize(
    ("cached_content", "request_count"), [(FAKE_WEIGHTS, 0), (DAMAGED_WEIGHTS, 1)], ids=["intact", "damaged"]
)
def test_download_reuses_only_an_intact_copy_in_hub_cache(mock_hub, tmp_path, cached_content, request_count):
    snapshots = tmp_path / "hub-cache" / "models--facebook--sam2.1-hiera-tiny" / "snapshots"
    cached_path = write_file(snapshots / FAKE_RELEASE.revision / "model.safetensors", cached_content)
    assert installation.download_model().read_bytes() == FAKE_WEIGHTS
    assert len(mock_hub.requests) == request_count
    assert installation.remove_model()
    assert cached_path.read_bytes() == cached_content


@pytest.mark.parametrize(
    ("response", "message"),
    [
        ({"status": 404}, "could not be downloaded from 127.0.0.1 .HTTP 404"),
        ({"sent_byte_count": 1000}, "could not be downloaded"),
        ({"body": DAMAGED_WEIGHTS}, "its SHA-256 differs"),
        ({"body": b"<html>Sign in to this network</html>"}, "its size differs"),
        ({"body": FAKE_WEIGHTS + b"more"}, "its size differs"),
    ],
)
def test_failed_download_changes_no_file(mock_hub, model_path, response, message):
    write_file(model_path, b"earlier")
    vars(mock_hub).update(response)
    with pytest.raises(InputError, match=message):
        installation.download_model()
    assert [path.read_bytes() for path in model_path.parent.iterdir()] == [b"earlier"]


def test_download_reports_unreachable_server(mock_hub):
    mock_hub.shutdown()
    mock_hub.server_close()
    with pytest.raises(installation.ModelDownloadError, match="check the connection"):
        installation.download_model()


def test_stalled_download_times_out(mock_hub, model_path, monkeypatch):
    monkeypatch.setattr(installation, "NETWORK_TIMEOUT_SECONDS", 0.2)
    mock_hub.stall_response()
    with pytest.raises(installation.ModelDownloadError, match="timed out"):
        installation.download_model()
    assert list(model_path.parent.iterdir()) == []


def test_stalled_download_can_be_cancelled(mock_hub, model_path):
    mock_hub.stall_response()
    cancel = threading.Event()
    with pytest.raises(CancelledError):
        installation.download_model(Monitor(lambda fraction: fraction == 0.5 and cancel.set(), cancel))
    assert list(model_path.parent.iterdir()) == []


def test_download_reports_full_disk(mock_hub, model_path, monkeypatch):
    def raise_disk_full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(InputError, match="No space left"):
        installation.download_model()
    assert list(model_path.parent.iterdir()) == []


def test_wrong_local_file_does_not_replace_installed_model(fake_model, model_path, tmp_path):
    with pytest.raises(InputError, match=r"other\.safetensors is damaged or is not model\.safetensors"):
        installation.install_model_file(write_file(tmp_path / "other.safetensors", DAMAGED_WEIGHTS))
    assert model_file.find_verified_model().read_bytes() == FAKE_WEIGHTS


def test_damaged_model_is_detected_and_downloaded_again(mock_hub, model_path):
    write_file(model_path, DAMAGED_WEIGHTS)
    with pytest.raises(model_file.ModelUnavailableError, match=r"damaged.*modeseek model download"):
        model_file.find_verified_model()
    installation.download_model()
    assert model_file.find_verified_model() == model_path


def test_environment_variable_names_weights_that_are_never_removed(model_path, tmp_path, monkeypatch):
    own_path = tmp_path / "own.safetensors"
    monkeypatch.setenv(model_file.MODEL_PATH_VARIABLE, str(own_path))
    with pytest.raises(InputError, match="no such file; correct or unset MODESEEK_MODEL"):
        model_file.find_verified_model()
    write_file(own_path, FAKE_WEIGHTS)
    assert not installation.remove_model()
    assert model_file.find_verified_model() == own_path


def test_runtime_telemetry_is_turned_off_before_its_import(tmp_path):
    code = """
import os, sys
def record_import(event, arguments):
    if event == "import" and arguments[0] == "onnxruntime":
        print(os.environ["ORT_DISABLE_TELEMETRY"], flush=True)
        os._exit(0)
sys.addaudithook(record_import)
import segmentation.network.runtime
"""
    assert run_python_code(tmp_path, code, ORT_DISABLE_TELEMETRY="0") == "1"


def test_missing_runtime_is_reported_by_selector(tmp_path):
    code = """
import sys, numpy, segmentation
sys.modules["onnxruntime"] = None
try:
    segmentation.Selector(numpy.zeros((9, 9, 3), "u1"), backend="neural")
except segmentation.InputError as error:
    print(error)
"""
    assert "needs ONNX Runtime" in run_python_code(tmp_path, code)
