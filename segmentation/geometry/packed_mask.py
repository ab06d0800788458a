"""Compressed masks, for undo steps and saved tracks."""

import zlib
from typing import NamedTuple

import numpy as np

from segmentation.geometry.mask_patch import Box, MaskPatch


class PackedMask(NamedTuple):
    """A `MaskPatch` at one bit per pixel, deflated. An object in a video frame takes 1 to 2 kB."""

    box: Box
    """The position of the mask in the image."""
    bits: bytes
    """The pixels of `box` in row-major order, through `numpy.packbits` and zlib."""

    @classmethod
    def from_patch(cls, patch: MaskPatch, compression_level: int = 3) -> "PackedMask":
        """Compress a patch.

        Args:
            patch: The mask and its position.
            compression_level: The zlib level, from 1 (fastest) to 9 (smallest).
        """
        return cls(patch.box, zlib.compress(np.packbits(patch.mask).tobytes(), compression_level))

    def to_patch(self) -> MaskPatch:
        """Decompress into a new patch."""
        bits = np.unpackbits(np.frombuffer(zlib.decompress(self.bits), np.uint8), count=self.box.area)
        return MaskPatch(self.box, bits.view(bool).reshape(self.box.shape))
