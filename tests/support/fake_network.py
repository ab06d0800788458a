"""A stand-in for the network, so that the neural backend's logic is tested offline."""

import threading

import cv2
import numpy as np

from segmentation.base.bands import NULL_MONITOR
from segmentation.network.image_encoder import ImageEmbedding
from segmentation.network.mask_decoder import MaskCandidates, PointLabel

COLOR_TOLERANCE = 50


class FakeNetwork:
    """An `ImageEncoder` and a `MaskDecoder` that select by color.

    The whole object is everything that differs from the top-left pixel, and a part is one color.

    Attributes:
        encoded_images: The inputs whose encoding has finished.
        may_encode: Encoding blocks until this event is set, or until it is cancelled.
        ignores_prompts: Whether every mask is empty.
    """

    def __init__(self):
        self.encoded_images = []
        self.may_encode = threading.Event()
        self.may_encode.set()
        self.ignores_prompts = False

    def encode_image(self, image, monitor=NULL_MONITOR):
        while not self.may_encode.wait(0.005):
            monitor.check_cancelled()
        self.encoded_images.append(image)
        colors = cv2.resize(image, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA).astype(np.float32)
        return ImageEmbedding(colors[::4, ::4], colors, colors)

    def decode_masks(self, embedding, points, labels, mask_logits=None):
        colors = embedding.stride_4_features
        is_foreground = np.linalg.norm(colors - colors[0, 0], axis=2) > COLOR_TOLERANCE
        part = np.zeros_like(is_foreground) if mask_logits is None else mask_logits > 0
        for (x, y), label in zip((points * colors.shape[1::-1]).astype(int), labels, strict=True):
            if label in (PointLabel.POSITIVE, PointLabel.NEGATIVE):
                part[np.linalg.norm(colors - colors[y, x], axis=2) < COLOR_TOLERANCE] = label
            else:
                part = is_foreground
        masks = np.array([part, is_foreground, part, part]) & (not self.ignores_prompts)
        logits = np.where(masks, np.float32(6), np.float32(-6))
        return MaskCandidates(logits, np.array([0.9, 0.8, 0.85, 0.85]), np.zeros((4, 256)), 10.0)
