"""The bar that limits the filmstrip and the navigation to some of the open images."""

from collections.abc import Callable

from PySide6.QtCore import QEvent, QSignalBlocker, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QComboBox, QLineEdit, QWidget

from gui.jobs import Job
from gui.photo.session import PhotoSession
from gui.widgets.factories import (
    configure_widget,
    create_action,
    create_label,
    create_row,
    create_swatch_icon,
    create_tool_button,
)
from segmentation.annotations.annotation_store import AnnotationStatus
from segmentation.annotations.classes import IGNORE_CLASS, Classes
from segmentation.annotations.image_filter import ImageFilter

MAX_CONTROL_WIDTH = 260


class FilterBar(QWidget):
    """Hidden until `show_action` is triggered. Closing it shows all images again.

    The filter is applied when it changes, so an image does not disappear while it is being annotated.

    Args:
        session: Provides the images, and receives the matching indices.
        focus_main_view: Returns the keyboard focus to the canvas, on Enter and Esc.

    Attributes:
        job: Reads the records for a filter by status or class.
    """

    def __init__(self, session: PhotoSession, focus_main_view: Callable[[], None]) -> None:
        super().__init__()
        self._session = session
        self._focus_main_view = focus_main_view
        self._listed_classes: Classes = ()
        self.job = Job(self)
        self.show_action = create_action(
            self,
            "F&ilter the photos",
            "Show only the photos with a name, a status or a class.",
            self._open_bar,
            shortcuts=["Ctrl+L"],
            icon_name="filter-outline",
        )
        self.close_action = create_action(
            self, "Close the filter", "Show all photos again.", self._close_bar, icon_name="close"
        )
        self.name_edit = configure_widget(
            QLineEdit(),
            "Part of the photo's name or subfolder. * stands for any text.",
            placeholderText="Name or subfolder",
            clearButtonEnabled=True,
            maximumWidth=MAX_CONTROL_WIDTH,
        )
        self.status_box = configure_widget(QComboBox(), "Show only the photos with this status.")
        self.status_box.addItem("Any status")
        for status in AnnotationStatus:
            self.status_box.addItem(status.capitalize(), status.value)
        self.class_box = configure_widget(
            QComboBox(),
            "Show only the photos with an object of this class.",
            maximumWidth=MAX_CONTROL_WIDTH,
            sizeAdjustPolicy=QComboBox.SizeAdjustPolicy.AdjustToContents,
        )
        self.count_label = create_label(role="quiet")
        close_button = create_tool_button(self.close_action, show_text=False)
        layout = create_row(
            self.name_edit, self.status_box, self.class_box, self.count_label, None, close_button
        )
        layout.setContentsMargins(6, 4, 6, 0)
        self.setLayout(layout)
        self.hide()
        self.name_edit.textChanged.connect(self._apply_filter)
        for box in self.status_box, self.class_box:
            box.currentIndexChanged.connect(self._apply_filter)
            box.activated.connect(lambda _: focus_main_view())
        session.opened.connect(self._reset_bar)
        session.committed.connect(self._update_classes)
        session.document_changed.connect(self._update_classes)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self._focus_main_view()
        elif event.key() == Qt.Key.Key_Escape:
            self._close_bar()
        else:
            super().keyPressEvent(event)

    def event(self, event: QEvent) -> bool:
        # Otherwise the workspace's shortcuts would keep or drop the selection.
        if (
            isinstance(event, QKeyEvent)
            and event.type() == QEvent.Type.ShortcutOverride
            and event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Escape)
        ):
            event.accept()
            return True
        return super().event(event)

    def show_predicted(self) -> None:
        """List the predicted images and display the least certain one, if more than one image is open."""
        if self.show_action.isEnabled():
            self.show()
            self._update_classes()
            self.status_box.setCurrentIndex(self.status_box.findData(AnnotationStatus.PREDICTED.value))
            self._apply_filter(go_to_first=True)

    def _open_bar(self) -> None:
        self.show()
        self._update_classes()
        self.name_edit.setFocus()
        self.name_edit.selectAll()
        self._apply_filter()

    def _close_bar(self) -> None:
        self._reset_bar()
        self._session.set_visible_indices(range(len(self._session.images)))
        self._focus_main_view()

    def _reset_bar(self) -> None:
        self.hide()
        self.job.cancel()
        self.name_edit.clear()
        self.status_box.setCurrentIndex(0)
        self.class_box.setCurrentIndex(0)
        self.show_action.setEnabled(len(self._session.images) > 1)

    def _update_classes(self) -> None:
        store = self._session.project_store
        if store is None or self.isHidden():
            return
        classes = *store.classes, IGNORE_CLASS
        if classes == self._listed_classes:
            return
        self._listed_classes = classes
        class_id = self.class_box.currentData()
        with QSignalBlocker(self.class_box):
            self.class_box.clear()
            self.class_box.addItem("Any class")
            for label_class in classes:
                self.class_box.addItem(
                    create_swatch_icon(label_class.color), label_class.name, label_class.id
                )
            self.class_box.setCurrentIndex(max(self.class_box.findData(class_id), 0))
        if class_id is not None:  # A merge changes which images match.
            self._apply_filter()

    def _apply_filter(self, *_: object, go_to_first: bool = False) -> None:
        store, images = self._session.project_store, self._session.images
        if store is None or self.isHidden():
            return
        status = self.status_box.currentData()
        image_filter = ImageFilter(
            self.name_edit.text().strip(), status and AnnotationStatus(status), self.class_box.currentData()
        )
        self.job.start(
            "Filtering",
            lambda monitor: image_filter.find_indices(store, images, monitor),
            lambda indices: self._show_matches(indices, go_to_first),
        )

    def _show_matches(self, indices: list[int], go_to_first: bool) -> None:
        order = ", least certain first" * (self.status_box.currentData() == AnnotationStatus.PREDICTED)
        self.count_label.setText(f"{len(indices):,} of {len(self._session.images):,} photos{order}")
        self._session.set_visible_indices(indices)
        if go_to_first and indices:
            self._session.go_to_image(indices[0])
