"""Approximate QuickShift regions that need no compiled kernel, for the first seconds of the first run."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from segmentation.base.arrays import FloatArray, IntArray, UInt8Array
from segmentation.base.parameters import SegmentationSettings
from segmentation.mode_seeking.plan import METHOD_DEFAULTS, SegmentationPlan, create_plan
from segmentation.rendering.overlays import BOUNDARY_COLOR, IndexArray

# scikit-image takes about half a second for this many pixels at the default bandwidth.
MAX_PIXEL_COUNT = 70_000
# In downsampled pixels. The time grows with its square, so a larger bandwidth downsamples further.
MAX_SPATIAL_BANDWIDTH = 2.0
MIN_REGION_SIZE = 8


@dataclass(frozen=True)
class DraftRegions:
    """A low-resolution segmentation for display only.

    Attributes:
        labels: (h, w) int32 labels, which need not be consecutive.
        image_shape: (H, W) of the image that was downsampled to `labels`.
        plan: The parameter values for the full-resolution image.
    """

    labels: IntArray
    image_shape: tuple[int, ...]
    plan: SegmentationPlan

    def draw_boundaries(self, frame: UInt8Array, rows: IndexArray, columns: IndexArray) -> None:
        """Draw the boundaries, one viewport pixel wide.

        Args:
            frame: (h, w, 3) uint8 RGB viewport, modified in place.
            rows: (h,) image row of each viewport row.
            columns: (w,) image column of each viewport column.
        """
        (height, width), (image_height, image_width) = self.labels.shape, self.image_shape
        labels = self.labels[rows * height // image_height].take(columns * width // image_width, axis=1)
        frame[:-1][labels[:-1] != labels[1:]] = BOUNDARY_COLOR
        frame[:, :-1][labels[:, :-1] != labels[:, 1:]] = BOUNDARY_COLOR


def compute_draft_regions(image: UInt8Array, settings: SegmentationSettings) -> DraftRegions:
    """Run scikit-image's QuickShift on a downsampled image.

    Args:
        image: (H, W, 3) uint8 sRGB.
        settings: QuickShift's options for the full-resolution image.
    """
    from skimage.segmentation import expand_labels, quickshift  # Slow to import, and rarely needed.

    plan = create_plan(image, settings, _convert_to_lab)
    height, width = image.shape[:2]
    scale = min(
        1, math.sqrt(MAX_PIXEL_COUNT / (height * width)), MAX_SPATIAL_BANDWIDTH / plan.spatial_bandwidth
    )
    size = math.ceil(width * scale), math.ceil(height * scale)
    downsampled = np.asarray(cv2.resize(image, size, interpolation=cv2.INTER_AREA), np.uint8)
    bandwidth = max(plan.spatial_bandwidth * scale, METHOD_DEFAULTS[settings.method].min_spatial_bandwidth)
    features = _convert_to_lab(downsampled) * (bandwidth / plan.color_bandwidth)
    labels = 1 + quickshift(
        features, kernel_size=bandwidth, max_dist=settings.max_distance * bandwidth, convert2lab=False
    )
    labels[np.bincount(labels.ravel())[labels] < max(plan.min_size * scale**2, MIN_REGION_SIZE)] = 0
    return DraftRegions(expand_labels(labels, np.inf).astype(np.int32), (height, width), plan)


def _convert_to_lab(colors: UInt8Array) -> FloatArray:
    """Return the float32 Lab values of (..., 3) sRGB colors, within about 0.3."""
    row = colors.reshape(1, -1, 3) / np.float32(255)
    return np.asarray(cv2.cvtColor(row, cv2.COLOR_RGB2Lab), np.float32).reshape(colors.shape)
