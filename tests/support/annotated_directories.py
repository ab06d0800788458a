"""Creates directories of annotated images through the same calls as the window."""

import contextlib
import json
import zlib

import numpy as np
from PIL import Image

from segmentation.annotations.annotation_store import AnnotationStore
from segmentation.annotations.classes import LabelClass
from segmentation.annotations.image_collection import ImageCollection
from segmentation.annotations.source_image import SourceImage
from segmentation.geometry.mask_patch import MaskPatch
from tests.support.synthetic_images import create_disc_mask, create_random_image

DISC = create_disc_mask((24, 32), 8, 12, 6)


def create_image_file(directory, name, shape=(24, 32), seed=0):
    """Write a random image of shape (H, W), creating `directory` if necessary, and return its path."""
    directory.mkdir(parents=True, exist_ok=True)
    Image.fromarray(create_random_image(*shape, seed)).save(directory / name)
    return directory / name


def open_store(source_directory, storage_directory=None):
    """Return a context manager for an `AnnotationStore`."""
    return contextlib.closing(AnnotationStore(source_directory, storage_directory))


def annotate_image(store, image_path, objects, class_ids=None, done=False):
    """Add the objects of an (H, W) label map with consecutive labels, and return whether they were saved."""
    image = SourceImage.from_file(image_path)
    annotation, _ = store.open_annotation(image)
    patch = MaskPatch.from_mask(np.asarray(objects) > 0)
    labels = np.asarray(objects, np.int32)[patch.box.slices][patch.mask]
    annotation.add_objects(patch, labels, class_ids or [1] * int(np.max(objects)))
    annotation.update_metadata(done=done)
    annotation.commit_edit()
    store.save_annotation(image, annotation)
    return store.autosave.flush()


def set_class_names(store, *names):
    """Add or replace the classes with ids from 1."""
    for class_id, name in enumerate(names, 1):
        store.class_registry.replace_class(None, LabelClass.from_id(class_id, name))


def load_annotation(image_path):
    """Return the saved annotation of an image, and assert that it has no conflict."""
    with open_store(image_path.parent) as store:
        annotation, conflict_reason = store.open_annotation(SourceImage.from_file(image_path))
        assert conflict_reason is None
        return annotation


@contextlib.contextmanager
def open_tree(directory):
    """Open the store of a directory with its subdirectories, as a command does."""
    with contextlib.closing(AnnotationStore.open_saved(directory)) as store:
        store.attach_images(ImageCollection.from_path(directory))
        yield store


def create_labeled_directory(directory, class_names):
    """Write a distinct image with one object for each relative path in `class_names`."""
    directory.mkdir(parents=True, exist_ok=True)
    with open_store(directory) as store:
        for relative_path, class_name in class_names.items():
            path = directory / relative_path
            create_image_file(
                path.parent, path.name, seed=zlib.crc32(f"{directory.name}/{relative_path}".encode())
            )
            assert annotate_image(
                store, path, DISC, store.class_registry.register_classes([(None, class_name)])
            )
    return directory


def list_classes(store):
    return [(label_class.id, label_class.name) for label_class in store.classes]


def read_class_names(directory):
    """Return the class names of the objects by relative image path, and check that each image matches."""
    class_names = {}
    with open_tree(directory) as store:
        for record_name in store.list_record_names():
            relative_path, page = store.locate_record(record_name)
            record = store.read_record(record_name)
            store.check_image(directory / relative_path, page, record)
            names = dict(list_classes(store))
            class_names[relative_path] = [names[class_id] for class_id in record.metadata.class_ids.values()]
    return class_names


def downgrade_to_version_1(directory):
    """Rewrite the saved files of a tree, whose objects must not overlap, in format version 1."""
    for path in directory.rglob("modeseek-labels/*.json"):
        fields = json.loads(path.read_text()) | {"version": 1}
        for key in "class_list", "aliases":
            fields.pop(key, None)
        if "photo" in fields:
            del fields["photo"]["file_size"], fields["photo"]["pixel_crc32"]
        path.write_text(json.dumps(fields))
