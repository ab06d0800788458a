"""The merge tree (dendrogram) of the fine regions, and its cuts."""

from dataclasses import dataclass
from typing import Any

import numpy as np

import resources
from segmentation.base.arrays import Float64Array, FloatArray, IntArray, UInt8Array
from segmentation.base.bands import NULL_MONITOR, Monitor
from segmentation.geometry.label_runs import LabelRuns
from segmentation.numerics.union_find import find_all_roots, relabel_sequentially
from segmentation.regions.boundaries import BoundaryFeatures
from segmentation.regions.feature_maps import FeatureMaps
from segmentation.regions.merging import COST_TERM_NAMES, merge_regions


@dataclass(frozen=True)
class RegionHierarchy:
    """The sequence of merges that reduces n regions to one.

    Attributes:
        merges: (n - 1, 2) int32 0-based indices of the surviving and the absorbed region, in merge order.
        heights: (n - 1,) running maximum of the merge costs.
        default_region_count: The region count at the cut height that best matches human segmentations.
    """

    merges: IntArray
    heights: Float64Array
    default_region_count: int

    @classmethod
    def from_runs(
        cls, runs: LabelRuns, image: UInt8Array, monitor: Monitor = NULL_MONITOR
    ) -> "RegionHierarchy":
        """Build the hierarchy of a segmentation with the packaged weights.

        Args:
            runs: The fine regions, labeled from 1 in raster order.
            image: (H, W, 3) uint8 sRGB, of the same size as `runs`.
            monitor: Receives progress and signals cancellation.
        """
        weights = resources.load_weights("hierarchy")
        feature_maps = FeatureMaps.from_image(image)
        monitor.report_progress(0.3)
        boundaries = BoundaryFeatures.from_runs(runs, feature_maps)
        monitor.report_progress(0.6)
        probabilities = boundaries.predict_probabilities(weights["local"], weights["diffusion"])
        monitor.report_progress(0.8)
        return cls.from_boundaries(boundaries, probabilities, weights)

    @classmethod
    def from_boundaries(
        cls, boundaries: BoundaryFeatures, probabilities: FloatArray, weights: dict[str, Any]
    ) -> "RegionHierarchy":
        """Build a hierarchy by greedy merging.

        Args:
            boundaries: The regions and their m boundaries.
            probabilities: (m,) float32 probability that each boundary is an object boundary.
            weights: "merging" maps `COST_TERM_NAMES` to weights; "default_cut_height" is a merge cost.
        """
        term_weights = np.array([weights["merging"][name] for name in COST_TERM_NAMES], np.float64)
        merges, costs = merge_regions(boundaries, probabilities, term_weights)
        heights = np.maximum.accumulate(costs)
        return cls(merges, heights, 1 + int(np.count_nonzero(heights > weights["default_cut_height"])))

    def cut_to_count(self, region_count: int) -> IntArray:
        """Return the (n + 1,) int32 lookup table from fine labels to merged labels in raster order.

        Args:
            region_count: The number of merged regions. Values above n give n. Label 0 maps to 0.
        """
        survivors, absorbed = self.merges[: max(len(self.merges) + 1 - region_count, 0)].T + 1
        links = np.arange(len(self.merges) + 2, dtype=np.int32)
        links[absorbed] = survivors
        return relabel_sequentially(find_all_roots(links))
