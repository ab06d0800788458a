"""A simulated user, who clicks on the largest error until the mask reaches a target IoU."""

import string
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from segmentation import read_image
from segmentation.annotations.prompt import Prompt
from segmentation.geometry.mask_patch import Box

MAX_CLICK_COUNT = 20
TARGET_IOU = 0.9


@dataclass(frozen=True)
class MaskedObject:
    """An image with the ground-truth mask of one object.

    Attributes:
        name: The image's name, followed by a letter if it has several objects.
        image: (H, W, 3) uint8 RGB.
        mask: (H, W) bool ground truth.
        valid_mask: (H, W) bool, False in the band along the contour that the data set leaves unlabeled.
    """

    name: str
    image: np.ndarray
    mask: np.ndarray
    valid_mask: np.ndarray

    @property
    def image_name(self) -> str:
        return self.name.rstrip(string.ascii_letters)

    def compute_iou(self, mask: np.ndarray) -> float:
        """Return the IoU with the ground truth, over the valid pixels.

        Args:
            mask: (H, W) bool prediction.
        """
        return (mask & self.mask).sum() / ((mask | self.mask) & self.valid_mask).sum()


def read_objects(data_directory: Path) -> list[MaskedObject]:
    """Read the `objects` data set.

    Args:
        data_directory: The parent of all data sets.
    """
    objects = []
    for path in sorted((data_directory / "objects").glob("*.jpg")):
        with Image.open(path.with_suffix(".mask.png")) as file:
            trimap = np.asarray(file.convert("L"))
        objects.append(MaskedObject(path.stem, read_image(path), trimap == 255, trimap != 128))
    if not objects:
        raise SystemExit(f"{data_directory / 'objects'} contains no .jpg files")
    return objects


def choose_next_click(
    target: MaskedObject, mask: np.ndarray, jitter_rng: np.random.Generator | None
) -> Prompt:
    """Return a click on the false negative or false positive pixel that is farthest from its error's edge.

    Args:
        target: The object to select.
        mask: (H, W) bool current selection.
        jitter_rng: If given, the click is on a random pixel at half the maximum distance or more.
    """
    errors = target.mask & ~mask, mask & ~target.mask & target.valid_mask
    false_negative_distances, false_positive_distances = (
        cv2.distanceTransform(np.pad(error, 1).view(np.uint8), cv2.DIST_L2, 0)[1:-1, 1:-1] for error in errors
    )
    positive = bool(false_negative_distances.max() > false_positive_distances.max())
    distances = false_negative_distances if positive else false_positive_distances
    if jitter_rng:
        flat_index = jitter_rng.choice(np.flatnonzero(distances >= distances.max() / 2))
    else:
        flat_index = distances.argmax()
    y, x = np.unravel_index(flat_index, distances.shape)
    return Prompt.from_click(int(x), int(y), positive)


def simulate_clicks(
    target: MaskedObject,
    apply_prompt: Callable[[Prompt], np.ndarray],
    jitter_rng: np.random.Generator | None = None,
    target_iou: float = TARGET_IOU,
) -> Iterator[float]:
    """Yield the IoU after each click, for at most `MAX_CLICK_COUNT` clicks.

    Args:
        target: The object to select.
        apply_prompt: Applies one click and returns the (H, W) bool selection.
        jitter_rng: As for `choose_next_click`.
        target_iou: The IoU at which clicking stops.
    """
    mask = np.zeros_like(target.mask)
    for _ in range(MAX_CLICK_COUNT):
        mask = apply_prompt(choose_next_click(target, mask, jitter_rng))
        iou = target.compute_iou(mask)
        yield iou
        if iou >= target_iou:
            return


def create_composite_objects(
    objects: Sequence[MaskedObject], count: int, rng: np.random.Generator
) -> list[MaskedObject]:
    """Paste objects on plain backgrounds, some as flat graphics. The data set has no such images.

    Args:
        objects: The objects to sample from.
        count: The number of images to create.
        rng: The source of all random choices.
    """
    composites = []
    for _ in range(count):
        noise_sigma = rng.choice([0, 1, 4])
        is_flat = rng.random() < 0.4
        gradient = np.linspace(0, rng.choice([0, 40]), 321)[:, np.newaxis, np.newaxis]
        image = rng.uniform(0, 215, 3) + gradient + np.zeros((321, 481, 3))
        for source in rng.choice(objects, rng.integers(1, 5)):  # The last one is the target.
            box = Box.from_mask(source.mask)
            scale = min(rng.uniform(40, 260) / max(box.shape), 1)
            rgba = np.dstack([source.image, 255 * source.mask])[box.slices].astype(np.uint8)
            rgba = cv2.resize(rgba, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
            top, left = rng.integers(np.subtract(image.shape[:2], rgba.shape[:2]))
            window = Box.from_shape(rgba.shape).translate_by(left, top).slices
            colors = rng.uniform(0, 255, 3) if is_flat else rgba[..., :3]
            alpha = rgba[..., 3:] / 255
            image[window] += alpha * (colors - image[window])
            mask = np.zeros(image.shape[:2], bool)
            mask[window] = alpha[..., 0] > 0.5
        image = (image + rng.normal(0, noise_sigma, image.shape)).clip(0, 255).astype(np.uint8)
        composites.append(MaskedObject("composite", image, mask, np.ones_like(mask)))
    return composites
