"""Segmentation for interactive display: a low-resolution preview, followed by the final result."""

import functools
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from segmentation.annotations.run_length_raster import RunLengthRaster
from segmentation.base.arrays import UInt8Array
from segmentation.base.bands import NULL_MONITOR, Monitor
from segmentation.base.parameters import SPATIAL_BANDWIDTH, SegmentationMethod, SegmentationSettings
from segmentation.geometry.mask_patch import Box
from segmentation.geometry.rasterization import rasterize_stroke
from segmentation.image.pyramid import find_pyramid_level
from segmentation.mode_seeking.plan import METHOD_DEFAULTS, SegmentationPlan, create_plan
from segmentation.regions.pipeline import run_segmentation
from segmentation.regions.result import Segmentation
from segmentation.rendering.overlays import LabelColormap, draw_labels, render_density

MAX_PREVIEW_PIXEL_COUNT = 300_000


@dataclass(frozen=True)
class SegmentationPreview:
    """A segmentation of one pyramid level, ready for display.

    Attributes:
        result: The segmentation, whose hierarchy is already built.
        pyramid_level: The segmented image is downsampled by 2 ** pyramid_level.
        plan: The parameter values for the full-resolution image.
        elapsed_seconds: The duration of the segmentation, excluding the hierarchy.
        is_final: Whether this is the full-resolution result for the requested settings.
    """

    result: Segmentation
    pyramid_level: int
    plan: SegmentationPlan
    elapsed_seconds: float
    is_final: bool

    @cached_property
    def density_image(self) -> UInt8Array:
        """The RGB heat map of `result.density`."""
        return render_density(self.result.density)


def compute_preview_regions(
    pixels: NDArray[Any], pyramid: Sequence[UInt8Array], settings: SegmentationSettings, monitor: Monitor
) -> SegmentationPreview:
    """Segment in bounded time. The result is final for a small image, unless `settings.exact` is set.

    Args:
        pixels: (H, W, 3) uint8 or uint16, from `convert_to_rgb`.
        pyramid: The uint8 pyramid of `pixels`.
        settings: The options for the full-resolution image.
        monitor: Receives progress and signals cancellation.
    """
    level = find_pyramid_level(pyramid, MAX_PREVIEW_PIXEL_COUNT)
    if level == 0 and not settings.exact:
        return compute_final_regions(pixels, settings, monitor)
    plan = create_plan(pyramid[0], settings)
    min_bandwidth = (
        METHOD_DEFAULTS[settings.method].min_spatial_bandwidth if level else SPATIAL_BANDWIDTH.limits[0]
    )
    scaled_settings = replace(
        settings,
        color_bandwidth=plan.color_bandwidth,
        spatial_bandwidth=max(plan.spatial_bandwidth / 2**level, min_bandwidth),
        min_size=max(plan.min_size >> 2 * level, 8),
        exact=False,
    )
    preview = compute_final_regions(pyramid[level], scaled_settings, monitor)
    return replace(preview, pyramid_level=level, plan=plan, is_final=False)


def compute_final_regions(
    pixels: NDArray[Any], settings: SegmentationSettings, monitor: Monitor
) -> SegmentationPreview:
    """Segment at full resolution, and precompute the hierarchy and the region statistics.

    Args:
        pixels: (H, W, 3) uint8 or uint16, from `convert_to_rgb`.
        settings: The options of `segment`.
        monitor: Receives progress and signals cancellation.
    """
    start_time = time.perf_counter()
    result = run_segmentation(pixels, settings, monitor.create_subrange(0, 0.7))
    elapsed_seconds = time.perf_counter() - start_time
    result.get_hierarchy(monitor.create_subrange(0.7, 1))
    result.compute_level()
    return SegmentationPreview(result, 0, result.plan, elapsed_seconds, is_final=True)


@functools.cache
def warm_up_segmentation(method: SegmentationMethod) -> None:
    """Compile, or load from the cache, every kernel that displaying a method's regions needs.

    Args:
        method: The mode-seeking method.
    """
    image = np.random.default_rng(0).integers(0, 256, (32, 32, 3), np.uint8)
    settings = SegmentationSettings(method=method, spatial_bandwidth=30)
    result = compute_final_regions(image, settings, NULL_MONITOR).result
    result.extract_patch(result.compute_level(2, 2), 1)


def warm_up_drawing() -> None:
    """Compile, or load from the cache, the kernels for drawing overlays, brush strokes and saving."""
    frame = np.zeros((2, 2, 3), np.uint8)
    indices = np.arange(2)
    for labels in np.eye(2, dtype=np.int32), np.eye(2, dtype=bool):
        draw_labels(frame, labels, indices, indices, LabelColormap.from_mask_colors((0,) * 4, (0,) * 4))
        RunLengthRaster.from_array(labels)
    rasterize_stroke((0, 0), (1, 1), 2, Box(0, 0, 2, 2))
