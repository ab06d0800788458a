"""Pascal VOC segmentation."""

from dataclasses import dataclass, field

from segmentation.annotations.classes import IGNORE_CLASS
from segmentation.base.errors import InputError
from segmentation.datasets.class_table import write_class_table
from segmentation.datasets.layout import Split
from segmentation.datasets.samples import Sample, remap_instances
from segmentation.datasets.writer import DatasetWriter
from segmentation.io.files import make_directory, write_bytes
from segmentation.io.label_maps import write_labels

# The value of ignored pixels, in both the class map and the object map.
VOID_LABEL = 255


@dataclass
class VocWriter(DatasetWriter):
    """Writes JPEGImages/, SegmentationClass/, SegmentationObject/ and ImageSets/Segmentation/."""

    _names_by_image_set: dict[str, list[str]] = field(
        default_factory=lambda: {"train": [], "val": [], "trainval": []}
    )

    def write_sample(self, sample: Sample, split: Split) -> None:
        """Write the image as JPEG, and its class and object maps as palette PNG.

        Args:
            sample: The annotated image. Its class ids and its instance count must be below `VOID_LABEL`.
            split: The image set that lists it, and "trainval" unless it is "test".
        """
        class_ids = {
            instance_id: class_id
            for instance_id, class_id in sample.class_ids.items()
            if class_id != IGNORE_CLASS.id
        }
        if (max_label := max([len(class_ids), *class_ids.values()])) >= VOID_LABEL:
            raise InputError(
                f"Pascal VOC stores class and object ids up to {VOID_LABEL - 1}, not {max_label:,}"
            )
        self.write_sample_image(sample, self.directory / "JPEGImages", ".jpg")
        instance_map = sample.read_instance_map()
        void_labels = dict.fromkeys(sample.class_ids, VOID_LABEL)
        sequential_ids = {instance_id: label for label, instance_id in enumerate(class_ids, 1)}
        for subdirectory, labels in ("SegmentationClass", class_ids), ("SegmentationObject", sequential_ids):
            path = self.create_sample_path(sample, ".png", subdirectory)
            write_labels(path, remap_instances(instance_map, void_labels | labels), palette=True)
        self.count_overlaps(sample)
        for image_set in [split] if split == "test" else [split, "trainval"]:
            self._names_by_image_set.setdefault(image_set, []).append(sample.name)

    def write_index(self) -> None:
        """Write the image sets and the class table."""
        image_set_directory = make_directory(self.directory / "ImageSets" / "Segmentation")
        for image_set, names in self._names_by_image_set.items():
            text = "".join(f"{name}\n" for name in names)
            write_bytes(image_set_directory / f"{image_set}.txt", text.encode(errors="surrogateescape"))
        write_class_table(self.directory, self.classes, VOID_LABEL)
