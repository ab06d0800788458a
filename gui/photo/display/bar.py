"""The foldable container of the Display panel, and the action that shows it."""

from PySide6.QtWidgets import QWidget

from gui.photo.display.controller import DisplayController
from gui.photo.display.panel import DisplayPanel
from gui.widgets.factories import create_action, create_column, create_tool_button
from segmentation.image.display import DEFAULT_DISPLAY


class DisplayBar(QWidget):
    """Hidden until `show_action` is checked. The panel is created then, which keeps the start-up short.

    Args:
        controller: Holds and applies the settings.

    Attributes:
        show_action: For the View menu.
        button: Triggers `show_action`. It is hidden for an ordinary photo with the default display.
    """

    def __init__(self, controller: DisplayController) -> None:
        super().__init__()
        self._controller = controller
        self.panel: DisplayPanel | None = None
        self._layout = create_column()
        self.setLayout(self._layout)
        self.hide()
        self.show_action = create_action(
            self,
            "&Brightness and channels",
            "Adjust the brightness and contrast, and choose channels. Labels and measurements do not change.",
            self._toggle_panel,
            shortcuts=["Ctrl+B"],
            icon_name="contrast-box",
            checkable=True,
        )
        self.button = create_tool_button(self.show_action)
        controller.settings_changed.connect(self._update_button)
        self._update_button()

    def _toggle_panel(self) -> None:
        if self.panel is None:
            self.panel = DisplayPanel(self._controller)
            self._layout.addWidget(self.panel)
            self.panel.show()
        self.setVisible(self.show_action.isChecked())
        self.panel.update_widgets()
        self._update_button()

    def _update_button(self) -> None:
        image = self._controller.image
        is_adjusted = self._controller.settings != DEFAULT_DISPLAY
        self.show_action.setIconText("Adjusted" if is_adjusted else "Display")
        self.button.setVisible(
            bool(image and (is_adjusted or self.show_action.isChecked() or not image.data.is_ordinary))
        )
