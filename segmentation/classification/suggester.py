"""Suggestions for the images that the user visits, with caches that keep them interactive."""

import threading
from collections.abc import Hashable

import numpy as np
from cachetools import LRUCache

from segmentation.annotations.annotation_store import AnnotationStore
from segmentation.annotations.source_image import SourceImage
from segmentation.base.bands import Monitor
from segmentation.classification.features import GRAY_LAYOUT, ChannelLayout, ImageFeatures
from segmentation.classification.model import ClassifierModel, train_model
from segmentation.classification.predicted_objects import PredictedObjects, find_objects
from segmentation.classification.samples import extract_samples
from segmentation.classification.trainer import DirectoryTrainer
from segmentation.image.image_data import ImageData

# The displayed image and the next one.
CACHED_IMAGE_COUNT = 2


class Suggester:
    """Trains on a directory and predicts single images. Worker threads may call it; one runs at a time.

    Args:
        store: Provides the labels.
    """

    def __init__(self, store: AnnotationStore) -> None:
        self.trainer = DirectoryTrainer(store)
        self._mutex = threading.Lock()
        self._features: LRUCache[Hashable, ImageFeatures] = LRUCache(CACHED_IMAGE_COUNT)
        self._objects: LRUCache[Hashable, PredictedObjects] = LRUCache(CACHED_IMAGE_COUNT)

    def suggest_objects(
        self, image: SourceImage, model: ClassifierModel | None, split_touching: bool, monitor: Monitor
    ) -> PredictedObjects | None:
        """Return the objects that an image's labels lack, or None if it is done or has saved predictions.

        Args:
            image: An image of the store.
            model: A saved classifier with the class ids of the store, or None to train on the labels.
            split_touching: As for `split_objects`.
            monitor: Receives progress, and can cancel.

        Raises:
            InputError: There are too few examples, or the image has other channels than the classifier.
        """
        store = self.trainer.store
        record_name = store.get_record_name(image.path, image.page)
        record = store.read_record(record_name)
        if record and (record.metadata.done or record.metadata.classifier_id):
            return None
        with self._mutex:
            if model is None:
                features = self._get_features(image, ChannelLayout.from_image(image.data), monitor)
                model = self.trainer.get_model(monitor.create_subrange(0, 0.3), {record_name: features})
            key = image.fingerprint, image.page, model, split_touching
            if key not in self._objects:
                features = self._get_features(image, model.layout, monitor)
                self._objects[key] = find_objects(
                    model, features, split_touching, monitor.create_subrange(0.3, 1)
                )
            objects = self._objects[key]
        if record is None or record.fingerprint.shape != image.fingerprint.shape:
            return objects
        return objects.exclude_labeled(
            record.objects.to_array(record.fingerprint.shape, np.int32), record.metadata
        )

    def _get_features(self, image: SourceImage, layout: ChannelLayout, monitor: Monitor) -> ImageFeatures:
        key = image.fingerprint, image.page, layout
        if key not in self._features:
            self._features[key] = ImageFeatures(image.data, layout, monitor)
        return self._features[key]


def warm_up_classifier(monitor: Monitor) -> None:
    """Compile or load the kernels ahead of the first stroke.

    Args:
        monitor: Can cancel.
    """
    class_map = np.pad(np.ones((8, 8), np.int32), 8)
    features = ImageFeatures(ImageData(class_map[..., np.newaxis]), GRAY_LAYOUT, monitor)
    find_objects(train_model([extract_samples(features, class_map)], {}, monitor), features, True, monitor)
