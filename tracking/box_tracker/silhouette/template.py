"""A body's silhouette, and the search for the pose at which it best explains the foreground.

A pose is (3,) x, y and angle, in map pixels and radians. Where other bodies already cover a fraction O of
a pixel with opacity F, adding a template value T changes the squared error by T * T * A - 2 * T * B, with
A = (1 - O)^2 and B = (1 - O) * (F - O). So bodies may overlap, but gain only from unexplained pixels.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from segmentation.base.arrays import Float64Array, FloatArray, IntArray
from segmentation.numerics.jit import compile_inline, compile_kernel, to_unsigned

# The energy that a perfectly explained body gains, in the units of the motion cost (negative log density).
FIT_WEIGHT = 30.0
# Degrees of freedom of the Student's t motion model. Its heavy tails admit bounces and sudden turns.
MOTION_DEGREES_OF_FREEDOM = 4.0
MIN_POINT_OPACITY = 0.08
# The exhaustive search tries this many angles, on every second pixel that has the minimum opacity.
SEARCH_ANGLE_COUNT = 24
MIN_SEARCH_OPACITY = 0.25
# It first estimates the energy from one point in this many, and skips a pose that is worse than the best
# by more than the tolerance.
PREVIEW_STEP = 5
PREVIEW_TOLERANCE = 5.0
# The refinement halves its step, in map pixels, down to this.
MIN_REFINEMENT_STEP = 0.1
# Below this ratio of length to width, the orientation is not estimated.
MIN_ELONGATION = 1.25


@dataclass(frozen=True)
class SilhouetteTemplate:
    """The mean opacity around a body's centroid, with its long axis along x.

    Attributes:
        opacity: (S, S) float32 from 0 to 1. S is odd.
        length: Length of the ellipse with the same second moments, in map pixels.
        width: Width of that ellipse, in map pixels.
    """

    opacity: FloatArray
    length: float
    width: float

    @classmethod
    def from_component(
        cls, opacity: FloatArray, labels: IntArray, label: int, pose: Float64Array, axes: Float64Array
    ) -> "SilhouetteTemplate":
        """Cut one connected component out of a map.

        Args:
            opacity: (H, W) float32 foreground opacity.
            labels: (H, W) int32 component indices.
            label: Index of the component.
            pose: (3,) the body's pose.
            axes: The component's length and width, in map pixels.
        """
        radius = math.ceil(0.75 * axes[0]) + 2
        return cls(
            _sample_component(opacity, labels, int(label), pose, radius), float(axes[0]), float(axes[1])
        )

    @cached_property
    def mass(self) -> float:
        """Sum of the opacity, in map pixels."""
        return max(float(self.opacity.sum()), 1e-3)

    @property
    def is_round(self) -> bool:
        """Whether the body has no measurable orientation."""
        return self.length < MIN_ELONGATION * self.width

    @cached_property
    def points(self) -> Float64Array:
        """(N, 4) x, y, and the factors of A and of B in the energy, for a regular sample of the pixels."""
        return _list_points(self.opacity, 2 if self.width > 4 else 1)

    def blend_with(self, other: "SilhouetteTemplate", rate: float) -> "SilhouetteTemplate":
        """Return the weighted mean of two templates, at the size of `other`.

        Args:
            other: The newer template.
            rate: Weight of `other`, from 0 to 1.
        """
        margin = (len(other.opacity) - len(self.opacity)) // 2
        if margin > 0:
            opacity = np.pad(self.opacity, margin)
        else:
            opacity = self.opacity[-margin : len(self.opacity) + margin, -margin : len(self.opacity) + margin]
        return SilhouetteTemplate(
            opacity + np.float32(rate) * (other.opacity - opacity),
            self.length + rate * (other.length - self.length),
            self.width + rate * (other.width - self.width),
        )


@compile_kernel
def _list_points(opacity: FloatArray, step: int) -> Float64Array:
    radius = len(opacity) // 2
    points = np.empty((opacity.size, 4))
    count = 0
    for y in range(radius % step, len(opacity), step):
        for x in range(radius % step, len(opacity), step):
            value = opacity[y, x]
            if value >= MIN_POINT_OPACITY:
                points[count, 0], points[count, 1] = x - radius, y - radius
                points[count, 2], points[count, 3] = value * value, -2 * value
                count += 1
    scale = FIT_WEIGHT / max(points[:count, 2].sum(), 1e-6)
    for index in range(count):
        points[index, 2] *= scale
        points[index, 3] *= scale
    return points[:count].copy()


@compile_inline
def _interpolate_bilinear(values: FloatArray, x: float, y: float) -> float:
    """Return 0 outside `values`."""
    if not (0 <= x < values.shape[1] - 1 and 0 <= y < values.shape[0] - 1):
        return 0.0
    column, row = int(x), int(y)
    upper = values[row, column] + (x - column) * (values[row, column + 1] - values[row, column])
    lower = values[row + 1, column] + (x - column) * (values[row + 1, column + 1] - values[row + 1, column])
    return float(upper + (y - row) * (lower - upper))


@compile_kernel
def _sample_component(
    opacity: FloatArray, labels: IntArray, label: int, pose: Float64Array, radius: int
) -> FloatArray:
    cos, sin = math.cos(pose[2]), math.sin(pose[2])
    result = np.zeros((2 * radius + 1, 2 * radius + 1), np.float32)
    for v in range(-radius, radius + 1):
        for u in range(-radius, radius + 1):
            x, y = pose[0] + cos * u - sin * v, pose[1] + sin * u + cos * v
            value = _interpolate_bilinear(opacity, x, y)
            if value > 0:
                nearest_label = labels[int(y + 0.5), int(x + 0.5)]
                result[v + radius, u + radius] = value * (nearest_label == label or not nearest_label)
    return result


@compile_kernel
def multiply_transmission(transmission: FloatArray, template: FloatArray, pose: Float64Array) -> None:
    """Multiply a map by 1 - opacity of a posed template.

    Args:
        transmission: (H, W) float32 fraction of each pixel that no body covers.
        template: (S, S) float32 `SilhouetteTemplate.opacity`.
        pose: (3,) pose in the coordinates of `transmission`.
    """
    radius = len(template) // 2
    cos, sin = math.cos(pose[2]), math.sin(pose[2])
    for y in range(max(int(pose[1]) - radius, 0), min(int(pose[1]) + radius + 2, transmission.shape[0])):
        for x in range(max(int(pose[0]) - radius, 0), min(int(pose[0]) + radius + 2, transmission.shape[1])):
            dx, dy = x - pose[0], y - pose[1]
            transmission[y, x] *= 1 - _interpolate_bilinear(
                template, radius + cos * dx + sin * dy, radius - sin * dx + cos * dy
            )


@compile_kernel
def compute_motion_cost(prior: Float64Array, x: float, y: float, angle: float) -> float:
    """Return the negative log density of a pose, relative to that of the predicted pose.

    Args:
        prior: (6,) predicted x, y and angle, then the scales of the error along the body, across it, and
            of the angle.
        x: Centroid x, in map pixels.
        y: Centroid y, in map pixels.
        angle: Orientation, in radians.
    """
    cos, sin = math.cos(prior[2]), math.sin(prior[2])
    along = (cos * (x - prior[0]) + sin * (y - prior[1])) / prior[3]
    across = (cos * (y - prior[1]) - sin * (x - prior[0])) / prior[4]
    turn = ((angle - prior[2] + math.pi) % math.tau - math.pi) / prior[5]
    degrees = MOTION_DEGREES_OF_FREEDOM
    position_cost = (degrees + 2) / 2 * math.log1p((along**2 + across**2) / degrees)
    return position_cost + (degrees + 1) / 2 * math.log1p(turn**2 / degrees)


@compile_kernel
def compute_fit_energy(a: FloatArray, b: FloatArray, points: Float64Array, pose: Float64Array) -> float:
    """Return the change of the squared error from adding a body: -`FIT_WEIGHT` for a perfect fit.

    Args:
        a: (H, W) float32 A of the module's formula, times each pixel's weight.
        b: (H, W) float32 B, likewise.
        points: (N, 4) `SilhouetteTemplate.points`.
        pose: (3,) the body's pose.
    """
    cos, sin = math.cos(pose[2]), math.sin(pose[2])
    energy = 0.0
    for index in range(len(points)):
        u, v = points[index, 0], points[index, 1]
        x, y = pose[0] + cos * u - sin * v, pose[1] + sin * u + cos * v
        energy += points[index, 2] * _interpolate_bilinear(a, x, y)
        energy += points[index, 3] * _interpolate_bilinear(b, x, y)
    return energy


@compile_inline
def _sum_energy(
    a: FloatArray, b: FloatArray, points: Float64Array, offsets: IntArray, x: int, y: int, step: int
) -> float:
    """Estimate `compute_fit_energy` from the nearest pixels of every `step`-th point."""
    energy = weight = 0.0
    for point in range(0, len(points), step):
        column, row = to_unsigned(x + offsets[point, 0]), to_unsigned(y + offsets[point, 1])
        weight += points[point, 2]
        if column < a.shape[1] and row < a.shape[0]:
            energy += points[point, 2] * a[row, column] + points[point, 3] * b[row, column]
    return energy * FIT_WEIGHT / max(weight, 1e-6)


@compile_kernel
def search_poses(
    a: FloatArray,
    b: FloatArray,
    opacity: FloatArray,
    labels: IntArray,
    bounds: Float64Array,
    points: Float64Array,
    prior: Float64Array,
    radius: float,
    is_round: bool,
) -> Float64Array:
    """Return (C + 1, 4): for each component, the best grid pose on it and its energy, or NaN and its bound.

    Args:
        a: (H, W) float32, as for `compute_fit_energy`.
        b: (H, W) float32, as for `compute_fit_energy`.
        opacity: (H, W) float32. Only opaque pixels are tried as the centroid.
        labels: (H, W) int32 component indices.
        bounds: (C + 1,) for each component, the energy that a pose must be below.
        points: (N, 4) `SilhouetteTemplate.points`.
        prior: (6,) as for `compute_motion_cost`, whose result is part of the energy.
        radius: Maximum distance from the predicted position, in map pixels.
        is_round: Try only the predicted angle.
    """
    height, width = opacity.shape
    angle_count = 1 if is_round else SEARCH_ANGLE_COUNT
    angles = np.empty(angle_count)
    turn_costs = np.empty(angle_count)
    offsets = np.empty((angle_count, len(points), 2), np.int32)
    for index in range(angle_count):  # In order of increasing turn.
        angles[index] = prior[2] + (index + 1) // 2 * (-1) ** index * math.tau / angle_count
        turn_costs[index] = compute_motion_cost(prior, prior[0], prior[1], angles[index])
        cos, sin = math.cos(angles[index]), math.sin(angles[index])
        for point in range(len(points)):
            offsets[index, point, 0] = round(cos * points[point, 0] - sin * points[point, 1])
            offsets[index, point, 1] = round(sin * points[point, 0] + cos * points[point, 1])
    best = np.full((len(bounds), 4), np.nan)
    for label in range(len(bounds)):
        best[label, 3] = bounds[label]
    for y in range(max(int(prior[1] - radius), 0), min(int(prior[1] + radius) + 1, height)):
        for x in range(max(int(prior[0] - radius), 0), min(int(prior[0] + radius) + 1, width)):
            if (x + y) % 2 or opacity[y, x] < MIN_SEARCH_OPACITY:
                continue
            if (x - prior[0]) ** 2 + (y - prior[1]) ** 2 > radius**2:
                continue
            label = labels[y, x]
            if best[label, 3] < -FIT_WEIGHT:
                continue
            position_cost = compute_motion_cost(prior, float(x), float(y), prior[2])
            for index in range(angle_count):
                energy = position_cost + turn_costs[index]
                if energy - FIT_WEIGHT > best[label, 3]:
                    break
                preview = _sum_energy(a, b, points, offsets[index], x, y, PREVIEW_STEP)
                if energy + preview > best[label, 3] + PREVIEW_TOLERANCE:
                    continue
                energy += _sum_energy(a, b, points, offsets[index], x, y, 1)
                if energy < best[label, 3]:
                    best[label, 0], best[label, 1], best[label, 2], best[label, 3] = (
                        x,
                        y,
                        angles[index],
                        energy,
                    )
    return best


@compile_kernel
def refine_pose(
    a: FloatArray,
    b: FloatArray,
    points: Float64Array,
    prior: Float64Array,
    pose: Float64Array,
    angle_per_pixel: float,
) -> float:
    """Move `pose` in place to a local minimum of fit energy plus motion cost, and return that sum.

    Args:
        a: (H, W) float32, as for `compute_fit_energy`.
        b: (H, W) float32, as for `compute_fit_energy`.
        points: (N, 4) `SilhouetteTemplate.points`.
        prior: (6,) as for `compute_motion_cost`.
        pose: (3,) the pose to start from.
        angle_per_pixel: The angle step, in radians, that goes with a step of one pixel. 0 fixes the angle.
    """
    energy = compute_fit_energy(a, b, points, pose) + compute_motion_cost(prior, pose[0], pose[1], pose[2])
    step = 1.0
    while step >= MIN_REFINEMENT_STEP:
        previous_energy = energy
        for axis in range(3 if angle_per_pixel else 2):
            for sign in (-1, 1):
                start = pose[axis]
                pose[axis] += sign * step * (angle_per_pixel if axis == 2 else 1.0)
                trial = compute_fit_energy(a, b, points, pose)
                trial += compute_motion_cost(prior, pose[0], pose[1], pose[2])
                if trial < energy:
                    energy = trial
                    break
                pose[axis] = start
        if energy > previous_energy - 1e-3:
            step /= 2
    return energy
