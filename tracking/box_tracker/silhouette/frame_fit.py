"""The poses of all bodies in one frame, and how ambiguous each is."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from segmentation.base.arrays import Float64Array, Mask
from tracking.box_tracker.silhouette.assignment import assign_components
from tracking.box_tracker.silhouette.body import Body
from tracking.box_tracker.silhouette.cluster_fit import ClusterFitter
from tracking.box_tracker.silhouette.foreground import ForegroundModel
from tracking.box_tracker.silhouette.template import FIT_WEIGHT, compute_fit_energy, compute_motion_cost


@dataclass(frozen=True)
class FrameFit:
    """The result for N bodies.

    Attributes:
        labels: Each body's component index, or 0 if it has none.
        poses: (N, 3) in map coordinates, or NaN without a component.
        is_isolated: (N,) bool, whether a body is a whole component, and its pose comes from the moments.
        is_shared: (N,) bool, whether a body's component holds other bodies.
        contributions: (N,) fraction of a template that explains pixels which no other body does.
        excess_masses: (N,) mass of a body's component that no body accounts for, in body masses.
        separations: (N,) distance to the nearest other body in map pixels, or infinity.
        margins: (N, N) the energy that an exchange of two bodies would add, or infinity.
    """

    labels: list[int]
    poses: Float64Array
    is_isolated: Mask
    is_shared: Mask
    contributions: Float64Array
    excess_masses: Float64Array
    separations: Float64Array
    margins: Float64Array


def fit_frame(
    bodies: Sequence[Body],
    foreground: ForegroundModel,
    taken_centers: Sequence[Float64Array],
    typical_energy: float,
) -> FrameFit:
    """Assign the bodies to components, and fit those that are not alone and whole.

    Args:
        bodies: N bodies with current priors.
        foreground: The segmented frame.
        taken_centers: As for `assign_components`.
        typical_energy: As for `ClusterFitter.fit_poses`.
    """
    components, count = foreground.components, len(bodies)
    labels, poses = assign_components(bodies, foreground, taken_centers)
    members: defaultdict[int, list[int]] = defaultdict(list)
    for index in np.flatnonzero(labels).tolist():
        members[labels[index]].append(index)
    is_isolated, is_shared = np.zeros((2, count), bool)
    contributions, excess_masses = np.zeros((2, count))
    margins = np.full((count, count), np.inf)
    for label, indices in members.items():
        cluster = [bodies[index] for index in indices]
        mass_ratio = components.masses[label] / sum(body.template.mass for body in cluster)
        excess_masses[indices] = max(mass_ratio - 1, 0) * len(cluster)
        is_shared[indices] = len(cluster) > 1
        if len(cluster) == 1 and cluster[0].select_isolated(components)[label]:
            terms = foreground.weights, foreground.opacity
            energy = compute_fit_energy(*terms, cluster[0].template.points, poses[indices[0]])
            is_isolated[indices], contributions[indices] = True, -energy / FIT_WEIGHT
        else:
            taken = [taken_centers[index] for index in indices]
            fit = ClusterFitter(cluster, foreground, label, poses[indices], taken).fit_poses(typical_energy)
            poses[indices], contributions[indices] = fit.poses, fit.contributions
            margins[np.ix_(indices, indices)] = fit.margins
    distances = np.linalg.norm(poses[:, np.newaxis, :2] - [body.prior[:2] for body in bodies], axis=2)
    for first, second in np.argwhere(distances < [body.search_radius for body in bodies]).tolist():
        if labels[first] != labels[second]:
            margin = _compute_exchange_cost(bodies[first], poses[first], poses[second])
            margin += _compute_exchange_cost(bodies[second], poses[second], poses[first])
            margins[first, second] = margins[second, first] = max(margin, 0)
    separations = np.linalg.norm(poses[:, np.newaxis, :2] - poses[:, :2], axis=2)
    np.fill_diagonal(separations, np.inf)
    nearest = np.fmin.reduce(separations, axis=1)
    return FrameFit(labels, poses, is_isolated, is_shared, contributions, excess_masses, nearest, margins)


def _compute_exchange_cost(body: Body, own: Float64Array, other: Float64Array) -> float:
    """Return the change of the motion cost if `body` took the pose `other`. A missing pose costs 0."""
    own_cost, other_cost = (
        0.0
        if np.isnan(x)
        else compute_motion_cost(body.prior, x, y, body.prior[2] if body.template.is_round else angle)
        for x, y, angle in (own.tolist(), other.tolist())
    )
    return other_cost - own_cost
