"""Actions that preview, copy and save the selection with a transparent background."""

from collections.abc import Callable, Collection
from functools import partial

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QGuiApplication, QImage

from gui.jobs import Job
from gui.photo.cutout.bar import CutoutBar
from gui.photo.session import PhotoSession
from gui.widgets.canvas import OverlayRenderer
from gui.widgets.factories import create_action
from gui.widgets.status_bar import StatusBar
from gui.workspace.export_queue import LOSSLESS_FILE_TYPES, ExportQueue
from segmentation.base.arrays import Mask, UInt8Array
from segmentation.editing.image_document import ImageDocument
from segmentation.io.image_writing import write_image, write_mask
from segmentation.rendering.cutout import Cutout, create_cutout
from segmentation.rendering.editor_overlays import draw_cutout

EMPTY_SELECTION_MESSAGE = "Nothing is selected. Click an object first."


class CutoutActions(QObject):
    """Cuts out the selection; if it is empty, the selected objects; otherwise all objects.

    Args:
        session: Provides the document; also the Qt parent.
        export_queue: Writes the files.
        status_bar: Shows progress and notifications.
        get_selected_ids: Returns the ids of the objects that are selected in the current mode.

    Attributes:
        bar: The options, which are visible while `preview_action` is checked.
        preview_renderer: Draws the cut-out instead of a canvas's overlay, or is None without a preview.
    """

    changed = Signal()
    """`preview_renderer` changed."""

    def __init__(
        self,
        session: PhotoSession,
        export_queue: ExportQueue,
        status_bar: StatusBar,
        get_selected_ids: Callable[[], Collection[int]],
    ) -> None:
        super().__init__(session)
        self.preview_renderer: OverlayRenderer | None = None
        self._session = session
        self._export_queue = export_queue
        self._status_bar = status_bar
        self._get_selected_ids = get_selected_ids
        self.preview_job = Job(self)
        self.copy_job = Job(self)
        self.bar = CutoutBar(self._copy_cutout, self._save_cutout)
        self.preview_action = create_action(
            self,
            "&Cut out",
            "Show the selection on a transparent background, to adjust, copy or save it.",
            self.update_preview,
            shortcuts=["C"],
            icon_name="content-cut",
            checkable=True,
        )
        self.copy_action = create_action(
            self,
            "C&opy the cut-out",
            "Copy the selection, with transparency.",
            self._copy_cutout,
            shortcuts=["Ctrl+C"],
        )
        self.save_action = create_action(
            self, "&Cut-out…", "Save the selection at full size, with transparency.", self._save_cutout
        )
        self.save_mask_action = create_action(
            self, "Selection as a mas&k…", "Save the selection, white on black.", self._save_mask
        )
        self.bar.options_changed.connect(self.update_preview)
        session.committed.connect(self.update_preview)
        session.document_changed.connect(self._disable_preview)

    def update_preview(self) -> None:
        """Render the preview again, or remove it if `preview_action` is unchecked or nothing is selected."""
        is_checked = self.preview_action.isChecked()
        self.bar.setVisible(is_checked)
        if render := is_checked and self._create_render_task():
            self.preview_job.start("Cutting out", lambda _: render(), self._show_preview, self._hide_preview)
        else:
            self._hide_preview(EMPTY_SELECTION_MESSAGE)

    def _disable_preview(self) -> None:
        self.preview_action.setChecked(False)
        self.update_preview()

    def _show_preview(self, cutout: Cutout) -> None:
        height, width = cutout.box.shape
        self.bar.summary_label.setText(f"{width:,} × {height:,} pixels")
        self.preview_renderer = partial(draw_cutout, cutout=cutout)
        self.changed.emit()

    def _hide_preview(self, reason: str) -> None:
        self.bar.summary_label.setText(reason)
        if self.preview_renderer or self.preview_job.is_running:
            self.preview_job.cancel()
            self.preview_renderer = None
            self.changed.emit()

    def _get_mask(self, document: ImageDocument) -> Mask:
        selection, object_mask = document.get_mask_snapshots()
        if object_mask is None or selection.any():
            return selection
        if selected_ids := self._get_selected_ids():
            return document.annotation.get_object_patch(list(selected_ids)).to_mask(document.bounds)
        return object_mask

    def _create_render_task(self) -> Callable[[], Cutout] | None:
        """Return a thread-safe function that renders the cut-out, or None if nothing is selected."""
        document = self._session.document
        if document and (mask := self._get_mask(document)).any():
            return partial(create_cutout, document.loaded.image, mask, self.bar.get_options())
        return None

    def _copy_cutout(self) -> None:
        if render := self._create_render_task():
            self.copy_job.start("Cutting out", lambda _: render().pixels, self._set_clipboard_image)
        else:
            self.copy_job.failed.emit(EMPTY_SELECTION_MESSAGE)

    def _set_clipboard_image(self, pixels: UInt8Array) -> None:
        height, width = pixels.shape[:2]
        image = QImage(pixels.data, width, height, QImage.Format.Format_RGBA8888)
        QGuiApplication.clipboard().setImage(image.copy())
        self._status_bar.show_notification("Copied the cut-out")

    def _save_cutout(self) -> None:
        if render := self._create_render_task():
            self._export_queue.export_file(
                "cutout", LOSSLESS_FILE_TYPES, lambda path: write_image(path, render().pixels)
            )
        else:
            self.copy_job.failed.emit(EMPTY_SELECTION_MESSAGE)

    def _save_mask(self) -> None:
        document = self._session.document
        if document and (mask := self._get_mask(document)).any():
            metadata = document.loaded.source_image.data.metadata
            self._export_queue.export_file(
                "mask", LOSSLESS_FILE_TYPES, lambda path: write_mask(path, mask, metadata)
            )
        else:
            self.copy_job.failed.emit(EMPTY_SELECTION_MESSAGE)
