"""Tests of segmentation.image."""
