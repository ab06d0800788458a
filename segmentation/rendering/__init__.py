"""Label overlays, cut-outs and previews."""
