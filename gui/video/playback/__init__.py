"""Video playback and the timeline."""
