"""The Video workspace: playback, tracking and motion measurement."""
