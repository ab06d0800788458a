"""The default mask tracking backend: optical flow and a graph cut over superpixels."""
