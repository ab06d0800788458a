"""`modeseek select`."""

from pathlib import Path
from typing import Annotated

import typer

from segmentation.base.errors import InputError
from segmentation.base.parameters import CUTOUT_CROP_HELP, CUTOUT_FEATHER, CUTOUT_GROW, CUTOUT_INVERT_HELP
from segmentation.cli.common import (
    OverwriteOption,
    PageOption,
    check_output_file,
    parse_numbers,
    print_output_summary,
)
from segmentation.cli.display_options import ChannelsOption, ContrastOption, parse_display_options
from segmentation.io import image_writing, label_maps
from segmentation.io.image_reading import read_image_metadata, read_page_rgb


def run_select_command(
    photo: Annotated[Path, typer.Argument(help="The photo.", readable=False)],
    output: Annotated[
        Path,
        typer.Option(
            "--output",
            "-o",
            help="The mask: 255 on 0 in a .png or .tif file, 1 on 0 in a .npy file.",
            readable=False,
        ),
    ],
    add: Annotated[
        list[str] | None,
        typer.Option(
            metavar="X,Y", help="A click on the object, or X,Y,X,Y... for a stroke. Repeat it for more."
        ),
    ] = None,
    remove: Annotated[
        list[str] | None,
        typer.Option(metavar="X,Y", help="A click or a stroke on the background. These are applied last."),
    ] = None,
    box: Annotated[
        str | None, typer.Option(metavar="X,Y,W,H", help="A box that the object fills. It is applied first.")
    ] = None,
    cutout: Annotated[
        bool, typer.Option("--cutout", help="Write the object on a transparent background instead.")
    ] = False,
    grow: Annotated[int, typer.Option(metavar="PIXELS", help=CUTOUT_GROW.help)] = 0,
    feather: Annotated[int, typer.Option(metavar="PIXELS", help=CUTOUT_FEATHER.help)] = 0,
    invert: Annotated[bool, typer.Option("--invert", help=CUTOUT_INVERT_HELP)] = False,
    crop: Annotated[bool, typer.Option("--crop", help=CUTOUT_CROP_HELP)] = False,
    backend: Annotated[
        str,
        typer.Option(
            metavar="graph_cut|neural",
            help="The algorithm. 'neural' needs fewer clicks, and 'modeseek model download' first.",
        ),
    ] = "graph_cut",
    candidate: Annotated[
        int,
        typer.Option(
            min=1,
            max=4,
            help="With --backend neural: 1 takes the whole object at the first prompt, 2 to 4 parts.",
        ),
    ] = 1,
    page: PageOption = 1,
    channels: ChannelsOption = None,
    contrast: ContrastOption = None,
    overwrite: OverwriteOption = False,
) -> None:
    """Select an object by clicks, and write its mask or its cut-out.

    Pixels count from 0 at the top left of the upright photo.

    Example: modeseek select photo.jpg --add 210,140 --remove 40,30 -o mask.png
    """
    from segmentation.selection.selector import Selector  # Keeps OpenCV out of the other commands.

    if not (add or box):
        raise typer.BadParameter("give at least one --add, or a --box")
    if candidate > 1 and backend != "neural":
        raise typer.BadParameter("--candidate needs --backend neural")
    if (grow or feather or invert or crop) and not cutout:
        raise typer.BadParameter("--grow, --feather, --invert and --crop need --cutout")
    CUTOUT_GROW.check_value(grow, "--grow")
    CUTOUT_FEATHER.check_value(feather, "--feather")
    check_output_file(
        output, image_writing.LOSSLESS_SUFFIXES if cutout else label_maps.SUFFIXES, photo, overwrite
    )
    rectangle = parse_numbers("--box", box, "X,Y,W,H") if box else None
    strokes = [(_parse_points("--add", text), True) for text in add or ()]
    strokes += [(_parse_points("--remove", text), False) for text in remove or ()]
    selector = Selector(
        read_page_rgb(photo, page - 1, parse_display_options(channels, contrast)), backend=backend
    )
    if rectangle:
        selector.box(*rectangle)
    else:
        selector.stroke(*strokes.pop(0))
    for _ in range(candidate - 1):
        selector.cycle_candidate()
    for points, positive in strokes:
        selector.stroke(points, positive)
    if cutout:
        image_writing.write_image(
            output, selector.cutout(grow=grow, invert=invert, feather=feather, crop=crop)
        )
    elif output.suffix.lower() == ".npy":
        label_maps.write_labels(output, selector.mask)
    else:
        image_writing.write_mask(output, selector.mask, read_image_metadata(photo, page - 1))
    print_output_summary(output, f"{selector.mask.sum():,} pixels selected", photo, page)


def _parse_points(option: str, text: str) -> list[tuple[float, float]]:
    try:
        coordinates = [float(value) for value in text.split(",")]
        return list(zip(coordinates[::2], coordinates[1::2], strict=True))
    except ValueError:
        raise InputError(f"{option} must be pairs of numbers such as 120,80, got {text}") from None
