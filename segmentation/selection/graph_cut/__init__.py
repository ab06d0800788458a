"""The default selection backend: graph cuts over superpixels and boundary pixels."""
