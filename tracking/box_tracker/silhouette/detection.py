"""The tests that decide whether a target can be tracked by its silhouette, and which blobs look like it."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from segmentation.base.arrays import Float64Array, FloatArray, IntArray, Mask, UInt8Array
from segmentation.geometry.coordinates import Rectangle
from segmentation.geometry.mask_patch import Box
from tracking.box_tracker.silhouette.foreground import ColorContrast, Components

# The colors are sampled on a square grid of this side, which spans twice the box.
SAMPLE_GRID_SIDE = 32
# The target's color is the median of this fraction of the box that differs most from the surround.
TARGET_COLOR_FRACTION = 0.08
# Look-alikes may fill this fraction of the surround.
SURROUND_QUANTILE = 0.2
# In 8-bit levels.
MIN_COLOR_DISTANCE = 30.0
# The silhouette's score threshold exceeds the surround's upper quartile by the margin, within the range.
THRESHOLD_MARGIN = 0.15
THRESHOLD_RANGE = 0.2, 0.6
# The maps are downscaled until the square root of a silhouette's area is about this, in pixels.
MAP_BODY_SIZE = 16.0
MIN_BODY_MASS = 6.0
# A silhouette must span this fraction of the box's diagonal, with its centroid within this fraction of
# the diagonal from the box's center.
MIN_BOX_SPAN = 0.6
MAX_CENTROID_OFFSET = 0.2
# A silhouette is isolated if this fraction of its component is in the box, enlarged by the margin.
MIN_ISOLATED_FRACTION = 0.85
BOX_MARGIN = 0.15
# Bounds on the absolute log ratios of a look-alike's length, width and opacity to the target's.
MAX_LOG_RATIOS = 0.35, 0.45, 0.25
# In a scene with more than this many other blobs per look-alike, some match by chance. Those count from
# this fraction of the target's mass.
MAX_CLUTTER_RATIO = 2.5
MIN_CLUTTER_MASS = 0.2
# A body is flat from this mean score up. A surround is flat if 70% of it is within this fraction of the
# contrast of its median color.
MIN_FLAT_BODY_SCORE = 0.85
MAX_FLAT_SURROUND_SPREAD = 0.12
# A component of up to this many body masses may be several look-alikes that touch.
MAX_CLUSTER_SIZE = 4.5
# Its mean score must exceed the threshold by this fraction of the target's excess. Texture is fainter.
MIN_RELATIVE_SCORE = 0.7
# Two targets can share a group if their colors differ by less than this fraction of the contrast, and the
# square roots of their masses by less than this factor.
MAX_COLOR_DIFFERENCE = 0.35
MAX_SIZE_RATIO = 2.5
# A box without an isolated blob holds a look-alike if its opaque pixels are between these multiples of the
# target's mass, and its diagonal is within this factor of the target's.
MIN_BOX_MASS = 0.25
MAX_BOX_MASS = 3.0
MAX_DIAGONAL_RATIO = 1.5


@dataclass(frozen=True)
class Silhouette:
    """A target's blob in one frame.

    Attributes:
        contrast: The target's color and that of its surround.
        threshold: The color score that separates the blob from its surround.
        mass: Sum of the blob's color scores inside the box, in frame pixels.
        mean_score: Mean of those scores.
        length: Length of the ellipse with the same second moments, in frame pixels.
        width: Width of that ellipse, in frame pixels.
        is_isolated: Whether the blob touches nothing else of its color.
        is_distinct: Whether the blob has one flat color, or else its surround has.
    """

    contrast: ColorContrast
    threshold: float
    mass: float
    mean_score: float
    length: float
    width: float
    is_isolated: bool
    is_distinct: bool

    @property
    def stride(self) -> int:
        """Frame pixels per map pixel that suit the blob's size."""
        return max(round(math.sqrt(self.mass) / MAP_BODY_SIZE), 1)

    def is_similar(self, other: "Silhouette") -> bool:
        """Return whether another blob is close enough in color and size to share a back-projection.

        Args:
            other: Another target's blob.
        """
        color_difference = math.dist(other.contrast.target, self.contrast.target) / self.contrast.distance
        size_ratio = math.sqrt(other.mass / self.mass)
        return color_difference < MAX_COLOR_DIFFERENCE and 1 / MAX_SIZE_RATIO < size_ratio < MAX_SIZE_RATIO

    def matches_box(self, frame: UInt8Array, box: Rectangle, other: "Silhouette | None") -> bool:
        """Return whether another target can share this blob's back-projection.

        Args:
            frame: (H, W, 3) uint8 RGB.
            box: The other target's x, y, width and height, in frame pixels.
            other: The blob in `box`, or None. Next to clutter or in a crowd it is missing or distorted.
        """
        if other and other.is_isolated:
            return self.is_similar(other)
        if (
            not 1 / MAX_DIAGONAL_RATIO
            < math.hypot(*box[2:]) / math.hypot(self.length, self.width)
            < MAX_DIAGONAL_RATIO
        ):
            return False
        bounds = compute_bounds(box, 0).intersect_box(Box.from_shape(frame.shape))
        scores = self.contrast.compute_scores(frame[bounds.slices], 1)
        return bool(MIN_BOX_MASS < scores[scores >= self.mean_score].sum() / self.mass < MAX_BOX_MASS)

    def select_look_alikes(self, components: Components, stride: int) -> Mask:
        """Return (C + 1,) bool: whether each component has about this blob's size, shape and opacity.

        Args:
            components: Components of the color scores at `threshold`.
            stride: Frame pixels per pixel of their map.
        """
        lengths, widths = components.axes[:, :2].T * stride
        opacities = np.maximum(components.masses, 1e-6) * stride**2 / (lengths * widths)
        ratios = lengths / self.length, widths / self.width, opacities * self.length * self.width / self.mass
        is_similar = np.abs(np.log(np.column_stack(ratios))) < MAX_LOG_RATIOS
        return np.asarray(is_similar.all(axis=1) & ~components.is_truncated & self.select_opaque(components))

    def select_opaque(self, components: Components) -> Mask:
        """Return (C + 1,) bool: whether each component has about this blob's mean score, or more.

        Args:
            components: Components of the color scores at `threshold`.
        """
        min_score = self.threshold + MIN_RELATIVE_SCORE * (self.mean_score - self.threshold)
        return np.asarray(components.masses > min_score * components.areas)


def find_silhouette(frame: UInt8Array, box: Rectangle) -> Silhouette | None:
    """Return the blob of one color that fills a box, or None if there is none.

    Args:
        frame: (H, W, 3) uint8 RGB.
        box: x, y, width and height, in frame pixels.
    """
    contrast, surround = _estimate_contrast(frame, box)
    if contrast.distance < MIN_COLOR_DISTANCE:
        return None
    surround_score = np.quantile(contrast.compute_scores(surround[np.newaxis], 1), 0.75)
    threshold = max(float(surround_score) + THRESHOLD_MARGIN, THRESHOLD_RANGE[0])
    if threshold > THRESHOLD_RANGE[1]:
        return None
    diagonal = math.hypot(*box[2:])
    stride = max(int(min(box[2:]) / MAP_BODY_SIZE / 2), 1)
    crop = compute_bounds(box, diagonal / 2).intersect_box(Box.from_shape(frame.shape))
    scores = contrast.compute_scores(frame[crop.slices], stride)
    local_box = np.subtract(box, (crop.left, crop.top, 0, 0)) / stride
    inner = compute_bounds(local_box, BOX_MARGIN * min(local_box[2:])).intersect_box(
        Box.from_shape(scores.shape)
    )
    if not inner.area:
        return None
    parts, part_labels = Components.from_opacity(np.ascontiguousarray(scores[inner.slices]), threshold)
    part = int(parts.masses.argmax())
    length, width = (parts.axes[part, :2] * stride).tolist()
    center = (parts.centers[part] + 0.5 + inner[:2]) * stride + crop[:2]
    if (
        parts.masses[part] * stride**2 < MIN_BODY_MASS
        or math.hypot(length, width) < MIN_BOX_SPAN * diagonal
        or math.dist(center, np.add(box[:2], np.divide(box[2:], 2))) > MAX_CENTROID_OFFSET * diagonal
    ):
        return None
    components, labels = Components.from_opacity(scores, threshold)
    whole_mass = components.masses[labels[inner.slices][part_labels == part][0]]
    mass = float(parts.masses[part])
    is_isolated = bool(mass > MIN_ISOLATED_FRACTION * whole_mass)
    mean_score = mass / float(parts.areas[part])
    surround_distances = np.linalg.norm(surround - contrast.background, axis=1)
    is_surround_flat = np.quantile(surround_distances, 0.7) < MAX_FLAT_SURROUND_SPREAD * contrast.distance
    is_distinct = bool(mean_score >= MIN_FLAT_BODY_SCORE or is_surround_flat)
    return Silhouette(
        contrast, threshold, mass * stride**2, mean_score, length, width, is_isolated, is_distinct
    )


def has_look_alike(frame: UInt8Array, box: Rectangle, silhouette: Silhouette, radius: float) -> bool:
    """Return whether a blob outside the box looks like the target's, and not merely by chance.

    Args:
        frame: (H, W, 3) uint8 RGB.
        box: The target's x, y, width and height, in frame pixels.
        silhouette: The target's blob.
        radius: Maximum distance from the box, in frame pixels.
    """
    crop = compute_bounds(box, radius).intersect_box(Box.from_shape(frame.shape))
    stride = silhouette.stride
    scores = silhouette.contrast.compute_scores(frame[crop.slices], stride)
    components, _ = Components.from_opacity(scores, silhouette.threshold)
    is_look_alike = silhouette.select_look_alikes(components, stride)
    is_large = components.masses * stride**2 > MIN_CLUTTER_MASS * silhouette.mass
    clutter_count = np.count_nonzero(is_large & silhouette.select_opaque(components) & ~is_look_alike)
    if clutter_count > MAX_CLUTTER_RATIO * np.count_nonzero(is_look_alike):
        return False
    centers = (components.centers[is_look_alike] + 0.5) * stride
    offsets = centers + crop[:2] - box[:2]
    return bool(((offsets < 0) | (offsets > box[2:])).any())


def estimate_background(scores: FloatArray, silhouette: Silhouette, stride: int) -> FloatArray:
    """Return the (H, W) color scores with every blob removed that may be one or several look-alikes.

    Args:
        scores: (H, W) float32 color scores of a frame.
        silhouette: A target's blob.
        stride: Frame pixels per pixel of `scores`.
    """
    components, labels = Components.from_opacity(scores, silhouette.threshold)
    body_counts = components.masses * stride**2 / silhouette.mass
    is_body = (body_counts > 0.4) & (body_counts < MAX_CLUSTER_SIZE) & silhouette.select_opaque(components)
    return remove_blobs(scores, is_body[labels], silhouette.threshold)


def find_large_clutter(is_foreground: Mask, body_width: float) -> Mask:
    """Return the (H, W) pixels of walls: regions that are much wider than a body and reach the border.

    Args:
        is_foreground: (H, W) bool neighborhood of a target.
        body_width: In pixels of `is_foreground`.
    """
    side = 2 * math.ceil(body_width) + 1
    opened = cv2.morphologyEx(is_foreground.view(np.uint8), cv2.MORPH_OPEN, np.ones((side, side), np.uint8))
    labels = cv2.connectedComponents(opened)[1]
    is_clutter = np.isin(labels, np.concatenate([labels[0], labels[-1], labels[:, 0], labels[:, -1]])) & (
        labels > 0
    )
    return np.asarray(cv2.dilate(is_clutter.view(np.uint8), np.ones((5, 5), np.uint8)) > 0)


def remove_blobs(scores: FloatArray, mask: Mask, threshold: float) -> FloatArray:
    """Return the (H, W) color scores with some pixels replaced by the mean of the background near them.

    Args:
        scores: (H, W) float32 color scores.
        mask: (H, W) bool: the pixels to replace. It is dilated to cover their soft edges.
        threshold: Pixels from this score up are not background.
    """
    is_removed = cv2.dilate(mask.view(np.uint8), np.ones((5, 5), np.uint8)) > 0
    weights = (~is_removed & (scores < threshold)).astype(np.float32)
    size = (2 * int(MAP_BODY_SIZE) + 1,) * 2
    means = cv2.blur(scores * weights, size) / (cv2.blur(weights, size) + np.float32(1e-3))
    return np.where(is_removed, np.minimum(means, scores), scores)


def compute_bounds(box: Rectangle | Float64Array, margin: float) -> Box:
    """Return the pixel bounds that cover a box and a margin around it.

    Args:
        box: x, y, width and height, in pixels.
        margin: Added on every side, in pixels.
    """
    x, y, width, height = box
    left, top = math.floor(x - margin), math.floor(y - margin)
    return Box(left, top, math.ceil(x + width + margin), math.ceil(y + height + margin))


def _estimate_contrast(frame: UInt8Array, box: Rectangle) -> tuple[ColorContrast, UInt8Array]:
    """Return the colors, and (N, 3) samples of the surround."""
    offsets = (np.arange(SAMPLE_GRID_SIDE) + 0.5) / SAMPLE_GRID_SIDE * 2 - 1
    columns: IntArray = np.floor(box[0] + (offsets + 0.5) * box[2]).astype(int)
    rows: IntArray = np.floor(box[1] + (offsets + 0.5) * box[3]).astype(int)
    height, width = frame.shape[:2]
    samples = frame[np.ix_(rows.clip(0, height - 1), columns.clip(0, width - 1))]
    is_in_frame = np.outer((rows >= 0) & (rows < height), (columns >= 0) & (columns < width))
    distances = np.maximum.outer(np.abs(offsets), np.abs(offsets))
    inside = samples[distances < 0.5].astype(np.float32)
    is_surround = (distances > 0.6) & is_in_frame
    surround = samples[is_surround if is_surround.any() else distances > 0.6]
    squared_distances = np.square(inside[:, np.newaxis] - surround[::5]).sum(axis=2)
    rank = int(SURROUND_QUANTILE * squared_distances.shape[1])
    centrality = 1 - 2 * np.add.outer(offsets**2, offsets**2)[distances < 0.5]
    saliency = np.partition(squared_distances, rank, axis=1)[:, rank] * centrality
    salient = inside[np.argsort(-saliency)[: int(TARGET_COLOR_FRACTION * len(inside))]]
    return ColorContrast(np.median(salient, axis=0).astype(float), np.median(surround, axis=0)), surround
