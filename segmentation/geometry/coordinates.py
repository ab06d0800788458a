"""Continuous image coordinates, in which pixel (0, 0) covers the square from (0, 0) to (1, 1)."""

Point = tuple[float, float]
"""x, y in pixels."""

Rectangle = tuple[float, float, float, float]
"""x, y, width, height in pixels."""
