"""The assignment of bodies to connected components."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from segmentation.base.arrays import Float64Array
from tracking.box_tracker.silhouette.body import Body
from tracking.box_tracker.silhouette.foreground import ForegroundModel
from tracking.box_tracker.silhouette.template import (
    FIT_WEIGHT,
    MIN_ELONGATION,
    compute_fit_energy,
    compute_motion_cost,
    search_poses,
)

# Costs are negative log densities. A body without a component pays `LOST_COST`, and one that was already
# lost pays `RECOVERY_COST` for taking any, so that it does not displace a body that was tracked there.
LOST_COST = 10.0
RECOVERY_COST = 4.0
# The gain from a component that has a whole body's mass left to explain.
COVERAGE_GAIN = 20.0
# The fraction of the template's misfit that enters the assignment. Bodies bend, so it is below 1.
MISFIT_FRACTION = 0.5
# A lost body takes only a component with this fraction of its mass left.
MIN_RECOVERY_COVERAGE = 0.4


def assign_components(
    bodies: Sequence[Body], foreground: ForegroundModel, taken_centers: Sequence[Float64Array]
) -> tuple[list[int], Float64Array]:
    """Assign all bodies in one Hungarian step, in which a component has one slot per nearby body.

    A further slot gains less, the less mass the component has left for it.

    Args:
        bodies: N bodies with current priors.
        foreground: The segmented frame.
        taken_centers: For each body, (M, 2) positions that belong to other targets, in map pixels.

    Returns:
        Each body's component index, or 0 if it is lost, and (N, 3) coarse poses on those components.
    """
    masses = foreground.components.masses
    candidates = np.stack([_search_components(body, foreground) for body in bodies])
    costs = np.full(candidates.shape[:2], np.inf)
    for index, label in np.argwhere(np.isfinite(candidates[..., 0])).tolist():
        body, (x, y, angle, energy) = bodies[index], candidates[index, label]
        motion_cost = compute_motion_cost(body.prior, x, y, angle)
        costs[index, label] = motion_cost + MISFIT_FRACTION * (energy - motion_cost + FIT_WEIGHT)
        costs[index, label] += RECOVERY_COST * (body.lost_count > 0)
        costs[index, label] += compute_exclusion_cost(body, (x, y), taken_centers[index])
    body_masses = np.array([body.template.mass for body in bodies])
    is_lost = np.array([body.lost_count > 0 for body in bodies])
    slot_labels, columns = [], []
    for label in np.flatnonzero(np.isfinite(costs).any(axis=0)).tolist():
        is_near = np.isfinite(costs[:, label])
        typical_mass = body_masses[costs[:, label].argmin()]
        for slot in range(min(is_near.sum(), math.ceil(masses[label] / typical_mass) + 2)):
            coverage = np.clip((masses[label] - slot * typical_mass) / body_masses, 0, 1)
            is_barred = is_lost & (coverage < MIN_RECOVERY_COVERAGE)
            columns.append(np.where(is_barred, np.inf, costs[:, label] - COVERAGE_GAIN * coverage))
            slot_labels.append(label)
    matrix = np.column_stack([*columns, np.full((len(bodies), len(bodies)), LOST_COST)])
    slots = linear_sum_assignment(matrix)[1]
    labels = [slot_labels[slot] if slot < len(slot_labels) else 0 for slot in slots]
    return labels, candidates[np.arange(len(bodies)), labels, :3]


def compute_exclusion_cost(body: Body, center: Sequence[float], taken_centers: Float64Array) -> float:
    """Return the cost of a position that coincides with another target's known position.

    It is finite, because an earlier result may be wrong.

    Args:
        body: Supplies the length scale.
        center: x and y, in map pixels.
        taken_centers: (M, 2) positions of other targets, in map pixels.
    """
    if not len(taken_centers):
        return 0.0
    distance = float(np.hypot(*(taken_centers - center).T).min())
    return LOST_COST * math.exp(-((4 * distance / body.template.length) ** 2))


def _search_components(body: Body, foreground: ForegroundModel) -> Float64Array:
    """Return (C + 1, 4) the body's best pose on each component and its energy. NaN marks no pose."""
    components, template, prior = foreground.components, body.template, body.prior
    terms = foreground.weights, foreground.opacity
    is_isolated = body.select_isolated(components)
    bounds = np.where(is_isolated, -np.inf, LOST_COST + COVERAGE_GAIN)
    best = search_poses(
        *terms,
        foreground.opacity,
        foreground.labels,
        bounds,
        template.points,
        prior,
        body.search_radius,
        template.is_round,
    )
    # The moments give the pose on a component of the body's own size, up to the direction of the axis.
    is_near = np.hypot(*(components.centers - prior[:2]).T) < body.search_radius
    for label in np.flatnonzero(is_isolated & is_near).tolist():
        length, width, axis_angle = components.axes[label].tolist()
        has_axis = length > MIN_ELONGATION * width
        x, y = components.centers[label].tolist()
        best[label, 3] = np.inf
        for angle in (axis_angle, axis_angle + math.pi) if has_axis else (prior[2],):
            energy = compute_fit_energy(*terms, template.points, np.array([x, y, angle]))
            energy += compute_motion_cost(prior, x, y, prior[2] if template.is_round else angle)
            if energy < best[label, 3]:
                best[label] = x, y, prior[2] if template.is_round else angle, energy
    return best
