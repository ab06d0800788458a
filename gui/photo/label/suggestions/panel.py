"""The classifier's actions, and the part of the side panel that is shown while suggestions are on."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QMenu, QWidget

from gui.jobs import Job
from gui.photo.label.modal_batch import run_modal_batch
from gui.photo.label.suggestions.controller import SuggestionController
from gui.photo.session import PhotoSession
from gui.widgets import dialogs
from gui.widgets.factories import (
    create_action,
    create_button,
    create_column,
    create_label,
    create_row,
    create_tool_button,
)
from gui.widgets.status_bar import StatusBar
from segmentation.annotations.annotation import Annotation
from segmentation.base.bands import Monitor
from segmentation.base.reports import Report
from segmentation.classification.batch import accept_all_predictions, classify_images
from segmentation.classification.classifier_file import FILE_SUFFIX, encode_model, read_model
from segmentation.classification.model import ClassifierModel
from segmentation.classification.trainer import adopt_model
from segmentation.io.files import write_bytes


class SuggestionPanel(QWidget):
    """Shows the state of the suggestions, and runs the classifier on the directory.

    Args:
        parent: Qt parent, and parent of the dialogs.
        session: Provides the images and their annotation store.
        controller: Provides the classifier.
        status_bar: Shows progress and notifications.
        export_predictions: Opens the export dialog with predictions included.

    Attributes:
        menu: Every action, for the menu bar and for the More button.
    """

    directory_classified = Signal()

    def __init__(
        self,
        parent: QWidget,
        session: PhotoSession,
        controller: SuggestionController,
        status_bar: StatusBar,
        export_predictions: Callable[[], None],
    ) -> None:
        super().__init__(parent)
        self._parent_widget = parent
        self._session = session
        self._controller = controller
        self._status_bar = status_bar
        self.batch_job = Job(self)
        self.file_job = Job(self)
        for job in self.batch_job, self.file_job:
            status_bar.watch_job(job, cancellable=False)
        status_bar.watch_job(controller.job, partial(controller.set_active, False))
        self._create_actions(export_predictions)
        self.status_label = create_label(role="quiet", wrap=True)
        more_button = create_button("More", "Export, accept the folder, save or load.", lambda: None)
        more_button.setMenu(self.menu)
        layout = create_column(
            create_row(create_label("Suggestions", "heading"), None, more_button),
            self.status_label,
            create_row(create_tool_button(self.accept_action), create_tool_button(self.apply_action)),
        )
        self.setLayout(layout)
        controller.changed.connect(self._update_display)
        self._update_display()

    def _create_actions(self, export_predictions: Callable[[], None]) -> None:
        controller = self._controller
        self.show_action = create_action(
            self,
            "Show &suggestions",
            "Learn from the folder's strokes and objects, and suggest objects.",
            lambda: controller.set_active(self.show_action.isChecked()),
            checkable=True,
        )
        self.split_action = create_action(
            self,
            "Split &touching objects",
            "Split suggestions at their necks. Turn it off for branched objects, such as plants.",
            lambda: controller.set_split_touching(self.split_action.isChecked()),
            checkable=True,
        )
        self.split_action.setChecked(controller.split_touching)
        self.accept_action = create_action(
            self,
            "&Accept all",
            "Turn this photo's suggestions or predictions into labels.",
            controller.accept_all,
            shortcuts=["Y"],
            icon_name="check-all",
        )
        self.apply_action = create_action(
            self,
            "Apply to &folder",
            "Predict the objects of every photo that is not done. Your labels stay as they are.",
            self._classify_directory,
            icon_name="auto-fix",
        )
        self.export_action = create_action(
            self, "&Export with predictions…", "Write counts, measurements or label maps.", export_predictions
        )
        self.accept_directory_action = create_action(
            self,
            "Accept the folder's &predictions…",
            "Turn every photo's predictions into labels, and mark it as done.",
            self._accept_directory,
        )
        self.save_action = create_action(
            self, "Sa&ve the classifier…", "Save it for use on another folder.", self._save_classifier
        )
        self.load_action = create_action(
            self, "&Load a classifier…", "Use a saved one, until you draw a stroke.", self._load_classifier
        )
        self.menu = QMenu("Su&ggestions", self._parent_widget, toolTipsVisible=True)
        self.menu.addActions([self.show_action, self.split_action, self.accept_action])
        self.menu.addSeparator()
        self.menu.addActions([self.apply_action, self.export_action, self.accept_directory_action])
        self.menu.addSeparator()
        self.menu.addActions([self.save_action, self.load_action])

    def _update_display(self) -> None:
        self.setVisible(self._controller.is_active)
        self.show_action.setChecked(self._controller.is_active)
        self.status_label.setText(self._controller.get_status_text())

    def _create_model_task(self) -> Callable[[Monitor], tuple[ClassifierModel, list[str]]]:
        """Return a worker's function that gives the classifier in use, and notes on its training."""
        assert self._controller.suggester
        trainer, model = self._controller.suggester.trainer, self._controller.loaded_model
        return lambda monitor: (model, []) if model else (trainer.get_model(monitor), trainer.notes)

    def _classify_directory(self) -> None:
        session, split_touching = self._session, self._controller.split_touching
        if session.document is None:
            return
        store, images, get_model = session.document.store, session.images, self._create_model_task()

        def classify_directory(monitor: Monitor) -> Report:
            model, notes = get_model(monitor.create_subrange(0, 0.05))
            report = classify_images(store, images, model, split_touching, monitor.create_subrange(0.05, 1))
            report.notes += notes
            return report

        self._controller.set_active(True)
        run_modal_batch(
            self._parent_widget,
            session,
            self.batch_job,
            "Classifying",
            classify_directory,
            self.directory_classified.emit,
        )

    def _accept_directory(self) -> None:
        session = self._session
        question = (
            "Turn the predictions of all photos into labels, and mark them as done? Undo cannot revert it."
        )
        if session.document and dialogs.ask_confirmation(self._parent_widget, question, "Accept all"):
            task = partial(accept_all_predictions, session.document.store, session.images)
            run_modal_batch(self._parent_widget, session, self.batch_job, "Accepting", task)

    def _save_classifier(self) -> None:
        if self._session.document is None:
            return
        get_model, stem = self._create_model_task(), self._session.images.root / "classifier"
        if path := dialogs.ask_save_path(
            self._parent_widget, "Save the classifier", stem, {"Classifier": FILE_SUFFIX}
        ):
            self.file_job.start(
                "Saving the classifier",
                lambda monitor: write_bytes(path, encode_model(get_model(monitor)[0])),
                lambda _: self._status_bar.show_notification(f"Saved {path.name}"),
            )

    def _load_classifier(self) -> None:
        session = self._session
        store = session.project_store

        def use_model(model: ClassifierModel, annotation: Annotation) -> None:
            assert store
            adopted_model, notes = adopt_model(store, model, annotation)
            self._controller.set_loaded_model(adopted_model)
            self._controller.set_active(True)
            self._status_bar.show_notification(". ".join(["Loaded the classifier", *notes]))

        def handle_result(model: ClassifierModel) -> None:
            if store is session.project_store:
                session.apply_edit(partial(use_model, model))

        if path := dialogs.ask_open_path(
            self._parent_widget, "Load a classifier", session.images.root, "Classifier", [FILE_SUFFIX]
        ):
            self.file_job.start("Loading the classifier", lambda _: read_model(path), handle_result)
