"""`NeuralPredictor`: chooses the view and the mask for each prompt, and refines its contour."""

from collections.abc import Sequence

import numpy as np

from segmentation.base.arrays import Mask, UInt8Array
from segmentation.base.bands import Monitor
from segmentation.geometry.mask_patch import Box, MaskPatch
from segmentation.geometry.morphology import compute_iou, keep_overlapping_components
from segmentation.selection.backend import SelectionRequest
from segmentation.selection.graph_cut.predictor import GraphCutPredictor
from segmentation.selection.neural.encoded_view import CandidateChange, EncodedView

# The area of the network's input: for the whole image, and for a crop, which a click has to wait for.
GLOBAL_INPUT_PIXEL_COUNT = 896 * 608
CROP_INPUT_PIXEL_COUNT = 512 * 512
# An object is predicted again on a crop if its box covers less than this fraction of the image.
MAX_ZOOMED_AREA_FRACTION = 0.1
# The margin on each side of the object, as a fraction of its longer side.
CROP_MARGIN_FRACTION = 0.15
# A smaller crop would show the network neither context nor further detail.
MIN_CROP_SIDE = 96
MAX_CROP_GRAPH_PIXEL_COUNT = 150_000
# A crop's mask must overlap the global one this much. Otherwise it shows a different object.
MIN_CROP_AGREEMENT = 0.3


class NeuralPredictor:
    """The `MaskPredictor` of the neural backend.

    The network predicts on a downsampled copy of the whole image, and again on a crop if the object is
    small. The graph-cut backend refines the contour, and answers the prompts that the network ignores.

    Args:
        pyramid: (h, w, 3) uint8 RGB levels from `build_pyramid`.
        monitor: Can cancel the encoding.
    """

    def __init__(self, pyramid: Sequence[UInt8Array], monitor: Monitor) -> None:
        self._bounds = Box.from_shape(pyramid[0].shape)
        self._graph_cut = GraphCutPredictor(pyramid)
        self._global_view = EncodedView(self._graph_cut.global_predictor, GLOBAL_INPUT_PIXEL_COUNT, monitor)
        self._last_crop_view: EncodedView | None = None

    def predict_change(self, request: SelectionRequest) -> MaskPatch:
        """Return the full-resolution pixels that take the prompt's label.

        Args:
            request: The prompt and the current selection.
        """
        prediction = self._predict_without_encoding(request)
        if prediction is None:
            return self._graph_cut.predict_change(request)
        view, candidate = prediction
        if view is self._global_view:
            view, candidate = self._predict_in_crop(request, candidate) or prediction
        return view.scale_predictor.refine_mask(request, view.to_coarse_mask(candidate))

    def preview_change(self, request: SelectionRequest) -> tuple[MaskPatch, int]:
        """Return the change without a new crop or finer levels, and the pyramid level of its coordinates.

        Args:
            request: The prompt and the current selection.
        """
        prediction = self._predict_without_encoding(request)
        if prediction is None:
            return self._graph_cut.preview_change(request)
        view, candidate = prediction
        level = view.scale_predictor.level
        return view.scale_predictor.refine_mask(request, view.to_coarse_mask(candidate), level), level

    def _predict_without_encoding(
        self, request: SelectionRequest
    ) -> tuple[EncodedView, CandidateChange] | None:
        """Return a prediction in a view that exists already, or None if the graph cut should answer."""
        view = self._last_crop_view
        if view and self._is_correction_in(view, request):
            candidate = _select_candidate(view, request)
            if candidate and not self._is_truncated(view, candidate.change):
                return view, candidate
        if request.candidate_index == 0 and self._graph_cut.is_on_small_object(request.prompt):
            return None
        candidate = _select_candidate(self._global_view, request)
        return (self._global_view, candidate) if candidate else None

    def _is_correction_in(self, view: EncodedView, request: SelectionRequest) -> bool:
        """Return whether a prompt is a click or stroke near an object that the view shows whole."""
        if request.prompt.box or view.box.union_box(request.prompt.bounding_box) != view.box:
            return False
        selection = view.sample_mask(request.mask)
        return bool(selection.any()) and not self._is_truncated(view, selection)

    def _is_truncated(self, view: EncodedView, mask: Mask) -> bool:
        """Return whether a mask in a view's window touches an edge of the view that is inside the image."""
        box = view.to_image_box(mask).add_margin(1).intersect_box(self._bounds)
        return view.box.union_box(box) != view.box

    def _predict_in_crop(
        self, request: SelectionRequest, coarse_candidate: CandidateChange
    ) -> tuple[EncodedView, CandidateChange] | None:
        """Return the crop's mask that best matches a global one, or None if a crop does not help."""
        if self._bounds.area <= GLOBAL_INPUT_PIXEL_COUNT:  # The network has seen every pixel.
            return None
        object_box = self._find_object_box(request, coarse_candidate)
        if object_box.area >= MAX_ZOOMED_AREA_FRACTION * self._bounds.area:
            return None
        view = self._get_crop_view(request, coarse_candidate, object_box)
        window = view.scale_predictor.window
        shift = self._global_view.scale_predictor.level - view.scale_predictor.level
        rows, columns = (np.arange(span.start, span.stop) >> shift for span in window.slices)
        expected = coarse_candidate.change[np.ix_(rows, columns)]
        # With a click alone, the network tends to select a part of an object that fills its view.
        candidates = view.predict_candidates(request, object_box if request.prompt.positive else None)
        scored = [(compute_iou(candidate.change, expected), candidate) for candidate in candidates]
        iou, candidate = max(scored, key=lambda pair: pair[0], default=(0, None))
        return (view, candidate) if candidate and iou >= MIN_CROP_AGREEMENT else None

    def _get_crop_view(
        self, request: SelectionRequest, coarse_candidate: CandidateChange, object_box: Box
    ) -> EncodedView:
        """Return the last crop if it fits the object. Otherwise report the coarse change and encode one."""
        side = max(object_box.shape)
        margin = max(round(CROP_MARGIN_FRACTION * side), (MIN_CROP_SIDE - side) // 2)
        box = object_box.add_margin(margin).intersect_box(self._bounds)
        view = self._last_crop_view
        if view and view.box.union_box(box) == view.box and view.box.area <= 2 * box.area:
            return view
        global_level = self._global_view.scale_predictor.level
        if request.on_provisional_change:
            request.on_provisional_change(MaskPatch.from_mask(coarse_candidate.change), global_level)
        levels = (
            level for level in range(global_level) if box.area >> 2 * level <= MAX_CROP_GRAPH_PIXEL_COUNT
        )
        scale_predictor = self._graph_cut.create_scale_predictor(box, next(levels, global_level))
        view = self._last_crop_view = EncodedView(scale_predictor, CROP_INPUT_PIXEL_COUNT, request.monitor)
        return view

    def _find_object_box(self, request: SelectionRequest, global_candidate: CandidateChange) -> Box:
        """Return the extent of a change together with the selected components that it touches."""
        view, change = self._global_view, global_candidate.change
        object_mask = keep_overlapping_components(change | view.sample_mask(request.mask), change)
        return view.to_image_box(object_mask).union_box(request.prompt.bounding_box)


def _select_candidate(view: EncodedView, request: SelectionRequest) -> CandidateChange | None:
    """Return the requested candidate. None is the graph cut's, which is first if none is plausible."""
    candidates = view.predict_candidates(request)
    choices: list[CandidateChange | None] = list(candidates)
    if not (candidates and candidates[0].is_plausible):
        choices.insert(0, None)
    return choices[request.candidate_index % len(choices)]
