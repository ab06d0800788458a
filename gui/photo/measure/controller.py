"""Measures the displayed image's objects in a worker thread."""

from collections.abc import Iterable

from PySide6.QtCore import QObject, Signal

from gui.jobs import Job
from gui.photo.measure.scale_editor import ScaleEditor
from gui.photo.session import PhotoSession
from segmentation.geometry.label_runs import LabelRuns
from segmentation.measurements.object_runs import ObjectRuns
from segmentation.measurements.options import NO_SIZE_FILTER, SizeFilter
from segmentation.measurements.summary import ImageMeasurements, measure_image


class ObjectMeasurementController(QObject):
    """Keeps `result` up to date while the Measure mode is active, and holds the selected objects.

    Args:
        session: Provides the document.
        scale_editor: Provides the pixel size.

    Attributes:
        result: The measurements of the displayed image, or None.
        error_message: Why there is no result, or "".
        size_filter: It is kept from image to image.
        selected_ids: The objects that are highlighted in the table and on the canvas.
    """

    changed = Signal()
    selection_changed = Signal()

    def __init__(self, session: PhotoSession, scale_editor: ScaleEditor) -> None:
        super().__init__(session)
        self._session = session
        self._scale_editor = scale_editor
        self.job = Job(self)
        self.result: ImageMeasurements | None = None
        self.error_message = ""
        self.size_filter = NO_SIZE_FILTER
        self.selected_ids: frozenset[int] = frozenset()
        self._is_active = False
        self._request_key: object = None
        session.document_changed.connect(self._handle_document_change)
        session.committed.connect(self._reload_inputs)
        session.warm_up_job.changed.connect(self._update_result)

    @property
    def class_names(self) -> dict[int, str]:
        """The name of each class, by id."""
        store = self._session.project_store
        return {label_class.id: label_class.name for label_class in store.classes} if store else {}

    def set_active(self, is_active: bool) -> None:
        """Enable or disable recomputation.

        Args:
            is_active: Whether the measurements are displayed.
        """
        if is_active != self._is_active:
            self._is_active = is_active
            self._clear_result()
            self._reload_inputs()

    def set_size_filter(self, size_filter: SizeFilter) -> None:
        """Measure again with other size limits.

        Args:
            size_filter: Selects the objects.
        """
        self.size_filter = size_filter
        self._update_result()

    def select_objects(self, object_ids: Iterable[int]) -> None:
        """Replace `selected_ids`.

        Args:
            object_ids: Ids of objects in the displayed image.
        """
        if (selected_ids := frozenset(object_ids)) != self.selected_ids:
            self.selected_ids = selected_ids
            self.selection_changed.emit()

    def _handle_document_change(self) -> None:
        self._clear_result()
        self._reload_inputs()

    def _clear_result(self) -> None:
        self.job.cancel()
        self._request_key = None
        self.select_objects(())
        self._set_result(None)

    def _reload_inputs(self) -> None:
        if self._is_active:
            self._scale_editor.reload_scales()
            self._update_result()

    def _update_result(self) -> None:
        document = self._session.document
        # Before `can_draw`, encoding the objects would compile a kernel in the GUI thread.
        if not (self._is_active and document and self._session.can_draw):
            return
        pixel_size, size_filter = self._scale_editor.pixel_size, self.size_filter
        if (request_key := (document.revision, pixel_size, size_filter)) == self._request_key:
            return
        self._request_key = request_key
        metadata = document.annotation.metadata
        visible_parts = LabelRuns.from_label_map(document.annotation.objects)
        image = document.loaded.source_image.data

        def measure_objects(_: object) -> ImageMeasurements:
            hidden_parts = ((object_id, part.to_patch()) for object_id, part in metadata.hidden_parts.items())
            return measure_image(
                ObjectRuns.from_masks(visible_parts, hidden_parts),
                metadata.class_ids,
                image,
                pixel_size,
                size_filter=size_filter,
                predicted_ids=metadata.predictions,
            )

        self.job.start(
            "Measuring", measure_objects, self._set_result, lambda message: self._set_result(None, message)
        )

    def _set_result(self, result: ImageMeasurements | None, error_message: str = "") -> None:
        self.result, self.error_message = result, error_message
        self.changed.emit()
