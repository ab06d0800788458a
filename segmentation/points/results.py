"""Clustering results. This module does not import scikit-learn, so the GUI process can use it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from segmentation.base.arrays import Float64Array, IntArray, Mask
from segmentation.base.reports import format_count
from segmentation.points.methods import METHODS, ParameterValues

UNDEFINED_SCORE_TEXT = "\u2013"
# The short label and the explanation of each score.
SCORE_DESCRIPTIONS = {
    "silhouette": (
        "Silhouette",
        "how much nearer points are to their own cluster than to the next, up to 1. Round ones do best.",
    ),
    "calinski_harabasz": (
        "Calinski-Harabasz",
        "spread between clusters over spread within. Higher is better.",
    ),
    "davies_bouldin": ("Davies-Bouldin", "how much clusters overlap their neighbours. Lower is better."),
    "adjusted_rand": ("Adjusted Rand", "agreement with the true labels, 1 if perfect and 0 by chance."),
}
SCORE_ABBREVIATIONS = {"calinski_harabasz": "CH", "davies_bouldin": "DB", "adjusted_rand": "ARI"}


@dataclass(frozen=True, eq=False)
class SilhouetteSamples:
    """Per-point silhouette coefficients.

    Attributes:
        point_indices: (sample_count,) evaluated points: all but the outliers, or a sample of a large table.
        values: (sample_count,) coefficients from -1 to 1.
    """

    point_indices: IntArray
    values: Float64Array


@dataclass(frozen=True, eq=False)
class ClusteringResult:
    """The output of one method on one set of points.

    Attributes:
        method_name: Key of `METHODS`.
        parameters: Every parameter value, including those estimated from the data.
        labels: (point_count,) from 0 in order of decreasing cluster size; -1 for unassigned outliers.
        cluster_sizes: (cluster_count,) number of points in each cluster.
        centers: (cluster_count, feature_count) modes, medoids or means.
        is_outlier: (point_count,) whether a point is an outlier, assigned to a cluster or not.
        elapsed_seconds: Duration of parameter estimation and fitting.
        scores: Values by key of `SCORE_DESCRIPTIONS`, None where undefined. "adjusted_rand" is present
            only with ground-truth labels.
        silhouettes: Per-point silhouettes, or None if undefined.
        paths: MeanShift's (step_count, feature_count) trajectories from a sample of the points.
        parents: (point_count,) parent of each point in QuickShift's tree.
        warning: Message for the user if the result is unreliable, or "".
        color_indices: (cluster_count,) palette index of each cluster. None means its label.
    """

    method_name: str
    parameters: ParameterValues
    labels: IntArray
    cluster_sizes: IntArray
    centers: Float64Array
    is_outlier: Mask
    elapsed_seconds: float
    scores: dict[str, float | None]
    silhouettes: SilhouetteSamples | None
    paths: Sequence[Float64Array] = ()
    parents: IntArray | None = None
    warning: str = ""
    color_indices: IntArray | None = None

    def get_color_indices(self, labels: IntArray) -> IntArray:
        """Return the palette index of each label. Label -1 stays -1.

        Args:
            labels: (count,) labels of this result.
        """
        return labels if self.color_indices is None else np.append(self.color_indices, -1)[labels]

    @property
    def unassigned_count(self) -> int:
        """The number of points labelled -1."""
        return len(self.labels) - int(self.cluster_sizes.sum())

    @property
    def count(self) -> str:
        """Text such as "3 clusters, 2 outliers"."""
        text = format_count(len(self.cluster_sizes), "cluster")
        return f"{text}, {format_count(self.unassigned_count, 'outlier')}" if self.unassigned_count else text

    def describe_point(self, point_index: int) -> str:
        """Return a point's cluster, outlier state and silhouette as text.

        Args:
            point_index: Index into `labels`.
        """
        label = self.labels[point_index]
        if label < 0:
            return "outlier"
        parts = [f"cluster {label} ({format_count(int(self.cluster_sizes[label]), 'point')})"]
        if self.is_outlier[point_index]:
            parts.append("outlier")
        if self.silhouettes:
            values = self.silhouettes.values[self.silhouettes.point_indices == point_index]
            parts += [f"silhouette {value:.2f}" for value in values]
        return ", ".join(parts)

    def format_scores(self, *, abbreviate: bool = True) -> list[str]:
        """Return text such as "ARI 0.98" for each score.

        Args:
            abbreviate: False gives the full names, such as "Adjusted Rand 0.98".
        """
        abbreviations = SCORE_ABBREVIATIONS if abbreviate else {}
        return [
            f"{abbreviations.get(name, SCORE_DESCRIPTIONS[name][0])} {_format_score(value)}"
            for name, value in self.scores.items()
        ]

    def to_record(self) -> dict[str, Any]:
        """Return this result's row of the exported table of scores."""
        return {
            "method": METHODS[self.method_name].label,
            "settings": " ".join(
                f"{name}={format_parameter_value(value)}" for name, value in self.parameters.items()
            ),
            "clusters": len(self.cluster_sizes),
            "outliers": self.unassigned_count,
            "seconds": round(self.elapsed_seconds, 4),
            **{name: None if value is None else round(value, 6) for name, value in self.scores.items()},
        }


@dataclass(frozen=True, eq=False)
class SweepResult:
    """One method's results over a range of its primary parameter.

    Attributes:
        method_name: Key of `METHODS`.
        values: (step_count,) increasing parameter values.
        cluster_counts: (step_count,) number of clusters found.
        costs: (step_count,) mean distance from a point to its cluster's center.
        silhouettes: (step_count,) mean silhouette, NaN where undefined.
        point_count: Size of the sample that was clustered.
    """

    method_name: str
    values: Float64Array
    cluster_counts: Float64Array
    costs: Float64Array
    silhouettes: Float64Array
    point_count: int


def format_parameter_value(value: Any) -> str:
    """Return a parameter value as text.

    Args:
        value: Any value. A float is rounded to four significant digits.
    """
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def _format_score(value: float | None) -> str:
    if value is None:
        return UNDEFINED_SCORE_TEXT
    return f"{value:.2f}" if abs(value) < 100 else f"{value:,.0f}" if value < 1e7 else f"{value:.1e}"
