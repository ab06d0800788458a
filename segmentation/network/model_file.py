"""The model's weights file: its pinned identity, its location and its verification."""

import functools
import hashlib
import importlib.util
import os
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from segmentation.base.errors import InputError
from segmentation.io.files import get_file_stamp, open_input

MODEL_PATH_VARIABLE = "MODESEEK_MODEL"


class ModelUnavailableError(InputError):
    """The model is not installed or is damaged, or this platform cannot run it."""


class ModelNotInstalledError(ModelUnavailableError):
    """The model has not been downloaded, or has been removed."""


@dataclass(frozen=True)
class ModelRelease:
    """One published weights file on huggingface.co.

    Attributes:
        title: The model's name for users.
        licence: The licence of the weights.
        repository: The repository id.
        revision: The commit hash.
        file_name: The path in the repository.
        byte_count: The size of the file.
        sha256: The hexadecimal digest of the file.
    """

    title: str
    licence: str
    repository: str
    revision: str
    file_name: str
    byte_count: int
    sha256: str

    @property
    def description(self) -> str:
        """The title, size and licence."""
        return f"{self.title} ({self.byte_count / 1e6:.0f} MB, {self.licence} licence)"


MODEL_RELEASE = ModelRelease(
    title="SAM 2.1 tiny",
    licence="Apache-2.0",
    repository="facebook/sam2.1-hiera-tiny",
    revision="de431c4043854a71d8101e17995dfe596bf101a5",
    file_name="model.safetensors",
    byte_count=155_908_064,
    sha256="48c14467e5cf9e51870511feb72c89688e82dd74523142c0538b663e193ac2a7",
)


def get_installed_model_path() -> Path:
    """Return the path that a download writes to. The file need not exist."""
    return platformdirs.user_data_path("modeseek", appauthor=False) / "sam2.1-hiera-tiny.safetensors"


def get_model_path() -> Path:
    """Return the file that is loaded: the one that `MODESEEK_MODEL` names, or else the installed one."""
    return Path(os.environ.get(MODEL_PATH_VARIABLE) or get_installed_model_path()).expanduser()


def is_runtime_installed() -> bool:
    """Return whether ONNX Runtime is installed, without importing it."""
    return importlib.util.find_spec("onnxruntime") is not None


def check_runtime_installed() -> None:
    """Raise `ModelUnavailableError` if ONNX Runtime is missing."""
    if not is_runtime_installed():
        raise ModelUnavailableError(
            "the neural backend needs ONNX Runtime, which is not installed; "
            "it has no wheel for Python 3.14 on Intel Macs"
        )


def is_model_available() -> bool:
    """Return whether the runtime and a file of the right size are present. This does not read the file."""
    stamp = get_file_stamp(get_model_path())
    return stamp is not None and stamp[1] == MODEL_RELEASE.byte_count and is_runtime_installed()


def find_verified_model() -> Path:
    """Return the path of the weights after checking their hash. An unchanged file is hashed once.

    Raises:
        ModelUnavailableError: The runtime or the file is missing, or the file is damaged.
    """
    check_runtime_installed()
    path, is_overridden = get_model_path(), bool(os.environ.get(MODEL_PATH_VARIABLE))
    remedy = f"correct or unset {MODEL_PATH_VARIABLE}" if is_overridden else "run 'modeseek model download'"
    if is_overridden and not path.is_file():
        raise ModelUnavailableError(f"{path}: there is no such file; {remedy}")
    if not path.exists():
        raise ModelNotInstalledError(
            f"the neural model is not installed; {remedy} to get {MODEL_RELEASE.description}"
        )
    if not matches_release(path):
        raise ModelUnavailableError(
            f"{path}: the file is damaged or is not {MODEL_RELEASE.title} (its SHA-256 differs); {remedy}"
        )
    return path


def matches_release(path: Path) -> bool:
    """Return whether a file has the size and hash of `MODEL_RELEASE`.

    Args:
        path: The file, which need not exist.
    """
    stamp = get_file_stamp(path)
    if stamp is None or stamp[1] != MODEL_RELEASE.byte_count:
        return False
    return _compute_sha256(path, stamp) == MODEL_RELEASE.sha256


@functools.lru_cache(maxsize=4)
def _compute_sha256(path: Path, stamp: tuple[int, int]) -> str:
    """`stamp` is part of the cache key, so that a changed file is hashed again."""
    with open_input(path) as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
