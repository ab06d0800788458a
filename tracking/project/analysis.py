"""What the user has chosen to measure, plot and fit."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any

from segmentation.storage.format_checks import check_condition

Relation = tuple[int, ...]
"""The track ids of a distance (two), or of an angle (three, with the vertex in the middle)."""

TRAJECTORY_KEY = "path"


class FitModel(StrEnum):
    """A polynomial in time. The values are stored, and are those of `--fit-model`."""

    LINE = "line"
    PARABOLA = "parabola"

    @property
    def degree(self) -> int:
        return 1 if self is FitModel.LINE else 2


@dataclass(frozen=True)
class FitSettings:
    """A fit to one quantity.

    Attributes:
        quantity: A key of `tracking.motion.quantities.list_quantities`.
        model: The fitted polynomial.
        first_frame: Index of the first fitted frame.
        last_frame: Index of the last fitted frame.
    """

    quantity: str
    model: FitModel
    first_frame: int
    last_frame: int

    def get_frames(self, frame_range: range) -> range:
        """Return the frames to fit.

        Args:
            frame_range: The project's frame range, outside which nothing is measured.
        """
        return range(max(self.first_frame, frame_range.start), min(self.last_frame + 1, frame_range.stop))


@dataclass(frozen=True)
class Analysis:
    """The measurement settings of a project. The field names are stored keys.

    Attributes:
        relations: The angles and distances between targets.
        plotted: Keys of the plotted quantities, or `TRAJECTORY_KEY`.
        fit: The fit on a plot, or None.
    """

    relations: tuple[Relation, ...] = ()
    plotted: tuple[str, ...] = ("x", "y", "speed", TRAJECTORY_KEY)
    fit: FitSettings | None = None

    @classmethod
    def from_fields(cls, fields: dict[str, Any], track_ids: Collection[int]) -> "Analysis":
        """Validate and return saved settings.

        Args:
            fields: JSON values by field name. Any may be missing.
            track_ids: Those of the project.
        """
        relations = tuple(map(tuple, fields.get("relations", ())))
        for relation in relations:
            check_condition(
                len(relation) in (2, 3) and all(track_id in track_ids for track_id in relation),
                f"a relation must have the ids of 2 or 3 tracks, got {list(relation)}",
            )
        if fit := fields.get("fit"):
            fit = FitSettings(
                str(fit["quantity"]), FitModel(fit["model"]), int(fit["first_frame"]), int(fit["last_frame"])
            )
        return cls(relations, tuple(map(str, fields.get("plotted", cls.plotted))), fit)

    def with_relation(self, relation: Relation) -> "Analysis":
        """Return the settings with an angle or a distance added and plotted.

        Args:
            relation: Ids of different tracks.
        """
        return replace(
            self,
            relations=tuple(dict.fromkeys([*self.relations, relation])),
            plotted=tuple(dict.fromkeys([*self.plotted, get_relation_key(relation)])),
        )

    def with_fit(self, fit: FitSettings | None) -> "Analysis":
        """Return the settings with another fit, whose quantity is plotted.

        Args:
            fit: The new fit, or None to remove it.
        """
        plotted = tuple(dict.fromkeys([*self.plotted, fit.quantity])) if fit else self.plotted
        return replace(self, plotted=plotted, fit=fit)

    def toggle_plot(self, key: str) -> "Analysis":
        """Return the settings with one plot added or removed.

        Args:
            key: That of a quantity, or `TRAJECTORY_KEY`.
        """
        others = tuple(item for item in self.plotted if item != key)
        return replace(self, plotted=others if key in self.plotted else (*others, key))

    def without_relations(self, relations: Collection[Relation]) -> "Analysis":
        """Return the settings without some angles or distances, their plots and their fit.

        Args:
            relations: The entries of `relations` to remove.
        """
        keys = set(map(get_relation_key, relations))
        return Analysis(
            tuple(relation for relation in self.relations if relation not in relations),
            tuple(key for key in self.plotted if key not in keys),
            None if self.fit and self.fit.quantity in keys else self.fit,
        )


def get_relation_key(relation: Relation) -> str:
    """Return the key of a relation's quantity, such as "angle_1_2_3" or "distance_1_2".

    Args:
        relation: Two or three track ids.
    """
    return "_".join(["angle" if len(relation) == 3 else "distance", *map(str, relation)])
