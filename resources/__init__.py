"""The files that ship with ModeSeek."""

import functools
import importlib.util
import json
from pathlib import Path
from typing import Any

DIRECTORY = Path(__file__).parent
ICON = DIRECTORY / "icon.svg"
FALLBACK_FONT = DIRECTORY / "unifont.otf.xz"
THEME = DIRECTORY / "theme.qss"
KERNEL_MANIFEST = DIRECTORY / "kernels.json"

# Public-domain and CC0 photos that scikit-image installs, so they need no download.
SAMPLES = {"Coffee": "coffee.png", "Cat": "chelsea.png", "Rocket": "rocket.jpg", "Stained tissue": "ihc.png"}


def get_sample_path(title: str) -> Path:
    """Return the path of a sample photo.

    Args:
        title: A key of `SAMPLES`.
    """
    # Importing scikit-image for its directory alone would slow the start of the window.
    package = importlib.util.find_spec("skimage")
    assert package is not None
    return Path(str(package.origin)).with_name("data") / SAMPLES[title]


def get_weights_path(name: str) -> Path:
    """Return the path of a weights file.

    Args:
        name: Model name, such as "selection".
    """
    return DIRECTORY / f"{name}_weights.json"


@functools.cache
def load_weights(name: str) -> dict[str, Any]:
    """Load the weights that a script in `benchmarks/training` wrote.

    Args:
        name: Model name, such as "selection".
    """
    return dict(json.loads(get_weights_path(name).read_bytes()))
