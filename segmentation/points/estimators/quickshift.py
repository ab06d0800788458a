"""QuickShift (Vedaldi and Soatto 2008): each point links to its nearest denser neighbor."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from segmentation.base.arrays import Float64Array, FloatArray, IntArray
from segmentation.base.bands import NULL_MONITOR, Monitor
from segmentation.points.estimators.base_mode_seeker import BaseModeSeeker, ClusterAssignment, ModeAssignment
from segmentation.points.estimators.density import (
    DensityEstimator,
    TreeDensityEstimator,
    create_denser_filter,
    label_trees,
)
from segmentation.points.estimators.kd_tree_queries import find_nearest_neighbors
from segmentation.points.estimators.representatives import RepresentativePoints
from segmentation.points.estimators.validation import check_choice, check_positive_number

PARENT_RULES = ("nearest", "distance/density")
# Search radius of the "distance/density" rule, in bandwidths. Without a limit, a point in a sparse tail
# would link directly to the global density maximum.
RATIO_SEARCH_RADIUS = 2.0
# Keeps a link of exactly `max_distance` despite rounding error.
MAX_DISTANCE_MARGIN = 1 + 1e-6


@dataclass(frozen=True, eq=False)
class QuickShiftForest(ModeAssignment):
    """The basins after a cut, and the uncut tree.

    Attributes:
        parents: (point_count,) parent of each point before the cut; -1 for the densest point.
        link_lengths: (point_count,) distance to the parent in bandwidths; infinity for the densest point.
    """

    parents: IntArray
    link_lengths: Float64Array


class QuickShift(BaseModeSeeker[QuickShiftForest]):
    """Links every point to a denser one, and cuts the links that exceed `max_distance`.

    Args:
        bandwidth: The Gaussian's standard deviation in the units of X, or a rule, as for `MeanShift`.
        max_distance: Maximum link length, in bandwidths. Higher values give fewer clusters.
        parent: "nearest" selects the nearest denser point. "distance/density" selects, among the denser
            points within two bandwidths, the one with the lowest ratio of distance to density.
        merge_valleys: Merge clusters that a shallow density valley separates.
        valley_ratio: Minimum saddle density for a merge, as for `MeanShift`.
        cluster_all: If False, outliers get the label -1.
        outlier_threshold: The outlier score above which a point is an outlier.
        quantile: For the "quantile" rule, the fraction of the points in a median window, in (0, 1].

    Attributes:
        labels_, bandwidth_, valley_ratio_, outlier_scores_: As for `MeanShift`.
        cluster_centers_: (n_clusters, n_features) the row at the root of each cluster.
        parents_: (n_samples,) parent of each row after the cut. A root is its own parent.
        link_lengths_: (n_samples,) length of each row's link before the cut, in bandwidths; infinity for
            the densest row.
    """

    def __init__(
        self,
        bandwidth: ArrayLike | str | None = None,
        *,
        max_distance: float = 2.5,
        parent: str = "nearest",
        merge_valleys: bool = False,
        valley_ratio: float | None = None,
        cluster_all: bool = True,
        outlier_threshold: float = 1.0,
        quantile: float = 0.15,
    ) -> None:
        self.bandwidth = bandwidth
        self.max_distance = max_distance
        self.parent = parent
        self.merge_valleys = merge_valleys
        self.valley_ratio = valley_ratio
        self.cluster_all = cluster_all
        self.outlier_threshold = outlier_threshold
        self.quantile = quantile

    def cut(self, max_distance: float, *, monitor: Monitor = NULL_MONITOR) -> IntArray:
        """Return the (n_samples,) labels for another link limit, without changing the estimator.

        Args:
            max_distance: Maximum link length, in fitted bandwidths; at least 0.
            monitor: Receives progress and is checked for cancellation.
        """
        check_is_fitted(self)
        check_positive_number("max_distance", max_distance, allow_zero=True)
        forest = _cut_links(self._modes.parents, self._modes.link_lengths, max_distance)
        return self._build_clusters(self._tree_density_estimator, forest, self.valley_ratio_, monitor).labels

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_positive_number("max_distance", self.max_distance, allow_zero=True)
        check_choice("parent", self.parent, PARENT_RULES)

    def _find_modes(
        self, estimator: DensityEstimator, representatives: RepresentativePoints | None, monitor: Monitor
    ) -> QuickShiftForest:
        assert isinstance(estimator, TreeDensityEstimator)
        points = estimator.points
        density = estimator.compute_density(monitor.create_subrange(0, 0.6))
        denser_filter = create_denser_filter(density)
        parents = estimator.find_neighbors(denser_filter, math.inf, monitor.create_subrange(0.6, 0.8))[0]
        if self.parent != "nearest":
            ratio_parents, _ = find_nearest_neighbors(
                estimator.tree,
                points,
                monitor.create_subrange(0.8, 1),
                denser_filter,
                RATIO_SEARCH_RADIUS,
                density,
            )
            parents = np.where(ratio_parents < 0, parents, ratio_parents)
        link_lengths = np.where(parents < 0, math.inf, np.linalg.norm(points - points[parents], axis=1))
        return _cut_links(parents, link_lengths, self.max_distance)

    def _set_fitted_attributes(self, table: FloatArray, clusters: ClusterAssignment) -> None:
        rows = self._representatives.row_indices
        forest = self._modes
        self.cluster_centers_ = table[rows[clusters.mode_indices]]
        # Every other row links to the row of its representative, with length 0, so that link is never cut.
        self.parents_ = rows[self._representatives.assignments].astype(np.intp)
        self.parents_[rows] = rows[forest.parents]
        self.parents_[rows[forest.mode_indices]] = rows[forest.mode_indices]
        self.link_lengths_ = np.zeros(len(table))
        self.link_lengths_[rows] = forest.link_lengths


def _cut_links(parents: IntArray, link_lengths: Float64Array, max_distance: float) -> QuickShiftForest:
    basins, roots = label_trees(np.where(link_lengths <= max_distance * MAX_DISTANCE_MARGIN, parents, -1))
    return QuickShiftForest(basins, roots, parents, link_lengths)
