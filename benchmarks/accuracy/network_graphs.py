"""The ONNX graphs against transformers' `Sam2Model`. Exits with status 1 if they disagree."""

import argparse
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from skimage import data

from benchmarks.support.common import print_table
from benchmarks.support.sam_peer import SamPeer
from segmentation.network.image_encoder import ImageEmbedding, ImageEncoder
from segmentation.network.mask_decoder import MaskDecoder
from segmentation.network.model_file import find_verified_model
from segmentation.network.weights import WeightsFile

INPUT_SHAPES = (1024, 1024), (512, 768), (384, 384)
# Points as fractions of the image size, their labels, and whether the previous logits are passed.
PROMPTS = (
    ([(0.48, 0.25)], [1], False),
    ([(0.48, 0.25), (0.5, 0.6), (0.2, 0.6)], [1, 1, 0], True),
    ([(0.27, 0.04), (0.69, 0.77)], [2, 3], False),
)
# The IoU includes the uncertain masks of parts, which small changes of the features move a lot.
MAX_FLOAT_ERROR, MIN_QUANTIZED_IOU = 1e-3, 0.9


def _iterate_comparisons(
    peer: SamPeer, decoder: MaskDecoder, embedding: ImageEmbedding
) -> Iterator[tuple[float, float]]:
    """Yield the largest error of all outputs, and the IoU of the masks, for each prompt and output mode."""
    logits = None
    for points, labels, uses_logits in PROMPTS:
        mask_logits = logits[0] if uses_logits else None
        candidates = decoder.decode_masks(embedding, points, labels, mask_logits=mask_logits)
        for indices in [1, 2, 3], [candidates.find_stable_index()]:
            expected = peer.call_method("decode_masks", points, labels, mask_logits, len(indices) > 1)[0]
            actual = candidates.logits[indices], candidates.iou_scores[indices], candidates.object_score
            error = max(np.abs(np.subtract(*pair)).max() for pair in zip(actual, expected, strict=True))
            logits = expected[0]
            mask, expected_mask = actual[0] > 0, logits > 0
            yield error, (mask & expected_mask).sum() / (mask | expected_mask).sum()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", type=Path, help="a Python interpreter that has torch and transformers")
    interpreter, weights_path = parser.parse_args().peer, find_verified_model()
    weights = WeightsFile(weights_path)
    encoders = ImageEncoder(weights, quantize=False), ImageEncoder(weights, quantize=True)
    decoder, rows = MaskDecoder(weights), []
    with SamPeer(interpreter, weights_path) as peer:
        for height, width in INPUT_SHAPES:
            image = cv2.resize(data.coffee(), (width, height))
            peer.call_method("encode_image", image, (height, width))
            float_results, quantized_results = (
                np.array(list(_iterate_comparisons(peer, decoder, encoder.encode_image(image))))
                for encoder in encoders
            )
            rows.append((f"{width} x {height}", float_results[:, 0].max(), quantized_results[:, 1].mean()))
    print_table(
        ["Input", "float32: largest error", "int8: mean mask IoU"],
        [(name, f"{error:.0e}", f"{iou:.3f}") for name, error, iou in rows],
    )
    if any(error > MAX_FLOAT_ERROR or iou < MIN_QUANTIZED_IOU for _, error, iou in rows):
        raise SystemExit("the graphs disagree with transformers")


if __name__ == "__main__":
    main()
