"""What the values of a set of label maps mean. This is decided once, from all of the maps."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from segmentation.annotations.objects import LabelPatches
from segmentation.base.bands import NULL_MONITOR, Monitor
from segmentation.base.errors import InputError
from segmentation.datasets.catalog import WhiteMeaning
from segmentation.datasets.readers.map_values import GRAY_TO_COLOR, IGNORED_VALUE, MapValues, read_map_values
from segmentation.datasets.readers.soft_masks import (
    NOISE_LEVEL,
    compute_color_distances,
    pack_colors,
    unpack_colors,
)
from segmentation.geometry.mask_patch import MaskPatch
from segmentation.io.label_decoding import SizeCheck
from segmentation.io.label_maps import MAX_LABEL, create_voc_palette

WHITE = 255 * GRAY_TO_COLOR
# The maxima of uint8, uint16 and int32, which conventionally mark ignored pixels.
MAXIMUM_VALUES = 255, 65_535, MAX_LABEL
# Values that are all at least this far apart were chosen to be visible, as 0, 128 and 255 are.
MIN_GRAY_LEVEL_GAP = 25
# The standard colors of VOC's classes and of its ignored pixels.
VOC_INDICES = [*range(21), 255]


@dataclass(frozen=True)
class MapEncoding:
    """The interpretation of the values of a set of maps."""

    is_color: bool = False
    """Whether labels are colors as 0xRRGGBB."""
    labels: Mapping[int, int] = field(default_factory=dict)
    """The label of each stored value that is not its own label: 0, `IGNORED_VALUE` or a similar value."""
    is_binary: bool = False
    """Whether the maps have only one label."""
    notes: Sequence[str] = ()
    """The decisions, for the report."""
    reads_colors: bool = False
    """Whether the keys of `labels` are colors, to which gray levels must be converted."""

    def extract_patches(self, decoded: MapValues) -> Iterator[tuple[int, MaskPatch]]:
        """Yield each label other than 0 with its pixels, in ascending order with `IGNORED_VALUE` last.

        Args:
            decoded: One of the maps.
        """
        values = _list_values(decoded, self.reads_colors)
        labels = [self.labels.get(value, value) for value in values]
        distinct_labels = sorted(set(labels) - {0}, key=lambda label: (label == IGNORED_VALUE, label))
        numbers = {label: number for number, label in enumerate([0, *distinct_labels])}
        lookup_table = np.array([numbers[label] for label in labels], np.int32)
        runs = decoded.runs.replace_labels(
            lookup_table[np.searchsorted(decoded.distinct_values, decoded.runs.labels)]
        )
        patches = LabelPatches(runs.to_label_map())
        for label in distinct_labels:
            yield label, patches.extract_patch(numbers[label])


def infer_encoding(
    maps: Iterator[MapValues], white: WhiteMeaning, known_colors: Sequence[int] = ()
) -> MapEncoding:
    """Decide what the values of a set of maps mean.

    Args:
        maps: All maps of the dataset. Each is visited once.
        white: The user's choice for 255, or for 65,535 in 16-bit maps.
        known_colors: The colors that a class list names, as 0xRRGGBB.
    """
    exact_values: set[int] = set()
    exact_colors: set[int] = set()
    soft_colors: set[int] = set()
    is_color = has_palette = False
    soft_count = 0
    for decoded in maps:
        is_color |= decoded.is_color
        has_palette |= decoded.has_palette
        soft_count += decoded.is_soft
        (soft_colors if decoded.is_soft else exact_colors).update(_list_values(decoded, as_colors=True))
        if not decoded.is_soft:
            exact_values.update(decoded.distinct_values)
    labels = _merge_similar_colors(soft_colors - exact_colors, [*known_colors, *exact_colors, 0, WHITE])
    notes = [f"Masks with soft edges or JPEG noise that were sharpened: {soft_count:,}"] * bool(soft_count)
    if is_color:
        return _infer_color_encoding(exact_colors, soft_colors, labels, white, notes, bool(known_colors))
    labels = {color & 255: similar_color & 255 for color, similar_color in labels.items()}
    values = exact_values | {labels.get(color & 255, color & 255) for color in soft_colors}
    values -= {0, IGNORED_VALUE}
    if (maximum := max(values, default=0)) in MAXIMUM_VALUES:
        is_ignored, reason = _decide_maximum(sorted(values), white, has_palette)
        notes.append(f"The value {maximum} is {'ignore' if is_ignored else 'a label'}, {reason}")
        if is_ignored:
            labels = {value: IGNORED_VALUE if label == maximum else label for value, label in labels.items()}
            labels[maximum] = IGNORED_VALUE
            return MapEncoding(False, labels, False, notes)
    return MapEncoding(False, labels, len(values) == 1, notes)


def iterate_readable_maps(paths: Sequence[Path], monitor: Monitor = NULL_MONITOR) -> Iterator[MapValues]:
    """Yield the maps that can be read.

    Args:
        paths: Label map files.
        monitor: Can cancel.
    """
    for path in paths:
        monitor.check_cancelled()
        with contextlib.suppress(InputError):
            yield read_map_values(path)


def read_object_patches(
    path: Path, check_size: SizeCheck, white: WhiteMeaning = WhiteMeaning.AUTO
) -> tuple[dict[int, MaskPatch], Sequence[str]]:
    """Read a map that is a dataset by itself. Ignored pixels are left out.

    Args:
        path: A label map, or a color or soft mask.
        check_size: Called with the size in the header.
        white: The meaning of 255.

    Returns:
        The pixels of each label in ascending order, and notes on how the values were interpreted.
    """
    decoded = read_map_values(path, check_size)
    encoding = infer_encoding(iter([decoded]), white)
    patches = {label: patch for label, patch in encoding.extract_patches(decoded) if label != IGNORED_VALUE}
    return patches, encoding.notes


def _list_values(decoded: MapValues, as_colors: bool) -> list[int]:
    if as_colors and not decoded.is_color:
        return [value * GRAY_TO_COLOR if 0 <= value <= 255 else value for value in decoded.distinct_values]
    return decoded.distinct_values


def _merge_similar_colors(soft_colors: set[int], exact_colors: list[int]) -> dict[int, int]:
    """Map each recovered color to the nearest exact or previously recovered one within the noise."""
    references = [color for color in exact_colors if 0 <= color <= WHITE]
    labels = {}
    for color in sorted(soft_colors):
        distances = compute_color_distances(
            unpack_colors(np.array(references)), unpack_colors(np.array(color))
        )
        if distances.min() <= NOISE_LEVEL:
            labels[color] = references[distances.argmin()]
        else:
            references.append(color)
    return labels


def _infer_color_encoding(
    exact_colors: set[int],
    soft_colors: set[int],
    similar_colors: dict[int, int],
    white: WhiteMeaning,
    notes: list[str],
    has_names: bool,
) -> MapEncoding:
    labels = {color: similar_colors.get(color, color) for color in exact_colors | soft_colors}
    colors = set(labels.values())
    voc_indices = dict(zip(pack_colors(create_voc_palette()[VOC_INDICES]).tolist(), VOC_INDICES, strict=True))
    is_voc = not has_names and colors <= voc_indices.keys()
    replacements = {}
    if is_voc:
        notes.append("The colors are those of Pascal VOC, and were read as its ids")
        void_label = 255 if white is WhiteMeaning.LABEL else IGNORED_VALUE
        replacements = {color: void_label if index == 255 else index for color, index in voc_indices.items()}
    elif WHITE in colors and not (has_names and white is WhiteMeaning.AUTO):
        if white is WhiteMeaning.IGNORE:
            replacements = {WHITE: IGNORED_VALUE}
            notes.append("White is ignore, as requested")
        elif white is WhiteMeaning.AUTO and 0 not in colors:
            replacements = {WHITE: 0}
            notes.append("White is the background, since no mask has black")
        else:
            notes.append("White is a label, and black is the background")
    labels = {value: replacements.get(color, color) for value, color in labels.items()}
    is_binary = not is_voc and len(set(labels.values()) - {0, IGNORED_VALUE}) == 1
    return MapEncoding(not is_voc, labels, is_binary, notes, reads_colors=True)


def _decide_maximum(values: list[int], white: WhiteMeaning, has_palette: bool) -> tuple[bool, str]:
    """Return whether the last of the sorted nonzero values marks ignored pixels, and the reason."""
    if white is not WhiteMeaning.AUTO:
        return white is WhiteMeaning.IGNORE, "as requested"
    if len(values) == 1:
        return False, "since the maps have no other label"
    if values[-2] == values[-1] - 1:
        return False, "since it continues a sequence of ids"
    min_gap = MIN_GRAY_LEVEL_GAP * (values[-1] // 255)
    if not has_palette and np.diff(values, prepend=0).min() >= min_gap:
        return False, "since the values are spread out like gray levels"
    return True, "since it stands apart from the ids in the maps"
