"""Behaviour that differs between shells, consoles and window systems."""

import os
import subprocess
import sys
from unittest import mock

import pytest

from main import main
from tests.support.annotated_directories import create_image_file


def run_main(*arguments):
    with pytest.raises(SystemExit) as exit_info:
        main(list(arguments))
    return exit_info.value.code


def test_output_escapes_characters_that_its_encoding_lacks(tmp_path):
    create_image_file(tmp_path, "a.png")
    process = subprocess.run(
        [sys.executable, "-c", "import main; main.main()", "segment", "a.png", "-o", "猫.png"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
        capture_output=True,
    )
    assert (process.returncode, process.stderr) == (0, b"")
    assert process.stdout.startswith(rb"\u732b.png: ")


def test_segment_expands_wildcards_that_the_shell_left(tmp_path):
    for name in "a1.png", "a2.png", "b.png":
        create_image_file(tmp_path / "[in]", name)
    assert run_main("segment", str(tmp_path / "[in]" / "a*.png"), "-o", str(tmp_path / "out")) == 0
    assert sorted(path.name for path in (tmp_path / "out").glob("*.png")) == ["a1.png", "a2.png"]


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux uses X11.")
@pytest.mark.parametrize(
    ("display", "expected_text"), [("", "DISPLAY is not set"), (":7", "apt install libegl1")]
)
def test_window_names_missing_display_or_library(monkeypatch, capsys, display, expected_text):
    monkeypatch.setenv("QT_QPA_PLATFORM", "xcb")
    monkeypatch.setenv("DISPLAY", display)
    monkeypatch.setattr("ctypes.CDLL", mock.Mock(side_effect=OSError("libxcb-cursor.so.0: cannot open")))
    assert run_main() == 1
    assert expected_text in capsys.readouterr().err
