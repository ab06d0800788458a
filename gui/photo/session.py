"""The open image collection and document: navigation, caching and saving."""

import bisect
from collections.abc import Callable, Sequence
from pathlib import Path

from cachetools import LRUCache
from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QWidget

from gui import settings
from gui.jobs import Job
from gui.photo.prefetcher import ImagePrefetcher
from gui.workspace.document_controller import DocumentController
from segmentation.annotations.annotation import Annotation
from segmentation.annotations.annotation_store import AnnotationStore
from segmentation.annotations.class_registry import CLASSES_FILE
from segmentation.annotations.image_collection import ImageCollection
from segmentation.base.bands import Monitor
from segmentation.editing.image_document import ImageDocument, LoadedImage
from segmentation.image.display import DisplayTable
from segmentation.io.files import get_file_stamp
from segmentation.rendering.previews import warm_up_drawing

# Limits of the cache of recently displayed documents, which preserves their undo stacks.
MAX_CACHED_PIXELS = 50_000_000
MAX_CACHED_DOCUMENTS = 8
PREFETCH_COUNT = 2
LAST_IMAGE_SETTING = "photo"


class PhotoSession(DocumentController[AnnotationStore]):
    """Opens images, and saves the displayed annotation after every undo step.

    Args:
        parent: Qt parent, and parent of the dialogs.

    Attributes:
        images: The open images.
        image_index: Index in `images` of the image that is displayed or loading.
        visible_indices: The indices of the images that pass the filter, in the order of navigation.
        document: The displayed document, or None.
        prefetcher: Loads the next images in the direction of navigation.
        displays: The channels and contrast that images are shown with; see `DisplayController`.
        can_draw: Whether the drawing kernels are compiled. Drawing earlier would block the GUI thread.
    """

    opened = Signal()
    """`images` was replaced, or its annotation files were rewritten."""
    filter_changed = Signal()
    """`visible_indices` was replaced."""
    notice_posted = Signal(str)
    """The store has changed something automatically; the string is the message."""
    document_changed = Signal()
    labels_changed = Signal()
    """Annotation pixels changed, possibly within an unfinished gesture."""
    committed = Signal(object)
    """An undo step of this `ImageDocument` was committed, undone or redone."""
    load_failed = Signal(Path, str)
    """The image at this path could not be read; the string is the error message."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent, AnnotationStore)
        self.images = ImageCollection(Path())
        self.image_index = 0
        self.visible_indices: Sequence[int] = ()
        self.document: ImageDocument | None = None
        self.displays: DisplayTable = {}
        self.can_draw = False
        self.load_job = Job(self)
        self.prefetcher = ImagePrefetcher(self, lambda: self.displays, self._load_image)
        self.warm_up_job = Job(self)
        self.warm_up_job.start("Preparing", lambda _: warm_up_drawing(), self._enable_drawing)
        self._document_cache: LRUCache[tuple[Path, int], ImageDocument] = LRUCache(
            MAX_CACHED_PIXELS, getsizeof=_compute_cache_cost
        )
        self._navigation_step = 1
        self._opened_path = Path()
        self._merge_count = 0
        self.document_changed.connect(self.save_state_changed)
        self.save_state_changed.connect(self._resolve_class_conflict)
        application = QGuiApplication.instance()
        assert isinstance(application, QGuiApplication)
        application.applicationStateChanged.connect(self._handle_application_state)

    @property
    def image_path(self) -> Path:
        """Path of the image that is displayed or loading. `images` must not be empty."""
        return self.images[self.image_index]

    @property
    def conflict_reason(self) -> str | None:
        if self.document and self.document.conflict_reason:
            return self.document.conflict_reason
        return self.project_store.class_registry.read_error if self.project_store else None

    @property
    def has_history(self) -> bool:
        return bool(self.document and self.document.annotation.history.nbytes)

    def open_path(self, path: Path) -> None:
        """Load an image or a directory in the background. The open document stays until that succeeds.

        Args:
            path: Image file or directory. A directory opens at the image that was displayed last.
        """
        path = path.absolute()
        last_image_setting = settings.read_setting(path, LAST_IMAGE_SETTING)

        open_store = self.project_store

        def load_collection(
            monitor: Monitor,
        ) -> tuple[ImageCollection, int, LoadedImage | None, AnnotationStore]:
            images = ImageCollection.from_path(path)
            loaded_image = None if path.is_dir() else LoadedImage(path, 0, self.displays)
            is_open = open_store and open_store.source_directory == images.root
            store = open_store if open_store and is_open else self._create_store(images.root)
            store.attach_images(images, monitor, is_quick=True)
            if loaded_image:
                store.prepare_image(loaded_image.source_image)
            last_image = AnnotationStore.read_last_image_name(path) or last_image_setting
            return images, images.find_index(last_image) or 0, loaded_image, store

        self.load_job.start("Opening", load_collection, lambda result: self._set_collection(path, *result))

    def set_visible_indices(self, indices: Sequence[int]) -> None:
        """Limit the filmstrip and `step_image` to some images. The first is displayed unless one of them is.

        Args:
            indices: Indices in `images`, in the order of navigation.
        """
        self.visible_indices = indices
        self.filter_changed.emit()
        if indices and self.image_index not in indices:
            self.go_to_image(indices[0])

    def step_image(self, step: int) -> None:
        """Display the neighboring image that passes the filter, if there is one.

        Args:
            step: 1 for the next image, or -1 for the previous one.
        """
        for index in self._list_neighbors(step, 1):
            self.go_to_image(index)

    def find_visible_row(self) -> int:
        """Return the position of the displayed image in `visible_indices`, or where it would be inserted."""
        indices = self.visible_indices
        if self.image_index in indices:
            return indices.index(self.image_index)
        return bisect.bisect_left(indices, self.image_index)

    def list_upcoming_indices(self, count: int) -> Sequence[int]:
        """Return the indices of the next visible images in the direction of navigation.

        Args:
            count: The maximum length of the result.
        """
        return self._list_neighbors(self._navigation_step, count)

    def go_to_image(self, index: int, page: int = 0) -> None:
        """Display an image, loading it in the background unless it is cached.

        Args:
            index: Index in `images`. An index out of range is ignored.
            page: 0-based page index of a multi-page file.
        """
        if not 0 <= index < len(self.images):
            return
        self._navigation_step = -1 if index < self.image_index else 1
        self.image_index = index
        path = self.image_path
        cached = self._document_cache.get((path, page))
        prefetched = self.prefetcher.get_image(path) if page == 0 else None
        if cached and cached.loaded.file_stamp == get_file_stamp(path):
            self.load_job.cancel()
            self._refresh_document(cached)
        elif prefetched:
            self.load_job.cancel()
            self._open_document(prefetched)
        else:
            self.prefetcher.reset_images(None)  # Its work would only delay this image.
            self.load_job.start(
                "Opening",
                lambda _: self._load_image(path, page),
                self._open_document,
                self._handle_load_error,
            )

    def apply_edit(self, edit: Callable[[Annotation], object], document: ImageDocument | None = None) -> None:
        """Apply an edit immediately, as one undo step, and save it.

        Args:
            edit: Modifies the annotation.
            document: Document to edit; by default the displayed one.
        """
        if document := document or self.document:
            edit(document.annotation)
            document.commit_edit()

    def commit_edit(self) -> None:
        if self.document:
            self.document.commit_edit()

    def set_rendering(self, loaded_image: LoadedImage) -> None:
        """Replace the pixels of the displayed document, and keep its annotation and undo history.

        Args:
            loaded_image: A result of `with_display` on the document's image.
        """
        assert self.document
        self.document.loaded = loaded_image
        self._prefetch_next_images(self.document)

    def reload_annotations(self) -> None:
        """Discard the cached annotations and read them again, after their files were rewritten."""
        self._document_cache.clear()
        self.visible_indices = range(len(self.images))
        self.opened.emit()
        if self.document:
            self._open_document(self.document.loaded)

    def _get_blocked_file_name(self) -> str | None:
        document = self.document
        if document and document.conflict_reason:
            return document.store.get_record_name(document.path, document.loaded.source_image.page)
        return None

    def _overwrite_document(self) -> None:
        assert self.document
        self.document.conflict_reason = None
        self._save_document(self.document)

    def _reopen_document(self) -> None:
        store = self._create_store(self.images.root)
        store.attach_images(self.images, is_quick=True)
        self._set_collection(self._opened_path, self.images, self.image_index, None, store)

    def _list_neighbors(self, step: int, count: int) -> Sequence[int]:
        """Return up to `count` visible indices after or before the displayed image, the nearest first."""
        indices, row = self.visible_indices, self.find_visible_row()
        if step < 0:
            return indices[max(row - count, 0) : row][::-1]
        row += self.image_index in indices[row : row + 1]
        return indices[row : row + count]

    def _handle_application_state(self, state: Qt.ApplicationState) -> None:
        """Show what a command or another window has saved while this one was in the background."""
        document = self.document
        if (
            state == Qt.ApplicationState.ApplicationActive
            and document
            and document.store is self.project_store
        ):
            old_classes = document.store.classes
            document.store.class_registry.reload_classes()
            if document.store.classes != old_classes or self._is_outdated(document):
                self._refresh_document(document)

    def _resolve_class_conflict(self) -> None:
        """Merge the class list that another window has saved, which lets the blocked writes proceed."""
        store = self.project_store
        if store and CLASSES_FILE in store.list_conflicts():
            old_classes = store.classes
            store.class_registry.reload_classes()
            if self.document and store.classes != old_classes:
                self.committed.emit(self.document)

    def _is_outdated(self, document: ImageDocument) -> bool:
        page = document.loaded.source_image.page
        return not document.conflict_reason and document.store.has_record_changed(document.path, page)

    def _refresh_document(self, document: ImageDocument) -> None:
        """Display an open document, or read it again if another program has written its record."""
        self.commit_edit()
        if self._is_outdated(document):
            self._open_document(document.loaded)
        else:
            self._set_document(document)

    def _enable_drawing(self, _: None) -> None:
        self.can_draw = True
        self.labels_changed.emit()

    def _set_collection(
        self,
        opened_path: Path,
        images: ImageCollection,
        index: int,
        loaded_image: LoadedImage | None,
        store: AnnotationStore,
    ) -> None:
        if store is not self.project_store:
            if not self._open_store(images.root, store):
                return
            self._document_cache.clear()
            self._merge_count = 0
            self.document = None
        self._opened_path = opened_path
        settings.add_recent_path(opened_path)
        self.images = images
        self.image_index = index
        self.visible_indices = range(len(images))
        self.prefetcher.reset_images(loaded_image)
        self.opened.emit()
        if self.document is None and loaded_image is None:
            self._set_document(None)
        self.go_to_image(index)

    def _load_image(self, path: Path, page: int = 0) -> LoadedImage:
        """Decode an image, and search for its record. Runs on a worker thread."""
        loaded_image = LoadedImage(path, page, self.displays)
        # Another directory may have been opened in the meantime.
        if (store := self.project_store) and path.is_relative_to(store.source_directory):
            store.prepare_image(loaded_image.source_image)
        return loaded_image

    def _open_document(self, loaded_image: LoadedImage) -> None:
        store = self.project_store
        assert store
        annotation, conflict_reason = store.open_annotation(loaded_image.source_image)
        self._set_document(
            ImageDocument(
                store,
                loaded_image,
                annotation,
                conflict_reason,
                on_change=self.labels_changed.emit,
                on_commit=self._save_document,
            )
        )

    def _handle_load_error(self, message: str) -> None:
        self._set_document(None)
        self.load_failed.emit(self.image_path, message)

    def _set_document(self, document: ImageDocument | None) -> None:
        self.commit_edit()
        self.document = document
        if document:
            self._document_cache[document.path, document.loaded.source_image.page] = document
            if len(self.images) > 1:
                store = document.store
                relative_path = store.get_relative_path(document.path)
                settings.write_setting(store.source_directory, LAST_IMAGE_SETTING, relative_path)
                store.save_last_image_name(document.path)
        self.document_changed.emit()
        if document:
            self._prefetch_next_images(document)
            if notices := document.store.notices:
                document.store.notices = []
                self.notice_posted.emit(". ".join(notices))

    def _prefetch_next_images(self, document: ImageDocument) -> None:
        paths = [self.images[index] for index in self.list_upcoming_indices(PREFETCH_COUNT)]
        self.prefetcher.set_upcoming_images(
            document.loaded, [path for path in paths if (path, 0) not in self._document_cache]
        )

    def _save_document(self, document: ImageDocument) -> None:
        if document.store is self.project_store:
            document.store.save_annotation(document.loaded.source_image, document.annotation)
            if self._merge_count != document.store.class_registry.merge_count:
                # The other annotations have the former class ids. Their records resolve to the new ones.
                self._merge_count = document.store.class_registry.merge_count
                self._document_cache.clear()
                self._document_cache[document.path, document.loaded.source_image.page] = document
            self.labels_changed.emit()
            self.committed.emit(document)
            self.save_state_changed.emit()


def _compute_cache_cost(document: ImageDocument) -> int:
    """Return the pixel count, clamped so that the cache holds 1 to `MAX_CACHED_DOCUMENTS` documents."""
    return min(max(document.bounds.area, MAX_CACHED_PIXELS // MAX_CACHED_DOCUMENTS), MAX_CACHED_PIXELS)
