"""The saved scale of a directory, which applies to each image in it that has no scale of its own."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from segmentation.annotations.objects import AnnotationMetadata
from segmentation.annotations.scale import ImageScale
from segmentation.storage.format_checks import check_format
from segmentation.storage.project_store import ProjectStore

SCALE_FILE = "scale.json"
SCALE_FORMAT = "modeseek-scale"
SCALE_FORMAT_VERSION = 1


@dataclass(frozen=True)
class DirectoryScaleRecord:
    """The content of `SCALE_FILE`."""

    scale: ImageScale | None
    """None if the scale was removed."""

    def encode(self) -> bytes:
        """Return the content of the file."""
        scale = asdict(self.scale) if self.scale else None
        return json.dumps({"format": SCALE_FORMAT, "version": SCALE_FORMAT_VERSION, "scale": scale}).encode()

    @classmethod
    def decode(cls, content: bytes) -> "DirectoryScaleRecord":
        """Parse and validate a file.

        Args:
            content: The whole content of the file.
        """
        fields = check_format(json.loads(content), SCALE_FORMAT, SCALE_FORMAT_VERSION)
        return cls(ImageScale.from_json(fields["scale"]))


def read_directory_scale(
    store: ProjectStore, image_path: Path, *, to_edit: bool = False
) -> ImageScale | None:
    """Return the scale of the directory that contains an image, or None.

    Args:
        store: The annotation store.
        image_path: An image file in `store.source_directory`.
        to_edit: Allow a later save to replace the file.

    Raises:
        InputError: The file cannot be read or decoded.
    """
    record = store.read_record_file(_get_file_name(store, image_path), DirectoryScaleRecord, to_edit=to_edit)
    return record.scale if record else None


def read_image_scale(
    store: ProjectStore, image_path: Path, metadata: AnnotationMetadata
) -> ImageScale | None:
    """Return the scale of an image, or else that of its directory, or None.

    Args:
        store: The annotation store.
        image_path: An image file in `store.source_directory`.
        metadata: That of the image's annotation.

    Raises:
        InputError: The scale of the directory is needed, and cannot be read.
    """
    return metadata.scale or read_directory_scale(store, image_path)


class DirectoryScaleChange:
    """A `ReversibleChange` that saves the scale of a directory.

    Args:
        store: The annotation store.
        image_path: An image file in the directory.
        old_scale: The result of `read_directory_scale` with `to_edit`.
        new_scale: The scale to save, or None to remove it.
    """

    nbytes = 0

    def __init__(
        self,
        store: ProjectStore,
        image_path: Path,
        old_scale: ImageScale | None,
        new_scale: ImageScale | None,
    ) -> None:
        self._store = store
        self._file_name = _get_file_name(store, image_path)
        self._old_scale = old_scale
        self._new_scale = new_scale

    def set_applied(self, is_applied: bool) -> None:
        """See `ReversibleChange`.

        Args:
            is_applied: True saves the new scale, and false the old scale.
        """
        record = DirectoryScaleRecord(self._new_scale if is_applied else self._old_scale)
        self._store.autosave.schedule_save(self._file_name, record)


def _get_file_name(store: ProjectStore, image_path: Path) -> str:
    return image_path.relative_to(store.source_directory).with_name(SCALE_FILE).as_posix()
