"""The graph-cut backend's entry point, which chooses a pyramid level and a window for each prompt."""

from collections.abc import Sequence

import numpy as np

import resources
from segmentation.annotations.prompt import Prompt
from segmentation.base.arrays import UInt8Array
from segmentation.base.bands import Monitor
from segmentation.geometry.mask_patch import Box, MaskPatch
from segmentation.image.cielab import convert_colors_to_lab
from segmentation.image.pyramid import find_pyramid_level
from segmentation.selection.backend import SelectionRequest
from segmentation.selection.graph_cut.scale_predictor import CoarseMask, ScalePredictor
from segmentation.selection.graph_cut.selection_graph import SelectionGraph

# The maximum pixel counts of the graph of the whole image, and of the graph of a crop. The latter is
# built during a click, so it adds to the latency.
MAX_GLOBAL_PIXEL_COUNT = 300_000
MAX_CROP_PIXEL_COUNT = 80_000
# The side of a crop over that of its object. The margin provides background for the features.
CROP_CONTEXT_FACTOR = 2.5
# A click is on a small object if its color is an outlier, by this many Lab units, among the pixels
# within this radius at the global pyramid level.
SMALL_OBJECT_CONTRAST = 15
SMALL_OBJECT_RADIUS = 4


class GraphCutPredictor:
    """The `MaskPredictor` of the graph-cut backend.

    A prompt is first predicted on a downsampled copy of the whole image. If the result is small, or the
    clicked object is too small to be visible there, it is predicted again on a crop of a finer level.

    Args:
        pyramid: (h, w, 3) uint8 RGB levels from `build_pyramid`.

    Attributes:
        global_predictor: The predictor of the whole image.
    """

    def __init__(self, pyramid: Sequence[UInt8Array]) -> None:
        self._pyramid = pyramid
        self._bounds = Box.from_shape(pyramid[0].shape)
        level = find_pyramid_level(pyramid, MAX_GLOBAL_PIXEL_COUNT)
        self.global_predictor = self.create_scale_predictor(self._bounds, level)
        self._last_crop_predictor = self.global_predictor

    def predict_change(self, request: SelectionRequest) -> MaskPatch:
        """Return the full-resolution pixels that take the prompt's label.

        Args:
            request: The prompt and the current selection.
        """
        predictor, coarse_mask = self._predict_coarse_mask(request)
        return predictor.refine_mask(request, coarse_mask)

    def preview_change(self, request: SelectionRequest) -> tuple[MaskPatch, int]:
        """Return the change without refinement at finer levels, and the pyramid level of its coordinates.

        Args:
            request: The prompt and the current selection.
        """
        predictor, coarse_mask = self._predict_coarse_mask(request)
        return predictor.refine_mask(request, coarse_mask, predictor.level), predictor.level

    def _predict_coarse_mask(self, request: SelectionRequest) -> tuple[ScalePredictor, CoarseMask]:
        prompt = request.prompt
        if prompt.box:
            predictor = self._select_scale_predictor(prompt.box)
            return predictor, predictor.predict_coarse_mask(request)
        global_predictor = self.global_predictor
        global_mask = global_predictor.predict_coarse_mask(request)
        object_box = global_mask.change.box.scale_by(1 << global_predictor.level)
        if self.is_on_small_object(prompt):
            object_box = prompt.bounding_box.add_margin(SMALL_OBJECT_RADIUS << global_predictor.level)
        predictor = self._select_scale_predictor(object_box)
        if predictor is global_predictor:
            return global_predictor, global_mask
        crop_mask = predictor.predict_coarse_mask(request)
        # A mask that touches the crop's edge inside the image is truncated, so the global one is used.
        level_bounds = Box.from_shape(self._pyramid[predictor.level].shape)
        padded_box = crop_mask.change.box.add_margin(1).intersect_box(level_bounds)
        if padded_box.intersect_box(predictor.window) != padded_box:
            return global_predictor, global_mask
        return predictor, crop_mask

    def _select_scale_predictor(self, object_box: Box) -> ScalePredictor:
        """Return the finest predictor whose window contains a full-resolution box and its context."""
        margin = round(max(object_box.shape) * (CROP_CONTEXT_FACTOR - 1) / 2) + 8
        crop_box = object_box.add_margin(margin).intersect_box(self._bounds)
        finer_levels = range(self.global_predictor.level)
        level = next(
            (level for level in finer_levels if crop_box.area >> (2 * level) <= MAX_CROP_PIXEL_COUNT), None
        )
        if level is None:
            return self.global_predictor
        predictor = self._last_crop_predictor
        required_box = object_box.add_margin(margin // 2).intersect_box(self._bounds).to_cells(1 << level)
        if predictor.level != level or required_box.intersect_box(predictor.window) != required_box:
            predictor = self._last_crop_predictor = self.create_scale_predictor(crop_box, level)
        return predictor

    def create_scale_predictor(self, box: Box, level: int) -> ScalePredictor:
        """Build the superpixel graph of a part of the image.

        Args:
            box: The part, at full resolution.
            level: The pyramid level of the graph.
        """
        window = box.to_cells(1 << level)
        graph = SelectionGraph(np.ascontiguousarray(self._pyramid[level][window.slices]))
        return ScalePredictor(self._pyramid, level, window, graph, resources.load_weights("selection"))

    def is_on_small_object(self, prompt: Prompt) -> bool:
        """Return whether a prompt is a click on an object that downsampling has made nearly invisible.

        Args:
            prompt: A prompt at full resolution.
        """
        level = self.global_predictor.level
        if level == 0 or len(prompt.pixels) != 1:
            return False
        click_box = prompt.bounding_box.add_margin(1).intersect_box(self._bounds)
        click_colors = convert_colors_to_lab(self._pyramid[0][click_box.slices].reshape(-1, 3))
        surround_box = prompt.bounding_box.to_cells(1 << level).add_margin(SMALL_OBJECT_RADIUS)
        surround_box = surround_box.intersect_box(self.global_predictor.window)
        surround_colors = convert_colors_to_lab(self._pyramid[level][surround_box.slices].reshape(-1, 3))
        median_color = np.median(surround_colors, axis=0)
        deviation = np.percentile(np.linalg.norm(surround_colors - median_color, axis=1), 75)
        contrast = np.linalg.norm(np.median(click_colors, axis=0) - median_color)
        return bool(contrast > SMALL_OBJECT_CONTRAST + 5 * deviation)


class GraphCutBackend:
    """The `SelectionBackend` named "graph_cut"."""

    def prepare_image(self, pyramid: Sequence[UInt8Array], monitor: Monitor) -> GraphCutPredictor:
        """Build the superpixel graph of the whole image.

        Args:
            pyramid: (h, w, 3) uint8 RGB levels from `build_pyramid`.
            monitor: Checked once for cancellation, because the graph takes a fraction of a second.
        """
        monitor.check_cancelled()
        return GraphCutPredictor(pyramid)
