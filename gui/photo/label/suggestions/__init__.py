"""Suggestions from the pixel classifier, and its application to the open directory."""
