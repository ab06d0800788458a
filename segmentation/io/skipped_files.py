"""Naming of the files that a run over a directory leaves out."""

import contextlib
from pathlib import Path

from segmentation.base.errors import InputError
from segmentation.base.reports import Report
from segmentation.io.directory_listing import scan_image_tree
from segmentation.io.raw_files import RAW_SUFFIXES

# These are listed apart from other files, so that many sidecar files cannot displace them from a report.
UNSUPPORTED_IMAGE_SUFFIXES = (
    *(
        ".czi",
        ".nd2",
        ".lif",
        ".oib",
        ".oir",
        ".vsi",
        ".ims",
        ".svs",
        ".ndpi",
        ".dm3",
        ".dm4",
        ".mrc",
        ".dcm",
    ),
    *(".fits", ".exr", ".hdr", ".psd", ".xcf", ".tga", ".pcx", ".ico", ".jxr", ".svg", ".eps", ".pdf"),
)
IGNORED_NAME_PREFIXES = ".", "modeseek-", "thumbs.db", "desktop.ini"


def report_skipped_files(report: Report, root: Path, *, images_only: bool = False) -> None:
    """Add the files of a directory tree that are not read as images to `report.skipped`.

    Args:
        report: Modified in place.
        root: It is walked like `scan_image_tree`. What cannot be listed adds nothing.
        images_only: Name only raw files and images in unsupported formats.
    """
    with contextlib.suppress(OSError, InputError):
        for prefix, image_names, subdirectory_names in scan_image_tree(root):
            names = {path.name for path in (root / prefix).iterdir()}.difference(
                image_names, subdirectory_names
            )
            for name in sorted(names):
                if reason := _get_skip_reason(name.lower(), images_only):
                    report.skipped[reason].append(prefix + name)


def create_no_images_error(directory: Path) -> InputError:
    """Return the error for a directory without readable images. It names the unreadable ones.

    Args:
        directory: The root of the tree that was searched.
    """
    report = Report(f"{directory}: this folder contains no photos")
    report_skipped_files(report, directory, images_only=True)
    return InputError(". ".join(report.format_lines()))


def _get_skip_reason(name: str, images_only: bool) -> str | None:
    if name.startswith(IGNORED_NAME_PREFIXES):
        return None
    if name.endswith(RAW_SUFFIXES):
        return "in a camera raw format (develop them first)"
    if name.endswith(UNSUPPORTED_IMAGE_SUFFIXES):
        return "in an unsupported image format"
    return None if images_only else "without the suffix of a supported image format"
