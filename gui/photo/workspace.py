"""The Photo workspace: the Segment, Label and Measure modes, image navigation and the menus."""

from collections.abc import Collection
from pathlib import Path
from types import MappingProxyType
from typing import cast

from PySide6.QtWidgets import QStackedWidget

from gui.photo.cutout.actions import CutoutActions
from gui.photo.display.bar import DisplayBar
from gui.photo.display.controller import DisplayController
from gui.photo.filmstrip import Filmstrip
from gui.photo.filter_bar import FilterBar
from gui.photo.label.label_mode import LabelMode
from gui.photo.measure.measure_mode import MeasureMode
from gui.photo.page_spin_box import PageSpinBox
from gui.photo.region_source import RegionSource
from gui.photo.segment.segment_mode import SegmentMode
from gui.photo.session import PhotoSession
from gui.tools.edit_queue import EditQueue
from gui.tools.model_actions import ModelActions
from gui.widgets.canvas import Canvas
from gui.widgets.factories import create_action, create_container, create_row, create_tool_button
from gui.workspace.base import WorkspaceContext
from gui.workspace.document_workspace import DocumentWorkspace
from gui.workspace.export_queue import ExportQueue
from segmentation.base.arrays import UInt8Array


class PhotoWorkspace(DocumentWorkspace[PhotoSession]):
    """Segments and labels one image or a directory of images.

    Args:
        context: Services of the main window.
    """

    mouse_bindings = MappingProxyType(
        {
            "Click or drag": "Add to the selection",
            "Right click, Shift+click": "Remove from it",
            "Wheel": "Zoom at the cursor",
            "Middle drag, Space+drag": "Pan",
            "1 to 9": "Choose a class",
            "0": "Choose the ignore class",
        }
    )

    def __init__(self, context: WorkspaceContext) -> None:
        super().__init__(context, PhotoSession, undo_tooltip="Undo the last edit.")
        status_bar = context.status_bar
        session = self.session
        self.region_source = RegionSource(self)
        self.edit_queue = EditQueue(self, lambda: session.document)
        session.about_to_close.connect(self.edit_queue.job.wait_until_finished)
        self.export_queue = ExportQueue(self, lambda: session.image_path, status_bar)
        self.model_actions = ModelActions(context, self.edit_queue)
        self.display_controller = DisplayController(session)
        self._create_actions()
        # Connected before the modes connect, so that their slots see the new image's regions.
        session.document_changed.connect(self._show_document)
        self.segment_mode = SegmentMode(
            session, self.edit_queue, self.region_source, self.export_queue, status_bar
        )
        self.label_mode = LabelMode(
            session,
            self.edit_queue,
            self.region_source,
            status_bar,
            self.clear_selection_action,
        )
        self.measure_mode = MeasureMode(session, self.edit_queue, self.export_queue, status_bar)
        self.cutout_actions = CutoutActions(session, self.export_queue, status_bar, self._get_selected_ids)
        self.label_mode.panel.detail.link_to(self.segment_mode.panel.detail)
        self._create_layout()
        self._create_menus()
        self._connect_signals()
        self._watch_jobs()

    @property
    def current_mode(self) -> SegmentMode | LabelMode | MeasureMode:
        if self.measure_action.isChecked():
            return self.measure_mode
        return self.label_mode if self.label_action.isChecked() else self.segment_mode

    def open_path(self, path: Path) -> None:
        """Start loading an image or a directory of images.

        Args:
            path: Image file or directory.
        """
        self.session.open_path(path)

    def confirm_close(self) -> bool:
        return self.export_queue.confirm_close() and super().confirm_close()

    def get_current_photo(self) -> tuple[Path, UInt8Array] | None:
        """Return the open image's path and (H, W, 3) uint8 RGB pixels, or None if none is open."""
        document = self.session.document
        return (document.path, document.loaded.image) if document else None

    def _create_actions(self) -> None:
        session = self.session
        self.segment_action = self._add_mode_action(
            "&Segment", "Divide the photo into regions.", "texture-box"
        )
        self.label_action = self._add_mode_action(
            "&Label", "Select objects, cut them out, and give them classes.", "tag-outline"
        )
        self.measure_action = self._add_mode_action(
            "&Measure", "Set the scale, and measure the objects.", "ruler"
        )
        self.clear_selection_action = create_action(
            self,
            "&Deselect",
            "Clear the selection.",
            self._clear_selection,
            shortcuts=["Esc"],
            icon_name="close",
        )
        self.keep_and_label_action = create_action(
            self,
            "&Keep as object",
            "Make the selection an object, and go to Label mode.",
            self._keep_and_label,
            shortcuts=["Return", "Enter"],
        )
        self.previous_action = create_action(
            self,
            "&Previous photo",
            "Go to the previous photo.",
            lambda: session.step_image(-1),
            shortcuts=["A"],
            icon_name="chevron-left",
        )
        self.next_action = create_action(
            self,
            "&Next photo",
            "Go to the next photo.",
            lambda: session.step_image(1),
            shortcuts=["D"],
            icon_name="chevron-right",
        )

    def _create_layout(self) -> None:
        self._mode_stack = QStackedWidget()
        self._mode_stack.addWidget(self.segment_mode)
        self._mode_stack.addWidget(self.label_mode)
        self._mode_stack.addWidget(self.measure_mode)
        self.filmstrip = Filmstrip(self.session)
        self.filter_bar = FilterBar(self.session, self.focus_main_view)
        self.filmstrip.addAction(self.filter_bar.show_action)
        self.page_spin_box = PageSpinBox(self.session)
        self.display_bar = DisplayBar(self.display_controller)
        self._set_layout(
            self._mode_stack,
            self.cutout_actions.bar,
            self.display_bar,
            self.filter_bar,
            self.filmstrip,
            toolbar_actions=[self.previous_action, self.next_action],
            caption=create_container(
                create_row(
                    create_tool_button(self.cutout_actions.preview_action),
                    self.display_bar.button,
                    self.page_spin_box,
                    self.caption_label,
                    None,
                )
            ),
        )

    def _create_menus(self) -> None:
        label_mode = self.label_mode
        selection_actions = label_mode.selection_actions
        object_list = label_mode.object_list
        cutout_actions = self.cutout_actions
        label_mode.export_menu.addActions([cutout_actions.save_action, cutout_actions.save_mask_action])
        import_menu = self.create_menu(
            "&Import labels", label_mode.dataset_actions.import_actions, [self.banner.switch_store_action]
        )
        import_menu.triggered.connect(self.label_action.trigger)
        self.file_menus = [
            import_menu,
            self.segment_mode.exports.menu,
            label_mode.export_menu,
            self.measure_mode.exports.menu,
        ]
        edit_menu = self.create_menu(
            "&Edit",
            [self.undo_action, self.redo_action],
            [*self.segment_mode.tool_actions, self.keep_and_label_action, self.clear_selection_action],
            [cutout_actions.preview_action, cutout_actions.copy_action, self.measure_mode.copy_action],
            self.model_actions.actions,
        )
        self._label_menu = self.create_menu(
            "&Label",
            label_mode.tool_actions,
            [
                label_mode.keep_action,
                selection_actions.keep_components_action,
                object_list.edit_action,
                object_list.delete_action,
            ],
            object_list.property_actions,
            [label_mode.suggestion_panel.menu.menuAction()],
            [
                selection_actions.fill_holes_action,
                selection_actions.remove_specks_action,
                selection_actions.select_similar_action,
                selection_actions.fill_unlabeled_action,
            ],
            [
                label_mode.class_list.add_action,
                label_mode.class_list.merge_menu.menuAction(),
                label_mode.mark_done_action,
            ],
            [label_mode.hide_overlay_action],
        )
        view_menu = self._create_view_menu(
            [self.previous_action, self.next_action, self.filter_bar.show_action],
            [self.measure_mode.numbers_action],
        )
        view_menu.addAction(self.display_bar.show_action)
        self.menus = [edit_menu, self._label_menu, view_menu]
        self._update_actions()

    def _connect_signals(self) -> None:
        session = self.session
        self.display_controller.pixels_changed.connect(self._show_pixels)
        session.opened.connect(lambda: self.label_action.trigger() if len(session.images) > 1 else None)
        for signal in session.labels_changed, self.edit_queue.changed:
            signal.connect(self._update_actions)
        self.cutout_actions.changed.connect(self._show_cutout_preview)
        for signal in (
            self.label_mode.object_list.selection_changed,
            self.measure_mode.controller.selection_changed,
        ):
            signal.connect(self.cutout_actions.update_preview)
        self.label_mode.suggestion_panel.directory_classified.connect(self.filter_bar.show_predicted)
        session.notice_posted.connect(self.context.status_bar.show_notification)
        self.edit_queue.backend_changed.connect(self._update_prefetched_backend)
        session.load_failed.connect(lambda _, message: self.current_mode.canvas.set_badge_text(message))

    def _watch_jobs(self) -> None:
        status_bar = self.context.status_bar
        status_bar.watch_job(self.region_source.job, self.region_source.cancel_segmentation)
        status_bar.watch_job(self.edit_queue.job, self.edit_queue.cancel_pending_tasks)
        status_bar.watch_job(self.session.load_job)
        status_bar.watch_job(self.filter_bar.job)
        status_bar.watch_job(self.label_mode.class_list.job)
        status_bar.watch_job(self.cutout_actions.copy_job)
        for job in (
            self.display_controller.job,
            self.cutout_actions.preview_job,
            self.region_source.warm_up_job,
            self.label_mode.warm_up_job,
        ):
            status_bar.watch_job(job, cancellable=False)

    def _get_current_canvas(self) -> Canvas:
        return self.current_mode.canvas

    def _apply_mode(self) -> None:
        previous_mode = cast(SegmentMode | LabelMode | MeasureMode, self._mode_stack.currentWidget())
        mode = self.current_mode
        self.session.commit_edit()
        self.label_mode.tool.cancel_gesture()
        self._update_prefetched_backend()
        mode.canvas.copy_view_from(previous_mode.canvas)
        self._mode_stack.setCurrentWidget(mode)
        if mode is self.measure_mode:
            self.region_source.set_active(False)
        mode.activate_mode()
        self.cutout_actions.update_preview()
        self.focus_main_view()
        self._update_actions()

    def _update_prefetched_backend(self) -> None:
        is_labeling = self.current_mode is self.label_mode
        self.session.prefetcher.set_backend(self.edit_queue.backend if is_labeling else None)

    def _undo_edit(self) -> None:
        if self.label_mode.tool.has_undo_steps:
            self.label_mode.tool.undo_step()
        elif not self.edit_queue.cancel_pending_tasks():
            self.edit_queue.submit_edit(lambda document: document.annotation.undo())

    def _redo_edit(self) -> None:
        self.edit_queue.submit_edit(lambda document: document.annotation.redo())

    def _clear_selection(self) -> None:
        if self.current_mode is self.measure_mode:
            self.measure_mode.cancel_gesture()
        elif not (self.segment_mode.cancel_gesture() or self.label_mode.tool.cancel_gesture()):
            self.edit_queue.cancel_pending_tasks()
            self.label_mode.object_list.select_object(0)
            self.edit_queue.submit_edit(lambda document: document.annotation.clear_selection())

    def _keep_and_label(self) -> None:
        document = self.session.document
        if document and (self.edit_queue.has_pending_tasks or document.annotation.selection.any()):
            self.label_action.trigger()
            self.label_mode.selection_actions.keep_selection()

    def _get_selected_ids(self) -> Collection[int]:
        if self.current_mode is self.measure_mode:
            return self.measure_mode.controller.selected_ids
        return self.label_mode.object_list.selected_ids

    def _show_cutout_preview(self) -> None:
        for canvas in self._mode_stack.findChildren(Canvas):
            canvas.override_overlay(self.cutout_actions.preview_renderer)

    def _show_document(self) -> None:
        session = self.session
        document = session.document
        self.region_source.set_image(document.loaded if document else None)
        self.label_mode.canvas.set_badge_text("")
        if not session.images:
            return
        image_count = len(session.images)
        file_name = session.images.relative_paths[session.image_index]
        image = document.loaded.source_image if document else None
        position_text = f"{session.image_index + 1:,} of {image_count:,}   " if image_count > 1 else ""
        size_text = image.fingerprint.size_text if image else ""
        self.caption_label.setText(f"  {position_text}{file_name}   {size_text}")
        self.page_spin_box.show_document()
        self.set_title(file_name)
        self._update_actions()

    def _show_pixels(self) -> None:
        """Show the document with its new contrast or channels, and keep the view."""
        document = self.session.document
        assert document
        for canvas in self._mode_stack.findChildren(Canvas):
            canvas.show_frame(document.loaded.pyramid)
        self.region_source.set_image(document.loaded)
        self.label_mode.handle_pixel_change()
        self.cutout_actions.update_preview()

    def _update_actions(self) -> None:
        document = self.session.document
        has_pending_edit = self.label_mode.tool.has_undo_steps or self.edit_queue.has_pending_tasks
        self.undo_action.setEnabled(has_pending_edit or bool(document and document.annotation.can_undo))
        self.redo_action.setEnabled(bool(document and document.annotation.history.can_redo))
        for action in self.previous_action, self.next_action:
            action.setVisible(len(self.session.images) > 1)
        for action in *self.segment_mode.tool_actions, self.keep_and_label_action:
            action.setVisible(self.current_mode is self.segment_mode)
        is_measuring = self.current_mode is self.measure_mode
        # The two copy actions share a shortcut, which only a visible action receives.
        self.cutout_actions.copy_action.setVisible(not is_measuring)
        for action in (
            self.measure_mode.copy_action,
            self.measure_mode.numbers_action,
            self.measure_mode.exports.menu.menuAction(),
        ):
            action.setVisible(is_measuring)
        self._label_menu.menuAction().setEnabled(bool(document) and self.current_mode is self.label_mode)
