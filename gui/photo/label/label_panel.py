"""The side panel of the Label mode."""

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QCheckBox, QMenu, QSizePolicy, QWidget

from gui.photo.label.class_list import ClassList
from gui.photo.label.object_list import ObjectList
from gui.tools.shared_actions import DEFAULT_BRUSH_DIAMETER_PIXELS
from gui.widgets.controls import ParameterControl
from gui.widgets.factories import (
    JumpSlider,
    SidePanel,
    configure_widget,
    create_button,
    create_label,
    create_row,
    create_tool_button,
)
from segmentation.base.parameters import BRUSH_SIZE, REGION_COUNT


class LabelPanel(SidePanel):
    """Lays out the tool settings and the class and object lists.

    Args:
        class_list: List of the directory's classes.
        object_list: List of the image's objects.
        keep_action: Converts the selection to an object.
        clear_action: Clears the selection.
        export_menu: Menu of the export button.
        suggestion_panel: Controls of the classifier. It hides itself while suggestions are off.
    """

    def __init__(
        self,
        class_list: ClassList,
        object_list: ObjectList,
        keep_action: QAction,
        clear_action: QAction,
        export_menu: QMenu,
        suggestion_panel: QWidget,
    ) -> None:
        super().__init__()
        self.brush_size = ParameterControl(BRUSH_SIZE, DEFAULT_BRUSH_DIAMETER_PIXELS)
        self.detail = ParameterControl(REGION_COUNT)
        self.protect_checkbox = configure_widget(
            QCheckBox("Protect finished objects"),
            "Keep the tools from selecting or erasing objects. Without it, objects may overlap.",
            checked=True,
        )
        self.done_checkbox = configure_widget(
            QCheckBox("This photo is done"),
            "Mark the photo as fully labelled. With no objects, it is then an empty example. (Ctrl+Enter)",
        )
        self.opacity_slider = configure_widget(
            JumpSlider(), "How much the objects' colours cover the photo.", maximum=100, value=40
        )
        self.export_button = create_button(
            "Export my labels", "Save the objects, or the selection.", lambda: None, primary=True
        )
        self.export_button.setMenu(export_menu)
        for item_view in class_list.list_widget, object_list.list_view:
            item_view.setMinimumHeight(60)
            item_view.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Ignored)
        self.set_contents(
            create_label("Selection", "heading"),
            create_row(create_tool_button(keep_action), create_tool_button(clear_action)),
            self.brush_size,
            self.detail,
            suggestion_panel,
            class_list,
            object_list,
            create_row(create_label("Opacity"), self.opacity_slider),
            self.protect_checkbox,
            self.done_checkbox,
            footer=self.export_button,
            stretch_widgets=[class_list, object_list],
        )
