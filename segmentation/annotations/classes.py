"""Object classes."""

from dataclasses import dataclass

# Easy to distinguish from each other, and from the blue of the selection.
CLASS_COLORS = (
    *("#ff9f1c", "#2ec46d", "#e6459a", "#ffe14d", "#a66bff"),
    *("#19c9d1", "#f0503c", "#b5e048", "#c58b5a"),
)


@dataclass(frozen=True)
class LabelClass:
    """A category of objects. The field names are keys in saved files."""

    id: int
    """The value of the class in exported class maps. It never changes."""
    name: str
    """The name that the user sees and edits."""
    color: str
    """The overlay color, as #rrggbb."""

    @classmethod
    def from_id(cls, class_id: int, name: str | None = None) -> "LabelClass":
        """Create a class with the default color for its id.

        Args:
            class_id: From 1.
            name: The default is "class ID".
        """
        color = CLASS_COLORS[(class_id - 1) % len(CLASS_COLORS)]
        return cls(class_id, f"class {class_id}" if name is None else name, color)

    @property
    def rgb(self) -> tuple[int, ...]:
        """The color as three values from 0 to 255."""
        return tuple(bytes.fromhex(self.color[1:]))


Classes = tuple[LabelClass, ...]

# Marks pixels to exclude from training. It is always available, and is not stored in class lists.
IGNORE_CLASS = LabelClass(-1, "ignore", "#9a9a9a")
DEFAULT_CLASSES = (LabelClass.from_id(1, "object"),)
