"""The classifier file: versioned JSON that holds only numbers and names. See docs/classification.md."""

import json
from dataclasses import asdict
from pathlib import Path

import numpy as np

from segmentation.base.errors import InputError
from segmentation.classification.features import MAX_CHANNEL_COUNT, RGB_LAYOUT, ChannelLayout
from segmentation.classification.instances import SizeRange
from segmentation.classification.model import ClassifierModel
from segmentation.classification.perceptron import HIDDEN_UNIT_COUNT, Perceptron
from segmentation.io.files import open_input
from segmentation.storage.format_checks import check_condition, check_format

FORMAT_NAME = "modeseek-classifier"
FORMAT_VERSION = 1
FILE_SUFFIX = ".json"
MAX_FILE_BYTES = 64 * 2**20
MAX_CLASS_ID = 2**24


def encode_model(model: ClassifierModel) -> bytes:
    """Return the content of a classifier file.

    Args:
        model: Its float32 parameters are stored exactly.
    """
    classes = [
        {
            "id": class_id,
            "name": model.class_names.get(class_id),
            "size_range": model.size_ranges.get(class_id),
        }
        for class_id in model.class_ids
    ]
    fields = {
        "format": FORMAT_NAME,
        "version": FORMAT_VERSION,
        "layout": asdict(model.layout),
        "classes": classes,
        "perceptron": {name: values.tolist() for name, values in model.perceptron._asdict().items()},
    }
    return json.dumps(fields).encode()


def read_model(path: Path) -> ClassifierModel:
    """Read and validate a classifier file.

    Args:
        path: A file with the content of `encode_model`.

    Raises:
        InputError: The file is missing, damaged, of another format or of a newer version.
    """
    with open_input(path) as stream:
        content = stream.read(MAX_FILE_BYTES)
        if FORMAT_NAME.encode() not in content:
            raise InputError("this is not a ModeSeek classifier file")
        fields = check_format(json.loads(content), FORMAT_NAME, FORMAT_VERSION)
        layout = ChannelLayout(int(fields["layout"]["channel_count"]), bool(fields["layout"]["is_rgb"]))
        check_condition(
            layout == RGB_LAYOUT if layout.is_rgb else 1 <= layout.channel_count <= MAX_CHANNEL_COUNT,
            f"layout is invalid: {fields['layout']}",
        )
        classes = {int(item["id"]): item for item in fields["classes"]}
        check_condition(
            len(classes) >= 2 and min(classes) >= 0 and max(classes) <= MAX_CLASS_ID,
            f"classes must have at least 2 ids from 0 to {MAX_CLASS_ID}, got {list(classes)}",
        )
        perceptron = Perceptron(
            *(np.array(fields["perceptron"][key], np.float32) for key in Perceptron._fields)
        )
        _check_parameters(perceptron, len(layout.feature_levels), len(classes))
        size_ranges = {
            key: SizeRange(*map(float, item["size_range"]))
            for key, item in classes.items()
            if item["size_range"]
        }
        names = {key: str(item["name"]) for key, item in classes.items() if item["name"]}
        return ClassifierModel(layout, tuple(classes), perceptron, size_ranges, names)


def _check_parameters(perceptron: Perceptron, feature_count: int, class_count: int) -> None:
    """Check every shape, since the kernel checks no bounds."""
    expected_shapes = (
        *((feature_count,), (feature_count,)),
        *((feature_count, HIDDEN_UNIT_COUNT), (HIDDEN_UNIT_COUNT,)),
        *((HIDDEN_UNIT_COUNT, class_count), (class_count,)),
    )
    for (name, values), shape in zip(perceptron._asdict().items(), expected_shapes, strict=True):
        check_condition(values.shape == shape, f"{name} must have shape {shape}, got {values.shape}")
        check_condition(np.isfinite(values).all(), f"{name} must be finite")
