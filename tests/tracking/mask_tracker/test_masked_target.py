"""The box, position and confidence of a masked target, and the competition between masks."""

import numpy as np
import pytest

from segmentation.geometry.mask_patch import EMPTY_PATCH, Box, MaskPatch
from tests.support.synthetic_videos import compute_ball_box, draw_ball
from tracking import MultiTracker, State
from tracking.mask_tracker.backend import MaskEstimate
from tracking.mask_tracker.competition import MaskClaim, resolve_claims
from tracking.mask_tracker.masked_target import MaskedTarget

FRAME = np.zeros((200, 200, 3), np.uint8)
BOX_STATE = State((50.25, 50.0, 40.0, 40.0), 0.99)


def create_patch(left, top, right, bottom):
    box = Box(left, top, right, bottom)
    return MaskPatch(box, np.ones(box.shape, bool))


class ScriptedBackend:
    """A backend, and its propagator, that returns given masks."""

    lookahead_frame_count = 0

    def __init__(self, masks, confidence=None):
        self._confidence = confidence
        self._masks = iter(masks)

    def start_track(self, frame, mask, state, monitor):
        return self

    def propagate_mask(self, frame, state, upcoming):
        return MaskEstimate(next(self._masks), self._confidence)


def run_target(masks, box_states=None):
    target = MaskedTarget(ScriptedBackend(masks), FRAME, create_patch(50, 50, 90, 90), BOX_STATE)
    return [
        target.accept_mask(target.propose_mask(FRAME, state).proposed)
        for state in box_states or [BOX_STATE] * len(masks)
    ]


def test_box_follows_the_mask_and_position_does_not():
    (state,) = run_target([create_patch(50, 50, 96, 90)])
    assert state.box == (50, 50, 46, 40)
    assert state.center == BOX_STATE.center
    assert state.confidence > 0.6


@pytest.mark.parametrize(
    "mask",
    [create_patch(62, 62, 78, 78), create_patch(20, 20, 120, 120), EMPTY_PATCH],
    ids=["collapsed", "spilled", "empty"],
)
def test_confidence_stays_low_while_the_mask_is_implausible(mask):
    states = run_target([mask] * 60 + [create_patch(50, 50, 90, 90)] * 20)
    assert max(state.confidence for state in states[:60]) < 0.6 < states[-1].confidence


def test_position_follows_the_free_side_of_a_mask_that_leaves_the_frame():
    states = run_target([create_patch(0, 50, right, 90) for right in (38, 30, 22)], [State(None, 0.2)] * 3)
    assert [state.center for state in states] == [(18.25, 70), (10.25, 70), (2.25, 70)]


def test_contested_pixels_go_to_the_nearer_predicted_mask():
    spilled = create_patch(0, 0, 40, 10)
    left, right = resolve_claims(
        [MaskClaim(spilled, create_patch(0, 0, 16, 10)), MaskClaim(spilled, create_patch(20, 0, 40, 10))]
    )
    assert (left.box, right.box) == (Box(0, 0, 18, 10), Box(18, 0, 40, 10))


def test_part_keeps_its_pixels_from_the_whole():
    whole, part = create_patch(0, 0, 40, 40), create_patch(10, 10, 20, 20)
    masks = resolve_claims([MaskClaim(whole, whole), MaskClaim(part, part)])
    assert [np.count_nonzero(patch.mask) for patch in masks] == [1500, 100]


def test_confident_backend_is_flagged_in_crossing_of_look_alikes():
    paths = np.array([[(40 + 4 * index, 98), (160 - 4 * index, 102)] for index in range(30)], float)
    frames = [draw_ball(draw_ball(FRAME + 200, first), second) for first, second in paths]
    masks = [create_patch(x - 12, y - 12, x + 12, y + 12) for x, y in paths[:, 0].astype(int).tolist()]
    tracker = MultiTracker(frames[0], [compute_ball_box(center) for center in paths[0]])
    target = MaskedTarget(ScriptedBackend(masks[1:], 0.95), frames[0], masks[0], tracker.states[0])
    confidences = [
        target.accept_mask(target.propose_mask(frame, tracker.update(frame)[0]).proposed).confidence
        for frame in frames[1:]
    ]
    assert min(confidences[13:16]) < 0.6
    assert confidences[0] == confidences[-1] == 0.95
