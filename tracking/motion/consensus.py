"""The transform on which the background's features agree. Lengths are in pixels of the reduced frame."""

from typing import NamedTuple

import cv2
import numpy as np

from segmentation.base.arrays import Float64Array, FloatArray, Mask
from tracking.motion.keyframe import MAX_STILL_SHIFT
from tracking.project.homography import transform_points

MIN_FEATURE_COUNT = 8
MAX_INLIER_ERROR = 1.0
MIN_INLIER_FRACTION = 0.25
# Few features can agree by chance or lie on one object, so below this count they must be a clear majority.
CONVINCING_INLIER_COUNT = 20
CONVINCING_INLIER_FRACTION = 0.6
# Features that stay in position prove a still camera if they are this fraction of all. A caption or a logo
# has fewer.
STILL_FRACTION = 0.35
# A smaller fraction suffices if they surround this fraction of the frame, as around a large moving object.
SURROUNDING_STILL_FRACTION = 0.15
MIN_SURROUNDED_AREA = 0.3
# So does a still smaller one if the frame's sides have such features in all horizontal bands but one.
BORDERING_STILL_FRACTION = 0.08
SIDE_WIDTH_FRACTION = 0.2
SIDE_BAND_COUNT = 5
# Features that move together over this fraction of the frame's width and height are the background, and
# those that stay are captions or objects that the camera follows.
WHOLE_FRAME_EXTENT = 0.8
# A homography extrapolates badly, so it must have enough inliers, and reduce the error by this factor.
MIN_HOMOGRAPHY_INLIER_COUNT = 20
MIN_HOMOGRAPHY_GAIN = 1.15
# Matching errors below this are not evidence for a model.
ERROR_FLOOR = 0.02


class Consensus(NamedTuple):
    """A transform and its support.

    Attributes:
        matrix: (3, 3) homography of determinant 1, from the keyframe to the frame.
        inliers: (M, 2) the keyframe's features that agree with it.
    """

    matrix: Float64Array
    inliers: Float64Array


def is_background(points: FloatArray | Float64Array, is_selected: Mask, shape: tuple[int, ...]) -> bool:
    """Return whether features that have not moved are enough to be the background.

    Args:
        points: (N, 2) columns and rows of all features.
        is_selected: (N,) whether each has stayed in position.
        shape: Height and width of the frame.
    """
    selected = points[is_selected]
    fraction = len(selected) / max(len(points), 1)
    if len(selected) < MIN_FEATURE_COUNT or fraction < BORDERING_STILL_FRACTION:
        return False
    if fraction >= STILL_FRACTION:
        return True
    height, width = shape
    is_at_side = np.abs(selected[:, 0] / width - 0.5) > 0.5 - SIDE_WIDTH_FRACTION
    if np.unique(selected[is_at_side, 1] * SIDE_BAND_COUNT // height).size >= SIDE_BAND_COUNT - 1:
        return True
    area = cv2.contourArea(cv2.convexHull(selected.astype(np.float32)))
    return fraction >= SURROUNDING_STILL_FRACTION and area >= MIN_SURROUNDED_AREA * height * width


def find_consensus(points: Float64Array, matches: Float64Array, is_candidate: Mask) -> Consensus | None:
    """Fit a similarity by RANSAC, or a homography where that is clearly better, as it is for a pan.

    Args:
        points: (N, 2) features of the keyframe.
        matches: (N, 2) their positions in the frame, or NaN.
        is_candidate: (N,) the features to fit.

    Returns:
        None if too few of the candidates agree.
    """
    candidate_count = int(np.count_nonzero(is_candidate))
    convincing_count = min(CONVINCING_INLIER_COUNT, CONVINCING_INLIER_FRACTION * candidate_count)
    min_count = max(MIN_FEATURE_COUNT, MIN_INLIER_FRACTION * candidate_count, convincing_count)
    is_usable = is_candidate & np.isfinite(matches).all(axis=1)
    points, matches = points[is_usable], matches[is_usable]
    if len(points) < min_count:
        return None
    models = []
    similarity, _ = cv2.estimateAffinePartial2D(points, matches, ransacReprojThreshold=MAX_INLIER_ERROR)
    if similarity is not None:
        models.append((np.vstack([similarity, (0, 0, 1)]), 1.0, min_count))
    homography, _ = cv2.findHomography(points, matches, cv2.RANSAC, MAX_INLIER_ERROR, maxIters=300)
    if homography is not None:
        models.append((homography, MIN_HOMOGRAPHY_GAIN, max(min_count, MIN_HOMOGRAPHY_INLIER_COUNT)))
    errors = [np.hypot(*(transform_points(matrix, points) - matches).T) for matrix, *_ in models]
    is_explained = np.any([error < MAX_INLIER_ERROR for error in errors], axis=0)
    best, best_cost = None, np.inf
    for (matrix, penalty, required_count), error in zip(models, errors, strict=True):
        is_inlier = error < MAX_INLIER_ERROR
        determinant = np.linalg.det(matrix)
        if np.count_nonzero(is_inlier) >= required_count and determinant > 1e-3:
            cost = penalty * (np.fmin(error[is_explained], MAX_INLIER_ERROR).mean() + ERROR_FLOOR)
            if cost < best_cost:
                best, best_cost = Consensus(matrix / np.cbrt(determinant), points[is_inlier]), cost
    return best


def find_onset_consensus(
    points: Float64Array, matches: Float64Array, shape: tuple[int, ...]
) -> Consensus | None:
    """Fit the motion of a camera that has been still. An unmoved minority outvotes a large object.

    Args:
        points: (N, 2) features of the keyframe.
        matches: (N, 2) their positions in the frame, or NaN.
        shape: Height and width of the frame.

    Returns:
        As for `find_consensus`.
    """
    shifts = np.hypot(*(matches - points).T)
    is_near = shifts < MAX_INLIER_ERROR
    if not is_background(points, is_near, shape):
        return find_consensus(points, matches, np.ones(len(points), bool))
    if is_near.mean() < 0.5 and (rival := find_consensus(points, matches, ~is_near)):
        lower, upper = rival.inliers.min(axis=0), rival.inliers.max(axis=0)
        is_surrounded = ((points[is_near] >= lower) & (points[is_near] <= upper)).all(axis=1)
        if (
            upper - lower >= WHOLE_FRAME_EXTENT * np.ptp(points, axis=0)
        ).all() and is_surrounded.mean() > 0.5:
            errors = np.hypot(*(transform_points(rival.matrix, points) - matches).T)
            return Consensus(rival.matrix, points[errors < MAX_INLIER_ERROR])
    if np.quantile(shifts[is_near], STILL_FRACTION) < MAX_STILL_SHIFT:
        return Consensus(np.eye(3), points[is_near])
    # A slow zoom or roll leaves only the center near its position, but its fit extends to the rest.
    if (local := find_consensus(points, matches, is_near)) is None:
        return None
    errors = np.hypot(*(transform_points(local.matrix, points) - matches).T)
    return find_consensus(points, matches, errors < MAX_INLIER_ERROR)


def measure_displacement(matrix: Float64Array, points: Float64Array) -> float:
    """Return the largest distance by which a transform moves any of the points.

    Args:
        matrix: (3, 3) homography.
        points: (N, 2) columns and rows, with N > 0.
    """
    return float(np.nan_to_num(np.hypot(*(transform_points(matrix, points) - points).T), nan=np.inf).max())
