"""An open image with its annotation."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from segmentation.annotations.annotation import Annotation
from segmentation.annotations.annotation_store import AnnotationStore
from segmentation.annotations.prompt import Prompt
from segmentation.annotations.source_image import SourceImage
from segmentation.base.arrays import Mask, UInt8Array
from segmentation.base.bands import NULL_MONITOR, Monitor
from segmentation.geometry.mask_patch import Box, MaskPatch
from segmentation.image.conversion import convert_to_uint8
from segmentation.image.display import DisplaySettings, DisplayTable
from segmentation.image.pyramid import build_pyramid
from segmentation.io.files import get_file_stamp
from segmentation.selection.backend import LazyPredictor, SelectionRequest


class LoadedImage:
    """Data derived from an image file alone. It is immutable, so worker threads may share it.

    Args:
        path: Image file.
        page: 0-based page index of a multi-page file.
        displays: The display settings of each kind of image.
    """

    def __init__(self, path: Path, page: int = 0, displays: DisplayTable | None = None) -> None:
        self.file_stamp = get_file_stamp(path)
        self._set_source_image(SourceImage.from_file(path, page, displays))

    def with_display(self, display: DisplaySettings) -> "LoadedImage":
        """Return a copy with other displayed pixels, and a predictor for them. The file is not read again.

        Args:
            display: The channels and their contrast.
        """
        loaded_image = copy.copy(self)
        loaded_image._set_source_image(self.source_image.with_display(display))
        return loaded_image

    def _set_source_image(self, source_image: SourceImage) -> None:
        self.source_image = source_image
        self.pyramid = build_pyramid(convert_to_uint8(self.source_image.pixels))
        self.bounds = Box.from_shape(self.source_image.pixels.shape)
        self.predictor = LazyPredictor(self.pyramid)

    @property
    def image(self) -> UInt8Array:
        """(H, W, 3) uint8 RGB pixels at full resolution."""
        return self.pyramid[0]

    def warm_up_predictor(self, backend: str | None = None, monitor: Monitor = NULL_MONITOR) -> None:
        """Prepare the predictor, and compile or load its kernels ahead of the first click.

        Args:
            backend: As for `LazyPredictor.prepare_predictor`.
            monitor: Can cancel the preparation.
        """
        center_click = Prompt.from_click(self.bounds.right // 2, self.bounds.bottom // 2)
        request = SelectionRequest(center_click, np.zeros(self.bounds.shape, bool), monitor=monitor)
        self.predictor.preview_change(request, backend=backend)


class MaskSnapshots(NamedTuple):
    """Copies of an annotation's masks that later edits do not modify.

    Attributes:
        selection: (H, W) bool selection.
        object_mask: (H, W) bool union of the objects that are not being edited, or None without objects.
    """

    selection: Mask
    object_mask: Mask | None


@dataclass(eq=False)
class ImageDocument:
    """An image and its annotation; the `MaskTarget` for the annotation's selection.

    Background tasks hold the document, so a late result cannot be applied to another image.

    Attributes:
        store: Store that holds the annotation file.
        loaded: The decoded image.
        annotation: Objects, selection and undo stack.
        conflict_reason: Why the annotation file must not be overwritten without confirmation, or None.
        on_change: Called after pixels change within an undo step.
        on_commit: Called with this document after an undo step is committed, undone or redone.
    """

    store: AnnotationStore
    loaded: LoadedImage
    annotation: Annotation
    conflict_reason: str | None
    on_change: Callable[[], None] = lambda: None
    on_commit: Callable[["ImageDocument"], None] = lambda _: None
    _committed_revision: int = field(init=False)
    _snapshot_cache: tuple[int, MaskSnapshots] | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        self._committed_revision = self.revision

    @property
    def path(self) -> Path:
        """Path of the image file."""
        return self.loaded.source_image.path

    @property
    def bounds(self) -> Box:
        """Extent of the image, in pixels."""
        return self.loaded.bounds

    @property
    def predictor(self) -> LazyPredictor:
        """Mask predictor for the image."""
        return self.loaded.predictor

    @property
    def revision(self) -> int:
        """Counter that increases with every change of the annotation."""
        return self.annotation.revision

    def get_mask_snapshots(self) -> MaskSnapshots:
        """Return copies of the masks for worker threads. They are cached per revision."""
        if self._snapshot_cache is None or self._snapshot_cache[0] != self.revision:
            annotation = self.annotation
            object_mask = (
                annotation.get_protected_mask(self.bounds) if annotation.metadata.class_ids else None
            )
            self._snapshot_cache = self.revision, MaskSnapshots(annotation.selection.copy(), object_mask)
        return self._snapshot_cache[1]

    def create_request(self, prompt: Prompt, *, protect: bool = False) -> SelectionRequest | None:
        """Snapshot the state that a prediction needs.

        Args:
            prompt: Click, stroke or box within `bounds`.
            protect: Exclude the pixels of objects from a positive prompt and from its result.

        Returns:
            The request, or None if the prompt is empty or lies entirely on protected objects.
        """
        selection, object_mask = self.get_mask_snapshots()
        protected_mask = object_mask if protect and prompt.positive else None
        if protected_mask is not None:
            x, y = prompt.pixels.T
            prompt = replace(prompt, pixels=prompt.pixels[~protected_mask[y, x]])
        if not (prompt.box.area if prompt.box else len(prompt.pixels)):
            return None
        return SelectionRequest(prompt, selection, self.annotation.metadata.prompts, protected_mask)

    def apply_patch(
        self, patch: MaskPatch, positive: bool, prompt: Prompt | None = None, *, protect: bool = False
    ) -> None:
        """Add pixels to the selection or remove them.

        Args:
            patch: Pixels to change, within `bounds`.
            positive: True adds the pixels, False removes them.
            prompt: Prompt from which `patch` was predicted; it is stored with the selection.
            protect: Do not add pixels of objects. A prediction is restricted by its request instead.
        """
        if prompt is None:
            self.annotation.update_selection(patch, positive, protect=protect)
        else:
            self.annotation.apply_prompt(prompt, patch)
        self.on_change()

    def erase_patch(self, patch: MaskPatch, *, protect: bool = False) -> None:
        """Remove pixels from the selection and from objects.

        Args:
            patch: Pixels to remove, within `bounds`.
            protect: Leave objects unchanged.
        """
        if not protect:
            self.annotation.erase_pixels(patch)
        self.apply_patch(patch, positive=False)

    def commit_edit(self) -> None:
        """End the current undo step, and call `on_commit` if the annotation has changed."""
        self.annotation.commit_edit()
        if self.revision != self._committed_revision:
            self._committed_revision = self.revision
            self.on_commit(self)
