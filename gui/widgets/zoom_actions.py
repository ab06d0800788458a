"""The zoom actions, and the zoom readout."""

from collections.abc import Callable
from typing import Protocol

from PySide6.QtCore import QObject
from PySide6.QtGui import QAction, QKeySequence

from gui.widgets.canvas import Canvas
from gui.widgets.factories import create_action, format_tooltip

ZOOM_STEP = 1.5


class Zoomable(Protocol):
    def fit_view(self) -> None: ...

    def zoom_by(self, factor: float, /) -> None:
        """Zoom about the centre of the view.

        Args:
            factor: Ratio of the new zoom to the current one.
        """


def create_view_actions(parent: QObject, get_canvas: Callable[[], Zoomable]) -> list[QAction]:
    """Return the Fit, Zoom in and Zoom out actions.

    Args:
        parent: Owner of the actions.
        get_canvas: Returns the visible canvas.
    """
    return [
        create_action(
            parent,
            "&Fit",
            "Zoom to fit the window.",
            lambda: get_canvas().fit_view(),
            shortcuts=["Ctrl+F"],
            icon_name="fit-to-screen-outline",
        ),
        create_action(
            parent,
            "Zoom &in",
            "Magnify the view.",
            lambda: get_canvas().zoom_by(ZOOM_STEP),
            shortcuts=["Ctrl++", "Ctrl+="],
        ),
        create_action(
            parent,
            "Zoom &out",
            "Reduce the view.",
            lambda: get_canvas().zoom_by(1 / ZOOM_STEP),
            shortcuts=["Ctrl+-"],
        ),
    ]


class ActualSizeAction(QAction):
    """Zooms to 100%: one image pixel per device pixel. On a toolbar, its text is the current zoom.

    Args:
        parent: Owner of the action.
        get_canvas: Returns the visible canvas.
    """

    def __init__(self, parent: QObject, get_canvas: Callable[[], Canvas]) -> None:
        super().__init__("&Actual size (100%)", parent)
        self._get_canvas = get_canvas
        self.setShortcut("Ctrl+0")
        shortcut = self.shortcut().toString(QKeySequence.SequenceFormat.NativeText)
        self.setToolTip(format_tooltip(f"The current zoom. Click for 100%. ({shortcut})"))
        self.setIconText("100%")
        self.triggered.connect(self._zoom_to_actual_size)

    def update_readout(self) -> None:
        """Show the zoom of the visible canvas."""
        self.setIconText(f"{self._get_canvas().device_zoom:.0%}")

    def _zoom_to_actual_size(self) -> None:
        self._get_canvas().zoom_by(1 / self._get_canvas().device_zoom)
