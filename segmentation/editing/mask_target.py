"""The interface between the editing tools and the mask that they edit."""

from collections.abc import Hashable
from typing import Protocol

from segmentation.annotations.prompt import Prompt
from segmentation.geometry.mask_patch import Box, MaskPatch
from segmentation.selection.backend import LazyPredictor, SelectionRequest


class MaskTarget(Protocol):
    """An editable mask: the selection of a photo, or one track's mask in one video frame.

    Only `predictor` and the returned requests may be used on worker threads.
    """

    @property
    def bounds(self) -> Box:
        """Extent of the image, in pixels."""

    @property
    def predictor(self) -> LazyPredictor:
        """Mask predictor for the image."""

    @property
    def revision(self) -> Hashable:
        """Version of the mask. A prediction is repeated if this changed while it ran."""

    def create_request(self, prompt: Prompt, *, protect: bool = False) -> SelectionRequest | None:
        """Snapshot the state that a prediction needs.

        Args:
            prompt: Click, stroke or box within `bounds`.
            protect: Exclude the pixels of finished objects from a positive prompt.

        Returns:
            The request, or None if the prompt cannot change the mask.
        """

    def apply_patch(
        self, patch: MaskPatch, positive: bool, prompt: Prompt | None = None, *, protect: bool = False
    ) -> None:
        """Add pixels to the mask or remove them, as part of the current undo step.

        Args:
            patch: Pixels to change, within `bounds`.
            positive: True adds the pixels, False removes them.
            prompt: Prompt from which `patch` was predicted; it constrains later predictions.
            protect: Do not add pixels of finished objects.
        """

    def erase_patch(self, patch: MaskPatch, *, protect: bool = False) -> None:
        """Remove pixels from the mask and from finished objects, as part of the current undo step.

        Args:
            patch: Pixels to remove, within `bounds`.
            protect: Leave finished objects unchanged.
        """

    def commit_edit(self) -> None:
        """End the current undo step and save it."""
