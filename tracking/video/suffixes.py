"""File suffixes of videos, in a separate module so that reading them does not import FFmpeg."""

VIDEO_SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".wmv", ".flv", ".ogv", ".3gp", ".mxf", ".dv"),
    *(".mpg", ".mpeg", ".vob", ".ts", ".mts", ".m2ts", ".mod", ".y4m", ".h264", ".hevc", ".gif"),
)
STACK_SUFFIXES = ".tif", ".tiff"
