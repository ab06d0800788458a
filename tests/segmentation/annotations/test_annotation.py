"""Editing an annotation, with undo and redo."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from segmentation.annotations.annotation import Annotation
from segmentation.geometry.mask_patch import MaskPatch
from segmentation.geometry.morphology import label_components
from tests.support.synthetic_images import create_disc_mask

SHAPE = 30, 40


def get_state(annotation):
    metadata = annotation.metadata
    return annotation.objects.tobytes(), annotation.selection.tobytes(), metadata, list(metadata.class_ids)


def apply_random_edit(annotation, rng):
    patch = MaskPatch.from_mask(create_disc_mask(SHAPE, *rng.integers(30, size=2), rng.integers(1, 15)))
    object_ids = list(annotation.metadata.class_ids)[:2]
    edits = [
        lambda: annotation.update_selection(patch, protect=rng.random() < 0.5),
        lambda: annotation.update_selection(patch),
        lambda: annotation.update_selection(patch, positive=False),
        lambda: annotation.convert_selection(rng.integers(1, 4)),
        lambda: annotation.convert_selection(1, label_components(annotation.copy_selection())),
        lambda: annotation.erase_pixels(patch),
        lambda: annotation.delete_objects(object_ids),
        lambda: annotation.reopen_objects(object_ids),
        lambda: annotation.restack_objects(object_ids, to_top=True),
        annotation.clear_selection,
        lambda: annotation.set_object_class(object_ids, 7),
        lambda: annotation.update_metadata(done=not annotation.metadata.done),
    ]
    edits[rng.integers(len(edits))]()


@given(st.integers(0, 10**6))
def test_undo_and_redo_restore_every_committed_state(seed):
    rng = np.random.default_rng(seed)
    annotation = Annotation.create_empty(SHAPE)
    states = [get_state(annotation)]
    for _ in range(20):
        for _ in range(rng.integers(1, 4)):
            apply_random_edit(annotation, rng)
        if annotation.commit_edit():
            states.append(get_state(annotation))
        ids_with_pixels = {*np.unique(annotation.objects), *annotation.metadata.hidden_parts} - {0}
        assert ids_with_pixels == set(annotation.metadata.class_ids)
    for expected in states[-2::-1]:
        annotation.undo()
        assert get_state(annotation) == expected
    for expected in states[1:]:
        annotation.redo()
        assert get_state(annotation) == expected


def test_update_selection_with_protect_excludes_objects():
    object_mask = create_disc_mask(SHAPE, 10, 10, 6)
    annotation = Annotation.create_empty(SHAPE)
    annotation.add_objects(MaskPatch.from_mask(object_mask), 1, [1])
    annotation.update_selection(MaskPatch.from_mask(np.ones(SHAPE, bool)), protect=True)
    np.testing.assert_array_equal(annotation.selection, ~object_mask)


def test_commit_edit_compresses_large_change():
    shape = 3000, 4000
    annotation = Annotation.create_empty(shape)
    annotation.update_selection(MaskPatch.from_mask(create_disc_mask(shape, 2000, 1500, 1400)))
    annotation.convert_selection(1)
    annotation.commit_edit()
    assert annotation.history.nbytes < 200_000
