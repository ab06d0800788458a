"""`modeseek classify`, and the directory operations behind it."""

import threading
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from PIL import Image

from segmentation import PixelClassifier, read_labels
from segmentation.annotations.image_collection import ImageCollection
from segmentation.annotations.image_filter import AnnotationStatus, ImageFilter
from segmentation.annotations.source_image import SourceImage
from segmentation.annotations.training_strokes import BACKGROUND_ID, paint_stroke
from segmentation.base.bands import Monitor
from segmentation.classification.batch import classify_images
from segmentation.classification.trainer import DirectoryTrainer
from segmentation.geometry.mask_patch import MaskPatch
from tests.support.annotated_directories import (
    annotate_image,
    load_annotation,
    open_store,
    open_tree,
    set_class_names,
)
from tests.support.cell_images import (
    create_cell_directory,
    create_cell_image,
    create_instance_map,
    create_stroke_map,
)


@pytest.fixture
def cell_paths(tmp_path):
    """Three images, of which the first has strokes of the background and of class 2, "cell"."""
    paths = create_cell_directory(tmp_path / "cells")
    with open_store(paths[0].parent) as store:
        set_class_names(store, "debris", "cell")
        image = SourceImage.from_file(paths[0])
        annotation, _ = store.open_annotation(image)
        for value, class_id in (1, BACKGROUND_ID), (2, 2):
            paint_stroke(annotation, MaskPatch.from_mask(create_stroke_map() == value), class_id)
        store.save_annotation(image, annotation)
    return paths


def count_predictions(paths):
    return [len(load_annotation(path).metadata.predictions) for path in paths]


def test_counts_include_the_empty_image_and_are_marked(run_command, cell_paths):
    code, output, _ = run_command("classify cells -o counts")
    assert (code, output.splitlines()[0]) == (0, "Predicted 9 objects in 3 photos")
    assert pl.read_csv("counts/photos.csv")["count:cell"].to_list() == [6, 3, 0]
    assert pl.read_csv("counts/objects.csv")["predicted"].to_list() == [1] * 9
    assert run_command("measure cells -o labels")[0] == 1
    assert run_command("measure cells -o labels --include-predicted")[0] == 0
    assert Path("labels/objects.csv").read_bytes() == Path("counts/objects.csv").read_bytes()


def test_done_image_trains_and_is_not_changed(run_command, tmp_path):
    paths = create_cell_directory(tmp_path / "cells")
    with open_store(paths[0].parent) as store:
        annotate_image(store, paths[0], create_instance_map(), done=True)
    assert "Skipped 1 marked as done: a.png" in run_command("classify cells -o maps --format object-map")[1]
    assert count_predictions(paths) == [0, 3, 0]
    assert np.array_equal(read_labels(next(Path("maps").rglob("a.png"))), create_instance_map())


def test_cancelled_run_resumes_and_predictions_do_not_train(run_command, cell_paths):
    cancel = threading.Event()
    monitor = Monitor(lambda fraction: fraction > 0.34 and cancel.set(), cancel)
    with open_tree(cell_paths[0].parent) as store:
        model = DirectoryTrainer(store).get_model()
        report = classify_images(
            store, ImageCollection.from_path(cell_paths[0].parent), model, monitor=monitor
        )
    assert "Stopped" in report.notes[0]
    assert count_predictions(cell_paths) == [6, 0, 0]
    assert "earlier run of this classifier: 1 photo" in run_command("classify cells")[1]
    assert count_predictions(cell_paths) == [6, 3, 0]
    assert "earlier run" not in run_command("classify cells --no-split")[1]
    assert count_predictions(cell_paths) == [5, 3, 0]


def test_least_certain_image_is_first(run_command, cell_paths):
    Image.fromarray(create_cell_image() // 2 + 42).save(cell_paths[1])
    assert "Least certain: b.png" in run_command("classify cells")[1]
    with open_tree(directory := cell_paths[0].parent) as store:
        image_filter = ImageFilter(status=AnnotationStatus.PREDICTED)
        assert image_filter.find_indices(store, ImageCollection.from_path(directory))[0] == 1


def test_saved_classifier_brings_its_class_to_another_directory(run_command, cell_paths, tmp_path):
    paths = create_cell_directory(tmp_path / "other")
    with open_store(paths[0].parent) as store:
        set_class_names(store, "leaf", "root")
    assert run_command("classify cells --save-classifier cells.json")[0] == 0
    assert "Accepted 9 objects" in run_command("classify other --classifier cells.json --accept")[1]
    metadata = load_annotation(paths[1]).metadata
    assert (metadata.done, metadata.predictions, list(metadata.class_ids.values())) == (True, {}, [3] * 3)


def test_classifier_from_label_maps_has_its_lowest_class_as_background(run_command, tmp_path):
    paths = create_cell_directory(tmp_path / "cells")
    PixelClassifier().fit([create_cell_image()], [create_stroke_map()]).save("api.json")
    assert "Class 1 of the classifier is taken as" in run_command("classify cells --classifier api.json")[1]
    assert count_predictions(paths) == [6, 3, 0]


def test_strokes_follow_a_class_merge(cell_paths):
    with open_store(cell_paths[0].parent) as store:
        trainer = DirectoryTrainer(store)
        assert trainer.get_model().class_ids == (0, 2)
        annotation, _ = store.open_annotation(SourceImage.from_file(cell_paths[1]))
        store.merge_classes(store.classes[1], store.classes[0], annotation)
        assert trainer.get_model().class_ids == (0, 1)


def test_unreadable_image_is_reported_and_the_others_are_classified(run_command, cell_paths):
    cell_paths[2].write_text("no image")
    code, _, errors = run_command("classify cells")
    assert (code, "c.png" in errors, count_predictions(cell_paths[:2])) == (1, True, [6, 3])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "No class has an example"),
        ("--classifier photo.png", "not a ModeSeek classifier"),
        ("--format coco", "needs --output"),
        ("--save-classifier photo.png", "must end in one of .json"),
    ],
)
def test_invalid_input(run_command, options, message):
    code, _, errors = run_command(f"classify . {options}")
    assert (code, message in errors) == (1, True)
