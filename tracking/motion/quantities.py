"""The quantities that can be plotted, tabulated and fitted: one track's motion, angles and distances."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from segmentation.base.arrays import Float64Array, Mask
from tracking.motion.impacts import detect_impacts
from tracking.motion.kinematics import (
    TrackMotion,
    categorize_frames,
    find_reliable_frames,
    fit_local_parabolas,
)
from tracking.motion.scene import SceneCoordinates
from tracking.project.analysis import Relation, get_relation_key
from tracking.project.project import Project

MOTION_KEYS = ("x", "y", "vx", "vy", "speed", "ax", "ay", "distance")
ANGLE_UNIT = "°"


@dataclass(frozen=True)
class Quantity:
    """One value per frame.

    Attributes:
        title: The name for the user.
        unit: Symbol of the length unit, or `ANGLE_UNIT`.
        time_order: The power of time by which `unit` is divided.
        raw: (N,) unsmoothed values, or NaN.
        smoothed: (N,) smoothed values, or NaN.
        is_reliable: (N,) the frames that a fit may use.
        follows_impact: (N,) whether an impact lies between each frame and the one before.
        resolution: The change that one pixel makes, or 0 for a derivative.
    """

    title: str
    unit: str
    time_order: int
    raw: Float64Array
    smoothed: Float64Array
    is_reliable: Mask
    follows_impact: Mask
    resolution: float

    def format_unit(self, time_unit: str, derivative: int = 0) -> str:
        """Return a symbol such as "m/s²".

        Args:
            time_unit: Symbol of the time unit.
            derivative: From 0 to 2: the order of the time derivative whose unit is required.
        """
        order = self.time_order + derivative
        return self.unit + (f"/{time_unit}{['', '²', '³', '⁴'][order - 1]}" if order else "")


def list_quantity_titles(project: Project) -> dict[str, str]:
    """Return the title of each quantity by key, without computing any.

    Args:
        project: Supplies the relations and the names of their targets.
    """
    names = {track.id: track.label.name for track in project.tracks}
    titles = {key: key for key in MOTION_KEYS} | {"distance": "travelled"}
    for relation in project.analysis.relations:
        kind = "angle" if len(relation) == 3 else "distance"
        titles[get_relation_key(relation)] = f"{kind} {', '.join(names[track_id] for track_id in relation)}"
    return titles


def shorten_titles(titles: dict[str, str]) -> dict[str, str]:
    """Return titles for axes and columns: a relation has only its kind, and its ids if that is ambiguous.

    Args:
        titles: From `list_quantity_titles`.
    """
    kinds = {key: key.partition("_")[0] for key in titles if "_" in key}
    counts = Counter(kinds.values())
    return titles | {key: kind if counts[kind] == 1 else key.replace("_", " ") for key, kind in kinds.items()}


def list_quantities(motion: TrackMotion, scene: SceneCoordinates) -> dict[str, Quantity]:
    """Return the quantities of `MOTION_KEYS` and of the project's relations, by key.

    Args:
        motion: The kinematics of one track.
        scene: The coordinate system of `motion`.
    """
    titles = list_quantity_titles(scene.project)
    raw, smoothed = (
        [*item.position.T, *item.velocity.T, item.speed, *item.acceleration.T, motion.distance]
        for item in (motion.raw, motion.smoothed)
    )
    # A raw derivative next to an impact mixes both sides of it.
    is_unmixed = motion.is_reliable & ~motion.follows_impact & ~np.roll(motion.follows_impact, -1)
    quantities = {
        key: Quantity(
            titles[key],
            scene.project.calibration.display_unit,
            order,
            raw[index],
            smoothed[index],
            is_unmixed if order else motion.is_reliable,
            motion.follows_impact,
            0 if order else motion.pixel_length,
        )
        for index, (key, order) in enumerate(zip(MOTION_KEYS, (0, 0, 1, 1, 1, 2, 2, 0), strict=True))
    }
    return quantities | measure_relations(motion.seconds, scene)


def measure_relations(seconds: Float64Array, scene: SceneCoordinates) -> dict[str, Quantity]:
    """Return the project's angles, from 0 to 180 degrees, and its distances, by key.

    Args:
        seconds: (N,) calibrated time of each frame.
        scene: The coordinate system, so that a plane corrects angles as well as lengths.
    """
    titles = list_quantity_titles(scene.project)
    return {
        (key := get_relation_key(relation)): _measure_relation(relation, titles[key], seconds, scene)
        for relation in scene.project.analysis.relations
    }


def _measure_relation(
    relation: Relation, title: str, seconds: Float64Array, scene: SceneCoordinates
) -> Quantity:
    calibration = scene.project.calibration
    tracks = [track for track_id in relation if (track := scene.project.get_track(track_id))]
    first, vertex, *others = (scene.convert_positions(track, is_relative=False) for track in tracks)
    arms = [point - vertex for point in (first, *others)]
    pixel_length = resolution = scene.measure_pixel_length(tracks[1])
    values, unit = np.hypot(*arms[0].T), calibration.display_unit
    if others:
        product = (arms[0] @ (1, 1j)) * (arms[1] @ (1, -1j))
        values, unit = np.where(product != 0, np.abs(np.angle(product, deg=True)), np.nan), ANGLE_UNIT
        lengths = np.sqrt(np.abs(product[np.isfinite(values)]))
        resolution = float(np.degrees(pixel_length / np.median(lengths))) if len(lengths) else np.nan
    categories = categorize_frames(tracks, values[:, np.newaxis])
    follows_impact = detect_impacts(seconds, np.column_stack([values, np.zeros(len(values))]), resolution)
    smoothed, _ = fit_local_parabolas(
        seconds, values[:, np.newaxis], categories, calibration.smoothing, follows_impact
    )
    is_reliable = find_reliable_frames(tracks, categories)
    return Quantity(title, unit, 0, values, smoothed.position[:, 0], is_reliable, follows_impact, resolution)
