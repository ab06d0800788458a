"""Encoding and decoding of the saved class list, which docs/files.md specifies."""

import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from segmentation.annotations.classes import Classes, LabelClass
from segmentation.annotations.record_format import ID_LIMIT, decode_json, encode_json

CLASSES_FORMAT = "modeseek-classes"

ClassReference = tuple[str, int, str]
"""A class as a saved file refers to it: the id of its class list, its own id, and its name."""


@dataclass(frozen=True)
class ClassListRecord:
    """The saved class list of a directory."""

    classes: Classes
    """Without `IGNORE_CLASS`."""
    list_id: str = ""
    """A random string that tells this list from those of other directories. Empty in format version 1."""
    aliases: Mapping[ClassReference, int] = field(default_factory=dict)
    """The current id of each class that was renamed, merged or taken from another list; 0 if deleted."""

    def find_linked_ids(self, other: "ClassListRecord") -> dict[int, int]:
        """Return the id in another list of each class that it has an alias for, under its current name.

        Args:
            other: The list of a directory above or below this one's.
        """
        names = {label_class.id: label_class.name for label_class in self.classes}
        other_ids = {label_class.id for label_class in other.classes}
        references = {**self.aliases, **{(self.list_id, key, name): key for key, name in names.items()}}
        return {
            class_id: other.aliases[reference]
            for reference, class_id in references.items()
            if reference[2] == names.get(class_id) and other.aliases.get(reference) in other_ids
        }

    def find_renamed_classes(self) -> dict[ClassReference, LabelClass]:
        """Return the current class of each alias that has another name, after a rename or a merge."""
        classes_by_id = {label_class.id: label_class for label_class in self.classes}
        return {
            reference: classes_by_id[class_id]
            for reference, class_id in self.aliases.items()
            if class_id in classes_by_id and classes_by_id[class_id].name != reference[2]
        }

    def rename_lists(self, old_prefix: str, new_prefix: str) -> "ClassListRecord":
        """Return the record with a prefix of its list ids replaced.

        Args:
            old_prefix: List ids that do not start with it are kept.
            new_prefix: Its replacement.
        """

        def rename_list(list_id: str) -> str:
            return (
                new_prefix + list_id.removeprefix(old_prefix) if list_id.startswith(old_prefix) else list_id
            )

        aliases = {(rename_list(key[0]), *key[1:]): class_id for key, class_id in self.aliases.items()}
        return replace(self, list_id=rename_list(self.list_id), aliases=aliases)

    def encode(self) -> bytes:
        """Return the content of the file."""
        return encode_json(
            CLASSES_FORMAT,
            class_list=self.list_id,
            classes=[asdict(label_class) for label_class in self.classes],
            aliases=[
                {"class_list": list_id, "id": old_id, "name": name, "class": class_id}
                for (list_id, old_id, name), class_id in self.aliases.items()
            ],
        )

    @classmethod
    def decode(cls, content: bytes) -> "ClassListRecord":
        """Parse and validate a file.

        Args:
            content: The whole content of the file.
        """
        fields = decode_json(content, CLASSES_FORMAT)
        aliases = {
            (str(entry["class_list"]), int(entry["id"]), str(entry["name"])): int(entry["class"])
            for entry in fields.get("aliases", ())
        }
        return cls(parse_classes(fields["classes"]), str(fields.get("class_list", "")), aliases)


def parse_classes(entries: list[dict[str, Any]]) -> Classes:
    """Parse and validate a list of classes.

    Args:
        entries: JSON objects with the keys "id", "name" and "color". Other keys are ignored.
    """
    classes = tuple(LabelClass(int(entry["id"]), str(entry["name"]), entry["color"]) for entry in entries)
    seen_ids = set()
    for label_class in classes:
        if not 0 < label_class.id < ID_LIMIT or label_class.id in seen_ids:
            raise ValueError(f"class ids must be unique and from 1 to {ID_LIMIT - 1}, got {label_class.id}")
        if not re.fullmatch("#[0-9a-fA-F]{6}", label_class.color):
            raise ValueError(f"a class color must have the form #rrggbb, got {label_class.color!r}")
        seen_ids.add(label_class.id)
    return classes
