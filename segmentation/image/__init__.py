"""Pixel conversions and image pyramids."""
