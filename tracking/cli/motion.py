"""Application of the measuring options of `modeseek track`, and the report of the fit."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from segmentation.base.arrays import Float64Array
from segmentation.base.errors import InputError
from segmentation.cli.common import parse_numbers
from segmentation.geometry.lengths import LENGTH
from tracking.cli.motion_options import AnalysisOptions
from tracking.motion.fitting import describe_fit, fit_quantity
from tracking.motion.kinematics import TrackMotion
from tracking.motion.quantities import MOTION_KEYS, list_quantities, list_quantity_titles
from tracking.motion.scene import SceneCoordinates
from tracking.project.analysis import FitModel, FitSettings
from tracking.project.calibration import Calibration
from tracking.project.homography import is_convex_quadrilateral
from tracking.project.project import Project


def parse_plane_options(calibration: Calibration, values: dict[str, Any]) -> dict[str, Any]:
    """Return the `Calibration` fields that --plane and --plane-size set.

    Args:
        calibration: The saved or the default calibration.
        values: Option values by field name. "plane" and "plane_size" are unparsed text.
    """
    changes: dict[str, Any] = {}
    if "plane" in values:
        if "line" in values or "plane_size" not in values:
            raise InputError("--plane requires --plane-size, and cannot be combined with --line")
        numbers = parse_numbers("--plane", values["plane"], "X,Y,X,Y,X,Y,X,Y")
        changes["plane"] = tuple(zip(numbers[::2], numbers[1::2], strict=True))
        if not is_convex_quadrilateral(changes["plane"]):
            raise InputError(
                f"--plane must list four corners in order around a convex outline, got {values['plane']}"
            )
    elif "line" in values:
        changes["plane"] = None
    if "plane_size" in values:
        if not changes.get("plane", calibration.plane):
            raise InputError("--plane-size requires --plane")
        changes["plane_size"] = tuple(parse_numbers("--plane-size", values["plane_size"], "W,H"))
        for length in changes["plane_size"]:
            LENGTH.check_value(length, display_name="--plane-size")
    if "length" in values and changes.get("plane", calibration.plane):
        raise InputError("--length does not apply to a plane; use --plane-size")
    return changes


def apply_analysis_options(project: Project, options: AnalysisOptions) -> Project:
    """Return the project with the origin's target, the angles, the distances and the fit.

    Args:
        project: Contains the targets.
        options: The option values.
    """
    if options.origin_target is not None:
        origin_id = _find_track_id(project, "--origin-target", options.origin_target)
        project = replace(project, calibration=replace(project.calibration, origin_track_id=origin_id))
    for option_name, texts, count in ("--angle", options.angles, 3), ("--distance", options.distances, 2):
        for text in texts:
            relation = tuple(_find_track_id(project, option_name, name) for name in text.split(","))
            if not len(relation) == len(set(relation)) == count:
                raise InputError(f"{option_name} must be {count} different targets, got {text}")
            project = replace(project, analysis=project.analysis.with_relation(relation))
    if options.fit_quantity is None:
        if options.fit_model or options.fit_frames:
            raise InputError("--fit-model and --fit-frames require --fit")
        return project
    if options.fit_quantity not in (keys := list_quantity_titles(project)):
        raise InputError(f"--fit must be one of {', '.join(keys)}, got {options.fit_quantity}")
    first, last = 0, project.video.frame_count - 1
    if options.fit_frames:
        bounds = sorted(parse_numbers("--fit-frames", options.fit_frames, "FIRST,LAST"))
        if not all(bound.is_integer() and first <= bound <= last for bound in bounds):
            raise InputError(f"--fit-frames must be frames from 0 to {last}, got {options.fit_frames}")
        first, last = map(int, bounds)
    fit = FitSettings(options.fit_quantity, options.fit_model or FitModel.PARABOLA, first, last)
    return replace(project, analysis=replace(project.analysis, fit=fit))


def describe_fits(scene: SceneCoordinates, times: Float64Array) -> Iterator[str]:
    """Yield a line for the fit of each target, or one line for that of an angle or a distance.

    Args:
        scene: Its project supplies the tracks and the fit's settings, if it has any.
        times: (N,) timestamps of the video, in seconds.
    """
    project = scene.project
    settings = project.analysis.fit
    if settings is None or settings.quantity not in list_quantity_titles(project):
        return
    key, is_per_target = settings.quantity, settings.quantity in MOTION_KEYS
    for track in project.tracks if is_per_target else project.tracks[:1]:
        motion = TrackMotion.from_track(track, times, scene)
        quantity = list_quantities(motion, scene)[key]
        fit = fit_quantity(quantity, motion.seconds, settings.get_frames(project.frames), settings.model)
        subject = f"{key} of {track.label.name}" if is_per_target else quantity.title
        lines = describe_fit(fit, key, quantity, project.calibration.time_unit)
        yield f"{subject}: {'; '.join(line.removesuffix('.') for line in lines)}"


def _find_track_id(project: Project, option_name: str, text: str) -> int:
    """Return the id of the only track with a name, or else of the track with that id."""
    name = text.strip()
    track_ids = [track.id for track in project.tracks if track.label.name == name]
    track_ids = track_ids or [track.id for track in project.tracks if str(track.id) == name]
    if len(track_ids) != 1:
        choices = ", ".join(f"{track.id} ({track.label.name})" for track in project.tracks)
        raise InputError(f"{option_name}: {name} must identify exactly one of the targets {choices}")
    return track_ids[0]
