"""Output validation and staging."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from segmentation import InputError
from segmentation.io.files import write_bytes
from segmentation.io.outputs import (
    STAGING_PREFIX,
    OutputExistsError,
    check_output,
    create_staging_directory,
    publish_staged_paths,
)


def create_text_file(path, text="old"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def read_text_files(directory):
    paths = (path for path in directory.rglob("*") if path.is_file())
    return {path.relative_to(directory).as_posix(): path.read_text() for path in paths}


@pytest.mark.parametrize(("name", "is_directory"), [("output/a.txt", False), ("output", True)])
def test_check_output_requires_overwrite_for_existing_output(tmp_path, name, is_directory):
    create_text_file(tmp_path / "output" / "a.txt")
    check_output(tmp_path / name, inputs=[], overwrite=True, is_directory=is_directory)
    with pytest.raises(OutputExistsError) as error_info:
        check_output(tmp_path / name, inputs=[], overwrite=False, is_directory=is_directory)
    assert "--overwrite" not in str(error_info.value)


def test_check_output_allows_missing_parent_only_for_directory(tmp_path):
    output = tmp_path / "missing" / "output"
    check_output(output, inputs=[], overwrite=False, is_directory=True)
    with pytest.raises(InputError, match="cannot be written"):
        check_output(output, inputs=[], overwrite=False)


def test_check_output_rejects_replacing_directory_that_contains_input(tmp_path):
    input_path = create_text_file(tmp_path / "maps" / "a.txt")
    with pytest.raises(InputError, match="one of the inputs"):
        check_output(
            tmp_path,
            inputs=[input_path],
            overwrite=True,
            is_directory=True,
            replaced_paths=[input_path.parent],
        )


def test_publish_staged_paths_changes_only_listed_entries(tmp_path):
    for name in "maps/old.txt", "table.txt", "stale.txt", "unrelated.txt":
        create_text_file(tmp_path / name)
    with create_staging_directory(tmp_path) as staging_directory:
        for name in "maps/new.txt", "table.txt":
            create_text_file(staging_directory / name, "new")
        relative_paths = [Path("maps"), Path("table.txt")]
        publish_staged_paths(
            staging_directory, tmp_path, relative_paths, stale_files=[tmp_path / "stale.txt"]
        )
    assert read_text_files(tmp_path) == {"maps/new.txt": "new", "table.txt": "new", "unrelated.txt": "old"}


def test_publish_staged_paths_never_replaces_directory_with_file(tmp_path):
    create_text_file(tmp_path / "table.txt" / "unrelated.txt")
    with create_staging_directory(tmp_path) as staging_directory:
        create_text_file(staging_directory / "table.txt", "new")
        with pytest.raises((IsADirectoryError, PermissionError)):
            publish_staged_paths(staging_directory, tmp_path, [Path("table.txt")])
    assert read_text_files(tmp_path) == {"table.txt/unrelated.txt": "old"}


KILLED_PUBLISHER = """
import itertools, os, sys
from pathlib import Path
from segmentation.io.outputs import create_staging_directory, publish_staged_paths

output = Path(sys.argv[1])
counter, replace = itertools.count(), os.replace
os.replace = lambda *paths: os._exit(9) if next(counter) == 4 else replace(*paths)
with create_staging_directory(output) as staging_directory:
    for name in "a", "c", "d":
        (staging_directory / name).write_text("new")
    publish_staged_paths(staging_directory, output, list(map(Path, "acd")), stale_files=[output / "b"])
"""


def test_killed_process_leaves_previous_output_and_no_staged_files(tmp_path):
    for name in "ab":
        create_text_file(tmp_path / name)
    # The watchdog inherits the pipes, so this also waits for it.
    command = [sys.executable, "-c", KILLED_PUBLISHER, tmp_path]
    process = subprocess.run(command, capture_output=True, cwd=Path(__file__).parents[3])
    assert process.returncode == 9
    assert read_text_files(tmp_path) == {"a": "old", "b": "old"}


def test_create_staging_directory_discards_abandoned_directory_but_not_active_one(tmp_path):
    abandoned_path = create_text_file(tmp_path / f"{STAGING_PREFIX}0" / "new" / "photo.jpg")
    with create_staging_directory(tmp_path) as first_directory, create_staging_directory(tmp_path):
        assert (abandoned_path.exists(), first_directory.exists()) == (False, True)
        assert (
            first_directory.parent.stat().st_mode
            == create_text_file(tmp_path / "a" / "b").parent.stat().st_mode
        )


def test_write_deletes_only_abandoned_temporary_files(tmp_path):
    create_text_file(tmp_path / ".modeseek-active.tmp")
    for name in ".modeseek-abandoned.tmp", "other.tmp":
        os.utime(create_text_file(tmp_path / name), (0, 0))
    write_bytes(tmp_path / "a.txt", b"new")
    assert read_text_files(tmp_path).keys() == {".modeseek-active.tmp", "other.tmp", "a.txt"}


def test_killed_process_leaves_no_staged_file(tmp_path):
    path = create_text_file(tmp_path / "a.txt")
    script = (
        "import os, pathlib, sys\n"
        "from segmentation.io.outputs import open_staged_file\n"
        "with open_staged_file(pathlib.Path(sys.argv[1])) as stream:\n"
        "    stream.write(bytes(100_000))\n"
        "    os._exit(9)\n"
    )
    # The watchdog inherits the output pipes, so `run` also waits for it.
    process = subprocess.run([sys.executable, "-c", script, str(path)], capture_output=True, check=False)
    assert process.returncode == 9
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "old"
