"""A row of thumbnails of the open images, each with its annotation status."""

from pathlib import Path
from typing import Any

from cachetools import LRUCache
from PIL import Image
from PySide6.QtCore import QAbstractListModel, QModelIndex, QPersistentModelIndex, QRect, QSize, Qt, QTimer
from PySide6.QtGui import QColor, QFontMetrics, QImage, QPainter, QPixmap, QWheelEvent
from PySide6.QtWidgets import QApplication, QFrame, QListView

from gui.jobs import Job
from gui.photo.session import PhotoSession
from gui.widgets.factories import create_icon, format_tooltip
from segmentation.annotations.annotation_store import AnnotationStatus, AnnotationStore, compute_status
from segmentation.base.errors import InputError
from segmentation.editing.image_document import ImageDocument
from segmentation.image.conversion import convert_to_uint8
from segmentation.io.image_reading import read_rgb

THUMBNAIL_SIZE = QSize(96, 60)
# Thumbnails are rendered at this multiple of THUMBNAIL_SIZE, for high-density screens.
DEVICE_PIXEL_RATIO = 2
MAX_CACHED_THUMBNAILS = 600
# Older requests are dropped, since their rows have been scrolled out of view.
MAX_PENDING_THUMBNAILS = 60
# Icon name and background color.
STATUS_BADGES = {
    AnnotationStatus.STARTED: ("pencil", "#d98a00"),
    AnnotationStatus.DONE: ("check-bold", "#1f9d55"),
    AnnotationStatus.PREDICTED: ("auto-fix", "#8a4fe0"),
    AnnotationStatus.UNREADABLE: ("exclamation-thick", "#d93636"),
}
ModelIndex = QModelIndex | QPersistentModelIndex


class ThumbnailModel(QAbstractListModel):
    """Lists the images that pass the filter, and loads a thumbnail only when the view requests it.

    Args:
        session: Provides the images; also the Qt parent.

    Attributes:
        statuses: Annotation status of each image that has been loaded or edited.
        image_indices: The index in the session's images of each row.
    """

    def __init__(self, session: PhotoSession) -> None:
        super().__init__(session)
        self.statuses: dict[Path, AnnotationStatus] = {}
        self._session = session
        self._images = session.images
        self.image_indices = session.visible_indices
        self._thumbnails: LRUCache[Path, QImage] = LRUCache(MAX_CACHED_THUMBNAILS)
        self._pending_paths: dict[Path, None] = {}  # An ordered set.
        self._load_job = Job(self)
        self._load_timer = QTimer(self, singleShot=True)
        self._load_timer.timeout.connect(self._load_next_thumbnail)
        session.opened.connect(self._reset_model)
        session.filter_changed.connect(self._update_rows)
        session.committed.connect(self._update_document_status)
        # A record that is found under another name may have been shown as untouched.
        session.notice_posted.connect(self._update_displayed_status)
        session.load_failed.connect(lambda path, _: self._set_status(path, AnnotationStatus.UNREADABLE))

    def rowCount(self, parent: ModelIndex | None = None) -> int:  # noqa: N802
        return len(self.image_indices)

    def data(self, index: ModelIndex, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        relative_path = self._images.relative_paths[self.image_indices[index.row()]]
        if role == Qt.ItemDataRole.DisplayRole:
            return relative_path
        path = self._images.root / relative_path
        if role == Qt.ItemDataRole.ToolTipRole:
            return format_tooltip(f"{relative_path}: {self.statuses.get(path, 'loading')}")
        if role == Qt.ItemDataRole.SizeHintRole:
            return THUMBNAIL_SIZE + QSize(10, QFontMetrics(QApplication.font()).height() + 10)
        if role != Qt.ItemDataRole.DecorationRole:
            return None
        if path not in self._thumbnails and len(self._images) > 1:
            self._pending_paths = dict.fromkeys([*self._pending_paths, path][-MAX_PENDING_THUMBNAILS:])
            self._load_timer.start()
        return _render_tile(self._thumbnails.get(path, QImage()), self.statuses.get(path))

    def _reset_model(self) -> None:
        self.beginResetModel()
        self._load_job.cancel()
        self._images = self._session.images
        self.image_indices = self._session.visible_indices
        self.statuses = {}
        self._pending_paths = {}
        self._thumbnails.clear()
        self.endResetModel()

    def _update_rows(self) -> None:
        self.beginResetModel()
        self.image_indices = self._session.visible_indices
        self.endResetModel()

    def _load_next_thumbnail(self) -> None:
        store = self._session.project_store
        if store and self._pending_paths and not self._load_job.is_running:
            path = next(iter(self._pending_paths))
            self._load_job.start(
                "", lambda _: _read_thumbnail(store, path), lambda result: self._add_thumbnail(path, *result)
            )

    def _add_thumbnail(self, path: Path, thumbnail: QImage, stored_status: AnnotationStatus) -> None:
        self._pending_paths.pop(path, None)
        self._thumbnails[path] = thumbnail
        self._set_status(path, self.statuses.get(path, stored_status))
        self._load_next_thumbnail()

    def _update_displayed_status(self) -> None:
        if self._session.document:
            self._update_document_status(self._session.document)

    def _update_document_status(self, document: ImageDocument) -> None:
        annotation = document.annotation
        self._set_status(document.path, compute_status(annotation.metadata, annotation.selection))

    def _set_status(self, path: Path, status: AnnotationStatus) -> None:
        self.statuses[path] = status
        self.dataChanged.emit(self.index(0), self.index(self.rowCount() - 1))


class Filmstrip(QListView):
    """Shows the thumbnails if more than one image is open. A click opens an image.

    Args:
        session: Provides the images.
    """

    def __init__(self, session: PhotoSession) -> None:
        super().__init__()
        self._session = session
        self.thumbnail_model = ThumbnailModel(session)
        self.setModel(self.thumbnail_model)
        self.setViewMode(QListView.ViewMode.IconMode)
        self.setMovement(QListView.Movement.Static)
        self.setWrapping(False)
        self.setUniformItemSizes(True)
        self.setIconSize(THUMBNAIL_SIZE)
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setFixedHeight(THUMBNAIL_SIZE.height() + self.fontMetrics().height() + 26)
        self.setAccessibleName("Photos")
        self.setToolTip(
            "Click a photo to open it. A and D go to the previous and the next. Ctrl+L filters them."
        )
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)
        self.clicked.connect(self._open_row)
        self.activated.connect(self._open_row)
        session.opened.connect(lambda: self.setVisible(len(session.images) > 1))
        session.document_changed.connect(self._scroll_to_current_image)
        session.filter_changed.connect(self._scroll_to_current_image)

    def wheelEvent(self, event: QWheelEvent) -> None:
        QApplication.sendEvent(self.horizontalScrollBar(), event)

    def _open_row(self, index: QModelIndex) -> None:
        self._session.go_to_image(self.thumbnail_model.image_indices[index.row()])

    def _scroll_to_current_image(self) -> None:
        index = self.thumbnail_model.index(self._session.find_visible_row())
        self.setCurrentIndex(index)
        self.scrollTo(index, QListView.ScrollHint.PositionAtCenter)


def _read_thumbnail(store: AnnotationStore, path: Path) -> tuple[QImage, AnnotationStatus]:
    """Return an image's thumbnail and stored status. Runs on a worker thread."""
    try:
        image = Image.fromarray(convert_to_uint8(read_rgb(path, min_side_length=THUMBNAIL_SIZE.width())[0]))
    except InputError:
        return QImage(), AnnotationStatus.UNREADABLE
    image.thumbnail(
        (DEVICE_PIXEL_RATIO * THUMBNAIL_SIZE.width(), DEVICE_PIXEL_RATIO * THUMBNAIL_SIZE.height())
    )
    pixel_bytes = image.tobytes()
    thumbnail = QImage(pixel_bytes, *image.size, 3 * image.width, QImage.Format.Format_RGB888).copy()
    return thumbnail, store.get_status(path)


def _render_tile(thumbnail: QImage, status: AnnotationStatus | None) -> QPixmap:
    """Center a thumbnail on a gray background, and add the status badge."""
    tile = QPixmap(THUMBNAIL_SIZE * DEVICE_PIXEL_RATIO)
    tile.fill(QColor(128, 128, 128, 50))
    with QPainter(tile) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.drawImage(tile.rect().center() - thumbnail.rect().center(), thumbnail)
        if status in STATUS_BADGES:
            icon_name, color = STATUS_BADGES[status]
            badge_rect = QRect(tile.width() - 46, 6, 40, 40)
            painter.setPen(QColor("white"))
            painter.setBrush(QColor(color))
            painter.drawEllipse(badge_rect)
            create_icon(icon_name, "white").paint(painter, badge_rect.adjusted(6, 6, -6, -6))
    tile.setDevicePixelRatio(DEVICE_PIXEL_RATIO)
    return tile
