"""A file of appended records, in which an interrupted append has no effect.

The header gives the committed size and a CRC-32 of the committed records. An append writes and syncs the
record first and the header last. Readers ignore uncommitted bytes, and report missing ones as damage.
"""

import os
import struct
import zlib
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

from segmentation.storage.format_checks import check_condition

# It starts like a ZIP file, so that `numpy.load` opens the last record if that is an NPZ archive.
SIGNATURE = b"PK\x03\x04JRNL"
# The header is within one disk sector, so it is overwritten either whole or not at all.
HEADER = struct.Struct("<8sQI")
RECORD_SIZE = struct.Struct("<Q")


class JournalHeader(NamedTuple):
    """Identifies the committed content of a journal.

    Attributes:
        size: Committed size of the file in bytes, including the header.
        checksum: CRC-32 of the committed bytes after the header.
    """

    size: int = HEADER.size
    checksum: int = 0

    @classmethod
    def parse_header(cls, content: bytes) -> "JournalHeader | None":
        """Return the header of a file, or None if the file is not a journal.

        Args:
            content: The file, or at least its first `HEADER.size` bytes.
        """
        is_journal = len(content) >= HEADER.size and content.startswith(SIGNATURE)
        return cls(*HEADER.unpack_from(content)[1:]) if is_journal else None

    def with_record(self, record: bytes) -> "JournalHeader":
        """Return the header that commits one more record.

        Args:
            record: The content of the record.
        """
        checksum = zlib.crc32(record, zlib.crc32(RECORD_SIZE.pack(len(record)), self.checksum))
        return JournalHeader(self.size + RECORD_SIZE.size + len(record), checksum)

    def to_bytes(self) -> bytes:
        """Return the first `HEADER.size` bytes of the file."""
        return HEADER.pack(SIGNATURE, *self)


def create_journal(record: bytes) -> bytes:
    """Return the content of a journal file with one record.

    Args:
        record: The content of the record.
    """
    return b"".join((JournalHeader().with_record(record).to_bytes(), RECORD_SIZE.pack(len(record)), record))


def iterate_records(content: bytes, header: JournalHeader) -> Iterator[memoryview]:
    """Yield the committed records, oldest first.

    Args:
        content: The whole file.
        header: The file's header.

    Raises:
        ValueError: Committed bytes are missing or changed.
    """
    check_condition(
        len(content) >= header.size, f"the size must be at least {header.size} bytes, got {len(content)}"
    )
    remaining = memoryview(content)[HEADER.size : header.size]
    check_condition(zlib.crc32(remaining) == header.checksum, "the CRC-32 does not match the content")
    while remaining:
        end = RECORD_SIZE.size + RECORD_SIZE.unpack_from(remaining)[0]
        yield remaining[RECORD_SIZE.size : end]
        remaining = remaining[end:]


def append_record(stream: BinaryIO, header: JournalHeader, record: bytes) -> JournalHeader:
    """Append and commit a record, and return the new header.

    Args:
        stream: The journal, opened in mode "r+b".
        header: The file's current header.
        record: The content of the record.
    """
    new_header = header.with_record(record)
    stream.truncate(header.size)  # Discards the bytes of an interrupted append.
    for offset, data in (header.size, RECORD_SIZE.pack(len(record)) + record), (0, new_header.to_bytes()):
        stream.seek(offset)
        stream.write(data)
        stream.flush()
        os.fsync(stream.fileno())
    return new_header
