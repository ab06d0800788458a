"""MedoidShift (Sheikh, Khan and Kanade 2007): mean shift that is restricted to the data points."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from segmentation.base.arrays import Float64Array, FloatArray, IntArray
from segmentation.base.bands import Monitor
from segmentation.mode_seeking.medoidshift import FAST_TOLERANCE
from segmentation.numerics.union_find import relabel_sequentially
from segmentation.points.estimators.base_mode_seeker import BaseModeSeeker, ClusterAssignment, ModeAssignment
from segmentation.points.estimators.density import DensityEstimator, create_denser_filter, label_trees
from segmentation.points.estimators.representatives import MAX_EXACT_ROW_COUNT, RepresentativePoints
from segmentation.points.estimators.row_operations import find_group_argmax
from segmentation.points.estimators.validation import check_boolean
from segmentation.points.estimators.valley_merging import merge_basins

# A medoid is a fixed point whenever no other point is nearer to its weighted mean, which is often not at
# a density maximum. To group fixed points by density peak, points link to denser points within this many
# bandwidths.
MAX_PEAK_LINK_DISTANCE = 2.5
# A link is kept, and two trees merge, if the density between them reaches this ratio of the lower one.
SAME_PEAK_RATIO = 0.95


class MedoidShift(BaseModeSeeker[ModeAssignment]):
    """Moves each point to the weighted medoid of its window, and repeats that on the resulting modes.

    Args:
        bandwidth: The Gaussian's standard deviation as a distance under `metric`, or a rule, as for
            `MeanShift`.
        metric: A name that SciPy's `cdist` accepts, "manhattan", "haversine", a function of two rows, or
            "precomputed". With "precomputed", `fit` takes the square distance matrix, and `predict` the
            distances from new rows to the fitted rows.
        join_stalls: Merge medoids that belong to the same density peak. False gives the paper's result.
        merge_valleys: Merge clusters that a shallow density valley separates.
        valley_ratio: Minimum saddle density for a merge, as for `MeanShift`.
        cluster_all: If False, outliers get the label -1.
        outlier_threshold: The outlier score above which a point is an outlier.
        quantile: For the "quantile" rule, the fraction of the points in a median window, in (0, 1].

    Attributes:
        labels_, bandwidth_, valley_ratio_, outlier_scores_: As for `MeanShift`.
        medoid_indices_: (n_clusters,) row index of each cluster's center.
        cluster_centers_: (n_clusters, n_features) those rows of X.
    """

    def __init__(
        self,
        bandwidth: ArrayLike | str | None = None,
        *,
        metric: str | Callable[[Float64Array, Float64Array], float] = "euclidean",
        join_stalls: bool = True,
        merge_valleys: bool = False,
        valley_ratio: float | None = None,
        cluster_all: bool = True,
        outlier_threshold: float = 1.0,
        quantile: float = 0.15,
    ) -> None:
        self.bandwidth = bandwidth
        self.metric = metric
        self.join_stalls = join_stalls
        self.merge_valleys = merge_valleys
        self.valley_ratio = valley_ratio
        self.cluster_all = cluster_all
        self.outlier_threshold = outlier_threshold
        self.quantile = quantile

    def _find_modes(
        self, estimator: DensityEstimator, representatives: RepresentativePoints | None, monitor: Monitor
    ) -> ModeAssignment:
        modes = _run_medoid_shift(estimator, monitor.create_subrange(0, 0.6))
        if not self.join_stalls:
            return modes
        peak_labels, density = _label_density_peaks(estimator, monitor.create_subrange(0.6, 1))
        peak_by_basin = relabel_sequentially(peak_labels[modes.mode_indices])
        densest_basins = find_group_argmax(peak_by_basin, density[modes.mode_indices])
        return ModeAssignment(peak_by_basin[modes.basins], modes.mode_indices[densest_basins])

    def _find_trial_basins(self, estimator: DensityEstimator, monitor: Monitor) -> IntArray:
        # The peaks determine the cluster count, and are much cheaper than medoids under a general metric.
        return _label_density_peaks(estimator, monitor)[0]

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_boolean("join_stalls", self.join_stalls)

    def _set_fitted_attributes(self, table: FloatArray, clusters: ClusterAssignment) -> None:
        self.medoid_indices_ = self._representatives.row_indices[clusters.mode_indices].astype(np.intp)
        self.cluster_centers_ = table[self.medoid_indices_]


def _run_medoid_shift(estimator: DensityEstimator, monitor: Monitor) -> ModeAssignment:
    """Iterate until convergence. The modes of one pass, weighted by basin, are the points of the next."""
    basins: IntArray = np.arange(len(estimator), dtype=np.int32)
    mode_indices = basins
    while True:
        labels, roots = label_trees(estimator.find_weighted_medoids(monitor.create_subrange(0, 0.7)))
        tolerance = FAST_TOLERANCE if len(estimator) > MAX_EXACT_ROW_COUNT else 0
        if len(roots) >= len(estimator) * (1 - tolerance):
            return ModeAssignment(basins, mode_indices)
        basins = labels[basins]
        mode_indices = mode_indices[roots]
        monitor = monitor.create_subrange(0.7, 1)
        estimator = estimator.select_rows(roots, estimator.sum_weights(labels), monitor)


def _label_density_peaks(estimator: DensityEstimator, monitor: Monitor) -> tuple[IntArray, Float64Array]:
    """Return the label of each point's density peak, and the density at each point."""
    density = estimator.compute_density(monitor.create_subrange(0, 0.3))
    denser_filter = create_denser_filter(density)
    parents = estimator.find_neighbors(
        denser_filter, MAX_PEAK_LINK_DISTANCE, monitor.create_subrange(0.3, 0.4)
    )[0]
    children = np.flatnonzero(parents >= 0)
    midpoint_density = estimator.compute_midpoint_density(
        children, parents[children], monitor.create_subrange(0.4, 0.6)
    )
    parents[children[midpoint_density < SAME_PEAK_RATIO * density[children]]] = -1
    tree_labels = label_trees(parents)[0]
    labelings = merge_basins(
        estimator, tree_labels, density, (SAME_PEAK_RATIO,), monitor.create_subrange(0.6, 1)
    )
    return next(labelings), density
