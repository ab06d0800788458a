"""The `modeseek segment` command."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from segmentation.annotations.image_collection import ImageCollection
from segmentation.base import parameters
from segmentation.base.errors import InputError
from segmentation.base.reports import format_count
from segmentation.cli.common import (
    OverwriteOption,
    PageOption,
    check_output_file,
    create_option,
    exit_with_report,
    format_error,
    print_output_summary,
    show_progress_bar,
)
from segmentation.cli.display_options import ChannelsOption, ContrastOption, parse_display_options
from segmentation.io import directory_listing, label_maps
from segmentation.io.image_reading import read_image_metadata
from segmentation.io.label_maps import FILE_TYPE_HELP, LabelFileType
from segmentation.io.skipped_files import report_skipped_files
from segmentation.regions.batch import BatchOptions, segment_images


def run_segment_command(
    sources: Annotated[
        list[Path],
        typer.Argument(
            metavar="PHOTO|FOLDER...", help="Photos, and folders with their subfolders.", readable=False
        ),
    ],
    output: Annotated[
        Path,
        typer.Option(
            "--output",
            "-o",
            help="For one photo a .png, .tif or .npy file; otherwise a folder.",
            readable=False,
        ),
    ],
    method: Annotated[
        parameters.SegmentationMethod, typer.Option(help="How modes are sought.", case_sensitive=False)
    ] = parameters.DEFAULT_METHOD,
    color_bandwidth: Annotated[
        float | None, create_option(parameters.COLOR_BANDWIDTH, show_default="from the photo")
    ] = None,
    spatial_bandwidth: Annotated[
        float | None, create_option(parameters.SPATIAL_BANDWIDTH, show_default="from its size")
    ] = None,
    regions: Annotated[
        str | None,
        typer.Option(
            metavar="N|auto",
            help=f"{parameters.REGION_COUNT.help} auto is the level that people would outline.",
            show_default="the fine regions",
        ),
    ] = None,
    groups: Annotated[int | None, create_option(parameters.GROUP_COUNT, "--groups")] = None,
    min_size: Annotated[int | None, create_option(parameters.MIN_SIZE, show_default="from its size")] = None,
    max_distance: Annotated[float, create_option(parameters.MAX_DISTANCE)] = parameters.DEFAULT_MAX_DISTANCE,
    exact: Annotated[bool, typer.Option("--exact", help=parameters.EXACT_HELP)] = False,
    file_type: Annotated[
        LabelFileType | None, typer.Option(help=FILE_TYPE_HELP, case_sensitive=False, show_default="png")
    ] = None,
    page: PageOption = 1,
    channels: ChannelsOption = None,
    contrast: ContrastOption = None,
    overwrite: OverwriteOption = False,
) -> None:
    """Divide photos into regions, and write them as label maps numbered from 1.

    A run over many photos carries on past a bad one, and the same command resumes it.

    Example: modeseek segment photo.jpg -o labels.png --regions auto
    """
    settings = parameters.SegmentationSettings(
        method=method,
        color_bandwidth=color_bandwidth,
        spatial_bandwidth=spatial_bandwidth,
        max_distance=max_distance,
        min_size=min_size,
        exact=exact,
    )
    options = BatchOptions(
        settings, _parse_regions(regions), groups, page - 1, parse_display_options(channels, contrast)
    )
    is_file_name = (
        output.suffix.lower() in (*label_maps.SUFFIXES, *directory_listing.IMAGE_SUFFIXES, ".csv")
        and not output.is_dir()
    )
    sources = [path for source in sources for path in _expand_wildcards(source)]
    if len(sources) == 1 and not sources[0].is_dir() and not output.is_dir() and output.suffix:
        check_output_file(output, label_maps.SUFFIXES, sources[0], overwrite)
        file_type = file_type or LabelFileType.from_path(output)
        if LabelFileType.from_path(output).suffix != file_type.suffix:
            raise InputError(
                f"{output}: --file-type {file_type} needs a name that ends in {file_type.suffix}"
            )
        labels = options.compute_labels(sources[0])
        file_type.write_labels(output, labels, read_image_metadata(sources[0], page - 1))
        print_output_summary(output, format_count(int(labels.max()), "region"), sources[0], page)
    elif is_file_name:
        raise InputError(f"{output}: for several photos, --output must be a folder")
    else:
        subdirectories = _collect_images(sources)
        with show_progress_bar("Segmenting") as monitor:
            report = segment_images(
                list(subdirectories),
                output,
                options,
                file_type or LabelFileType.PNG,
                subdirectories=subdirectories,
                overwrite=overwrite,
                format_error=format_error,
                monitor=monitor,
            )
        for directory in dict.fromkeys(filter(Path.is_dir, sources)):
            report_skipped_files(report, directory)
        exit_with_report(report)


def _parse_regions(text: str | None) -> int | Literal["auto"] | None:
    if text is None:
        return None
    if text.lower() == "auto":
        return "auto"
    if not text.isdecimal():
        raise InputError(f"--regions must be a whole number or auto, not {text}")
    parameters.REGION_COUNT.check_value(int(text), display_name="--regions")
    return int(text)


def _expand_wildcards(source: Path) -> list[Path]:
    """Expand * and ?, which Windows shells pass on. A path that exists or matches nothing stays as it is."""
    pattern = Path(*source.parts[bool(source.anchor) :]).as_posix().replace("[", "[[]")
    if source.exists() or not {"*", "?"} & set(pattern):
        return [source]
    return sorted(Path(source.anchor).glob(pattern)) or [source]


def _collect_images(sources: list[Path]) -> dict[Path, Path]:
    """Return the subdirectory of each image within its source, by path and without duplicates."""
    images: dict[Path, tuple[Path, Path]] = {}
    for source in sources:
        for path, subdirectory in ImageCollection.from_path(source).get_subdirectories().items():
            images.setdefault(path.absolute(), (path, subdirectory))
    return dict(images.values())
