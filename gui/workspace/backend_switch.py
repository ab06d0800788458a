"""The window's one switch between mode seeking and the neural model, and the model's installation."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QWidget

from gui import settings
from gui.jobs import Job
from gui.widgets import dialogs
from gui.widgets.factories import create_action, create_tool_button
from gui.widgets.status_bar import StatusBar
from segmentation.base.bands import Monitor
from segmentation.network import installation, model_file
from segmentation.selection.backend import DEFAULT_SELECTION_BACKEND

BENEFIT_TEXT = "The neural model selects objects in fewer clicks, and tracks masks in video more accurately."


class BackendSwitch(QObject):
    """Holds the choice of backend for photos and video. The choice persists between runs.

    Args:
        window: Qt parent, and parent of the dialogs.
        status_bar: Shows the offer and the progress of the download.

    Attributes:
        action: The checkable menu item. Checking it without the model asks whether to download it.
        is_neural: Whether the neural backends are in use.
        job: Downloads, copies or verifies the model.
        offer_button: Shown in the status bar by `offer_model`.
    """

    changed = Signal()
    """`is_neural` changed."""

    def __init__(self, window: QWidget, status_bar: StatusBar) -> None:
        super().__init__(window)
        self._window = window
        self._status_bar = status_bar
        self.is_neural = bool(settings.get_model_choice()) and model_file.is_model_available()
        self.job = Job(self)
        status_bar.watch_job(self.job)
        release = model_file.MODEL_RELEASE
        tooltip = f"{BENEFIT_TEXT} It is {release.description}, and runs on this computer."
        self.action = create_action(
            self, "Use the &neural model", tooltip, self._toggle_backend, checkable=True
        )
        self.action.setChecked(self.is_neural)
        offer_text = f"Try the neural model ({release.byte_count / 1e6:.0f} MB, {release.licence})"
        self.offer_button = create_tool_button(create_action(self, offer_text, tooltip, self._toggle_backend))
        status_bar.insertPermanentWidget(1, self.offer_button)
        self.offer_button.hide()

    @property
    def selection_backend(self) -> str:
        """The key of `SELECTION_BACKENDS` that predicts clicks."""
        return "neural" if self.is_neural else DEFAULT_SELECTION_BACKEND

    def offer_model(self) -> None:
        """Show the offer in the status bar, unless the user has accepted or declined the model before."""
        if settings.get_model_choice() is None and not self.job.is_running:
            self.offer_button.setVisible(model_file.is_runtime_installed())

    def check_model(self) -> None:
        """Return to mode seeking if the model has been removed or damaged. Call this after an error."""
        if self.is_neural:
            self.job.start("", _verify_model, lambda _: None, lambda _: self._set_neural(False))

    def _toggle_backend(self) -> None:
        self.offer_button.hide()
        self.action.setChecked(self.is_neural)
        if self.is_neural:
            self.job.cancel()
            self._store_choice(False)
        elif not self.job.is_running:
            self.job.start("Checking the model", _verify_model, self._enable_model, self._ask_for_model)

    def _ask_for_model(self, problem: str) -> None:
        if model_file.get_model_path() != model_file.get_installed_model_path() or (
            not model_file.is_runtime_installed()
        ):
            self.job.failed.emit(problem)  # A download would not solve it.
            return
        damage_text = "The installed copy is damaged. " if model_file.get_model_path().exists() else ""
        question = (
            f"{BENEFIT_TEXT}\n\n{damage_text}{model_file.MODEL_RELEASE.description} is downloaded once from "
            "huggingface.co. It then runs offline, and your images stay on this computer."
        )
        choice = dialogs.ask_choice(self._window, question, ["Download", "Use a local file…"])
        if choice is None:
            self._store_choice(False)
        elif choice == 0:
            self._install_model("Downloading the model", installation.download_model)
        elif path := dialogs.ask_open_path(
            self._window, "The model's weights", Path.home(), "Weights", [".safetensors"]
        ):
            self._install_model("Copying the model", partial(installation.install_model_file, path))

    def _install_model(self, title: str, install: Callable[[Monitor], Path]) -> None:
        self.job.start(title, install, self._enable_model)

    def _enable_model(self, _: Path) -> None:
        self._store_choice(True)
        self._status_bar.show_notification("The neural model is on. After a click, W cycles whole and part.")

    def _store_choice(self, is_neural: bool) -> None:
        settings.set_model_choice(is_neural)
        self._set_neural(is_neural)

    def _set_neural(self, is_neural: bool) -> None:
        self.action.setChecked(is_neural)
        if is_neural != self.is_neural:
            self.is_neural = is_neural
            self.changed.emit()


def _verify_model(_: Monitor) -> Path:
    return model_file.find_verified_model()
