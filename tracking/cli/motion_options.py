"""The options of `modeseek track` that measure: the plane, the axes, angles, distances and fits."""

from dataclasses import dataclass
from typing import Annotated

import typer

from segmentation.cli.common import create_option
from tracking.project.analysis import FitModel
from tracking.project.calibration import AXIS_ANGLE
from tracking.project.camera_path import CameraMode

TARGET_HELP = "Targets are given by name or id."

PointOption = Annotated[
    list[str] | None,
    typer.Option("--point", metavar="X,Y", help="A small mark, which is followed to a fraction of a pixel."),
]
CameraOption = Annotated[
    CameraMode | None,
    typer.Option(
        "--camera",
        help="'auto', the default, removes the camera's motion where it finds any. 'fixed' does not look. "
        "'moving' withholds values wherever the motion cannot be measured.",
    ),
]
PlaneOption = Annotated[
    str | None,
    typer.Option(
        "--plane",
        metavar="X,Y,X,Y,X,Y,X,Y",
        help="The corners of a rectangle in the plane of motion: the origin, along its width, the opposite "
        "corner, along its height.",
    ),
]
PlaneSizeOption = Annotated[
    str | None, typer.Option("--plane-size", metavar="W,H", help="That rectangle's size, in --unit.")
]
AxisAngleOption = Annotated[float | None, create_option(AXIS_ANGLE, "--axis-angle")]
OriginTargetOption = Annotated[
    str | None,
    typer.Option("--origin-target", metavar="TARGET", help=f"Measure from this target. {TARGET_HELP}"),
]
AngleOption = Annotated[
    list[str] | None,
    typer.Option("--angle", metavar="A,B,C", help=f"Add the angle at B to the table. {TARGET_HELP}"),
]
DistanceOption = Annotated[
    list[str] | None, typer.Option("--distance", metavar="A,B", help="Add the distance between two targets.")
]
FitOption = Annotated[
    str | None,
    typer.Option(
        "--fit",
        metavar="QUANTITY",
        help="Print a fit against time of x, y, vx, vy, speed, ax, ay, distance, or of an angle or a "
        "distance such as angle_1_2_3.",
    ),
]
FitModelOption = Annotated[
    FitModel | None, typer.Option("--fit-model", help="The fitted polynomial. The default is parabola.")
]
FitFramesOption = Annotated[
    str | None,
    typer.Option("--fit-frames", metavar="FIRST,LAST", help="The frames to fit. The default is all."),
]


@dataclass(frozen=True)
class AnalysisOptions:
    """Unparsed option values that refer to targets or frames.

    Attributes:
        origin_target: Value of --origin-target.
        angles: Values of --angle.
        distances: Values of --distance.
        fit_quantity: Value of --fit.
        fit_model: Value of --fit-model.
        fit_frames: Value of --fit-frames.
    """

    origin_target: str | None
    angles: list[str]
    distances: list[str]
    fit_quantity: str | None
    fit_model: FitModel | None
    fit_frames: str | None
