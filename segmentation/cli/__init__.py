"""The commands for images and tables."""
