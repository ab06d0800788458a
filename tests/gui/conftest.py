"""Fixtures for the Photo workspace and the editing tools."""

import threading

import pytest
from PIL import Image

from segmentation.selection.backend import LazyPredictor
from tests.support.disc_image import IMAGE


@pytest.fixture
def image_path(tmp_path):
    path = tmp_path / "discs.png"
    Image.fromarray(IMAGE).save(path)
    return path


@pytest.fixture
def image_paths(tmp_path):
    """Three copies of the image in one directory."""
    (tmp_path / "set").mkdir()
    paths = [tmp_path / "set" / f"{index}.png" for index in (1, 2, 3)]
    for path in paths:
        Image.fromarray(IMAGE).save(path)
    return paths


@pytest.fixture
def segment_panel(user, image_path):
    """The panel of the Segment mode, after `user` has opened `image_path`."""
    user.open_path(image_path)
    return user.segment.panel


@pytest.fixture
def label_driver(user, image_paths):
    """A driver in the Label mode, on the first of `image_paths`."""
    user.open_path(image_paths[0].parent)
    return user


@pytest.fixture
def predictor_release(monkeypatch):
    """An event that blocks every prediction until it is set."""
    release_event = threading.Event()
    prepare_predictor = LazyPredictor.prepare_predictor
    monkeypatch.setattr(
        LazyPredictor,
        "prepare_predictor",
        lambda *args, **kwargs: release_event.wait(60) and prepare_predictor(*args, **kwargs),
    )
    yield release_event
    release_event.set()
