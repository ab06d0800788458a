"""`ProjectEditor`: undo steps, gesture merging and track selection."""

from dataclasses import replace

import numpy as np
import pytest

from tracking.project.editor import ProjectEditor
from tracking.project.project import Project, VideoFingerprint
from tracking.project.track import FrameResult

FRAME_COUNT = 5


@pytest.fixture
def editor():
    """An editor of a project with the empty tracks 1 and 2, and no undo steps."""
    project = Project.create_empty(VideoFingerprint(64, 48, FRAME_COUNT, ""))
    for _ in range(2):
        project = project.with_track(project.create_track())
    return ProjectEditor(project, np.arange(FRAME_COUNT) / 25)


def set_box(editor, track_id, frame_index, gesture=None):
    result = FrameResult.create_manual(frame_index, (1, 2, 3, 4))
    return editor.edit_track(track_id, lambda track: track.with_results([result]), frame_index, gesture)


def test_edit_track_merges_edits_of_one_gesture(editor):
    original_project = editor.project
    completion_flags = []
    editor.on_change = completion_flags.append
    gesture = object()
    set_box(editor, 1, 0, gesture)
    set_box(editor, 1, 1, gesture)
    set_box(editor, 1, 2)
    assert completion_flags == [False, False, True]
    assert [editor.undo_edit().frame_index for _ in range(2)] == [2, 0]
    assert editor.project is original_project
    assert editor.undo_edit() is None
    editor.redo_edit()
    assert editor.project.get_track(1).has_box.tolist() == [True, True, False, False, False]


def test_edit_project_records_no_step_without_change(editor):
    assert not editor.edit_project(lambda project: replace(project), 0)
    assert not set_box(editor, 3, 0)
    assert not editor.history.can_undo


def test_undo_edit_selects_changed_track_and_ends_gesture(editor):
    gesture = object()
    set_box(editor, 1, 0, gesture)
    assert editor.selected_track.id == 2
    assert editor.undo_edit().changes_tracks
    assert editor.selected_track.id == 1
    set_box(editor, 1, 1, gesture)
    assert editor.history.can_undo
    assert not editor.history.can_redo
