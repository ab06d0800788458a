"""Downloading, copying and removing the weights file. This is the product's only network access."""

import contextlib
import functools
import hashlib
import os
import queue
import threading
from collections.abc import Generator, Iterable
from pathlib import Path
from urllib.parse import urlsplit

from segmentation.base.bands import NULL_MONITOR, Monitor
from segmentation.base.errors import InputError
from segmentation.io.files import make_directory, open_input
from segmentation.io.outputs import open_staged_file
from segmentation.network import model_file

# For connecting, and for each read. The hub client's own timeouts come from unchecked environment variables.
NETWORK_TIMEOUT_SECONDS = 60.0
CANCEL_POLL_SECONDS = 0.05
FILE_CHUNK_BYTES = 1 << 20
MAX_QUEUED_CHUNKS = 256


class ModelDownloadError(InputError):
    """The server could not be reached, refused the request or broke off."""


def download_model(monitor: Monitor = NULL_MONITOR) -> Path:
    """Install the pinned weights, and return their path.

    An intact installed file is kept, and one in the Hugging Face cache is copied without any request.

    Args:
        monitor: Receives progress and signals cancellation.

    Raises:
        InputError: The download or the write failed, or the hash differs. Nothing has been changed.
    """
    model_file.check_runtime_installed()
    if model_file.matches_release(installed_path := model_file.get_installed_model_path()):
        return installed_path
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # The hub client reads this while it is imported.
    import huggingface_hub

    release = model_file.MODEL_RELEASE
    location = release.repository, release.file_name
    cached_path = huggingface_hub.try_to_load_from_cache(*location, revision=release.revision)
    if isinstance(cached_path, str) and model_file.matches_release(Path(cached_path)):
        return install_model_file(Path(cached_path), monitor)
    url = huggingface_hub.hf_hub_url(*location, revision=release.revision)
    with contextlib.closing(_iterate_download(url, monitor)) as chunks:
        return _write_model(chunks, f"the download from {urlsplit(url).hostname}", monitor)


def install_model_file(source_path: Path, monitor: Monitor = NULL_MONITOR) -> Path:
    """Install a local copy of the pinned weights, and return the installed path.

    Args:
        source_path: The published `model.safetensors`. It is copied and left in place.
        monitor: Receives progress and signals cancellation.

    Raises:
        InputError: The file is not the pinned one, or the write failed. Nothing has been changed.
    """
    model_file.check_runtime_installed()
    with contextlib.closing(_iterate_file(source_path)) as chunks:
        return _write_model(chunks, str(source_path), monitor)


def remove_model() -> bool:
    """Delete the installed weights, and return whether there were any. Other copies are left in place."""
    path = model_file.get_installed_model_path()
    try:
        path.unlink()
    except FileNotFoundError:
        return False
    except OSError as error:
        raise InputError(f"{path}: cannot be removed ({error.strerror})") from error
    return True


def _write_model(chunks: Iterable[bytes], source_name: str, monitor: Monitor) -> Path:
    release, path = model_file.MODEL_RELEASE, model_file.get_installed_model_path()
    make_directory(path.parent)
    digest, byte_count = hashlib.sha256(), 0
    with open_staged_file(path) as stream:
        for chunk in chunks:
            byte_count += len(chunk)
            if byte_count > release.byte_count:
                break
            stream.write(chunk)
            digest.update(chunk)
            monitor.report_progress(byte_count / release.byte_count)
        if byte_count != release.byte_count or digest.hexdigest() != release.sha256:
            difference = "SHA-256" if byte_count == release.byte_count else "size"
            raise InputError(
                f"{source_name} is damaged or is not {release.file_name} of {release.repository} "
                f"(its {difference} differs); nothing was installed"
            )
    return path


def _iterate_file(path: Path) -> Generator[bytes, None, None]:
    with open_input(path) as stream:
        yield from iter(functools.partial(stream.read, FILE_CHUNK_BYTES), b"")


def _iterate_download(url: str, monitor: Monitor) -> Generator[bytes, None, None]:
    """Yield a response's body. A daemon thread receives it, so a stalled server cannot delay cancelling."""
    messages: queue.Queue[bytes | InputError | None] = queue.Queue(MAX_QUEUED_CHUNKS)
    is_closed = threading.Event()

    def send_message(message: bytes | InputError | None) -> bool:
        while not is_closed.is_set():
            with contextlib.suppress(queue.Full):
                messages.put(message, timeout=CANCEL_POLL_SECONDS)
                return True
        return False

    def receive_body() -> None:
        try:
            with contextlib.closing(_iterate_response(url)) as chunks:
                all(map(send_message, chunks))
            send_message(None)
        except InputError as error:
            send_message(error)

    threading.Thread(target=receive_body, name="modeseek-download", daemon=True).start()
    try:
        while True:
            monitor.check_cancelled()
            with contextlib.suppress(queue.Empty):
                if (message := messages.get(timeout=CANCEL_POLL_SECONDS)) is None:
                    return
                if isinstance(message, InputError):
                    raise message
                yield message
    finally:
        is_closed.set()


def _iterate_response(url: str) -> Generator[bytes, None, None]:
    from huggingface_hub import get_session

    try:
        with get_session().stream("GET", url, timeout=NETWORK_TIMEOUT_SECONDS) as response:
            if not response.is_success:
                raise InputError(f"HTTP {response.status_code} {response.reason_phrase}")
            yield from response.iter_bytes()
    except Exception as error:  # The HTTP, TLS and proxy layers share no exception class.
        raise ModelDownloadError(
            f"the model could not be downloaded from {urlsplit(url).hostname} "
            f"({str(error) or type(error).__name__}); check the connection, or install a local copy"
        ) from error
