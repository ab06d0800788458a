"""Validation of output paths, and staging of outputs that consist of several files."""

import contextlib
import errno
import os
import secrets
import subprocess
import sys
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

import filelock

from segmentation.base.errors import InputError
from segmentation.io import staging_journal
from segmentation.io.files import OutputWriteError, check_not_input, make_directory, open_atomic

STAGING_PREFIX = ".modeseek-staging-"
# Held while a staging directory is in use. One that is not locked was left by a crash.
STAGING_LOCK_FILE = ".lock"


class OutputExistsError(InputError):
    """An output exists, and the caller has not allowed overwriting it."""


def check_output(
    output: Path,
    *,
    inputs: Collection[Path],
    overwrite: bool,
    is_directory: bool = False,
    replaced_paths: Collection[Path] | None = None,
    input_directories: Iterable[Path] = (),
) -> None:
    """Check that an output can be written, before any time is spent on computing it.

    Args:
        output: The file or directory to write.
        inputs: The paths that must not be replaced, directly or as part of a directory.
        overwrite: Whether existing outputs may be replaced.
        is_directory: Whether `output` is a directory. Its parents need not exist; those of a file must.
        replaced_paths: The files and directories in the directory `output` that will be replaced. If they
            are not known yet, pass None: any visible entry then counts as an existing output.
        input_directories: The directories that `output` must not be.

    Raises:
        OutputExistsError: `overwrite` is false, and an output exists.
        InputError: The output would replace an input, or cannot be written.
    """
    resolved_output = output.resolve()
    if not is_directory:
        replaced_paths = [output]
    elif resolved_output in {directory.resolve() for directory in input_directories}:
        raise InputError(f"{output}: this folder holds the photos or their labels; choose another")
    elif output.exists() and not output.is_dir():
        raise InputError(f"{output}: the output must be a folder, but this is a file")

    if replaced_paths is not None:
        _check_replaceable([path for path in replaced_paths if path.exists()], inputs, overwrite)
    elif not overwrite and any(output.glob("[!.]*")):
        raise OutputExistsError(f"{output}: this folder is not empty")

    parent = resolved_output.parent
    if is_directory:
        parent = next((path for path in (resolved_output, *resolved_output.parents) if path.exists()), parent)
    if not (parent.is_dir() and os.access(parent, os.W_OK)):
        raise InputError(f"{output}: cannot be written ({parent} is not a folder with write permission)")


@contextlib.contextmanager
def create_staging_directory(output_directory: Path) -> Iterator[Path]:
    """Create a hidden temporary directory, in which to write files for `publish_staged_paths`.

    If the block fails or the process is killed, the staged files are deleted and the previous output is
    restored. After a power failure, the next call for the same `output_directory` does that.

    Args:
        output_directory: The parent of the staging directory, so that both are on one file system.
            It is created if necessary, and in that case removed again if nothing is published.

    Raises:
        InputError: An `OSError` occurred, here or in the block.
    """
    is_new = not output_directory.exists()
    try:
        _discard_abandoned_directories(make_directory(output_directory))
        # `tempfile` would create it with permissions that, on Windows, the published files keep.
        staging_directory = output_directory / f"{STAGING_PREFIX}{secrets.token_hex(4)}"
        with _discard_on_exit(staging_directory):
            content_directory = make_directory(staging_directory / "new")
            with filelock.FileLock(staging_directory / STAGING_LOCK_FILE):
                yield content_directory
    except OSError as error:
        raise OutputWriteError(f"{output_directory}: cannot be written ({error.strerror})") from error
    finally:
        if is_new:
            with contextlib.suppress(OSError):  # rmdir fails unless the directory is empty.
                output_directory.rmdir()


@contextlib.contextmanager
def open_staged_file(path: Path) -> Iterator[BinaryIO]:
    """Like `open_atomic`, for a large file: the temporary file is deleted at once if the process is killed.

    Args:
        path: The destination.
    """
    with create_staging_directory(path.resolve().parent) as directory, open_atomic(path, directory) as stream:
        yield stream


def publish_staged_paths(
    staging_directory: Path,
    output_directory: Path,
    relative_paths: Sequence[Path],
    *,
    stale_files: Collection[Path] = (),
    inputs: Iterable[Path] = (),
) -> None:
    """Move staged files and directories into the output. Call it inside `create_staging_directory`.

    Args:
        staging_directory: The directory that contains the finished files.
        output_directory: The destination. Entries that no argument names are left unchanged.
        relative_paths: The entries to move, in order, relative to both directories. A directory replaces
            its destination as a whole.
        stale_files: The files of a previous output, to delete first.
        inputs: The files that must not be replaced or deleted.

    Raises:
        InputError: A destination or a stale file is one of `inputs`. Nothing has been changed.
        IsADirectoryError: A file would replace a directory. Nothing has been changed.
    """
    check_not_input([*stale_files, *(output_directory / path for path in relative_paths)], inputs)
    additions = [(staging_directory / path, output_directory / path) for path in relative_paths]
    for source, destination in additions:
        if destination.is_dir() and not source.is_dir():
            raise IsADirectoryError(errno.EISDIR, f"{destination.name} is a folder")
    old_paths = dict.fromkeys([*stale_files, *(destination for _, destination in additions)])
    existing_paths = filter(os.path.lexists, old_paths)
    backup_directory = staging_directory.with_name("old")
    removals = [(path, backup_directory / str(index)) for index, path in enumerate(existing_paths)]
    staging_journal.apply_renames(staging_directory.parent, [*removals, *additions])


@contextlib.contextmanager
def _discard_on_exit(staging_directory: Path) -> Iterator[None]:
    """Discard a staging directory after the block, or from a watchdog process if this one is killed."""
    command = [sys.executable, "-I", "-S", staging_journal.__file__, str(staging_directory.absolute())]
    creation_flags = getattr(subprocess, "CREATE_NO_WINDOW", 0)
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, start_new_session=True, creationflags=creation_flags
    ) as watchdog:
        try:
            yield
        finally:
            try:
                staging_journal.discard_staging_directory(staging_directory)
            finally:
                watchdog.kill()


def _discard_abandoned_directories(output_directory: Path) -> None:
    for staging_directory in list(output_directory.glob(f"{STAGING_PREFIX}*")):
        lock = filelock.FileLock(staging_directory / STAGING_LOCK_FILE, timeout=0)
        with contextlib.suppress(filelock.Timeout):
            lock.acquire()
            lock.release()  # Windows cannot delete a locked file.
            staging_journal.discard_staging_directory(staging_directory)


def _check_replaceable(existing_paths: Sequence[Path], inputs: Collection[Path], overwrite: bool) -> None:
    check_not_input(existing_paths, inputs)
    if directories := [path for path in existing_paths if path.is_dir()]:
        resolved_inputs = [path.resolve() for path in inputs]
        for directory in directories:
            resolved_directory = directory.resolve()
            if any(path.is_relative_to(resolved_directory) for path in resolved_inputs):
                raise InputError(f"{directory}: this folder contains one of the inputs; choose another")
    if existing_paths and not overwrite:
        raise OutputExistsError(f"{existing_paths[0]}: this output exists already")
