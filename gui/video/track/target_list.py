"""The list of the open video's tracking targets."""

from collections.abc import Callable
from dataclasses import replace

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QSignalBlocker, Qt
from PySide6.QtGui import QColor, QPainter, QPalette
from PySide6.QtWidgets import QSizePolicy, QStyle, QStyledItemDelegate, QStyleOptionViewItem, QWidget

from gui.video.session import VideoSession
from gui.widgets.category_list import CategoryList, CategoryListText
from segmentation.annotations.classes import LabelClass
from tracking.project.review import describe_status
from tracking.project.track import MAX_TRACK_COUNT

_TEXT = CategoryListText(
    heading="Targets",
    noun="target",
    tooltip="Clicks and boxes go to the chosen target. Double click to rename it.",
    add=("&New target", "Add a target, then click it or drag a box around it."),
    recolor=("&Colour…", "Change the chosen target's colour."),
    delete=("&Delete target", "Delete the chosen target and its track."),
    rename=("Re&name", "Rename the chosen target."),
)


# The statuses that are drawn on a colored background.
_STATUS_COLORS = {"doubtful": "#e0a526", "lost": "#f08a84"}
# In logical pixels.
_STATUS_PADDING = 4
_MAX_CLASS_WIDTH = 70


class _StatusDelegate(QStyledItemDelegate):
    """Draws a track's class and its status in the displayed frame at the right end of its row."""

    def __init__(self, parent: QWidget, session: VideoSession) -> None:
        super().__init__(parent)
        self._session = session

    def paint(
        self, painter: QPainter, option: QStyleOptionViewItem, index: QModelIndex | QPersistentModelIndex
    ) -> None:
        """Draw one row.

        Args:
            painter: Active on the list's viewport.
            option: The row's rectangle, state and font.
            index: The row.
        """
        track = self._session.project.tracks[index.row()]
        metrics = option.fontMetrics
        text = status = describe_status(track, self._session.frame_index)
        if track.object_class:
            class_name = metrics.elidedText(
                track.object_class.name, Qt.TextElideMode.ElideRight, _MAX_CLASS_WIDTH
            )
            text = f"{class_name}, {status}"
        width = metrics.horizontalAdvance(text) + 2 * _STATUS_PADDING
        name_option = QStyleOptionViewItem(option)
        name_option.rect = option.rect.adjusted(0, 0, -width, 0)
        super().paint(painter, name_option, index)
        rect = option.rect.adjusted(option.rect.width() - width, 0, 0, 0)
        painter.save()
        if status in _STATUS_COLORS:
            painter.fillRect(rect, QColor(_STATUS_COLORS[status]))
            painter.setPen(QColor("black"))
        elif option.state & QStyle.StateFlag.State_Selected:
            painter.fillRect(rect, option.palette.highlight())
            painter.setPen(option.palette.color(QPalette.ColorRole.HighlightedText))
        else:
            painter.setPen(option.palette.color(QPalette.ColorRole.PlaceholderText))
        painter.drawText(rect, Qt.AlignmentFlag.AlignCenter, text)
        painter.restore()


class TargetList(CategoryList):
    """Lists the name, class and status of each track. The current row is the session's selected track.

    Args:
        session: Provides the tracks and records the changes.
        add_target: Performs the New target action.
    """

    def __init__(self, session: VideoSession, add_target: Callable[[], None]) -> None:
        super().__init__(_TEXT)
        self._session = session
        self._add_target = add_target
        self.list_widget.setItemDelegate(_StatusDelegate(self, session))
        self.list_widget.setMinimumHeight(48)
        self.list_widget.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Ignored)
        self.list_widget.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.list_widget.currentRowChanged.connect(self._select_track)
        session.changed.connect(self._update_rows)

    def _select_track(self, row_index: int) -> None:
        if row_index >= 0:
            self._session.select_track(self._categories[row_index].id)

    def _update_rows(self) -> None:
        labels = [track.label for track in self._session.project.tracks]
        selected_track = self._session.selected_track
        if labels != self._categories:
            self._set_categories(labels)
        with QSignalBlocker(self.list_widget):
            self.list_widget.setCurrentRow(labels.index(selected_track.label) if selected_track else -1)
        self.list_widget.viewport().update()
        self.add_action.setEnabled(self._session.is_ready and len(labels) < MAX_TRACK_COUNT)
        for action in self.selection_actions:
            action.setEnabled(selected_track is not None)

    def _add_category(self) -> None:
        self._add_target()

    def _replace_category(self, old: LabelClass, new: LabelClass) -> None:
        self._session.edit_track(old.id, lambda track: replace(track, label=new))

    def _delete_category(self, category: LabelClass) -> None:
        self._session.edit_project(lambda project: project.without_track(category.id))
