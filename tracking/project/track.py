"""The box, mask, confidence and status of one target in every frame of a video."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from segmentation.annotations.classes import LabelClass
from segmentation.base.arrays import Float64Array, FloatArray, Mask, UInt8Array
from segmentation.base.errors import InputError
from segmentation.geometry.coordinates import Point, Rectangle
from segmentation.geometry.mask_patch import MaskPatch
from segmentation.geometry.packed_mask import PackedMask
from tracking.project.boxes import get_box_center

# A frame with a lower confidence is flagged for review.
LOW_CONFIDENCE_THRESHOLD = 0.6
# Track ids are values in 8-bit label maps, which reserve 0 for background and 255 for ignored pixels.
MAX_TRACK_COUNT = 254
# The attributes of `Track` that have one row per frame. Saving and identity edits handle each of them.
FRAME_COLUMNS = ("statuses", "boxes", "confidences", "masks", "centers")


class TrackStatus(IntEnum):
    """The source of a frame's result. The values are stored in projects, and the names in CSV exports."""

    UNTRACKED = 0
    TRACKED = 1
    MANUAL = 2
    LOST = 3
    INTERPOLATED = 4
    ERASED = 5
    """Like `UNTRACKED`, but not filled in while another target is tracked."""


class FrameResult(NamedTuple):
    """The result for one target in one frame.

    Attributes:
        frame_index: 0-based index in the video.
        status: The source of the result.
        box: x, y, width and height in pixels, or None.
        confidence: From 0 to 1, or NaN.
        mask: The target's mask, or None.
        center: x and y of the target's position in pixels, or None for the center of `box`.
    """

    frame_index: int
    status: TrackStatus
    box: Rectangle | None = None
    confidence: float = np.nan
    mask: PackedMask | None = None
    center: Point | None = None

    @classmethod
    def create_manual(
        cls, frame_index: int, box: Rectangle, mask: MaskPatch | None = None, center: Point | None = None
    ) -> "FrameResult":
        """Return a result that the user specified, with confidence 1.

        Args:
            frame_index: 0-based index in the video.
            box: x, y, width and height, in pixels.
            mask: The target's mask, if known.
            center: x and y of the position in pixels, or None for the center of `box`.
        """
        return cls(
            frame_index, TrackStatus.MANUAL, box, 1.0, PackedMask.from_patch(mask) if mask else None, center
        )

    @classmethod
    def create_absent(cls, frame_index: int) -> "FrameResult":
        """Return the result for a frame in which the target is known not to be visible.

        Args:
            frame_index: 0-based index in the video.
        """
        return cls(frame_index, TrackStatus.ERASED, None, 1.0)


def allocate_track_ids(count: int, used_ids: Collection[int]) -> list[int]:
    """Return the lowest unused track ids.

    Args:
        count: Number of ids to return.
        used_ids: Ids that are not available.

    Raises:
        InputError: The total would exceed `MAX_TRACK_COUNT`.
    """
    free_ids = [track_id for track_id in range(1, MAX_TRACK_COUNT + 1) if track_id not in used_ids]
    if len(free_ids) < count:
        raise InputError(f"a video can have at most {MAX_TRACK_COUNT} targets, got {len(used_ids) + count}")
    return free_ids[:count]


@dataclass(frozen=True, eq=False)
class Track:
    """One target's results in all N frames. Immutable, so that workers, undo and autosave can share it.

    Attributes:
        label: Id, name and color.
        wants_masks: Whether tracking produces masks as well as boxes.
        statuses: (N,) uint8 `TrackStatus` values.
        boxes: (N, 4) float64 x, y, width and height in pixels, or NaN.
        confidences: (N,) float32 from 0 to 1, or NaN.
        masks: (N,) object array of `PackedMask` or None.
        centers: (N, 2) float64 x and y of the position in pixels, or NaN. A box that bounds a mask changes
            with the outline, so the position can differ from the center of the box.
        object_class: The target's class, copied from the directory's class list, or None if it has none.
        is_point: Whether the target is a small mark, whose box is the patch that is matched.
    """

    label: LabelClass
    wants_masks: bool
    statuses: UInt8Array
    boxes: Float64Array
    confidences: FloatArray
    masks: NDArray[Any]
    centers: Float64Array
    object_class: LabelClass | None = None
    is_point: bool = False

    @classmethod
    def create_empty(
        cls, track_id: int, frame_count: int, name: str | None = None, *, wants_masks: bool = False
    ) -> "Track":
        """Return a track in which every frame is untracked.

        Args:
            track_id: From 1 to `MAX_TRACK_COUNT`. It also selects the color.
            frame_count: Number of frames in the video.
            name: Display name. The default is "target <track_id>".
            wants_masks: Whether tracking produces masks as well as boxes.
        """
        return cls(
            LabelClass.from_id(track_id, name or f"target {track_id}"),
            wants_masks,
            np.zeros(frame_count, np.uint8),
            np.full((frame_count, 4), np.nan),
            np.full(frame_count, np.nan, np.float32),
            np.full(frame_count, None),
            np.full((frame_count, 2), np.nan),
        )

    @property
    def id(self) -> int:
        """The track's id, which is also its value in label maps."""
        return self.label.id

    @property
    def nbytes(self) -> int:
        """Size of the arrays in bytes, without the masks that they refer to."""
        return sum(column.nbytes for column in self.columns.values())

    @property
    def columns(self) -> dict[str, Any]:
        """The (N, ...) arrays, by attribute name."""
        return {name: getattr(self, name) for name in FRAME_COLUMNS}

    @property
    def has_box(self) -> Mask:
        """(N,) bool: whether each frame has a box."""
        return np.asarray(~np.isnan(self.boxes[:, 0]))

    @property
    def needs_review(self) -> Mask:
        """(N,) bool: whether each frame is lost, or has a confidence below `LOW_CONFIDENCE_THRESHOLD`."""
        return np.asarray((self.statuses == TrackStatus.LOST) | (self.confidences < LOW_CONFIDENCE_THRESHOLD))

    @property
    def is_known_absent(self) -> Mask:
        """(N,) bool: whether each frame has a result of `FrameResult.create_absent`."""
        return np.asarray((self.statuses == TrackStatus.ERASED) & (self.confidences == 1))

    def has_masks_in(self, frame_range: range) -> bool:
        """Return whether any frame in a range has a mask.

        Args:
            frame_range: Frame indices, with step 1.
        """
        return any(self.masks[frame_range.start : frame_range.stop])

    def get_box(self, frame_index: int) -> Rectangle | None:
        """Return x, y, width and height in pixels, or None.

        Args:
            frame_index: 0-based index in the video.
        """
        x, y, width, height = self.boxes[frame_index].tolist()
        return None if np.isnan(x) else (x, y, width, height)

    def get_center(self, frame_index: int) -> Point | None:
        """Return x and y of the position in pixels, or None.

        Args:
            frame_index: 0-based index in the video.
        """
        x, y = self.centers[frame_index].tolist()
        return None if np.isnan(x) else (x, y)

    def get_result(self, frame_index: int) -> FrameResult:
        """Return everything that the track holds for one frame.

        Args:
            frame_index: 0-based index in the video.
        """
        return FrameResult(
            frame_index,
            TrackStatus(self.statuses[frame_index]),
            self.get_box(frame_index),
            float(self.confidences[frame_index]),
            self.masks[frame_index],
            self.get_center(frame_index),
        )

    def get_mask(self, frame_index: int) -> MaskPatch | None:
        """Return the decompressed mask, or None.

        Args:
            frame_index: 0-based index in the video.
        """
        packed: PackedMask | None = self.masks[frame_index]
        return packed.to_patch() if packed else None

    def with_results(self, results: Sequence[FrameResult]) -> "Track":
        """Return a copy in which some frames are replaced.

        Args:
            results: The new results. Of several for one frame, the last applies.
        """
        track = replace(self, **{name: column.copy() for name, column in self.columns.items()})
        for frame_index, status, box, confidence, mask, center in results:
            track.statuses[frame_index] = status
            track.boxes[frame_index] = box or np.nan
            track.confidences[frame_index] = confidence
            track.masks[frame_index] = mask
            track.centers[frame_index] = (center or get_box_center(box)) if box else np.nan
        return track

    def with_frames_of(self, source: "Track", selection: slice | Mask) -> "Track":
        """Return a copy in which some frames are those of another track.

        Args:
            source: A track of the same video.
            selection: The frames to copy, as a slice or as (N,) bool.
        """
        columns = {name: column.copy() for name, column in self.columns.items()}
        for name, column in source.columns.items():
            columns[name][selection] = column[selection]
        return replace(self, **columns)

    def erase_results(self, frame_range: range) -> "Track":
        """Return the track with its tracked, lost and interpolated frames erased. Manual frames are kept.

        Args:
            frame_range: The frames to erase.
        """
        is_erasable = np.isin(
            self.statuses, [TrackStatus.TRACKED, TrackStatus.LOST, TrackStatus.INTERPOLATED]
        )
        indices = np.flatnonzero(is_erasable).tolist()
        results = [FrameResult(index, TrackStatus.ERASED) for index in indices if index in frame_range]
        return self.with_results(results) if results else self

    def fill_gaps(self, frame_range: range, times: Float64Array) -> "Track":
        """Return the track with missing boxes interpolated linearly in time. Nothing is extrapolated.

        Args:
            frame_range: The frames to fill, with step 1.
            times: (N,) timestamps, in seconds.
        """
        box_indices = np.flatnonzero(self.has_box)
        if not len(box_indices):
            return self
        start, stop = max(box_indices[0], frame_range.start), min(box_indices[-1], frame_range.stop)
        gap_indices = np.flatnonzero(~self.has_box).tolist()
        results = [
            FrameResult(index, TrackStatus.INTERPOLATED) for index in gap_indices if start <= index < stop
        ]
        return self.with_results(results).interpolate_boxes(times) if results else self

    def interpolate_boxes(self, times: Float64Array) -> "Track":
        """Return the track with its interpolated boxes recomputed, or erased if a side has no box.

        Args:
            times: (N,) timestamps, in seconds.
        """
        is_interpolated = self.statuses == TrackStatus.INTERPOLATED
        if not is_interpolated.any():
            return self
        is_measured = self.has_box & ~is_interpolated
        boxes = self.boxes.copy()
        centers = self.centers.copy()
        for column in (*boxes.T, *centers.T):
            column[is_interpolated] = (
                np.interp(times[is_interpolated], times[is_measured], column[is_measured], np.nan, np.nan)
                if is_measured.any()
                else np.nan
            )
        is_erased = is_interpolated & np.isnan(boxes[:, 0])
        statuses = np.where(is_erased, np.uint8(TrackStatus.ERASED), self.statuses)
        return replace(self, statuses=statuses, boxes=boxes, centers=centers)

    def find_start_frame(self, frame_index: int, direction: int) -> int:
        """Return the last frame with a box up to `frame_index` in tracking order, or else the first after.

        Args:
            frame_index: The frame from which tracking is requested. The track must have a box somewhere.
            direction: 1 to track forward, -1 to track backward.
        """
        box_indices = np.flatnonzero(self.has_box)[::direction]
        preceding_indices = box_indices[(box_indices - frame_index) * direction <= 0]
        return int(preceding_indices[-1] if len(preceding_indices) else box_indices[0])


def build_label_map(tracks: Sequence[Track], frame_index: int, shape: tuple[int, int]) -> UInt8Array:
    """Return the (H, W) map of track ids, with 0 for background. Where masks overlap, the smaller wins.

    Args:
        tracks: Supply the masks.
        frame_index: 0-based index in the video.
        shape: H and W of the frame, in pixels.
    """
    label_map = np.zeros(shape, np.uint8)
    patches = [(track.id, patch) for track in tracks if (patch := track.get_mask(frame_index))]
    for track_id, patch in sorted(patches, key=lambda item: -np.count_nonzero(item[1].mask)):
        label_map[patch.box.slices][patch.mask] = track_id
    return label_map
