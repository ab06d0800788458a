"""`AppliedPrediction`: replacing a prompt's mask with another that fits the same prompt."""

from dataclasses import dataclass, replace

from segmentation.geometry.mask_patch import MaskPatch
from segmentation.selection.backend import SelectionRequest


@dataclass(frozen=True)
class AppliedPrediction:
    """The latest prediction of a selection.

    Attributes:
        request: What was predicted. Its mask is a copy of the selection before the prompt.
        change: The pixels that took the prompt's label.
    """

    request: SelectionRequest
    change: MaskPatch

    def create_next_request(self) -> SelectionRequest:
        """Return the request for the next candidate: a part of the object, or the whole again."""
        return replace(self.request, candidate_index=self.request.candidate_index + 1)

    def find_reverted_pixels(self, next_change: MaskPatch) -> MaskPatch:
        """Return the pixels that get their earlier label back when another change replaces this one.

        Args:
            next_change: The prediction for `create_next_request()`.
        """
        box = self.change.box
        was_changed = self.change.mask & (self.request.mask[box.slices] != self.request.prompt.positive)
        return MaskPatch.from_mask(was_changed & ~next_change.to_mask(box), box.left, box.top)
