"""Coarser partitions of the fine regions, stored as lookup tables."""

from dataclasses import dataclass

import numpy as np

from segmentation.base.arrays import Float64Array, IntArray
from segmentation.image.cielab import LAB_CHANNEL_WEIGHTS, convert_colors_to_lab
from segmentation.numerics.kmeans import run_kmeans, select_farthest_seeds
from segmentation.numerics.union_find import relabel_sequentially

GROUPING_ITERATION_COUNT = 20


@dataclass(frozen=True)
class RegionLevel:
    """A partition of n fine regions into k labels.

    Computing one takes no per-pixel work, which keeps the Detail slider responsive.

    Attributes:
        lookup_table: (n + 1,) int32 label at this level of each fine label.
        sizes: (k + 1,) int32 area of each label from 0, in pixels.
        colors: (k + 1, 3) mean RGB of each label from 0, in 0..255.
    """

    lookup_table: IntArray
    sizes: IntArray
    colors: Float64Array

    @property
    def region_count(self) -> int:
        """The number of labels, excluding 0."""
        return len(self.sizes) - 1

    def merge_labels(self, lookup_table: IntArray) -> "RegionLevel":
        """Return a coarser level.

        Args:
            lookup_table: (k + 1,) int32 new label of each label of this level.
        """
        sizes = np.bincount(lookup_table, self.sizes).astype(np.int32)
        sums = np.transpose([np.bincount(lookup_table, channel * self.sizes) for channel in self.colors.T])
        colors = sums / np.maximum(sizes, 1)[:, np.newaxis]
        return RegionLevel(lookup_table.take(self.lookup_table), sizes, colors)

    def group_by_color(self, group_count: int) -> "RegionLevel":
        """Return the level whose labels are k-means clusters of this level's mean colors.

        Args:
            group_count: The maximum number of clusters, at least 1.
        """
        lab = np.ascontiguousarray((convert_colors_to_lab(self.colors[1:]) * LAB_CHANNEL_WEIGHTS).T)
        # With weights proportional to area, a large background would take the clusters of small objects.
        weights = np.sqrt(self.sizes[1:])
        seeds = select_farthest_seeds(lab, weights, group_count)
        _, groups = run_kmeans(lab, seeds, weights, GROUPING_ITERATION_COUNT)
        return self.merge_labels(relabel_sequentially(np.insert(groups + 1, 0, 0)))
