"""`ScalePredictor`: coarse-to-fine prediction in one window of one pyramid level."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np

from segmentation.base.arrays import IntArray, Mask, UInt8Array
from segmentation.geometry.mask_patch import Box, MaskPatch
from segmentation.geometry.morphology import keep_overlapping_components
from segmentation.numerics.logistic import Features
from segmentation.selection.backend import SelectionRequest
from segmentation.selection.graph_cut.boundary_band import BoundaryBand, remove_coarse_features
from segmentation.selection.graph_cut.prompt_features import PromptFeatures
from segmentation.selection.graph_cut.region_labeling import RegionLabeling, label_regions
from segmentation.selection.graph_cut.selection_graph import SelectionGraph

# The maximum displacement of the contour in pixels: at the graph's level, and at each finer level.
COARSE_BAND_RADIUS = 14
FINE_BAND_RADIUS = 1


@dataclass(frozen=True)
class CoarseMask:
    """A predicted change at one pyramid level.

    Attributes:
        change: The pixels that take the prompt's label, in the coordinates of `level`.
        level: The pyramid level, which is downsampled by 2 ** level.
        labeling: The region labeling that `change` was derived from.
        band_radius: How far the contour may be from the true one, in pixels of `level`.
    """

    change: MaskPatch
    level: int
    labeling: RegionLabeling
    band_radius: int = COARSE_BAND_RADIUS


@dataclass(frozen=True)
class ScalePredictor:
    """Predicts a change on the regions of one graph, then refines its contour at each finer level.

    Attributes:
        pyramid: (h, w, 3) uint8 RGB levels of the whole image.
        level: The pyramid level of `graph`.
        window: The box of that level that `graph` covers.
        graph: The superpixels of the window.
        weights: The contents of `selection_weights.json`.
    """

    pyramid: Sequence[UInt8Array]
    level: int
    window: Box
    graph: SelectionGraph
    weights: dict[str, Any]

    def compute_prompt_features(self, request: SelectionRequest) -> PromptFeatures:
        """Express a request in terms of the graph's regions.

        Args:
            request: The prompt and the current selection, at full resolution.
        """
        prompt, *previous_prompts = (
            prompt.crop_to(self.window, 1 << self.level)
            for prompt in (request.prompt, *request.previous_prompts)
        )
        mask = downsample_mask(request.mask, self.window, self.level)
        protected_mask = None
        if request.protected_mask is not None and prompt.positive:
            protected_mask = downsample_mask(request.protected_mask, self.window, self.level)
        return PromptFeatures(self.graph, mask, protected_mask, prompt, previous_prompts)

    def predict_coarse_mask(self, request: SelectionRequest) -> CoarseMask:
        """Predict a change that consists of whole regions.

        Args:
            request: The prompt and the current selection, at full resolution.
        """
        is_changed, labeling = label_regions(self.compute_prompt_features(request), self.weights)
        change = MaskPatch.from_mask(is_changed.take(self.graph.region_map), *self.window[:2])
        return CoarseMask(change, self.level, labeling)

    def refine_mask(
        self, request: SelectionRequest, coarse_mask: CoarseMask, last_level: int = 0
    ) -> MaskPatch:
        """Refine a contour at the graph's level, and then at each finer level.

        Args:
            request: The prompt and the current selection, at full resolution.
            coarse_mask: A change at the graph's level.
            last_level: The pyramid level of the result.
        """
        refined = self._refine_level(request, coarse_mask)
        while refined.level > last_level and refined.change.box.area:
            mask = refined.change.mask
            upsampled = cv2.resize(mask.view(np.uint8), None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)
            change = MaskPatch(refined.change.box.scale_by(2), upsampled.view(bool))
            finer = CoarseMask(change, refined.level - 1, refined.labeling, FINE_BAND_RADIUS)
            refined = self._refine_level(request, finer)
        return refined.change

    def create_band(
        self, request: SelectionRequest, coarse_mask: CoarseMask, radius: int
    ) -> tuple[BoundaryBand, Features]:
        """Return the band around a change's contour, and the features of its pixels.

        Args:
            request: The prompt and the current selection, at full resolution.
            coarse_mask: A change at the graph's level or a finer one.
            radius: Half-width of the band, in pixels of `coarse_mask.level`.
        """
        level = coarse_mask.level
        level_difference = self.level - level
        image = self.pyramid[level]
        bounds = self.window.scale_by(1 << level_difference).intersect_box(Box.from_shape(image.shape))
        box = coarse_mask.change.box.add_margin(radius + 1).intersect_box(bounds)
        selection = downsample_mask(request.mask, box, level)
        has_prompt_label = selection if request.prompt.positive else ~selection
        may_change = ~has_prompt_label
        if request.protected_mask is not None and request.prompt.positive:
            may_change &= ~downsample_mask(request.protected_mask, box, level)
        if prompt_box := request.prompt.crop_to(box, 1 << level).box:
            filled_box = MaskPatch(prompt_box, np.ones(prompt_box.shape, bool))
            may_change &= filled_box.to_mask(Box.from_shape(box.shape))
        change = coarse_mask.change.to_mask(box)
        change &= may_change
        band = BoundaryBand(image, box, change, has_prompt_label, may_change, radius)
        graph_rows = ((band.rows + box.top) >> level_difference) - self.window.top
        graph_columns = ((band.columns + box.left) >> level_difference) - self.window.left
        features = band.compute_features(
            coarse_mask.labeling, graph_rows, graph_columns, *_crop_prompt_pixels(request, box, level)
        )
        return band, features

    def _refine_level(self, request: SelectionRequest, coarse_mask: CoarseMask) -> CoarseMask:
        band, features = self.create_band(request, coarse_mask, coarse_mask.band_radius)
        box = band.box
        if coarse_mask.level < self.level:
            features = remove_coarse_features(features)
        change = band.cut_pixels(
            self.weights["pixels"], features, *_crop_prompt_pixels(request, box, coarse_mask.level)
        )
        if coarse_mask.level == self.level:
            # The wide band can add isolated components of similar color.
            change = keep_overlapping_components(change, coarse_mask.change.to_mask(box))
        return replace(coarse_mask, change=MaskPatch.from_mask(change, box.left, box.top))


def _crop_prompt_pixels(request: SelectionRequest, box: Box, level: int) -> tuple[IntArray, IntArray]:
    """Return the x, y in `box` of the prompt's pixels, and of the pixels of opposite prompts."""
    prompt_pixels, *opposite_pixels = (
        prompt.crop_to(box, 1 << level).pixels for prompt in (request.prompt, *request.opposite_prompts)
    )
    return prompt_pixels, np.concatenate([prompt_pixels[:0], *opposite_pixels])


def downsample_mask(mask: Mask, box: Box, level: int) -> Mask:
    """Sample a mask at the pixel centers of a box of a pyramid level.

    Args:
        mask: (H, W) bool, at full resolution.
        box: The part of the level to sample.
        level: The pyramid level.
    """
    if level == 0:
        return mask[box.slices]
    rows, columns = (
        np.minimum((np.arange(span.start, span.stop) << level) + (1 << (level - 1)), length - 1)
        for span, length in zip(box.slices, mask.shape, strict=True)
    )
    return np.asarray(mask[rows].take(columns, axis=1))
