"""Tracking several targets through a video in one decoding pass, preserving manual frames."""

import contextlib
import itertools
from collections import deque
from collections.abc import Collection, Generator, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from segmentation.annotations.prompt import Prompt
from segmentation.base.arrays import Mask, UInt8Array
from segmentation.base.backends import check_backend_name, load_backend
from segmentation.base.bands import NULL_MONITOR, Monitor
from segmentation.geometry.coordinates import Rectangle
from segmentation.geometry.mask_patch import Box, MaskPatch
from segmentation.geometry.packed_mask import PackedMask
from segmentation.image.pyramid import build_pyramid
from segmentation.selection.backend import LazyPredictor, SelectionRequest
from tracking.box_tracker.joint_tracker import JointTracker
from tracking.box_tracker.point_tracker import PointTracker
from tracking.box_tracker.search_result import SearchResult
from tracking.box_tracker.state import FLAGGED_CONFIDENCE, State
from tracking.mask_tracker.backend import (
    DEFAULT_MASK_TRACKING_BACKEND,
    MASK_TRACKING_BACKENDS,
    get_selection_backend,
)
from tracking.mask_tracker.competition import MaskClaim, count_shared_pixels, resolve_claims
from tracking.mask_tracker.masked_target import MaskedTarget
from tracking.project.boxes import validate_box
from tracking.project.track import FrameResult, Track, TrackStatus
from tracking.video.base import Video

# A stored mask that covers more than this fraction of a target's predicted mask is on the same object, for
# example from before a correction, and does not compete.
MAX_STORED_MASK_OVERLAP = 0.5


@dataclass(frozen=True)
class TrackingStep:
    """The output of `track_targets` for one frame.

    Attributes:
        frame_index: The frame's index in the video.
        pixels: (H, W, 3) uint8 RGB frame.
        results: The new result of each track that changed in this frame, by track id.
        search_results: The box tracker's diagnostics, by track id.
    """

    frame_index: int
    pixels: UInt8Array
    results: dict[int, FrameResult]
    search_results: Mapping[int, SearchResult]


def track_targets(
    video: Video,
    tracks: Sequence[Track],
    frame_range: range,
    *,
    retrack_ids: Collection[int] = (),
    color_only: bool = False,
    backend: str = DEFAULT_MASK_TRACKING_BACKEND,
    monitor: Monitor = NULL_MONITOR,
) -> Generator[TrackingStep]:
    """Track each target from every frame that has a box and is followed by untracked frames.

    All targets exclude each other, including those that already have results, so pass every track.

    Args:
        video: The source of the frames.
        tracks: The targets, with their existing results. They are not modified.
        frame_range: Consecutive frame indices, ascending or descending.
        retrack_ids: Ids of the tracks whose existing results are also replaced. Manual frames are never
            replaced: a new tracker starts from each one.
        color_only: As for `Tracker`.
        backend: As for `MaskTracker`. It applies to the tracks that have masks.
        monitor: Receives progress and signals cancellation.

    Yields:
        One step for each frame, from the first to the last that any target requires.
    """
    check_backend_name(backend, MASK_TRACKING_BACKENDS)
    schedules = [_TrackSchedule(track, frame_range, track.id in retrack_ids) for track in tracks]
    required = np.flatnonzero(
        np.any([schedule.is_start | schedule.is_tracked for schedule in schedules], axis=0)
    )
    required_range = frame_range[required[0] : required[-1] + 1] if len(required) else frame_range[:0]
    mask_stage = _MaskStage(tracks, backend, monitor)
    with contextlib.closing(video.frames(required_range, monitor)) as frames:
        box_steps = _track_boxes(
            video, zip(required_range, frames, strict=True), schedules, color_only, monitor
        )
        for box_step in box_steps:
            queue = deque([box_step])
            while queue:
                queue.extend(
                    itertools.islice(box_steps, max(mask_stage.lookahead_frame_count + 1 - len(queue), 0))
                )
                step = mask_stage.complete_step(queue.popleft(), queue)
                yield _flag_unverified_results(step, schedules)


@dataclass(frozen=True)
class _BoxStep:
    """The box trackers' output for one frame. The dictionaries are keyed by track id."""

    frame_index: int
    pixels: UInt8Array
    is_corrupt: bool
    initial_states: dict[int, State]
    states: dict[int, State]
    search_results: Mapping[int, SearchResult]


class _TrackSchedule:
    """The frames in which one track starts a tracker or gets a new result.

    Attributes:
        is_start: For each position in the frame range, whether a tracker starts from the track's box.
        is_tracked: For each position in the frame range, whether the track gets a new result.
        is_unverified: For each position in the frame range, whether its tracker starts from a box that has
            been doubtful since the target was lost, and may therefore be on another object.
    """

    def __init__(self, track: Track, frame_range: range, retrack: bool) -> None:
        self.track = track
        self.frame_range = frame_range
        statuses = track.statuses[frame_range]
        is_writable = statuses != TrackStatus.MANUAL if retrack else statuses == TrackStatus.UNTRACKED
        is_writable[0] = False
        self.is_start = track.has_box[frame_range] & ~is_writable & np.append(is_writable[1:], False)
        # A run of writable frames is tracked only if the fixed frame before it has a box.
        last_fixed_positions = np.maximum.accumulate(np.where(is_writable, 0, np.arange(len(frame_range))))
        self.is_tracked = is_writable & self.is_start[last_fixed_positions]
        self.is_unverified = (
            self.is_tracked
            & _find_unverified_frames(track, frame_range.step)[frame_range][last_fixed_positions]
        )


def _find_unverified_frames(track: Track, direction: int) -> Mask:
    """Return (N,) bool: whether each frame has needed review since a lost frame, in tracking order."""
    positions = np.arange(len(track.statuses))
    last_lost, last_confident = (
        np.maximum.accumulate(np.where(mask[::direction], positions, -1))
        for mask in (track.statuses == TrackStatus.LOST, track.has_box & ~track.needs_review)
    )
    return np.asarray((last_lost > last_confident)[::direction])


def _flag_unverified_results(step: TrackingStep, schedules: Sequence[_TrackSchedule]) -> TrackingStep:
    results = dict(step.results)
    for schedule in schedules:
        if schedule.is_unverified[schedule.frame_range.index(step.frame_index)]:
            result = results[schedule.track.id]
            results[schedule.track.id] = result._replace(
                confidence=min(result.confidence, FLAGGED_CONFIDENCE)
            )
    return replace(step, results=results)


def _track_boxes(
    video: Video,
    frames: Iterable[tuple[int, UInt8Array]],
    schedules: Sequence[_TrackSchedule],
    color_only: bool,
    monitor: Monitor,
) -> Iterator[_BoxStep]:
    tracker = JointTracker(color_only=color_only)
    point_ids = {schedule.track.id for schedule in schedules if schedule.track.is_point}
    point_trackers: dict[int, PointTracker] = {}
    for frame_index, pixels in frames:
        monitor.check_cancelled()
        known_boxes, initial_states, states = {}, {}, {}
        for schedule in schedules:
            track, position = schedule.track, schedule.frame_range.index(frame_index)
            if schedule.is_tracked[position]:
                states[track.id] = State(None, 0.0)
                continue
            tracker.remove_target(track.id)
            if box := track.get_box(frame_index):
                # A point may lie on another target, so it excludes nothing.
                if not track.is_point:
                    known_boxes[track.id] = box
                if schedule.is_start[position]:
                    initial_states[track.id] = State(
                        validate_box(box, pixels.shape), 1.0, track.get_center(frame_index)
                    )
        # A corrupt frame has the pixels of another moment, so it measures nothing.
        is_corrupt = video.is_frame_corrupt(frame_index)
        point_trackers = {key: item for key, item in point_trackers.items() if key in states}
        if initial_states or not is_corrupt:
            measured = tracker.update_targets(pixels, float(video.playback_times[frame_index]), known_boxes)
            if not is_corrupt:
                states = measured | {
                    key: item.update_position(pixels) for key, item in point_trackers.items()
                }
        search_results = tracker.defer_search_results()
        for track_id in point_ids & initial_states.keys():
            point_trackers[track_id] = PointTracker(pixels, initial_states.pop(track_id))
        if initial_states:
            tracker.start_targets(initial_states)
        yield _BoxStep(frame_index, pixels, is_corrupt, initial_states, states, search_results)


class _MaskStage:
    """Adds the masks to the box trackers' output. It runs behind them by the backend's lookahead."""

    def __init__(self, tracks: Sequence[Track], backend: str, monitor: Monitor) -> None:
        self._tracks = {track.id: track for track in tracks}
        self._backend = backend
        self._monitor = monitor
        self._targets: dict[int, MaskedTarget] = {}

    @property
    def lookahead_frame_count(self) -> int:
        return max((target.propagator.lookahead_frame_count for target in self._targets.values()), default=0)

    def complete_step(self, step: _BoxStep, later_steps: Sequence[_BoxStep]) -> TrackingStep:
        self._targets = {key: target for key, target in self._targets.items() if key in step.states}
        masks = {} if step.is_corrupt else self._propagate_masks(step, later_steps)
        results = {}
        for track_id, state in step.states.items():
            if mask := masks.get(track_id):
                state = self._targets[track_id].accept_mask(mask)
            status = TrackStatus.LOST if state.lost else TrackStatus.TRACKED
            packed = PackedMask.from_patch(mask) if mask and mask.box.area else None
            results[track_id] = FrameResult(
                step.frame_index, status, state.box, state.confidence, packed, state.position
            )
        for track_id, state in step.initial_states.items():
            if self._tracks[track_id].wants_masks and (result := self._start_mask(track_id, step, state)):
                results[track_id] = result
        return TrackingStep(step.frame_index, step.pixels, results, step.search_results)

    def _propagate_masks(self, step: _BoxStep, later_steps: Sequence[_BoxStep]) -> dict[int, MaskPatch]:
        claims = []
        for track_id, target in self._targets.items():
            self._monitor.check_cancelled()
            upcoming = []
            for later in itertools.islice(later_steps, target.propagator.lookahead_frame_count):
                if later.is_corrupt or track_id not in later.states:
                    break
                upcoming.append((later.pixels, later.states[track_id]))
            claims.append(target.propose_mask(step.pixels, step.states[track_id], upcoming))
        stored_claims = [
            MaskClaim(mask, mask)
            for track in (self._tracks.values() if claims else ())
            if track.id not in step.states
            and (mask := track.get_mask(step.frame_index))
            and all(
                count_shared_pixels(mask, predicted)
                <= MAX_STORED_MASK_OVERLAP * np.count_nonzero(predicted.mask)
                for _, predicted in claims
            )
        ]
        masks = resolve_claims([*claims, *stored_claims])
        return dict(zip(self._targets, masks, strict=False))

    def _start_mask(self, track_id: int, step: _BoxStep, state: State) -> FrameResult | None:
        """Start a target's propagation. Return the frame's result with a predicted mask if it had none."""
        track, frame_index = self._tracks[track_id], step.frame_index
        assert state.box
        stored_mask = track.get_mask(frame_index)
        mask = stored_mask or _predict_box_mask(step.pixels, state.box, self._backend)
        backend = load_backend(self._backend, MASK_TRACKING_BACKENDS)
        self._targets[track_id] = MaskedTarget(backend, step.pixels, mask, state, self._monitor)
        if stored_mask:
            return None
        status, confidence = TrackStatus(track.statuses[frame_index]), float(track.confidences[frame_index])
        packed = PackedMask.from_patch(mask)
        return FrameResult(
            frame_index, status, track.get_box(frame_index), confidence, packed, state.position
        )


def _predict_box_mask(frame: UInt8Array, box: Rectangle, backend: str) -> MaskPatch:
    """Return the mask of the object that fills `box`, or the filled box if no object is found."""
    bounds = Box.from_shape(frame.shape)
    prompt = Prompt.from_rectangle(box, bounds, fill_if_empty=True)
    # A read-only or strided frame would make Numba compile a second version of each kernel.
    predictor = LazyPredictor(build_pyramid(frame.copy()), get_selection_backend(backend))
    change = predictor.predict_change(SelectionRequest(prompt, np.zeros(bounds.shape, bool)))
    return MaskPatch.from_mask(change.mask, change.box.left, change.box.top)
