"""A pixel classifier that learns from strokes and objects, and its application to directories."""
