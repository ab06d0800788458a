"""Noisy images of discs, with strokes, for the classifier's tests."""

import numpy as np
from PIL import Image

SHAPE = 120, 160
# x, y and radius. The last two touch.
DISCS = (25, 25, 11), (70, 30, 12), (125, 28, 10), (30, 85, 12), (90, 85, 12), (111, 85, 12)


def create_instance_map(discs=DISCS, shape=SHAPE):
    y, x = np.indices(shape)
    distances = np.array([np.hypot(x - left, y - top) - radius for left, top, radius in discs])
    return np.where(distances.min(axis=0) <= 0, distances.argmin(axis=0) + 1, 0)


def create_cell_image(discs=DISCS, seed=0, shape=SHAPE):
    """Return (H, W) uint8 with bright discs."""
    noise = np.random.default_rng(seed).normal(0, 8, shape)
    return (np.where(create_instance_map(discs, shape) > 0, 170, 60) + noise).clip(0, 255).astype(np.uint8)


def create_stroke_map():
    """Return strokes for `DISCS`: 1 on the background, and 2 on two discs."""
    strokes = np.zeros(SHAPE, np.uint8)
    strokes[54:58, 10:150] = strokes[10:50, 38:42] = 1
    strokes[23:27, 17:34] = strokes[21:40, 68:72] = 2
    return strokes


def create_cell_directory(directory):
    """Write images with six, three and no discs, and return their paths."""
    directory.mkdir()
    paths = [directory / f"{name}.png" for name in "abc"]
    for seed, (path, discs) in enumerate(zip(paths, [DISCS, DISCS[1:4], [(-50, -50, 1)]], strict=True)):
        Image.fromarray(create_cell_image(discs, seed)).save(path)
    return paths
