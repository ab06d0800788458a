"""The welcome page: Open, recent files and samples."""

from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import QEvent, QSize, Qt
from PySide6.QtGui import QAction, QIcon, QPixmap
from PySide6.QtWidgets import QListWidget, QListWidgetItem, QToolButton, QWidget

import resources
from gui import settings
from gui.app.open_actions import SAMPLE_VIDEO_TITLE, OpenActions
from gui.widgets.factories import (
    configure_widget,
    create_button,
    create_column,
    create_icon,
    create_label,
    create_row,
    create_tool_button,
    format_tooltip,
)

SAMPLE_SIZE = QSize(150, 100)


class WelcomePage(QWidget):
    def __init__(self, open_actions: OpenActions, switch_actions: Sequence[QAction]) -> None:
        """Create the page.

        Args:
            open_actions: Opens what the user chooses.
            switch_actions: Actions that switch workspaces.
        """
        super().__init__()
        self._open_actions = open_actions
        logo = create_label()
        logo.setPixmap(QIcon(str(resources.ICON)).pixmap(64, 64))
        heading = create_column(
            create_label("ModeSeek", "title"),
            create_label("Segment and label photos, track objects in video, and cluster tables.", "quiet"),
            spacing=0,
        )
        open_row = create_row(
            create_button(
                "Open a file…",
                "Choose a photo, a video or a table.",
                open_actions.open_file_action.trigger,
                primary=True,
            ),
            create_button(
                "Open a folder…",
                "Choose a folder of photos to label.",
                open_actions.open_directory_action.trigger,
                primary=True,
            ),
            create_label("or drop or paste one here", "quiet"),
            None,
            spacing=10,
        )
        self.sample_buttons = [
            self._create_sample_button(title, _create_thumbnail(title)) for title in resources.SAMPLES
        ]
        self.sample_buttons.append(
            self._create_sample_button(SAMPLE_VIDEO_TITLE, create_icon("movie-play-outline", "gray"))
        )
        self.recent_list = configure_widget(QListWidget(), "Files and folders that you opened lately.")
        self.recent_list.setFixedHeight(150)
        self.recent_list.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.recent_list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.recent_list.itemClicked.connect(self._open_recent_item)
        self.recent_list.itemActivated.connect(self._open_recent_item)
        self._recent_heading = create_label("Recent", "heading")
        content = create_column(
            None,
            create_row(logo, heading, None, spacing=16),
            open_row,
            create_label("Samples", "heading"),
            create_row(*self.sample_buttons),
            self._recent_heading,
            self.recent_list,
            None,
            spacing=14,
        )
        bar = create_row(None, *map(create_tool_button, switch_actions), spacing=2)
        bar.setContentsMargins(4, 4, 4, 4)
        self.setLayout(create_column(bar, create_row(None, content, None)))

    def showEvent(self, event: QEvent) -> None:
        self.recent_list.clear()
        for path in settings.get_recent_paths():
            item = QListWidgetItem(
                create_icon("history"), f"{path.name}   —   {path.parent}", self.recent_list
            )
            item.setData(Qt.ItemDataRole.UserRole, str(path))
        for widget in self.recent_list, self._recent_heading:
            widget.setVisible(self.recent_list.count() > 0)

    def _open_recent_item(self, item: QListWidgetItem) -> None:
        self._open_actions.open_path(Path(item.data(Qt.ItemDataRole.UserRole)))

    def _create_sample_button(self, title: str, icon: QIcon) -> QToolButton:
        button = configure_widget(
            QToolButton(),
            text=title,
            icon=icon,
            iconSize=SAMPLE_SIZE,
        )
        button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextUnderIcon)
        button.setToolTip(format_tooltip("Open this sample."))
        button.clicked.connect(lambda: self._open_actions.open_sample(title))
        return button


def _create_thumbnail(title: str) -> QIcon:
    size = SAMPLE_SIZE * 2
    photo = QPixmap(resources.get_sample_path(title))
    photo = photo.scaled(
        size, Qt.AspectRatioMode.KeepAspectRatioByExpanding, Qt.TransformationMode.SmoothTransformation
    )
    return QIcon(photo.copy(0, 0, size.width(), size.height()))
