"""Factories that give widgets and actions a uniform appearance and behaviour."""

import html
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import qtawesome
from PySide6.QtCore import QObject, QSize, Qt
from PySide6.QtGui import (
    QAction,
    QColor,
    QIcon,
    QKeySequence,
    QMouseEvent,
    QPainter,
    QPalette,
    QPixmap,
    qGray,
)
from PySide6.QtWidgets import (
    QApplication,
    QBoxLayout,
    QFrame,
    QHBoxLayout,
    QLabel,
    QLayout,
    QPushButton,
    QScrollArea,
    QSlider,
    QStyle,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

PANEL_WIDTH = 310
SWATCH_SIZE = QSize(18, 18)

Widget = TypeVar("Widget", bound=QWidget)
LayoutItem = QWidget | QLayout | None
"""A layout item. None is a stretch."""


def create_icon(name: str, color: str | None = None) -> QIcon:
    """Return a Material Design icon.

    Args:
        name: Icon name, without a prefix.
        color: Qt colour name. The default is the theme's text colour.
    """
    icon_color = color or QApplication.palette().color(QPalette.ColorRole.WindowText)
    return QIcon(qtawesome.icon(f"mdi6.{name}", color=icon_color))


def create_swatch_icon(color: str, text: str = "") -> QIcon:
    """Return a square of colour.

    Args:
        color: Qt colour name.
        text: A character to draw on it.
    """
    pixmap = QPixmap(32, 32)
    pixmap.fill(QColor(color))
    with QPainter(pixmap) as painter:
        font = painter.font()
        font.setPixelSize(24)
        painter.setFont(font)
        painter.setPen(QColor("black" if qGray(QColor(color).rgb()) > 130 else "white"))
        painter.drawText(pixmap.rect(), Qt.AlignmentFlag.AlignCenter, text)
    icon = QIcon(pixmap)
    icon.addPixmap(pixmap, QIcon.Mode.Selected)
    return icon


def format_tooltip(text: str) -> str:
    """Return rich text that Qt wraps, with the text escaped so that user input is never markup.

    Args:
        text: Plain text.
    """
    return f"<p>{html.escape(text)}</p>"


def configure_widget(widget: Widget, tooltip: str = "", **properties: Any) -> Widget:
    """Set a widget's tooltip and properties, and return it.

    Args:
        widget: Widget to configure.
        tooltip: Plain text of the tooltip.
        **properties: Qt property values.
    """
    if tooltip:
        widget.setToolTip(format_tooltip(tooltip))
    for name, value in properties.items():
        widget.setProperty(name, value)
    return widget


def create_action(
    parent: QObject,
    text: str,
    tooltip: str,
    on_trigger: Callable[[], Any],
    *,
    shortcuts: Sequence[str] = (),
    icon_name: str | None = None,
    checkable: bool = False,
) -> QAction:
    """Return an action whose tooltip includes its shortcut.

    Args:
        parent: Owner of the action.
        text: Menu text.
        tooltip: Plain text of the tooltip.
        on_trigger: Called without arguments.
        shortcuts: Key sequences, such as "Ctrl+Z".
        icon_name: See `create_icon`.
        checkable: Whether the action toggles.
    """
    action = QAction(text, parent, checkable=checkable)
    action.setShortcuts([QKeySequence(key) for key in shortcuts])
    shortcut = action.shortcut().toString(QKeySequence.SequenceFormat.NativeText)
    action.setToolTip(format_tooltip(f"{tooltip} ({shortcut})" if shortcuts else tooltip))
    action.triggered.connect(lambda: on_trigger())
    if icon_name:
        action.setProperty("icon_name", icon_name)
        action.setIcon(create_icon(icon_name))
    return action


def create_label(text: str = "", role: str = "", *, wrap: bool = False) -> QLabel:
    """Return a plain-text label.

    Args:
        text: Initial text.
        role: Style name in the theme's style sheet.
        wrap: Whether to wrap words.
    """
    label = QLabel(text, textFormat=Qt.TextFormat.PlainText, wordWrap=wrap)
    label.setProperty("role", role)
    return label


def create_button(
    text: str, tooltip: str, on_click: Callable[[], Any], *, primary: bool = False
) -> QPushButton:
    """Return a push button.

    Args:
        text: Button text.
        tooltip: Plain text of the tooltip.
        on_click: Called without arguments.
        primary: Whether to use the accent colour.
    """
    button = configure_widget(QPushButton(text), tooltip)
    button.setProperty("primary", primary)
    button.setAutoDefault(False)
    button.clicked.connect(lambda: on_click())
    return button


def create_tool_button(action: QAction, *, show_text: bool = True) -> QToolButton:
    """Return a tool button for an action.

    Args:
        action: Supplies the text, icon and state.
        show_text: Whether to show the text as well as the icon.
    """
    button = QToolButton()
    styles = Qt.ToolButtonStyle
    button.setDefaultAction(action)
    if show_text:
        button.setProperty("outlined", True)
        button.setToolButtonStyle(
            styles.ToolButtonTextOnly if action.icon().isNull() else styles.ToolButtonTextBesideIcon
        )
        button.setSizePolicy(button.sizePolicy().Policy.Preferred, button.sizePolicy().Policy.Fixed)
    return button


def create_row(*items: LayoutItem, spacing: int = 6) -> QBoxLayout:
    """Return a horizontal layout without margins.

    Args:
        *items: Widgets, layouts, or None for a stretch.
        spacing: Gap between items, in logical pixels.
    """
    return _fill_layout(QHBoxLayout(), items, spacing)


def create_column(*items: LayoutItem, spacing: int = 6) -> QBoxLayout:
    """Return a vertical layout without margins.

    Args:
        *items: Widgets, layouts, or None for a stretch.
        spacing: Gap between items, in logical pixels.
    """
    return _fill_layout(QVBoxLayout(), items, spacing)


def create_container(layout: QLayout) -> QWidget:
    """Return a plain widget around a layout.

    Args:
        layout: The widget's layout.
    """
    widget = QWidget()
    widget.setLayout(layout)
    return widget


class JumpSlider(QSlider):
    """A slider whose handle jumps to a click on the groove and is then dragged."""

    def __init__(self) -> None:
        super().__init__(Qt.Orientation.Horizontal)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        handle_length = self.style().pixelMetric(QStyle.PixelMetric.PM_SliderLength, None, self)
        value_range = self.minimum(), self.maximum()
        position, groove_length = (
            round(event.position().x() - handle_length / 2),
            self.width() - handle_length,
        )
        if (
            abs(position - QStyle.sliderPositionFromValue(*value_range, self.value(), groove_length))
            > handle_length / 2
        ):
            self.setValue(QStyle.sliderValueFromPosition(*value_range, position, groove_length))
        super().mousePressEvent(event)


class SidePanel(QWidget):
    """The settings panel beside the canvas. It scrolls if the window is too short."""

    def __init__(self) -> None:
        super().__init__()
        self.setFixedWidth(max(PANEL_WIDTH, 42 * self.fontMetrics().horizontalAdvance("n")))

    def set_contents(
        self, *items: LayoutItem, footer: QWidget, stretch_widgets: Sequence[QWidget] = ()
    ) -> None:
        """Lay out the panel.

        Args:
            *items: Scrolling contents, from top to bottom.
            footer: Widget that stays visible at the bottom.
            stretch_widgets: Items that share the spare height. Without any, it goes below the last item.
        """
        content_layout = create_column(*items) if stretch_widgets else create_column(*items, None)
        content_layout.setContentsMargins(12, 4, 12, 6)
        for item in stretch_widgets:
            content_layout.setStretchFactor(item, 1)
        scroll_area = configure_widget(
            QScrollArea(),
            widgetResizable=True,
            frameShape=QFrame.Shape.NoFrame,
            focusPolicy=Qt.FocusPolicy.NoFocus,
        )
        scroll_area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        scroll_area.setWidget(create_container(content_layout))
        footer_layout = create_row(footer)
        footer_layout.setContentsMargins(12, 0, 12, 8)
        self.setLayout(create_column(scroll_area, footer_layout))


def _fill_layout(layout: QBoxLayout, items: Sequence[LayoutItem], spacing: int) -> QBoxLayout:
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(spacing)
    for item in items:
        if item is None:
            layout.addStretch()
        elif isinstance(item, QWidget):
            layout.addWidget(item)
        else:
            layout.addLayout(item)
    return layout
