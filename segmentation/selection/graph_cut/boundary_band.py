"""`BoundaryBand`: a graph cut over the pixels near the contour of a coarse mask."""

import cv2
import numpy as np
from scipy.spatial import KDTree

from segmentation.base.arrays import FloatArray, IntArray, Mask, UInt8Array
from segmentation.geometry.mask_patch import Box
from segmentation.image.cielab import LAB_CHANNEL_WEIGHTS, convert_colors_to_lab
from segmentation.numerics.graph.min_cut import find_min_cut
from segmentation.numerics.jit import compile_kernel, to_unsigned
from segmentation.numerics.logistic import (
    Features,
    LogisticModel,
    compute_logit,
    compute_sigmoid,
    predict_logits,
)
from segmentation.selection.graph_cut.region_labeling import HARD_CONSTRAINT_WEIGHT, RegionLabeling

# The cost of cutting between two adjacent pixels of equal color, in logits.
PIXEL_SMOOTHNESS = 1.5
# The Lab distance that is reported if no adjacent region has the label in question.
MAX_COLOR_DISTANCE = 60.0
# The prompt features are 0 beyond this many pixels from the prompt's bounding box.
PROMPT_RADIUS = 60
# These features are constant over a pixel of the graph's pyramid level, so at a finer level they would
# make the contour blocky.
COARSE_FEATURE_NAMES = "color_log_likelihood_ratio", "region_logit", "region_label"
# Row and column offsets of the 8-neighborhood.
NEIGHBOR_OFFSETS = np.array([(0, 1), (1, 0), (1, 1), (1, -1), (0, -1), (-1, 0), (-1, -1), (-1, 1)])


class BoundaryBand:
    """The unknown pixels of a trimap, in an (h, w) box of one pyramid level.

    Args:
        image: (H, W, 3) uint8 RGB pyramid level.
        box: The part of `image` that the masks cover.
        coarse_change: (h, w) bool pixels that change, before refinement.
        has_prompt_label: (h, w) bool pixels that had the prompt's label before the change.
        may_change: (h, w) bool pixels that the refined change may contain.
        radius: Half-width of the band in pixels.

    Attributes:
        box: As given.
        rows: (k,) row in `box` of each band pixel, in raster order.
        columns: (k,) column in `box` of each band pixel.
    """

    def __init__(
        self,
        image: UInt8Array,
        box: Box,
        coarse_change: Mask,
        has_prompt_label: Mask,
        may_change: Mask,
        radius: int,
    ) -> None:
        self.box = box
        self._image = image
        self._radius = radius
        self._is_inside = coarse_change | has_prompt_label
        disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1,) * 2)
        dilated = cv2.dilate(coarse_change.view(np.uint8), disc).view(bool)
        eroded = cv2.erode(self._is_inside.view(np.uint8), disc).view(bool)
        dilated &= may_change  # In place, because these arrays can be as large as the image.
        self._interior = np.logical_and(eroded, dilated, out=eroded)
        self._flat_indices = np.flatnonzero(np.logical_xor(dilated, self._interior, out=dilated))
        self.rows, self.columns = np.divmod(self._flat_indices, coarse_change.shape[1])

    def compute_features(
        self,
        labeling: RegionLabeling,
        graph_rows: IntArray,
        graph_columns: IntArray,
        prompt_pixels: IntArray,
        opposite_pixels: IntArray,
    ) -> Features:
        """Return the (k,) input of the pixel model. Every feature treats object and background alike.

        Args:
            labeling: The labeling of the regions that the coarse change came from.
            graph_rows: (k,) row of each band pixel in the image of `labeling.graph`.
            graph_columns: (k,) column of each band pixel in that image.
            prompt_pixels: (p, 2) x, y in `box` of the prompt's pixels.
            opposite_pixels: (q, 2) x, y in `box` of the pixels of opposite prompts.
        """
        graph = labeling.graph
        regions = graph.region_map[graph_rows, graph_columns]
        lab_colors = self._sample_lab_colors(self.columns, self.rows)
        colors = lab_colors * LAB_CHANNEL_WEIGHTS
        outside_distances, inside_distances = _compute_nearest_color_distances(
            colors, regions, graph.colors * LAB_CHANNEL_WEIGHTS, labeling.is_inside, *graph.adjacency[:2]
        ).T
        color_margins = (outside_distances - inside_distances) / (outside_distances + inside_distances + 3)
        feature_maps = graph.feature_maps
        color_codes = feature_maps.color_codebook.codes[
            feature_maps.to_flat_indices(graph_columns, graph_rows)
        ]
        color_votes = graph.compute_color_votes(lab_colors, regions, compute_sigmoid(labeling.logits))
        return {
            **self._compute_prompt_features("prompt", prompt_pixels, colors),
            **self._compute_prompt_features("opposite_prompt", opposite_pixels, colors),
            "color_log_likelihood_ratio": labeling.color_log_likelihood_ratio[color_codes],
            "color_vote": compute_logit(color_votes, 0.03),
            "color_distance_margin": color_margins,
            "wide_label_mean": self._compute_label_means(2 * self._radius + 1),
            "narrow_label_mean": self._compute_label_means(self._radius // 2 | 1),
            "region_label": labeling.is_inside[regions] * np.float32(2) - 1,
            "region_logit": labeling.logits[regions].clip(-3, 3),
        }

    def cut_pixels(
        self, model: LogisticModel, features: Features, prompt_pixels: IntArray, opposite_pixels: IntArray
    ) -> Mask:
        """Return the (h, w) bool refined change. It reuses the band's buffer, so call this only once.

        Args:
            model: The pixel model.
            features: (k,) values by name, from `compute_features`.
            prompt_pixels: (p, 2) x, y in `box` of pixels that are constrained to change.
            opposite_pixels: (q, 2) x, y in `box` of pixels that are constrained not to change.
        """
        gains = predict_logits(model, features)
        for pixels, gain in (
            (opposite_pixels, -HARD_CONSTRAINT_WEIGHT),
            (prompt_pixels, HARD_CONSTRAINT_WEIGHT),
        ):
            constrained = np.ravel_multi_index((pixels[:, 1], pixels[:, 0]), self._is_inside.shape)
            gains[np.isin(self._flat_indices, constrained)] = gain
        pairs, costs = _build_pixel_edges(
            self._image, self.box[:2], self._is_inside, self.rows, self.columns, gains
        )
        change: Mask = self._interior
        change.ravel()[self._flat_indices[find_min_cut(gains, pairs, costs)]] = True
        return change

    def _sample_lab_colors(self, x: IntArray, y: IntArray) -> FloatArray:
        return convert_colors_to_lab(self._image[y + self.box.top, x + self.box.left])

    def _compute_label_means(self, window_size: int) -> FloatArray:
        """Return the mean label in a square window around each band pixel: 1 is inside, -1 is outside."""
        if window_size == 1:
            return np.asarray(self._is_inside.ravel()[self._flat_indices] * np.float32(2) - 1)
        means = cv2.blur(self._is_inside.view(np.uint8) * np.uint8(255), (window_size, window_size))
        return np.asarray(means.ravel()[self._flat_indices] / np.float32(127.5) - 1)

    def _compute_prompt_features(self, name: str, pixels: IntArray, colors: FloatArray) -> Features:
        """Return each band pixel's spatial and bilateral affinity to the nearest of the x, y in `pixels`."""
        proximity, similarity = np.zeros((2, len(colors)), np.float32)
        if len(pixels):
            left, top, right, bottom = Box.from_points(pixels.tolist()).add_margin(PROMPT_RADIUS)
            x, y = self.columns, self.rows
            in_range = np.flatnonzero((x >= left) & (x < right) & (y >= top) & (y < bottom))
            distances, nearest = KDTree(pixels).query(np.stack([x[in_range], y[in_range]], axis=1))
            prompt_colors = self._sample_lab_colors(*pixels.T) * LAB_CHANNEL_WEIGHTS
            color_distances = np.linalg.norm(colors[in_range] - prompt_colors[nearest], axis=1)
            proximity[in_range] = np.exp(-distances / 4)
            similarity[in_range] = np.exp(-distances / 20 - color_distances / 10)
        return {f"{name}_proximity": proximity, f"{name}_similarity": similarity}


def remove_coarse_features(features: Features) -> Features:
    """Return the features that apply at pyramid levels finer than that of the region graph.

    Args:
        features: The result of `BoundaryBand.compute_features`.

    Raises:
        KeyError: If an entry of `COARSE_FEATURE_NAMES` is not in `features`.
    """
    if unknown_names := [name for name in COARSE_FEATURE_NAMES if name not in features]:
        raise KeyError(f"COARSE_FEATURE_NAMES must be among {list(features)}, got {unknown_names}")
    return {name: values for name, values in features.items() if name not in COARSE_FEATURE_NAMES}


@compile_kernel
def _compute_nearest_color_distances(
    colors: FloatArray,
    regions: IntArray,
    region_colors: FloatArray,
    is_inside: Mask,
    starts: IntArray,
    neighbors: IntArray,
) -> FloatArray:
    """Return (k, 2) distances to the nearest outside and inside color of the own and adjacent regions."""
    squared_distances = np.full((len(colors), 2), MAX_COLOR_DISTANCE**2, np.float32)
    for pixel in range(len(colors)):
        own_region = regions[pixel]
        for entry in range(starts[own_region], starts[own_region + 1] + 1):
            region = to_unsigned(neighbors[entry] if entry < starts[own_region + 1] else own_region)
            squared_distance = np.float32(0)
            for channel in range(3):
                squared_distance += (colors[pixel, channel] - region_colors[region, channel]) ** 2
            label = to_unsigned(is_inside[region])
            squared_distances[pixel, label] = min(squared_distances[pixel, label], squared_distance)
    return np.sqrt(squared_distances)


@compile_kernel
def _build_pixel_edges(
    image: UInt8Array,
    origin: tuple[int, int],
    is_inside: Mask,
    rows: IntArray,
    columns: IntArray,
    gains: FloatArray,
) -> tuple[IntArray, FloatArray]:
    """Return the contrast-sensitive edges within the band, and add those that leave it to `gains`."""
    height, width = is_inside.shape
    crop = image[origin[1] :, origin[0] :]
    contrasts = np.full((len(rows), len(NEIGHBOR_OFFSETS)), -1, np.float32)
    contrast_sum = np.float64(0)
    for pixel in range(len(rows)):
        y, x = rows[pixel], columns[pixel]
        for direction in range(len(NEIGHBOR_OFFSETS)):
            to_y, to_x = y + NEIGHBOR_OFFSETS[direction, 0], x + NEIGHBOR_OFFSETS[direction, 1]
            if 0 <= to_y < height and 0 <= to_x < width:
                contrast = np.float32(0)
                for channel in range(3):
                    contrast += (np.float32(crop[y, x, channel]) - crop[to_y, to_x, channel]) ** 2
                contrasts[pixel, direction] = contrast
                contrast_sum += contrast
    mean_contrast = contrast_sum / max(contrasts.size, 1) + 1
    flat_indices = rows * width + columns
    pairs = np.empty((4 * len(rows), 2), np.int32)
    costs = np.empty(4 * len(rows), np.float32)
    edge_count = 0
    for direction in range(len(NEIGHBOR_OFFSETS)):
        dy, dx = NEIGHBOR_OFFSETS[direction, 0], NEIGHBOR_OFFSETS[direction, 1]
        max_cost = PIXEL_SMOOTHNESS / np.hypot(dy, dx)
        # `flat_indices` is sorted, so one forward scan finds all neighbors in this direction.
        neighbor = 0
        for pixel in range(len(rows)):
            if contrasts[pixel, direction] < 0:
                continue
            neighbor_index = flat_indices[pixel] + dy * width + dx
            while neighbor < len(flat_indices) - 1 and flat_indices[neighbor] < neighbor_index:
                neighbor += 1
            cost = max_cost * (0.05 + 1 / (1 + contrasts[pixel, direction] / mean_contrast) ** 2)
            if flat_indices[neighbor] != neighbor_index:
                gains[pixel] += cost if is_inside[rows[pixel] + dy, columns[pixel] + dx] else -cost
            elif neighbor > pixel:
                pairs[edge_count, 0], pairs[edge_count, 1] = pixel, neighbor
                costs[edge_count] = cost
                edge_count += 1
    return pairs[:edge_count], costs[:edge_count]
