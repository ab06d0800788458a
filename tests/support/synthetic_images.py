"""Small synthetic images with known ground truth, and comparisons of masks and label maps."""

import numpy as np
from scipy import ndimage
from skimage import measure

RED, GREEN, BLUE = (200, 50, 40), (70, 140, 60), (50, 80, 190)


def add_noise(image, sigma=4, seed=0):
    """Return a uint8 copy of an image with Gaussian noise.

    Args:
        image: An array of any shape, in 0..255.
        sigma: The standard deviation of the noise, in the same unit.
        seed: The random seed.
    """
    noise = np.random.default_rng(seed).normal(0, sigma, image.shape)
    return np.clip(image + noise, 0, 255).astype(np.uint8)


def create_random_image(height, width, seed=0):
    """Return a smooth random uint8 RGB image, with noise that prevents ties between distances.

    Args:
        height: In pixels.
        width: In pixels.
        seed: The random seed.
    """
    field = ndimage.gaussian_filter(np.random.default_rng(seed).random((height, width, 3)), (2, 2, 0))
    return add_noise(128 + (field - 0.5) * 500, 3, seed)


def create_disc_mask(shape, x, y, radius):
    """Return the (H, W) bool mask of a disc.

    Args:
        shape: (H, W, ...) of the image.
        x: The column of the center.
        y: The row of the center.
        radius: In pixels.
    """
    rows, columns = np.ogrid[: shape[0], : shape[1]]
    return (columns - x) ** 2 + (rows - y) ** 2 <= radius**2


def create_two_disc_image(scale=1, seed=0):
    """Return an image of a red and a blue disc on green, and its ground-truth labels 1, 2 and 0.

    Args:
        scale: An integer factor for the image size of 180 x 120 pixels.
        seed: The random seed of the noise.
    """
    shape = 120 * scale, 180 * scale
    ground_truth = 1 * create_disc_mask(shape, 50 * scale, 60 * scale, 30 * scale)
    ground_truth += 2 * create_disc_mask(shape, 130 * scale, 55 * scale, 24 * scale)
    return add_noise(np.array([GREEN, RED, BLUE])[ground_truth], seed=seed), ground_truth


def compute_iou(first, second):
    """Return the intersection over union of two masks.

    Args:
        first: A bool array.
        second: A bool array of the same shape. At least one of the two must be non-empty.
    """
    return (first & second).sum() / (first | second).sum()


def is_same_partition(first, second):
    """Return whether two label arrays are equal up to a renumbering of the labels.

    Args:
        first: An integer array.
        second: An integer array with the same number of elements.
    """
    pairs = np.unique(np.stack([np.ravel(first), np.ravel(second)]), axis=1)
    return pairs.shape[1] == len(np.unique(first)) == len(np.unique(second))


def assert_canonical_labels(labels):
    """Assert that labels are int32 4-connected regions, numbered from 1 in raster order.

    Args:
        labels: An (H, W) label map.
    """
    assert labels.dtype == np.int32
    np.testing.assert_array_equal(labels, measure.label(labels, background=-1, connectivity=1))


def create_two_part_image():
    """Return a 240 x 160 image of a red and a blue square that touch, and its labels 1, 2 and 0."""
    ground_truth = np.zeros((160, 240), int)
    ground_truth[40:120, 40:120], ground_truth[40:120, 120:200] = 1, 2
    return add_noise(np.array([GREEN, RED, BLUE])[ground_truth]), ground_truth
