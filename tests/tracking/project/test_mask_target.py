"""`VideoMaskTarget`: how patches and prompts change a track's result in one frame."""

import numpy as np
import pytest

from segmentation.annotations.prompt import Prompt
from segmentation.geometry.mask_patch import Box, MaskPatch
from tracking.project.editor import ProjectEditor
from tracking.project.mask_target import EditableFrame, VideoMaskTarget
from tracking.project.project import Project, VideoFingerprint
from tracking.project.track import FrameResult, TrackStatus

FRAME_COUNT = 3
FRAME_INDEX = 1


@pytest.fixture
def target():
    """The target for an empty track in a 64 x 48 frame."""
    project = Project.create_empty(VideoFingerprint(64, 48, FRAME_COUNT, ""))
    track = project.create_track()
    editor = ProjectEditor(project.with_track(track), np.arange(FRAME_COUNT) / 25)
    return VideoMaskTarget(editor, EditableFrame(FRAME_INDEX, [np.zeros((48, 64, 3), np.uint8)]), track.id)


def create_square(left):
    return MaskPatch(Box(left, 10, left + 10, 20), np.ones((10, 10), bool))


def get_track(target):
    return target.editor.project.get_track(target.track_id)


def set_result(target, result):
    target.editor.edit_track(target.track_id, lambda track: track.with_results([result]), FRAME_INDEX)


def set_square(target, frame_index=FRAME_INDEX, **fields):
    result = FrameResult.create_manual(frame_index, (0, 10, 10, 10), create_square(0), (4, 14))
    set_result(target, result._replace(**fields))


@pytest.mark.parametrize(
    ("fields", "left", "expected_box"),
    [
        ({"status": TrackStatus.TRACKED, "confidence": 0.3}, 40, (40, 10, 10, 10)),
        ({"status": TrackStatus.TRACKED}, 11, (0, 10, 21, 10)),
        ({"status": TrackStatus.TRACKED}, 40, None),
        ({}, 40, None),
        ({"mask": None}, 40, None),
        ({"mask": None}, 5, (5, 10, 10, 10)),
    ],
)
def test_click_extends_touching_mask_replaces_doubtful_one_and_otherwise_asks(
    target, fields, left, expected_box
):
    set_square(target, **fields)
    original_track = get_track(target)
    offers = []
    target.on_separate_object = offers.append
    target.apply_patch(create_square(left), True, Prompt.from_click(left, 10))
    assert len(offers) == (expected_box is None)
    if expected_box is None:
        assert get_track(target) is original_track
    else:
        assert get_track(target).get_box(FRAME_INDEX) == expected_box
        assert get_track(target).statuses[FRAME_INDEX] == TrackStatus.MANUAL


@pytest.mark.parametrize(("has_neighbor", "expected_center"), [(True, (4, 14)), (False, (15, 15))])
def test_correction_keeps_position_that_continues_adjacent_frame(target, has_neighbor, expected_center):
    set_square(target)
    if has_neighbor:
        set_square(target, FRAME_INDEX - 1)
    target.apply_patch(create_square(20), True)
    assert get_track(target).get_center(FRAME_INDEX) == expected_center
    target.erase_patch(create_square(0))
    assert get_track(target).get_center(FRAME_INDEX) == (25, 15)
    target.apply_patch(create_square(0), True)
    assert get_track(target).get_center(FRAME_INDEX) == expected_center


@pytest.mark.parametrize(
    ("box", "keeps_mask", "expected_center"),
    [
        ((2, 11, 10, 10), True, (6, 15)),
        ((30, 10, 10, 10), False, (35, 15)),
        ((0, 0, 40, 40), False, (20, 20)),
    ],
)
def test_set_box_keeps_mask_only_for_nudge(target, box, keeps_mask, expected_center):
    set_square(target)
    mask = target.revision
    target.set_box(box)
    assert target.revision is (mask if keeps_mask else None)
    assert get_track(target).get_center(FRAME_INDEX) == expected_center


def test_distant_click_is_predicted_alone_and_offered_even_if_its_patch_touches_target(target):
    set_square(target)
    offers = []
    target.on_separate_object = offers.append
    click = Prompt.from_click(19, 15)
    assert not target.create_request(click).mask.any()
    assert target.create_request(Prompt.from_click(11, 15)).mask.any()
    target.apply_patch(create_square(10), True, click)
    assert len(offers) == 1
    assert get_track(target).get_box(FRAME_INDEX) == (0, 10, 10, 10)


def test_nudge_discards_mask_that_came_from_box_alone(target):
    target.set_box((0, 10, 10, 10))
    target.apply_patch(create_square(0), True, Prompt.from_box(Box(0, 10, 10, 20)))
    target.set_box((1, 10, 12, 10))
    assert target.revision is None


def test_stroke_that_changes_no_pixel_leaves_frame_doubtful(target):
    set_square(target, status=TrackStatus.TRACKED, confidence=0.3)
    target.apply_patch(create_square(0), True)
    assert get_track(target).needs_review[FRAME_INDEX]


def test_apply_patch_keeps_box_for_box_prompt(target):
    set_result(target, FrameResult.create_manual(FRAME_INDEX, (0, 5, 30, 30)))
    target.apply_patch(create_square(5), True, Prompt.from_box(Box(0, 5, 30, 35)))
    assert get_track(target).get_box(FRAME_INDEX) == (0, 5, 30, 30)
    assert get_track(target).get_mask(FRAME_INDEX).box == create_square(5).box


def test_erase_patch_marks_emptied_frame_erased_and_resets_prompts(target):
    click = Prompt.from_click(5, 15)
    target.apply_patch(create_square(0), True, click)
    assert get_track(target).wants_masks
    assert target.create_request(click).previous_prompts == (click,)
    target.erase_patch(create_square(0))
    assert get_track(target).statuses[FRAME_INDEX] == TrackStatus.ERASED
    assert target.create_request(click).previous_prompts == ()


def test_revision_ignores_other_frames(target):
    revision = target.revision
    set_result(target, FrameResult.create_manual(FRAME_INDEX + 1, (0, 10, 10, 10), create_square(0)))
    assert target.revision == revision
    target.apply_patch(create_square(0), True)
    assert target.revision != revision


def test_commit_edit_starts_new_undo_step(target):
    target.apply_patch(create_square(0), True)
    target.commit_edit()
    target.apply_patch(create_square(20), True)
    target.apply_patch(create_square(40), True)
    target.editor.undo_edit()
    assert get_track(target).get_box(FRAME_INDEX) == (0, 10, 10, 10)
