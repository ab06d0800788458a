"""Masks cropped to a bounding box, so that the cost of an edit is independent of the image size."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from segmentation.base.arrays import Mask
from segmentation.geometry.coordinates import Point, Rectangle


class Box(NamedTuple):
    """The pixels with `left <= x < right` and `top <= y < bottom`."""

    left: int
    top: int
    right: int
    bottom: int

    @classmethod
    def from_shape(cls, shape: tuple[int, ...]) -> "Box":
        """Return the box that covers an image.

        Args:
            shape: (H, W, ...) of the image.
        """
        return cls(0, 0, shape[1], shape[0])

    @classmethod
    def from_mask(cls, mask: Mask) -> "Box":
        """Return the bounding box of the true pixels, or an empty box if there are none.

        Args:
            mask: (H, W) bool.
        """
        rows = np.flatnonzero(mask.any(axis=1))
        if len(rows) == 0:
            return cls(0, 0, 0, 0)
        columns = np.flatnonzero(mask[rows[0] : rows[-1] + 1].any(axis=0))
        return cls(int(columns[0]), int(rows[0]), int(columns[-1]) + 1, int(rows[-1]) + 1)

    @classmethod
    def from_points(cls, points: Sequence[Point]) -> "Box":
        """Return the bounding box of the pixels that contain the points.

        Args:
            points: At least one x, y in pixels.
        """
        top_left = np.floor(np.min(points, axis=0))
        bottom_right = np.floor(np.max(points, axis=0)) + 1
        return cls(*map(int, top_left), *map(int, bottom_right))

    @classmethod
    def from_rectangle(cls, rectangle: Rectangle, image_shape: tuple[int, ...]) -> "Box":
        """Return the nearest whole pixels inside an image, at least one for a rectangle with an area.

        Args:
            rectangle: x, y, width and height in pixels. One that is not finite gives an empty box.
            image_shape: (H, W, ...) of the image.
        """
        x, y, width, height = rectangle
        if not (np.isfinite(rectangle).all() and width > 0 and height > 0):
            return cls(0, 0, 0, 0)
        left, top = round(x), round(y)
        box = cls(left, top, max(round(x + width), left + 1), max(round(y + height), top + 1))
        return box.intersect_box(cls.from_shape(image_shape))

    @property
    def shape(self) -> tuple[int, int]:
        """Height and width in pixels."""
        return self.bottom - self.top, self.right - self.left

    @property
    def area(self) -> int:
        """The number of pixels."""
        return self.shape[0] * self.shape[1]

    @property
    def slices(self) -> tuple[slice, slice]:
        """The row and column slices that crop an image to this box."""
        return slice(self.top, self.bottom), slice(self.left, self.right)

    def contains_point(self, x: float, y: float) -> bool:
        """Return whether a point is inside. The right and bottom edges are excluded.

        Args:
            x: Horizontal position in pixels.
            y: Vertical position in pixels.
        """
        return self.left <= x < self.right and self.top <= y < self.bottom

    def translate_by(self, x: int, y: int) -> "Box":
        """Return this box shifted by an offset.

        Args:
            x: Offset to the right in pixels.
            y: Offset downwards in pixels.
        """
        return Box(self.left + x, self.top + y, self.right + x, self.bottom + y)

    def add_margin(self, margin: int) -> "Box":
        """Return this box extended on all four sides.

        Args:
            margin: Pixels to add on each side.
        """
        return Box(self.left - margin, self.top - margin, self.right + margin, self.bottom + margin)

    def scale_by(self, factor: int) -> "Box":
        """Return this box scaled about the origin.

        Args:
            factor: Multiplies all four coordinates.
        """
        return Box(*(coordinate * factor for coordinate in self))

    def to_cells(self, factor: int) -> "Box":
        """Return the cells of a coarser grid that this box overlaps.

        Args:
            factor: The side length of a cell in pixels.
        """
        return Box(
            self.left // factor, self.top // factor, -(-self.right // factor), -(-self.bottom // factor)
        )

    def intersect_box(self, other: "Box") -> "Box":
        """Return the intersection. For disjoint boxes, it is an empty box on the border of `other`.

        Args:
            other: The box to clip to.
        """
        left, right = (min(max(x, other.left), other.right) for x in (self.left, self.right))
        top, bottom = (min(max(y, other.top), other.bottom) for y in (self.top, self.bottom))
        return Box(left, top, right, bottom)

    def union_box(self, other: "Box") -> "Box":
        """Return the smallest box that contains both. An empty box is ignored.

        Args:
            other: A box in the same image.
        """
        if not (self.area and other.area):
            return self if self.area else other
        return Box(*map(min, self[:2], other[:2]), *map(max, self[2:], other[2:]))


@dataclass(frozen=True)
class MaskPatch:
    """A mask that is false outside a box."""

    box: Box
    """The position of `mask` in the image."""
    mask: Mask
    """Bool, of shape `box.shape`."""

    @classmethod
    def from_mask(cls, mask: Mask, left: int = 0, top: int = 0) -> "MaskPatch":
        """Crop a mask to its bounding box. The patch is a view of `mask`, not a copy.

        Args:
            mask: (H, W) bool.
            left: The image column of `mask[0, 0]`.
            top: The image row of `mask[0, 0]`.
        """
        box = Box.from_mask(mask)
        return cls(box.translate_by(left, top), mask[box.slices])

    def union_patch(self, other: "MaskPatch") -> "MaskPatch":
        """Return the pixels that are in either patch.

        Args:
            other: A patch in the same image.
        """
        box = self.box.union_box(other.box)
        return MaskPatch(box, self.to_mask(box) | other.to_mask(box))

    def to_mask(self, box: Box) -> Mask:
        """Return a new mask of shape `box.shape`, cropped or padded with false as necessary.

        Args:
            box: The part of the image that the result covers.
        """
        mask = np.zeros(box.shape, bool)
        overlap = self.box.intersect_box(box)
        if overlap.area:
            source = self.mask[overlap.translate_by(-self.box.left, -self.box.top).slices]
            mask[overlap.translate_by(-box.left, -box.top).slices] = source
        return mask


EMPTY_PATCH = MaskPatch(Box(0, 0, 0, 0), np.zeros((0, 0), bool))
