"""Gives a group of points the same color in the plots of different methods."""

from dataclasses import replace

import numpy as np
from scipy.optimize import linear_sum_assignment

from segmentation.points.results import ClusteringResult

# Only the largest clusters are matched, which bounds the size of the assignment problem.
MAX_MATCHED_CLUSTER_COUNT = 256


def match_colors(result: ClusteringResult, reference: ClusteringResult) -> ClusteringResult:
    """Return `result` with the colors that agree with `reference` on the most points. Labels stay.

    Args:
        result: Clustering whose `color_indices` are replaced.
        reference: Another clustering of the same points.
    """
    size = MAX_MATCHED_CLUSTER_COUNT
    labels = result.labels.astype(np.intp)
    reference_colors = reference.get_color_indices(reference.labels)
    is_counted = (np.minimum(labels, reference_colors) >= 0) & (np.maximum(labels, reference_colors) < size)
    cells = labels[is_counted] * size + reference_colors[is_counted]
    overlaps = np.bincount(cells, minlength=size**2).reshape(size, size)
    color_indices = np.arange(len(result.cluster_sizes))
    # The fraction breaks ties, so that an unmatched cluster takes the first unused color.
    scores = overlaps[: len(color_indices)] - np.arange(size) / size**2
    matched_labels, matched_colors = linear_sum_assignment(scores, maximize=True)
    color_indices[matched_labels] = matched_colors
    return replace(result, color_indices=color_indices)
