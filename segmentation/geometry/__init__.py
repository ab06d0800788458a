"""Points, boxes and masks: cropping, packing, run-length encoding, rasterization and contours."""
