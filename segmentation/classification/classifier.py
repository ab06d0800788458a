"""`PixelClassifier`, the public interface for arrays."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from segmentation.base.arrays import IntArray
from segmentation.base.errors import InputError
from segmentation.classification.classifier_file import MAX_CLASS_ID, encode_model, read_model
from segmentation.classification.features import ChannelLayout, ImageFeatures
from segmentation.classification.instances import split_objects
from segmentation.classification.model import ClassifierModel, PixelPrediction, train_model
from segmentation.classification.samples import UNLABELED, extract_samples
from segmentation.image.image_data import ColorModel, ImageData
from segmentation.io.files import PathLike, write_bytes

Image = NDArray[Any] | ImageData


class PixelClassifier:
    """Learns the class of each pixel from strokes or whole objects. See docs/classification.md.

    An image is an (H, W) or (H, W, C) array of any real dtype, or the result of `read_image_data`. Three
    channels of an array are RGB. Unsigned integers of 8 and 16 bits count as fractions of their maximum.

    Attributes:
        model_: The result of `fit` or `load`.
    """

    model_: ClassifierModel

    @property
    def classes_(self) -> IntArray:
        """The class ids that `predict` can return."""
        return np.array(self._get_model().class_ids)

    def fit(self, images: Sequence[Image], label_maps: Sequence[NDArray[Any]]) -> Self:
        """Train on the labelled pixels of some images, and return this classifier.

        Args:
            images: They have equal channel counts, or are gray and RGB. Their sizes may differ.
            label_maps: One (H, W) integer array of class ids per image. 0 is unlabelled, so the background
                needs an id of its own. Together they have at least two classes.
        """
        if isinstance(images, ImageData) or (isinstance(label_maps, np.ndarray) and label_maps.ndim == 2):
            raise InputError("images and label_maps must be lists; for one image, pass [image], [label_map]")
        if len(images) != len(label_maps) or len(images) == 0:
            raise InputError(
                "images and label_maps must have equal, nonzero lengths, "
                f"got {len(images)} and {len(label_maps)}"
            )
        samples = []
        layout = None
        for index, (image, label_map) in enumerate(zip(images, label_maps, strict=True)):
            data = _convert_image(image, f"images[{index}]")
            own_layout = ChannelLayout.from_image(data)
            if layout is None or (
                layout.channel_count != data.channel_count and layout.is_compatible(own_layout)
            ):
                layout = own_layout
            if layout.channel_count != data.channel_count:
                raise InputError(
                    f"images[{index}] must have a channel count of {layout.channel_count}, "
                    f"got {data.channel_count}"
                )
            class_map = _convert_label_map(label_map, data.values.shape[:2], f"label_maps[{index}]")
            samples.append(extract_samples(ImageFeatures(data, layout), class_map))
        self.model_ = train_model(samples, {})
        return self

    def predict(self, image: Image) -> IntArray:
        """Return (H, W) int32 class ids. A pixel that has no finite value is 0.

        Args:
            image: With the channels of the training images.
        """
        return self._predict_pixels(image).class_map

    def predict_objects(self, image: Image, class_id: int, *, split_touching: bool = True) -> IntArray:
        """Return (H, W) int32 instance ids from 1 for the objects of one class, with 0 elsewhere.

        Small holes are filled and specks are removed. If the class was labelled with whole objects, those
        that are much smaller or larger than the examples are removed.

        Args:
            image: With the channels of the training images.
            class_id: One of `classes_`.
            split_touching: Split objects at their necks. Pass False for branched objects such as plants.
        """
        model = self._get_model()
        if class_id not in model.class_ids:
            raise InputError(f"class_id must be one of {list(model.class_ids)}, got {class_id!r}")
        prediction = self._predict_pixels(image)
        mask = prediction.class_map == class_id
        return split_objects(
            mask, prediction.margins, model.size_ranges.get(class_id), split_touching=split_touching
        )

    def save(self, path: PathLike) -> None:
        """Write the classifier atomically, as versioned JSON.

        Args:
            path: The file to create or replace.
        """
        write_bytes(Path(path), encode_model(self._get_model()))

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a classifier. In one from the window or the command, the background is class 0.

        Args:
            path: A file that `save`, the window or `modeseek classify` has written.
        """
        classifier = cls()
        classifier.model_ = read_model(Path(path))
        return classifier

    def _predict_pixels(self, image: Image) -> PixelPrediction:
        model = self._get_model()
        return model.predict_pixels(ImageFeatures(_convert_image(image, "image"), model.layout))

    def _get_model(self) -> ClassifierModel:
        if not hasattr(self, "model_"):
            raise InputError("this PixelClassifier is not trained; call fit or load first")
        return self.model_


def _convert_image(image: Image, name: str) -> ImageData:
    if isinstance(image, ImageData):
        return image
    values = np.asarray(image)
    if values.ndim not in (2, 3) or values.size == 0 or values.dtype.kind not in "buif":
        raise InputError(
            f"{name} must be a nonempty (H, W) or (H, W, C) array of numbers, "
            f"got {values.dtype} {values.shape}"
        )
    values = np.atleast_3d(values.astype(np.float32) if values.dtype.kind == "b" else values)
    no_data = ~np.isfinite(values) if values.dtype.kind == "f" else None
    return ImageData(
        values,
        no_data=no_data if no_data is not None and no_data.any() else None,
        color_model=ColorModel.RGB if values.shape[2] == 3 else ColorModel.INDEPENDENT,
    )


def _convert_label_map(label_map: NDArray[Any], shape: tuple[int, ...], name: str) -> IntArray:
    labels = np.asarray(label_map)
    if labels.shape != shape or labels.dtype.kind not in "ui":
        raise InputError(f"{name} must be integers of shape {shape}, got {labels.dtype} {labels.shape}")
    if labels.min() < 0 or int(labels.max()) > MAX_CLASS_ID:
        raise InputError(f"{name} must be from 0 to {MAX_CLASS_ID}, got {labels.min()} to {labels.max()}")
    class_map = labels.astype(np.int32)
    class_map[class_map == 0] = UNLABELED
    return class_map
