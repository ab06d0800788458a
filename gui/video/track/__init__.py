"""The Track mode of the Video workspace."""
