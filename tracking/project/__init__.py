"""The tracks and calibration of one video, and their storage."""
