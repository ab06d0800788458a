"""The Measure mode of the Video workspace."""
