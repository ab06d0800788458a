"""Reads and edits the scale of the displayed image."""

from dataclasses import replace

from PySide6.QtCore import QObject, Signal

from gui.photo.session import PhotoSession
from gui.tools.edit_queue import EditQueue
from segmentation.annotations.directory_scale import DirectoryScaleChange, read_directory_scale
from segmentation.annotations.scale import ImageScale, resolve_pixel_size
from segmentation.base.errors import InputError
from segmentation.editing.image_document import ImageDocument
from segmentation.geometry.lengths import LengthUnit, Line
from segmentation.image.image_data import PixelSize


class ScaleEditor(QObject):
    """The image's own scale, else that of its directory, else the pixel size in its file.

    Args:
        session: Provides the document.
        edit_queue: Receives the edits, each of which is one undo step.

    Attributes:
        image_scale: The scale in the image's annotation, or None.
        directory_scale: The scale of the image's directory, or None.
        pending_line: A new line whose length has not been typed. It does not affect any measurement.
        read_error: Why the scale of the directory cannot be read, or "".
    """

    changed = Signal()

    def __init__(self, session: PhotoSession, edit_queue: EditQueue[ImageDocument]) -> None:
        super().__init__(session)
        self._session = session
        self._edit_queue = edit_queue
        self.image_scale: ImageScale | None = None
        self.directory_scale: ImageScale | None = None
        self.pending_line: Line | None = None
        self.read_error = ""

    @property
    def scale(self) -> ImageScale | None:
        """The user's scale that is in effect, or None."""
        return self.image_scale or self.directory_scale

    @property
    def is_shared(self) -> bool:
        """Whether the scale of the directory is in effect."""
        return self.image_scale is None and self.directory_scale is not None

    @property
    def line(self) -> Line | None:
        """The line to draw."""
        return self.pending_line or (self.scale.line if self.scale else None)

    @property
    def pixel_size(self) -> PixelSize | None:
        """The pixel size that is in effect, or None."""
        document = self._session.document
        if document is None or (self.read_error and not self.image_scale):
            return None
        return resolve_pixel_size(self.scale, document.loaded.source_image.data.metadata.pixel_size)

    def reload_scales(self) -> None:
        """Read the scales of the displayed image, and discard `pending_line`."""
        document = self._session.document
        self.image_scale = document.annotation.metadata.scale if document else None
        self.directory_scale, self.pending_line, self.read_error = None, None, ""
        try:
            if document:
                self.directory_scale = read_directory_scale(document.store, document.path, to_edit=True)
        except InputError as error:
            self.read_error = str(error)
        self.changed.emit()

    def set_line(self, line: Line | None) -> None:
        """Move an end of the scale's line, which keeps its length, or set `pending_line`.

        Args:
            line: Its first point is the end that did not move. None discards `pending_line`.
        """
        scale = self.scale
        if line and scale and scale.line and line[0] in scale.line and not self.pending_line:
            self._save_scale(replace(scale, line=line))
        else:
            self.pending_line = line
            self.changed.emit()

    def set_length(self, length: float, unit: LengthUnit) -> None:
        """Save the length of `line`, or the width of a pixel if there is no line.

        Args:
            length: In `unit`. 0 is ignored.
            unit: The unit of the calibrated measurements.
        """
        if length:
            self._save_scale(ImageScale(length, unit, self.line))

    def remove_scale(self) -> None:
        """Remove the scale that is in effect, or else `pending_line`."""
        if self.pending_line:
            self.set_line(None)
        else:
            self._save_scale(None)

    def set_shared(self, is_shared: bool) -> None:
        """Move the scale that is in effect to the directory, or copy it from there to the image.

        Args:
            is_shared: Whether the image follows the scale of its directory.
        """
        if is_shared:
            self._submit_scales(None, self.scale)
        else:
            self._submit_scales(self.scale, self.directory_scale)

    def _save_scale(self, scale: ImageScale | None) -> None:
        if self.is_shared:
            self._submit_scales(None, scale)
        else:
            self._submit_scales(scale, self.directory_scale)

    def _submit_scales(self, image_scale: ImageScale | None, directory_scale: ImageScale | None) -> None:
        old_scale = self.directory_scale

        def edit_scales(document: ImageDocument) -> None:
            document.annotation.update_metadata(scale=image_scale)
            if directory_scale != old_scale:
                change = DirectoryScaleChange(document.store, document.path, old_scale, directory_scale)
                document.annotation.apply_change(change)

        self._edit_queue.submit_edit(edit_scales)
