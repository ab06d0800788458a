"""The base class of the dataset writers."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from segmentation.annotations.classes import IGNORE_CLASS, Classes
from segmentation.base.arrays import IntArray, UInt8Array
from segmentation.datasets.layout import Split
from segmentation.datasets.samples import ImageSample, Sample
from segmentation.image.conversion import convert_to_uint8
from segmentation.image.display import render_image
from segmentation.image.image_data import ImageData
from segmentation.io.files import make_directory
from segmentation.io.image_export import write_stored_values
from segmentation.io.image_reading import read_image_data, read_image_metadata
from segmentation.io.image_writing import write_image
from segmentation.io.label_maps import LabelFileType
from segmentation.measurements.options import MeasurementOptions

DISPLAYED_VALUES_LOSS = (
    "deep or multichannel images reduced to 8-bit with automatic contrast (coco keeps the values)"
)


@dataclass
class DatasetWriter:
    """Writes one format. Call `write_sample` for each sample, and then `write_index` once."""

    directory: Path
    """The root of the dataset, which must exist."""
    classes: Classes
    """All classes of the dataset, sorted by id, without `IGNORE_CLASS`."""
    file_type: LabelFileType
    """The file type of label maps, in the formats that offer a choice."""
    tolerance: float = 0
    """The maximum distance in pixels between a polygon and its mask, in the formats that have polygons."""
    measurement: MeasurementOptions = field(default_factory=MeasurementOptions)
    """The options of the measurement tables."""
    losses: Counter[str] = field(default_factory=Counter)
    """Counts of what the format could not represent, by a description for the report."""

    @cached_property
    def class_names(self) -> dict[int, str]:
        """The names by class id, including that of `IGNORE_CLASS`."""
        return {label_class.id: label_class.name for label_class in (*self.classes, IGNORE_CLASS)}

    def write_sample(self, sample: Sample, split: Split) -> None:
        """Write the files of one sample.

        Args:
            sample: The annotated image.
            split: The subset that it belongs to. Formats without splits ignore it.

        Raises:
            InputError: The sample cannot be written. The caller may continue with the next one.
        """
        raise NotImplementedError

    def write_index(self) -> None:
        """Write the files that describe the whole dataset, after at least one sample."""

    def create_sample_path(self, sample: Sample, suffix: str, subdirectory: str = "") -> Path:
        """Return the path of a file that is named after a sample, and create its directory.

        Args:
            sample: Provides the stem.
            suffix: With its dot.
            subdirectory: Relative to `directory`.
        """
        path = self.directory / subdirectory / f"{sample.name}{suffix}"
        make_directory(path.parent)
        return path

    def count_overlaps(self, sample: Sample) -> None:
        """Add the covered instances to `losses`, for a format that stores one instance per pixel.

        Args:
            sample: The sample being written.
        """
        self.losses["objects whose covered parts the label maps lack"] += sample.count_overlapped_instances()

    def count_ignored_instances(self, sample: Sample) -> None:
        """Add the instances of `IGNORE_CLASS` to `losses`, for a format that omits them.

        Args:
            sample: The sample being written.
        """
        ignored_count = sum(class_id == IGNORE_CLASS.id for class_id in sample.class_ids.values())
        self.losses["ignore areas left out, since the format has none"] += ignored_count

    def write_sample_image(
        self, sample: Sample, directory: Path, suffix: str | None = None, *, keep_values: bool = False
    ) -> str:
        """Write the image of a sample upright and without its position, and return the file name.

        Args:
            sample: Provides the pixels and the stem.
            directory: The destination, which is created if necessary.
            suffix: Selects the format. The default is ".jpg" for a lossy source, and otherwise ".png".
            keep_values: The format's readers accept any depth and channels, so such an image keeps its
                values. Otherwise it is written as 8-bit sRGB, and counted in `losses`.
        """
        path = directory / (sample.name + (suffix or (".jpg" if sample.is_lossy else ".png")))
        data = _read_stored_values(sample)
        if data and keep_values and not data.is_ordinary:
            return write_stored_values(make_directory(path.parent), path.stem, data)
        pixels = self._render_sample(sample, data)
        make_directory(path.parent)
        write_image(path, pixels)
        return path.name

    def read_displayed_image(self, sample: Sample) -> UInt8Array:
        """Return (H, W, 3) uint8 sRGB, and count the image in `losses` if that changes its values.

        Args:
            sample: The sample being written.
        """
        return self._render_sample(sample, _read_stored_values(sample))

    def write_label_map(self, sample: Sample, labels: IntArray) -> None:
        """Write a label map as `file_type`. A TIFF keeps the pixel size and georeferencing of a photo.

        Args:
            sample: Provides the stem.
            labels: (H, W) ids.
        """
        metadata = None
        if isinstance(sample, ImageSample) and self.file_type.suffix == ".tif":
            metadata = read_image_metadata(sample.path, sample.page)
        self.file_type.write_labels(self.create_sample_path(sample, self.file_type.suffix), labels, metadata)

    def _render_sample(self, sample: Sample, data: ImageData | None) -> UInt8Array:
        if data is None:
            return sample.read_image()
        self.losses[DISPLAYED_VALUES_LOSS] += not data.is_ordinary
        return convert_to_uint8(render_image(data))


def _read_stored_values(sample: Sample) -> ImageData | None:
    return read_image_data(sample.path, sample.page) if isinstance(sample, ImageSample) else None
