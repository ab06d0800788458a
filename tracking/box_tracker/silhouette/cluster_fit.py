"""The joint fit of the bodies that share one connected component."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from segmentation.base.arrays import Float64Array, FloatArray
from segmentation.geometry.mask_patch import Box
from tracking.box_tracker.silhouette.assignment import compute_exclusion_cost
from tracking.box_tracker.silhouette.body import Body
from tracking.box_tracker.silhouette.foreground import ForegroundModel
from tracking.box_tracker.silhouette.template import (
    FIT_WEIGHT,
    compute_fit_energy,
    compute_motion_cost,
    multiply_transmission,
    refine_pose,
    search_poses,
)

MAX_SWEEP_COUNT = 4
# A grid pose is refined if its energy is within this of the current pose's, which is refined already.
SEARCH_TOLERANCE = 4.0
# Larger clusters are fitted from fewer starting points, since each start costs a sweep over all bodies.
MAX_RESTART_CLUSTER_SIZE = 6


@dataclass(frozen=True)
class ClusterFit:
    """The poses of the N bodies in one component.

    Attributes:
        poses: (N, 3) in map coordinates.
        contributions: (N,) fraction of each template that explains pixels which no other body does.
        margins: (N, N) the energy that an exchange of two bodies would add, or infinity.
    """

    poses: Float64Array
    contributions: Float64Array
    margins: Float64Array


class ClusterFitter:
    """Minimizes the squared error of the composited templates plus the motion costs, one body at a time.

    Args:
        bodies: The N bodies that are assigned to the component.
        foreground: The segmented frame.
        label: Index of the component.
        coarse_poses: (N, 3) each body's best pose on the component, if it were alone.
        taken_centers: For each body, (M, 2) positions that belong to other targets, in map pixels.
    """

    def __init__(
        self,
        bodies: Sequence[Body],
        foreground: ForegroundModel,
        label: int,
        coarse_poses: Float64Array,
        taken_centers: Sequence[Float64Array],
    ) -> None:
        self._bodies = bodies
        margin = 1.2 * max(body.template.length for body in bodies)
        corners = coarse_poses[:, :2].min(axis=0) - margin, coarse_poses[:, :2].max(axis=0) + margin
        bounds = foreground.clip_bounds(Box(*np.concatenate(corners).astype(int).tolist()))
        self._origin = np.array([bounds.left, bounds.top, 0.0])
        labels = foreground.labels[bounds.slices]
        self._opacity = foreground.opacity[bounds.slices] * (labels == label)
        # Other components belong to other bodies, or to this one if an occluder splits it.
        self._weights = foreground.weights[bounds.slices] * ((labels == label) | (labels == 0))
        self._labels = np.zeros(labels.shape, np.int32)
        self._priors = [body.prior - np.append(self._origin, (0, 0, 0)) for body in bodies]
        self._coarse_poses = coarse_poses - self._origin
        self._taken_centers = [centers - self._origin[:2] for centers in taken_centers]

    def fit_poses(self, typical_energy: float) -> ClusterFit:
        """Return the best of several local minima.

        Args:
            typical_energy: The energy per body up to which the minimum nearest the prediction is accepted.
        """
        count = len(self._bodies)
        energy, poses = self._minimize_energy(np.array([prior[:3] for prior in self._priors]), range(count))
        if energy > typical_energy * count:
            fits = [(energy, poses), self._minimize_energy(poses.copy(), range(count), search=True)]
            if 1 < count <= MAX_RESTART_CLUSTER_SIZE:
                fits += [
                    self._minimize_energy(self._insert_greedily(first), range(count))
                    for first in range(count)
                ]
            energy, poses = min(fits, key=lambda fit: fit[0])
        margins = np.full((count, count), np.inf)
        for first, second in itertools.combinations(range(count), 2):
            if math.dist(poses[first, :2], poses[second, :2]) > self._bodies[first].template.length:
                continue
            swapped_energy, swapped = self._minimize_energy(
                self._swap_poses(poses, first, second), (first, second)
            )
            # The descent may undo the exchange, unless the two are at the same position anyway.
            if (
                math.dist(swapped[first, :2], poses[second, :2])
                <= math.dist(swapped[first, :2], poses[first, :2]) + 1
            ):
                margins[first, second] = margins[second, first] = abs(swapped_energy - energy)
            if swapped_energy < energy:
                energy, poses = swapped_energy, swapped
        contributions = [
            -compute_fit_energy(*self._compute_terms(poses, index), body.template.points, poses[index])
            for index, body in enumerate(self._bodies)
        ]
        return ClusterFit(poses + self._origin, np.divide(contributions, FIT_WEIGHT), margins)

    def _swap_poses(self, poses: Float64Array, first: int, second: int) -> Float64Array:
        """Exchange two poses. Each body keeps the end of the axis that is nearer to its predicted heading."""
        swapped = poses.copy()
        swapped[[first, second]] = poses[[second, first]]
        for index in first, second:
            if self._bodies[index].template.is_round:
                swapped[index, 2] = poses[index, 2]
            elif math.cos(swapped[index, 2] - self._priors[index][2]) < 0:
                swapped[index, 2] += math.pi
        return swapped

    def _insert_greedily(self, first: int) -> Float64Array:
        poses = np.full(self._coarse_poses.shape, np.nan)
        poses[first] = self._coarse_poses[first]
        for index in np.roll(np.arange(len(poses)), -first)[1:]:
            poses[index] = self._search_pose(index, *self._compute_terms(poses, index))
        return poses

    def _minimize_energy(
        self, poses: Float64Array, indices: Sequence[int], *, search: bool = False
    ) -> tuple[float, Float64Array]:
        """Refine `poses[indices]` in place until they settle, and return the total energy and `poses`."""
        for sweep in range(MAX_SWEEP_COUNT if len(poses) > 1 else 1):
            previous = poses.copy()
            for index in indices:
                terms = self._compute_terms(poses, index)
                energy = self._refine_pose(index, terms, poses[index])
                if search and sweep < 2:
                    searched = self._search_pose(index, *terms, energy + SEARCH_TOLERANCE)
                    if self._refine_pose(index, terms, searched) < energy:
                        poses[index] = searched
            if np.abs(poses - previous).max() < 0.3:
                break
        return self._compute_energy(poses), poses

    def _refine_pose(self, index: int, terms: tuple[FloatArray, FloatArray], pose: Float64Array) -> float:
        template = self._bodies[index].template
        angle_per_pixel = 0.0 if template.is_round else 3 / template.length
        return refine_pose(*terms, template.points, self._priors[index], pose, angle_per_pixel)

    def _search_pose(self, index: int, a: FloatArray, b: FloatArray, bound: float = math.inf) -> Float64Array:
        body = self._bodies[index]
        points, is_round = body.template.points, body.template.is_round
        (best,) = search_poses(
            a,
            b,
            self._opacity,
            self._labels,
            np.array([bound]),
            points,
            self._priors[index],
            body.search_radius,
            is_round,
        )
        return np.array(best[:3] if np.isfinite(best[0]) else self._coarse_poses[index])

    def _compute_transmission(self, poses: Float64Array, excluded_index: int) -> FloatArray:
        transmission = np.ones(self._opacity.shape, np.float32)
        for index, (body, pose) in enumerate(zip(self._bodies, poses, strict=True)):
            if index != excluded_index and not math.isnan(pose[0]):
                multiply_transmission(transmission, body.template.opacity, pose)
        return transmission

    def _compute_terms(self, poses: Float64Array, index: int) -> tuple[FloatArray, FloatArray]:
        """Return the maps A and B for one body, given all others."""
        transmission = self._compute_transmission(poses, index)
        weighted = self._weights * transmission
        return weighted * transmission, weighted * (self._opacity - 1 + transmission)

    def _compute_energy(self, poses: Float64Array) -> float:
        residual = self._opacity - 1 + self._compute_transmission(poses, -1)
        norm = np.mean([np.vdot(body.template.opacity, body.template.opacity) for body in self._bodies])
        energy = FIT_WEIGHT * float(np.vdot(self._weights * residual, residual) / max(norm, 1e-6))
        for body, prior, pose, centers in zip(
            self._bodies, self._priors, poses.tolist(), self._taken_centers, strict=True
        ):
            energy += compute_motion_cost(prior, *pose) + compute_exclusion_cost(body, pose[:2], centers)
        return energy
