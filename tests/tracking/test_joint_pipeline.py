"""`track_targets` with look-alikes, masks and corrections."""

from dataclasses import replace

import numpy as np
import pytest

from segmentation.geometry.mask_patch import Box, MaskPatch
from tests.support.crowds import compute_boxes, create_paths, draw_discs
from tests.support.synthetic_videos import write_test_video
from tracking import open_video
from tracking.mask_tracker.backend import MASK_TRACKING_BACKENDS, MaskEstimate
from tracking.pipeline import track_targets
from tracking.project.boxes import box_to_rectangle
from tracking.project.track import FrameResult, Track, TrackStatus

FRAME_COUNT = 26
PATHS = create_paths([(100, 116), (220, 126)], [(4.3, 0), (-4.3, 0)], FRAME_COUNT)
FRAME_BOUNDS = Box(0, 0, 320, 240)


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    path = write_test_video(tmp_path_factory.mktemp("crossing") / "two.mp4", draw_discs(PATHS), crf="12")
    with open_video(path) as opened:
        yield opened


def mark_box(track, frame_index, body):
    box = tuple(compute_boxes(PATHS[frame_index])[body].tolist())
    return track.with_results([FrameResult.create_manual(frame_index, box)])


def mark_mask(track, frame_index, mask, center=None):
    patch = MaskPatch.from_mask(mask)
    result = FrameResult.create_manual(frame_index, box_to_rectangle(patch.box), patch, center=center)
    return replace(track, wants_masks=True).with_results([result])


def create_disc_mask(center):
    y, x = np.indices(FRAME_BOUNDS.shape) + 0.5
    return np.hypot(x - center[0], y - center[1]) <= 10


def create_track(track_id):
    return Track.create_empty(track_id, FRAME_COUNT)


def run_pipeline(video, tracks, **options):
    steps = list(track_targets(video, tracks, range(FRAME_COUNT), **options))
    return [
        track.with_results([step.results[track.id] for step in steps if track.id in step.results])
        for track in tracks
    ]


def test_targets_that_start_in_different_frames_keep_their_identities(video):
    first, second = run_pipeline(video, [mark_box(create_track(1), 0, 0), mark_box(create_track(2), 9, 1)])
    np.testing.assert_allclose(first.centers, PATHS[:, 0], atol=1.5)
    np.testing.assert_allclose(second.centers[9:], PATHS[9:, 1], atol=1.5)


def test_new_target_keeps_its_identity_past_a_finished_one(video):
    (finished,) = run_pipeline(video, [mark_box(create_track(1), 0, 0)])
    _, added = run_pipeline(video, [finished, mark_box(create_track(2), 0, 1)])
    np.testing.assert_allclose(added.centers, PATHS[:, 1], atol=1.5)


def test_correction_overrules_a_finished_track_on_the_same_object(video):
    (wrong,) = run_pipeline(video, [mark_box(create_track(1), 0, 0)])
    _, corrected = run_pipeline(video, [wrong, mark_box(create_track(2), 5, 0)])
    np.testing.assert_allclose(corrected.centers[5:], PATHS[5:, 0], atol=1.5)


def test_masks_are_disjoint_and_boxes_bound_them_through_a_crossing(video):
    tracks = [mark_mask(create_track(body + 1), 0, create_disc_mask(PATHS[0, body])) for body in (0, 1)]
    tracks = run_pipeline(video, tracks)
    for index in range(FRAME_COUNT):
        patches = [track.get_mask(index) for track in tracks]
        assert not np.logical_and(*(patch.to_mask(FRAME_BOUNDS) for patch in patches)).any()
        assert [track.get_box(index) for track in tracks] == [
            box_to_rectangle(patch.box) for patch in patches
        ]
    for body, track in enumerate(tracks):
        mask, expected = (
            track.get_mask(FRAME_COUNT - 1).to_mask(FRAME_BOUNDS),
            create_disc_mask(PATHS[-1, body]),
        )
        assert (mask & expected).sum() / (mask | expected).sum() > 0.75


def test_mask_start_is_as_steady_as_box_start(video):
    (masked,) = run_pipeline(video, [mark_mask(create_track(1), 0, create_disc_mask(PATHS[0, 0]))])
    (boxed,) = run_pipeline(video, [mark_box(create_track(1), 0, 0)])
    np.testing.assert_allclose(masked.centers[:10], boxed.centers[:10], atol=0.05)


def test_position_is_continuous_through_a_mask_correction(video):
    (track,) = run_pipeline(video, [mark_mask(create_track(1), 0, create_disc_mask(PATHS[0, 0]))])
    enlarged = create_disc_mask(PATHS[3, 0]) | create_disc_mask(PATHS[3, 0] - (0, 14))
    (track,) = run_pipeline(video, [mark_mask(track, 3, enlarged, track.get_center(3))], retrack_ids=[1])
    np.testing.assert_allclose(np.diff(track.centers[:8], axis=0), [(4.3, 0)] * 7, atol=1)


class LookaheadBackend:
    """A backend, and its propagator, that records the number of upcoming frames in each call."""

    lookahead_frame_count = 3
    upcoming_counts: list[int]

    def start_track(self, frame, mask, state, monitor):
        self._mask = mask
        return self

    def propagate_mask(self, frame, state, upcoming):
        self.upcoming_counts.append(len(upcoming))
        return MaskEstimate(self._mask, 0.9)


def test_lookahead_stops_at_manual_frames_and_at_the_end(video, monkeypatch):
    monkeypatch.setitem(MASK_TRACKING_BACKENDS, "lookahead", f"{__name__}:LookaheadBackend")
    monkeypatch.setattr(LookaheadBackend, "upcoming_counts", [], raising=False)
    track = create_track(1)
    for index in 16, 21:
        track = mark_mask(track, index, create_disc_mask(PATHS[index, 0]))
    (track,) = run_pipeline(video, [track], backend="lookahead")
    assert LookaheadBackend.upcoming_counts == [3, 2, 1, 0] * 2
    assert (track.statuses[22:] == TrackStatus.TRACKED).all()
