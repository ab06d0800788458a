"""Mask editing tools for photos and video."""
