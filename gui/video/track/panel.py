"""The side panel of Track mode."""

from collections.abc import Callable
from dataclasses import replace

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QWidget

from gui.tools.brush import BrushTool
from gui.video.playback.player import VideoPlayer
from gui.video.session import VideoSession
from gui.video.track.class_selector import ClassSelector
from gui.video.track.controller import TrackingController
from gui.video.track.diagnostics import DiagnosticsController, DiagnosticsView
from gui.video.track.identity_actions import IdentityActions
from gui.video.track.mask_tools import TrackToolbox
from gui.video.track.target_editor import TargetEditor
from gui.video.track.target_list import TargetList
from gui.widgets.controls import CollapsibleSection
from gui.widgets.factories import (
    SidePanel,
    configure_widget,
    create_action,
    create_button,
    create_label,
    create_row,
    create_tool_button,
)
from tracking.project.track import FrameResult, Track, TrackStatus


class TrackPanel(SidePanel):
    """The target list, the tracking options and actions, and the tracker diagnostics.

    Args:
        session: Provides and edits the project.
        player: Provides the displayed frame.
        tracking_controller: Starts and pauses tracking.
        target_editor: Predicts masks for clicks and boxes.
        toolbox: Provides the tools' actions and the brush size.
        export_button: Shown as the panel's footer.
    """

    def __init__(
        self,
        session: VideoSession,
        player: VideoPlayer,
        tracking_controller: TrackingController,
        target_editor: TargetEditor,
        toolbox: TrackToolbox,
        export_button: QWidget,
    ) -> None:
        super().__init__()
        self._session = session
        self._player = player
        self._tracking_controller = tracking_controller
        self._target_editor = target_editor
        self._toolbox = toolbox
        self._edit_queue = target_editor.edit_queue
        # Direction of the run that starts when the pending mask predictions end; 0 for none.
        self._deferred_direction = 0
        self.target_list = TargetList(session, target_editor.add_target)
        self.class_selector = ClassSelector(self, session)
        self.identity_actions = IdentityActions(self, session, player)
        self.diagnostics_view = DiagnosticsView()
        self.diagnostics_controller = DiagnosticsController(
            self.diagnostics_view, session, player, tracking_controller
        )
        self._create_actions()
        self.track_button = create_button(
            "Track",
            "Track forwards from this frame, or pause. Manual frames are kept. (T)",
            self.track_forward_action.trigger,
            primary=True,
        )
        self.masks_checkbox = configure_widget(
            QCheckBox("Follow the outline (masks)"),
            "Also find this target's mask in each frame, for label maps. This is slower.",
        )
        self.color_only_checkbox = configure_widget(
            QCheckBox("Colour only (faster)"),
            "Track by back-projection alone. It suits a target whose colour is its own.",
        )
        tool_buttons = (create_tool_button(action, show_text=False) for action in toolbox.button_actions)
        self.options_section = CollapsibleSection(
            "Class, tools and options",
            "Give the target a class, draw on its mask, or change how it is tracked.",
            self.class_selector.button,
            create_row(*tool_buttons, None, spacing=2),
            toolbox.brush_size,
            self.color_only_checkbox,
        )
        self.set_contents(
            self.target_list,
            self.masks_checkbox,
            create_row(self.track_button, create_tool_button(self.track_backward_action)),
            create_row(
                create_tool_button(self.fill_gaps_action), create_tool_button(self.erase_remaining_action)
            ),
            self.options_section,
            self.options_section.content,
            create_label("What the tracker sees", "heading"),
            self.diagnostics_view,
            footer=export_button,
            stretch_widgets=[self.target_list],
        )
        list_widget = self.target_list.list_widget
        list_widget.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)
        list_widget.addActions([self.class_selector.menu.menuAction(), *self.identity_actions.actions])
        player.frame_shown.connect(list_widget.viewport().update)
        toolbox.tool_changed.connect(self._show_tool)
        self.masks_checkbox.clicked.connect(self._set_mask_tracking)
        self.color_only_checkbox.toggled.connect(self._set_color_only)
        self._edit_queue.drained.connect(self._start_deferred_tracking)
        player.interrupted.connect(self._cancel_deferred_tracking)
        for signal in session.changed, tracking_controller.changed:
            signal.connect(self._update_widgets)

    def _create_actions(self) -> None:
        self.track_forward_action = create_action(
            self,
            "&Track or pause",
            "Track forwards from this frame.",
            lambda: self._toggle_tracking(1),
            shortcuts=["T"],
        )
        self.track_backward_action = create_action(
            self,
            "Track &backwards",
            "Track backwards from this frame.",
            lambda: self._toggle_tracking(-1),
            shortcuts=["Shift+T"],
            icon_name="rewind-outline",
        )
        self.track_backward_action.setIconText("Backwards")
        self.track_both_ends_action = create_action(
            self,
            "Track from both &ends",
            "Track the chosen target from the manual frames before and after this one.",
            self._tracking_controller.start_tracking_from_both_ends,
            shortcuts=["Ctrl+T"],
        )
        self.fill_gaps_action = create_action(
            self,
            "&Fill gaps",
            "Bridge the chosen target's gaps in the range with straight lines, marked as interpolated.",
            self._fill_gaps,
        )
        self.erase_remaining_action = create_action(
            self,
            "&Erase onwards",
            "Erase what was tracked from this frame to the end of the range. Manual frames are kept.",
            self._erase_remaining_frames,
            shortcuts=["Shift+Del", "Shift+Backspace"],
        )
        self.erase_frame_action = create_action(
            self,
            "Erase this frame",
            "Erase the chosen target in this frame.",
            self._erase_frame,
            shortcuts=["Del", "Backspace"],
        )

    def _update_widgets(self) -> None:
        track = self._session.selected_track
        self.track_button.setText("Pause" if self._tracking_controller.is_running else "Track")
        self.masks_checkbox.setChecked(bool(track and track.wants_masks))
        self.masks_checkbox.setEnabled(track is not None and not track.is_point)
        for action in self.fill_gaps_action, self.erase_frame_action, self.erase_remaining_action:
            action.setEnabled(track is not None)

    def _show_tool(self) -> None:
        tool = self._toolbox.tool
        self._toolbox.brush_size.setVisible(isinstance(tool, BrushTool))
        if tool is not self._toolbox.target_tool:
            self.options_section.set_expanded(True)

    def _toggle_tracking(self, direction: int) -> None:
        if self._tracking_controller.is_running:
            self._tracking_controller.pause_tracking()
        elif self._edit_queue.job.is_running:
            # The mask that is being predicted must initialize the tracker.
            self._deferred_direction = direction
        else:
            self._start_tracking(direction)

    def _start_deferred_tracking(self) -> None:
        if self._deferred_direction:
            self._start_tracking(self._deferred_direction)

    def _start_tracking(self, direction: int) -> None:
        if self._target_editor.offer:
            self._deferred_direction = 0
            self._tracking_controller.message_posted.emit(
                "First choose what the clicked object is, or press Esc."
            )
        else:
            self._tracking_controller.start_tracking(direction)

    def _cancel_deferred_tracking(self) -> None:
        self._deferred_direction = 0

    def _set_color_only(self, is_enabled: bool) -> None:
        self._tracking_controller.color_only = is_enabled
        self.diagnostics_controller.update_view()

    def _set_mask_tracking(self, is_enabled: bool) -> None:
        self._player.hold_frame()
        gesture = object()
        self._edit_selected_track(lambda track: replace(track, wants_masks=is_enabled), gesture)
        self._target_editor.fill_box_with_mask(gesture)

    def _fill_gaps(self) -> None:
        session = self._session
        self._edit_selected_track(lambda track: track.fill_gaps(session.project.frames, session.times))

    def _erase_frame(self) -> None:
        session = self._session
        self._edit_selected_track(
            lambda track: track.with_results([FrameResult(session.frame_index, TrackStatus.ERASED)])
        )

    def _erase_remaining_frames(self) -> None:
        session = self._session
        self._edit_selected_track(
            lambda track: track.erase_results(range(session.frame_index, session.project.frames.stop))
        )

    def _edit_selected_track(self, change: Callable[[Track], Track], gesture: object = None) -> None:
        """`change` runs after tracking has paused, which can advance the session's `frame_index`."""
        if track := self._session.selected_track:
            self._session.edit_track(track.id, change, gesture)
