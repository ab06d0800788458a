"""`JointTracker`: chooses a method for each target, and makes the targets exclude each other."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from segmentation.base.arrays import FloatArray, UInt8Array
from segmentation.base.errors import InputError
from segmentation.geometry.coordinates import Rectangle
from tracking.box_tracker.appearance_tracker import AppearanceTracker
from tracking.box_tracker.color_model import compute_color_signature
from tracking.box_tracker.confidence import ConfidenceFeatures
from tracking.box_tracker.search_result import SearchResult
from tracking.box_tracker.silhouette.detection import Silhouette, find_silhouette, has_look_alike
from tracking.box_tracker.silhouette.group import SilhouetteGroup
from tracking.box_tracker.silhouette.target import SilhouetteTarget
from tracking.box_tracker.state import State
from tracking.box_tracker.window import Pose

# Upper bound on the ratio of consecutive frame intervals, by which the velocities are rescaled.
MAX_INTERVAL_RATIO = 8.0
# Another target is a rival if the Bhattacharyya coefficient of their colors reaches this, and their sizes
# differ by less than this factor.
MIN_RIVAL_SIMILARITY = 0.6
MAX_RIVAL_SIZE_RATIO = 2.0
# Two boxes mark the same object if their centers are within this fraction of the smaller size, until they
# are the separation distance apart.
COINCIDENCE_DISTANCE = 0.3
SEPARATION_DISTANCE = 1.5
# A target with a silhouette but no look-alike is checked again at this interval in frames, out to this
# many target sizes. One without a silhouette may have started against clutter, so it gets a few too.
LOOK_ALIKE_CHECK_INTERVAL = 8
LOOK_ALIKE_CHECK_RADIUS = 5.0
INITIAL_CHECK_COUNT = 4
# Silhouettes that are not distinct form a group only if this many similar targets are marked.
MIN_INDISTINCT_GROUP_SIZE = 3
# A group takes the colors of its faintest target if that has less than this of the typical contrast.
MIN_CONTRAST_RATIO = 0.8
# A target leaves its group after this many consecutive frames in which only its appearance found it.
MAX_FALLBACK_FRAME_COUNT = 5


@dataclass
class _Target:
    """A target has a silhouette or an appearance tracker, and both while its silhouette is unreliable."""

    state: State
    color_signature: FloatArray
    # Keys of the targets that marked the same object at the start, which this one does not avoid.
    coincident_keys: set[int] = field(default_factory=set)
    silhouette: SilhouetteTarget | None = None
    appearance: AppearanceTracker | None = None
    # The number of checks for look-alikes that are left.
    check_count: float = 0
    fallback_count: int = 0


class DeferredSearchResults(Mapping[int, SearchResult]):
    """Diagnostics by key. Most are never displayed, so each is computed on first access.

    Args:
        factories: By key, a function that returns the diagnostics, on any thread.
    """

    def __init__(self, factories: Mapping[int, Callable[[], SearchResult]]) -> None:
        self._factories = factories
        self._results: dict[int, SearchResult] = {}

    def __getitem__(self, key: int) -> SearchResult:
        if key not in self._results:
            self._results[key] = self._factories[key]()
        return self._results[key]

    def __iter__(self) -> Iterator[int]:
        return iter(self._factories)

    def __len__(self) -> int:
        return len(self._factories)


class JointTracker:
    """Tracks a changing set of targets. For each frame, call `update_targets`, then `start_targets`.

    Targets that stand out from the background and have look-alikes are tracked by their silhouettes, in
    one `SilhouetteGroup` per color. Every other target has an `AppearanceTracker`.

    Args:
        color_only: As for `Tracker`.
    """

    def __init__(self, *, color_only: bool = False) -> None:
        self._color_only = color_only
        self._targets: dict[int, _Target] = {}
        self._groups: list[SilhouetteGroup] = []
        self._frame: UInt8Array = np.zeros((0, 0, 3), np.uint8)
        self._frame_count = 0
        self._known_poses: dict[int, Pose] = {}
        self._time: float | None = None
        self._frame_interval = 0.0

    def update_targets(
        self, frame: UInt8Array, time: float | None, known_boxes: Mapping[int, Rectangle] | None = None
    ) -> dict[int, State]:
        """Locate all targets in the next frame, and return their states by key.

        Args:
            frame: (H, W, 3) uint8 RGB. It is kept without a copy.
            time: Timestamp of `frame` in seconds, or None for evenly spaced frames.
            known_boxes: By key, the boxes in `frame` of targets that are not tracked here but avoided.

        Raises:
            InputError: `time` is not finite.
        """
        interval_ratio = self._advance_time(time)
        previous_frame, self._frame = self._frame, frame
        self._frame_count += 1
        self._known_poses = {key: Pose.from_rectangle(box) for key, box in (known_boxes or {}).items()}
        for group in self._groups:
            self._update_group(group, previous_frame, interval_ratio)
        self._update_appearance_trackers(interval_ratio)
        poses = self._list_poses()
        for key, target in self._targets.items():
            target.coincident_keys -= {
                other
                for other in target.coincident_keys & poses.keys()
                if key in poses and not _is_within(poses[key], poses[other], SEPARATION_DISTANCE)
            }
            if target.silhouette and target.fallback_count >= MAX_FALLBACK_FRAME_COUNT:
                self._leave_group(key)
                target.check_count = math.inf
            elif target.check_count and not self._frame_count % LOOK_ALIKE_CHECK_INTERVAL:
                self._check_for_look_alikes(key)
        return {key: target.state for key, target in self._targets.items()}

    def start_targets(self, states: Mapping[int, State]) -> None:
        """Start or restart targets in the latest frame.

        Args:
            states: By key, each target's box, from `validate_box`, and its position.
        """
        boxes = {key: state.box for key, state in states.items() if state.box}
        for key in boxes:
            self.remove_target(key)
        poses = self._list_poses() | {key: Pose.from_rectangle(box) for key, box in boxes.items()}
        silhouettes: dict[int, Silhouette | None] = {}
        for key, box in boxes.items():
            target = _Target(states[key], compute_color_signature(self._frame, poses[key]))
            target.coincident_keys = {
                other for other in poses if _is_within(poses[key], poses[other], COINCIDENCE_DISTANCE)
            }
            for other in target.coincident_keys & self._targets.keys():
                self._targets[other].coincident_keys.add(key)
            self._targets[key] = target
            # The bodies of a group cannot share an object, so a second box on one stays out.
            if not target.coincident_keys & silhouettes.keys():
                silhouettes[key] = find_silhouette(self._frame, box)
        self._create_groups(silhouettes, boxes)
        for group in self._groups:
            joining_boxes = {
                key: boxes[key]
                for key, silhouette in silhouettes.items()
                if not self._targets[key].silhouette
                and group.silhouette.matches_box(self._frame, boxes[key], silhouette)
            }
            self._join_group(group, joining_boxes)
        self._groups = [group for group in self._groups if group.targets]
        for key in boxes:
            if not (target := self._targets[key]).silhouette:
                target.appearance = AppearanceTracker(self._frame, states[key], color_only=self._color_only)
                is_distinct = (silhouette := silhouettes.get(key)) and silhouette.is_distinct
                target.check_count = math.inf if is_distinct else INITIAL_CHECK_COUNT

    def remove_target(self, key: int) -> None:
        """Stop tracking a target.

        Args:
            key: The target's key. An unknown key removes nothing.
        """
        if key in self._targets:
            self._leave_group(key)
            del self._targets[key]

    def defer_search_results(self) -> DeferredSearchResults:
        """Return each target's diagnostics in the latest frame."""
        methods = {key: target.appearance or target.silhouette for key, target in self._targets.items()}
        return DeferredSearchResults(
            {key: method.defer_search_result() for key, method in methods.items() if method}
        )

    def get_confidence_features(self, key: int) -> tuple[str, ConfidenceFeatures]:
        """Return the name of the model that gave a target's latest confidence, and that model's inputs.

        Args:
            key: The key of a target that is not lost.
        """
        method = self._targets[key].appearance or self._targets[key].silhouette
        assert method
        return method.model_name, method.confidence_features

    def _list_poses(self) -> dict[int, Pose]:
        """Return the latest poses of all known and tracked targets that are not lost."""
        boxes = {key: target.state.box for key, target in self._targets.items()}
        return self._known_poses | {key: Pose.from_rectangle(box) for key, box in boxes.items() if box}

    def _advance_time(self, time: float | None) -> float:
        """Return the ratio of this frame's interval to the previous one."""
        # `time` is doubled so that the difference of two accepted values is finite too.
        if time is not None and not math.isfinite(2 * float(time)):
            raise InputError(f"time must be a finite number of seconds, got {time}")
        ratio = 1.0
        if time is not None and self._time is not None and (interval := abs(time - self._time)):
            ratio = min(interval / (self._frame_interval or interval), MAX_INTERVAL_RATIO)
            self._frame_interval = interval
        self._time = time
        return ratio

    def _update_group(
        self, group: SilhouetteGroup, previous_frame: UInt8Array, interval_ratio: float
    ) -> None:
        taken_poses = {
            key: [
                pose
                for other, pose in self._known_poses.items()
                if other not in self._targets[key].coincident_keys
            ]
            for key in group.targets
        }
        for key, observation in group.update_bodies(self._frame, interval_ratio, taken_poses).items():
            target = self._targets[key]
            assert target.silhouette
            previous_state, was_reliable = target.state, target.silhouette.is_reliable
            target.state = target.silhouette.update_state(self._frame, observation, taken_poses[key])
            if target.silhouette.is_reliable:
                target.appearance, target.fallback_count = None, 0
            elif was_reliable and previous_state.box and not np.may_share_memory(previous_frame, self._frame):
                target.appearance = AppearanceTracker(
                    previous_frame, previous_state, color_only=self._color_only, has_look_alikes=True
                )
                if not target.silhouette.is_verified:
                    target.appearance.revoke_verification()

    def _update_appearance_trackers(self, interval_ratio: float) -> None:
        trackers = {key: target.appearance for key, target in self._targets.items() if target.appearance}
        if not trackers:
            return
        candidates = {
            key: (pose, compute_color_signature(self._frame, pose)) for key, pose in self._known_poses.items()
        }
        for key, target in self._targets.items():
            if target.appearance:
                pose = target.appearance.predict_pose(interval_ratio)
            elif target.state.box:
                pose = Pose.from_rectangle(target.state.box)
            if target.state.box:
                candidates[key] = pose, target.color_signature
        for key, tracker in trackers.items():
            target = self._targets[key]
            rivals = [
                pose
                for other, (pose, signature) in candidates.items()
                if other not in target.coincident_keys
                and signature @ target.color_signature >= MIN_RIVAL_SIMILARITY
                and 1 / MAX_RIVAL_SIZE_RATIO < pose.size / tracker.pose.size < MAX_RIVAL_SIZE_RATIO
            ]
            if target.silhouette:
                rivals += target.silhouette.group.list_unmarked_poses()
            target.state = tracker.update_state(self._frame, rivals)
            target.fallback_count = 0 if target.state.lost else target.fallback_count + 1

    def _create_groups(
        self, silhouettes: Mapping[int, Silhouette | None], boxes: Mapping[int, Rectangle]
    ) -> None:
        """Add a group for each silhouette that has a look-alike and fits no existing group."""
        frame = self._frame
        found = {key: silhouette for key, silhouette in silhouettes.items() if silhouette}
        typical_mass = np.median([silhouette.mass for silhouette in found.values()] or 0)
        # A typical, isolated target gives the best colors and scale.
        for key in sorted(
            found, key=lambda key: (not found[key].is_isolated, abs(found[key].mass - typical_mass))
        ):
            silhouette = found[key]
            if any(group.silhouette.is_similar(silhouette) for group in self._groups):
                continue
            if silhouette.is_distinct:
                marked_matches = (
                    silhouette.matches_box(frame, boxes[other], silhouettes[other])
                    for other in silhouettes
                    if other != key
                )
                needs_group = (silhouette.is_isolated and any(marked_matches)) or has_look_alike(
                    frame, boxes[key], silhouette, max(frame.shape)
                )
            else:
                similar_count = sum(silhouette.is_similar(other) for other in found.values())
                needs_group = silhouette.is_isolated and similar_count >= MIN_INDISTINCT_GROUP_SIZE
            if needs_group:
                # A background that is nearer to the target color than the group's would count as foreground.
                peers = [peer for peer in found.values() if peer.is_isolated and silhouette.is_similar(peer)]
                faintest = min([silhouette, *peers], key=lambda peer: peer.contrast.distance)
                is_uneven = faintest.contrast.distance < MIN_CONTRAST_RATIO * silhouette.contrast.distance
                self._groups.append(SilhouetteGroup(frame, faintest if is_uneven else silhouette))

    def _join_group(self, group: SilhouetteGroup, boxes: Mapping[int, Rectangle]) -> None:
        for key, pose in group.add_targets(self._frame, boxes).items() if boxes else ():
            target = self._targets[key]
            target.silhouette = SilhouetteTarget(group, key, self._frame, target.state, pose)
            target.appearance, target.check_count = None, 0

    def _leave_group(self, key: int) -> None:
        target = self._targets[key]
        if target.silhouette:
            target.silhouette.group.remove_target(key)
            target.silhouette = None
            self._groups = [group for group in self._groups if group.targets]

    def _check_for_look_alikes(self, key: int) -> None:
        """Move a target to a group once a look-alike has come near it."""
        target = self._targets[key]
        assert target.appearance
        target.check_count -= 1
        if not (box := target.state.box) or not target.appearance.is_verified:
            return
        silhouette = find_silhouette(self._frame, box)
        radius = LOOK_ALIKE_CHECK_RADIUS * max(box[2:])
        if (
            silhouette
            and silhouette.is_isolated
            and silhouette.is_distinct
            and has_look_alike(self._frame, box, silhouette, radius)
        ):
            group = next((group for group in self._groups if group.silhouette.is_similar(silhouette)), None)
            self._join_group(joined := group or SilhouetteGroup(self._frame, silhouette), {key: box})
            if not group and joined.targets:
                self._groups.append(joined)


def _is_within(first: Pose, second: Pose, size_count: float) -> bool:
    return math.dist(first[:2], second[:2]) < size_count * min(first.size, second.size)
