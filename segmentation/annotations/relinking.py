"""Matching of saved annotations to images that were renamed or moved, or whose metadata was edited."""

import contextlib
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path

from segmentation.annotations.records import ImageFingerprint
from segmentation.annotations.source_image import SourceImage, compute_checksum
from segmentation.base.bands import Monitor
from segmentation.base.errors import InputError
from segmentation.io.embedded_metadata import has_only_gained_metadata
from segmentation.io.files import get_file_stamp, open_input

# A metadata edit is assumed to change the size of a file by less than this many bytes.
MAX_METADATA_SIZE = 2**17


class ImageVerifier:
    """Compares image files with fingerprints. Each file is hashed once, for as long as it is unchanged."""

    def __init__(self) -> None:
        self._checksums: dict[Path, tuple[tuple[int, int], str]] = {}
        self._has_gained_metadata: dict[tuple[str, str], bool] = {}

    def get_checksum(self, path: Path) -> str:
        """Return the hexadecimal SHA-256 digest of a file.

        Args:
            path: The file. `InputError` is raised if it cannot be read.
        """
        stamp = get_file_stamp(path)
        cached_stamp, checksum = self._checksums.get(path, (None, ""))
        if stamp is None or stamp != cached_stamp:
            checksum = compute_checksum(path)
            if stamp:
                self._checksums[path] = stamp, checksum
        return checksum

    def is_same_image(
        self, saved: ImageFingerprint, path: Path, page: int, current: ImageFingerprint | None = None
    ) -> bool:
        """Return whether a file has the pixels that a fingerprint was computed from.

        Args:
            saved: The fingerprint in a record.
            path: The image file. `InputError` is raised if it cannot be read.
            page: The page index, from 0.
            current: The fingerprint of the file, if it is known. Otherwise a changed file is decoded.
        """
        if current and current.shape != saved.shape:
            return False
        checksum = current.sha256 if current else self.get_checksum(path)
        if saved.sha256 == checksum:
            return True
        if saved.pixel_crc32 is None:  # Format version 1 only has the checksum of the file.
            if (key := (saved.sha256, checksum)) not in self._has_gained_metadata:
                with open_input(path) as stream:
                    self._has_gained_metadata[key] = has_only_gained_metadata(stream.read(), saved.sha256)
            return self._has_gained_metadata[key]
        return saved.matches_image(current or SourceImage.from_file(path, page).fingerprint)


class RecordIndex:
    """Finds the former path of an image from the fingerprints in the saved records.

    Args:
        root: The directory that all paths are relative to.
        fingerprints: For each image that has a record, by relative path: a page index and its fingerprint.
        orphaned_paths: The keys of `fingerprints` at which there is no file.
        verifier: Reads the images.
    """

    def __init__(
        self,
        root: Path,
        fingerprints: Mapping[str, tuple[int, ImageFingerprint]],
        orphaned_paths: Iterable[str],
        verifier: ImageVerifier,
    ) -> None:
        self._root = root
        self._fingerprints = fingerprints
        self._orphaned_paths = fingerprints.keys() & orphaned_paths
        self._verifier = verifier
        self._file_sizes = {fingerprint.file_size for _, fingerprint in fingerprints.values()}
        self._paths_by_checksum: dict[str, list[str]] = defaultdict(list)
        self._orphans_by_pixels: dict[int | None, list[str]] = defaultdict(list)
        for relative_path, (_, fingerprint) in fingerprints.items():
            self._paths_by_checksum[fingerprint.sha256].append(relative_path)
            if relative_path in self._orphaned_paths and fingerprint.pixel_crc32 is not None:
                self._orphans_by_pixels[fingerprint.pixel_crc32].append(relative_path)
        self._claimed_paths: set[str] = set()

    def claim_former_path(self, relative_path: str, current: ImageFingerprint | None = None) -> str | None:
        """Return the path under which the record of an image is saved, if that is not its own.

        Each path is returned once. A record is never taken from an image that it still matches.

        Args:
            relative_path: The image. `InputError` is raised if it cannot be read.
            current: Its fingerprint, if it is decoded. Without it, only an unchanged file is recognised.
        """
        checksum = current.sha256 if current else self._verifier.get_checksum(self._root / relative_path)
        candidates = list(self._paths_by_checksum.get(checksum, ()))
        if relative_path in candidates:
            return None
        if current:
            orphans = self._orphans_by_pixels.get(current.pixel_crc32, ())
            candidates += [path for path in orphans if self._fingerprints[path][1].matches_image(current)]
        # Identical files may have different labels. After a move, the file name tells them apart.
        candidates.sort(key=lambda path: Path(path).name != Path(relative_path).name)
        for path in candidates:
            if path not in self._claimed_paths and self._is_detached(path):
                self._claimed_paths.add(path)
                return path
        return None

    def find_moves(self, relative_paths: list[str], max_bytes: float, monitor: Monitor) -> dict[str, str]:
        """Return the current path by former path, for the images whose records are saved under another.

        Args:
            relative_paths: The images to examine. Those that cannot be read are skipped.
            max_bytes: The search ends once files of this total size have been read.
            monitor: Receives progress, and can cancel.
        """
        moves = {}
        unmatched_sizes = {}
        orphaned_names = {Path(path).name for path in self._orphaned_paths}
        # Images without a record are the likeliest matches, above all if they have the name of an orphan.
        ordered_paths = sorted(
            relative_paths,
            key=lambda path: (path in self._fingerprints, path.rpartition("/")[2] not in orphaned_names),
        )
        for index, relative_path in enumerate(ordered_paths):
            monitor.report_progress(index / len(ordered_paths))
            stamp = get_file_stamp(self._root / relative_path)
            if stamp is None or stamp[1] > max_bytes:
                continue
            if relative_path not in self._fingerprints:
                unmatched_sizes[relative_path] = stamp[1]
            if stamp[1] in self._file_sizes or None in self._file_sizes:
                max_bytes -= stamp[1]
                with contextlib.suppress(InputError):
                    if former_path := self.claim_former_path(relative_path):
                        moves[former_path] = relative_path
                        unmatched_sizes.pop(relative_path, None)
        return moves | self._find_edited_moves(unmatched_sizes, max_bytes, monitor)

    def _find_edited_moves(self, sizes: dict[str, int], max_bytes: float, monitor: Monitor) -> dict[str, str]:
        """Match the remaining orphans by their pixels, to files that also had their metadata edited."""
        moves: dict[str, str] = {}
        for relative_path, size in sizes.items():
            monitor.report_progress(1)
            orphans = [self._fingerprints[path] for path in self._orphaned_paths - self._claimed_paths]
            pages = {
                page
                for page, fingerprint in orphans
                if fingerprint.file_size and abs(fingerprint.file_size - size) < MAX_METADATA_SIZE
            }
            for page in pages:
                # Decoding costs about ten times as much as hashing, and the file may be small.
                max_bytes -= 10 * max(size, MAX_METADATA_SIZE)
                if max_bytes < 0:
                    return moves
                with contextlib.suppress(InputError):
                    current = SourceImage.from_file(self._root / relative_path, page).fingerprint
                    if former_path := self.claim_former_path(relative_path, current):
                        moves[former_path] = relative_path
                        break
        return moves

    def _is_detached(self, relative_path: str) -> bool:
        if relative_path in self._orphaned_paths:
            return True
        page, fingerprint = self._fingerprints[relative_path]
        path = self._root / relative_path
        try:
            return not self._verifier.is_same_image(fingerprint, path, page)
        except InputError:
            return not path.exists()
