"""Automatic bandwidth selection on a bounded sample.

Every rule returns sigma, the standard deviation of a Gaussian kernel. Kernels with compact support use
a radius of `RADIUS_IN_SIGMAS` times that.
"""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize_scalar
from sklearn.metrics import silhouette_score

from segmentation.base.arrays import FloatArray, IntArray
from segmentation.base.bands import Monitor
from segmentation.points.estimators.metric_spaces import CoordinateSpace, MetricSpace
from segmentation.points.estimators.row_operations import sample_row_indices
from segmentation.points.estimators.stability import MIN_COVERAGE, ClusteringTrial, StabilitySelector

BANDWIDTH_RULES = ("stable", "quantile", "median", "silverman", "likelihood", "silhouette")
# In two dimensions, a uniform disk of this radius has the variance of a Gaussian with sigma 1.
RADIUS_IN_SIGMAS = 2.0
# A larger sample resolves smaller clusters and narrower gaps. Time is quadratic in it.
SAMPLE_SIZE = 2000

# The "stable" and "silhouette" rules sweep a geometric sequence of sigmas with this ratio.
SWEEP_FACTOR = 2**0.25
MAX_SWEEP_LENGTH = 60
# Number of agreeing bandwidths that makes a clustering stable. Lower values favor fine clusterings,
# including spurious ones.
STABLE_BANDWIDTH_COUNT = 4
# If none is stable, the number that is still accepted. Below it, the data is one cluster.
MIN_BANDWIDTH_COUNT = 3
# The same two limits, as votes per valley ratio, when each bandwidth is evaluated at every ratio.
STABLE_BANDWIDTH_COUNT_WITH_VALLEYS = 3
MIN_BANDWIDTH_COUNT_WITH_VALLEYS = 0.8
# Overlapping blobs separate only at high ratios, so this many votes from one ratio are also stable.
STABLE_VOTE_COUNT_PER_RATIO = 6
# From this intrinsic dimension, clusters merge before they absorb their own tails, so no split is stable.
MIN_HIGH_DIMENSION = 6
# A split is then accepted if this fraction of the points is in significant clusters other than the
# largest, and it has this mean silhouette. Splits of pure noise stay below 0.05.
MIN_SECONDARY_FRACTION = 0.15
MIN_SILHOUETTE = 0.08

# Clusters a space at a given sigma. Returns one labeling, or one per valley ratio.
TrialFunction = Callable[[MetricSpace, float, Monitor], list[IntArray]]
# The trials at each sigma, in order of increasing sigma.
BandwidthSweep = Iterator[list[ClusteringTrial]]


@dataclass(frozen=True)
class BandwidthSelection:
    """The result of a bandwidth rule.

    Attributes:
        sigma: The Gaussian's standard deviation, in the unit of the normalized space.
        ratio_index: Index of the best labeling from the trial function, if the rule compared them.
        is_overlapping: Whether no split was stable, and the fallback for high dimensions selected `sigma`.
    """

    sigma: float
    ratio_index: int | None = None
    is_overlapping: bool = False


def select_bandwidth(
    space: MetricSpace,
    rule: str,
    quantile: float,
    run_trial: TrialFunction,
    run_fallback_trial: TrialFunction,
    monitor: Monitor,
) -> BandwidthSelection:
    """Apply a bandwidth rule to a reproducible sample of the points.

    Args:
        space: All points.
        rule: One of `BANDWIDTH_RULES`.
        quantile: For the "quantile" rule, the fraction of the points in a median window, in (0, 1].
        run_trial: Clusters the sample for the "stable" and "silhouette" rules.
        run_fallback_trial: Returns one labeling, for high-dimensional data that has no stable split.
        monitor: Receives progress and is checked for cancellation.
    """
    sample = space.select_rows(sample_row_indices(len(space), space.limit_sample_size(SAMPLE_SIZE)))
    points = sample.points if isinstance(sample, CoordinateSpace) else None
    sample = sample.cache_distances(monitor.create_subrange(0, 0.1))
    distances = sample.compute_distance_matrix(sample, monitor.create_subrange(0.1, 0.2))
    np.fill_diagonal(distances, 0)
    if not distances.any():
        return BandwidthSelection(1.0)
    # The spacing is the median nearest-neighbor distance, ignoring duplicates.
    neighbor_distances = np.where(distances > 0, distances, np.inf).min(axis=1)
    spacing = float(np.median(neighbor_distances[np.isfinite(neighbor_distances)]))
    monitor = monitor.create_subrange(0.2, 1)
    if rule == "quantile":
        rank = min(max(round(quantile * len(sample)), 1), len(sample) - 1)
        radius = float(np.median(np.partition(distances, rank, axis=1)[:, rank]))
        return BandwidthSelection(radius / RADIUS_IN_SIGMAS or spacing / 8)
    if rule == "median":
        return BandwidthSelection(float(np.median(distances[distances > 0])) / 2 / RADIUS_IN_SIGMAS)
    if rule in ("silverman", "likelihood"):
        dimension = (
            _estimate_dimension(distances)
            if points is None
            else int(np.count_nonzero(np.ptp(points, axis=0)))
        )
        if rule == "silverman":
            return BandwidthSelection(_compute_silverman_sigma(distances, dimension, len(space)))
        return BandwidthSelection(_maximize_likelihood(distances, dimension, spacing, monitor))
    # A few distinct values with many duplicates each are clusters. Many distinct values indicate rounding.
    distinct_count = len(np.unique(distances.argmin(axis=1)))
    min_sigma = spacing / 8 if distinct_count**2 <= len(sample) else spacing / 2
    sweep = _sweep_bandwidths(sample, min_sigma, run_trial, monitor.create_subrange(0, 0.9))
    if rule == "stable":
        trial, is_selected = _select_by_stability(sweep)
        if not is_selected and _estimate_dimension(distances) >= MIN_HIGH_DIMENSION:
            sweep = _sweep_bandwidths(sample, min_sigma, run_fallback_trial, monitor.create_subrange(0.9, 1))
            if fallback := _select_overlapping_split(sweep, distances):
                return BandwidthSelection(
                    min_sigma * SWEEP_FACTOR**fallback.bandwidth_index, is_overlapping=True
                )
    else:
        trial = _select_by_silhouette(sweep, distances)
    return BandwidthSelection(min_sigma * SWEEP_FACTOR**trial.bandwidth_index, trial.ratio_index)


def _compute_silverman_sigma(distances: FloatArray, dimension: int, point_count: int) -> float:
    # The mean squared pairwise distance is twice the sum of the feature variances.
    mean_square = np.square(distances, dtype=np.float64).sum() / (len(distances) * (len(distances) - 1))
    standard_deviation = math.sqrt(mean_square / 2 / dimension)
    return float(standard_deviation * (4 / ((dimension + 2) * point_count)) ** (1 / (dimension + 4)))


def _maximize_likelihood(distances: FloatArray, dimension: int, spacing: float, monitor: Monitor) -> float:
    """Return the sigma that maximizes the leave-one-out likelihood."""
    # A point's duplicates are left out with it; otherwise the optimum would be 0.
    squared_distances = np.where(distances > 0, np.square(np.minimum(distances / spacing, 1e12)), np.inf)
    squared_distances = squared_distances[np.isfinite(squared_distances).any(axis=1)]
    row_minima = squared_distances.min(axis=1)
    squared_distances -= row_minima[:, np.newaxis]

    def compute_negative_log_likelihood(log_sigma: float) -> float:
        monitor.report_progress(0)
        factor = -0.5 * math.exp(-2 * log_sigma)
        sums = np.exp(np.maximum(squared_distances * factor, -60)).sum(axis=1, dtype=np.float64)
        return dimension * log_sigma - float(np.mean(np.log(sums) + row_minima * factor))

    bounds = -math.log(4 * math.sqrt(dimension)), math.log(min(float(distances.max()) / spacing, 1e12))
    result = minimize_scalar(compute_negative_log_likelihood, bounds=bounds, options={"xatol": 0.005})
    return spacing * math.exp(result.x)


def _estimate_dimension(distances: FloatArray) -> int:
    """Estimate the intrinsic dimension from the two nearest neighbors (TwoNN, Facco et al. 2017)."""
    if len(distances) < 3:
        return 1
    first, second = np.partition(distances, (1, 2), axis=1)[:, 1:3].T
    log_ratios = np.log(second[first > 0] / first[first > 0])
    return min(max(round(len(log_ratios) / float(log_ratios.sum())), 1), 50) if log_ratios.any() else 1


def _sweep_bandwidths(
    sample: MetricSpace, min_sigma: float, run_trial: TrialFunction, monitor: Monitor
) -> BandwidthSweep:
    """Yield the trials at increasing sigmas, until the sample is a single cluster."""
    for index in range(MAX_SWEEP_LENGTH):
        step_monitor = monitor.create_subrange(1 - 0.9**index, 1 - 0.9 ** (index + 1))
        labelings = run_trial(sample, min_sigma * SWEEP_FACTOR**index, step_monitor)
        yield [
            ClusteringTrial.from_labels(index, ratio_index, labels)
            for ratio_index, labels in enumerate(labelings)
        ]
        if not labelings[0].any():
            return


def _select_by_stability(sweep: BandwidthSweep) -> tuple[ClusteringTrial, bool]:
    """Return the most stable split and True, or a single-cluster trial and False."""
    first_trials = next(sweep)
    ratio_count = len(first_trials)
    stable_count = STABLE_BANDWIDTH_COUNT if ratio_count == 1 else STABLE_BANDWIDTH_COUNT_WITH_VALLEYS
    min_count = MIN_BANDWIDTH_COUNT if ratio_count == 1 else MIN_BANDWIDTH_COUNT_WITH_VALLEYS
    selector = StabilitySelector(
        stable_count * ratio_count, min_count * ratio_count, STABLE_VOTE_COUNT_PER_RATIO
    )
    all_trials = []
    for trials in itertools.chain([first_trials], sweep):
        selector.add_trials(trials)
        all_trials += trials
        if selector.has_converged(trials):
            break
    selected = selector.select_trial()
    return selected or _select_single_cluster(all_trials), selected is not None


def _select_overlapping_split(sweep: BandwidthSweep, distances: FloatArray) -> ClusteringTrial | None:
    """Return the acceptable split that maximizes silhouette × fraction outside the largest cluster."""
    scores = {}
    for (trial,) in sweep:
        secondary_fraction = float(trial.size_fractions[1:].sum())
        if trial.is_valid_split and secondary_fraction >= MIN_SECONDARY_FRACTION:
            silhouette = silhouette_score(distances, trial.labels, metric="precomputed")
            if silhouette >= MIN_SILHOUETTE:
                scores[trial] = silhouette * secondary_fraction
    return max(scores, key=scores.__getitem__, default=None)


def _select_by_silhouette(sweep: BandwidthSweep, distances: FloatArray) -> ClusteringTrial:
    all_trials = []
    splits = []
    scores = []
    for trial in itertools.chain.from_iterable(sweep):
        all_trials.append(trial)
        if trial.is_valid_split:
            splits.append(trial)
            scores.append(silhouette_score(distances, trial.labels, metric="precomputed"))
    if not splits:
        return _select_single_cluster(all_trials)
    # Several bandwidths may give the same clustering. The median one generalizes best to all points.
    best_indices = np.flatnonzero(np.array(scores) >= max(scores) - 1e-6)
    return splits[int(best_indices[len(best_indices) // 2])]


def _select_single_cluster(trials: list[ClusteringTrial]) -> ClusteringTrial:
    """Return a single-cluster trial two steps above the last split; absorbing outliers would need more."""
    last_split_index = max((trial.bandwidth_index for trial in trials if trial.is_valid_split), default=-1)
    candidates = [
        trial
        for trial in trials
        if trial.bandwidth_index > last_split_index + 1 and trial.coverage >= MIN_COVERAGE
    ]
    return max(candidates, key=lambda trial: (-trial.bandwidth_index, trial.ratio_index), default=trials[-1])
