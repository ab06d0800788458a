"""File dialogs and message boxes."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFileDialog, QMessageBox, QWidget

from segmentation.base.reports import Report

MAX_LISTED_FAILURES = 4


def show_message(parent: QWidget | None, text: str, details: str = "", *, is_warning: bool = True) -> None:
    """Show a message without blocking.

    Args:
        parent: Parent of the dialog.
        text: Plain text of the message.
        details: Text behind a details button.
        is_warning: Show a warning icon instead of an information icon.
    """
    box = _create_message_box(
        parent, text, QMessageBox.Icon.Warning if is_warning else QMessageBox.Icon.Information
    )
    box.setDetailedText(details)
    box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    box.open()


def show_report(parent: QWidget, report: Report) -> None:
    """Show the outcome of a batch operation without blocking.

    Args:
        parent: Parent of the dialog.
        report: Summary, notes and failures.
    """
    failures = [
        f"{len(report.failures):,} failed:",
        *report.failures[:MAX_LISTED_FAILURES],
    ] * bool(report.failures)
    details = "\n".join(report.failures) * (len(report.failures) > MAX_LISTED_FAILURES)
    show_message(parent, "\n\n".join([*report.format_lines(), *failures]), details, is_warning=bool(failures))


def ask_choice(parent: QWidget, question: str, choices: Sequence[str]) -> int | None:
    """Return the index of the button that the user chooses, or None on cancel.

    Args:
        parent: Parent of the dialog.
        question: Plain text of the question.
        choices: Button texts.
    """
    box = _create_message_box(parent, question, QMessageBox.Icon.Question)
    buttons = [box.addButton(choice, QMessageBox.ButtonRole.AcceptRole) for choice in choices]
    box.addButton(QMessageBox.StandardButton.Cancel)
    box.exec()
    box.deleteLater()
    return next((index for index, button in enumerate(buttons) if button is box.clickedButton()), None)


def ask_confirmation(parent: QWidget, question: str, confirm_text: str) -> bool:
    """Return whether the user confirms a destructive action. Enter and Esc both decline.

    Args:
        parent: Parent of the dialog.
        question: Plain text of the question.
        confirm_text: Text of the confirming button.
    """
    box = _create_message_box(parent, question, QMessageBox.Icon.Warning)
    confirm_button = box.addButton(confirm_text, QMessageBox.ButtonRole.DestructiveRole)
    box.setDefaultButton(box.addButton(QMessageBox.StandardButton.Cancel))
    box.exec()
    box.deleteLater()
    return box.clickedButton() is confirm_button


def confirm_export_overwrite(parent: QWidget, output_directory: Path) -> bool:
    """Return whether the user agrees to export into a directory that is not empty.

    Args:
        parent: Parent of the dialog.
        output_directory: The destination of the export.
    """
    question = (
        f"{output_directory} is not empty. "
        "An earlier export in it, and files of the same names, will be replaced."
    )
    return ask_confirmation(parent, question, "Replace")


def ask_open_path(
    parent: QWidget, title: str, start_directory: Path, file_type: str, suffixes: Sequence[str]
) -> Path | None:
    """Return the existing file that the user chooses, or None on cancel.

    Args:
        parent: Parent of the dialog.
        title: Dialog title.
        start_directory: Initial directory.
        file_type: Name of the file filter.
        suffixes: Lower-case extensions, with the dot.
    """
    patterns = " ".join(f"*{suffix} *{suffix.upper()}" for suffix in suffixes)
    options = QFileDialog.Option.HideNameFilterDetails
    name, _ = QFileDialog.getOpenFileName(
        parent, title, str(start_directory), f"{file_type} ({patterns});;All files (*)", options=options
    )
    return Path(name) if name else None


def ask_directory(parent: QWidget, title: str, start_directory: Path) -> Path | None:
    """Return the directory that the user chooses, or None on cancel.

    Args:
        parent: Parent of the dialog.
        title: Dialog title.
        start_directory: Initial directory.
    """
    name = QFileDialog.getExistingDirectory(parent, title, str(start_directory))
    return Path(name) if name else None


def ask_save_path(parent: QWidget, title: str, stem: Path, file_types: Mapping[str, str]) -> Path | None:
    """Return the output file that the user chooses, or None. Replacing a file needs confirmation.

    Args:
        parent: Parent of the dialog.
        title: Dialog title.
        stem: Suggested path, without an extension.
        file_types: Extension by filter name. The first is the default.
    """
    suffixes = {f"{name} (*{suffix})": suffix for name, suffix in file_types.items()}
    dialog = QFileDialog(parent, title, str(stem.parent), ";;".join(suffixes))
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setDefaultSuffix(default_suffix := next(iter(file_types.values())))
    dialog.selectFile(stem.name + default_suffix)
    dialog.filterSelected.connect(lambda name_filter: dialog.setDefaultSuffix(suffixes[name_filter]))
    path = Path(dialog.selectedFiles()[0]) if dialog.exec() else None
    dialog.deleteLater()
    return path


def _create_message_box(parent: QWidget | None, text: str, icon: QMessageBox.Icon) -> QMessageBox:
    box = QMessageBox(icon, "ModeSeek", text, parent=parent)
    box.setTextFormat(Qt.TextFormat.PlainText)
    return box
