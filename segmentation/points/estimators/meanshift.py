"""MeanShift (Comaniciu and Meer 2002): each point moves repeatedly to the weighted mean of its neighbors."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from segmentation.base.arrays import Float64Array, FloatArray, IntArray
from segmentation.base.bands import NULL_MONITOR, Monitor
from segmentation.numerics.union_find import relabel_sequentially
from segmentation.points.estimators.bandwidth_selection import RADIUS_IN_SIGMAS, BandwidthSelection
from segmentation.points.estimators.base_mode_seeker import BaseModeSeeker, ClusterAssignment, ModeAssignment
from segmentation.points.estimators.binning import GridBins
from segmentation.points.estimators.density import (
    DensityEstimator,
    TreeDensityEstimator,
    create_denser_filter,
)
from segmentation.points.estimators.kd_tree import SimdKdTree
from segmentation.points.estimators.kd_tree_queries import (
    EPANECHNIKOV,
    FLAT,
    GAUSSIAN,
    GAUSSIAN_CUTOFF,
    ExcludedKeyRange,
    KernelWindows,
    find_nearest_neighbors,
)
from segmentation.points.estimators.meanshift_iteration import (
    TrajectoryEndpoints,
    link_to_denser_points,
    run_mean_shift,
    trace_trajectories,
)
from segmentation.points.estimators.metric_spaces import CoordinateSpace, MetricSpace
from segmentation.points.estimators.representatives import (
    RepresentativePoints,
    compute_exact_row_limit,
    select_representatives,
)
from segmentation.points.estimators.row_operations import (
    find_group_argmax,
    run_bounded_bands,
    sample_row_indices,
)
from segmentation.points.estimators.validation import check_boolean, check_choice, check_integer

KERNEL_TYPES = {"gaussian": GAUSSIAN, "epanechnikov": EPANECHNIKOV, "flat": FLAT}
# Trajectories in one grid cell of this many sigmas are merged. Larger cells are faster, and misassign
# points near a basin boundary. Binned tables and bandwidth trials are approximate and use the larger size.
EXACT_MERGE_CELL_SIZE = 1 / 128
APPROXIMATE_MERGE_CELL_SIZE = 1 / 4
# With more bins than this, most bins are linked to a denser bin instead of being iterated to convergence.
MAX_TRAJECTORY_COUNT = 10_000
# Cell size of `bin_seeding`, in bandwidths.
SEED_CELL_SIZE = 0.5
# Adaptive bandwidths: above this neighbor rank, the neighbor search runs on a sample.
MAX_NEIGHBOR_COUNT = 128
# Lower bound of `n_neighbors` after it is scaled to a sample of the table.
MIN_NEIGHBOR_COUNT = 20
# Adaptive bandwidths are clipped to within this factor of their median.
MAX_BANDWIDTH_RATIO = 100
# Used if every point has `n_neighbors` duplicates. Any sigma that separates distinct points is valid.
DUPLICATES_SIGMA = 1e-6
# A point's weight is divided by its bandwidth to the power of feature_count + 2, limited to this. With
# higher exponents, the few narrowest kernels would dominate.
MAX_WEIGHT_EXPONENT = 4


@dataclass(frozen=True, eq=False)
class MeanShiftModes(ModeAssignment):
    """The basins, and the state that `predict` and `paths` need.

    Attributes:
        windows: The fitted density.
        endpoints: The endpoint of each representative's trajectory.
    """

    windows: KernelWindows
    endpoints: TrajectoryEndpoints


class MeanShift(BaseModeSeeker[MeanShiftModes]):
    """Clusters the points that converge to the same mode of the kernel density estimate.

    Args:
        bandwidth: The Gaussian's standard deviation, or the radius of the other kernels, in the units of
            X. Higher values give fewer clusters. A float, one float per feature, or a rule: "stable"
            (also None), "quantile", "median", "silverman", "likelihood" or "silhouette".
        kernel: "gaussian", "epanechnikov" or "flat". A neighbor at d bandwidths has weight exp(-d²/2),
            1 - d² or 1; the last two are 0 beyond d = 1.
        n_neighbors: If set, each point has its own bandwidth, from the distance to the neighbor of this
            rank. `bandwidth` then sets only the relative scales of the features.
        bin_seeding: Start one trajectory per grid cell, and one per point only near basin boundaries.
        merge_valleys: Merge clusters that a shallow density valley separates, which recovers curved shapes.
        valley_ratio: Minimum saddle density for a merge, as a fraction of the lower peak's, in (0, 1].
            Higher values give more clusters. None selects the ratio with the most stable clustering.
        cluster_all: If False, outliers get the label -1.
        outlier_threshold: The outlier score above which a point is an outlier.
        quantile: For the "quantile" rule, the fraction of the points in a median window, in (0, 1].
        max_iter: Maximum number of steps per trajectory.

    Attributes:
        labels_: (n_samples,) cluster of each row, numbered from 0 by decreasing size.
        cluster_centers_: (n_clusters, n_features) the densest mode of each cluster.
        bandwidth_: The bandwidth used; with `n_neighbors`, the median bandwidth.
        valley_ratio_: The ratio used, with `merge_valleys`.
        outlier_scores_: (n_samples,) above 1 where a point is unusually far from its neighbors.
        n_iter_: Number of steps of the longest trajectory.
    """

    def __init__(
        self,
        bandwidth: ArrayLike | str | None = None,
        *,
        kernel: str = "gaussian",
        n_neighbors: int | None = None,
        bin_seeding: bool = False,
        merge_valleys: bool = False,
        valley_ratio: float | None = None,
        cluster_all: bool = True,
        outlier_threshold: float = 1.0,
        quantile: float = 0.15,
        max_iter: int = 300,
    ) -> None:
        self.bandwidth = bandwidth
        self.kernel = kernel
        self.n_neighbors = n_neighbors
        self.bin_seeding = bin_seeding
        self.merge_valleys = merge_valleys
        self.valley_ratio = valley_ratio
        self.cluster_all = cluster_all
        self.outlier_threshold = outlier_threshold
        self.quantile = quantile
        self.max_iter = max_iter

    def paths(self, X: ArrayLike, *, monitor: Monitor = NULL_MONITOR) -> list[Float64Array]:  # noqa: N803
        """Return the (n_positions, n_features) trajectory from each row to its mode, in the units of X.

        Args:
            X: (n_queries, n_features) start points.
            monitor: Receives progress and is checked for cancellation.
        """
        table = self._validate_query_table(X)
        space = self._metric_transform.create_space(table)
        assert isinstance(space, CoordinateSpace)
        trajectories = trace_trajectories(
            self._modes.windows, space.points / self._sigma, self.max_iter, monitor
        )
        # Each path starts with the input row itself, which avoids the rounding error of the round trip.
        return [
            np.vstack([row, self._metric_transform.inverse_transform(trajectory[1:] * self._sigma)])
            for row, trajectory in zip(table, trajectories, strict=True)
        ]

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_choice("kernel", self.kernel, KERNEL_TYPES)
        check_boolean("bin_seeding", self.bin_seeding)
        check_integer("max_iter", self.max_iter)
        if self.n_neighbors is not None:
            check_integer("n_neighbors", self.n_neighbors)

    @property
    def _bandwidth_in_sigmas(self) -> float:
        return 1.0 if self.kernel == "gaussian" else RADIUS_IN_SIGMAS

    def _select_bandwidth(self, space: MetricSpace, monitor: Monitor) -> BandwidthSelection:
        if self.n_neighbors is None:
            return super()._select_bandwidth(space, monitor)
        assert isinstance(space, CoordinateSpace)
        sample = space.points[sample_row_indices(len(space), compute_exact_row_limit(space))]
        fraction = max(self.n_neighbors / len(space), min(self.n_neighbors, MIN_NEIGHBOR_COUNT) / len(sample))
        radii = _compute_neighbor_radii(sample, fraction, monitor)
        self._neighbor_radii = radii
        if not radii.any():
            return BandwidthSelection(DUPLICATES_SIGMA)
        return BandwidthSelection(float(np.median(radii[radii > 0])) / RADIUS_IN_SIGMAS)

    def _select_representatives(self, space: MetricSpace, monitor: Monitor) -> RepresentativePoints:
        uses_gaussian = self.kernel == "gaussian" or self.merge_valleys
        cutoff = GAUSSIAN_CUTOFF / self._bandwidth_in_sigmas if uses_gaussian else 1
        bandwidth = self._sigma * self._bandwidth_in_sigmas
        return select_representatives(
            space, bandwidth, cutoff, monitor, allow_binning=self.n_neighbors is None
        )

    def _find_modes(
        self, estimator: DensityEstimator, representatives: RepresentativePoints | None, monitor: Monitor
    ) -> MeanShiftModes:
        assert isinstance(estimator, TreeDensityEstimator)
        points = estimator.points
        weights = estimator.weights
        relative_bandwidths = np.ones(len(points))
        if self.n_neighbors is not None and representatives is not None:
            radii = self._neighbor_radii
            if representatives.cell_size is not None:
                radii = radii[representatives.row_indices]
            relative_bandwidths = np.where(radii > 0, radii / RADIUS_IN_SIGMAS / self._sigma, 1)
            relative_bandwidths = np.clip(relative_bandwidths, 1 / MAX_BANDWIDTH_RATIO, MAX_BANDWIDTH_RATIO)
            weights = weights / relative_bandwidths ** min(points.shape[1] + 2, MAX_WEIGHT_EXPONENT)
        bandwidths = relative_bandwidths * self._bandwidth_in_sigmas
        windows = KernelWindows.from_tree(estimator.tree, weights, KERNEL_TYPES[self.kernel], bandwidths)
        cell_size = None if representatives is None else (representatives.cell_size or 0) / self._sigma
        merge_cell_size = EXACT_MERGE_CELL_SIZE if cell_size == 0 else APPROXIMATE_MERGE_CELL_SIZE
        merge_cell_size *= float(relative_bandwidths.min())

        def find_endpoints(start_points: Float64Array, step_monitor: Monitor) -> TrajectoryEndpoints:
            return run_mean_shift(windows, start_points, merge_cell_size, self.max_iter, step_monitor)

        if cell_size and len(points) > MAX_TRAJECTORY_COUNT:
            tree_labels, roots = link_to_denser_points(
                windows, points, cell_size, monitor.create_subrange(0, 0.6)
            )
            endpoints = find_endpoints(points[roots], monitor.create_subrange(0.6, 0.9)).select_starts(
                tree_labels
            )
        elif self.bin_seeding and representatives is not None:
            endpoints = _run_from_bin_seeds(
                estimator, bandwidths, find_endpoints, monitor.create_subrange(0, 0.9)
            )
        else:
            endpoints = find_endpoints(points, monitor.create_subrange(0, 0.9))
        basins = _label_basins(estimator, bandwidths, endpoints, monitor.create_subrange(0.9, 0.9))
        mode_indices = find_group_argmax(basins, endpoints.density[endpoints.endpoint_indices])
        return MeanShiftModes(basins, mode_indices, windows, endpoints)

    def _find_basin_members(self, points: Float64Array) -> IntArray:
        fitted_endpoints = self._modes.endpoints
        query_endpoints = run_mean_shift(self._modes.windows, points, 0, self.max_iter, NULL_MONITOR)
        used_indices, member_indices = np.unique(fitted_endpoints.endpoint_indices, return_index=True)
        tree = SimdKdTree.from_points(fitted_endpoints.points[used_indices], NULL_MONITOR)
        nearest_indices = find_nearest_neighbors(tree, query_endpoints.points, NULL_MONITOR)[0]
        return member_indices[nearest_indices[query_endpoints.endpoint_indices]]

    def _set_fitted_attributes(self, table: FloatArray, clusters: ClusterAssignment) -> None:
        endpoints = self._modes.endpoints
        modes = endpoints.points[endpoints.endpoint_indices[clusters.mode_indices]]
        self.cluster_centers_ = self._metric_transform.inverse_transform(modes * self._sigma)
        self.n_iter_ = endpoints.step_count


def _run_from_bin_seeds(
    estimator: TreeDensityEstimator,
    bandwidths: Float64Array,
    find_endpoints: Callable[[Float64Array, Monitor], TrajectoryEndpoints],
    monitor: Monitor,
) -> TrajectoryEndpoints:
    """Return each point's endpoint, using one trajectory per cell except near basin boundaries."""
    cell_size = SEED_CELL_SIZE * float(np.median(bandwidths))
    halfway_monitor = monitor.create_subrange(0.5, 0.5)
    bins = GridBins.from_points(estimator.points, cell_size, monitor.create_subrange(0, 0))
    seeds = bins.compute_centroids(estimator.points, estimator.weights)[0]
    seed_endpoints = find_endpoints(seeds, monitor.create_subrange(0, 0.5))
    basins = _label_basins(estimator, bandwidths, seed_endpoints, halfway_monitor)
    # A basin boundary may cross a cell that is adjacent to another basin, so its points are iterated.
    seed_tree = SimdKdTree.from_points(seeds, halfway_monitor)
    same_basin = ExcludedKeyRange(basins, basins, basins)
    external_neighbors = find_nearest_neighbors(
        seed_tree, seeds, halfway_monitor, same_basin, 1.5 * cell_size
    )[0]
    boundary_indices = np.flatnonzero(external_neighbors[bins.bin_indices] >= 0)
    endpoints = seed_endpoints.select_starts(bins.bin_indices)
    if not len(boundary_indices):
        return endpoints
    boundary_endpoints = find_endpoints(estimator.points[boundary_indices], monitor.create_subrange(0.5, 1))
    return endpoints.replace_endpoints(boundary_indices, boundary_endpoints)


def _label_basins(
    estimator: TreeDensityEstimator,
    bandwidths: Float64Array,
    endpoints: TrajectoryEndpoints,
    monitor: Monitor,
) -> IntArray:
    """Return each start point's basin, by non-maximum suppression of the endpoints within a bandwidth."""
    all_radii = np.full(len(endpoints.points), bandwidths[0])
    if np.ptp(bandwidths):
        all_radii = bandwidths[find_nearest_neighbors(estimator.tree, endpoints.points, monitor)[0]]
    mode_by_endpoint = np.arange(len(all_radii))
    remaining = np.arange(len(all_radii))
    while len(remaining):
        points = endpoints.points[remaining]
        radii = all_radii[remaining]
        tree = SimdKdTree.from_points(points, monitor)
        denser_filter = create_denser_filter(endpoints.density[remaining])
        is_mode = find_nearest_neighbors(tree, points, monitor, denser_filter, radii.max())[1] > radii
        zeros = np.zeros(len(remaining), np.int32)
        mode_filter = ExcludedKeyRange(is_mode.astype(np.int32), zeros, zeros)
        nearest_modes, distances = find_nearest_neighbors(tree, points, monitor, mode_filter, radii.max())
        is_assigned = distances <= radii
        mode_by_endpoint[remaining[is_assigned]] = remaining[nearest_modes[is_assigned]]
        remaining = remaining[~is_assigned & ~is_mode]
    return relabel_sequentially(mode_by_endpoint[endpoints.endpoint_indices].astype(np.int32))


def _compute_neighbor_radii(points: Float64Array, fraction: float, monitor: Monitor) -> Float64Array:
    """Return, for each point, the radius that contains `fraction` of the other points."""
    reference_points = points[sample_row_indices(len(points), math.ceil(MAX_NEIGHBOR_COUNT / fraction))]
    rank = min(max(round(fraction * len(reference_points)), 1), len(reference_points) - 1)
    tree = KDTree(reference_points)

    def query_rows(first_row: int, stop_row: int) -> Float64Array:
        return np.asarray(tree.query(points[first_row:stop_row], [rank + 1])[0][:, 0])

    row_cost = 500 * rank + min(len(reference_points), 2 ** min(points.shape[1] + 4, 20)) * points.shape[1]
    return np.concatenate(run_bounded_bands(query_rows, len(points), row_cost=row_cost, monitor=monitor))
