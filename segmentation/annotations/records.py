"""Encoding and decoding of the saved labels of an image, which docs/files.md specifies."""

import base64
import zlib
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from segmentation.annotations.annotation import Annotation
from segmentation.annotations.class_list_record import parse_classes
from segmentation.annotations.classes import IGNORE_CLASS, Classes
from segmentation.annotations.objects import AnnotationMetadata, ObjectInstance, iterate_object_instances
from segmentation.annotations.record_format import ID_LIMIT, decode_json, encode_json
from segmentation.annotations.run_length_raster import RunLengthRaster
from segmentation.annotations.scale import ImageScale
from segmentation.geometry.mask_patch import Box
from segmentation.geometry.packed_mask import PackedMask
from segmentation.image.conversion import MAX_PIXEL_COUNT
from segmentation.storage.format_checks import check_condition

LABELS_FORMAT = "modeseek-labels"


@dataclass(frozen=True)
class ImageFingerprint:
    """Identifies an image independently of its path. The field names are keys in saved files."""

    width: int
    """Of the upright image, in pixels."""
    height: int
    """Of the upright image, in pixels."""
    sha256: str
    """The hexadecimal digest of the file."""
    file_size: int | None = None
    """In bytes. It rules out most files without reading them. None in format version 1."""
    pixel_crc32: int | None = None
    """Of the decoded values, which a metadata edit leaves unchanged. None in format version 1."""

    def matches_image(self, other: "ImageFingerprint") -> bool:
        """Return whether the files are equal, or at least their pixels.

        Args:
            other: The fingerprint of the same page of an image.
        """
        has_equal_pixels = self.pixel_crc32 is not None and self.pixel_crc32 == other.pixel_crc32
        return self.shape == other.shape and (self.sha256 == other.sha256 or has_equal_pixels)

    @property
    def shape(self) -> tuple[int, int]:
        """Height and width in pixels."""
        return self.height, self.width

    @property
    def size_text(self) -> str:
        """The size as "WIDTH x HEIGHT", for messages."""
        return f"{self.width} x {self.height}"


@dataclass(frozen=True)
class AnnotationRecord:
    """A compact, immutable snapshot of an annotation, which can be passed to another thread."""

    fingerprint: ImageFingerprint
    """The image that was annotated."""
    classes: Classes
    """The classes that the objects use, so that the file is self-contained."""
    metadata: AnnotationMetadata
    """The prompts in it are not saved."""
    objects: RunLengthRaster
    """The id of the top object at each pixel, or 0."""
    selection: RunLengthRaster
    """1 for each selected pixel, otherwise 0."""
    list_id: str = ""
    """Identifies the class list that `classes` are from. Empty in format version 1."""

    @classmethod
    def from_annotation(
        cls, annotation: Annotation, fingerprint: ImageFingerprint, classes: Classes, list_id: str = ""
    ) -> "AnnotationRecord":
        """Take a snapshot of an annotation.

        Args:
            annotation: The current state.
            fingerprint: That of the annotated image.
            classes: The whole class list. Only the classes in use are stored.
            list_id: That of the class list.
        """
        used_ids = annotation.metadata.used_class_ids
        return cls(
            fingerprint,
            tuple(label_class for label_class in classes if label_class.id in used_ids),
            annotation.metadata,
            RunLengthRaster.from_array(annotation.objects),
            RunLengthRaster.from_array(annotation.selection),
            list_id,
        )

    def to_annotation(self) -> Annotation:
        """Return an editable annotation with an empty undo history."""
        shape = self.fingerprint.shape
        return Annotation(
            self.objects.to_array(shape, np.int32), self.selection.to_array(shape, bool), self.metadata
        )

    def iterate_instances(self) -> Iterator[ObjectInstance]:
        """Yield every object with its whole mask, from the bottom to the top."""
        return iterate_object_instances(
            self.objects.to_array(self.fingerprint.shape, np.int32), self.metadata
        )

    def without_predictions(self) -> "AnnotationRecord":
        """Return the record with only the objects that the user has made or accepted."""
        if not self.metadata.predictions:
            return self
        annotation = self.to_annotation()
        annotation.delete_objects(self.metadata.predictions)
        return self.from_annotation(annotation, self.fingerprint, self.classes, self.list_id)

    def encode(self) -> bytes:
        """Return the content of the file."""
        metadata = self.metadata
        return encode_json(
            LABELS_FORMAT,
            photo=asdict(self.fingerprint),
            done=metadata.done,
            predicted=_encode_certainty(metadata.certainty) if metadata.is_predicted else None,
            class_list=self.list_id,
            classes=[asdict(label_class) for label_class in self.classes],
            objects=_encode_objects(metadata),
            pixels=self.objects.to_json(),
            selection=self.selection.to_json(),
            editing=metadata.edited_ids or None,
            background=metadata.background and _encode_mask(metadata.background),
            strokes=[{"class": key, **_encode_mask(mask)} for key, mask in metadata.strokes.items()] or None,
            rejected=metadata.rejected and _encode_mask(metadata.rejected),
            classifier=metadata.classifier_id or None,
            scale=metadata.scale and asdict(metadata.scale),
        )

    @classmethod
    def decode(cls, content: bytes) -> "AnnotationRecord":
        """Parse and validate a file. Version 1 is version 2 without the optional fields.

        Args:
            content: The whole content of the file.
        """
        fields = decode_json(content, LABELS_FORMAT)
        header = RecordHeader.from_json(fields)
        pixel_count = header.fingerprint.width * header.fingerprint.height
        check_condition(
            pixel_count <= MAX_PIXEL_COUNT,
            f"photo.width * photo.height must be at most {MAX_PIXEL_COUNT}, got {pixel_count}",
        )
        objects = RunLengthRaster.from_json(fields, "pixels", pixel_count)
        selection = RunLengthRaster.from_json(fields, "selection", pixel_count)
        metadata = _parse_metadata(fields, Box.from_shape(header.fingerprint.shape))
        _check_objects(metadata, objects, header.classes)
        return cls(header.fingerprint, header.classes, metadata, objects, selection, header.list_id)


@dataclass(frozen=True)
class RecordHeader:
    """The fields of an `AnnotationRecord` that precede its objects. They are quick to parse."""

    fingerprint: ImageFingerprint
    """The image that was annotated."""
    classes: Classes
    """The classes that the objects use."""
    list_id: str
    """Identifies the class list that `classes` are from. Empty in format version 1."""

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "RecordHeader":
        """Parse and validate the header fields.

        Args:
            fields: The decoded JSON object of the file.
        """
        fingerprint = ImageFingerprint(**fields["photo"])
        return cls(fingerprint, parse_classes(fields["classes"]), str(fields.get("class_list", "")))

    @classmethod
    def decode(cls, content: bytes) -> "RecordHeader":
        """Parse the start of a file, or all of it if another program has reformatted it.

        Args:
            content: The whole content of the file.
        """
        head, separator, _ = content.partition(b',\n"objects": ')
        return cls.from_json(decode_json(head + b"}" if separator else content, LABELS_FORMAT))


def _encode_objects(metadata: AnnotationMetadata) -> list[dict[str, Any]]:
    entries: dict[int, dict[str, Any]] = {
        object_id: {"id": object_id, "class": class_id} for object_id, class_id in metadata.class_ids.items()
    }
    for object_id in metadata.crowd_ids:
        entries[object_id]["crowd"] = True
    for object_id, certainty in metadata.predictions.items():
        entries[object_id]["predicted"] = _encode_certainty(certainty)
    for object_id, hidden_part in metadata.hidden_parts.items():
        entries[object_id]["hidden"] = _encode_mask(hidden_part)
    return list(entries.values())


def _parse_metadata(fields: dict[str, Any], bounds: Box) -> AnnotationMetadata:
    entries = {int(entry["id"]): entry for entry in fields["objects"]}
    return AnnotationMetadata(
        {key: int(entry["class"]) for key, entry in entries.items()},
        done=bool(fields["done"]),
        hidden_parts={
            key: _parse_mask(entry["hidden"], bounds) for key, entry in entries.items() if "hidden" in entry
        },
        crowd_ids=frozenset(key for key, entry in entries.items() if entry.get("crowd")),
        predictions={key: _parse_certainty(entry) for key, entry in entries.items() if "predicted" in entry},
        edited_ids=tuple(int(key) for key in fields.get("editing", ()) if key in entries),
        is_predicted="predicted" in fields,
        certainty=_parse_certainty(fields) if "predicted" in fields else None,
        background=_parse_mask(fields["background"], bounds) if "background" in fields else None,
        strokes={int(entry["class"]): _parse_mask(entry, bounds) for entry in fields.get("strokes", ())},
        rejected=_parse_mask(fields["rejected"], bounds) if "rejected" in fields else None,
        classifier_id=str(fields.get("classifier", "")),
        scale=ImageScale.from_json(fields.get("scale")),
    )


def _encode_certainty(certainty: float | None) -> dict[str, float | None]:
    return {"certainty": None if certainty is None else float(certainty)}


def _parse_certainty(fields: dict[str, Any]) -> float | None:
    certainty = fields["predicted"]["certainty"]
    return None if certainty is None else float(certainty)


def _encode_mask(mask: PackedMask) -> dict[str, Any]:
    return {"box": list(map(int, mask.box)), "bits": base64.b64encode(mask.bits).decode()}


def _parse_mask(fields: dict[str, Any], bounds: Box) -> PackedMask:
    box = Box(*map(int, fields["box"]))
    if min(box.shape) < 0 or box.intersect_box(bounds) != box:
        raise ValueError(f"the box of a mask must lie within {list(bounds)}, got {list(box)}")
    bits = base64.b64decode(fields["bits"], validate=True)
    byte_count = (box.area + 7) // 8
    decompressor = zlib.decompressobj()
    if len(decompressor.decompress(bits, byte_count + 1)) != byte_count or not decompressor.eof:
        raise ValueError(f"the bits of a mask with the box {list(box)} must inflate to {byte_count} bytes")
    return PackedMask(box, bits)


def _check_objects(metadata: AnnotationMetadata, objects: RunLengthRaster, classes: Classes) -> None:
    """Check that the object list, the object raster and the class list are consistent."""
    class_ids = metadata.class_ids
    if invalid_ids := [object_id for object_id in class_ids if not 0 < object_id < ID_LIMIT]:
        raise ValueError(f"object ids must be from 1 to {ID_LIMIT - 1}, got {invalid_ids[0]}")
    if unmatched_ids := {*np.unique(objects.values).tolist(), *metadata.hidden_parts} - {0} ^ set(class_ids):
        raise ValueError(
            f"pixels.values and objects must have the same ids, but only one has id {min(unmatched_ids)}"
        )
    if unknown_ids := metadata.used_class_ids - {label_class.id for label_class in (*classes, IGNORE_CLASS)}:
        raise ValueError(f"the class of each object must be listed in classes, got class {min(unknown_ids)}")
