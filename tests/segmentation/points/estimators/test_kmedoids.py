"""KMedoids: its algorithms compared with brute force, its metrics, and CLARA."""

import itertools
import math
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score, pairwise_distances

from segmentation.points import KMedoids
from segmentation.points.estimators.kmedoids import METHODS
from segmentation.points.estimators.kmedoids_initialization import INITIALIZERS

POINTS, TRUE_LABELS = make_blobs(300, centers=9 * np.eye(4), random_state=0)
# Integers in a small range make duplicates and ties frequent.
INTEGER_TABLES = st.builds(
    lambda seed, row_count, value_count: np.random.default_rng(seed).integers(
        value_count, size=(row_count, 2)
    ),
    st.integers(0, 99),
    st.integers(6, 80),
    st.sampled_from([1, 3, 1000]),
)


@given(INTEGER_TABLES, st.integers(1, 6), st.sampled_from(["euclidean", "cityblock"]))
def test_swap_reaches_local_optimum(table, cluster_count, metric):
    model = KMedoids(cluster_count, metric=metric).fit(table)
    distances = cdist(table, table, metric)
    for removed_cluster in range(cluster_count):
        remaining_medoids = np.delete(model.medoid_indices_, removed_cluster)
        min_distances = distances[remaining_medoids].min(axis=0, initial=np.inf)
        assert np.minimum(distances, min_distances).sum(axis=1).min() >= model.inertia_ * (1 - 1e-5)


@given(INTEGER_TABLES, st.integers(1, 6))
def test_alternate_converges_to_cluster_medoids(table, cluster_count):
    model = KMedoids(cluster_count, method="alternate").fit(table)
    distances = cdist(table, table)
    for cluster, medoid in enumerate(model.medoid_indices_):
        is_member = model.labels_ == cluster
        losses = distances[:, is_member].sum(axis=1)
        assert losses[medoid] == pytest.approx(losses[is_member].min(), rel=1e-5)


@given(
    INTEGER_TABLES,
    st.integers(1, 6),
    st.sampled_from(METHODS),
    st.sampled_from(list(INITIALIZERS)),
    st.booleans(),
)
def test_fit_leaves_no_cluster_empty(table, cluster_count, method, init, use_clara):
    options = {"method": method, "init": init, "sample_size": cluster_count if use_clara else None}
    model = KMedoids(cluster_count, cluster_all=False, **options).fit(table)
    assert list(model.labels_[model.medoid_indices_]) == list(range(cluster_count))


def test_swap_finds_global_optimum_of_small_problem():
    table = np.random.default_rng(0).random((22, 2))
    distances = cdist(table, table)
    min_loss = min(distances[list(rows)].min(axis=0).sum() for rows in itertools.combinations(range(22), 4))
    assert KMedoids(4).fit(table).inertia_ == pytest.approx(min_loss)


@pytest.mark.parametrize("init", ["++", "density", "kmeans"])
@pytest.mark.parametrize("metric", ["euclidean", "precomputed"])
def test_initialization_selects_one_medoid_per_blob(init, metric):
    table = cdist(POINTS, POINTS) if metric == "precomputed" else POINTS
    labels = KMedoids(4, method="alternate", init=init, metric=metric, max_iter=1).fit_predict(table)
    assert adjusted_rand_score(TRUE_LABELS, labels) == 1


@pytest.mark.parametrize(
    "metric", ["euclidean", "manhattan", "cosine", "chebyshev", "mahalanobis", "seuclidean", math.dist]
)
def test_metric_matches_precomputed_matrix(metric):
    distances = pairwise_distances(POINTS, metric=metric)
    model = KMedoids(4, metric=metric).fit(POINTS)
    precomputed_model = KMedoids(4, metric="precomputed").fit(distances)
    assert np.array_equal(model.medoid_indices_, precomputed_model.medoid_indices_)
    assert np.array_equal(model.cluster_centers_, POINTS[model.medoid_indices_])
    assert np.array_equal(model.labels_, distances[model.medoid_indices_].argmin(axis=0))
    assert model.inertia_ == pytest.approx(distances[model.medoid_indices_].min(axis=0).sum())
    assert np.array_equal(model.predict(POINTS[:20]), precomputed_model.predict(distances[:20]))


def test_cosine_distance_of_zero_row_is_one():
    model = KMedoids(2, metric="cosine").fit([[1, 0], [2, 0], [0, 0], [0, 3], [0, 1e-200]])
    assert model.inertia_ == pytest.approx(1)


def test_callable_metric_is_evaluated_once_per_ordered_pair():
    calls = []
    KMedoids(3, metric=lambda a, b: calls.append(1) or math.dist(a, b)).fit(POINTS[:100])
    assert 100**2 <= len(calls) < 1.05 * 100**2


def test_random_state_determines_result():
    table = np.random.default_rng(0).random((300, 2))

    def fit_medoids(seed):
        return list(
            KMedoids(9, method="alternate", init="random", random_state=seed).fit(table).medoid_indices_
        )

    assert fit_medoids(1) == fit_medoids(1) != fit_medoids(2)


@pytest.mark.parametrize("method", METHODS)
def test_clara_loss_is_within_one_percent_of_exact_search(method):
    table = make_blobs(4000, 5, centers=6, cluster_std=2, random_state=0)[0]
    exact_model = KMedoids(6, method=method).fit(table)
    clara_model = KMedoids(6, method=method, sample_size=300).fit(table)
    assert clara_model.inertia_ < 1.01 * exact_model.inertia_
    assert clara_model.inertia_ == pytest.approx(cdist(table, clara_model.cluster_centers_).min(axis=1).sum())


def test_fit_allocates_no_full_distance_matrix():
    table = make_blobs(8000, 10, centers=10, random_state=0)[0]
    KMedoids(2).fit(POINTS)  # Compile the kernels first, since compilation also allocates memory.
    tracemalloc.start()
    try:
        KMedoids(10).fit(table)
        assert tracemalloc.get_traced_memory()[1] < 8000**2
    finally:
        tracemalloc.stop()
