"""YOLO segmentation and detection, in the layout of Ultralytics."""

import numpy as np
import yaml

from segmentation.base.arrays import Float64Array
from segmentation.datasets.layout import Split
from segmentation.datasets.samples import Sample, iterate_instances
from segmentation.datasets.writer import DatasetWriter
from segmentation.geometry.contours import trace_inset_polygon
from segmentation.geometry.mask_patch import MaskPatch
from segmentation.geometry.morphology import label_components
from segmentation.io.files import write_bytes


class YoloWriter(DatasetWriter):
    """Writes images/SPLIT/, labels/SPLIT/ and data.yaml. Classes are indexed from 0, in id order."""

    def write_sample(self, sample: Sample, split: Split) -> None:
        """Write the image, and a text file with one line per instance in normalized coordinates.

        Args:
            sample: The annotated image.
            split: Selects the image and label directories.
        """
        self.write_sample_image(sample, self.directory / "images" / split)
        self.count_ignored_instances(sample)
        class_indices = {label_class.id: index for index, label_class in enumerate(self.classes)}
        decimals = max(6, len(str(max(sample.shape))) + 2)  # Accurate to 0.005 pixels.
        lines = []
        for instance in iterate_instances(sample):
            if instance.is_crowd:
                self.losses["crowds left out, since the format has none"] += 1
                continue
            coordinates = (self._encode_patch(instance.patch) / sample.shape[::-1]).ravel()
            coordinate_text = " ".join(f"{coordinate:.{decimals}f}" for coordinate in coordinates)
            lines.append(f"{class_indices[instance.class_id]} {coordinate_text}\n")
        write_bytes(self.create_sample_path(sample, ".txt", f"labels/{split}"), "".join(lines).encode())

    def write_index(self) -> None:
        """Write data.yaml."""
        splits = [split for split in ("train", "val", "test") if (self.directory / "images" / split).is_dir()]
        # Training code requires "train" and "val", so an empty split refers to the images of another.
        directories = {"train": splits[0], "val": splits[0]} | {split: split for split in splits}
        content: dict[str, object] = {split: f"images/{name}" for split, name in directories.items()}
        content["names"] = dict(enumerate(label_class.name for label_class in self.classes))
        write_bytes(
            self.directory / "data.yaml",
            yaml.safe_dump(content, encoding="utf-8", allow_unicode=True, sort_keys=False),
        )

    def _encode_patch(self, patch: MaskPatch) -> Float64Array:
        """Return the (N, 2) x, y pairs of one line, in pixels."""
        has_parts = bool(label_components(patch).max() > 1)
        self.losses["objects whose parts are joined by bridges, which Ultralytics draws"] += has_parts
        return trace_inset_polygon(patch, self.tolerance)


class YoloBoxWriter(YoloWriter):
    """Writes the center and the size of each bounding box instead of a polygon."""

    def _encode_patch(self, patch: MaskPatch) -> Float64Array:
        corners = np.reshape(patch.box, (2, 2))
        return np.array([corners.mean(axis=0), corners[1] - corners[0]])
