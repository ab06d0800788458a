"""Editing one track's box and mask in one video frame."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import cv2
import numpy as np

from segmentation.annotations.prompt import Prompt
from segmentation.base.arrays import UInt8Array
from segmentation.geometry.coordinates import Point, Rectangle
from segmentation.geometry.mask_patch import EMPTY_PATCH, Box, MaskPatch
from segmentation.geometry.packed_mask import PackedMask
from segmentation.selection.backend import LazyPredictor, SelectionRequest
from tracking.project.boxes import box_to_rectangle, contains_point, find_matching_boxes, get_box_center
from tracking.project.editor import ProjectEditor
from tracking.project.track import FrameResult, Track, TrackStatus

# A prediction that is farther than this from a mask is a different object.
ADJACENCY_MARGIN_PIXELS = 2
# A click is on a different object if it is this far from the box, relative to the root of the box's area.
# A prediction that knows the existing mask would often connect the two through the background.
DISTANT_CLICK_RATIO = 0.25
# A box whose area changes by more than this factor is not a nudge, so its mask is predicted again.
MAX_NUDGE_AREA_RATIO = 3


class _MaskEdit(NamedTuple):
    """The last edit of a track's mask in a frame.

    Attributes:
        result: What the edit stored. The other fields apply only while the track still holds it.
        original_center: The position before the first of consecutive edits, or None if it is not kept.
    """

    result: FrameResult
    original_center: Point | None


class EditableFrame:
    """A decoded frame with its predictor and the edits applied to it.

    Args:
        frame_index: 0-based index of the frame in the video.
        pyramid: (H, W, 3) uint8 RGB frame, followed by copies of half the size each.

    Attributes:
        box_masks_by_track: The mask that was last predicted from a box alone, by track id.
    """

    def __init__(self, frame_index: int, pyramid: Sequence[UInt8Array]) -> None:
        self.frame_index = frame_index
        self.pyramid = pyramid
        self.bounds = Box.from_shape(pyramid[0].shape)
        self.predictor = LazyPredictor(pyramid)
        self.prompts_by_track: defaultdict[int, list[Prompt]] = defaultdict(list)
        self.box_masks_by_track: dict[int, PackedMask | None] = {}
        self.last_edits_by_track: dict[int, _MaskEdit] = {}


class SeparateObject(NamedTuple):
    """A clicked object that is apart from its target, so the click has not been applied.

    Attributes:
        target: The target that was clicked for.
        patch: The predicted mask of the object.
        prompt: The click.
    """

    target: "VideoMaskTarget"
    patch: MaskPatch
    prompt: Prompt


@dataclass
class VideoMaskTarget:
    """The `MaskTarget` for one track in one frame. An edit makes the frame a manual frame.

    Masks of different tracks may overlap, so other tracks are never changed and `protect` has no effect.

    Attributes:
        editor: Editor of the project that contains the track.
        frame: The frame to edit.
        track_id: Id of the track. Edits are ignored once the track is deleted.
        gesture: Merge token of the current undo step; see `ProjectEditor.edit_project`.
        on_separate_object: Receives a click whose meaning the user must choose.
    """

    editor: ProjectEditor
    frame: EditableFrame
    track_id: int
    gesture: object = field(default_factory=object, compare=False)
    on_separate_object: Callable[[SeparateObject], None] = field(default=lambda _: None, compare=False)

    @property
    def bounds(self) -> Box:
        """Extent of the frame, in pixels."""
        return self.frame.bounds

    @property
    def predictor(self) -> LazyPredictor:
        """Mask predictor for the frame."""
        return self.frame.predictor

    @property
    def revision(self) -> Hashable:
        """The frame's packed mask, so that tracking other frames does not invalidate a prediction."""
        track = self._get_track()
        return track.masks[self.frame.frame_index] if track else None

    def copy_mask(self) -> MaskPatch:
        """Return the track's mask in the frame, which is empty if there is none."""
        track = self._get_track()
        return (track.get_mask(self.frame.frame_index) if track else None) or EMPTY_PATCH

    def create_request(self, prompt: Prompt, *, protect: bool = False) -> SelectionRequest | None:
        """Snapshot the state that a prediction needs.

        Args:
            prompt: Click, stroke or box within `bounds`.
            protect: Unused.

        Returns:
            The request, or None if the prompt is empty or the track has been deleted.
        """
        track = self._get_track()
        if track is None or not (prompt.box.area if prompt.box else len(prompt.pixels)):
            return None
        if self._is_distant(track, prompt):
            return SelectionRequest(prompt, EMPTY_PATCH.to_mask(self.bounds))
        mask = self.copy_mask()
        previous_prompts = self.frame.prompts_by_track[self.track_id]
        if not mask.box.area:
            previous_prompts.clear()
        return SelectionRequest(prompt, mask.to_mask(self.bounds), tuple(previous_prompts))

    def apply_patch(
        self, patch: MaskPatch, positive: bool, prompt: Prompt | None = None, *, protect: bool = False
    ) -> None:
        """Add pixels to the track's mask or remove them.

        A distant click, or one whose object does not touch the target, replaces an unreliable result.
        In any other frame with a result it changes nothing, and goes to `on_separate_object`.

        Args:
            patch: Pixels to change, within `bounds`.
            positive: True adds the pixels, False removes them.
            prompt: Prompt from which `patch` was predicted. A box prompt keeps the track's box; any
                other edit sets the box to the bounding box of the mask.
            protect: Unused.
        """
        track = self._get_track()
        frame_index = self.frame.frame_index
        if not (track and prompt and positive and self._is_separate(track, patch, prompt)):
            self.combine_patch(patch, positive, prompt)
        elif track.needs_review[frame_index] or track.statuses[frame_index] == TrackStatus.INTERPOLATED:
            self.replace_mask(patch, prompt)
        else:
            self.on_separate_object(SeparateObject(self, patch, prompt))

    def combine_patch(self, patch: MaskPatch, positive: bool, prompt: Prompt | None = None) -> None:
        """Add or remove pixels, wherever they are. The position is kept while it is inside the new box.

        Args:
            patch: Pixels to change, within `bounds`.
            positive: True adds the pixels, False removes them.
            prompt: As for `apply_patch`.
        """
        if (track := self._get_track()) is None:
            return
        frame_index = self.frame.frame_index
        old_mask = self.copy_mask()
        mask = _combine_patches(old_mask, patch, positive)
        if prompt:
            self.frame.prompts_by_track[self.track_id].append(prompt)
        elif np.count_nonzero(mask.mask) == np.count_nonzero(old_mask.mask):
            return
        if not (prompt and prompt.box):
            # A drawn mask is worth tracking, and so is one that initializes the track.
            wants_masks = track.wants_masks or prompt is None or not track.has_box.any()
            self._store_mask(track, mask, self._get_original_center(track), wants_masks)
        elif mask.box.area and (box := track.get_box(frame_index)):
            result = FrameResult.create_manual(frame_index, box, mask, track.get_center(frame_index))
            self.frame.box_masks_by_track[self.track_id] = None if old_mask.box.area else result.mask
            self._store_result(result, track.wants_masks)

    def replace_mask(self, patch: MaskPatch, prompt: Prompt) -> None:
        """Move the target to another object in this frame.

        Args:
            patch: The object's mask, within `bounds`.
            prompt: Prompt from which `patch` was predicted.
        """
        if track := self._get_track():
            self.frame.prompts_by_track[self.track_id] = [prompt]
            mask = _combine_patches(EMPTY_PATCH, patch, positive=True)
            self._store_mask(track, mask, None, track.wants_masks or not track.has_box.any())

    def set_box(self, box: Rectangle) -> None:
        """Set the box. One that stays on the same object keeps the mask, and shifts the position equally.

        A mask that was predicted from the previous box alone is removed, so that it is predicted again.

        Args:
            box: x, y, width and height, in pixels.
        """
        if (track := self._get_track()) is None:
            return
        old = track.get_result(self.frame.frame_index)
        result = FrameResult.create_manual(old.frame_index, box)
        if old.box and old.center and _is_same_object(old.box, box):
            x, y = (np.add(old.center, get_box_center(box)) - get_box_center(old.box)).tolist()
            is_from_box = old.mask is self.frame.box_masks_by_track.get(self.track_id)
            result = result._replace(
                mask=None if is_from_box else old.mask, center=(x, y) if contains_point(box, (x, y)) else None
            )
        self._store_result(result, track.wants_masks)

    def erase_patch(self, patch: MaskPatch, *, protect: bool = False) -> None:
        """Remove pixels from the track's mask.

        Args:
            patch: Pixels to remove, within `bounds`.
            protect: Unused.
        """
        self.combine_patch(patch, positive=False)

    def commit_edit(self) -> None:
        """End the current undo step and save it."""
        self.gesture = object()
        self.editor.commit_edit()

    def _get_track(self) -> Track | None:
        return self.editor.project.get_track(self.track_id)

    def _is_distant(self, track: Track, prompt: Prompt) -> bool:
        """Return whether `prompt` is a positive click beyond `DISTANT_CLICK_RATIO` from the track's box."""
        box = track.get_box(self.frame.frame_index)
        if box is None or prompt.box or not prompt.positive:
            return False
        x, y, width, height = box
        offsets = prompt.pixels - np.clip(prompt.pixels, (x, y), (x + width, y + height))
        return bool(np.hypot(*offsets.T).min() > DISTANT_CLICK_RATIO * math.sqrt(width * height))

    def _is_separate(self, track: Track, patch: MaskPatch, prompt: Prompt) -> bool:
        """Return whether a click is distant, or its patch is apart from the mask, or else the box."""
        box = track.get_box(self.frame.frame_index)
        if box is None or prompt.box or not patch.mask.any():
            return False
        if self._is_distant(track, prompt):
            return True
        window = patch.box.add_margin(ADJACENCY_MARGIN_PIXELS)
        kernel = np.ones((2 * ADJACENCY_MARGIN_PIXELS + 1,) * 2, np.uint8)
        neighborhood = cv2.dilate(patch.to_mask(window).view(np.uint8), kernel).astype(bool)
        if (mask := track.get_mask(self.frame.frame_index)) is None:
            x, y, width, height = box
            overlap = Box.from_points([(x, y), (x + width, y + height)]).intersect_box(window)
            mask = MaskPatch(overlap, np.ones(overlap.shape, bool))
        return not (neighborhood & mask.to_mask(window)).any()

    def _get_original_center(self, track: Track) -> Point | None:
        """Return the position that is continuous with the adjacent frames, or None if they have none."""
        frame_index = self.frame.frame_index
        result = track.get_result(frame_index)
        last_edit = self.frame.last_edits_by_track.get(self.track_id)
        if last_edit and last_edit.result.mask is result.mask and last_edit.result.box == result.box:
            return last_edit.original_center
        has_neighbor = track.has_box[max(frame_index - 1, 0) : frame_index + 2].sum() > 1
        return result.center if has_neighbor else None

    def _store_mask(self, track: Track, mask: MaskPatch, center: Point | None, wants_masks: bool) -> None:
        frame_index = self.frame.frame_index
        if mask.box.area:
            box = box_to_rectangle(mask.box)
            is_inside = center is not None and contains_point(box, center)
            result = FrameResult.create_manual(frame_index, box, mask, center if is_inside else None)
        elif track.masks[frame_index]:
            result = FrameResult(frame_index, TrackStatus.ERASED)
        else:
            return
        self.frame.last_edits_by_track[self.track_id] = _MaskEdit(result, center)
        self._store_result(result, wants_masks)

    def _store_result(self, result: FrameResult, wants_masks: bool) -> None:
        self.editor.edit_track(
            self.track_id,
            lambda track: replace(track.with_results([result]), wants_masks=wants_masks),
            result.frame_index,
            self.gesture,
        )


def _is_same_object(old_box: Rectangle, new_box: Rectangle) -> bool:
    """Return whether the boxes match, and their areas are within `MAX_NUDGE_AREA_RATIO` of each other."""
    smaller_area, larger_area = sorted(width * height for *_, width, height in (old_box, new_box))
    is_match = find_matching_boxes(np.array([old_box], float), np.array([new_box], float)).item()
    return is_match and larger_area <= MAX_NUDGE_AREA_RATIO * smaller_area


def _combine_patches(mask: MaskPatch, change: MaskPatch, positive: bool) -> MaskPatch:
    """Return the union (`positive`) or the difference of `mask` and `change`, trimmed to its pixels."""
    box = mask.box.union_box(change.box)
    pixels = mask.to_mask(box)
    pixels[change.to_mask(box)] = positive
    return MaskPatch.from_mask(pixels, box.left, box.top)
