"""The file that describes an export, for the next export to the same directory and for an import."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from segmentation.io.files import open_input, write_bytes

MANIFEST_FILE = "modeseek-export.json"


@dataclass(frozen=True)
class ExportManifest:
    """The content of `MANIFEST_FILE`. The field names are its keys, and all paths are relative."""

    format: str = ""
    """The value of the `DatasetFormat`."""
    classes: dict[int, str] = field(default_factory=dict)
    """The exact class names by id."""
    photos: list[str] = field(default_factory=list)
    """The source files."""
    samples: dict[str, str] = field(default_factory=dict)
    """The source file of each sample, by the name of the sample."""
    files: list[str] = field(default_factory=list)
    """The exported files. The next export deletes these and no others."""

    @classmethod
    def from_directory(cls, directory: Path) -> "ExportManifest":
        """Read the manifest of a directory. All fields are empty if there is none.

        Args:
            directory: The root of a dataset. It need not exist.
        """
        path = directory / MANIFEST_FILE
        if not path.exists():
            return cls()
        with open_input(path) as stream:
            fields = json.load(stream)
            return cls(
                str(fields.get("format", "")),
                {int(class_id): str(name) for class_id, name in fields["classes"].items()},
                list(map(str, fields["photos"])),
                {name: str(source) for name, source in fields.get("samples", {}).items()},
                list(map(str, fields["files"])),
            )

    def write_file(self, directory: Path) -> None:
        """Write `MANIFEST_FILE`.

        Args:
            directory: The root of the dataset.
        """
        write_bytes(directory / MANIFEST_FILE, json.dumps(asdict(self), indent=1).encode())
