"""The result of `segment`."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from segmentation.base.arrays import FloatArray, IntArray, UInt8Array
from segmentation.base.bands import NULL_MONITOR, Monitor
from segmentation.base.parameters import GROUP_COUNT, REGION_COUNT, SegmentationSettings
from segmentation.geometry.label_runs import LabelRuns
from segmentation.geometry.mask_patch import MaskPatch
from segmentation.mode_seeking.features import Basins
from segmentation.mode_seeking.plan import SegmentationPlan
from segmentation.regions.levels import RegionLevel

if TYPE_CHECKING:
    from segmentation.regions.hierarchy import RegionHierarchy


class Segmentation:
    """The fine regions of an image, and the coarser levels derived from them.

    Attributes:
        labels: (H, W) int32, from 1 to `n_regions` in raster order. Modifying it affects nothing else.
        n_regions: The number of fine regions.
        settings: The options as they were given.
        plan: The bandwidths and minimum size that were used, including automatic values.
    """

    def __init__(
        self,
        image: UInt8Array,
        runs: LabelRuns,
        settings: SegmentationSettings,
        plan: SegmentationPlan,
        basins: Basins,
    ) -> None:
        """Store the outputs of the pipeline.

        Args:
            image: (H, W, 3) uint8 sRGB. It must not be modified afterwards.
            runs: The fine regions, labeled from 1 in raster order.
            settings: The options as they were given.
            plan: The parameter values that were used.
            basins: The output of mode seeking, at the resolution given by `plan.downsampling_factor`.
        """
        self.labels = runs.to_label_map()
        self.n_regions = runs.max_label
        self.settings = settings
        self.plan = plan
        self._image = image
        self._runs = runs
        self._basins = basins
        self._hierarchy: RegionHierarchy | None = None

    def __repr__(self) -> str:
        height, width = self._runs.shape
        return f"<Segmentation of {width} x {height}: {self.n_regions} {self.settings.method} regions>"

    def merged(self, n_regions: int | None = None) -> IntArray:
        """Return the (H, W) int32 label map of one level of the hierarchy. The levels are nested.

        Args:
            n_regions: The number of connected regions, limited to the number of fine regions. None
                selects the level that best matches human segmentations.
        """
        if n_regions is None:
            n_regions = self.get_hierarchy().default_region_count
        return self.to_label_map(self.compute_level(n_regions))

    def grouped(self, n_groups: int, *, n_regions: int | None = None) -> IntArray:
        """Return an (H, W) int32 label map in which regions of similar color have the same label.

        Args:
            n_groups: The maximum number of labels, from 1 to 256.
            n_regions: Group the regions of `merged(n_regions)`. None groups the fine regions.
        """
        return self.to_label_map(self.compute_level(n_regions, n_groups))

    def compute_level(self, region_count: int | None = None, group_count: int | None = None) -> RegionLevel:
        """Merge and then group the fine regions, and return the result as a lookup table.

        Args:
            region_count: The number of regions after merging. None skips merging.
            group_count: The maximum number of color groups. None skips grouping.
        """
        level = self._fine_level
        if region_count is not None:
            REGION_COUNT.check_value(region_count)
            level = level.merge_labels(self.get_hierarchy().cut_to_count(int(region_count)))
        if group_count is not None:
            GROUP_COUNT.check_value(group_count)
            level = level.group_by_color(int(group_count))
        return level

    def to_label_map(self, level: RegionLevel) -> IntArray:
        """Return the (H, W) int32 label map of a level.

        Args:
            level: A result of `compute_level`.
        """
        return self._runs.replace_labels(level.lookup_table.take(self._runs.labels)).to_label_map()

    def extract_patch(self, level: RegionLevel, label: int) -> MaskPatch:
        """Return the pixels of one region.

        Args:
            level: A result of `compute_level`.
            label: The region's label, from 1 to `level.region_count`.
        """
        run_indices = np.flatnonzero((level.lookup_table == label).take(self._runs.labels))
        return self._runs.extract_patch(run_indices)

    def get_hierarchy(self, monitor: Monitor = NULL_MONITOR) -> "RegionHierarchy":
        """Return the merge tree of the fine regions, which is built on the first call.

        Args:
            monitor: Receives progress and signals cancellation while the tree is built.
        """
        if self._hierarchy is None:
            # Imported lazily: OpenCV would add 0.1 s to commands that do not merge regions.
            from segmentation.regions.hierarchy import RegionHierarchy

            self._hierarchy = RegionHierarchy.from_runs(self._runs, self._image, monitor)
        return self._hierarchy

    @property
    def density(self) -> FloatArray:
        """The method's density estimate, at the resolution given by `plan.downsampling_factor`."""
        return self._basins.density

    def compute_modes(self) -> tuple[FloatArray, IntArray]:
        """Return the (k, 3) Lab colors of the modes, and the (k,) approximate basin areas in pixels."""
        counts = np.bincount(self._basins.roots.ravel())
        roots = np.flatnonzero(counts).astype(np.int32)
        colors = self._basins.get_mode_colors(roots).T * np.float32(self.plan.color_bandwidth)
        return colors, (counts[roots] * self.plan.downsampling_factor**2).astype(np.int32)

    @cached_property
    def _fine_level(self) -> RegionLevel:
        identity = np.arange(self.n_regions + 1, dtype=np.int32)
        return RegionLevel(identity, *self._runs.compute_sizes_and_colors(self._image))
