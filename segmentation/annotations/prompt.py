"""`Prompt`: a click, a stroke or a box that indicates an object."""

import math
from dataclasses import dataclass, replace

import numpy as np

from segmentation.base.arrays import IntArray
from segmentation.base.errors import InputError
from segmentation.geometry.mask_patch import Box


@dataclass(frozen=True, eq=False)
class Prompt:
    """One input of interactive segmentation.

    Attributes:
        pixels: (n, 2) int32 x, y of the pixels that must take the prompt's label. Empty for a box.
        positive: The label: True adds to the selection, False removes from it.
        box: The bounding box of the object, or None for a click or a stroke.
        fill_if_empty: Whether all of `box` is selected if no object is found in it.
    """

    pixels: IntArray
    positive: bool = True
    box: Box | None = None
    fill_if_empty: bool = False

    @classmethod
    def from_click(cls, x: int, y: int, positive: bool = True) -> "Prompt":
        """Create a prompt on one pixel.

        Args:
            x: Column of the pixel.
            y: Row of the pixel.
            positive: True adds to the selection, False removes from it.
        """
        return cls(np.array([[x, y]], np.int32), positive)

    @classmethod
    def from_stroke(cls, points: IntArray, positive: bool = True) -> "Prompt":
        """Create a prompt on every pixel of a polyline.

        Args:
            points: (n, 2) integer x, y of the vertices.
            positive: True adds to the selection, False removes from it.
        """
        offsets = np.concatenate([[0], np.cumsum(np.abs(np.diff(points, axis=0)).max(axis=1))])
        line = [np.interp(np.arange(offsets[-1] + 1), offsets, coordinates) for coordinates in points.T]
        return cls(np.rint(line).astype(np.int32).T, positive)

    @classmethod
    def from_box(cls, box: Box) -> "Prompt":
        """Create a positive box prompt from whole pixels.

        Args:
            box: The bounding box of the object, inside the image.
        """
        return cls(np.empty((0, 2), np.int32), True, box)

    @classmethod
    def from_rectangle(
        cls, rectangle: tuple[float, float, float, float], bounds: Box, *, fill_if_empty: bool = False
    ) -> "Prompt":
        """Create a positive box prompt on every pixel that a rectangle overlaps.

        Args:
            rectangle: x, y, width and height in pixels. It may extend past `bounds`.
            bounds: The box of the whole image.
            fill_if_empty: Whether the whole box is selected if no object is found in it.

        Raises:
            InputError: If the rectangle has no area inside `bounds`.
        """
        x, y, width, height = rectangle
        description = f"the box {x:g},{y:g},{width:g},{height:g}"
        if not (math.isfinite(x + y + width + height) and width > 0 and height > 0):
            raise InputError(f"{description} must be finite, with a width and a height above 0")
        box = Box(math.floor(x), math.floor(y), math.ceil(x + width), math.ceil(y + height))
        box = box.intersect_box(bounds)
        if not box.area:
            raise InputError(f"{description} is outside the {bounds.shape[1]} x {bounds.shape[0]} photo")
        return replace(cls.from_box(box), fill_if_empty=fill_if_empty)

    @property
    def bounding_box(self) -> Box:
        """`box`, or else the smallest box that contains `pixels`."""
        if self.box:
            return self.box
        return Box(*self.pixels.min(axis=0).tolist(), *(self.pixels.max(axis=0) + 1).tolist())

    def crop_to(self, window: Box, factor: int = 1) -> "Prompt":
        """Return the part of this prompt inside `window`, relative to the window's top-left corner.

        Args:
            window: A box in the coordinates of the downsampled image.
            factor: The downsampling factor of that image.
        """
        pixels = self.pixels // factor - np.array(window[:2], np.int32)
        is_inside = ((pixels >= 0) & (pixels < window.shape[::-1])).all(axis=1)
        box = self.box
        if box:
            box = box.to_cells(factor).intersect_box(window).translate_by(-window.left, -window.top)
        return replace(self, pixels=pixels[is_inside], box=box)
