"""Tracking one target again, from both ends wherever it lies between two manual frames."""

from collections.abc import Callable, Iterator

from segmentation.base.bands import NULL_MONITOR, Monitor
from tracking.pipeline import TrackingStep
from tracking.project.bidirectional import is_interval_verified, list_manual_intervals, merge_passes
from tracking.project.project import Project
from tracking.project.track import FrameResult


def retrack_target(
    track_frames: Callable[..., Iterator[TrackingStep]],
    project: Project,
    track_id: int,
    frame_range: range,
    *,
    always_reverse: bool = False,
    monitor: Monitor = NULL_MONITOR,
) -> Iterator[TrackingStep | list[FrameResult]]:
    """Track a range, and then each interval between manual frames again in the opposite direction.

    Args:
        track_frames: `track_targets`, with the video and the options bound.
        project: Supplies the tracks. The others are tracked where they have no results.
        track_id: Id of the track whose results are replaced.
        frame_range: Consecutive frame indices, ascending or descending.
        always_reverse: Also reverse the intervals for which `is_interval_verified` is true.
        monitor: Receives progress and signals cancellation.

    Yields:
        Each step of the first pass, and then the track's merged results for each reversed interval.
    """
    track = project.get_track(track_id)
    assert track
    intervals = list_manual_intervals(track, frame_range)
    first_fraction = len(frame_range) / (len(frame_range) + sum(map(len, intervals)))
    first_results = []
    for step in track_frames(
        project.tracks,
        frame_range,
        retrack_ids=[track_id],
        monitor=monitor.create_subrange(0, first_fraction),
    ):
        first_results.append(step.results)
        yield step
    project = project.with_results(first_results)
    first = project.get_track(track_id)
    assert first
    intervals = [item for item in intervals if always_reverse or not is_interval_verified(first, item)]
    monitors = monitor.create_subrange(first_fraction, 1).split_range(len(intervals))
    for interval, interval_monitor in zip(intervals, monitors, strict=True):
        steps = track_frames(project.tracks, interval[::-1], retrack_ids=[track_id], monitor=interval_monitor)
        second = first.with_results([step.results[track_id] for step in steps if track_id in step.results])
        yield merge_passes(first, second, interval)
