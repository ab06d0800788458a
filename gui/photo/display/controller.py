"""Applies the display settings to the open image in a worker thread."""

from PySide6.QtCore import QObject, Signal

from gui.jobs import Job
from gui.photo.session import PhotoSession
from segmentation.annotations.source_image import SourceImage
from segmentation.editing.image_document import LoadedImage
from segmentation.image.display import DEFAULT_DISPLAY, DisplaySettings


class DisplayController(QObject):
    """Keeps the displayed pixels of the open document equal to `PhotoSession.displays`.

    Args:
        session: Provides the document, and holds the settings.

    Attributes:
        job: Renders the image.
    """

    settings_changed = Signal()
    """`settings` changed, or another image was opened."""
    pixels_changed = Signal()
    """The document's `loaded` was replaced by a rendering of the same image."""

    def __init__(self, session: PhotoSession) -> None:
        super().__init__(session)
        self._session = session
        self.job = Job(self)
        session.document_changed.connect(self._handle_document_change)

    @property
    def image(self) -> SourceImage | None:
        """The open image, or None."""
        document = self._session.document
        return document.loaded.source_image if document else None

    @property
    def settings(self) -> DisplaySettings:
        """The requested settings for the open image. Its pixels may still be rendering."""
        image = self.image
        return self._session.displays.get(image.data.layout, DEFAULT_DISPLAY) if image else DEFAULT_DISPLAY

    def set_settings(self, settings: DisplaySettings) -> None:
        """Change the display of the open image, and of all images with the same `ImageData.layout`.

        Args:
            settings: Valid for the open image. Without an image, nothing changes.
        """
        if image := self.image:
            # Replaced rather than modified, because worker threads read the mapping.
            self._session.displays = {**self._session.displays, image.data.layout: settings}
            self.settings_changed.emit()
            self._start_rendering()

    def _handle_document_change(self) -> None:
        self.job.cancel()
        self.settings_changed.emit()
        self._start_rendering()

    def _start_rendering(self) -> None:
        document = self._session.document
        settings = self.settings
        # A running job is not restarted, or the image would not update while a slider moves.
        if document and not self.job.is_running and document.loaded.source_image.display != settings:
            loaded_image = document.loaded
            self.job.start(
                "Adjusting the display",
                lambda _: loaded_image.with_display(settings),
                self._set_rendering,
            )

    def _set_rendering(self, loaded_image: LoadedImage) -> None:
        self._session.set_rendering(loaded_image)
        self._start_rendering()
        self.pixels_changed.emit()
