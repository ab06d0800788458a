"""labelme's format: one JSON file beside each image."""

import base64
import io
import json
from typing import Any

import numpy as np
from PIL import Image

from segmentation.annotations.classes import IGNORE_CLASS
from segmentation.annotations.objects import ObjectInstance
from segmentation.datasets.layout import Split
from segmentation.datasets.samples import Sample, is_box_only, iterate_instances
from segmentation.datasets.writer import DatasetWriter
from segmentation.io.files import write_bytes

# The first release with the lossless shape type "mask".
LABELME_VERSION = "5.4.0"
IGNORE_LABEL = "__ignore__"


class LabelmeWriter(DatasetWriter):
    """Writes each instance as a shape of type "mask", or "rectangle" if it has only a box."""

    def write_sample(self, sample: Sample, split: Split) -> None:
        """Write the image and NAME.json.

        Args:
            sample: The annotated image.
            split: Unused.
        """
        height, width = sample.shape
        instances = iterate_instances(sample, include_ignored=True)
        content: dict[str, Any] = {
            "version": LABELME_VERSION,
            "flags": {},
            "shapes": [self._encode_instance(sample, instance) for instance in instances],
            "imagePath": self.write_sample_image(sample, self.directory),
            "imageData": None,
            "imageHeight": height,
            "imageWidth": width,
        }
        write_bytes(self.create_sample_path(sample, ".json"), json.dumps(content, indent=1).encode())

    def _encode_instance(self, sample: Sample, instance: ObjectInstance) -> dict[str, Any]:
        box = instance.patch.box
        is_ignored = instance.class_id == IGNORE_CLASS.id
        flags = {"iscrowd": instance.is_crowd, "predicted": instance.is_predicted}
        shape: dict[str, Any] = {
            "label": IGNORE_LABEL if is_ignored else self.class_names[instance.class_id],
            "points": [[box.left, box.top], [box.right - 1, box.bottom - 1]],  # Both corners are inclusive.
            "group_id": instance.id,
            "description": "",
            "shape_type": "rectangle",
            "flags": {name: True for name, is_set in flags.items() if is_set},
            "mask": None,
        }
        if not is_box_only(sample, instance):
            png = io.BytesIO()
            Image.fromarray(instance.patch.mask.astype(np.uint8)).save(png, "PNG")
            shape |= {"shape_type": "mask", "mask": base64.b64encode(png.getvalue()).decode()}
        return shape
