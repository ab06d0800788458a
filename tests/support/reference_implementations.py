"""Brute-force implementations of the three mode-seeking methods, following their definitions."""

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist
from skimage.color import rgb2lab


def run_quickshift(image, color_bandwidth, spatial_bandwidth, max_distance):
    """Return the (H * W,) tree label and density of each pixel.

    Args:
        image: (H, W, 3) sRGB.
        color_bandwidth: In Lab units.
        spatial_bandwidth: In pixels.
        max_distance: The maximum parent distance, in bandwidths.
    """
    features, positions = _compute_features(image, color_bandwidth, spatial_bandwidth)
    distances = np.where(_get_window_matrix(positions, spatial_bandwidth), cdist(features, features), np.inf)
    density = np.exp(-(distances**2) / 2).sum(axis=1)
    rank = np.argsort(np.argsort(density, kind="stable"))
    distances[rank[np.newaxis] <= rank[:, np.newaxis]] = np.inf
    is_parent = np.arange(len(rank)) == distances.argmin(axis=1)[:, np.newaxis]
    return _label_components(is_parent & (distances <= max_distance)), density


def run_meanshift(image, color_bandwidth, spatial_bandwidth):
    """Return the (H * W,) basin label of each pixel.

    Args:
        image: (H, W, 3) sRGB.
        color_bandwidth: In Lab units.
        spatial_bandwidth: In pixels.
    """
    features, positions = _compute_features(image, color_bandwidth, spatial_bandwidth)

    def is_within(first, second, radius):
        radius += 1e-9
        return (cdist(first[:, :3], second[:, :3]) <= radius) & (cdist(first[:, 3:], second[:, 3:]) <= radius)

    modes = features
    for _ in range(100):
        in_window = is_within(modes, features, 1)
        modes = in_window @ features / in_window.sum(axis=1, keepdims=True)
    return _label_components(_get_adjacency_matrix(positions) & is_within(modes, modes, 0.5))


def run_medoidshift(image, color_bandwidth, spatial_bandwidth):
    """Return the (H * W,) basin label of each pixel.

    Args:
        image: (H, W, 3) sRGB.
        color_bandwidth: In Lab units.
        spatial_bandwidth: In pixels.
    """
    features, positions = _compute_features(image, color_bandwidth, spatial_bandwidth)
    medoids = np.arange(len(features))
    while True:
        points, point_indices, weights = np.unique(medoids, return_inverse=True, return_counts=True)
        in_window = _get_window_matrix(positions[points], spatial_bandwidth)
        squared_distances = cdist(features[points], features[points], "sqeuclidean")
        costs = (weights * np.exp(-squared_distances / 2) * in_window) @ squared_distances
        links = np.where(in_window, costs, np.inf).argmin(axis=1)
        if (links == np.arange(len(points))).all():
            break
        roots = np.linalg.matrix_power(np.eye(len(points))[links], len(points)).argmax(axis=1)
        medoids = points[roots][point_indices]
    is_similar = cdist(features[medoids, :3], features[medoids, :3]) <= 0.5
    return _label_components(
        (medoids == medoids[:, np.newaxis]) | (_get_adjacency_matrix(positions) & is_similar)
    )


def _compute_features(image, color_bandwidth, spatial_bandwidth):
    positions = np.indices(image.shape[:2]).reshape(2, -1).T
    colors = rgb2lab(image).reshape(-1, 3)
    return np.hstack([colors / color_bandwidth, positions / spatial_bandwidth]), positions


def _get_window_matrix(positions, spatial_bandwidth):
    return cdist(positions, positions, "chebyshev") <= np.ceil(3 * spatial_bandwidth)


def _get_adjacency_matrix(positions):
    return cdist(positions, positions, "cityblock") == 1


def _label_components(adjacency_matrix):
    return connected_components(adjacency_matrix, directed=False)[1]
