"""The point estimators: speed against other libraries, a million points, approximation error, shapes."""

import argparse
import multiprocessing
import resource
import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Any
from unittest import mock

import numpy as np
from sklearn import cluster, datasets
from sklearn.base import clone
from sklearn.metrics import adjusted_rand_score, pairwise_distances

from benchmarks.support.common import print_table, time_call
from segmentation.points import KMedoids, MeanShift, MedoidShift, QuickShift
from segmentation.points.estimators import kmedoids as modeseek_kmedoids
from segmentation.points.estimators import representatives

TableRow = list[Any]


def create_blobs(
    point_count: int, feature_count: int = 3, blob_count: int = 8, standard_deviation: float = 1
) -> tuple[Any, Any]:
    """Return reproducible Gaussian blobs and their true labels.

    Args:
        point_count: Number of rows.
        feature_count: Number of columns.
        blob_count: Number of clusters.
        standard_deviation: Of each blob. The centers are between -10 and 10.
    """
    return datasets.make_blobs(
        point_count, feature_count, centers=blob_count, cluster_std=standard_deviation, random_state=0
    )


def time_fastest_run(run_count: int, function: Any, *arguments: Any) -> tuple[Any, float]:
    """Call `function(*arguments)` `run_count` times. Return the result and seconds of the fastest call."""
    return min((time_call(function, *arguments) for _ in range(run_count)), key=lambda run: run[1])


def compare_flat_meanshift() -> Iterator[TableRow]:
    """Yield the time and accuracy of flat MeanShift and of scikit-learn's."""
    points, true_labels = create_blobs(50_000)
    for bandwidth in 1.5, 2.5, 4.0:
        baseline, baseline_seconds = time_call(
            cluster.MeanShift(bandwidth=bandwidth, bin_seeding=True).fit, points
        )
        for bin_seeding in False, True:
            estimator = MeanShift(bandwidth, kernel="flat", bin_seeding=bin_seeding)
            model, seconds = time_fastest_run(3, estimator.fit, points)
            yield [
                bandwidth,
                bin_seeding,
                f"{seconds:.3f} s",
                f"{baseline_seconds:.2f} s",
                f"{baseline_seconds / seconds:.0f}x",
                f"{adjusted_rand_score(true_labels, model.labels_):.3f}",
                f"{adjusted_rand_score(true_labels, baseline.labels_):.3f}",
            ]


def compare_fasterpam() -> Iterator[TableRow]:
    """Yield the time and loss of KMedoids and of the `kmedoids` package."""
    import kmedoids  # GPL, and therefore not a dependency. Install it to measure this table.

    def compute_baseline_loss(points: Any) -> float:
        return float(kmedoids.fasterpam(pairwise_distances(points), 10, random_state=0).loss)

    tables = {
        "10 blobs": create_blobs(8000, 10, 10)[0],
        "25 overlapping blobs": create_blobs(8000, 10, 25, 4)[0],
        "uniform": np.random.default_rng(0).uniform(size=(8000, 10)),
    }
    for name, points in tables.items():
        baseline_loss, baseline_seconds = time_fastest_run(3, compute_baseline_loss, points)
        model, seconds = time_fastest_run(3, KMedoids(10, random_state=0).fit, points)
        yield [
            name,
            f"{seconds:.2f} s",
            f"{baseline_seconds:.2f} s",
            f"{baseline_seconds / seconds:.1f}x",
            f"{model.inertia_ / baseline_loss - 1:+.2%}",
        ]


def fit_million_points(model: Any) -> TableRow:
    """Fit the unfitted `model` on a million points. Return its time, peak memory and accuracy."""
    points, true_labels = create_blobs(1_000_000)
    seconds = time_call(model.fit, points)[1]
    peak_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )
    score = adjusted_rand_score(true_labels, model.labels_)
    cluster_count = model.labels_.max() + 1
    return [f"`{model}`", f"{seconds:.1f} s", f"{peak_bytes / 2**30:.2f} GiB", cluster_count, f"{score:.3f}"]


def measure_million_points() -> Iterator[TableRow]:
    """Yield one row per estimator, each from a separate process so that its peak memory is isolated."""
    models = [MeanShift(), MeanShift(2.5, kernel="flat"), MeanShift(0.3), MeanShift(merge_valleys=True)]
    for model in [*models, QuickShift(), MedoidShift(), KMedoids(8)]:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
            yield executor.submit(fit_million_points, model).result()


def measure_approximation_error() -> Iterator[TableRow]:
    """Yield the agreement of each approximation with the same estimator without size limits."""
    cases = [
        (
            "bins",
            create_blobs(40_000)[0],
            [MeanShift(0.8), MeanShift(2, kernel="flat"), QuickShift(0.8), MedoidShift(0.8)],
        ),
        (
            "a sample",
            create_blobs(40_000, 8, standard_deviation=2.5)[0],
            [MeanShift(2.5), QuickShift(2.5), MedoidShift(2.5)],
        ),
        ("a sample", create_blobs(6000)[0], [MedoidShift(1.2, metric="manhattan")]),
        ("CLARA", create_blobs(40_000)[0], [KMedoids(8)]),
        ("CLARA", create_blobs(40_000, 10, 25, 4)[0], [KMedoids(10)]),
    ]
    for approximation, points, models in cases:
        row_count = len(points)
        for model in models:
            model.fit(points)
            with (
                mock.patch.multiple(
                    representatives, MAX_EXACT_ROW_COUNT=row_count, MAX_MATRIX_ROW_COUNT=row_count
                ),
                mock.patch.object(modeseek_kmedoids, "MAX_EXACT_ROW_COUNT", row_count),
            ):
                exact_model = clone(model).fit(points)
            score = f"{adjusted_rand_score(exact_model.labels_, model.labels_):.3f}"
            excess_loss = (
                f"{model.inertia_ / exact_model.inertia_ - 1:+.2%}" if approximation == "CLARA" else ""
            )
            yield [f"`{model}`", "{:,} × {}".format(*points.shape), approximation, score, excess_loss]


def measure_shape_recovery() -> Iterator[TableRow]:
    """Yield, for each shape and point count, the number of `merge_valleys` fits with an ARI of 0.95."""
    generators = {
        "moons, noise 0.05": partial(datasets.make_moons, noise=0.05),
        "moons, noise 0.1": partial(datasets.make_moons, noise=0.1),
        "rings, noise 0.05": partial(datasets.make_circles, noise=0.05, factor=0.5),
        "rings, noise 0.07": partial(datasets.make_circles, noise=0.07, factor=0.5),
        "blobs": partial(datasets.make_blobs, centers=[[0, 0], [7, 0], [3, 6]]),
    }
    scales_by_point_count = {200: (1e-6, 1, 1e6), 500: (1e-6, 1, 1e6), 1500: (1e-3,), 20_000: (1e3,)}
    models = [
        *(MeanShift(kernel=kernel, merge_valleys=True) for kernel in ("gaussian", "epanechnikov", "flat")),
        QuickShift(merge_valleys=True),
        MedoidShift(merge_valleys=True),
    ]
    for name, generate_points in generators.items():
        row = [name]
        for point_count, scales in scales_by_point_count.items():
            scores = []
            for seed, scale in enumerate(scales, start=100):
                points, true_labels = generate_points(point_count, random_state=seed)
                scores += [
                    adjusted_rand_score(true_labels, model.fit_predict(points * scale)) for model in models
                ]
            row.append(f"{sum(score >= 0.95 for score in scores)} of {len(scores)}")
        yield row


TABLES = {
    # This runs first, because a child process inherits its parent's peak memory.
    "million": (measure_million_points, ["Estimator", "Time", "Peak memory", "Clusters", "ARI"]),
    "meanshift": (
        compare_flat_meanshift,
        ["Bandwidth", "`bin_seeding`", "Time", "scikit-learn", "Ratio", "ARI", "scikit-learn's ARI"],
    ),
    "kmedoids": (compare_fasterpam, ["Data", "Time", "`kmedoids`", "Ratio", "Relative loss"]),
    "agreement": (
        measure_approximation_error,
        ["Estimator", "Table", "Approximation", "ARI with exact", "Loss against exact"],
    ),
    "shapes": (measure_shape_recovery, ["Data", "200 points", "500", "1,500", "20,000"]),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--only", choices=TABLES, nargs="+", default=list(TABLES), help="the tables to measure"
    )
    table_names = parser.parse_args().only
    for model in MeanShift(merge_valleys=True), KMedoids():
        model.fit(create_blobs(300)[0])  # Compile the kernels before timing.
    for table_name in table_names:
        generate_rows, header = TABLES[table_name]
        print_table(header, generate_rows())


if __name__ == "__main__":
    main()
