"""The base class of the three mode-seeking estimators. Subclasses implement only the mode search."""

import math
from dataclasses import dataclass, replace
from typing import Any, Generic, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from segmentation.base.arrays import Float64Array, FloatArray, IntArray
from segmentation.base.bands import NULL_MONITOR, Monitor
from segmentation.base.errors import InputError
from segmentation.points.estimators.bandwidth_selection import (
    BANDWIDTH_RULES,
    BandwidthSelection,
    select_bandwidth,
)
from segmentation.points.estimators.base_clusterer import BaseClusterer
from segmentation.points.estimators.density import (
    DensityEstimator,
    TreeDensityEstimator,
    create_density_estimator,
)
from segmentation.points.estimators.kd_tree_queries import GAUSSIAN_CUTOFF, find_nearest_neighbors
from segmentation.points.estimators.metric_spaces import CoordinateSpace, MetricSpace
from segmentation.points.estimators.metrics import MetricTransform, is_precomputed
from segmentation.points.estimators.outliers import ReferenceSample, compute_outlier_thresholds
from segmentation.points.estimators.representatives import (
    RepresentativePoints,
    compute_exact_row_limit,
    select_representatives,
)
from segmentation.points.estimators.row_operations import find_group_argmax
from segmentation.points.estimators.validation import check_boolean, check_choice, check_positive_number
from segmentation.points.estimators.valley_merging import (
    NO_VALLEY_RATIO,
    VALLEY_RATIOS,
    build_ratio_schedule,
    merge_basins,
    merge_small_clusters,
    select_stable_ratio,
)

# Sigma is clipped to within this factor of the data's spread, so that scaled coordinates are finite.
MAX_SIGMA_RATIO = 1e30


@dataclass(frozen=True, eq=False)
class ModeAssignment:
    """The basins of attraction that a mode search finds among the points of a density estimator.

    Attributes:
        basins: (point_count,) basin of each point, numbered from 0.
        mode_indices: (basin_count,) index of a point that is, or converges to, each basin's mode.
    """

    basins: IntArray
    mode_indices: IntArray

    def regroup_basins(self, labels: IntArray, density: Float64Array) -> "ModeAssignment":
        """Return merged basins. Each takes the mode of the basin that contains its densest point.

        Args:
            labels: (point_count,) merged basin of each point, consecutive from 0.
            density: (point_count,) density at each point.
        """
        return ModeAssignment(labels, self.mode_indices[self.basins[find_group_argmax(labels, density)]])


@dataclass(frozen=True, eq=False)
class ClusterAssignment:
    """The final clusters, after merging and outlier removal.

    Attributes:
        labels: (row_count,) cluster of each table row; -1 for an outlier.
        outlier_scores: (row_count,).
        mode_indices: (cluster_count,) index of the representative for each cluster's mode.
        representative_labels: (representative_count,) cluster; -1 if that contained only outliers.
        representative_thresholds: (representative_count,) outlier threshold of the cluster.
        valley_ratio: The ratio that was used for merging, if any.
    """

    labels: IntArray
    outlier_scores: Float64Array
    mode_indices: IntArray
    representative_labels: IntArray
    representative_thresholds: Float64Array
    valley_ratio: float | None


ModesT = TypeVar("ModesT", bound=ModeAssignment)


class BaseModeSeeker(BaseClusterer, Generic[ModesT]):
    """Bandwidth selection, table reduction, basin merging and outlier scoring around `_find_modes`.

    Density estimators work in units of sigma, which is the bandwidth divided by `_bandwidth_in_sigmas`.
    """

    bandwidth: Any
    quantile: float
    merge_valleys: bool
    valley_ratio: float | None

    def fit(self, X: ArrayLike, y: Any = None, *, monitor: Monitor = NULL_MONITOR) -> Self:  # noqa: N803
        """Cluster the rows of `X`.

        Args:
            X: (n_samples, n_features) finite numbers, or (n_samples, n_samples) precomputed distances.
            y: Ignored.
            monitor: Receives progress and is checked for cancellation.
        """
        self._check_parameters()
        table = self._begin_fit(X, monitor)
        feature_scales = self._validate_bandwidth(table.shape[1])
        self._metric_transform = MetricTransform.from_table(table, self._metric, feature_scales)
        space = self._metric_transform.create_space(table, monitor.create_subrange(0, 0.02))
        if len(space) <= compute_exact_row_limit(space):
            space = space.cache_distances(monitor.create_subrange(0.02, 0.05))
        selection = self._select_bandwidth(space, monitor.create_subrange(0.05, 0.2))
        ratio = self.valley_ratio
        if self.merge_valleys and ratio is None:
            ratio = self._select_valley_ratio(space, selection, monitor.create_subrange(0.2, 0.25))
        self._sigma = selection.sigma
        representatives = self._select_representatives(space, monitor.create_subrange(0.25, 0.3))
        estimator = create_density_estimator(
            representatives.space, representatives.weights, self._sigma, monitor.create_subrange(0.3, 0.35)
        )
        self._modes = self._find_modes(estimator, representatives, monitor.create_subrange(0.35, 0.8))
        reference_sample = ReferenceSample.from_space(space)
        # All rows of a bin share the k-distance of its centroid.
        scored_space = space if representatives.cell_size is None else representatives.space
        self._k_distances = reference_sample.compute_k_distances(
            scored_space, monitor.create_subrange(0.8, 0.9)
        )
        self._reference_sample = reference_sample.drop_distance_matrix()
        self._representatives = replace(representatives, space=representatives.space.drop_distance_matrix())
        clusters = self._build_clusters(estimator, self._modes, ratio, monitor.create_subrange(0.9, 1))
        monitor.report_progress(1)
        self._clusters = clusters
        self._density_estimator = estimator if isinstance(estimator, TreeDensityEstimator) else None
        self.bandwidth_ = (
            self._sigma * self._bandwidth_in_sigmas * self._metric_transform.unit * feature_scales
        )
        self.outlier_scores_ = clusters.outlier_scores
        self.valley_ratio_ = clusters.valley_ratio
        self._set_fitted_attributes(table, clusters)
        self.labels_ = clusters.labels
        return self

    def predict(self, X: ArrayLike) -> IntArray:  # noqa: N803
        """Return the (n_queries,) cluster of each row. With `cluster_all=False`, outliers get -1.

        Args:
            X: (n_queries, n_features), or (n_queries, n_samples) precomputed distances to the fitted rows.
        """
        table = self._validate_query_table(X)
        space = self._metric_transform.create_space(table)
        assignments = self._representatives.assign_points(space, NULL_MONITOR)
        unassigned_rows = np.flatnonzero(assignments < 0)
        if len(unassigned_rows) and isinstance(space, CoordinateSpace):
            assignments[unassigned_rows] = self._find_basin_members(
                space.points[unassigned_rows] / self._sigma
            )
        labels = self._clusters.representative_labels[assignments]
        if not self.cluster_all:
            k_distances = self._k_distances[assignments]
            rows = np.arange(len(space)) if self._representatives.cell_size is None else unassigned_rows
            if len(rows):
                k_distances[rows] = self._reference_sample.compute_k_distances(
                    space.select_rows(rows), NULL_MONITOR
                )
            labels[
                k_distances / self._clusters.representative_thresholds[assignments] > self.outlier_threshold
            ] = -1
        return labels

    def _find_modes(
        self, estimator: DensityEstimator, representatives: RepresentativePoints | None, monitor: Monitor
    ) -> ModesT:
        """Run the mode search. `representatives` is None in a trial of bandwidth selection."""
        raise NotImplementedError

    def _find_trial_basins(self, estimator: DensityEstimator, monitor: Monitor) -> IntArray:
        """Return the basins by which bandwidth selection evaluates a trial."""
        return self._find_modes(estimator, None, monitor).basins

    def _set_fitted_attributes(self, table: FloatArray, clusters: ClusterAssignment) -> None:
        """Set the fitted attributes that are specific to the subclass."""
        raise NotImplementedError

    @property
    def _bandwidth_in_sigmas(self) -> float:
        return 1.0

    @property
    def _tree_density_estimator(self) -> TreeDensityEstimator:
        assert self._density_estimator is not None
        return self._density_estimator

    def _find_basin_members(self, points: Float64Array) -> IntArray:
        """Return, for each query point in sigmas, the index of a representative in the same basin."""
        return find_nearest_neighbors(self._tree_density_estimator.tree, points, NULL_MONITOR)[0]

    def _select_representatives(self, space: MetricSpace, monitor: Monitor) -> RepresentativePoints:
        return select_representatives(space, self._sigma, GAUSSIAN_CUTOFF, monitor, allow_binning=True)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_boolean("merge_valleys", self.merge_valleys)
        if self.valley_ratio is not None:
            check_positive_number("valley_ratio", self.valley_ratio, 1)
        check_positive_number("quantile", self.quantile, 1)

    @property
    def _bandwidth_rule(self) -> str | None:
        if self.bandwidth is None:
            return BANDWIDTH_RULES[0]
        return self.bandwidth if isinstance(self.bandwidth, str) else None

    def _validate_bandwidth(self, feature_count: int) -> Float64Array | float:
        """Check `bandwidth`, and return the feature scales: the per-feature bandwidths, or else 1."""
        if self._bandwidth_rule is not None:
            check_choice("bandwidth, if it is not a number,", self._bandwidth_rule, BANDWIDTH_RULES)
            return 1.0
        try:
            bandwidths = np.asarray(self.bandwidth)
        except ValueError:
            bandwidths = np.array(None)
        if bandwidths.dtype.kind not in "iuf" or not np.all((bandwidths > 0) & (bandwidths < math.inf)):
            raise InputError(f"bandwidth must be finite and above 0, got {self.bandwidth!r}")
        if bandwidths.ndim == 0:
            return 1.0
        if is_precomputed(self._metric):
            raise InputError(
                f"with metric='precomputed', bandwidth must be a scalar, got shape {bandwidths.shape}"
            )
        if bandwidths.shape != (feature_count,):
            raise InputError(
                f"bandwidth must have one value for each of the {feature_count} features of X, "
                f"got shape {bandwidths.shape}"
            )
        return bandwidths.astype(np.float64)

    def _select_bandwidth(self, space: MetricSpace, monitor: Monitor) -> BandwidthSelection:
        if (rule := self._bandwidth_rule) is not None:
            return select_bandwidth(
                space, rule, self.quantile, self._run_trial, self._run_fallback_trial, monitor
            )
        bandwidth = 1.0 if np.ndim(self.bandwidth) else float(self.bandwidth)
        sigma = bandwidth / self._metric_transform.unit / self._bandwidth_in_sigmas
        return BandwidthSelection(min(max(sigma, 1 / MAX_SIGMA_RATIO), MAX_SIGMA_RATIO))

    def _select_valley_ratio(
        self, space: MetricSpace, selection: BandwidthSelection, monitor: Monitor
    ) -> float | None:
        """Return the ratio of the stable rule, so that a bandwidth gives one result however it was set."""
        if self._bandwidth_rule != "stable":
            selection = select_bandwidth(
                space, "stable", self.quantile, self._run_trial, self._run_fallback_trial, monitor
            )
        if selection.is_overlapping:
            return NO_VALLEY_RATIO
        return None if selection.ratio_index is None else VALLEY_RATIOS[selection.ratio_index]

    def _cluster_sample(
        self, sample: MetricSpace, sigma: float, monitor: Monitor
    ) -> tuple[DensityEstimator, IntArray]:
        estimator = create_density_estimator(
            sample, np.ones(len(sample)), sigma, monitor.create_subrange(0, 0.2)
        )
        return estimator, self._find_trial_basins(estimator, monitor.create_subrange(0.2, 1))

    def _run_trial(self, sample: MetricSpace, sigma: float, monitor: Monitor) -> list[IntArray]:
        """Return one labeling, or one per valley ratio if the ratio is also being selected."""
        estimator, basins = self._cluster_sample(sample, sigma, monitor.create_subrange(0, 0.5))
        if not self.merge_valleys:
            return [basins]
        density = estimator.compute_density(monitor.create_subrange(0.5, 0.6))
        ratios = build_ratio_schedule(self.valley_ratio)
        labelings = list(merge_basins(estimator, basins, density, ratios, monitor.create_subrange(0.6, 1)))
        return labelings if self.valley_ratio is None else labelings[-1:]

    def _run_fallback_trial(self, sample: MetricSpace, sigma: float, monitor: Monitor) -> list[IntArray]:
        """Return one labeling with small clusters merged. Valleys merge only if `valley_ratio` is set."""
        estimator, labels = self._cluster_sample(sample, sigma, monitor.create_subrange(0, 0.5))
        if self.merge_valleys:
            density = estimator.compute_density(monitor.create_subrange(0.5, 0.6))
            ratios = build_ratio_schedule(self.valley_ratio or NO_VALLEY_RATIO)
            *_, labels = merge_basins(estimator, labels, density, ratios, monitor.create_subrange(0.6, 0.9))
        target_clusters = merge_small_clusters(estimator, labels, monitor.create_subrange(0.9, 1))
        return [np.unique(target_clusters, return_inverse=True)[1].astype(np.int32)[labels]]

    def _merge_modes(
        self, estimator: DensityEstimator, modes: ModeAssignment, ratio: float | None, monitor: Monitor
    ) -> tuple[ModeAssignment, float]:
        """Return the merged basins and the ratio used, which is the most stable one if `ratio` is None."""
        density = estimator.compute_density(monitor.create_subrange(0, 0.3))
        ratios = build_ratio_schedule(ratio)
        labelings = list(
            merge_basins(estimator, modes.basins, density, ratios, monitor.create_subrange(0.3, 1))
        )
        ratio = ratio or select_stable_ratio(labelings, estimator.weights)
        return modes.regroup_basins(labelings[ratios.index(ratio)], density), ratio

    def _build_clusters(
        self, estimator: DensityEstimator, modes: ModeAssignment, ratio: float | None, monitor: Monitor
    ) -> ClusterAssignment:
        """Merge basins according to the parameters, and number the clusters by decreasing size."""
        if self.merge_valleys:
            modes, ratio = self._merge_modes(estimator, modes, ratio, monitor.create_subrange(0, 0.9))
        if self.merge_valleys or self._bandwidth_rule is not None:
            target_basins = merge_small_clusters(estimator, modes.basins, monitor.create_subrange(0.9, 1))
            modes = ModeAssignment(target_basins[modes.basins], modes.mode_indices)
        assignments = self._representatives.assignments
        row_basins = modes.basins[assignments]
        basin_count = len(modes.mode_indices)
        k_distances = (
            self._k_distances if self._representatives.cell_size is None else self._k_distances[assignments]
        )
        thresholds = compute_outlier_thresholds(k_distances, row_basins, basin_count)
        outlier_scores = k_distances / thresholds[row_basins]
        is_inlier = self.cluster_all | (outlier_scores <= self.outlier_threshold)
        sizes = np.bincount(row_basins[is_inlier], minlength=basin_count)
        basins_by_size = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
        label_by_basin = np.full(len(sizes), -1)
        label_by_basin[basins_by_size] = np.arange(len(basins_by_size))
        return ClusterAssignment(
            labels=np.where(is_inlier, label_by_basin[row_basins], -1),
            outlier_scores=outlier_scores,
            mode_indices=modes.mode_indices[basins_by_size],
            representative_labels=label_by_basin[modes.basins],
            representative_thresholds=thresholds[modes.basins],
            valley_ratio=ratio,
        )
