"""`MemorySegmenter`: SAM 2's tracking step on a crop, with a bounded memory of one object."""

from collections import deque
from dataclasses import dataclass

import cv2
import numpy as np

from segmentation.base.arrays import FloatArray, Mask, UInt8Array
from segmentation.base.bands import Monitor
from segmentation.geometry.mask_patch import Box, MaskPatch
from segmentation.network.image_encoder import ImageEncoder
from segmentation.network.loading import load_component
from segmentation.network.mask_decoder import MaskDecoder, PointLabel
from segmentation.numerics.logistic import compute_sigmoid
from tracking.mask_tracker.neural.memory_attention import MAX_POINTER_COUNT, MemoryAttention
from tracking.mask_tracker.neural.memory_encoder import MemoryEncoder
from tracking.mask_tracker.optical_flow.crop import FrameCrop

# Every crop is resized to this square. At 320, a run is a quarter faster and loses 0.02 IoU.
INPUT_SIDE = 384
# The number of memories besides that of the prompted frame.
RECENT_MEMORY_COUNT = 2
# Added to the mask logits. At this input size, thin parts fall just short of 0.
LOGIT_BIAS = 0.3
# SAM 2 tracks with one point that carries no information.
TRACKING_POINTS, TRACKING_LABELS = [(0, 0)], [PointLabel.PADDING]


@dataclass(frozen=True)
class CropPrediction:
    """The network's output for one crop.

    Attributes:
        crop: The network's input.
        mask: The object's pixels in the frame, trimmed to their bounding box, whatever `object_score` is.
        predicted_iou: The network's estimate of the mask's IoU, from 0 to 1.
        object_score: The logit of the object being visible in the crop.
        features: (h, w, 256) float32 image features, from which a memory is encoded.
        mask_token: (256,) float32 output token, from which an object pointer is computed.
    """

    crop: FrameCrop
    mask: MaskPatch
    predicted_iou: float
    object_score: float
    features: FloatArray
    mask_token: FloatArray


class MemorySegmenter:
    """Segments one object in crops of any frame, by attention to its masks in other frames.

    Args:
        frame: (H, W, 3) uint8 RGB prompted frame, whose memory is never discarded.
        mask: The object's pixels in `frame`.
        crop_box: A part of `frame` that contains the mask.
        monitor: Can cancel each run of the network.

    Raises:
        ModelUnavailableError: The model is not installed or is damaged.
    """

    def __init__(self, frame: UInt8Array, mask: MaskPatch, crop_box: Box, monitor: Monitor) -> None:
        self._monitor = monitor
        self._image_encoder = load_component(ImageEncoder)
        self._mask_decoder = load_component(MaskDecoder)
        self._memory_attention = load_component(MemoryAttention)
        self._memory_encoder = load_component(MemoryEncoder)
        crop = _resample_crop(frame, crop_box)
        embedding = self._image_encoder.encode_image(crop.pixels, monitor)
        crop_mask = _resample_mask(mask, crop)
        candidates = self._mask_decoder.decode_masks(
            embedding,
            TRACKING_POINTS,
            TRACKING_LABELS,
            mask_logits=self._memory_encoder.create_mask_prompt(crop_mask),
            conditioned_features=embedding.features,
        )
        self._prompt_memory = self._memory_encoder.encode_memory(embedding.features, crop_mask)
        mask_token = candidates.mask_tokens[candidates.find_best_index()]
        self._prompt_pointer = self._memory_encoder.project_pointer(mask_token, candidates.object_score)
        self._recent_memories: deque[FloatArray] = deque(maxlen=RECENT_MEMORY_COUNT)
        self._recent_pointers: deque[FloatArray] = deque(maxlen=MAX_POINTER_COUNT - 1)

    def predict_mask(self, frame: UInt8Array, crop_box: Box) -> CropPrediction:
        """Segment the object in a part of a frame. The memory does not change.

        Args:
            frame: (H, W, 3) uint8 RGB.
            crop_box: The part to search, inside the frame.
        """
        crop = _resample_crop(frame, crop_box)
        embedding = self._image_encoder.encode_image(crop.pixels, self._monitor)
        conditioned_features = self._memory_attention.condition_features(
            embedding.features,
            [self._prompt_memory, *self._recent_memories],
            [self._prompt_pointer, *self._recent_pointers],
        )
        candidates = self._mask_decoder.decode_masks(
            embedding, TRACKING_POINTS, TRACKING_LABELS, conditioned_features=conditioned_features
        )
        index = candidates.find_best_index()
        logits = cv2.resize(candidates.logits[index], crop.shape[::-1], interpolation=cv2.INTER_CUBIC)
        return CropPrediction(
            crop,
            crop.upsample_mask(compute_sigmoid(np.asarray(logits, np.float32) + LOGIT_BIAS), frame),
            float(candidates.iou_scores[index]),
            candidates.object_score,
            embedding.features,
            candidates.mask_tokens[index],
        )

    def store_memory(self, prediction: CropPrediction, mask: MaskPatch) -> None:
        """Add a frame to the memory, in place of the oldest one.

        Args:
            prediction: A result of `predict_mask` in which the object is visible.
            mask: The object's final pixels in that frame.
        """
        crop_mask = _resample_mask(mask, prediction.crop)
        self._recent_memories.append(self._memory_encoder.encode_memory(prediction.features, crop_mask))
        pointer = self._memory_encoder.project_pointer(prediction.mask_token, prediction.object_score)
        self._recent_pointers.append(pointer)


def _resample_crop(frame: UInt8Array, box: Box) -> FrameCrop:
    interpolation = cv2.INTER_AREA if min(box.shape) > INPUT_SIDE else cv2.INTER_CUBIC
    pixels = cv2.resize(frame[box.slices], (INPUT_SIDE, INPUT_SIDE), interpolation=interpolation)
    return FrameCrop(box, np.asarray(pixels, np.uint8))


def _resample_mask(mask: MaskPatch, crop: FrameCrop) -> Mask:
    coverage = crop.downsample_mask(mask)
    # The threshold is relative so that a line thinner than a crop pixel does not vanish.
    return np.asarray(coverage > coverage.max() / 2)
