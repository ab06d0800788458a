"""Annotated images as dataset writers receive them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from segmentation.annotations.classes import IGNORE_CLASS
from segmentation.annotations.objects import ObjectInstance
from segmentation.annotations.records import AnnotationRecord
from segmentation.annotations.scale import ImageScale
from segmentation.base.arrays import IntArray, UInt8Array
from segmentation.image.conversion import convert_to_uint8
from segmentation.io.image_reading import read_rgb

LOSSY_SUFFIXES = ".jpg", ".jpeg", ".jfif", ".heic", ".heif", ".avif"


@dataclass(frozen=True)
class FrameDetails:
    """What distinguishes a video frame from a photo. Its instance ids are track ids."""

    index: int
    """The position of the frame in its video, from 0."""
    box_only_ids: frozenset[int] = frozenset()
    """The instances that have no mask. Their patches are filled boxes."""


class Sample(Protocol):
    """An annotated image or video frame. Its pixels are read on demand, and are not cached."""

    @property
    def name(self) -> str:
        """The stem of its exported files, unique in the dataset. Without splits, it may have directories."""

    @property
    def split_key(self) -> str:
        """The relative path of the source file.

        Samples with equal keys, such as the frames of a video, are assigned to the same split, so that
        near-duplicates do not occur in both the training and the validation set.
        """

    @property
    def shape(self) -> tuple[int, int]:
        """Height and width in pixels."""

    @property
    def class_ids(self) -> Mapping[int, int]:
        """The class id of each instance, by instance id."""

    @property
    def is_lossy(self) -> bool:
        """Whether the source has lossy compression, in which case JPEG is adequate for a copy."""

    @property
    def frame(self) -> FrameDetails | None:
        """None unless the sample is a video frame."""

    def read_image(self) -> UInt8Array:
        """Return the upright image as (H, W, 3) uint8 sRGB. The caller must not modify it."""

    def read_instance_map(self) -> IntArray:
        """Return (H, W) int32: the id of the top instance at each pixel, or 0."""

    def read_instances(self) -> Iterator[ObjectInstance]:
        """Yield every instance with its whole mask, from the bottom to the top."""

    def count_overlapped_instances(self) -> int:
        """Return the number of instances of which the instance map lacks some pixels."""


@dataclass(frozen=True)
class ImageSample:
    """A `Sample` for one page of an image file."""

    name: str
    """The stem of its exported files."""
    split_key: str
    """The path of the file, relative to the root of its `ImageCollection`."""
    path: Path
    """The image file."""
    page: int
    """The page index, from 0."""
    record: AnnotationRecord
    """The annotation of the page."""
    scale: ImageScale | None = None
    """The result of `read_image_scale`, for measurements."""
    frame: None = None
    """A photo is no video frame."""

    @property
    def shape(self) -> tuple[int, int]:
        """Height and width in pixels."""
        return self.record.fingerprint.shape

    @property
    def class_ids(self) -> Mapping[int, int]:
        """The class id of each object, by object id."""
        return self.record.metadata.class_ids

    @property
    def is_lossy(self) -> bool:
        """Whether the suffix of the file is that of a lossy format."""
        return self.path.suffix.lower() in LOSSY_SUFFIXES

    def read_image(self) -> UInt8Array:
        """Decode the page as (H, W, 3) uint8 sRGB."""
        return convert_to_uint8(read_rgb(self.path, self.page)[0])

    def read_instance_map(self) -> IntArray:
        """Return (H, W) int32: the id of the top object at each pixel, or 0."""
        return self.record.objects.to_array(self.shape, np.int32)

    def read_instances(self) -> Iterator[ObjectInstance]:
        """Yield every object with its whole mask, from the bottom to the top."""
        return self.record.iterate_instances()

    def count_overlapped_instances(self) -> int:
        """Return the number of objects that others cover, in part or completely."""
        return len(self.record.metadata.hidden_parts)


def iterate_instances(sample: Sample, *, include_ignored: bool = False) -> Iterator[ObjectInstance]:
    """Yield the instances of a sample with their whole masks, from the bottom to the top.

    Args:
        sample: Its masks are read once.
        include_ignored: Also yield the instances of `IGNORE_CLASS`.
    """
    for instance in sample.read_instances():
        if include_ignored or instance.class_id != IGNORE_CLASS.id:
            yield instance


def is_box_only(sample: Sample, instance: ObjectInstance) -> bool:
    """Return whether the patch of an instance is a filled box that stands in for a mask.

    Args:
        sample: The annotated image.
        instance: One of its instances.
    """
    return sample.frame is not None and instance.id in sample.frame.box_only_ids


def list_instance_ids(sample: Sample) -> list[int]:
    """Return the sorted ids of the instances that are not of `IGNORE_CLASS`.

    Args:
        sample: No pixels of it are read.
    """
    return sorted(
        instance_id for instance_id, class_id in sample.class_ids.items() if class_id != IGNORE_CLASS.id
    )


def remap_instances(instance_map: IntArray, values: Mapping[int, int]) -> IntArray:
    """Return (H, W) int32 in which each instance id is replaced by a value.

    Args:
        instance_map: (H, W) instance ids, with 0 for the background.
        values: The new value by instance id. Other ids become 0.
    """
    # Ids above the highest key are clipped to the last entry, which stays 0.
    lookup_table = np.zeros(max(values, default=0) + 2, np.int32)
    lookup_table[list(values)] = list(values.values())
    return lookup_table.take(instance_map, mode="clip")
