"""Creates bodies: from a target's box, and from foreground that no body explains."""

import math
from collections.abc import Sequence

import numpy as np

from segmentation.base.arrays import Float64Array, FloatArray, IntArray, UInt8Array
from segmentation.geometry.mask_patch import Box
from tracking.box_tracker.silhouette.body import ISOLATED_MASS_RANGE, Body
from tracking.box_tracker.silhouette.cluster_fit import ClusterFitter
from tracking.box_tracker.silhouette.detection import (
    BOX_MARGIN,
    MAX_CLUSTER_SIZE,
    MIN_ISOLATED_FRACTION,
    Silhouette,
    compute_bounds,
    find_large_clutter,
    remove_blobs,
)
from tracking.box_tracker.silhouette.foreground import MIN_COMPONENT_OPACITY, Components, ForegroundModel
from tracking.box_tracker.silhouette.template import SilhouetteTemplate

# This fraction of the typical mass, left unexplained in a component, starts an unmarked body.
MIN_NEW_BODY_MASS = 0.55
# The error scale of a box's center as an estimate of the centroid, in body lengths.
BOX_CENTER_SCALE = 0.05


def restore_blob(
    foreground: ForegroundModel, frame: UInt8Array, box: Float64Array, silhouette: Silhouette
) -> None:
    """Remove the blob in a box from the background, which has it if it rests or touches clutter.

    Args:
        foreground: The model to change.
        frame: (H, W, 3) uint8 RGB.
        box: x, y, width and height, in map pixels.
        silhouette: The group's typical blob.
    """
    stride = foreground.stride
    bounds = foreground.clip_bounds(compute_bounds(box, max(box[2:])))
    if not bounds.area:
        return
    scores = foreground.contrast.compute_scores(frame[bounds.scale_by(stride).slices], stride)
    inner = compute_bounds(box, 0).intersect_box(bounds).translate_by(-bounds.left, -bounds.top)
    is_foreground = scores >= silhouette.threshold
    is_clutter = find_large_clutter(is_foreground, silhouette.width / stride)
    mask = np.zeros(scores.shape, bool)
    mask[inner.slices] = (is_foreground & ~is_clutter)[inner.slices]
    restored = remove_blobs(scores, mask, silhouette.threshold)
    foreground.clear_background(bounds.slices, np.where(is_clutter, scores, restored))


def create_marked_body(foreground: ForegroundModel, box: Float64Array) -> tuple[Body, bool] | None:
    """Return a body for the largest blob in a box and whether that blob is whole and isolated, or None.

    Args:
        foreground: The segmented frame.
        box: x, y, width and height, in map pixels.
    """
    components = foreground.components
    bounds = foreground.clip_bounds(compute_bounds(box, BOX_MARGIN * min(box[2:])))
    opacity = np.pad(foreground.opacity[bounds.slices], 1)
    parts, part_labels = Components.from_opacity(opacity, MIN_COMPONENT_OPACITY)
    if not (part := int(parts.masses.argmax())):
        return None
    label = foreground.labels[bounds.slices][part_labels[1:-1, 1:-1] == part][0]
    if parts.masses[part] > MIN_ISOLATED_FRACTION * components.masses[label]:
        body = _create_body(foreground.opacity, foreground.labels, components, label)
        return body, not components.is_truncated[label]
    body = _create_body(opacity, part_labels, parts, part)
    body.pose[:2] += bounds.left - 1, bounds.top - 1
    return body, False


def borrow_template(
    foreground: ForegroundModel, body: Body, box: Float64Array, donors: Sequence[Body]
) -> None:
    """Give a body that is not isolated the template of one that is, fitted at its box's center.

    Args:
        foreground: The segmented frame.
        body: The body to change.
        box: Its x, y, width and height, in map pixels.
        donors: Bodies with reliable templates. The one whose size suits `box` best is used.
    """
    diagonal = math.hypot(*box[2:])
    templates = [donor.template for donor in donors]
    body.template = min(
        templates, key=lambda template: abs(math.hypot(template.length, template.width) - diagonal)
    )
    scale = BOX_CENTER_SCALE * body.template.length
    body.prior = np.array([*(box[:2] + box[2:] / 2 - 0.5), body.pose[2], scale, scale, math.pi])
    body.search_radius = 6 * scale
    label = find_body_label(foreground, body)
    fitter = ClusterFitter([body], foreground, label, body.pose[np.newaxis], [np.zeros((0, 2))])
    body.pose = fitter.fit_poses(0.0).poses[0]


def find_body_label(foreground: ForegroundModel, body: Body) -> int:
    """Return the index of the component with the most pixels near a body's centroid, or 0.

    Args:
        foreground: The segmented frame.
        body: A body with a pose in that frame.
    """
    labels = foreground.labels[_get_core_bounds(foreground, body).slices]
    return int(np.bincount(labels[labels > 0], minlength=1).argmax())


def is_near_clutter(foreground: ForegroundModel, body: Body) -> bool:
    """Return whether static clutter could hide a body.

    Args:
        foreground: The segmented frame.
        body: A body with a pose in that frame.
    """
    return not foreground.weights[_get_core_bounds(foreground, body).slices].all()


def create_unmarked_bodies(
    foreground: ForegroundModel, explained_masses: Float64Array, typical: SilhouetteTemplate
) -> dict[int, list[Body]]:
    """Return, by component index, a new body for each body mass that is unexplained.

    Args:
        foreground: The segmented frame.
        explained_masses: (C + 1,) the mass of each component that existing bodies account for.
        typical: The template for a body that is not isolated.
    """
    components = foreground.components
    body_counts = (components.masses - explained_masses) / typical.mass
    bodies = {}
    for label in np.flatnonzero(
        (body_counts > MIN_NEW_BODY_MASS) & (body_counts < MAX_CLUSTER_SIZE)
    ).tolist():
        if (
            explained_masses[label]
            or body_counts[label] > ISOLATED_MASS_RANGE[1]
            or components.is_truncated[label]
        ):
            pose = np.append(components.centers[label], components.axes[label, 2])
            bodies[label] = [Body(typical, pose.copy()) for _ in range(round(body_counts[label]))]
        else:
            bodies[label] = [_create_body(foreground.opacity, foreground.labels, components, label)]
    return bodies


def _get_core_bounds(foreground: ForegroundModel, body: Body) -> Box:
    return foreground.clip_bounds(compute_bounds(np.append(body.pose[:2], (1, 1)), body.template.width))


def _create_body(opacity: FloatArray, labels: IntArray, components: Components, label: int) -> Body:
    axes = components.axes[label]
    pose = np.append(components.centers[label], axes[2])
    return Body(SilhouetteTemplate.from_component(opacity, labels, label, pose, axes), pose)
