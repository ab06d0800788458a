"""Behavior of all four estimators: the scikit-learn API, edge cases, outliers, validation and monitors."""

import itertools
import pickle
import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import sklearn
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.exceptions import NotFittedError
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from segmentation import InputError
from segmentation.base import bands
from segmentation.base.bands import Monitor
from segmentation.base.errors import CancelledError
from segmentation.points import KMedoids, MeanShift, MedoidShift, QuickShift

REPOSITORY_ROOT = Path(__file__).parents[4]
CENTERS = [[0, 0], [10, 0], [0, 10]]
POINTS, TRUE_LABELS = make_blobs(240, centers=CENTERS, random_state=0)
MODE_SEEKERS = [
    MeanShift(),
    MeanShift(kernel="flat"),
    QuickShift(),
    MedoidShift(),
    MedoidShift(metric="manhattan"),
]
# (table, true labels) by name. Each table has three clusters.
EDGE_CASES = {
    "large offset": (1e9 + POINTS * 1e-3, TRUE_LABELS),
    "distant clusters": (POINTS + 1e10 * (TRUE_LABELS[:, np.newaxis] == 0), TRUE_LABELS),
    "scale 1e-300": (POINTS * 1e-300, TRUE_LABELS),
    "scale 1e300": (POINTS * 1e300, TRUE_LABELS),
    "constant columns": (np.c_[POINTS, np.zeros(240), np.full(240, 7)], TRUE_LABELS),
    "duplicated rows": (np.repeat(POINTS, 3, axis=0), np.repeat(TRUE_LABELS, 3)),
    "three distinct rows": (np.repeat(CENTERS, 40, axis=0), np.repeat([0, 1, 2], 40)),
    "one feature": (POINTS[:, :1] + 10 * TRUE_LABELS[:, np.newaxis] ** 3, TRUE_LABELS),
    "500 features": make_blobs(150, 500, random_state=0),
    "float32": ((POINTS * 1e30).astype(np.float32), TRUE_LABELS),
    "int8": (POINTS.round().astype(np.int8), TRUE_LABELS),
    "Fortran order": (np.asfortranarray(POINTS), TRUE_LABELS),
    "nested lists": (POINTS.tolist(), TRUE_LABELS),
}


@pytest.fixture(params=[*MODE_SEEKERS, KMedoids(3)], ids=repr)
def model(request):
    return clone(request.param)


@pytest.mark.parametrize(
    "estimator",
    [
        MeanShift(),
        MeanShift(kernel="flat", bin_seeding=True),
        MeanShift(kernel="epanechnikov", n_neighbors=15),
        QuickShift(),
        QuickShift(parent="distance/density", merge_valleys=True),
        MedoidShift(),
        MedoidShift(metric="manhattan", cluster_all=False),
        KMedoids(),
        KMedoids(method="alternate", init="density", metric="chebyshev"),
    ],
    ids=repr,
)
def test_estimator_passes_sklearn_checks(estimator):
    results = check_estimator(estimator, on_skip=None, on_fail=None)
    assert len(results) > 30
    failures = [
        (result["check_name"], result["exception"]) for result in results if result["status"] == "failed"
    ]
    assert failures == []


@pytest.mark.parametrize("enable_routing", [False, True])
def test_estimator_works_in_pipeline(model, enable_routing):
    with sklearn.config_context(enable_metadata_routing=enable_routing):
        pipeline = make_pipeline(StandardScaler(), model)
        labels = pipeline.fit_predict(POINTS * [1, 1000])
        assert adjusted_rand_score(TRUE_LABELS, labels) == 1
        assert np.array_equal(pipeline.predict(POINTS * [1, 1000]), labels)


def test_predict_assigns_new_points_after_pickling(model):
    queries, true_query_labels = make_blobs(90, centers=CENTERS, random_state=1)
    labels = pickle.loads(pickle.dumps(model.fit(POINTS))).predict(queries)
    assert adjusted_rand_score(np.r_[TRUE_LABELS, true_query_labels], np.r_[model.labels_, labels]) == 1
    assert list(model.predict(model.cluster_centers_)) == [0, 1, 2]
    assert model.predict([[1e30, -1e30]])[0] in (0, 1, 2)


@pytest.mark.parametrize("case_name", EDGE_CASES)
def test_fit_finds_blobs_in_edge_case(model, case_name):
    table, true_labels = EDGE_CASES[case_name]
    assert adjusted_rand_score(true_labels, model.fit_predict(table)) > 0.98
    assert len(model.cluster_centers_) == 3
    assert np.isfinite(model.outlier_scores_).all()
    assert np.array_equal(model.predict(table), model.labels_)


@pytest.mark.parametrize("estimator", [*MODE_SEEKERS, MeanShift(n_neighbors=5), KMedoids(1)], ids=repr)
@pytest.mark.parametrize("row_count", [1, 40])
def test_fit_gives_one_cluster_for_identical_rows(estimator, row_count):
    model = clone(estimator).set_params(cluster_all=False).fit(np.tile([3.0, -2.0], (row_count, 1)))
    assert list(model.labels_) == [0] * row_count
    assert model.cluster_centers_.tolist() == [[3, -2]]
    assert not model.outlier_scores_.any()


def test_fit_records_data_frame_feature_names(model):
    polars = pytest.importorskip("polars")
    data_frame = polars.DataFrame({"width": POINTS[:, 0], "height": POINTS[:, 1]})
    assert list(model.fit(data_frame).feature_names_in_) == ["width", "height"]
    with pytest.raises(InputError, match="feature names"):
        model.predict(data_frame.select("height", "width"))


def test_outliers_score_highest_and_can_be_excluded(model):
    table = np.r_[POINTS, [[25, 25], [-12, 3], [5, -14], [11, 11]]]
    assert model.fit_predict(table).min() == 0
    assert set(np.argsort(model.outlier_scores_)[-4:]) == {240, 241, 242, 243}
    labels = model.set_params(cluster_all=False).fit_predict(table)
    assert np.array_equal(labels == -1, model.outlier_scores_ > 1)
    assert list(labels[240:]) == [-1] * 4
    assert np.mean(labels[:240] == -1) < 0.02
    assert sorted(set(labels)) == [-1, 0, 1, 2]
    assert np.array_equal(model.predict(table), labels)
    assert model.predict([[40, -40], [0.1, 0.1]]).tolist() == [-1, labels[TRUE_LABELS.argmin()]]


def test_outlier_scores_are_equal_across_estimators():
    scores = [model.fit(POINTS).outlier_scores_ for model in (MeanShift(2), QuickShift(2), KMedoids(3))]
    assert np.allclose(scores[0], scores[1])
    assert np.allclose(scores[0], scores[2])


def test_outlier_threshold_adapts_to_sparse_cluster():
    table, _ = make_blobs(600, centers=[[0, 0], [20, 0], [0, 20]], cluster_std=[0.1, 0.1, 2], random_state=0)
    assert np.mean(KMedoids(3, cluster_all=False).fit_predict(table) == -1) < 0.02


@pytest.mark.parametrize(
    ("table", "expected_message"),
    [
        ([[0, 1], [2, np.nan], [1, 1]], "NaN .* row 1, column 1"),
        ([[0, 1], [1, 1], [-np.inf, 1]], "infinity at row 2, column 0"),
        (np.empty((0, 2)), "0 sample"),
        ([1, 2, 3], "2D array"),
        ([["a", "b"]] * 3, "string"),
        (sparse.eye(3, format="csr"), "sparse"),
    ],
)
def test_fit_rejects_invalid_table(model, table, expected_message):
    with pytest.raises(InputError, match=expected_message):
        model.fit(table)


@pytest.mark.parametrize(
    ("estimator", "expected_message"),
    [
        *(
            (MeanShift(value), "bandwidth")
            for value in (0, -1, np.nan, np.inf, True, "scott", [1, 0], [[1], 2])
        ),
        (QuickShift([1, 2, 3]), "2 features"),
        (MeanShift(kernel="box"), "kernel must be one of gaussian"),
        (MeanShift(n_neighbors=0), "n_neighbors"),
        (MeanShift(max_iter=2.5), "max_iter"),
        (MeanShift(quantile=2), "quantile"),
        (MeanShift(valley_ratio=0), "valley_ratio"),
        (MeanShift(merge_valleys="yes"), "merge_valleys"),
        (QuickShift(max_distance=-1), "max_distance"),
        (QuickShift(parent="first"), "parent"),
        (MedoidShift(metric="taxi"), "metric 'taxi'"),
        (MedoidShift(metric=3), "metric"),
        (MedoidShift(metric=lambda a, b: -1.0), "non-negative"),
        (MedoidShift(metric=lambda a, b: np.nan), "finite"),
        (MedoidShift(metric=lambda a: 0), "metric"),
        (MedoidShift(metric="precomputed"), "square"),
        (KMedoids(0), "n_clusters"),
        (KMedoids(241), "only 240"),
        (KMedoids(method="pam"), "method"),
        (KMedoids(init="build"), "init"),
        (KMedoids(5, sample_size=4), "sample_size"),
        (KMedoids(random_state="now"), "random_state"),
        (KMedoids(outlier_threshold=0), "outlier_threshold"),
    ],
    ids=lambda value: value if isinstance(value, str) else type(value).__name__,
)
def test_fit_rejects_invalid_parameter(estimator, expected_message):
    with pytest.raises(InputError, match=expected_message):
        estimator.fit(POINTS)


@pytest.mark.parametrize(
    ("transform_matrix", "expected_message"),
    [(np.negative, "Negative"), (lambda matrix: np.exp(-matrix), "diagonal"), (np.triu, "symmetric")],
)
def test_fit_rejects_invalid_distance_matrix(transform_matrix, expected_message):
    with pytest.raises(InputError, match=expected_message):
        KMedoids(3, metric="precomputed").fit(transform_matrix(cdist(POINTS, POINTS)))


@pytest.mark.parametrize("merge_valleys", [False, True])
def test_progress_increases_monotonically_to_one(model, merge_valleys):
    if "merge_valleys" in model.get_params():
        model.set_params(merge_valleys=merge_valleys)
    fractions = []
    model.fit(POINTS, monitor=Monitor(fractions.append))
    assert len(fractions) > 10
    assert fractions[-1] == pytest.approx(1)
    assert all(later >= earlier - 1e-9 for earlier, later in itertools.pairwise(fractions))


@pytest.mark.parametrize("cancel_fraction", [0, 0.5, 0.85])
def test_cancellation_leaves_model_unfitted(model, cancel_fraction):
    cancel_event = threading.Event()
    monitor = Monitor(lambda fraction: fraction >= cancel_fraction and cancel_event.set(), cancel_event)
    with pytest.raises(CancelledError):
        model.fit(POINTS).fit(POINTS[:100], monitor=monitor)
    with pytest.raises(NotFittedError):
        model.predict(POINTS)


@pytest.mark.parametrize(
    "estimator", [MeanShift(0.7), QuickShift(0.7), MedoidShift(0.7), KMedoids(7)], ids=repr
)
def test_fit_is_independent_of_thread_count(estimator, monkeypatch):
    table = make_blobs(4000, 3, centers=5, random_state=0)[0]
    models = []
    for thread_count in 1, 5:
        with ThreadPoolExecutor(thread_count) as pool:
            monkeypatch.setattr(bands, "_get_thread_pool", lambda pool=pool: pool)
            models.append(clone(estimator).fit(table))
    for name in "labels_", "cluster_centers_", "outlier_scores_":
        assert np.array_equal(getattr(models[0], name), getattr(models[1], name))


def test_package_imports_sklearn_lazily():
    script = (
        "import sys, segmentation.points as points; assert 'sklearn' not in sys.modules; "
        "points.KMedoids; assert 'sklearn' in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", script], cwd=REPOSITORY_ROOT, check=False).returncode == 0


def test_documentation_examples_run():
    markdown = (REPOSITORY_ROOT / "docs" / "estimators.md").read_text("utf-8")
    namespace = {}
    exec("".join(re.findall(r"```python\n(.*?)```", markdown, re.DOTALL)), namespace)
    assert adjusted_rand_score(namespace["true_moons"], namespace["moon_labels"]) == 1
    assert len(set(namespace["coarser"])) < len(set(namespace["tree"].labels_))
    assert namespace["spelling"].labels_.tolist() == [0, 0, 0, 1, 1, 1]
