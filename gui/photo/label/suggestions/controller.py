"""Keeps the suggestions of the displayed image up to date, and turns the user's responses into edits."""

from functools import partial

import numpy as np
from PySide6.QtCore import QObject, Signal

from gui.jobs import Job
from gui.photo.session import PhotoSession
from gui.tools.edit_queue import EditQueue
from segmentation.annotations.objects import AnnotationMetadata
from segmentation.annotations.source_image import SourceImage
from segmentation.annotations.training_strokes import BACKGROUND_ID, REJECTED_ID, paint_stroke
from segmentation.base.arrays import IntArray, Mask
from segmentation.base.bands import Monitor
from segmentation.base.reports import format_count
from segmentation.classification.model import ClassifierModel
from segmentation.classification.predicted_objects import PredictedObjects, discard_predictions
from segmentation.classification.suggester import Suggester, warm_up_classifier
from segmentation.editing.image_document import ImageDocument
from segmentation.geometry.coordinates import Point
from segmentation.geometry.mask_patch import MaskPatch


class SuggestionController(QObject):
    """Suggestions exist only here. They reach the annotation when the user accepts them.

    Args:
        parent: Qt parent.
        session: Provides the document and the labels to train on.
        edit_queue: Receives the edits.

    Attributes:
        suggestions: Those of the displayed image, or None.
        suggester: That of the open directory, or None.
        loaded_model: A saved classifier that is used instead of the directory's labels, or None.
        is_active: Whether suggestions are computed.
        split_touching: Whether touching objects are split.
    """

    changed = Signal()

    def __init__(self, parent: QObject, session: PhotoSession, edit_queue: EditQueue[ImageDocument]) -> None:
        super().__init__(parent)
        self._session = session
        self._edit_queue = edit_queue
        self.suggestions: PredictedObjects | None = None
        self.suggester: Suggester | None = None
        self.loaded_model: ClassifierModel | None = None
        self.is_active = False
        self.split_touching = True
        self._error_message = ""
        self.job = Job(self)
        self._prefetch_job = Job(self)
        self._warm_up_job = Job(self)
        session.document_changed.connect(self._show_document)
        session.committed.connect(self._update_suggestions)

    def get_status_text(self) -> str:
        """Return what the displayed image has, or why it has no suggestions."""
        document = self._session.document
        if document is None or self._error_message:
            return self._error_message
        metadata = document.annotation.metadata
        if metadata.classifier_id:
            count_text = format_count(len(metadata.predictions), "predicted object")
            return f"{count_text}, certainty {metadata.certainty or 0:.2f}"
        if self.suggestions is None:
            return "This photo is done." if metadata.done else "Learning…" if self.job.is_running else ""
        origin = " from the loaded classifier" if self.loaded_model else ""
        return format_count(len(self.suggestions.class_ids), "suggestion") + origin

    def set_active(self, is_active: bool) -> None:
        """Start or stop suggesting.

        Args:
            is_active: False also discards the suggestions.
        """
        if is_active != self.is_active:
            self.is_active = is_active
            if is_active:
                self._warm_up_job.start("", warm_up_classifier, lambda _: None)
            self._show_document()

    def set_split_touching(self, split_touching: bool) -> None:
        """Choose how objects are formed.

        Args:
            split_touching: False makes each connected region one object.
        """
        self.split_touching = split_touching
        self._update_suggestions()

    def set_loaded_model(self, model: ClassifierModel | None) -> None:
        """Choose the source of the suggestions.

        Args:
            model: A classifier with the class ids of the open directory, or None to learn from the labels.
        """
        self.loaded_model = model
        self._update_suggestions()

    def add_stroke(self, patch: MaskPatch, class_id: int | None) -> None:
        """Save a stroke. It outdates the image's saved predictions, which suggestions then replace.

        Args:
            patch: The pixels, within the image.
            class_id: As for `paint_stroke`.
        """

        def apply_stroke(document: ImageDocument) -> None:
            discard_predictions(document.annotation)
            paint_stroke(document.annotation, patch, class_id)

        self.loaded_model = None
        self._edit_queue.submit_edit(apply_stroke)

    def review_object(self, point: Point, is_accepted: bool) -> bool:
        """Accept or reject the suggestion or saved prediction at a point, and return whether there is one.

        Args:
            point: (x, y) in image pixels.
            is_accepted: False rejects it, which also teaches the classifier.
        """
        document, suggestions = self._session.document, self.suggestions
        if document is None or not document.bounds.contains_point(*point):
            return False
        index = int(point[1]), int(point[0])
        if (object_id := int(document.annotation.objects[index])) in document.annotation.metadata.predictions:
            self._edit_queue.submit_edit(partial(_review_prediction, object_id, is_accepted))
            return True
        if suggestions is None or object_id or not (label := suggestions.labels[index]):
            return False
        is_clicked = np.arange(1, len(suggestions.class_ids) + 1) == label
        self._review_suggestions(suggestions, is_clicked, is_accepted)
        return True

    def accept_all(self) -> None:
        """Turn the displayed suggestions, or else the image's saved predictions, into labels."""
        if self.suggestions and (count := len(self.suggestions.class_ids)):
            self._review_suggestions(self.suggestions, np.ones(count, bool), is_accepted=True)
        else:
            self._edit_queue.submit_edit(lambda document: document.annotation.accept_predictions())

    def _review_suggestions(
        self, suggestions: PredictedObjects, is_selected: Mask, is_accepted: bool
    ) -> None:
        """The labels may have changed since `suggestions` were computed, so they are excluded again."""

        def split_suggestions(
            snapshot: tuple[IntArray, AnnotationMetadata],
        ) -> tuple[PredictedObjects, PredictedObjects]:
            selected = suggestions.select_objects(is_selected).exclude_labeled(*snapshot)
            return selected, suggestions.select_objects(~is_selected)

        def apply_review(document: ImageDocument, parts: tuple[PredictedObjects, PredictedObjects]) -> None:
            selected, remaining = parts
            if self.suggestions is suggestions:
                self.suggestions = remaining
                self.changed.emit()
            if is_accepted:
                selected.add_to_annotation(document.annotation, is_predicted=False)
            else:
                paint_stroke(document.annotation, MaskPatch.from_mask(selected.labels != 0), REJECTED_ID)

        self._edit_queue.submit_computation(
            lambda document: (document.annotation.objects.copy(), document.annotation.metadata),
            split_suggestions,
            apply_review,
        )
        # Without waiting, a following Esc would cancel the edit.
        self._edit_queue.job.wait_until_finished()

    def _show_document(self) -> None:
        store = self._session.project_store
        if store and (self.suggester is None or self.suggester.trainer.store is not store):
            self.suggester, self.loaded_model = Suggester(store), None
        self.suggestions, self._error_message = None, ""
        self._start_job()

    def _update_suggestions(self) -> None:
        self._prefetch_job.cancel()
        self._start_job()

    def _start_job(self) -> None:
        document = self._session.document
        class_ids = {BACKGROUND_ID, *(item.id for item in document.store.classes)} if document else set()
        # A class can be deleted or merged at any time.
        if self.suggestions and not class_ids.issuperset(self.suggestions.class_ids.tolist()):
            self.suggestions = None
        if document and self.loaded_model and not class_ids.issuperset(self.loaded_model.class_ids):
            self.loaded_model = None
        if self.is_active and document and self.suggester and not document.conflict_reason:
            image = document.loaded.source_image
            task = partial(self.suggester.suggest_objects, image, self.loaded_model, self.split_touching)
            self.job.start("Suggesting", task, self._show_suggestions, partial(self._show_suggestions, None))
        else:
            self.job.cancel()
            self._prefetch_job.cancel()
        self.changed.emit()

    def _show_suggestions(self, suggestions: PredictedObjects | None, error_message: str = "") -> None:
        self.suggestions, self._error_message = suggestions, error_message
        self.changed.emit()
        session, suggester = self._session, self.suggester
        if error_message or suggester is None or not (indices := session.list_upcoming_indices(1)):
            return
        path, model, split_touching = session.images[indices[0]], self.loaded_model, self.split_touching
        prefetched = session.prefetcher.get_image(path)

        def prefetch_suggestions(monitor: Monitor) -> None:
            image = prefetched.source_image if prefetched else SourceImage.from_file(path)
            suggester.suggest_objects(image, model, split_touching, monitor)

        # An error is reported when the user opens that image.
        self._prefetch_job.start("", prefetch_suggestions, lambda _: None, lambda _: None)


def _review_prediction(object_id: int, is_accepted: bool, document: ImageDocument) -> None:
    annotation = document.annotation
    if is_accepted:
        annotation.accept_predictions([object_id])
    elif object_id in annotation.metadata.predictions:
        paint_stroke(annotation, annotation.get_object_patch([object_id]), REJECTED_ID)
        annotation.delete_objects([object_id])
