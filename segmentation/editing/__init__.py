"""The editing model that the photo and video tools share."""
