"""Fixtures for the neural model: the real weights, a fake network, and a mock of the model hub.

Every test run loads this module, so the runtime and the hub client are imported only inside fixtures.
"""

import threading

import pytest

from segmentation.network import installation, model_file
from tests.support.mock_hub import FAKE_RELEASE, FAKE_WEIGHTS, MockHub


@pytest.fixture(scope="session")
def real_weights_path(pytestconfig):
    """The published weights. An existing copy is reused; otherwise they are downloaded to pytest's cache."""
    try:
        return model_file.find_verified_model()
    except model_file.ModelUnavailableError:
        path = pytestconfig.cache.mkdir("model") / "model.safetensors"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(model_file, "get_installed_model_path", lambda: path)
        try:
            return installation.download_model()
        except (installation.ModelDownloadError, model_file.ModelUnavailableError) as error:
            pytest.skip(f"the real weights are unavailable: {error}")


@pytest.fixture
def real_model(real_weights_path, monkeypatch):
    """Make the neural backends use the published weights."""
    monkeypatch.setenv(model_file.MODEL_PATH_VARIABLE, str(real_weights_path))
    return real_weights_path


@pytest.fixture
def model_path(tmp_path, monkeypatch):
    """The installed path of `FAKE_RELEASE`, where there is no file yet."""
    path = tmp_path / "models" / "model.safetensors"
    monkeypatch.delenv(model_file.MODEL_PATH_VARIABLE, raising=False)
    monkeypatch.setattr(model_file, "MODEL_RELEASE", FAKE_RELEASE)
    monkeypatch.setattr(model_file, "get_installed_model_path", lambda: path)
    return path


@pytest.fixture
def fake_network(model_path, monkeypatch):
    """The `FakeNetwork` that is loaded once the model is installed."""
    from segmentation.network import loading
    from segmentation.network.image_encoder import ImageEncoder
    from segmentation.network.mask_decoder import MaskDecoder
    from tests.support.fake_network import FakeNetwork

    network = FakeNetwork()
    monkeypatch.setattr(loading, "_components", {ImageEncoder: network, MaskDecoder: network})
    return network


@pytest.fixture
def fake_model(fake_network, model_path):
    """The `FakeNetwork`, with its weights installed."""
    model_path.parent.mkdir()
    model_path.write_bytes(FAKE_WEIGHTS)
    return fake_network


@pytest.fixture
def mock_hub(model_path, tmp_path, monkeypatch):
    """A running `MockHub` that downloads go to, with an empty Hugging Face cache."""
    from huggingface_hub import constants

    with MockHub() as hub:
        template = f"http://127.0.0.1:{hub.server_port}/{{repo_id}}/resolve/{{revision}}/{{filename}}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub-cache"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        threading.Thread(target=hub.serve_forever, args=[0.01], daemon=True).start()
        yield hub
        hub.may_finish.set()
        hub.shutdown()
