"""The tensors of the model's weights file."""

from pathlib import Path
from typing import Protocol

from safetensors import safe_open

from segmentation.base.arrays import FloatArray
from segmentation.io.files import wrap_file_errors


class Weights(Protocol):
    """Float32 tensors, by their names in transformers' `Sam2VideoModel`."""

    def __getitem__(self, name: str, /) -> FloatArray:
        """Return one tensor.

        Args:
            name: For example "mask_decoder.iou_token.weight".
        """


class WeightsFile:
    """`Weights` that are read on demand, so that the file is neither held in memory nor kept open.

    Args:
        path: A safetensors file.
    """

    def __init__(self, path: Path) -> None:
        self._path = path

    def __getitem__(self, name: str, /) -> FloatArray:
        """Read one tensor.

        Args:
            name: For example "mask_decoder.iou_token.weight".
        """
        with wrap_file_errors(self._path), safe_open(self._path, "np") as tensors:
            tensor: FloatArray = tensors.get_tensor(name)
        return tensor
