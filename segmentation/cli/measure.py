"""The command `modeseek measure`."""

from pathlib import Path
from typing import Annotated

import typer

from segmentation.base.errors import InputError
from segmentation.cli.common import OverwriteOption, create_option, exit_with_report, show_progress_bar
from segmentation.cli.datasets import (
    ImagesArgument,
    IncludePredictedOption,
    LabelsDirectoryOption,
    open_image_store,
)
from segmentation.datasets.catalog import DatasetFormat
from segmentation.geometry.lengths import LengthUnit
from segmentation.image.image_data import PixelSize
from segmentation.measurements.options import MAX_AREA, MIN_AREA, PIXEL_SIZE, MeasurementOptions, SizeFilter

UNIT_HELP = "The unit of --pixel-size. With it, the area limits are in its square; without it, in pixels."


def run_measure_command(
    photos: ImagesArgument,
    output: Annotated[Path, typer.Option("--output", "-o", help="A new or empty folder.", readable=False)],
    pixel_size: Annotated[float | None, create_option(PIXEL_SIZE)] = None,
    unit: Annotated[LengthUnit | None, typer.Option(help=UNIT_HELP, case_sensitive=False)] = None,
    min_area: Annotated[float | None, create_option(MIN_AREA)] = None,
    max_area: Annotated[float | None, create_option(MAX_AREA)] = None,
    include_predicted: IncludePredictedOption = False,
    only_done: Annotated[
        bool, typer.Option("--only-done", help="Leave out photos that are not marked as done.")
    ] = False,
    labels: LabelsDirectoryOption = None,
    overwrite: OverwriteOption = False,
) -> None:
    """Measure the labelled objects: objects.csv has a row per object, and photos.csv the totals per photo.

    Example: modeseek measure cells -o results --min-area 20 --unit um
    """
    # Imported here, so that start-up does not load SciPy.
    from segmentation.datasets.exporting import ExportOptions, export_annotations

    if pixel_size and unit is None:
        raise InputError(f"--pixel-size {pixel_size:g} needs --unit, one of {', '.join(LengthUnit)}")
    if min_area is not None and max_area is not None and min_area > max_area:
        raise InputError(f"--min-area must be at most --max-area, got {min_area:g} and {max_area:g}")
    size_filter = SizeFilter(min_area, max_area, unit)
    if unit and not (pixel_size or size_filter.is_active):
        raise InputError(f"--unit {unit} needs --pixel-size, --min-area or --max-area")
    measurement = MeasurementOptions(
        size_filter, PixelSize(pixel_size, pixel_size, unit.value) if pixel_size and unit else None
    )
    options = ExportOptions(
        format=DatasetFormat.CSV,
        include_predicted=include_predicted,
        only_done=only_done,
        overwrite=overwrite,
        measurement=measurement,
    )
    with open_image_store(photos, labels) as (store, images), show_progress_bar("Measuring") as monitor:
        report = export_annotations(store, images, output, options, monitor)
    exit_with_report(report)
