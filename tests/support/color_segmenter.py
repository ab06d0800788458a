"""A stand-in for the network, so that the neural mask tracker's logic is tested without the weights."""

import numpy as np

from segmentation.geometry.mask_patch import MaskPatch
from tracking.mask_tracker.neural.segmenter import CropPrediction
from tracking.mask_tracker.optical_flow.crop import FrameCrop


class ColorSegmenter:
    """Has the interface of `MemorySegmenter`, and selects the pixels of the prompt's median color."""

    def __init__(self, frame, mask, crop_box):
        self._color = np.median(frame[mask.box.slices][mask.mask], axis=0)
        self.predicted_iou = 0.95
        self.object_score = 8.0
        self.run_count = 0
        self.stored_masks = []

    def predict_mask(self, frame, crop_box):
        self.run_count += 1
        crop = FrameCrop(crop_box, frame[crop_box.slices])
        mask = MaskPatch.from_mask(np.abs(crop.pixels - self._color).max(axis=2) < 40, *crop_box[:2])
        score = self.object_score if mask.box.area else -8.0
        return CropPrediction(crop, mask, self.predicted_iou, score, np.empty(0), np.empty(0))

    def store_memory(self, prediction, mask):
        self.stored_masks.append(mask)


def replace_neural_backend(monkeypatch):
    """Make `backend="neural"` track with `ColorSegmenter`. Return the list that receives each instance."""
    segmenters = []

    def create_segmenter(*arguments, monitor):
        segmenters.append(ColorSegmenter(*arguments))
        return segmenters[-1]

    monkeypatch.setattr("tracking.mask_tracker.neural.segmenter.MemorySegmenter", create_segmenter)
    return segmenters
