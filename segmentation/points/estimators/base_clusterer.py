"""The base class of all four estimators: scikit-learn integration and input validation."""

from typing import Any

from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils.metadata_routing import UNUSED
from sklearn.utils.validation import check_is_fitted

from segmentation.base.arrays import FloatArray
from segmentation.base.bands import NULL_MONITOR, Monitor
from segmentation.points.estimators.metrics import MetricTransform, is_precomputed
from segmentation.points.estimators.validation import check_boolean, check_positive_number, validate_table


class BaseClusterer(ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """A scikit-learn clusterer with outlier parameters and an optional `metric`."""

    # `monitor` is not sample metadata, so it is excluded from metadata routing.
    __metadata_request__fit = {"monitor": UNUSED}  # noqa: RUF012

    cluster_all: bool
    outlier_threshold: float
    _metric_transform: MetricTransform

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "labels_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.positive_only = is_precomputed(self._metric)
        return tags

    @property
    def _metric(self) -> Any:
        return getattr(self, "metric", "euclidean")

    def _check_parameters(self) -> None:
        check_boolean("cluster_all", self.cluster_all)
        check_positive_number("outlier_threshold", self.outlier_threshold)

    def _begin_fit(self, table: ArrayLike, monitor: Monitor) -> FloatArray:
        """Delete the fitted attributes, so that a failed or cancelled fit leaves none; validate `table`."""
        for name in [name for name in vars(self) if name.endswith("_") and not name.startswith("_")]:
            delattr(self, name)
        return validate_table(self, table, monitor.create_subrange(0, 0), is_fitting=True)

    def _validate_query_table(self, table: ArrayLike) -> FloatArray:
        check_is_fitted(self)
        return validate_table(self, table, NULL_MONITOR, is_fitting=False)
