"""Computes the displayed regions in the background."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from PySide6.QtCore import QObject, Signal

from gui.jobs import Job
from segmentation.base.bands import NULL_MONITOR, Monitor
from segmentation.base.parameters import SegmentationMethod, SegmentationSettings
from segmentation.editing.image_document import LoadedImage
from segmentation.numerics.precompiler import get_precompiler
from segmentation.rendering.draft_regions import DraftRegions, compute_draft_regions
from segmentation.rendering.previews import (
    SegmentationPreview,
    compute_final_regions,
    compute_preview_regions,
    warm_up_segmentation,
)
from segmentation.rendering.region_view import RegionView


class RegionSource(QObject):
    """Segments the open image at preview resolution, then at full resolution.

    A running preview is always completed and displayed, so the regions update while a slider moves.
    Any change of the settings cancels the full-resolution run.

    Args:
        parent: Qt parent.

    Attributes:
        views: The latest result of each displayed method.
        draft: Approximate QuickShift regions while the first run compiles the kernels, otherwise None.
        settings: The current settings.
        warm_up_job: Compiles or loads the kernels of the methods.
        job: Runs the segmentation.
    """

    changed = Signal()
    """`views`, `draft` or `is_final` changed."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.views: dict[SegmentationMethod, RegionView] = {}
        self.draft: DraftRegions | None = None
        self._draft_job = Job(self)
        self._is_draft_stale = False
        self.settings = SegmentationSettings()
        self.warm_up_job = Job(self)
        self.job = Job(self)
        self._methods: Sequence[SegmentationMethod] = [self.settings.method]
        self._compiled_methods: set[SegmentationMethod] = set()
        self._detail: tuple[int | None, int | None] = None, None
        self._loaded_image: LoadedImage | None = None
        self._is_active = False
        self._is_stale = False
        self._is_previewing = False

    @property
    def current_view(self) -> RegionView | None:
        """The latest result of the selected method."""
        return self.views.get(self.settings.method)

    @property
    def is_final(self) -> bool:
        """Whether `views` holds full-resolution results for the current settings."""
        is_pending = self._is_stale or self.job.is_running or self.current_view is None
        return not is_pending and all(view.regions.is_final for view in self.views.values())

    def create_final_view_loader(self) -> Callable[[], RegionView]:
        """Return a thread-safe function that gives the full-resolution view for the current settings."""
        assert self._loaded_image
        final_view = self.current_view if self.is_final else None
        pixels = self._loaded_image.source_image.pixels
        settings = self.settings
        detail = self._detail

        def load_view() -> RegionView:
            return final_view or RegionView.from_regions(
                compute_final_regions(pixels, settings, NULL_MONITOR), *detail
            )

        return load_view

    def set_image(self, loaded_image: LoadedImage | None) -> None:
        """Discard all results and segment another image.

        Args:
            loaded_image: The image, or None if none is open.
        """
        self._loaded_image = loaded_image
        self.views = {}
        self._discard_draft()
        self._is_previewing = False
        self.job.cancel()
        self._invalidate_views()
        self.changed.emit()

    def set_settings(self, settings: SegmentationSettings, compare: bool) -> None:
        """Segment again with new settings.

        Args:
            settings: Method and parameters.
            compare: Run every method, not only `settings.method`.
        """
        self.settings = settings
        self._methods = list(SegmentationMethod) if compare else [settings.method]
        self._invalidate_views()

    def set_detail(self, region_count: int | None, group_count: int | None) -> None:
        """Cut the existing hierarchies again, without segmenting.

        Args:
            region_count: Number of regions, or None for the default.
            group_count: Number of color groups, or None for no grouping.
        """
        self._detail = region_count, group_count
        self._set_results([view.regions for view in self.views.values()])

    def set_active(self, is_active: bool) -> None:
        """Enable or suspend segmentation.

        Args:
            is_active: Whether the regions are displayed. No run starts while this is False.
        """
        self._is_active = is_active
        self.start_pending_work()

    def cancel_segmentation(self) -> None:
        """Cancel the run and keep the displayed results. `start_pending_work` restarts it."""
        self.job.cancel()
        self._is_previewing = False
        self._is_stale = True
        self.changed.emit()

    def start_pending_work(self) -> None:
        """Start the kernel warm-up or the preview, if either is due."""
        methods = self._methods
        if not self._compiled_methods.issuperset(methods):
            if not self.warm_up_job.is_running:
                self.warm_up_job.start(
                    "Preparing",
                    lambda _: list(map(warm_up_segmentation, methods)),
                    lambda _: self._finish_warm_up(methods),
                )
            self._start_draft()
        elif self._loaded_image and self._is_active and self._is_stale and not self._is_previewing:
            self._start_preview(self._loaded_image)

    def _invalidate_views(self) -> None:
        self._is_stale = self._is_draft_stale = True
        if not self._is_previewing:
            self.job.cancel()
        self.start_pending_work()

    def _start_draft(self) -> None:
        is_due = self._is_active and self._is_draft_stale and not self._draft_job.is_running
        if self._loaded_image and is_due and get_precompiler().is_group_pending("regions"):
            self._is_draft_stale = False
            image = self._loaded_image.image
            settings = replace(self.settings, method=SegmentationMethod.QUICKSHIFT)
            self._draft_job.start("", lambda _: compute_draft_regions(image, settings), self._set_draft)

    def _set_draft(self, draft: DraftRegions) -> None:
        self.draft = draft
        self._start_draft()
        self.changed.emit()

    def _discard_draft(self) -> None:
        self._draft_job.cancel()
        self.draft = None

    def _finish_warm_up(self, methods: Sequence[SegmentationMethod]) -> None:
        self._compiled_methods.update(methods)
        self.start_pending_work()

    def _start_preview(self, loaded_image: LoadedImage) -> None:
        self._is_stale = False
        self._is_previewing = True
        pixels = loaded_image.source_image.pixels
        method_settings = [replace(self.settings, method=method) for method in self._methods]

        def compute_previews(monitor: Monitor) -> list[SegmentationPreview]:
            runs = zip(method_settings, monitor.split_range(len(method_settings)), strict=True)
            return [compute_preview_regions(pixels, loaded_image.pyramid, *run) for run in runs]

        def compute_final_results(monitor: Monitor) -> list[SegmentationPreview]:
            runs = zip(method_settings, monitor.split_range(len(method_settings)), strict=True)
            return [compute_final_regions(pixels, *run) for run in runs]

        def handle_previews(previews: list[SegmentationPreview]) -> None:
            self._is_previewing = False
            if self._is_stale:
                self.start_pending_work()
            elif not previews[0].is_final:
                self.job.start(
                    "Segmenting at full size", compute_final_results, self._set_results, self._handle_error
                )
            self._set_results(previews)

        self.job.start("Segmenting", compute_previews, handle_previews, self._handle_error)

    def _handle_error(self, message: str) -> None:
        self.cancel_segmentation()
        self.job.failed.emit(message)

    def _set_results(self, results: list[SegmentationPreview]) -> None:
        if results:
            self._discard_draft()
        self.views = {
            regions.result.settings.method: RegionView.from_regions(regions, *self._detail)
            for regions in results
        }
        self.changed.emit()
