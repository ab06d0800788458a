"""Loads the next images, and prepares their predictors, before the user opens them."""

from collections.abc import Callable, Sequence
from pathlib import Path

from PySide6.QtCore import QObject

from gui.jobs import Job
from segmentation.editing.image_document import LoadedImage
from segmentation.image.display import DEFAULT_DISPLAY, DisplayTable
from segmentation.io.files import get_file_stamp

# Images after the first are prefetched only while the prefetched ones have fewer pixels than this.
MAX_PREFETCHED_PIXELS = 20_000_000


class ImagePrefetcher(QObject):
    """Works through the displayed image and the upcoming ones in order, one predictor at a time.

    Work in progress continues when the user moves on to its image, and is cancelled when they skip it.
    Errors are ignored here, and are reported when the user opens the image.

    Args:
        parent: Qt parent.
        get_displays: Returns the current display settings.
        load_image: Decodes the first page of a file. It is called in a worker thread.
    """

    def __init__(
        self,
        parent: QObject,
        get_displays: Callable[[], DisplayTable],
        load_image: Callable[[Path], LoadedImage],
    ) -> None:
        super().__init__(parent)
        self._get_displays = get_displays
        self._load_image = load_image
        self.load_job = Job(self)
        self.prepare_job = Job(self)
        self._displayed_image: LoadedImage | None = None
        self._upcoming_paths: Sequence[Path] = ()
        self._images: dict[Path, LoadedImage | None] = {}  # None marks a file that cannot be read.
        self._backend: str | None = None
        self._loading_path: Path | None = None
        self._preparing_image: LoadedImage | None = None
        self._prepared_images: list[LoadedImage] = []

    def get_image(self, path: Path) -> LoadedImage | None:
        """Return the first page of a file if it has been prefetched and neither it nor its display changed.

        Args:
            path: Image file.
        """
        image = self._images.get(path)
        if image is None or image.file_stamp != get_file_stamp(path):
            return None
        display = self._get_displays().get(image.source_image.data.layout, DEFAULT_DISPLAY)
        return image if image.source_image.display == display else None

    def reset_images(self, image: LoadedImage | None) -> None:
        """Discard all prefetched images.

        Args:
            image: An image for `get_image` to return, or None.
        """
        self.set_upcoming_images(None, ())
        self._images = {image.source_image.path: image} if image else {}

    def set_upcoming_images(self, displayed_image: LoadedImage | None, paths: Sequence[Path]) -> None:
        """Replace the list of images to prefetch.

        Args:
            displayed_image: Its predictor is prepared before any other.
            paths: The files that the user is likely to open, the next one first.
        """
        self._displayed_image, self._upcoming_paths = displayed_image, paths
        self._images = {path: image for path, image in self._images.items() if path in paths}
        images = self._list_images()
        self._prepared_images = [image for image in self._prepared_images if image in images]
        if self._loading_path not in paths:
            self.load_job.cancel()
        if self._preparing_image is not self._find_unprepared_image():
            self.prepare_job.cancel()
        self._start_jobs()

    def set_backend(self, backend: str | None) -> None:
        """Choose which predictors to prepare.

        Args:
            backend: A key of `SELECTION_BACKENDS`, or None to only load the images.
        """
        if backend != self._backend:
            self._backend = backend
            self._prepared_images = []
            self.prepare_job.cancel()
            self._start_jobs()

    def _list_images(self) -> list[LoadedImage]:
        return list(filter(None, [self._displayed_image, *map(self._images.get, self._upcoming_paths)]))

    def _find_unprepared_image(self) -> LoadedImage | None:
        return next((image for image in self._list_images() if image not in self._prepared_images), None)

    def _start_jobs(self) -> None:
        path = next((path for path in self._upcoming_paths if path not in self._images), None)
        pixel_count = sum(image.bounds.area for image in self._images.values() if image)
        if path and not self.load_job.is_running and pixel_count < MAX_PREFETCHED_PIXELS:
            self._loading_path = path
            self.load_job.start(
                "",
                lambda _: self._load_image(path),
                self._finish_loading,
                lambda _: self._finish_loading(None),
            )
        image, backend = self._find_unprepared_image(), self._backend
        if image and backend and not self.prepare_job.is_running:
            self._preparing_image = image
            self.prepare_job.start(
                "",
                lambda monitor: image.predictor.prepare_predictor(monitor, backend=backend),
                self._finish_preparing,
                self._finish_preparing,
            )

    def _finish_loading(self, image: LoadedImage | None) -> None:
        assert self._loading_path
        self._images[self._loading_path] = image
        self._start_jobs()

    def _finish_preparing(self, _: object) -> None:
        assert self._preparing_image
        self._prepared_images.append(self._preparing_image)
        self._start_jobs()
