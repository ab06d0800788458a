import shlex

import pytest
from PIL import Image

from main import main
from tests.support.synthetic_images import create_two_disc_image


@pytest.fixture
def run_command(tmp_path, monkeypatch, capsys):
    """A function that runs a command beside photo.png, and returns the exit code, stdout and stderr."""
    monkeypatch.chdir(tmp_path)
    Image.fromarray(create_two_disc_image()[0]).save("photo.png")

    def run_main(command):
        with pytest.raises(SystemExit) as exit_info:
            main(shlex.split(command))
        return exit_info.value.code, *capsys.readouterr()

    return run_main
