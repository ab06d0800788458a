"""Recognition of camera raw files, which are refused because only their thumbnails could be decoded."""

import re

from segmentation.base.errors import InputError

RAW_FILE_MESSAGE = "this is a camera raw file; develop it first, and open the resulting TIFF or JPEG"
RAW_SUFFIXES = (
    *(".dng", ".cr2", ".cr3", ".crw", ".nef", ".nrw", ".arw", ".sr2", ".srf", ".raf", ".orf", ".rw2", ".rwl"),
    *(".pef", ".srw", ".x3f", ".3fr", ".fff", ".iiq", ".erf", ".kdc", ".dcr", ".mef", ".mos", ".mrw", ".gpr"),
)
# Canon CR2, CR3 and CRW, Fujifilm, Olympus, Panasonic, Sigma and Minolta. The others are valid TIFF files.
RAW_HEADER_PATTERN = re.compile(
    rb"II\*\0.{4}CR\x02|.{4}ftypcrx |II.{4}HEAPCCDR|FUJIFILM|IIR[OS]|MMOR|IIU\0|FOVb|\0MRM", re.DOTALL
)


def check_not_raw(header: bytes, file_name: str) -> None:
    """Raise `InputError` if the first bytes or the suffix of a file are those of a raw format.

    Args:
        header: At least the first 16 bytes of the file.
        file_name: The name or path of the file, or "" if it has none.
    """
    if RAW_HEADER_PATTERN.match(header) or file_name.lower().endswith(RAW_SUFFIXES):
        raise InputError(RAW_FILE_MESSAGE)
