"""Clips with ground-truth masks, and the scoring of a mask tracker on them."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from benchmarks.support.common import print_table
from segmentation import read_image, read_labels
from tests.support.synthetic_images import compute_iou
from tracking import open_video

STATIC_CLIP_FRAME_COUNT = 40


@dataclass(frozen=True)
class AnnotatedClip:
    """A video of one object.

    Attributes:
        name: The clip's name in tables.
        frames: (H, W, 3) uint8 RGB frames.
        masks: The (H, W) bool ground truth of each frame.
    """

    name: str
    frames: list[np.ndarray]
    masks: list[np.ndarray]

    def reverse_time(self) -> "AnnotatedClip":
        """Return the clip backwards, from the last frame in which the object is clearly visible."""
        start = max(index for index, mask in enumerate(self.masks) if mask.mean() > 0.003)
        return AnnotatedClip(self.name, self.frames[start::-1], self.masks[start::-1])


# Returns the mask of every frame but the first.
MaskPropagator = Callable[[AnnotatedClip], list[np.ndarray]]


def read_clips(data_directory: Path) -> list[AnnotatedClip]:
    """Read the `video-masks` data set.

    Args:
        data_directory: The parent of all data sets.
    """
    return [
        AnnotatedClip(
            directory.name,
            list(open_video(directory / "video.mp4")),
            [read_labels(path) > 0 for path in sorted(directory.glob("masks/*"))],
        )
        for directory in sorted((data_directory / "video-masks").iterdir())
    ]


def create_static_clips(data_directory: Path, step: int, start: int = 0) -> list[AnnotatedClip]:
    """Create clips of static objects under a translating camera with noise. In DAVIS, every object moves.

    Args:
        data_directory: The parent of all data sets.
        step: Every `step`-th image of the `objects` data set is used.
        start: The index of the first image, and the seed of the noise.
    """
    rng = np.random.default_rng(start)
    transforms = [
        np.array([[1, 0, 0.6 * index], [0, 1, 0.3 * index]]) for index in range(STATIC_CLIP_FRAME_COUNT)
    ]
    clips = []
    for path in sorted((data_directory / "objects").glob("*.mask.png"))[start::step]:
        image = read_image(str(path).replace(".mask.png", ".jpg"))
        mask = np.uint8(read_labels(path) == 255)
        frames = []
        masks = []
        for transform in transforms:
            frame = cv2.warpAffine(image, transform, mask.shape[::-1], borderMode=cv2.BORDER_REFLECT)
            frames.append(np.clip(frame + rng.normal(0, 3, frame.shape), 0, 255).astype(np.uint8))
            masks.append(cv2.warpAffine(mask, transform, mask.shape[::-1], borderMode=cv2.BORDER_REFLECT) > 0)
        clips.append(AnnotatedClip(path.name, frames, masks))
    return clips


def score_frame(mask: np.ndarray, expected: np.ndarray) -> float:
    """Return the IoU of two masks, or 1 if both are empty.

    Args:
        mask: (H, W) bool prediction.
        expected: (H, W) bool ground truth.
    """
    return compute_iou(mask, expected) if mask.any() or expected.any() else 1.0


def score_clip(clip: AnnotatedClip, propagate_mask: MaskPropagator) -> tuple[float, float]:
    """Return the mean IoU after the first frame, and the speed in frames per second.

    Args:
        clip: The frames and their ground truth.
        propagate_mask: The method to score.
    """
    start = time.perf_counter()
    masks = propagate_mask(clip)
    frame_rate = len(masks) / (time.perf_counter() - start)
    return np.mean([score_frame(*pair) for pair in zip(masks, clip.masks[1:], strict=True)]), frame_rate


def print_scores(
    clips: Sequence[AnnotatedClip], columns: Mapping[str, Sequence[tuple[float, float]]]
) -> None:
    """Print a table with one row for each clip, and the means.

    Args:
        clips: The scored clips.
        columns: The results of `score_clip` for each clip, by method name.
    """
    table = np.stack(list(columns.values()), axis=1)
    rows = zip([*(clip.name for clip in clips), "Mean"], [*table, table.mean(axis=0)], strict=True)
    print_table(
        ["Mean IoU (frames a second)", *columns],
        ([name, *(f"{iou:.3f} ({frame_rate:.0f})" for iou, frame_rate in row)] for name, row in rows),
    )
