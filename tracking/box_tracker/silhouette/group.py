"""`SilhouetteGroup`: all look-alikes of one color, marked or not, tracked jointly."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from segmentation.base.arrays import Float64Array, UInt8Array
from segmentation.geometry.coordinates import Rectangle
from tracking.box_tracker.silhouette import initialization
from tracking.box_tracker.silhouette.body import INITIAL_SEARCH_RADIUS, Body, MotionStatistics
from tracking.box_tracker.silhouette.detection import Silhouette, estimate_background
from tracking.box_tracker.silhouette.foreground import ForegroundModel
from tracking.box_tracker.silhouette.frame_fit import FrameFit, fit_frame
from tracking.box_tracker.silhouette.identity import IdentityVerifier
from tracking.box_tracker.silhouette.template import FIT_WEIGHT, SilhouetteTemplate, compute_motion_cost
from tracking.box_tracker.window import Pose

# With more unexplained foreground than this around it, in body masses, a silhouette shows nothing.
MAX_EXCESS_MASS = 4.0
# Look-alikes are tracked up to this many body lengths beyond a target's search radius.
CONTEXT_RADIUS = 2.0
# A body is hidden while it explains less than this fraction of its template, and lost after this many
# such frames.
MIN_CONTRIBUTION = 0.12
MAX_HIDDEN_FRAME_COUNT = 12
# From this contribution up, a lone body's motion enters the statistics.
MIN_RELIABLE_CONTRIBUTION = 0.6
# A cluster is searched exhaustively if its energy per body exceeds that of lone bodies by this.
ENERGY_TOLERANCE = 1.0
# An unmarked body is dropped after this many lost frames.
MAX_UNMARKED_LOST_COUNT = 3
# Bounds the time per frame in clutter.
MAX_UNMARKED_COUNT = 24
# A body that is found after more lost frames than this may be another one, if any is unaccounted for.
MAX_VERIFIED_LOST_COUNT = 5
# Evidence against an exchange of identities is clipped to this, in negative log density.
MAX_MARGIN = 30.0


@dataclass(frozen=True)
class BodyObservation:
    """A body's measurement in one frame.

    Attributes:
        pose: Centroid, and the ellipse with the body's second moments, in frame pixels.
        is_isolated: Whether the body had a whole component to itself.
        margin: How much less likely the best exchange of identities with another body is, as a log ratio.
        separation: Distance to the nearest other body in body lengths, or infinity.
        typical_energy: Mean misfit plus motion cost of the lone bodies. It is high if they bend or dart.
        contribution: Fraction of the template that explains pixels which no other body does.
        motion_cost: Negative log density of the pose under the motion model.
        excess_mass: Mass of the component that its bodies do not account for, in body masses.
        lost_count: Number of frames for which the body had been lost before this one.
        is_unverified: Whether the body was found again where another look-alike could have been.
    """

    pose: Pose
    is_isolated: bool
    margin: float
    separation: float
    typical_energy: float
    contribution: float
    motion_cost: float
    excess_mass: float
    lost_count: int
    is_unverified: bool


class SilhouetteGroup:
    """Tracks look-alikes through one shared back-projection.

    Args:
        frame: (H, W, 3) uint8 RGB first frame.
        silhouette: The blob of a typical target in `frame`.

    Attributes:
        silhouette: As given.
        targets: The marked bodies, by key.
    """

    def __init__(self, frame: UInt8Array, silhouette: Silhouette) -> None:
        self.silhouette = silhouette
        self._stride = stride = silhouette.stride
        scores = silhouette.contrast.compute_scores(frame, stride)
        background = estimate_background(scores, silhouette, stride)
        self._foreground = ForegroundModel(silhouette.contrast, stride, background)
        self._statistics = MotionStatistics()
        self.targets: dict[int, Body] = {}
        self._unmarked: list[Body] = []
        self._has_lost_unmarked = False
        self._verifier = IdentityVerifier()
        self._exchanged: set[Body] = set()

    def list_unmarked_poses(self) -> list[Pose]:
        """Return the poses of the unmarked look-alikes in the latest frame."""
        return [
            self._convert_pose(body.pose, body.template) for body in self._unmarked if not body.lost_count
        ]

    def add_targets(self, frame: UInt8Array, boxes: Mapping[int, Rectangle]) -> dict[int, Pose]:
        """Start marked bodies, and return the poses of those that have foreground in their box.

        Args:
            frame: (H, W, 3) uint8 RGB current frame.
            boxes: By key, x, y, width and height in frame pixels.
        """
        foreground = self._foreground
        map_boxes = {key: np.divide(box, self._stride) for key, box in boxes.items()}
        for box in map_boxes.values():
            initialization.restore_blob(foreground, frame, box, self.silhouette)
        radius = INITIAL_SEARCH_RADIUS + CONTEXT_RADIUS
        regions = [(*(box[:2] + box[2:] / 2), radius * max(box[2:])) for box in map_boxes.values()]
        foreground.segment_frame(frame, np.array(regions))
        started = {
            key: start
            for key, box in map_boxes.items()
            if (start := initialization.create_marked_body(foreground, box))
        }
        donors = [body for body, is_isolated in started.values() if is_isolated]
        donors += [body for body in self._list_bodies() if body.template_count > 1]
        for key, (body, is_isolated) in started.items():
            if is_isolated:
                self._evict_targets(body)
            elif donors:
                initialization.borrow_template(foreground, body, map_boxes[key], donors)
            self._replace_unmarked(body)
            self.targets[key] = body
        if started:
            bodies = self._list_bodies()
            labels = [initialization.find_body_label(foreground, body) for body in bodies]
            masses = [body.template.mass for body in bodies]
            self._start_unmarked(np.bincount(labels, masses, len(foreground.components.masses)).astype(float))
        return {key: self._convert_pose(body.pose, body.template) for key, (body, _) in started.items()}

    def remove_target(self, key: int) -> None:
        """Stop reporting a target. Its body is tracked on as an unmarked look-alike.

        Args:
            key: A key of `targets`.
        """
        self._unmarked.append(self.targets.pop(key))

    def update_bodies(
        self, frame: UInt8Array, interval_ratio: float, taken_centers: Mapping[int, Sequence[Pose]]
    ) -> dict[int, BodyObservation | None]:
        """Locate all bodies in the next frame, and return each target's measurement, or None if it is lost.

        Args:
            frame: (H, W, 3) uint8 RGB.
            interval_ratio: This frame's interval divided by the previous one.
            taken_centers: By key, the known poses of other targets, which that target avoids.
        """
        bodies = self._list_bodies()
        for body in bodies:
            body.predict_pose(self._statistics, interval_ratio)
        regions = [
            (*body.prior[:2], body.search_radius + CONTEXT_RADIUS * body.template.length)
            for body in self.targets.values()
        ]
        self._foreground.segment_frame(frame, np.array(regions))
        taken = [
            np.reshape([pose[:2] for pose in taken_centers.get(key, ())], (-1, 2)) / self._stride - 0.5
            for key in (*self.targets, *[-1] * len(self._unmarked))
        ]
        fit = fit_frame(bodies, self._foreground, taken, self._statistics.typical_energy + ENERGY_TOLERANCE)
        for first, second in np.argwhere(np.triu(np.isfinite(fit.margins))).tolist():
            self._verifier.record_contact(bodies[first], bodies[second], fit.margins[first, second])
        missing_count = sum(body.lost_count > MAX_VERIFIED_LOST_COUNT for body in bodies)
        observations = [
            self._update_body(body, fit, index, missing_count) for index, body in enumerate(bodies)
        ]
        self._has_lost_unmarked |= any(body.lost_count and body.template_count > 2 for body in self._unmarked)
        self._unmarked = [body for body in self._unmarked if body.lost_count <= MAX_UNMARKED_LOST_COUNT]
        self._exchanged = self._verifier.correct_identities(self._list_bodies())
        # A look-alike is free before it touches a body, so only free components start one.
        is_occupied = np.zeros(len(self._foreground.components.masses), bool)
        is_occupied[fit.labels] = (fit.excess_masses <= MAX_EXCESS_MASS) & np.not_equal(fit.labels, 0)
        is_occupied[self._start_unmarked(np.where(is_occupied, np.inf, 0))] = True
        self._foreground.update_background(is_occupied)
        return dict(zip(self.targets, observations, strict=False))

    def _list_bodies(self) -> list[Body]:
        return [*self.targets.values(), *self._unmarked]

    def _update_body(
        self, body: Body, fit: FrameFit, index: int, missing_count: int
    ) -> BodyObservation | None:
        """Apply `fit[index]` to `body`. `missing_count` bodies have been lost for long."""
        foreground = self._foreground
        pose, contribution, is_shared = (
            fit.poses[index],
            float(fit.contributions[index]),
            fit.is_shared[index],
        )
        # An isolated body is measured even if it is too bent to match its template.
        if contribution >= MIN_CONTRIBUTION or fit.is_isolated[index]:
            body.hidden_count = 0
        elif is_shared and body.hidden_count < MAX_HIDDEN_FRAME_COUNT:
            body.hidden_count += 1
        else:
            body.extrapolate_pose(foreground.labels.shape)
            body.is_occluded |= bool(
                body.has_exited or body.hidden_count or initialization.is_near_clutter(foreground, body)
            )
            return None
        motion_cost = compute_motion_cost(body.prior, *pose.tolist())
        if (
            not is_shared
            and contribution > MIN_RELIABLE_CONTRIBUTION
            and body.measured_count
            and not body.lost_count
        ):
            self._statistics.record_motion(body, pose, motion_cost + FIT_WEIGHT * (1 - contribution))
        shape = body.template
        if is_isolated := bool(fit.is_isolated[index]):
            label, components = fit.labels[index], foreground.components
            maps = foreground.opacity, foreground.labels
            shape = SilhouetteTemplate.from_component(*maps, label, pose, components.axes[label])
            body.update_template(shape)
            self._verifier.record_mass(body, components.masses[label])
        may_be_another = (
            missing_count > 1 or self._has_lost_unmarked or (body.has_exited and bool(self._unmarked))
        )
        observation = BodyObservation(
            pose=self._convert_pose(pose, shape),
            is_isolated=is_isolated,
            margin=0.0 if body in self._exchanged else min(float(fit.margins[index].min()), MAX_MARGIN),
            separation=float(fit.separations[index]) / body.template.length,
            typical_energy=self._statistics.typical_energy,
            contribution=contribution,
            motion_cost=motion_cost,
            excess_mass=float(fit.excess_masses[index]),
            lost_count=body.lost_count,
            is_unverified=body.lost_count > MAX_VERIFIED_LOST_COUNT and may_be_another,
        )
        body.accept_pose(pose.copy(), is_isolated=is_isolated)
        return observation

    def _start_unmarked(self, explained_masses: Float64Array) -> list[int]:
        """Start bodies for the unexplained foreground, and return the indices of their components."""
        templates = sorted(
            (body.template for body in self.targets.values()), key=lambda template: template.mass
        )
        bodies = initialization.create_unmarked_bodies(
            self._foreground, explained_masses, templates[len(templates) // 2]
        )
        centers = self._foreground.components.centers
        # A component near a target that was just lost is left for that target to recover.
        just_lost = [body for body in self.targets.values() if 0 < body.lost_count <= MAX_UNMARKED_LOST_COUNT]
        distances = {
            label: min(math.dist(centers[label], body.pose[:2]) for body in self.targets.values())
            for label in bodies
            if all(math.dist(centers[label], body.pose[:2]) > body.template.length for body in just_lost)
        }
        for label in sorted(distances, key=distances.__getitem__):
            if len(self._unmarked) < MAX_UNMARKED_COUNT:
                self._unmarked += bodies[label]
        return list(bodies)

    def _evict_targets(self, body: Body) -> None:
        """Make any earlier target on an isolated new target's blob lost: the user's box overrules it."""
        for other in self.targets.values():
            if math.dist(other.pose[:2], body.pose[:2]) < body.template.width / 2:
                other.lost_count = MAX_VERIFIED_LOST_COUNT + 1

    def _replace_unmarked(self, body: Body) -> None:
        """Drop the unmarked body at a new target's position. The target inherits its velocity."""
        nearest = min(
            self._unmarked, key=lambda other: math.dist(other.pose[:2], body.pose[:2]), default=None
        )
        if nearest and math.dist(nearest.pose[:2], body.pose[:2]) < body.template.length / 3:
            self._unmarked.remove(nearest)
            body.velocity, body.measured_count = nearest.velocity, nearest.measured_count

    def _convert_pose(self, pose: Float64Array, shape: SilhouetteTemplate) -> Pose:
        x, y, angle = pose.tolist()
        stride = self._stride
        return Pose(
            (x + 0.5) * stride, (y + 0.5) * stride, shape.length * stride, shape.width * stride, angle
        )
