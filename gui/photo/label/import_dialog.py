"""The dialog that asks what the values of label maps mean."""

from PySide6.QtWidgets import QDialog, QDialogButtonBox, QFormLayout, QLabel, QWidget

from gui.widgets.controls import create_combo_box
from segmentation.datasets.catalog import WHITE_HELP, WhiteMeaning
from segmentation.datasets.readers.sources import ImportOptions

WHITE_LABELS = {
    WhiteMeaning.AUTO: "Decide from all the maps",
    WhiteMeaning.IGNORE: "Pixels to ignore",
    WhiteMeaning.LABEL: "A label like the others",
}


def ask_import_options(parent: QWidget) -> ImportOptions | None:
    """Return the options that the user chooses, or None on cancel.

    Args:
        parent: Parent of the dialog.
    """
    dialog = QDialog(parent)
    dialog.setWindowTitle("Import label maps")
    white_combo = create_combo_box("Meaning of 255", WHITE_HELP)
    white_combo.addItems(list(WHITE_LABELS.values()))
    buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel)
    buttons.addButton("Classes", QDialogButtonBox.ButtonRole.AcceptRole).setDefault(True)
    objects_button = buttons.addButton("Objects", QDialogButtonBox.ButtonRole.AcceptRole)
    objects_button.setCheckable(True)  # Records the click.
    buttons.accepted.connect(dialog.accept)
    buttons.rejected.connect(dialog.reject)
    form = QFormLayout(dialog)
    form.addRow(QLabel("What do a label map's values stand for?"))
    form.addRow("255 (white)", white_combo)
    form.addRow(buttons)
    is_accepted = dialog.exec()
    dialog.deleteLater()
    white = list(WHITE_LABELS)[white_combo.currentIndex()]
    return ImportOptions(as_objects=objects_button.isChecked(), white=white) if is_accepted else None
