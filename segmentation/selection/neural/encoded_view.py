"""`EncodedView`: the network's prediction in one part of the image, as a change of the selection."""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np

from segmentation.base.arrays import FloatArray, Mask, UInt8Array
from segmentation.base.bands import Monitor
from segmentation.geometry.mask_patch import Box, MaskPatch
from segmentation.geometry.morphology import compute_iou, keep_overlapping_components
from segmentation.network.image_encoder import INPUT_SIDE_MULTIPLE, ImageEncoder
from segmentation.network.loading import load_component
from segmentation.network.mask_decoder import MaskCandidates, MaskDecoder
from segmentation.selection.backend import SelectionRequest
from segmentation.selection.graph_cut.region_labeling import RegionLabeling
from segmentation.selection.graph_cut.scale_predictor import (
    CoarseMask,
    ScalePredictor,
    downsample_mask,
)
from segmentation.selection.neural.prompt_points import compute_prompt_points

# A longer view is squeezed, so that its shorter side keeps enough cells.
MAX_ASPECT_RATIO = 3.0
# The network's contour is close to the true one, so the pixel graph cut moves it by few pixels.
BAND_RADIUS = 3
MAX_REGION_LOGIT = 4.0
# The magnitude of the logits that pass the current selection to the network.
SELECTION_LOGIT = 4.0
# Added to the object's logits. Their coarse grid and the graph cut both erode thin parts.
OBJECT_LOGIT_BIAS = 1.0
# Of the three alternatives, this mask is usually the whole object. At input sizes under 1024 pixels the
# predicted IoU favours parts.
WHOLE_OBJECT_INDEX, PART_INDICES = 1, (2, 3)
# A part is taken instead if the network is this sure of it and this unsure of the whole.
CONFIDENT_IOU, DOUBTFUL_IOU = 0.9, 0.6
# Users click well inside an error. A correction is implausible if the prompt's distance from its edge is
# under this fraction of the largest such distance, as when a click on a sliver would flip a whole limb.
MIN_RELATIVE_DEPTH = 0.4
# Candidates that overlap more than this count as one.
DUPLICATE_IOU = 0.9


@dataclass(frozen=True)
class CandidateChange:
    """One of the network's masks, in the (h, w) window of a view's graph.

    Attributes:
        logits: (h, w) float32 logit of having the prompt's label.
        change: (h, w) bool pixels that take the prompt's label. They are connected to the prompt.
        is_plausible: Whether the prompt is deep enough inside the change to have meant it.
    """

    logits: FloatArray
    change: Mask
    is_plausible: bool


class EncodedView:
    """The image embedding and the superpixel graph of the whole image or of a crop.

    Args:
        scale_predictor: The graph of the view. Its window is what is encoded.
        input_pixel_count: The approximate area of the network's input.
        monitor: Can cancel the encoding.

    Attributes:
        scale_predictor: As given.
        box: The view at full resolution.
    """

    def __init__(self, scale_predictor: ScalePredictor, input_pixel_count: int, monitor: Monitor) -> None:
        self.scale_predictor = scale_predictor
        self._window, self._level = scale_predictor.window, scale_predictor.level
        self.box = self._window.scale_by(1 << self._level)
        self._decoder = load_component(MaskDecoder)
        image = self._resize_to_input(input_pixel_count)
        self._embedding = load_component(ImageEncoder).encode_image(image, monitor)

    def predict_candidates(
        self, request: SelectionRequest, object_box: Box | None = None
    ) -> list[CandidateChange]:
        """Return the distinct changes that obey the prompt, the most likely first. There may be none.

        Args:
            request: The prompt and the current selection, at full resolution.
            object_box: The object's extent at full resolution, if a coarser view has found it.
        """
        selection = self.sample_mask(request.mask)
        is_new_object = request.prompt.box is not None or not selection.any()
        context = replace(request, previous_prompts=()) if is_new_object else request
        points, labels = compute_prompt_points(context, self.box, object_box)
        mask_logits = None if is_new_object else self._to_mask_logits(selection)
        masks = self._decoder.decode_masks(self._embedding, points, labels, mask_logits=mask_logits)
        label_logits = (masks.logits + OBJECT_LOGIT_BIAS) * (1 if request.prompt.positive else -1)
        may_change, marker = self._compute_constraints(request, selection)
        candidates: list[CandidateChange] = []
        for index in _rank_masks(masks, is_ambiguous=is_new_object and len(labels) == 1):
            logits = np.asarray(cv2.resize(label_logits[index], selection.shape[::-1]), np.float32)
            change = keep_overlapping_components((logits > 0) & may_change, marker)
            is_duplicate = any(compute_iou(change, other.change) >= DUPLICATE_IOU for other in candidates)
            if change.any() and not is_duplicate:
                is_plausible = is_new_object or _compute_relative_depth(change, marker) >= MIN_RELATIVE_DEPTH
                candidates.append(CandidateChange(logits, change, is_plausible))
        return sorted(candidates, key=lambda candidate: not candidate.is_plausible)

    def to_coarse_mask(self, candidate: CandidateChange) -> CoarseMask:
        """Return a candidate as the input of the pixel graph cut, with each region's mean logit.

        Args:
            candidate: A result of `predict_candidates`.
        """
        graph = self.scale_predictor.graph
        logits = candidate.logits.clip(-MAX_REGION_LOGIT, MAX_REGION_LOGIT)
        sums = np.bincount(graph.region_map.ravel(), logits.ravel())
        means = np.divide(sums, graph.pixel_counts, dtype=np.float32)
        change = MaskPatch.from_mask(candidate.change, *self._window[:2])
        return CoarseMask(change, self._level, RegionLabeling(graph, means > 0, means), BAND_RADIUS)

    def sample_mask(self, mask: Mask) -> Mask:
        """Return a mask in the (h, w) window of the view's graph.

        Args:
            mask: (H, W) bool, at full resolution.
        """
        return downsample_mask(mask, self._window, self._level)

    def to_image_box(self, mask: Mask) -> Box:
        """Return the full-resolution bounding box of a mask.

        Args:
            mask: (h, w) bool, in the window of the view's graph.
        """
        return Box.from_mask(mask).translate_by(*self._window[:2]).scale_by(1 << self._level)

    def _compute_constraints(self, request: SelectionRequest, selection: Mask) -> tuple[Mask, Mask]:
        """Return the pixels that may change, and those that a change must be connected to."""
        prompt = request.prompt.crop_to(self._window, 1 << self._level)
        may_change = selection != prompt.positive
        if prompt.positive and request.protected_mask is not None:
            may_change &= ~self.sample_mask(request.protected_mask)
        marker = np.zeros_like(may_change)
        marker[prompt.pixels[:, 1], prompt.pixels[:, 0]] = True
        if prompt.box:
            marker[prompt.box.slices] = True
            may_change &= marker
        return may_change, marker

    def _to_mask_logits(self, selection: Mask) -> FloatArray:
        height, width = self._embedding.features.shape[:2]
        coverage = cv2.resize(
            selection.astype(np.float32), (4 * width, 4 * height), interpolation=cv2.INTER_AREA
        )
        return np.asarray(SELECTION_LOGIT * (2 * coverage - 1), np.float32)

    def _resize_to_input(self, pixel_count: int) -> UInt8Array:
        """Resize the view from the smallest pyramid level that has enough detail."""
        aspect_ratio = np.clip(self.box.shape[1] / self.box.shape[0], 1 / MAX_ASPECT_RATIO, MAX_ASPECT_RATIO)
        width, height = (
            INPUT_SIDE_MULTIPLE * round(math.sqrt(pixel_count * ratio) / INPUT_SIDE_MULTIPLE)
            for ratio in (aspect_ratio, 1 / aspect_ratio)
        )
        level = self._level
        while level > 0 and self.box.area >> 2 * level < width * height:
            level -= 1
        box = self.box.to_cells(1 << level)
        crop = self.scale_predictor.pyramid[level][box.slices]
        # The window's last cell can extend past the image.
        padding = np.subtract(box.shape, crop.shape[:2])
        crop = np.pad(crop, [(0, padding[0]), (0, padding[1]), (0, 0)], "edge")
        interpolation = cv2.INTER_AREA if box.area > width * height else cv2.INTER_CUBIC
        return np.asarray(cv2.resize(crop, (width, height), interpolation=interpolation), np.uint8)


def _rank_masks(masks: MaskCandidates, is_ambiguous: bool) -> list[int]:
    """Return indices of the masks, the most likely first."""
    scores = masks.iou_scores
    if not is_ambiguous:
        # An unstable mask 0 gives way to the best alternative, as in SAM, but not to one with a lower score.
        first_index = max(0, masks.find_stable_index(), key=lambda index: scores[index])
        return list(dict.fromkeys([first_index, *np.argsort(-scores).tolist()]))
    parts = sorted(PART_INDICES, key=lambda index: -np.count_nonzero(masks.logits[index] > 0))
    is_whole_doubtful = scores[WHOLE_OBJECT_INDEX] < DOUBTFUL_IOU
    preferred = [index for index in parts if is_whole_doubtful and scores[index] >= CONFIDENT_IOU]
    return list(dict.fromkeys([*preferred, WHOLE_OBJECT_INDEX, *parts]))


def _compute_relative_depth(change: Mask, marker: Mask) -> float:
    """Return the largest distance of a marked pixel from the edge of `change`, over that of any pixel."""
    box = Box.from_mask(change)
    padded = np.pad(change[box.slices], 1).view(np.uint8)
    depths = cv2.distanceTransform(padded, cv2.DIST_L2, cv2.DIST_MASK_3)[1:-1, 1:-1]
    return float(depths[marker[box.slices]].max() / depths.max())
