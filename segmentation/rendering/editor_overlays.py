"""Overlays of the editor: regions, objects, the selection and previews."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
from PIL import Image

from segmentation.annotations.annotation import Annotation
from segmentation.annotations.classes import Classes
from segmentation.base.arrays import Mask, UInt8Array
from segmentation.geometry.mask_patch import MaskPatch
from segmentation.rendering.cutout import Cutout
from segmentation.rendering.overlays import (
    MASK_SHADOW_OPACITY,
    IndexArray,
    LabelColormap,
    OverlayMode,
    blend_image,
    draw_labels,
)
from segmentation.rendering.region_view import RegionView

# RGBA colors.
HIGHLIGHT_OUTLINE = 255, 255, 255, 255
HOVER_FILL = 255, 255, 255, 60
SELECTION_FILL = 40, 130, 255, 110
SELECTION_FILL_ON_BLUE = 255, 60, 170, 110
# Pixels count as blue if their blue value exceeds their red value by this much.
MIN_BLUE_EXCESS = 40
# The color under the selection is sampled at this spacing in viewport pixels.
COLOR_SAMPLE_STRIDE = 4
# Regions are so many that `MASK_SHADOW_OPACITY` would darken the image.
REGION_SHADOW_OPACITY = 0.4
FINE_BOUNDARY_OPACITY = 0.4

CROPPED_MARGIN_GRAY_LEVEL = 70
CHECKER_SIZE_PIXELS = 10
CHECKER_GRAY_LEVELS = np.array([235, 190], np.uint8)
# Predicted objects are filled more faintly than labels.
PREDICTION_OPACITY_DIVISOR = 3
# Each takes a pass over the viewport.
MAX_OUTLINED_HIDDEN_PARTS = 4


def draw_regions(
    frame: UInt8Array,
    rows: IndexArray,
    columns: IndexArray,
    view: RegionView,
    mode: OverlayMode,
    opacity: float,
    hovered_label: int = 0,
) -> None:
    """Draw the regions of a segmentation.

    Args:
        frame: (h, w, 3) uint8 RGB viewport, modified in place.
        rows: (h,) image row of each viewport row.
        columns: (w,) image column of each viewport column.
        view: Regions to draw.
        mode: Drawing style.
        opacity: Overlay opacity in [0, 1].
        hovered_label: Region to highlight, or 0 for none.
    """
    regions = view.regions
    rows = rows >> regions.pyramid_level
    columns = columns >> regions.pyramid_level
    if mode is OverlayMode.DENSITY:
        factor = regions.result.plan.downsampling_factor
        blend_image(frame, regions.density_image, rows // factor, columns // factor, opacity)
    colormap = LabelColormap.from_level(view.level, mode, opacity)
    colormap.outline_colors[hovered_label] = HIGHLIGHT_OUTLINE
    if not colormap.fill_colors[hovered_label, 3]:
        colormap.fill_colors[hovered_label] = HOVER_FILL
    draw_labels(
        frame, regions.result.labels, rows, columns, replace(colormap, shadow_opacity=REGION_SHADOW_OPACITY)
    )


def draw_fine_boundaries(
    frame: UInt8Array, rows: IndexArray, columns: IndexArray, view: RegionView, opacity: float
) -> None:
    """Draw faint boundaries of the method's own regions, before any merging.

    Args:
        frame: (h, w, 3) uint8 RGB viewport, modified in place.
        rows: (h,) image row of each viewport row.
        columns: (w,) image column of each viewport column.
        view: Source of the fine regions.
        opacity: Opacity of the main boundaries, in [0, 1].
    """
    fine_view = replace(view, level=view.regions.result.compute_level())
    draw_regions(frame, rows, columns, fine_view, OverlayMode.BOUNDARIES, FINE_BOUNDARY_OPACITY * opacity)


def choose_selection_fill(
    frame: UInt8Array, rows: IndexArray, columns: IndexArray, selection: Mask
) -> tuple[int, ...]:
    """Return the selection's RGBA fill: blue, or pink if it covers mostly blue pixels.

    Args:
        frame: (h, w, 3) uint8 RGB viewport.
        rows: (h,) image row of each viewport row.
        columns: (w,) image column of each viewport column.
        selection: (H, W) bool mask.
    """
    samples = slice(None, None, COLOR_SAMPLE_STRIDE)
    colors = frame[samples, samples]
    is_selected = selection[np.ix_(rows[samples], columns[samples])]
    is_blue = colors[..., 2].astype(np.int16) - colors[..., 0] > MIN_BLUE_EXCESS
    is_mostly_blue = 2 * np.count_nonzero(is_blue & is_selected) > np.count_nonzero(is_selected)
    return SELECTION_FILL_ON_BLUE if is_mostly_blue else SELECTION_FILL


def draw_selection(
    frame: UInt8Array,
    rows: IndexArray,
    columns: IndexArray,
    selection: Mask,
    fill_color: tuple[int, ...] | None = None,
) -> None:
    """Draw the selection.

    Args:
        frame: (h, w, 3) uint8 RGB viewport, modified in place.
        rows: (h,) image row of each viewport row.
        columns: (w,) image column of each viewport column.
        selection: (H, W) bool mask.
        fill_color: RGBA in 0..255. The default is the result of `choose_selection_fill` for `frame`.
    """
    fill_color = fill_color or choose_selection_fill(frame, rows, columns, selection)
    colormap = LabelColormap.from_mask_colors(fill_color, HIGHLIGHT_OUTLINE)
    draw_labels(frame, selection, rows, columns, replace(colormap, shadow_opacity=MASK_SHADOW_OPACITY))


def draw_objects(
    frame: UInt8Array,
    rows: IndexArray,
    columns: IndexArray,
    annotation: Annotation,
    classes: Classes,
    opacity: float,
    highlighted_ids: Collection[int],
    *,
    omitted_ids: Collection[int] = (),
) -> None:
    """Draw the objects of an annotation in the colors of their classes.

    Args:
        frame: (h, w, 3) uint8 RGB viewport, modified in place.
        rows: (h,) image row of each viewport row.
        columns: (w,) image column of each viewport column.
        annotation: Source of the objects.
        classes: Source of the colors.
        opacity: Fill opacity in [0, 1].
        highlighted_ids: Ids of the objects to outline in white, including their covered parts.
        omitted_ids: Ids of the objects that are not drawn.
    """
    if not annotation.metadata.class_ids:
        return
    colormap = LabelColormap.from_objects(annotation.metadata.class_ids, classes, opacity)
    outlines = colormap.outline_colors
    # Outlines are lightened to stay visible on image areas of the class color.
    outlines[:, :3] = outlines[:, :3] // 2 + 128
    # The more opaque outline is drawn on a shared boundary, so alpha 255 is reserved for highlights.
    outlines[:, 3] = outlines[:, 3].clip(max=254)
    outlines[[object_id for object_id in highlighted_ids if object_id < len(outlines)]] = HIGHLIGHT_OUTLINE
    metadata = annotation.metadata
    colormap.fill_colors[list(metadata.predictions), 3] //= PREDICTION_OPACITY_DIVISOR
    # The selection stands for the objects that are being edited.
    colormap.fill_colors[list(metadata.edited_ids)] = outlines[list(metadata.edited_ids)] = 0
    colormap.lookup_table[[object_id for object_id in omitted_ids if object_id < len(outlines)]] = 0
    draw_labels(
        frame, annotation.objects, rows, columns, replace(colormap, shadow_opacity=MASK_SHADOW_OPACITY)
    )
    covered_ids = [object_id for object_id in highlighted_ids if object_id in metadata.hidden_parts]
    for object_id in covered_ids[:MAX_OUTLINED_HIDDEN_PARTS]:
        draw_preview(frame, rows, columns, metadata.hidden_parts[object_id].to_patch(), 0, positive=True)


def draw_preview(
    frame: UInt8Array,
    rows: IndexArray,
    columns: IndexArray,
    patch: MaskPatch,
    pyramid_level: int,
    positive: bool,
) -> None:
    """Draw the pixels that a click would change.

    Args:
        frame: (h, w, 3) uint8 RGB viewport, modified in place.
        rows: (h,) image row of each viewport row.
        columns: (w,) image column of each viewport column.
        patch: Pixels that would change, in the coordinates of `pyramid_level`.
        pyramid_level: Level whose image is 2**pyramid_level times smaller than the original.
        positive: True draws an addition in white, False a removal in red.
    """
    padded_mask = np.pad(patch.mask, 1)
    padded_box = patch.box.add_margin(1)
    rows = ((rows >> pyramid_level) - padded_box.top).clip(0, padded_box.shape[0] - 1)
    columns = ((columns >> pyramid_level) - padded_box.left).clip(0, padded_box.shape[1] - 1)
    color = (255, 255, 255) if positive else (255, 80, 80)
    colormap = LabelColormap.from_mask_colors((*color, 50), (*color, 170))
    draw_labels(frame, padded_mask, rows, columns, replace(colormap, shadow_opacity=MASK_SHADOW_OPACITY))


def draw_cutout(frame: UInt8Array, rows: IndexArray, columns: IndexArray, cutout: Cutout) -> None:
    """Replace the viewport with a cut-out composited over a checkerboard.

    Args:
        frame: (h, w, 3) uint8 RGB viewport, overwritten in place.
        rows: (h,) image row of each viewport row.
        columns: (w,) image column of each viewport column.
        cutout: The cut-out. The viewport is plain gray outside its box.
    """
    box = cutout.box
    row_slice = slice(*np.searchsorted(rows, (box.top, box.bottom)))
    column_slice = slice(*np.searchsorted(columns, (box.left, box.right)))
    frame[:] = CROPPED_MARGIN_GRAY_LEVEL
    frame = frame[row_slice, column_slice]
    if frame.size == 0:
        return
    rows, columns = rows[row_slice] - box.top, columns[column_slice] - box.left
    cell_rows, cell_columns = (
        np.arange(length, dtype=np.uint16) // CHECKER_SIZE_PIXELS for length in frame.shape[:2]
    )
    checkerboard = CHECKER_GRAY_LEVELS[(cell_rows[:, np.newaxis] ^ cell_columns) & 1]
    packed_pixels = cutout.pixels.view(np.uint32)[rows, :, 0].take(columns, axis=1)
    composite = Image.fromarray(checkerboard).convert("RGBA")
    composite.alpha_composite(Image.fromarray(packed_pixels[..., np.newaxis].view(np.uint8)))
    frame[:] = np.asarray(composite.convert("RGB"))
