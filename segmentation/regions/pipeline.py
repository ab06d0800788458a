"""`segment`: the pipeline from an image to its fine regions."""

import functools
import math
import threading
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from segmentation.base.bands import Monitor
from segmentation.base.parameters import (
    DEFAULT_MAX_DISTANCE,
    DEFAULT_METHOD,
    SegmentationMethod,
    SegmentationSettings,
)
from segmentation.geometry.label_runs import LabelRuns
from segmentation.image.conversion import convert_to_rgb, convert_to_uint8
from segmentation.mode_seeking.features import Basins
from segmentation.mode_seeking.meanshift import run_meanshift
from segmentation.mode_seeking.medoidshift import run_medoidshift
from segmentation.mode_seeking.plan import SegmentationPlan, create_plan
from segmentation.mode_seeking.quickshift import run_quickshift
from segmentation.regions.cleanup import clean_up_regions
from segmentation.regions.resampling import downsample_image, upsample_regions
from segmentation.regions.result import Segmentation


def segment(
    image: ArrayLike,
    method: str = DEFAULT_METHOD,
    *,
    color_bandwidth: float | None = None,
    spatial_bandwidth: float | None = None,
    max_distance: float = DEFAULT_MAX_DISTANCE,
    min_size: int | None = None,
    exact: bool = False,
    connected: bool = True,
    progress: Callable[[float], None] | None = None,
    cancel: threading.Event | None = None,
) -> Segmentation:
    """Segment an image into regions by mode seeking in Lab color and position.

    Args:
        image: (H, W, 3) sRGB, as uint8, uint16, or floats in 0..1. Gray and alpha are accepted.
        method: "quickshift", "meanshift" or "medoidshift".
        color_bandwidth: In Lab units. Higher values merge more shades. None estimates it from the image.
        spatial_bandwidth: In pixels. Higher values give larger regions. None derives it from the size.
        max_distance: QuickShift's maximum parent distance, in bandwidths. Higher values give larger regions.
        min_size: Regions with fewer pixels are merged into a neighbor. None derives it from the size.
        exact: Run the method as published, at full resolution and without approximations. Can be slow.
        connected: Split each basin into its 4-connected components.
        progress: Called in this thread with the completed fraction, which increases from 0 to 1.
        cancel: Set this event, from any thread, to cancel the computation.

    Returns:
        The regions. They are deterministic, and independent of the number of threads.

    Raises:
        InputError: The image or an option is invalid.
        CancelledError: `cancel` was set.
    """
    settings = SegmentationSettings(
        method=SegmentationMethod.from_name(method),
        color_bandwidth=color_bandwidth,
        spatial_bandwidth=spatial_bandwidth,
        max_distance=max_distance,
        min_size=min_size,
        exact=exact,
        connected=connected,
    )
    return run_segmentation(convert_to_rgb(image, copy=True), settings, Monitor(progress, cancel))


def run_segmentation(image: NDArray[Any], settings: SegmentationSettings, monitor: Monitor) -> Segmentation:
    """Segment an image that has already been validated and converted.

    Args:
        image: (H, W, 3) uint8 or uint16, from `convert_to_rgb`. The result may keep a reference to it.
        settings: The options of `segment`.
        monitor: Receives progress and signals cancellation.
    """
    monitor.report_progress(0)
    image_uint8 = convert_to_uint8(image)
    plan = create_plan(image_uint8, settings)
    factor = plan.downsampling_factor
    clean_up = functools.partial(clean_up_regions, connected=settings.connected)
    if factor == 1:
        basins = _find_basins(image, settings, plan, monitor.create_subrange(0, 0.9))
        runs = _encode_basins(basins, settings, plan)
    else:
        downsampled = downsample_image(image_uint8, factor)
        basins = _find_basins(downsampled, settings, plan, monitor.create_subrange(0.1, 0.5))
        min_cell_count = math.ceil(plan.min_size / factor**2)
        coarse_runs = clean_up(_encode_basins(basins, settings, plan), downsampled, min_size=min_cell_count)
        upsampling_monitor = monitor.create_subrange(0.5, 0.8)
        runs = upsample_regions(
            coarse_runs, downsampled, image_uint8, factor, plan.color_bandwidth, upsampling_monitor
        )
    regions = clean_up(runs, image_uint8, min_size=plan.min_size)
    result = Segmentation(image_uint8, regions, settings, plan, basins)
    monitor.report_progress(1)
    return result


def _encode_basins(basins: Basins, settings: SegmentationSettings, plan: SegmentationPlan) -> LabelRuns:
    runs = LabelRuns.from_label_map(basins.roots)
    if settings.exact or not settings.connected:
        return runs
    # A uniform shape with a narrow neck has two modes of identical color. Labeling basins by their mode
    # color, quantized to 0.25 Lab units, makes them one connected component.
    lab = basins.get_mode_colors(runs.labels) * np.float32(4 * plan.color_bandwidth)
    lightness, a, b = np.rint(lab).astype(np.int32) + 512
    return runs.replace_labels(lightness << 20 | a << 10 | b)


def _find_basins(
    image: NDArray[Any], settings: SegmentationSettings, plan: SegmentationPlan, monitor: Monitor
) -> Basins:
    bandwidths = plan.color_bandwidth, plan.spatial_bandwidth / plan.downsampling_factor
    match settings.method:
        case SegmentationMethod.QUICKSHIFT:
            return run_quickshift(image, *bandwidths, settings.max_distance, monitor)
        case SegmentationMethod.MEANSHIFT:
            return run_meanshift(image, *bandwidths, settings.exact, monitor)
        case SegmentationMethod.MEDOIDSHIFT:
            return run_medoidshift(image, *bandwidths, settings.exact, monitor)
