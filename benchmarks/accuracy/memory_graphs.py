"""The video graphs against transformers' `Sam2VideoModel`. Exits with status 1 if they disagree."""

import argparse
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from skimage import data

from benchmarks.support.common import print_table
from benchmarks.support.sam_peer import SamPeer
from segmentation.geometry.morphology import compute_iou
from segmentation.network.image_encoder import ImageEncoder
from segmentation.network.mask_decoder import MaskDecoder
from segmentation.network.model_file import find_verified_model
from segmentation.network.weights import Weights, WeightsFile
from tracking.mask_tracker.neural.memory_attention import MemoryAttention
from tracking.mask_tracker.neural.memory_encoder import MemoryEncoder
from tracking.mask_tracker.neural.segmenter import (
    INPUT_SIDE,
    RECENT_MEMORY_COUNT,
    TRACKING_LABELS,
    TRACKING_POINTS,
)

FRAME_COUNT = RECENT_MEMORY_COUNT + 2
OUTPUT_NAMES = "logits", "object score", "pointer", "memory"
MAX_FLOAT_ERROR, MIN_QUANTIZED_IOU = 1e-3, 0.95

# A frame and the mask that is stored for it. Both implementations store the same masks.
Clip = list[tuple[np.ndarray, np.ndarray]]
# The values of `OUTPUT_NAMES` in one tracked frame.
Outputs = tuple[np.ndarray, float, np.ndarray, np.ndarray]


def _create_clip() -> Clip:
    """Return a cup that turns and moves."""
    size = INPUT_SIDE, INPUT_SIDE
    image = cv2.resize(data.coffee(), size)
    mask = cv2.ellipse(np.zeros(size, np.uint8), ((186, 140), (152, 250), 0), 1, -1)
    transforms = [cv2.getRotationMatrix2D((100, 300), -4 * index, 1) for index in range(FRAME_COUNT)]
    return [
        (cv2.warpAffine(image, matrix, size), cv2.warpAffine(mask, matrix, size) > 0) for matrix in transforms
    ]


def _track_with_peer(peer: SamPeer, clip: Clip) -> Iterator[Outputs]:
    peer.call_method("start_track", *clip[0], (INPUT_SIDE, INPUT_SIDE))
    peer.call_method("replace_memory", 0, clip[0][1])
    for index, (frame, mask) in enumerate(clip[1:], start=1):
        yield (
            *peer.call_method("track_frame", index, frame)[0],
            peer.call_method("replace_memory", index, mask)[0],
        )


def _track_with_graphs(weights: Weights, clip: Clip, quantize: bool) -> Iterator[Outputs]:
    image_encoder, attention, memory_encoder = (
        component(weights, quantize=quantize) for component in (ImageEncoder, MemoryAttention, MemoryEncoder)
    )
    decoder, memories, pointers = MaskDecoder(weights), [], []
    for frame, mask in clip:
        embedding = image_encoder.encode_image(frame)
        features, prompt = embedding.features, memory_encoder.create_mask_prompt(mask)
        if memories:
            features, prompt = attention.condition_features(features, memories, pointers), None
        candidates = decoder.decode_masks(
            embedding, TRACKING_POINTS, TRACKING_LABELS, mask_logits=prompt, conditioned_features=features
        )
        index = candidates.find_best_index()
        pointers.append(
            memory_encoder.project_pointer(candidates.mask_tokens[index], candidates.object_score)
        )
        memories.append(memory_encoder.encode_memory(embedding.features, mask))
        if prompt is None:
            yield candidates.logits[index], candidates.object_score, pointers[-1], memories[-1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", type=Path, help="a Python interpreter that has torch and transformers")
    interpreter, weights_path, clip = parser.parse_args().peer, find_verified_model(), _create_clip()
    with SamPeer(interpreter, weights_path, video=True) as peer:
        expected = list(_track_with_peer(peer, clip))
    float_outputs, quantized_outputs = (
        list(_track_with_graphs(WeightsFile(weights_path), clip, quantize)) for quantize in (False, True)
    )
    errors = np.array(
        [
            [np.abs(np.subtract(*pair)).max() for pair in zip(*outputs, strict=True)]
            for outputs in zip(float_outputs, expected, strict=True)
        ]
    )
    ious = [
        compute_iou(ours[0] > 0, theirs[0] > 0)
        for ours, theirs in zip(quantized_outputs, expected, strict=True)
    ]
    print_table(
        ["Memories", *(f"float32 error: {name}" for name in OUTPUT_NAMES), "int8: mask IoU"],
        [
            (index + 1, *(f"{error:.0e}" for error in errors[index]), f"{iou:.3f}")
            for index, iou in enumerate(ious)
        ],
    )
    if errors.max() > MAX_FLOAT_ERROR or min(ious) < MIN_QUANTIZED_IOU:
        raise SystemExit("the graphs disagree with transformers")


if __name__ == "__main__":
    main()
