"""Synthetic frames of identical bodies on known paths."""

import cv2
import numpy as np
from skimage import data

from tests.support.synthetic_videos import create_background, draw_ball

PATCH_SIDE = 28


def create_paths(starts, steps, frame_count):
    """Return (frames, bodies, 2) centers that move in straight lines."""
    return np.array(starts, float) + np.arange(frame_count)[:, None, None] * np.array(steps, float)


def draw_discs(paths, radii=10, background=None):
    """Return one frame per row of `paths`, with a blue disc at each finite center."""
    frames = []
    for centers in paths:
        frame = create_background() if background is None else background
        for center, radius in zip(centers, np.broadcast_to(radii, len(centers)), strict=True):
            if np.isfinite(center).all():
                frame = draw_ball(frame, center, radius, (30, 60, 230))
        frames.append(frame)
    return frames


def draw_patches(paths):
    """Return frames with the same photo patch at each finite center. A patch has no silhouette."""
    patch = cv2.resize(data.astronaut()[20:240, 130:350], (PATCH_SIDE,) * 2, interpolation=cv2.INTER_AREA)
    background = np.dstack([data.brick()[:240, :320]] * 3)
    frames = [background.copy() for _ in paths]
    for frame, centers in zip(frames, paths, strict=True):
        for x, y in centers[np.isfinite(centers[:, 0])] - PATCH_SIDE / 2:
            shift = np.array([[1, 0, x], [0, 1, y]])
            cv2.warpAffine(patch, shift, (320, 240), frame, borderMode=cv2.BORDER_TRANSPARENT)
    return frames


def compute_boxes(centers, sides=20):
    """Return (bodies, 4) square boxes around (bodies, 2) `centers`."""
    sizes = np.broadcast_to(np.reshape(sides, (-1, 1)), np.shape(centers))
    return np.hstack([centers - sizes / 2, sizes])
