"""A segmentation cut to the level of detail that is displayed."""

from dataclasses import dataclass

from segmentation.base.arrays import IntArray
from segmentation.base.parameters import REGION_COUNT
from segmentation.geometry.coordinates import Point
from segmentation.geometry.mask_patch import MaskPatch
from segmentation.regions.levels import RegionLevel
from segmentation.rendering.previews import SegmentationPreview

# A region count that merges nothing.
ALL_REGIONS = int(REGION_COUNT.limits[1])


@dataclass(frozen=True)
class RegionView:
    """A segmentation and one cut of its hierarchy.

    Attributes:
        regions: The fine regions, at preview or full resolution.
        level: Mapping from the fine regions to the displayed ones.
    """

    regions: SegmentationPreview
    level: RegionLevel

    @classmethod
    def from_regions(
        cls, regions: SegmentationPreview, region_count: int | None, group_count: int | None
    ) -> "RegionView":
        """Cut a segmentation's hierarchy.

        Args:
            regions: The fine regions.
            region_count: Number of regions. None gives the hierarchy's default count, or the fine
                regions if `group_count` is set.
            group_count: Number of color groups, or None for no grouping.
        """
        default_count = None if group_count else regions.result.get_hierarchy().default_region_count
        return cls(regions, regions.result.compute_level(region_count or default_count, group_count))

    def compute_labels(self) -> IntArray:
        """Return the label map of the displayed regions, at the resolution of `regions`."""
        return self.regions.result.to_label_map(self.level)

    def extract_patch(self, label: int) -> MaskPatch:
        """Return the pixels of one region, at the resolution of `regions`.

        Args:
            label: Label of a displayed region, from 1.
        """
        return self.regions.result.extract_patch(self.level, label)

    def get_label_at(self, point: Point | None) -> int:
        """Return the label of the region at a point, or 0 outside the image.

        Args:
            point: (x, y) in full-resolution pixels. None gives 0.
        """
        if point is None or min(point) < 0:
            return 0
        x, y = (int(coordinate) >> self.regions.pyramid_level for coordinate in point)
        labels = self.regions.result.labels
        return int(self.level.lookup_table[labels[y, x]]) if y < len(labels) and x < labels.shape[1] else 0

    def describe_region(self, label: int) -> str:
        """Return a region's label, full-resolution area and mean color as one line of text.

        Args:
            label: Label of a displayed region, from 1.
        """
        area = int(self.level.sizes[label]) << 2 * self.regions.pyramid_level
        red, green, blue = self.level.colors[label]
        return f"Region {label:,}  ·  {area:,} pixels  ·  RGB {red:.0f}, {green:.0f}, {blue:.0f}"

    def format_caption(self) -> str:
        """Return the method, the region counts and the computation time as one line of text."""
        result = self.regions.result
        if self.level.region_count < result.n_regions:
            counts = f"{result.n_regions:,} regions, merged to {self.level.region_count:,}"
        else:
            counts = f"{result.n_regions:,} region{'s' * (result.n_regions > 1)}"
        timing = f"{1000 * self.regions.elapsed_seconds:,.0f} ms" if self.regions.is_final else "preview"
        return f"{result.settings.method.label}  ·  {counts}  ·  {timing}"
