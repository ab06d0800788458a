"""Overlapping objects, compared with a plain list of full-size masks."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from segmentation.annotations.annotation import Annotation
from segmentation.annotations.classes import DEFAULT_CLASSES
from segmentation.annotations.objects import ObjectInstance
from segmentation.annotations.records import AnnotationRecord, ImageFingerprint
from segmentation.geometry.mask_patch import Box, MaskPatch
from segmentation.geometry.morphology import label_components
from segmentation.geometry.packed_mask import PackedMask
from tests.support.synthetic_images import create_disc_mask

SHAPE = 30, 40
BOUNDS = Box.from_shape(SHAPE)
LARGE_DISC = create_disc_mask(SHAPE, 15, 15, 10)
SMALL_DISC = create_disc_mask(SHAPE, 15, 15, 4)
FAR_DISC = create_disc_mask(SHAPE, 34, 5, 3)


def create_annotation(*masks, **flags):
    annotation = Annotation.create_empty(SHAPE)
    annotation.add_instances(ObjectInstance(MaskPatch.from_mask(mask), 1, **flags) for mask in masks)
    annotation.commit_edit()
    return annotation


def create_record(annotation):
    return AnnotationRecord.from_annotation(annotation, ImageFingerprint(40, 30, "0"), DEFAULT_CLASSES, "a")


def assert_masks_equal(annotation, expected_masks):
    instances = list(annotation.iterate_instances())
    assert [instance.id for instance in instances] == list(expected_masks)
    expected_raster = np.zeros(SHAPE, np.int32)
    for instance, expected in zip(instances, expected_masks.values(), strict=True):
        np.testing.assert_array_equal(instance.patch.to_mask(BOUNDS), expected)
        assert instance.patch.box == Box.from_mask(expected)
        expected_raster[expected] = instance.id
    np.testing.assert_array_equal(annotation.objects, expected_raster)


@settings(max_examples=40)
@given(st.integers(0, 10**6))
def test_edits_match_list_of_masks(seed):
    rng = np.random.default_rng(seed)
    annotation, masks = Annotation.create_empty(SHAPE), {}
    for operation in rng.integers(6, size=16):
        discs = [create_disc_mask(SHAPE, *rng.integers(30, size=2), rng.integers(1, 15)) for _ in range(3)]
        patches = [MaskPatch.from_mask(disc) for disc in discs]
        chosen_ids = [object_id for object_id in masks if rng.random() < 0.4]
        if operation == 0 or not masks:
            new_ids = annotation.add_instances(ObjectInstance(patch, 1) for patch in patches)
            masks |= dict(zip(new_ids, discs, strict=True))
        elif operation == 1:
            masks[annotation.add_objects(patches[0], 1, [1])[0]] = discs[0]
        elif operation == 2:
            annotation.delete_objects(chosen_ids)
            masks = {key: mask for key, mask in masks.items() if key not in chosen_ids}
        elif operation == 3:
            annotation.erase_pixels(patches[0])
            masks = {key: mask & ~discs[0] for key, mask in masks.items() if (mask & ~discs[0]).any()}
        elif operation == 4:
            to_top = bool(rng.integers(2))
            annotation.restack_objects(chosen_ids, to_top=to_top)
            other_ids = [key for key in masks if key not in chosen_ids]
            masks = {
                key: masks[key] for key in (other_ids + chosen_ids if to_top else chosen_ids + other_ids)
            }
        else:
            object_id = int(rng.choice(list(masks)))
            annotation.reopen_objects([object_id])
            annotation.update_selection(patches[0], positive=False)
            annotation.update_selection(patches[1])
            annotation.convert_selection(1)
            masks[object_id] = masks[object_id] & ~discs[0] | discs[1]
        annotation.commit_edit()
        assert_masks_equal(annotation, masks)
    assert_masks_equal(AnnotationRecord.decode(create_record(annotation).encode()).to_annotation(), masks)


def test_clear_selection_restores_edited_object():
    annotation = create_annotation(LARGE_DISC, SMALL_DISC)
    annotation.reopen_objects([1])
    np.testing.assert_array_equal(annotation.selection, LARGE_DISC)
    annotation.update_selection(MaskPatch.from_mask(FAR_DISC))
    annotation.erase_pixels(MaskPatch.from_mask(LARGE_DISC & ~SMALL_DISC))
    annotation.clear_selection()
    assert_masks_equal(annotation, {1: LARGE_DISC, 2: SMALL_DISC})


def test_protection_excludes_whole_mask_of_edited_object():
    annotation = create_annotation(LARGE_DISC, SMALL_DISC, FAR_DISC)
    annotation.reopen_objects([1])
    np.testing.assert_array_equal(annotation.get_protected_mask(BOUNDS), FAR_DISC)


def test_reopen_objects_keeps_edit_of_other_object():
    annotation = create_annotation(SMALL_DISC, FAR_DISC)
    annotation.reopen_objects([1])
    annotation.update_selection(MaskPatch.from_mask(LARGE_DISC))
    annotation.reopen_objects([2])
    assert_masks_equal(annotation, {1: LARGE_DISC, 2: FAR_DISC})
    np.testing.assert_array_equal(annotation.selection, FAR_DISC)


def test_convert_selection_splits_edited_crowd_into_components():
    annotation = create_annotation(FAR_DISC | SMALL_DISC, is_crowd=True, is_predicted=True)
    annotation.reopen_objects([1])
    annotation.convert_selection(1, label_components(annotation.copy_selection()))
    assert_masks_equal(annotation, {1: FAR_DISC, 2: SMALL_DISC})
    assert (annotation.metadata.crowd_ids, annotation.metadata.predictions) == ({1}, {})


def test_record_keeps_every_optional_field():
    annotation = create_annotation(SMALL_DISC, LARGE_DISC, is_crowd=True, is_predicted=True, certainty=0.25)
    annotation.add_objects(MaskPatch.from_mask(FAR_DISC), 1, [1], is_predicted=True)
    annotation.reopen_objects([2])
    background = PackedMask.from_patch(MaskPatch.from_mask(~LARGE_DISC))
    annotation.update_metadata(is_predicted=True, certainty=0.5, background=background)
    metadata = AnnotationRecord.decode(create_record(annotation).encode()).metadata
    assert metadata == annotation.metadata
    assert metadata.predictions == {1: 0.25, 2: 0.25, 3: None}


def test_without_predictions_reveals_covered_labels():
    annotation = create_annotation(SMALL_DISC)
    annotation.add_objects(MaskPatch.from_mask(LARGE_DISC), 1, [1], is_predicted=True, certainties=[0.9])
    assert_masks_equal(create_record(annotation).without_predictions().to_annotation(), {1: SMALL_DISC})


@pytest.mark.parametrize(
    ("box", "expected_message"), [([0, 0, 41, 30], "must lie within"), ([0, 0, 2, 2], "must inflate to 1 ")]
)
def test_decode_rejects_invalid_hidden_part(box, expected_message):
    fields = json.loads(create_record(create_annotation(SMALL_DISC, LARGE_DISC)).encode())
    fields["objects"][0]["hidden"]["box"] = box
    with pytest.raises(ValueError, match=expected_message):
        AnnotationRecord.decode(json.dumps(fields).encode())
