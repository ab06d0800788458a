"""The Video workspace: the Track and Measure modes, playback and the menus."""

from pathlib import Path
from types import MappingProxyType

from PySide6.QtCore import Qt
from PySide6.QtGui import QHideEvent
from PySide6.QtWidgets import QSplitter, QStackedWidget

from gui.tools.editing_tool import EditingTool
from gui.tools.model_actions import ModelActions
from gui.video.canvas import VideoCanvas
from gui.video.exports import TrackExportController
from gui.video.imports import TrackImportController
from gui.video.measure.calibration_tool import CalibrationTool
from gui.video.measure.controller import MeasurementController
from gui.video.measure.frame_table import FrameTable
from gui.video.measure.panel import MeasurePanel
from gui.video.measure.plots import MotionPlots
from gui.video.measure.point_targets import POINT_HINT, PointActions
from gui.video.playback.controls import PlaybackControls
from gui.video.playback.player import VideoPlayer
from gui.video.playlist import PlaylistActions
from gui.video.session import VideoSession
from gui.video.track.controller import TrackingController
from gui.video.track.mask_tools import TrackToolbox
from gui.video.track.object_offer import ObjectOfferBar
from gui.video.track.panel import TrackPanel
from gui.video.track.target_editor import TargetEditor
from gui.widgets.canvas import Canvas
from gui.widgets.factories import create_action, create_column, create_container, create_row
from gui.workspace.base import WorkspaceContext
from gui.workspace.document_workspace import DocumentWorkspace
from tracking.project.calibration import format_frame_rate
from tracking.project.track import TrackStatus


class VideoWorkspace(DocumentWorkspace[VideoSession]):
    """Tracks targets in one video, and measures their motion.

    Args:
        context: Services of the main window.

    Attributes:
        plots: None until Measure mode is first shown, because the plots are slow to create.
    """

    mouse_bindings = MappingProxyType(
        {
            "Click": "Select the object, or add to its mask",
            "Right click, Shift+click": "Remove from the mask",
            "Drag": "Draw, move or resize the box",
            "Wheel": "Zoom at the cursor",
            "Middle drag, Space+drag": "Pan",
            "Tap Space": "Play or pause",
        }
    )

    def __init__(self, context: WorkspaceContext) -> None:
        super().__init__(context, VideoSession, undo_tooltip="Undo the last edit.")
        session = self.session
        self.player = player = VideoPlayer(session)
        self.tracking_controller = TrackingController(session, player, context.backend_switch)
        self.target_editor = TargetEditor(session, player)
        self.edit_queue = self.target_editor.edit_queue
        self.model_actions = ModelActions(context, self.edit_queue)
        self.measurement_controller = MeasurementController(session)
        self.exports = TrackExportController(self, session, context.status_bar)
        self.imports = TrackImportController(self, session, context.status_bar)
        self.canvas = VideoCanvas(session)
        self.toolbox = TrackToolbox(self.canvas, session, player, self.target_editor)
        self.offer_bar = ObjectOfferBar(self.canvas, session, self.target_editor)
        self.playlist_actions = PlaylistActions(session)
        self.playback_controls = PlaybackControls(session, player)
        self.plots: MotionPlots | None = None
        self.track_panel = TrackPanel(
            session,
            player,
            self.tracking_controller,
            self.target_editor,
            self.toolbox,
            self.exports.create_menu_button(),
        )
        self.point_actions = PointActions(session, player)
        self._calibration_tool = CalibrationTool(self.canvas, session, player, self.measurement_controller)
        self.measure_panel = MeasurePanel(
            session,
            self.measurement_controller,
            self._calibration_tool,
            self.point_actions.add_action,
            self.exports.create_menu_button(),
        )
        self._is_first_frame = True
        self._create_actions()
        self._create_menus()
        self._create_layout()
        self._connect_signals()
        self._connect_measure_mode()
        self._watch_jobs()

    @property
    def is_measuring(self) -> bool:
        return self.measure_action.isChecked()

    @property
    def _current_tool(self) -> EditingTool | CalibrationTool:
        return self._calibration_tool if self.is_measuring else self.toolbox.tool

    def open_path(self, path: Path) -> None:
        """Start loading a video.

        Args:
            path: Video file, directory of numbered frames, or directory of videos.
        """
        self.session.open_path(path)

    def activate_workspace(self) -> None:
        self.track_panel.class_selector.reload_classes()
        super().activate_workspace()

    def shut_down(self) -> None:
        self.track_panel.class_selector.close()
        super().shut_down()

    def focus_main_view(self) -> None:
        # Tracking continues, and can end, while another workspace is current.
        if self.isVisible():
            super().focus_main_view()

    def confirm_close(self) -> bool:
        return self.exports.confirm_close() and super().confirm_close()

    def hideEvent(self, event: QHideEvent) -> None:
        if self.player.is_playing:
            self.player.stop_playback()

    def _create_actions(self) -> None:
        self.track_action = self._add_mode_action(
            "&Track", "Select targets, track them and correct them.", "target"
        )
        self.measure_action = self._add_mode_action("&Measure", "Calibrate, and plot the motion.", "ruler")
        self.stop_action = create_action(
            self, "&Stop", "Stop tracking or playing.", self._stop_activity, shortcuts=["Esc"]
        )
        self.send_frame_action = create_action(
            self,
            "Send frame to &Photo",
            "Segment, label or cut out this frame as a photo.",
            self._send_frame,
            shortcuts=["Ctrl+P"],
            icon_name="image-move",
        )

    def _create_menus(self) -> None:
        panel = self.track_panel
        controls = self.playback_controls
        store_menu = self.create_menu("Saved &tracks", [self.banner.switch_store_action])
        self.file_menus = [self.imports.menu, self.exports.menu, store_menu]
        edit_menu = self.create_menu(
            "&Edit",
            [self.undo_action, self.redo_action],
            [self.stop_action, self.exports.copy_action, self.send_frame_action],
            [self.measure_panel.clear_action],
            self.model_actions.actions,
        )
        self._mask_menu = self.create_menu(
            "&Mask tools", self.toolbox.button_actions, self.toolbox.key_actions
        )
        self._track_menu = self.create_menu(
            "&Track",
            [panel.track_forward_action, panel.track_backward_action, panel.track_both_ends_action],
            [controls.next_low_confidence_action],
            [panel.target_list.add_action, *panel.target_list.selection_actions],
            [panel.class_selector.menu.menuAction(), self._mask_menu.menuAction()],
            self.point_actions.actions,
            panel.identity_actions.actions,
            [panel.fill_gaps_action, panel.erase_frame_action, panel.erase_remaining_action],
        )
        self._play_menu = self.create_menu("&Play", controls.navigation_actions, controls.range_actions)
        view_menu = self._create_view_menu([self.canvas.hide_overlay_action], self.playlist_actions.actions)
        self.menus = [edit_menu, self._track_menu, self._play_menu, view_menu]

    def _create_layout(self) -> None:
        self._view_splitter = QSplitter(childrenCollapsible=False)
        self._view_splitter.addWidget(self.canvas)
        self.frame_table = FrameTable(self.player, self.measurement_controller)
        self._table_splitter = QSplitter(Qt.Orientation.Vertical, childrenCollapsible=False)
        self._table_splitter.addWidget(self._view_splitter)
        self._table_splitter.addWidget(self.frame_table)
        self._table_splitter.setSizes([7000, 3000])
        self.frame_table.hide()
        self._panel_stack = QStackedWidget()
        self._panel_stack.addWidget(self.track_panel)
        self._panel_stack.addWidget(self.measure_panel)
        self._panel_stack.setFixedWidth(self.track_panel.width())
        view_column = create_column(self._table_splitter, self.playback_controls, spacing=0)
        view_column.setStretchFactor(self._table_splitter, 1)
        body = create_container(create_row(view_column, self._panel_stack, spacing=0))
        self._set_layout(
            body,
            toolbar_actions=[self.send_frame_action, *self.playlist_actions.actions],
            caption=self.caption_label,
        )

    def _connect_signals(self) -> None:
        session = self.session
        session.opened.connect(self._show_video)
        session.became_ready.connect(self._update_caption)
        session.became_ready.connect(self._show_store_notices)
        self.toolbox.tool_changed.connect(self._apply_tool)
        self.target_editor.offer_changed.connect(self._update_hints)
        self.edit_queue.changed.connect(self._update_widgets)
        for signal in (
            session.changed,
            self.tracking_controller.changed,
            session.index_job.changed,
        ):
            signal.connect(self._update_widgets)
        self.player.frame_shown.connect(self._show_frame)
        self.player.decode_failed.connect(self.canvas.set_badge_text)
        self.canvas.space_tapped.connect(self.player.toggle_playback)
        self.track_panel.target_list.list_widget.clicked.connect(self.focus_main_view)
        self.tracking_controller.changed.connect(self.focus_main_view)
        for signal in (
            self.tracking_controller.message_posted,
            self.playback_controls.message_posted,
            self.edit_queue.gesture_rejected,
            self.track_panel.identity_actions.message_posted,
        ):
            signal.connect(self.context.status_bar.show_notification)

    def _connect_measure_mode(self) -> None:
        controller = self.measurement_controller
        controller.is_suspended = lambda: self.tracking_controller.is_running
        self.tracking_controller.changed.connect(controller.update_result)
        self.canvas.draw_calibration = self._calibration_tool.draw_overlay
        self._calibration_tool.hint_changed.connect(self._update_hints)
        self.toolbox.target_tool.place_point = self.point_actions.place_point
        self.point_actions.point_added.connect(self.track_action.trigger)
        self.point_actions.point_added.connect(self.toolbox.button_actions[0].trigger)
        self.point_actions.message_posted.connect(self.context.status_bar.show_notification)
        self.measure_panel.analysis_options.table_checkbox.toggled.connect(self._apply_mode)

    def _watch_jobs(self) -> None:
        status_bar = self.context.status_bar
        status_bar.watch_job(self.tracking_controller.job, self.tracking_controller.pause_tracking)
        status_bar.watch_job(self.edit_queue.job, self.edit_queue.cancel_all_tasks)
        status_bar.watch_job(self.session.load_job)
        for job in self.session.index_job, self.player.decode_job, self.measurement_controller.camera_job:
            status_bar.watch_job(job, cancellable=False)

    def _get_current_canvas(self) -> Canvas:
        return self.canvas

    def _apply_mode(self) -> None:
        is_measuring = self.is_measuring
        if is_measuring and self.plots is None:
            self.plots = MotionPlots(self.session, self.player, self.measurement_controller)
            self._view_splitter.addWidget(self.plots)
            self._view_splitter.setSizes([6000, 4000])
            self.measurement_controller.changed.emit()
        if self.plots:
            self.plots.setVisible(is_measuring)
        self.frame_table.setVisible(
            is_measuring and self.measure_panel.analysis_options.table_checkbox.isChecked()
        )
        self.toolbox.tool.cancel_gesture()
        self.target_editor.dismiss_offer()
        self.canvas.show_outline()
        self._mask_menu.menuAction().setEnabled(not is_measuring)
        self._calibration_tool.cancel_gesture()
        self.canvas.tool = self._current_tool
        self.canvas.shows_calibration = is_measuring
        self._panel_stack.setCurrentWidget(self.measure_panel if is_measuring else self.track_panel)
        self.measurement_controller.set_active(is_measuring)
        self.track_panel.diagnostics_controller.update_view()
        self.focus_main_view()
        self._update_widgets()

    def _apply_tool(self) -> None:
        self.canvas.tool = self._current_tool
        self.focus_main_view()
        self._update_hints()

    def _show_store_notices(self) -> None:
        if (store := self.session.project_store) and store.notices:
            self.context.status_bar.show_notification(f"{store.notices.pop()}.")

    def _undo_edit(self) -> None:
        if self.toolbox.tool.has_undo_steps:
            self.toolbox.tool.undo_step()
        elif self.target_editor.offer:
            self.target_editor.dismiss_offer()
        elif not self.edit_queue.cancel_all_tasks():
            self.session.undo_edit()

    def _redo_edit(self) -> None:
        self.session.redo_edit()

    def _show_video(self) -> None:
        self._is_first_frame = True
        self._update_caption()
        self.set_title(self.session.path.name)
        self.track_action.trigger()

    def _show_frame(self) -> None:
        if self._is_first_frame:
            self.canvas.show_image(self.player.pyramid)
        else:
            self.canvas.show_frame(self.player.pyramid)
        self._is_first_frame = False
        self.measure_panel.update_readouts()
        self._update_hints()

    def _update_caption(self) -> None:
        video = self.session.video
        assert video is not None
        video_paths = self.session.video_paths
        text = f"  {video.path.relative_to(self.session.root_directory).as_posix()}"
        if len(video_paths) > 1:
            text += f" ({video_paths.index(video.path) + 1:,} of {len(video_paths):,})"
        text += f"   {video.shape[1]} x {video.shape[0]}"
        if self.session.is_ready:
            times = self.session.times
            text += f"   {len(times):,} frames, "
            text += format_frame_rate(times) if video.has_timing else "no stated rate"
        self.caption_label.setText(text)

    def _update_widgets(self) -> None:
        for widget in self.playback_controls, self._panel_stack, self._track_menu, self._play_menu:
            widget.setEnabled(self.session.is_ready)
        history = self.session.editor.history
        self.undo_action.setEnabled(
            history.can_undo or self.edit_queue.job.is_running or self.toolbox.tool.has_undo_steps
        )
        self.redo_action.setEnabled(history.can_redo)
        self.canvas.direction = self.tracking_controller.direction
        self.canvas.schedule_redraw()
        self._update_hints()

    def _update_hints(self) -> None:
        track = self.session.selected_track
        frame_index = self.session.frame_index
        is_lost = track is not None and track.statuses[frame_index] == TrackStatus.LOST
        self.canvas.set_badge_text(f"{track.label.name} is lost in this frame" if track and is_lost else "")
        if self.is_measuring:
            hint = self._calibration_tool.hint
        elif self.tracking_controller.is_running:
            hint = "Tracking. A click on the frame, T or Esc pauses, and keeps what is done."
        elif self.target_editor.offer:
            hint = "Enter makes the clicked object a new target, and Esc ignores the click."
        elif self.toolbox.tool is not self.toolbox.target_tool:
            hint = self.toolbox.tool.hint
        elif track and track.is_point:
            hint = POINT_HINT
        elif track is None or track.get_box(frame_index) is None:
            hint = "Click the object, or drag a box around it. Then press Track."
        elif track.wants_masks:
            hint = "Click to add to the mask, right click to remove, or drag the box. Then Track from here."
        else:
            hint = "Drag the box or a corner, or draw a new box, to correct it. Then Track from here."
        if self.isVisible():
            self.context.status_bar.hint_label.setText(hint)

    def _stop_activity(self) -> None:
        self.player.stop_playback()
        self.edit_queue.cancel_all_tasks()
        self.target_editor.dismiss_offer()
        self._current_tool.cancel_gesture()

    def _send_frame(self) -> None:
        self.player.hold_frame()
        if self.player.pyramid:
            image_name = f"{self.session.path.stem} frame {self.session.frame_index}"
            self.context.open_image(image_name, self.player.pyramid[0])
