"""The tools of Track mode: target selection, and the photo tools that draw on a mask."""

from PySide6.QtCore import QObject, Signal

from gui.tools.brush import BrushTool, EraserTool
from gui.tools.editing_tool import EditingTool
from gui.tools.polygon import PolygonTool
from gui.tools.shared_actions import (
    DEFAULT_BRUSH_DIAMETER_PIXELS,
    create_brush_size_actions,
    create_cleanup_actions,
    create_tool_actions,
)
from gui.video.canvas import VideoCanvas
from gui.video.playback.player import VideoPlayer
from gui.video.session import VideoSession
from gui.video.track.target_editor import TargetEditor
from gui.video.track.target_tool import TargetTool
from gui.widgets.controls import ParameterControl
from gui.widgets.factories import create_action
from segmentation.base.parameters import BRUSH_SIZE
from tracking.project.mask_target import VideoMaskTarget


class _MaskBrushTool(BrushTool):
    hint = "Drag to paint the chosen target's mask; right drag erases it. [ and ] change the size."


class _MaskEraserTool(EraserTool):
    hint = "Drag to erase the chosen target's mask. [ and ] change the size."


class TrackToolbox(QObject):
    """Holds the active tool of Track mode, and the actions that choose and complete it.

    Args:
        canvas: Receives the mouse events, and shows the outlines.
        session: The open video and its project.
        player: Is stopped before each edit.
        target_editor: Provides the edit queue, and creates a target if there is none.

    Attributes:
        tool: The active tool.
        button_actions: The tools, then Fill holes and Remove specks.
        key_actions: The actions that have a key and no button.
    """

    tool_changed = Signal()

    def __init__(
        self, canvas: VideoCanvas, session: VideoSession, player: VideoPlayer, target_editor: TargetEditor
    ) -> None:
        super().__init__(session)
        self._canvas = canvas
        self._target_editor = target_editor
        edit_queue = target_editor.edit_queue
        self.brush_size = ParameterControl(BRUSH_SIZE, DEFAULT_BRUSH_DIAMETER_PIXELS)
        self.target_tool = TargetTool(canvas, session, player, target_editor)
        self.tool: EditingTool = self.target_tool
        tools = [
            self.target_tool,
            _MaskBrushTool(canvas, edit_queue, self.brush_size),
            _MaskEraserTool(canvas, edit_queue, self.brush_size),
            PolygonTool(canvas, edit_queue),
        ]
        self.button_actions = [
            *create_tool_actions(self, tools, self._set_tool),
            *create_cleanup_actions(self, edit_queue, VideoMaskTarget.copy_mask, player.hold_frame),
        ]
        confirm_action = create_action(
            self,
            "Close the polygon, or accept a new target",
            "",
            self._handle_enter,
            shortcuts=["Return", "Enter"],
        )
        self.key_actions = [*create_brush_size_actions(self, self.brush_size), confirm_action]
        canvas.tool_pressed.connect(self._prepare_stroke)
        session.opened.connect(self.button_actions[0].trigger)

    def _set_tool(self, tool: EditingTool) -> None:
        self._target_editor.edit_queue.commit_gesture()
        self.tool.cancel_gesture()
        self._canvas.show_outline()
        self._canvas.unsetCursor()
        self.tool = tool
        self.tool_changed.emit()

    def _prepare_stroke(self) -> None:
        if self._canvas.tool is self.tool is not self.target_tool:
            self._target_editor.prepare_drawing()

    def _handle_enter(self) -> None:
        if not self.tool.finish_gesture() and self._target_editor.offer:
            self._target_editor.add_target()
