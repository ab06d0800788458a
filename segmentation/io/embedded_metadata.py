"""Recognition of a JPEG or PNG file from its checksum after metadata has been added to it."""

import hashlib
import io
import itertools
from collections.abc import Iterator

from PIL import ExifTags, Image

JPEG_SIGNATURE = b"\xff\xd8"
PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
# APP0, APP1 (Exif and XMP), APP13 (IPTC) and COM.
JPEG_METADATA_MARKERS = 0xE0, 0xE1, 0xED, 0xFE
JPEG_START_OF_SCAN = 0xDA
PNG_METADATA_CHUNKS = b"tEXt", b"zTXt", b"iTXt", b"tIME", b"eXIf"
# Each subset of the blocks is hashed, so their number is bounded.
MAX_BLOCK_COUNT = 6


def has_only_gained_metadata(content: bytes, sha256: str) -> bool:
    """Return whether removing metadata from a file gives a checksum, and leaves the orientation unchanged.

    Args:
        content: The whole file. A file of another format has no blocks.
        sha256: The expected hexadecimal digest.
    """
    blocks = list(_find_metadata_blocks(content))[-MAX_BLOCK_COUNT:]
    for count in range(1, len(blocks) + 1):
        for removed in itertools.combinations(blocks, count):
            bounds = [0, *itertools.chain(*removed), len(content)]
            stripped = b"".join(
                content[start:stop] for start, stop in zip(bounds[::2], bounds[1::2], strict=True)
            )
            if hashlib.sha256(stripped).hexdigest() == sha256:
                return _read_orientation(stripped) == _read_orientation(content)
    return False


def _read_orientation(content: bytes) -> object:
    with Image.open(io.BytesIO(content)) as image:
        return image.getexif().get(ExifTags.Base.Orientation, 1)


def _find_metadata_blocks(content: bytes) -> Iterator[tuple[int, int]]:
    if content.startswith(JPEG_SIGNATURE):
        start = len(JPEG_SIGNATURE)
        while (
            start + 4 <= len(content) and content[start] == 0xFF and content[start + 1] != JPEG_START_OF_SCAN
        ):
            stop = start + 2 + int.from_bytes(content[start + 2 : start + 4])
            if content[start + 1] in JPEG_METADATA_MARKERS:
                yield start, stop
            start = stop
    elif content.startswith(PNG_SIGNATURE):
        start = len(PNG_SIGNATURE)
        while start + 12 <= len(content):
            stop = start + 12 + int.from_bytes(content[start : start + 4])
            if content[start + 4 : start + 8] in PNG_METADATA_CHUNKS:
                yield start, stop
            start = stop
