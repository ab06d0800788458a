"""Frame-exact decoding of video files and image sequences, and video encoding."""
