"""Clustering of tabular data.

The estimators are imported lazily, since they depend on scikit-learn, which is slow to import.
"""

from typing import TYPE_CHECKING

import lazy_loader

if TYPE_CHECKING:
    from segmentation.points.estimators.kmedoids import KMedoids
    from segmentation.points.estimators.meanshift import MeanShift
    from segmentation.points.estimators.medoidshift import MedoidShift
    from segmentation.points.estimators.quickshift import QuickShift

__all__ = ["KMedoids", "MeanShift", "MedoidShift", "QuickShift"]


__getattr__, __dir__, _ = lazy_loader.attach(
    __name__, submod_attrs={f"estimators.{name.lower()}": [name] for name in __all__}
)
