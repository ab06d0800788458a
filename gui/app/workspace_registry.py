"""The three workspaces, and the choice of workspace for a file."""

import contextlib
import glob
import pkgutil
import re
import warnings
from dataclasses import dataclass
from pathlib import Path

from PIL import ExifTags, Image

from gui.workspace.base import Workspace
from segmentation.annotations.image_collection import LABELS_DIRECTORY
from segmentation.io import directory_listing
from tracking.video import suffixes
from tracking.video.directory import contains_only_videos

# The length of the time axis in the description of an ImageJ or OME stack.
TIME_POINT_COUNT_PATTERN = re.compile(r'(?:\nframes=|\bSizeT=")(\d+)')


@dataclass(frozen=True)
class WorkspaceSpec:
    """The texts, icon, shortcut and file extensions of a workspace."""

    name: str
    description: str
    empty_hint: str
    icon_name: str
    shortcut_key: str
    suffixes: tuple[str, ...]
    class_path: str
    """"module:Class", imported on demand because the video and table libraries are slow to import."""

    def load_class(self) -> type[Workspace]:
        workspace_class: type[Workspace] = pkgutil.resolve_name(self.class_path)
        return workspace_class

    @staticmethod
    def from_path(path: Path) -> "WorkspaceSpec":
        """Return the workspace that opens a path.

        Args:
            path: File or directory.
        """
        if path.is_dir():
            return VIDEO_WORKSPACE if contains_only_videos(path) else PHOTO_WORKSPACE
        suffix = path.suffix.lower()
        if suffix == ".gif":
            with contextlib.suppress(Exception), Image.open(path) as image:  # Opening reports any damage.
                return VIDEO_WORKSPACE if getattr(image, "is_animated", False) else PHOTO_WORKSPACE
        if suffix in suffixes.STACK_SUFFIXES and _is_time_lapse(path):
            return VIDEO_WORKSPACE
        return next((spec for spec in WORKSPACE_SPECS if suffix in spec.suffixes), PHOTO_WORKSPACE)


def _is_time_lapse(path: Path) -> bool:
    """Return whether a TIFF declares several time points, and has no labels from the Photo workspace."""
    if any((path.parent / LABELS_DIRECTORY).glob(f"{glob.escape(path.name)}.*")):
        return False
    # Pillow reads only the first directory, whereas tifffile takes 0.1 s to import.
    with contextlib.suppress(Exception), warnings.catch_warnings(action="ignore"), Image.open(path) as image:
        match = TIME_POINT_COUNT_PATTERN.search(image.getexif()[ExifTags.Base.ImageDescription])
        return bool(match and int(match[1]) > 1)
    return False


PHOTO_WORKSPACE = WorkspaceSpec(
    "Photo",
    "Segment a photo, cut out objects, or label a folder.",
    "Open a photo or a folder, or try a sample.",
    "image-outline",
    "P",
    directory_listing.IMAGE_SUFFIXES,
    "gui.photo.workspace:PhotoWorkspace",
)
VIDEO_WORKSPACE = WorkspaceSpec(
    "Video",
    "Track objects, measure their motion, and export their masks.",
    "Open a video, or try the thrown ball.",
    "movie-outline",
    "V",
    suffixes.VIDEO_SUFFIXES,
    "gui.video.workspace:VideoWorkspace",
)
POINTS_WORKSPACE = WorkspaceSpec(
    "Points",
    "Cluster a table, and compare methods.",
    "Open a table.",
    "chart-scatter-plot",
    "T",
    (".csv", ".tsv", ".txt", ".npy", ".xlsx", ".xls", ".ods"),
    "gui.points.workspace:PointsWorkspace",
)
WORKSPACE_SPECS = PHOTO_WORKSPACE, VIDEO_WORKSPACE, POINTS_WORKSPACE
