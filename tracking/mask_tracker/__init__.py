"""Propagating a mask from frame to frame."""
