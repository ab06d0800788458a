"""Targets as the readers return them, and their conversion to tracks."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from segmentation.annotations.classes import LabelClass
from tracking.project.classes import name_track_classes
from tracking.project.project import Project
from tracking.project.track import MAX_TRACK_COUNT, FrameResult, Track, TrackStatus, allocate_track_ids


@dataclass(frozen=True)
class ImportedTarget:
    """One target of a file."""

    id: int
    """Its id or label value in the file."""
    results: Sequence[FrameResult]
    """The frames in which it occurs. There is at least one."""
    complete_frames: Collection[int] = ()
    """The frames in which the file lists every visible target, so that this one is absent unless listed."""
    name: str | None = None
    """Its name, if the file gives one."""
    class_name: str | None = None
    """The name of its class, if the file gives one."""


def create_tracks(targets: Sequence[ImportedTarget], frame_count: int) -> list[Track]:
    """Return a track for each target. Its id and its class are provisional until `add_tracks`.

    Args:
        targets: With distinct ids.
        frame_count: The length of their video.

    Raises:
        InputError: There are more than `MAX_TRACK_COUNT` targets.
    """
    allocate_track_ids(len(targets), [])
    tracks = []
    for target in targets:
        first_result = min(target.results, key=lambda result: result.frame_index)
        results = [
            *map(FrameResult.create_absent, target.complete_frames),
            *target.results,
            # The other frames count as tracked, so that tracking from a correction replaces them.
            first_result._replace(status=TrackStatus.MANUAL),
        ]
        track = Track.create_empty(target.id, frame_count, target.name, wants_masks=bool(first_result.mask))
        object_class = LabelClass.from_id(1, target.class_name) if target.class_name else None
        tracks.append(replace(track.with_results(results), object_class=object_class))
    return tracks


def add_tracks(project: Project, tracks: Sequence[Track]) -> Project:
    """Return the project with imported tracks added. Each keeps its id if that is valid and free.

    Args:
        project: Its tracks are kept.
        tracks: The result of `create_tracks`.

    Raises:
        InputError: The total would exceed `MAX_TRACK_COUNT`.
    """
    used_ids = {track.id for track in project.tracks}
    kept_ids = {track.id for track in tracks if 1 <= track.id <= MAX_TRACK_COUNT} - used_ids
    new_ids = iter(allocate_track_ids(len(tracks) - len(kept_ids), used_ids | kept_ids))
    class_names = {}
    for track in tracks:
        label = track.label if track.id in kept_ids else LabelClass.from_id(next(new_ids), track.label.name)
        project = project.with_track(replace(track, label=label, object_class=None))
        if track.object_class:
            class_names[label.id] = track.object_class.name
    return name_track_classes(project, class_names)
