"""Formats that consist of plain images or tables: label maps, masks, cut-outs, overlays."""

from dataclasses import dataclass, field

import numpy as np

from segmentation.annotations.classes import IGNORE_CLASS
from segmentation.base.arrays import IntArray
from segmentation.datasets.class_table import OBJECT_TABLE_FILE, write_class_table
from segmentation.datasets.layout import Split
from segmentation.datasets.samples import Sample, iterate_instances, list_instance_ids, remap_instances
from segmentation.datasets.writer import DatasetWriter
from segmentation.geometry.mask_patch import Box
from segmentation.io.files import make_directory
from segmentation.io.image_writing import write_image, write_mask
from segmentation.io.tables import Columns, write_table
from segmentation.rendering.cutout import compute_edge_radius, render_cutout
from segmentation.rendering.overlays import LabelColormap, draw_labels

OVERLAY_OPACITY = 0.4


class ClassMapWriter(DatasetWriter):
    """Writes label maps of class ids, and the class table."""

    @property
    def ignore_value(self) -> int:
        """The maximum of the narrowest label dtype that leaves a value free for `IGNORE_CLASS`."""
        max_class_id = max(label_class.id for label_class in self.classes)
        return next(value for value in (255, 65_535, 2**31 - 1) if value > max_class_id)

    def write_sample(self, sample: Sample, split: Split) -> None:
        """Write one class map.

        Args:
            sample: The annotated image.
            split: Unused.
        """
        values = {
            instance_id: self.ignore_value if class_id == IGNORE_CLASS.id else class_id
            for instance_id, class_id in sample.class_ids.items()
        }
        self.write_label_map(sample, remap_instances(sample.read_instance_map(), values))
        self.count_overlaps(sample)

    def write_index(self) -> None:
        """Write the class table."""
        write_class_table(self.directory, self.classes, self.ignore_value)


@dataclass
class _ObjectTableWriter(DatasetWriter):
    """A writer that also lists the sample and the class of each instance in objects.csv."""

    _tables: list[Columns] = field(default_factory=list)

    def write_index(self) -> None:
        """Write objects.csv."""
        columns = {name: np.concatenate([table[name] for table in self._tables]) for name in self._tables[0]}
        if not columns["crowd"].any():
            del columns["crowd"]
        write_table(self.directory / OBJECT_TABLE_FILE, columns)

    def _append_rows(self, sample: Sample) -> None:
        """List the instances of a sample from the bottom to the top."""
        rows = [(item.id, item.class_id, item.is_crowd) for item in iterate_instances(sample)]
        instance_ids, class_ids, crowd_flags = np.array(rows, int).reshape(-1, 3).T
        self._tables.append(
            {
                "photo": np.array([sample.name] * len(rows), object),
                "object": instance_ids,
                "class_id": class_ids,
                "class": np.array([self.class_names[class_id] for class_id in class_ids], object),
                "crowd": crowd_flags,
            }
        )


class ObjectMapWriter(_ObjectTableWriter):
    """Writes label maps of instance ids."""

    def write_sample(self, sample: Sample, split: Split) -> None:
        """Write one instance map.

        Args:
            sample: The annotated image.
            split: Unused.
        """
        self.write_label_map(sample, _read_without_ignored(sample))
        self.count_overlaps(sample)
        self.count_ignored_instances(sample)
        self._append_rows(sample)


class MaskWriter(DatasetWriter):
    """Writes one binary mask per sample."""

    def write_sample(self, sample: Sample, split: Split) -> None:
        """Write the union of all instances as NAME.png.

        Args:
            sample: The annotated image.
            split: Unused.
        """
        write_mask(self.create_sample_path(sample, ".png"), _read_without_ignored(sample) > 0)
        self.count_ignored_instances(sample)


class ObjectMaskWriter(_ObjectTableWriter):
    """Writes one full-size binary mask per instance."""

    def write_sample(self, sample: Sample, split: Split) -> None:
        """Write masks/NAME/ID.png for each instance.

        Args:
            sample: The annotated image.
            split: Unused.
        """
        mask_directory = make_directory(self.directory / "masks" / sample.name)
        bounds = Box.from_shape(sample.shape)
        for instance in iterate_instances(sample):
            write_mask(mask_directory / f"{instance.id}.png", instance.patch.to_mask(bounds))
        self.count_ignored_instances(sample)
        self._append_rows(sample)


class CutoutWriter(_ObjectTableWriter):
    """Writes one cropped RGBA image per instance."""

    def write_sample(self, sample: Sample, split: Split) -> None:
        """Write cutouts/NAME/ID.png for each instance.

        Args:
            sample: The annotated image.
            split: Unused.
        """
        image = self.read_displayed_image(sample)
        bounds = Box.from_shape(sample.shape)
        cutout_directory = make_directory(self.directory / "cutouts" / sample.name)
        radius = compute_edge_radius(bounds.area)
        for instance in iterate_instances(sample):
            crop_box = instance.patch.box.add_margin(4 * radius).intersect_box(bounds)
            crop = np.ascontiguousarray(image[crop_box.slices])
            cutout = render_cutout(crop, instance.patch.to_mask(crop_box), radius)
            visible_box = Box.from_mask(cutout[..., 3] > 0)
            write_image(cutout_directory / f"{instance.id}.png", cutout[visible_box.slices])
        self._append_rows(sample)


class OverlayWriter(DatasetWriter):
    """Writes the images with their instances drawn in the class colors."""

    def write_sample(self, sample: Sample, split: Split) -> None:
        """Write one overlay as NAME.png.

        Args:
            sample: The annotated image.
            split: Unused.
        """
        image = sample.read_image().copy()
        colormap = LabelColormap.from_objects(sample.class_ids, self.classes, OVERLAY_OPACITY)
        rows = np.arange(image.shape[0])
        columns = np.arange(image.shape[1])
        draw_labels(image, sample.read_instance_map(), rows, columns, colormap)
        write_image(self.create_sample_path(sample, ".png"), image)


def _read_without_ignored(sample: Sample) -> IntArray:
    """Return the instance map with the instances of `IGNORE_CLASS` set to 0."""
    identity = {instance_id: instance_id for instance_id in list_instance_ids(sample)}
    return remap_instances(sample.read_instance_map(), identity)
