"""The measurement tables of a dataset."""

from dataclasses import dataclass, field

from segmentation.annotations.scale import resolve_pixel_size
from segmentation.datasets.layout import Split
from segmentation.datasets.samples import ImageSample, Sample, iterate_instances
from segmentation.datasets.writer import DatasetWriter
from segmentation.image.image_data import ColorModel, ImageData
from segmentation.io.image_reading import read_image_data
from segmentation.measurements.object_runs import ObjectRuns
from segmentation.measurements.options import MeasurementOptions
from segmentation.measurements.summary import ImageMeasurements, measure_image
from segmentation.measurements.tables import write_measurement_tables


@dataclass
class MeasurementWriter(DatasetWriter):
    """Writes objects.csv, with a row per instance, and photos.csv, with the totals of each sample."""

    _results: list[tuple[str, ImageMeasurements]] = field(default_factory=list)

    def write_sample(self, sample: Sample, split: Split) -> None:
        """Measure the instances of one sample.

        Args:
            sample: The annotated image.
            split: Unused.
        """
        result = measure_sample(sample, self.measurement)
        self._results.append((sample.name, result))
        self.losses["objects left out by the size filter"] += len(result.filtered_ids)

    def write_index(self) -> None:
        """Write both tables."""
        write_measurement_tables(self.directory, self._results, self.class_names)
        if any(result.pixel_size for _, result in self._results):
            unscaled_count = sum(result.pixel_size is None for _, result in self._results)
            self.losses["photos measured in pixels only, since they have no scale"] = unscaled_count


def measure_sample(sample: Sample, options: MeasurementOptions) -> ImageMeasurements:
    """Measure each instance of a sample on its whole mask.

    Args:
        sample: An `ImageSample` is measured on its file's own values and with its scale. Any other
            sample is measured on the RGB pixels of `read_image`.
        options: The size filter, and a pixel size that overrides the sample's.
    """
    if isinstance(sample, ImageSample):
        image = read_image_data(sample.path, sample.page)
        scale, predicted_ids = sample.scale, sample.record.metadata.predictions
        patches = ((instance.id, instance.patch) for instance in sample.record.iterate_instances())
    else:
        image = ImageData(sample.read_image(), color_model=ColorModel.RGB)
        scale, predicted_ids = None, {}
        patches = (
            (instance.id, instance.patch) for instance in iterate_instances(sample, include_ignored=True)
        )
    return measure_image(
        ObjectRuns.from_masks(patches=patches),
        sample.class_ids,
        image,
        options.pixel_size or resolve_pixel_size(scale, image.metadata.pixel_size),
        size_filter=options.size_filter,
        predicted_ids=predicted_ids,
    )
