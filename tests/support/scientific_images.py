"""Synthetic microscope and satellite images."""

import numpy as np
import tifffile

IMAGE_SHAPE = 60, 80
UTM_TAGS = [
    (33550, "d", 3, (2.5, 2.5, 0.0)),
    (33922, "d", 6, (0.0, 0.0, 0.0, 300_000.0, 5_000_000.0, 0.0)),
    (34735, "H", 12, (1, 1, 0, 2, 1024, 0, 1, 1, 3072, 0, 1, 32618)),
]


def create_disc_mask(x, y=30, radius=9):
    rows, columns = np.indices(IMAGE_SHAPE)
    return np.hypot(columns - x, rows - y) <= radius


def create_disc_plane(x, foreground=3000, background=200, y=30):
    """Return a uint16 plane with one disc and 2% noise."""
    noise = np.random.default_rng(x).integers(0, max(foreground // 50, 2), IMAGE_SHAPE)
    return (np.where(create_disc_mask(x, y), foreground, background) + noise).astype(np.uint16)


def write_hyperstack(path, planes, axes, *, ome=False, **metadata):
    tifffile.imwrite(
        path, planes, imagej=not ome, ome=ome, photometric="minisblack", metadata={"axes": axes, **metadata}
    )
    return path


def create_time_series(frame_count, channel_count):
    """Return (T, C, H, W). The disc of the last channel is at x = 15 + 4 t, and the others are at rest."""
    return np.array(
        [
            [*(create_disc_plane(68, y=11) for _ in range(channel_count - 1)), create_disc_plane(15 + 4 * t)]
            for t in range(frame_count)
        ]
    )
