"""The side panel of the Measure mode: the scale, the counts, the size filter and the histogram."""

import numpy as np
from PySide6.QtWidgets import QCheckBox, QHeaderView, QMenu, QPushButton

from gui.photo.measure.columns import format_area_unit
from gui.photo.measure.controller import ObjectMeasurementController
from gui.photo.measure.histogram import ColumnHistogram
from gui.photo.measure.scale_editor import ScaleEditor
from gui.widgets.column_table import ColumnTable, format_number
from gui.widgets.controls import CollapsibleSection
from gui.widgets.factories import (
    SidePanel,
    configure_widget,
    create_action,
    create_label,
    create_row,
    create_tool_button,
)
from gui.widgets.number_inputs import LengthInput, ParameterSpinBox
from segmentation.base.reports import format_count
from segmentation.geometry.lengths import LengthUnit, format_unit
from segmentation.io.tables import Columns
from segmentation.measurements.options import MAX_AREA, MIN_AREA, PIXEL_SIZE, SizeFilter
from segmentation.measurements.summary import ImageMeasurements

MAX_VISIBLE_CLASS_ROWS = 5


class PhotoMeasurePanel(SidePanel):
    """Edits the scale and the size filter, and shows the totals of the displayed image.

    Args:
        scale_editor: Provides and edits the scale.
        controller: Provides the measurements, and receives the size filter.
        export_menu: Menu of the export button.
    """

    def __init__(
        self, scale_editor: ScaleEditor, controller: ObjectMeasurementController, export_menu: QMenu
    ) -> None:
        super().__init__()
        self._scale_editor = scale_editor
        self._controller = controller
        self._create_scale_inputs()
        self._create_filter_inputs()
        self.count_label = create_label(role="quiet", wrap=True)
        self.totals_table = ColumnTable(
            "Counts",
            "The share is a percentage of the photo's area, without its ignore areas. Overlaps count once.",
        )
        self.totals_table.setSelectionMode(ColumnTable.SelectionMode.NoSelection)
        self.histogram = ColumnHistogram()
        self.export_button = configure_widget(QPushButton("Export"), "Save the tables.", primary=True)
        self.export_button.setMenu(export_menu)
        self.set_contents(
            create_label("Scale", "heading"),
            self.scale_label,
            create_row(self._length_label, None, self.length_input),
            create_row(self.share_checkbox, None, create_tool_button(self.clear_action)),
            create_label("Counts", "heading"),
            self.totals_table,
            self.count_label,
            self.filter_section,
            self.filter_section.content,
            self.histogram,
            footer=self.export_button,
            stretch_widgets=[self.histogram],
        )
        scale_editor.changed.connect(self._update_scale_inputs)
        scale_editor.changed.connect(self._update_filter_unit)
        controller.changed.connect(self._update_totals)

    def _create_scale_inputs(self) -> None:
        editor = self._scale_editor
        self.scale_label = create_label(role="quiet", wrap=True)
        self._length_label = create_label()
        self.length_input = LengthInput("unknown")
        configure_widget(self.length_input.spin_box, "The true length of the line, or else of one pixel.")
        self.length_input.spin_box.setDecimals(PIXEL_SIZE.decimals)
        self.length_input.show_length(0, LengthUnit.MILLIMETRE)
        self.length_input.spin_box.valueChanged.connect(self._save_length)
        self.length_input.unit_combo_box.textActivated.connect(self._save_length)
        self.share_checkbox = configure_widget(
            QCheckBox("For the whole folder"),
            "Use this scale for every photo in this folder that has none of its own.",
        )
        self.share_checkbox.clicked.connect(editor.set_shared)
        self.clear_action = create_action(
            self, "Clear", "Remove the scale that was drawn or typed.", editor.remove_scale
        )

    def _create_filter_inputs(self) -> None:
        self.min_area_spin_box = ParameterSpinBox(MIN_AREA, "any")
        self.max_area_spin_box = ParameterSpinBox(MAX_AREA, "any")
        self._unit_labels = create_label(), create_label()
        self.filter_section = CollapsibleSection(
            "Filter by size",
            "Leave small or large objects out of the tables.",
            create_row(create_label(MIN_AREA.label), None, self.min_area_spin_box, self._unit_labels[0]),
            create_row(create_label(MAX_AREA.label), None, self.max_area_spin_box, self._unit_labels[1]),
        )
        for spin_box in self.min_area_spin_box, self.max_area_spin_box:
            spin_box.valueChanged.connect(self._apply_filter)

    def _save_length(self) -> None:
        unit = LengthUnit(self.length_input.unit_combo_box.currentText())
        self._scale_editor.set_length(self.length_input.spin_box.value(), unit)

    def _update_scale_inputs(self) -> None:
        editor = self._scale_editor
        scale, pixel_size = editor.scale, editor.pixel_size
        unit = pixel_size.unit if pixel_size else self.length_input.unit_combo_box.currentText()
        length = scale.length if scale else pixel_size.width if pixel_size else 0
        self.length_input.show_length(0 if editor.pending_line else length, unit)
        self._length_label.setText("The line is" if editor.line else "One pixel is")
        self.share_checkbox.setChecked(editor.is_shared)
        self.share_checkbox.setEnabled(bool(scale) and not (editor.read_error or editor.pending_line))
        self.clear_action.setEnabled(bool(scale or editor.pending_line))
        self.scale_label.setText(self._describe_scale())

    def _describe_scale(self) -> str:
        editor = self._scale_editor
        if editor.pending_line:
            return "Type the line's true length, and choose its unit."
        if (size := editor.pixel_size) is None:
            return editor.read_error or "Drag along something of known length, or type the size of a pixel."
        sides = " x ".join(dict.fromkeys(map(format_number, (size.width, size.height))))
        source = (
            "the folder's scale" if editor.is_shared else "this photo's scale" if editor.scale else "the file"
        )
        return f"{sides} {format_unit(size.unit)} per pixel, from {source}."

    def _get_filter_unit(self) -> LengthUnit | None:
        """Return the unit of the active filter, which a change of scale must not reinterpret."""
        if self._controller.size_filter.is_active:
            return self._controller.size_filter.unit
        pixel_size = self._scale_editor.pixel_size
        return LengthUnit(pixel_size.unit) if pixel_size else None

    def _apply_filter(self) -> None:
        limits = self.min_area_spin_box.value() or None, self.max_area_spin_box.value() or None
        self._controller.set_size_filter(SizeFilter(*limits, self._get_filter_unit()))
        self._update_filter_unit()

    def _update_filter_unit(self) -> None:
        for label in self._unit_labels:
            label.setText(format_area_unit(self._get_filter_unit()))

    def _update_totals(self) -> None:
        result, table = self._controller.result, self.totals_table
        table.table_model.set_columns(self._create_totals_columns(result) if result else {})
        header = table.horizontalHeader()
        row_count = min(table.table_model.rowCount(), MAX_VISIBLE_CLASS_ROWS)
        table.setVisible(bool(row_count))
        if row_count:
            header.setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
            header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
            table.setFixedHeight(header.sizeHint().height() + row_count * table.rowHeight(0) + 4)
        notes = []
        if message := self._controller.error_message:
            notes.append(f"Nothing is measured: {message}.")
        elif result:
            if filtered_count := len(result.filtered_ids):
                notes.append(f"The size filter leaves out {format_count(filtered_count, 'object')}.")
            elif not result.totals.object_count:
                notes.append("There are no objects. Make them in the Label mode.")
            if predicted_count := int(result.objects["predicted"].sum()):
                notes.append(f"Predicted and not accepted: {predicted_count:,}.")
        self.count_label.setText(" ".join(notes))
        self.count_label.setVisible(bool(notes))

    def _create_totals_columns(self, result: ImageMeasurements) -> Columns:
        class_names = self._controller.class_names
        rows = [(class_names.get(class_id, ""), totals) for class_id, totals in result.class_totals.items()]
        if len(rows) > 1:
            rows.insert(0, ("All", result.totals))
        areas = np.array([totals.area for _, totals in rows])
        area_unit = format_area_unit(result.pixel_size.unit if result.pixel_size else None)
        return {
            "Class": np.array([name for name, _ in rows], object),
            "Count": np.array([totals.object_count for _, totals in rows]),
            f"Area, {area_unit}": areas * result.pixel_area,
            "Share, %": 100 * areas / max(result.valid_area, 1),
        }
