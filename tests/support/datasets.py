"""Test data and shortcuts for the dataset export and import tests."""

import numpy as np

from segmentation.annotations.image_collection import ImageCollection
from segmentation.datasets.catalog import DatasetFormat
from segmentation.datasets.exporting import ExportOptions, export_annotations
from segmentation.datasets.importing import import_labels
from segmentation.datasets.readers.sources import ImportOptions
from segmentation.geometry.mask_patch import Box
from tests.support.annotated_directories import annotate_image, create_image_file, open_store, set_class_names
from tests.support.synthetic_images import create_disc_mask

SHAPE = 24, 32
# Names that need escaping in CSV, YAML and file paths.
CLASS_NAMES = '=HYPERLINK("x")', "../猫: 'a', <b>b</b> 🐈\n- no"


def create_instance_map(seed):
    """Return four objects with holes, nested components, single pixels, and diagonal and border contacts."""
    rng = np.random.default_rng(seed)
    objects = rng.integers(0, 3, (6, 8)).repeat(4, axis=0).repeat(4, axis=1)
    for radius, label in (8, 3), (5, 0), (1, 3):
        objects[create_disc_mask(SHAPE, 15, 12, radius)] = label
    objects[rng.random(SHAPE) < 0.05] = 2
    objects[0, 0] = 4
    objects[-1, -1] = 1
    objects[0, -1] = 2
    return objects


def create_annotated_directory(root, objects, class_ids=(1, 2, 2, 1)):
    """Create `root`/photos with one annotated image, a.png, and return that directory."""
    image_path = create_image_file(root / "photos", "a.png", objects.shape)
    with open_store(image_path.parent) as store:
        set_class_names(store, *CLASS_NAMES)
        annotate_image(store, image_path, objects, list(class_ids))
    return image_path.parent


def export_directory(image_directory, format_name, output_directory=None, **options):
    """Export all images, and return the output directory (by default the sibling "out") and the report."""
    output_directory = output_directory or image_directory.parent / "out"
    images = ImageCollection.from_directory(image_directory)
    export_options = ExportOptions(format=DatasetFormat(format_name), **options)
    with open_store(image_directory) as store:
        return output_directory, export_annotations(store, images, output_directory, export_options)


def import_directory(image_directory, source, **options):
    """Import for all images, and return the report."""
    with open_store(image_directory) as store:
        images = ImageCollection.from_directory(image_directory)
        return import_labels(store, images, source, ImportOptions(**options))


def read_saved_objects(image_directory):
    """Return the class names by id, and by relative path each image's (class name, mask, instance) tuples."""
    with open_store(image_directory) as store:
        store.attach_images(ImageCollection.from_directory(image_directory))
        records = {name.removesuffix(".json"): store.read_record(name) for name in store.list_record_names()}
        names = {label_class.id: label_class.name for label_class in store.classes}
    return names, {
        path: [
            (
                names.get(item.class_id, "ignore"),
                item.patch.to_mask(Box.from_shape(record.fingerprint.shape)),
                item,
            )
            for item in record.iterate_instances()
        ]
        for path, record in records.items()
    }


def read_saved_areas(image_directory):
    """Return by relative path the class name and the area of each object, from the bottom to the top."""
    _, objects = read_saved_objects(image_directory)
    return {path: [(name, int(mask.sum())) for name, mask, _ in items] for path, items in objects.items()}
