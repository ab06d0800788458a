"""The actions and keys of the mask editing tools, which photos and video share."""

from collections.abc import Callable, Sequence
from functools import partial

from PySide6.QtCore import QObject
from PySide6.QtGui import QAction, QActionGroup

from gui.tools.edit_queue import EditQueue, Target
from gui.tools.editing_tool import EditingTool
from gui.widgets.controls import ParameterControl
from gui.widgets.factories import create_action
from segmentation.geometry import morphology
from segmentation.geometry.mask_patch import MaskPatch

DEFAULT_BRUSH_DIAMETER_PIXELS = 24
BRUSH_SCALE_FACTOR = 1.25


def create_tool_actions(
    parent: QObject, tools: Sequence[EditingTool], set_tool: Callable[[EditingTool], None]
) -> list[QAction]:
    """Return one exclusive action per tool. The first is checked.

    Args:
        parent: Owner of the actions.
        tools: Supply the texts, icons and keys.
        set_tool: Activates a tool.
    """
    group = QActionGroup(parent)
    for tool in tools:
        action = create_action(
            parent,
            tool.title,
            f"{tool.title}. {tool.hint}",
            partial(set_tool, tool),
            shortcuts=[tool.shortcut],
            icon_name=tool.icon_name,
            checkable=True,
        )
        group.addAction(action)
    group.actions()[0].setChecked(True)
    return group.actions()


def create_brush_size_actions(parent: QObject, size_control: ParameterControl) -> list[QAction]:
    """Return the actions that make the brush smaller and larger.

    Args:
        parent: Owner of the actions.
        size_control: Brush diameter in image pixels.
    """

    def scale_brush(factor: float) -> None:
        # The half pixel makes a small diameter change after rounding.
        size_control.set_value(size_control.get_displayed_value() * factor + (0.5 if factor > 1 else -0.5))

    bindings = ("Smaller brush", "[", 1 / BRUSH_SCALE_FACTOR), ("Larger brush", "]", BRUSH_SCALE_FACTOR)
    return [
        create_action(parent, text, "", partial(scale_brush, factor), shortcuts=[shortcut])
        for text, shortcut, factor in bindings
    ]


def create_cleanup_actions(
    parent: QObject,
    edit_queue: EditQueue[Target],
    copy_mask: Callable[[Target], MaskPatch],
    before_edit: Callable[[], None] = lambda: None,
) -> tuple[QAction, QAction]:
    """Return the Fill holes and Remove specks actions.

    Args:
        parent: Owner of the actions.
        edit_queue: Receives the edits.
        copy_mask: Returns a target's mask, for a worker thread.
        before_edit: Called before an edit is bound to the displayed target.
    """

    def submit_change(find_pixels: Callable[[MaskPatch], MaskPatch], positive: bool) -> None:
        before_edit()
        protect = edit_queue.protects_objects
        edit_queue.submit_computation(
            copy_mask, find_pixels, lambda target, patch: target.apply_patch(patch, positive, protect=protect)
        )

    return (
        create_action(
            parent,
            "Fill &holes",
            "Add what the selection encloses.",
            partial(submit_change, morphology.find_holes, True),
            shortcuts=["F"],
            icon_name="circle-slice-8",
        ),
        create_action(
            parent,
            "Remove &specks",
            "Remove the selection's tiny pieces.",
            partial(submit_change, morphology.find_small_components, False),
            shortcuts=["K"],
            icon_name="broom",
        ),
    )
