"""The command-line interface of `modeseek track`."""

from pathlib import Path
from typing import Annotated

import typer

from segmentation.cli.common import OverwriteOption, create_option
from segmentation.cli.datasets import FileTypeOption, ToleranceOption, WhiteOption
from segmentation.cli.display_options import ChannelsOption, ContrastOption, parse_display_options
from segmentation.datasets.catalog import DatasetFormat, WhiteMeaning
from segmentation.geometry.lengths import LENGTH, LengthUnit
from segmentation.io.label_maps import LabelFileType
from tracking.cli import motion_options
from tracking.cli.datasets import FrameStepOption
from tracking.project.calibration import CAPTURE_RATE, SMOOTHING, Calibration

FORMAT_NAMES = "davis", "mot-gt", "cutout-frames", *DatasetFormat
FRAME_OR_TIME_HELP = "A frame from 0, or a time such as 2.5s or 1:30."


def track_command(
    video: Annotated[
        Path, typer.Argument(help="A video, a TIFF stack, or a folder of numbered frames.", readable=False)
    ],
    output: Annotated[
        list[Path],
        typer.Option(
            "--output",
            "-o",
            help="A .csv table, a .txt file for MOT, an .mp4 video with the tracks drawn, a .webm or "
            ".mov cut-out with transparency, or a folder in the layout of --format. Repeat it for more.",
            readable=False,
        ),
    ],
    box: Annotated[
        list[str] | None,
        typer.Option(metavar="X,Y,W,H", help="A target in the start frame. Repeat it for more."),
    ] = None,
    click: Annotated[
        list[str] | None, typer.Option(metavar="X,Y", help="A target, by a click on it in the start frame.")
    ] = None,
    mask: Annotated[
        Path | None,
        typer.Option(help="A label map of the start frame. Each label is a target.", readable=False),
    ] = None,
    point: motion_options.PointOption = None,
    name: Annotated[
        list[str] | None, typer.Option(help="The targets' names: boxes, points, clicks, then labels.")
    ] = None,
    class_names: Annotated[
        list[str] | None,
        typer.Option("--class", metavar="NAME", help="The targets' class: one for all, or one for each."),
    ] = None,
    format: Annotated[
        str | None,
        typer.Option(
            metavar="FORMAT",
            help=f"The layout of a folder. One of: {', '.join(FORMAT_NAMES)}. mot-gt also applies to .txt.",
            show_default="davis",
        ),
    ] = None,
    every: FrameStepOption = None,
    file_type: FileTypeOption = LabelFileType.PNG,
    tolerance: ToleranceOption = 0,
    saved: Annotated[
        bool, typer.Option("--saved", help="Track nothing, and export what was saved in the window.")
    ] = False,
    tracks: Annotated[
        Path | None, typer.Option(help="With --saved: the folder of tracks, if it is not beside the video.")
    ] = None,
    start: Annotated[
        str | None, typer.Option(metavar="WHEN", help=f"Where the targets are given. {FRAME_OR_TIME_HELP}")
    ] = None,
    end: Annotated[
        str | None,
        typer.Option(
            metavar="WHEN", help="The last frame. If it is before the start, tracking runs backwards."
        ),
    ] = None,
    color_only: Annotated[
        bool, typer.Option("--color-only", help="Back-projection alone, which is faster.")
    ] = False,
    backend: Annotated[
        str,
        typer.Option(
            metavar="optical_flow|neural",
            help="The mask algorithm. 'neural' is more accurate, and needs 'modeseek model download' first.",
        ),
    ] = "optical_flow",
    line: Annotated[
        str | None, typer.Option(metavar="X,Y,X,Y", help="The ends of a line of known --length.")
    ] = None,
    length: Annotated[float | None, create_option(LENGTH)] = None,
    unit: Annotated[
        LengthUnit | None, typer.Option(help="Of the length. The default is m.", case_sensitive=False)
    ] = None,
    origin: Annotated[
        str | None, typer.Option(metavar="X,Y", help="The pixel at which x and y are 0, with y up.")
    ] = None,
    origin_target: motion_options.OriginTargetOption = None,
    axis_angle: motion_options.AxisAngleOption = None,
    plane: motion_options.PlaneOption = None,
    plane_size: motion_options.PlaneSizeOption = None,
    camera: motion_options.CameraOption = None,
    angle: motion_options.AngleOption = None,
    distance: motion_options.DistanceOption = None,
    fit: motion_options.FitOption = None,
    fit_model: motion_options.FitModelOption = None,
    fit_frames: motion_options.FitFramesOption = None,
    capture_rate: Annotated[float | None, create_option(CAPTURE_RATE)] = None,
    smoothing: Annotated[
        int | None, create_option(SMOOTHING, show_default=str(Calibration.smoothing))
    ] = None,
    with_frames: Annotated[
        bool, typer.Option("--with-frames", help="Add the frames, as JPEG, to a davis or mot-gt folder.")
    ] = False,
    white: WhiteOption = WhiteMeaning.AUTO,
    channels: ChannelsOption = None,
    contrast: ContrastOption = None,
    overwrite: OverwriteOption = False,
) -> None:
    """Track objects through a video. Ctrl+C stops early, and keeps what was tracked.

    Pixels count from 0 at the top left of the upright frame.

    Example: modeseek track throw.mov --box 55,435,30,30 -o ball.csv
    """
    # Deferred, so that the other commands start without FFmpeg.
    from segmentation.datasets.exporting import ExportOptions
    from tracking.cli.options import TargetOptions, TrackOptions
    from tracking.cli.track_runner import run_track_command

    if saved == bool(box or point or click or mask):
        raise typer.BadParameter("give either targets, by --box, --point, --click or --mask, or else --saved")
    if tracks and not saved:
        raise typer.BadParameter("--tracks requires --saved")
    if saved and backend != "optical_flow":
        raise typer.BadParameter("--backend does not apply to --saved, which tracks nothing")
    format_name = format and format.lower()
    if format_name not in (None, *FORMAT_NAMES):
        raise typer.BadParameter(f"--format must be one of {', '.join(FORMAT_NAMES)}, got {format}")
    dataset_options = None
    if format_name in list(DatasetFormat):
        dataset_options = ExportOptions(
            format=DatasetFormat(str(format_name)),
            file_type=file_type,
            tolerance=tolerance,
            overwrite=overwrite,
        )
    elif every:
        raise typer.BadParameter("--every requires a data set, such as --format coco")
    if line and length is None:
        raise typer.BadParameter("--line requires --length")
    if origin and origin_target:
        raise typer.BadParameter("give either --origin or --origin-target")
    calibration_values = {
        "line": line,
        "length": length,
        "unit": unit,
        "origin": origin,
        "capture_rate": capture_rate,
        "smoothing": smoothing,
        "plane": plane,
        "plane_size": plane_size,
        "axis_angle": axis_angle,
        "camera_mode": camera,
    }
    run_track_command(
        TrackOptions(
            video_path=video,
            output_paths=output,
            targets=None
            if saved
            else TargetOptions(box or [], click or [], mask, name or [], white, point or []),
            tracks_directory=tracks,
            start=start,
            end=end,
            calibration_values={key: value for key, value in calibration_values.items() if value is not None},
            analysis=motion_options.AnalysisOptions(
                origin_target, angle or [], distance or [], fit, fit_model, fit_frames
            ),
            color_only=color_only,
            backend=backend,
            class_names=class_names or [],
            format_name=format_name,
            dataset_options=dataset_options,
            frame_step=every or 1,
            with_frames=with_frames,
            overwrite=overwrite,
            display=parse_display_options(channels, contrast),
        )
    )
