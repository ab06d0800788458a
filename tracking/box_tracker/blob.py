"""Statistics of the target's blob in the back-projection: region means and second moments."""

import math
from typing import NamedTuple

from segmentation.base.arrays import FloatArray
from segmentation.numerics.jit import compile_kernel, to_unsigned
from tracking.box_tracker.window import Offset, Pose

# In multiples of the target's size: its core, and the ring that measures its colors in the background.
CORE_SCALE = 2 / 3
RING_INNER_SCALE = 1.4
RING_OUTER_SCALE = 2.2
# The moments count values above this fraction of the way from the ring's mean to the target's.
THRESHOLD_FRACTION = 0.45
# Margin of the moments' support, in target radii. It is larger across a thin target, to cover rotation.
SUPPORT_MARGIN = 0.5
# At or below this absolute log aspect ratio, the orientation is not estimated.
MIN_LOG_ASPECT = 0.3
# Approximate variance of one pixel, which keeps the moments above 0.
PIXEL_VARIANCE = 0.003


class ProjectionMeans(NamedTuple):
    """Means of the back-projection.

    Attributes:
        core: Over the central part of the target's box.
        target: Over the target's box.
        ring: Over a rectangular ring around the box.
    """

    core: float
    target: float
    ring: float

    @classmethod
    def from_projection(
        cls, projection: FloatArray, target_size: tuple[float, float], offset: Offset
    ) -> "ProjectionMeans":
        """Compute the means around one position.

        Args:
            projection: (S, S) float32 back-projection.
            target_size: Target width and height, in window pixels.
            offset: Target center relative to the window center, in window pixels.
        """
        return cls(*_compute_means(projection, target_size, offset))


class BlobMoments(NamedTuple):
    """Central second moments, with x in half widths and y in half heights of the target.

    Attributes:
        xx: Variance of x.
        yy: Variance of y.
        xy: Covariance of x and y.
    """

    xx: float
    yy: float
    xy: float

    @classmethod
    def from_projection(
        cls,
        projection: FloatArray,
        target_size: tuple[float, float],
        offset: Offset,
        means: ProjectionMeans,
        pose: Pose,
    ) -> "BlobMoments":
        """Compute the moments of the thresholded back-projection around one position.

        Args:
            projection: (S, S) float32 back-projection.
            target_size: Target width and height, in window pixels.
            offset: Target center relative to the window center, in window pixels.
            means: Means at the same position, which set the threshold.
            pose: The target's pose, whose aspect ratio shapes the support.
        """
        stretch = math.sqrt(pose.width / pose.height)
        threshold = means.ring + THRESHOLD_FRACTION * (means.target - means.ring)
        support = 1.2 + SUPPORT_MARGIN / stretch, 1.2 + SUPPORT_MARGIN * stretch
        return cls(*_compute_moments(projection, target_size, offset, threshold, support))

    def estimate_shape_change(self, initial: "BlobMoments", pose: Pose) -> tuple[float, float, float]:
        """Return the change of log width, log height and angle (radians) that restores `initial`.

        Args:
            initial: The moments in the first frame.
            pose: The pose at which these moments were computed.
        """
        variances = pose.width**2 * self.xx, pose.height**2 * self.yy
        variance_difference = variances[0] - variances[1]
        doubled_covariance = 2 * pose.width * pose.height * self.xy
        sign = math.copysign(1, pose.width - pose.height)
        is_elongated = abs(math.log(pose.width / pose.height)) > MIN_LOG_ASPECT
        eccentricity = (variance_difference**2 + doubled_covariance**2) / sum(variances) ** 2 * is_elongated
        rotation = eccentricity * math.atan2(sign * doubled_covariance, sign * variance_difference) / 2
        return math.log(self.xx / initial.xx) / 2, math.log(self.yy / initial.yy) / 2, rotation


@compile_kernel
def _compute_index_range(projection: FloatArray, offset: float, radius: float) -> tuple[int, int]:
    center = len(projection) / 2 + offset
    return max(round(center - radius), 0), min(round(center + radius), len(projection))


@compile_kernel
def _compute_means(
    projection: FloatArray, target_size: tuple[float, float], offset: Offset
) -> tuple[float, float, float]:
    def sum_box(scale: float) -> tuple[float, int]:
        left, right = _compute_index_range(projection, offset[0], scale * target_size[0] / 2)
        top, bottom = _compute_index_range(projection, offset[1], scale * target_size[1] / 2)
        return projection[top:bottom, left:right].sum(), max((right - left) * (bottom - top), 1)

    core_sum, core_area = sum_box(CORE_SCALE)
    target_sum, target_area = sum_box(1.0)
    inner_sum, inner_area = sum_box(RING_INNER_SCALE)
    outer_sum, outer_area = sum_box(RING_OUTER_SCALE)
    ring_mean = (outer_sum - inner_sum) / max(outer_area - inner_area, 1)
    return core_sum / core_area, target_sum / target_area, ring_mean


@compile_kernel
def _compute_moments(
    projection: FloatArray,
    target_size: tuple[float, float],
    offset: Offset,
    threshold: float,
    support: tuple[float, float],
) -> tuple[float, float, float]:
    center = (len(projection) - 1) / 2
    mass = 1e-6
    x = y = xx = yy = xy = 0.0
    left, right = _compute_index_range(projection, offset[0], support[0] * target_size[0] / 2)
    top, bottom = _compute_index_range(projection, offset[1], support[1] * target_size[1] / 2)
    for row in range(top, bottom):
        v = 2 * (row - center - offset[1]) / target_size[1]
        for column in range(left, right):
            excess = projection[row, to_unsigned(column)] - threshold
            if excess > 0:
                u = 2 * (column - center - offset[0]) / target_size[0]
                weight = excess * min(max(3 * (1 - (u / support[0]) ** 2 - (v / support[1]) ** 2), 0), 1)
                mass += weight
                x, y = x + weight * u, y + weight * v
                xx, yy, xy = xx + weight * u * u, yy + weight * v * v, xy + weight * u * v
    x, y = x / mass, y / mass
    return xx / mass - x * x + PIXEL_VARIANCE, yy / mass - y * y + PIXEL_VARIANCE, xy / mass - x * y
