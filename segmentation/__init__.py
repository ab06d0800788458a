"""Photo to regions to selection to label files. See docs/api.md."""

from typing import TYPE_CHECKING

import lazy_loader

from segmentation.base.errors import CancelledError, InputError
from segmentation.image.display import DisplaySettings
from segmentation.image.image_data import PixelSize
from segmentation.io.image_reading import read_image, read_image_data
from segmentation.io.label_maps import read_labels, write_labels
from segmentation.measurements.objects import measure_regions
from segmentation.regions.pipeline import segment
from segmentation.regions.result import Segmentation

if TYPE_CHECKING:
    from segmentation.classification.classifier import PixelClassifier
    from segmentation.selection.selector import Selector

__all__ = [
    "CancelledError",
    "DisplaySettings",
    "InputError",
    "PixelClassifier",
    "PixelSize",
    "Segmentation",
    "Selector",
    "measure_regions",
    "read_image",
    "read_image_data",
    "read_labels",
    "segment",
    "write_labels",
]


# These load on first use, since they bring SciPy and OpenCV with them.
__getattr__, _, _ = lazy_loader.attach(
    __name__,
    submod_attrs={"classification.classifier": ["PixelClassifier"], "selection.selector": ["Selector"]},
)
