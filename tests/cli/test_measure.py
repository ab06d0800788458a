"""The command `modeseek measure`, and the tables that it writes."""

import csv

import numpy as np
import pytest
import tifffile
from typer.testing import CliRunner

from main import app
from segmentation import InputError
from segmentation.annotations.classes import IGNORE_CLASS
from segmentation.annotations.objects import ObjectInstance
from segmentation.annotations.scale import ImageScale, resolve_pixel_size
from segmentation.annotations.source_image import SourceImage
from segmentation.geometry.lengths import LengthUnit
from segmentation.geometry.mask_patch import Box, MaskPatch
from segmentation.image.image_data import PixelSize
from tests.support.annotated_directories import open_store, set_class_names


def save_boxes(store, path, boxes_and_classes, **metadata):
    image = SourceImage.from_file(path)
    annotation, _ = store.open_annotation(image)
    annotation.add_instances(
        [
            ObjectInstance(MaskPatch(box, np.ones(box.shape, bool)), class_id)
            for box, class_id in boxes_and_classes
        ]
    )
    annotation.update_metadata(**metadata)
    store.save_annotation(image, annotation)


@pytest.fixture
def directory(tmp_path):
    """a: two channels, 0.5 um, overlapping objects. b: tiny floats, 0.001 mm. c: no objects, no scale."""
    (directory := tmp_path / "photos").mkdir()
    channels = np.multiply.outer([1000, 30_000], np.ones((20, 50))).astype(np.uint16)
    metadata = {"unit": "um", "axes": "CYX"}
    tifffile.imwrite(directory / "a.tif", channels, imagej=True, resolution=(2, 2), metadata=metadata)
    tifffile.imwrite(directory / "b.tif", np.full((20, 50), 1.25e-5, np.float32))
    tifffile.imwrite(directory / "c.tif", np.zeros((20, 50), np.uint8))
    with open_store(directory) as store:
        set_class_names(store, "cell", "=nucleus")
        boxes = Box(0, 0, 10, 10), Box(5, 0, 15, 10), Box(2, 2, 4, 4), Box(25, 0, 50, 20)
        save_boxes(store, directory / "a.tif", zip(boxes, [1, 1, 2, IGNORE_CLASS.id], strict=True))
        scale = ImageScale(0.005, LengthUnit.MILLIMETRE, ((0.0, 0.0), (3.0, 4.0)))
        save_boxes(store, directory / "b.tif", [(boxes[0], 1)], scale=scale)
        save_boxes(store, directory / "c.tif", [], done=True)
    return directory


def run_measure(directory, *options):
    """Return the result of the command, and both tables as lists of cells by column name."""
    output_directory = directory.parent / "out"
    arguments = ["measure", str(directory), "-o", str(output_directory), *options]
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    rows = (
        csv.reader((output_directory / name).read_text().splitlines())
        for name in ("objects.csv", "photos.csv")
    )
    return result, *({name: cells for name, *cells in zip(*table, strict=True)} for table in rows)


def test_objects_of_unlike_photos_share_one_table(directory):
    result, objects, _ = run_measure(directory)
    assert result.exit_code == 0
    assert list(objects)[:7] == ["photo", "object", "class_id", "class", "area", "centroid_x", "centroid_y"]
    assert objects["class"] == ["cell", "cell", "'=nucleus", "cell"]
    assert objects["area"] == ["100", "100", "4", "100"]
    assert objects["area_um2"] == ["25.0", "25.0", "1.0", "100.0"]
    assert objects["area_mm2"] == ["2.5e-05", "2.5e-05", "1e-06", "0.0001"]
    assert objects["intensity_mean_1"] == ["1000.0"] * 3 + ["1.25e-05"]
    assert objects["intensity_sum_2"] == ["3000000.0", "3000000.0", "120000.0", ""]


def test_totals_count_overlaps_once_and_leave_out_ignore_areas(directory):
    _, _, totals = run_measure(directory)
    assert totals["photo"] == ["a", "b", "c"]
    assert totals["count"] == ["3", "1", "0"]
    assert totals["photo_area"] == ["500", "1000", "1000"]
    assert totals["area_fraction:cell"] == ["0.3", "0.1", "0.0"]
    assert totals["count:=nucleus"] == ["1", "0", "0"]
    assert totals["area_um2"] == ["37.5", "100.0", ""]


def test_pixel_size_option_overrides_every_scale(directory):
    _, objects, totals = run_measure(directory, "--pixel-size", "0.1", "--unit", "cm", "--min-area", "1")
    assert objects["area_cm2"] == ["1.0"] * 3
    assert totals["filtered_count"] == ["1", "0", "0"]


def test_calibrated_filter_names_the_photo_without_a_scale(directory):
    result, objects, _ = run_measure(directory, "--max-area", "25", "--unit", "um")
    assert objects["photo"] == ["a"] * 3
    assert result.exit_code == 1
    assert "c.tif: the size filter is in um2" in result.stderr


def test_damaged_directory_scale_fails_only_the_photos_that_need_it(directory):
    content = '{"format": "modeseek-scale", "version": 1, "scale": {"length": -1, "unit": "mm"}}'
    (directory / "modeseek-labels" / "scale.json").write_text(content)
    result, _, totals = run_measure(directory)
    assert totals["photo"] == ["b"]
    assert "scale.json" in result.stderr


@pytest.mark.parametrize("options", ["--pixel-size 2", "--unit um", "--min-area 5 --max-area 4"])
def test_inconsistent_options_are_refused(tmp_path, options):
    with pytest.raises(InputError, match=options.split()[0]):
        run_measure(tmp_path, *options.split())


def test_line_keeps_the_aspect_ratio_of_the_file():
    scale = ImageScale(10, LengthUnit.MILLIMETRE, ((0, 0), (3, 2)))
    assert resolve_pixel_size(scale, PixelSize(1, 2, "um")) == PixelSize(2, 4, "mm")


def test_import_keeps_the_scale_of_an_unlabelled_photo(tmp_path):
    for name in "photos", "maps":
        (tmp_path / name).mkdir()
        tifffile.imwrite(tmp_path / name / "a.tif", np.eye(8, dtype=np.uint8))
    with open_store(tmp_path / "photos") as store:
        save_boxes(store, tmp_path / "photos" / "a.tif", [], scale=ImageScale(2, LengthUnit.METRE))
    CliRunner().invoke(app, ["import", str(tmp_path / "photos"), str(tmp_path / "maps")])
    _, objects, _ = run_measure(tmp_path / "photos")
    assert objects["area_m2"] == ["32.0"]
