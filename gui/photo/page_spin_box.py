"""The selector of the page of a TIFF file."""

import glob

from PySide6.QtCore import QSignalBlocker
from PySide6.QtWidgets import QSpinBox

from gui.photo.session import PhotoSession
from gui.widgets.factories import configure_widget
from segmentation.editing.image_document import ImageDocument
from tracking.video.suffixes import STACK_SUFFIXES


class PageSpinBox(QSpinBox):
    """Lists the file's pages, then those that exist only because labels were saved on a single channel.

    Args:
        session: Provides the document, and opens the chosen page.
    """

    def __init__(self, session: PhotoSession) -> None:
        super().__init__()
        self._session = session
        self._pages = [0]
        configure_widget(
            self,
            "This file has several pages, each with labels of its own.",
            prefix="Page ",
            minimum=1,
            keyboardTracking=False,
        )
        self.valueChanged.connect(
            lambda number: session.go_to_image(session.image_index, self._pages[number - 1])
        )

    def show_document(self) -> None:
        """Show the page of the session's document, or hide the widget if there is no other page."""
        document = self._session.document
        self._pages = _list_pages(document) if document else [0]
        self.setVisible(len(self._pages) > 1)
        if document:
            image = document.loaded.source_image
            note = " (labels saved on another channel)" if image.page >= image.page_count else ""
            with QSignalBlocker(self):
                self.setMaximum(len(self._pages))
                self.setSuffix(f" of {len(self._pages)}{note}")
                self.setValue(self._pages.index(image.page) + 1)


def _list_pages(document: ImageDocument) -> list[int]:
    image = document.loaded.source_image
    pages = {image.page, *range(image.page_count)}
    if image.path.suffix.lower() in STACK_SUFFIXES:
        store = document.store
        subdirectory, _, file_name = store.get_relative_path(image.path).rpartition("/")
        record_names = store.file_store.list_names(subdirectory, f"{glob.escape(file_name)}.page*.json")
        pages.update(store.locate_record(name)[1] for name in record_names)
    return sorted(pages)
