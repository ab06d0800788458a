"""k-medoids (Kaufman and Rousseeuw 1990): the k rows that minimize the total distance to all rows."""

import math
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from segmentation.base.arrays import Float64Array, IntArray
from segmentation.base.bands import NULL_MONITOR, Monitor
from segmentation.base.errors import InputError
from segmentation.points.estimators.base_clusterer import BaseClusterer
from segmentation.points.estimators.kmedoids_alternate import (
    CANDIDATE_COUNT,
    assign_to_medoids,
    run_alternation,
)
from segmentation.points.estimators.kmedoids_initialization import INITIALIZERS
from segmentation.points.estimators.kmedoids_swap import run_fasterpam
from segmentation.points.estimators.metric_spaces import MetricSpace
from segmentation.points.estimators.metrics import MetricTransform
from segmentation.points.estimators.outliers import ReferenceSample, compute_outlier_thresholds
from segmentation.points.estimators.row_operations import sample_row_indices
from segmentation.points.estimators.validation import check_choice, check_integer

METHODS = ("swap", "alternate")
# Tables of up to this many rows are searched without sampling. Time is quadratic in the row count.
MAX_EXACT_ROW_COUNT = 20_000
# Default size of the samples that CLARA searches in larger tables.
CLARA_SAMPLE_SIZE = 4000
# FasterPAM is initialized with its result on a sample of this size, if the table is three times as large.
WARM_START_SAMPLE_SIZE = 1000
# Default samples are enlarged to at least this many rows per cluster.
MIN_ROWS_PER_CLUSTER = 5
# Alternation rounds on all rows after CLARA, which let rows outside the samples become medoids.
REFINEMENT_ROUND_COUNT = 3


class KMedoids(BaseClusterer):
    """Selects `n_clusters` rows as centers, minimizing the total distance to the nearest center.

    Args:
        n_clusters: Number of medoids.
        metric: A name, a function of two rows, or "precomputed", as for `MedoidShift`.
        method: "swap" is FasterPAM, which ends when no single swap lowers the loss. "alternate" alternates
            assignment and medoid updates, and is faster and less accurate.
        init: Initialization of the medoids: "++", "random", "density" or "kmeans".
        sample_size: A table with more rows is searched in samples of this size (CLARA). None searches up
            to 20,000 rows exactly and larger tables in samples of 4,000; fewer for expensive metrics.
        n_draws: Number of CLARA samples.
        max_iter: Maximum number of passes over the rows in one search.
        cluster_all: If False, outliers get the label -1. A medoid is never an outlier.
        outlier_threshold: The outlier score above which a point is an outlier.
        random_state: A seed or a `RandomState`. None uses NumPy's global generator.

    Attributes:
        labels_: (n_samples,) index of each row's nearest medoid.
        medoid_indices_: (n_clusters,) row indices, ascending.
        cluster_centers_: (n_clusters, n_features) those rows of X.
        inertia_: Sum of the distances from all rows to their medoids.
        outlier_scores_: (n_samples,) as for `MeanShift`.
        n_iter_: Number of passes in the last search.
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        metric: str | Callable[[Float64Array, Float64Array], float] = "euclidean",
        method: str = "swap",
        init: str = "++",
        sample_size: int | None = None,
        n_draws: int = 5,
        max_iter: int = 100,
        cluster_all: bool = True,
        outlier_threshold: float = 1.0,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.metric = metric
        self.method = method
        self.init = init
        self.sample_size = sample_size
        self.n_draws = n_draws
        self.max_iter = max_iter
        self.cluster_all = cluster_all
        self.outlier_threshold = outlier_threshold
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: Any = None, *, monitor: Monitor = NULL_MONITOR) -> Self:  # noqa: N803
        """Cluster the rows of `X`.

        Args:
            X: (n_samples, n_features) finite numbers, or (n_samples, n_samples) precomputed distances.
            y: Ignored.
            monitor: Receives progress and is checked for cancellation.
        """
        self._check_parameters()
        rng = self._create_rng()
        table = self._begin_fit(X, monitor)
        if self.n_clusters > len(table):
            raise InputError(f"n_clusters is {self.n_clusters}, but X has only {len(table)} sample(s)")
        self._metric_transform = MetricTransform.from_table(table, self.metric)
        space = self._metric_transform.create_space(table, monitor.create_subrange(0, 0.02))
        if len(space) <= (self.sample_size or space.limit_sample_size(MAX_EXACT_ROW_COUNT)):
            space = space.cache_distances(monitor.create_subrange(0.02, 0.1))
            medoids, pass_count = self._search_medoids(space, rng, monitor.create_subrange(0.1, 0.8))
        else:
            sample_size = self.sample_size or max(
                space.limit_sample_size(CLARA_SAMPLE_SIZE), MIN_ROWS_PER_CLUSTER * self.n_clusters
            )
            medoids, pass_count = self._run_clara(
                space, sample_size, self.n_draws, rng, monitor.create_subrange(0.02, 0.6)
            )
            medoids, _ = run_alternation(
                space, medoids, REFINEMENT_ROUND_COUNT, 4 * CANDIDATE_COUNT, monitor.create_subrange(0.6, 0.8)
            )
        medoids = np.sort(medoids)
        labels, loss = assign_to_medoids(space, medoids, monitor.create_subrange(0.8, 0.85))
        reference_sample = ReferenceSample.from_space(space)
        k_distances = reference_sample.compute_k_distances(space, monitor.create_subrange(0.85, 1))
        self._medoid_space = space.select_rows(medoids).drop_distance_matrix()
        self._reference_sample = reference_sample.drop_distance_matrix()
        self._outlier_thresholds = compute_outlier_thresholds(k_distances, labels, len(medoids))
        self.outlier_scores_ = k_distances / self._outlier_thresholds[labels]
        if not self.cluster_all:
            labels[self.outlier_scores_ > self.outlier_threshold] = -1
            labels[medoids] = np.arange(len(medoids))
        self.medoid_indices_ = medoids
        self.cluster_centers_ = table[medoids]
        self.inertia_ = loss * self._metric_transform.unit
        self.n_iter_ = pass_count
        self.labels_ = labels
        return self

    def predict(self, X: ArrayLike) -> IntArray:  # noqa: N803
        """Return the (n_queries,) nearest medoid of each row. With `cluster_all=False`, outliers get -1.

        Args:
            X: (n_queries, n_features), or (n_queries, n_samples) precomputed distances to the fitted rows.
        """
        table = self._validate_query_table(X)
        space = self._metric_transform.create_space(table)
        labels = space.find_nearest_targets(self._medoid_space, NULL_MONITOR)
        if not self.cluster_all:
            scores = (
                self._reference_sample.compute_k_distances(space, NULL_MONITOR)
                / self._outlier_thresholds[labels]
            )
            is_non_medoid = space.reduce_distances(
                self._medoid_space, lambda distances: distances.min(axis=1) > 0, NULL_MONITOR
            )
            labels[(scores > self.outlier_threshold) & is_non_medoid] = -1
        return labels

    def _check_parameters(self) -> None:
        super()._check_parameters()
        for name in "n_clusters", "n_draws", "max_iter":
            check_integer(name, getattr(self, name))
        check_choice("method", self.method, METHODS)
        check_choice("init", self.init, INITIALIZERS)
        if self.sample_size is not None:
            check_integer("sample_size", self.sample_size, self.n_clusters)

    def _create_rng(self) -> np.random.Generator:
        try:
            return np.random.default_rng(check_random_state(self.random_state).randint(2**31 - 1))
        except ValueError as error:
            raise InputError(f"random_state is invalid: {error}") from None

    def _search_medoids(
        self, space: MetricSpace, rng: np.random.Generator, monitor: Monitor
    ) -> tuple[IntArray, int]:
        """Initialize and optimize the medoids of `space`. Return them and the number of passes."""
        sample_size = max(WARM_START_SAMPLE_SIZE, MIN_ROWS_PER_CLUSTER * self.n_clusters)
        if self.method == "swap" and len(space) >= 3 * sample_size:
            medoids = self._run_clara(space, sample_size, 1, rng, monitor.create_subrange(0, 0.1))[0]
        else:
            medoids = INITIALIZERS[self.init](space, self.n_clusters, rng, monitor.create_subrange(0, 0.1))
        if self.method == "swap":
            return run_fasterpam(space, medoids, self.max_iter, rng, monitor.create_subrange(0.1, 1))
        return run_alternation(space, medoids, self.max_iter, len(space), monitor.create_subrange(0.1, 1))

    def _run_clara(
        self,
        space: MetricSpace,
        sample_size: int,
        sample_count: int,
        rng: np.random.Generator,
        monitor: Monitor,
    ) -> tuple[IntArray, int]:
        """Search samples that include the best medoids so far, and evaluate each result on all rows."""
        best_medoids: IntArray = np.empty(0, np.intp)
        best_loss = math.inf
        pass_count = 0
        for step_monitor in monitor.split_range(sample_count):
            rows = np.union1d(sample_row_indices(len(space), sample_size, rng), best_medoids)
            sample = space.select_rows(rows).cache_distances(step_monitor.create_subrange(0, 0.2))
            sample_medoids, pass_count = self._search_medoids(
                sample, rng, step_monitor.create_subrange(0.2, 0.8)
            )
            loss = assign_to_medoids(space, rows[sample_medoids], step_monitor.create_subrange(0.8, 1))[1]
            if loss < best_loss:
                best_medoids = rows[sample_medoids]
                best_loss = loss
        return best_medoids, pass_count
