"""The masks between two keyframes: both keyframes' masks are warped by optical flow, and fused."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike

from segmentation.base.arrays import Float64Array, FloatArray, IntArray, UInt8Array
from segmentation.geometry.mask_patch import Box, MaskPatch
from segmentation.geometry.morphology import compute_iou
from segmentation.numerics.logistic import compute_logit, compute_sigmoid
from tracking.box_tracker.state import State
from tracking.mask_tracker.neural.keyframe import Keyframe
from tracking.mask_tracker.optical_flow.crop import FrameCrop
from tracking.mask_tracker.optical_flow.flow import BackwardFlow

# The warp error is the mean absolute RGB difference, in 8-bit units, over a square of this many crop pixels.
ERROR_WINDOW_SIDE = 5
# Added to the warp error before it is inverted, so that noise does not decide between two good warps.
ERROR_OFFSET = 2.0
# A pixel matches a keyframe if its warp error is below this.
MAX_MATCHING_ERROR = 28.0
# The color histograms have this many bits per channel, and count the pixels within a window of this many
# crop pixels of the keyframes' contours.
COLOR_BIT_COUNT = 4
COLOR_WINDOW_SIDE = 25
COLOR_PSEUDOCOUNT = 2.0
# The weight of the color log-likelihood ratio against the logit of the warped masks, which is taken after
# a Gaussian blur of this many crop pixels.
COLOR_WEIGHT = 0.6
MASK_BLUR_SIGMA = 1.0


class InterpolatedMask(NamedTuple):
    """The result for one frame between two keyframes.

    Attributes:
        mask: The target's pixels, trimmed to their bounding box.
        agreement: The IoU of the two warped masks, from 0 to 1.
        matched_fraction: The fraction of the mask whose color matches at least one warped keyframe. It is
            low if the target is hidden, or is not where both warps put it.
    """

    mask: MaskPatch
    agreement: float
    matched_fraction: float


class _WarpedKeyframe(NamedTuple):
    """A keyframe, warped to another frame's crop of h x w pixels. The arrays are float32."""

    layers: FloatArray  # (h, w, 4): red, green, blue and the mask's coverage.
    errors: FloatArray  # (h, w) warp error.
    mean_error: float  # Inside the mask.

    @classmethod
    def from_layers(cls, layers: ArrayLike, crop: FrameCrop) -> "_WarpedKeyframe":
        warped = np.asarray(layers, np.float32)
        differences = cv2.absdiff(cv2.cvtColor(warped, cv2.COLOR_RGBA2RGB), crop.pixels.astype(np.float32))
        errors = np.asarray(cv2.transform(differences, np.full((1, 3), 1 / 3)), np.float32)
        inside_errors = errors[warped[..., 3] > 0.5]
        mean_error = float(inside_errors.mean()) if inside_errors.size else np.inf
        return cls(warped, np.asarray(cv2.blur(errors, (ERROR_WINDOW_SIDE,) * 2), np.float32), mean_error)

    @property
    def coverage(self) -> FloatArray:
        return self.layers[..., 3]


def interpolate_masks(
    start: Keyframe, frames: Sequence[tuple[UInt8Array, State]], end: Keyframe
) -> list[InterpolatedMask]:
    """Return the target's mask in each frame between two keyframes.

    Args:
        start: A keyframe in which the target is visible.
        frames: The (H, W, 3) uint8 RGB frames strictly between the keyframes, with the box tracker's states.
        end: A later keyframe in which the target is visible.
    """
    path = _estimate_path(start, [state for _, state in frames], end)
    offsets = path.round().astype(int).tolist()
    start_box, end_box = (
        keyframe.mask.box.translate_by(-x, -y)
        for keyframe, (x, y) in [(start, offsets[0]), (end, offsets[-1])]
    )
    bounds = Box.from_shape(start.pixels.shape)
    all_pixels = [start.pixels, *(pixels for pixels, _ in frames), end.pixels]
    crops = [
        FrameCrop.from_frame(pixels, start_box.union_box(end_box).translate_by(x, y).intersect_box(bounds))
        for pixels, (x, y) in zip(all_pixels, offsets, strict=True)
    ]
    start_coverage, end_coverage = crops[0].downsample_mask(start.mask), crops[-1].downsample_mask(end.mask)
    forward = _warp_keyframe(start_coverage, crops[:-1], path[:-1])
    backward = _warp_keyframe(end_coverage, crops[:0:-1], path[:0:-1])[::-1]
    color_logits = _fit_color_logits([(crops[0], start_coverage), (crops[-1], end_coverage)])
    return [
        _fuse_warps(*warps, index / (len(crops) - 1), color_logits, crops[index], all_pixels[index])
        for index, warps in enumerate(zip(forward, backward, strict=True), start=1)
    ]


def _estimate_path(start: Keyframe, states: Sequence[State], end: Keyframe) -> Float64Array:
    """Return the (n + 2, 2) x, y of the mask's centroid in the keyframes and the n frames between them."""
    path = np.linspace(start.centroid, end.centroid, len(states) + 2)
    centers = [state.center for state in (start.state, *states, end.state) if state.center]
    if start.matches_box_tracker and end.matches_box_tracker and len(centers) == len(path):
        # The box tracker sees every frame, so it supplies the curvature, such as that of a bounce.
        path += np.array(centers) - np.linspace(centers[0], centers[-1], len(path))
    return path


def _warp_keyframe(
    coverage: FloatArray, crops: Sequence[FrameCrop], path: Float64Array
) -> list[_WarpedKeyframe]:
    """Warp the pixels and mask of `crops[0]` through each of the other crops in turn."""
    layers = np.dstack([crops[0].pixels, coverage])
    warps = []
    for (previous, crop), (dx, dy) in zip(itertools.pairwise(crops), np.diff(path, axis=0), strict=True):
        motion = np.array([[1, 0, -dx], [0, 1, -dy], [0, 0, 1]])
        flow = BackwardFlow.from_crops(previous, crop, motion)
        # On a small or untextured target the flow follows the background, and translation alone is better.
        translated = cv2.warpAffine(
            layers,
            (np.linalg.inv(previous.matrix) @ motion @ crop.matrix)[:2],
            crop.shape[::-1],
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )
        candidates = [
            _WarpedKeyframe.from_layers(warp, crop) for warp in (flow.warp_image(layers), translated)
        ]
        warps.append(min(candidates, key=lambda candidate: candidate.mean_error))
        layers = warps[-1].layers
    return warps


def _fuse_warps(
    forward: _WarpedKeyframe,
    backward: _WarpedKeyframe,
    fraction: float,
    color_logits: FloatArray,
    crop: FrameCrop,
    frame: UInt8Array,
) -> InterpolatedMask:
    """`fraction` is the frame's position between the keyframes, from 0 to 1."""
    forward_cost = fraction * np.square(forward.errors + ERROR_OFFSET)
    backward_cost = (1 - fraction) * np.square(backward.errors + ERROR_OFFSET)
    backward_weight = forward_cost / (forward_cost + backward_cost)
    coverage = forward.coverage + backward_weight * (backward.coverage - forward.coverage)
    blurred = np.asarray(cv2.GaussianBlur(coverage, (0, 0), MASK_BLUR_SIGMA), np.float32)
    logits = compute_logit(blurred, 1e-4) + COLOR_WEIGHT * color_logits.take(_quantize_colors(crop.pixels))
    is_inside = coverage > 0.5
    is_matched = is_inside & (np.minimum(forward.errors, backward.errors) < MAX_MATCHING_ERROR)
    in_forward, in_backward = forward.coverage > 0.5, backward.coverage > 0.5
    return InterpolatedMask(
        crop.upsample_mask(compute_sigmoid(logits), frame),
        compute_iou(in_forward, in_backward),
        int(np.count_nonzero(is_matched)) / max(int(np.count_nonzero(is_inside)), 1),
    )


def _fit_color_logits(samples: Sequence[tuple[FrameCrop, FloatArray]]) -> FloatArray:
    """Return the log ratio of object to background pixels near the contours, for each color bin."""
    counts = np.full((2, 1 << 3 * COLOR_BIT_COUNT), COLOR_PSEUDOCOUNT)
    for crop, coverage in samples:
        is_near_contour = np.abs(cv2.blur(coverage, (COLOR_WINDOW_SIDE,) * 2) - 0.5) < 0.48
        bins, weights = _quantize_colors(crop.pixels)[is_near_contour], coverage[is_near_contour]
        counts += [
            np.bincount(bins, side_weights, counts.shape[1]) for side_weights in (weights, 1 - weights)
        ]
    return np.asarray(np.log(counts[0] / counts[1]), np.float32)


def _quantize_colors(pixels: UInt8Array) -> IntArray:
    red, green, blue = np.moveaxis(pixels >> 8 - COLOR_BIT_COUNT, -1, 0).astype(np.uint16)
    return np.asarray((red << COLOR_BIT_COUNT | green) << COLOR_BIT_COUNT | blue)
