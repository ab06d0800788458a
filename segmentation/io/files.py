"""File reading and atomic writing, with errors that name the file and the cause."""

import contextlib
import functools
import io
import os
import secrets
import shutil
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

from segmentation.base.errors import InputError

PathLike = str | os.PathLike[str]

TEMPORARY_FILE_PATTERN = ".modeseek-*.tmp"
# A temporary file that has not been modified for this long was left by a killed process.
ABANDONED_FILE_AGE_SECONDS = 24 * 3600


class OutputWriteError(InputError):
    """The file system refused a write, for example because the disk is full."""


@contextlib.contextmanager
def open_input(path: Path) -> Iterator[io.BufferedReader]:
    """Open a file for decoding. Any exception in the block becomes an `InputError` that names the file.

    Args:
        path: A nonempty file.
    """
    with wrap_file_errors(path):
        if path.is_dir():
            raise InputError("this is a folder, not a file")
        if path.stat().st_size == 0:
            raise InputError("the file is empty")
        with path.open("rb") as stream:
            yield stream


@contextlib.contextmanager
def wrap_file_errors(path: Path) -> Iterator[None]:
    """Convert any exception in the block to an `InputError`.

    Args:
        path: The file being read. It becomes the prefix of the message.
    """
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except MemoryError as error:
        raise InputError(f"{path}: there is not enough memory to open it") from error
    except Exception as error:  # Decoders raise exceptions of any type for corrupt data.
        detail = " ".join(str(error).split())
        cause = getattr(error, "strerror", None) or f"the file is damaged or truncated ({detail})"
        raise InputError(f"{path}: {cause}") from error


@contextlib.contextmanager
def open_atomic(path: Path, temporary_directory: Path | None = None) -> Iterator[BinaryIO]:
    """Open a temporary file that replaces `path` if the block succeeds, and is deleted otherwise.

    A process's first write to a directory deletes the abandoned temporary files in it.

    Args:
        path: The destination. A symbolic link is followed, and an existing file's permissions are kept.
        temporary_directory: On the destination's file system. The default is the destination's directory.

    Raises:
        InputError: The file cannot be written.
    """
    destination = path.resolve()
    _delete_abandoned_files(destination.parent)
    temporary_name = TEMPORARY_FILE_PATTERN.replace("*", secrets.token_hex(6))
    temporary_path = (temporary_directory or destination.parent) / temporary_name
    try:
        with temporary_path.open("x+b") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        if destination.exists():
            shutil.copymode(destination, temporary_path)
        temporary_path.replace(destination)
    except OSError as error:
        raise OutputWriteError(f"{path}: cannot be written ({error.strerror or error})") from error
    finally:
        with contextlib.suppress(OSError):
            temporary_path.unlink()


def make_directory(path: Path) -> Path:
    """Create a directory and its missing parents, and return it.

    Args:
        path: The directory. It may exist already.
    """
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise OutputWriteError(f"{path}: this folder cannot be created ({error.strerror})") from error
    return path


def write_bytes(path: Path, content: bytes) -> None:
    """Write a file atomically.

    Args:
        path: The destination, in an existing directory.
        content: The whole content of the file.
    """
    with open_atomic(path) as stream:
        stream.write(content)


def get_file_stamp(path: Path) -> tuple[int, int] | None:
    """Return the modification time in nanoseconds and the size in bytes, or None if `stat` fails.

    Args:
        path: The file whose changes are to be detected.
    """
    with contextlib.suppress(OSError):
        file_status = path.stat()
        return file_status.st_mtime_ns, file_status.st_size
    return None


def check_not_input(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Raise `InputError` if an output is the same file as an input, also through a link.

    Args:
        outputs: The paths that will be written or deleted.
        inputs: The files that must not change.
    """
    input_identities = set(map(_get_file_identity, inputs)) - {None}
    for output in outputs:
        if _get_file_identity(output) in input_identities:
            raise InputError(f"{output}: this is one of the inputs; choose another name")


def check_suffix(path: Path, allowed: Iterable[str]) -> str:
    """Return the suffix of a file name in lower case, or raise `InputError` if it is not allowed.

    Args:
        path: The file, which need not exist.
        allowed: Lower-case suffixes, each with its dot.
    """
    if (suffix := path.suffix.lower()) not in allowed:
        actual = repr(suffix) if suffix else "no suffix"
        raise InputError(f"{path}: the name must end in one of {', '.join(allowed)}, got {actual}")
    return suffix


@functools.lru_cache(maxsize=1024)  # Listing the directory for each of its files would take quadratic time.
def _delete_abandoned_files(directory: Path) -> None:
    with contextlib.suppress(OSError):
        for path in directory.glob(TEMPORARY_FILE_PATTERN):
            if time.time() - path.stat().st_mtime > ABANDONED_FILE_AGE_SECONDS:
                path.unlink()


def _get_file_identity(path: Path) -> object:
    """Return a value that is equal for all names of one file, or None if the file does not exist."""
    with contextlib.suppress(OSError):
        file_status = path.stat()
        # Some file systems report inode 0 for every file.
        return (file_status.st_dev, file_status.st_ino) if file_status.st_ino else path.resolve()
    return None
