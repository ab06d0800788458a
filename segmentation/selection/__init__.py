"""Interactive segmentation: masks from clicks, strokes and boxes."""
