"""The readers of the dataset formats, and the matching of their entries to images."""
