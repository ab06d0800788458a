"""Opening 10,000 photos in flat and nested directories, and editing 5,000 disjoint or overlapping objects."""

import contextlib
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.support.common import print_table
from segmentation.annotations.annotation import Annotation
from segmentation.annotations.annotation_store import AnnotationStore
from segmentation.annotations.classes import DEFAULT_CLASSES
from segmentation.annotations.image_collection import ImageCollection
from segmentation.annotations.objects import ObjectInstance
from segmentation.annotations.records import AnnotationRecord, ImageFingerprint
from segmentation.annotations.source_image import SourceImage
from segmentation.geometry.mask_patch import MaskPatch

IMAGE_COUNT = 10_000
# 50 rows of 100 discs, 20 pixels apart.
GRID_SHAPE, GRID_STEP = (50, 100), 20
IMAGE_SHAPE = 1040, 2040
REPEAT_COUNT = 5


def measure_milliseconds(function: Callable[[], object], reset: Callable[[], object] = lambda: None) -> float:
    """Return the lowest CPU time of several calls, summed over all threads."""
    durations = []
    for _ in range(REPEAT_COUNT):
        start = time.process_time()
        function()
        durations.append(1000 * (time.process_time() - start))
        reset()
    return min(durations)


def create_opener(root: Path, directory_count: int, is_labeled: bool) -> Callable[[], None]:
    """Write a directory tree, and return what the window does before it decodes the first photo."""
    root.mkdir()
    image_path = root.with_suffix(".png")
    Image.new("RGB", (8, 8)).save(image_path)
    with contextlib.closing(AnnotationStore(root)) as store:
        fingerprint, registry = SourceImage.from_file(image_path).fingerprint, store.class_registry
        if is_labeled:
            registry.save_classes()
    record = AnnotationRecord.from_annotation(
        Annotation.create_empty((8, 8)), fingerprint, (), registry.list_id
    )
    root.with_suffix(".json").write_bytes(record.encode())
    for index in range(IMAGE_COUNT):
        directory = root / str(index % directory_count) if directory_count > 1 else root
        (directory / "modeseek-labels" if is_labeled else directory).mkdir(parents=True, exist_ok=True)
        os.link(image_path, directory / f"{index}.png")
        if is_labeled:
            os.link(root.with_suffix(".json"), directory / "modeseek-labels" / f"{index}.png.json")

    def open_directory() -> None:
        with contextlib.closing(AnnotationStore(root)) as store:
            store.attach_images(ImageCollection.from_path(root), is_quick=True)

    return open_directory


def create_annotation(radius: int) -> Annotation:
    y, x = np.ogrid[-radius : radius + 1, -radius : radius + 1]
    disc = x**2 + y**2 <= radius**2
    annotation = Annotation.create_empty(IMAGE_SHAPE)
    annotation.add_instances(
        ObjectInstance(MaskPatch.from_mask(disc, column * GRID_STEP, row * GRID_STEP), 1)
        for row, column in np.ndindex(GRID_SHAPE)
    )
    annotation.commit_edit()
    return annotation


def measure_edits(annotation: Annotation) -> Iterator[tuple[str, float]]:
    fingerprint = ImageFingerprint(*IMAGE_SHAPE[::-1], "")
    square = MaskPatch.from_mask(np.ones((30, 30), bool), 500, 500)

    def take_snapshot() -> AnnotationRecord:
        return AnnotationRecord.from_annotation(annotation, fingerprint, DEFAULT_CLASSES)

    edits = {
        "Keep an object": lambda: (annotation.update_selection(square), annotation.convert_selection(1)),
        "Erase": lambda: annotation.erase_pixels(square),
        "Delete an object": lambda: annotation.delete_objects([2550]),
        "Edit an object and keep it": lambda: (
            annotation.reopen_objects([2550]),
            annotation.convert_selection(1),
        ),
        "Bring an object to the front": lambda: annotation.restack_objects([2550], to_top=True),
    }
    for name, edit in edits.items():
        yield (
            name,
            measure_milliseconds(lambda edit=edit: (edit(), annotation.commit_edit()), annotation.undo),
        )
    content = take_snapshot().encode()
    yield "Save", measure_milliseconds(lambda: take_snapshot().encode())
    yield "Load", measure_milliseconds(lambda: AnnotationRecord.decode(content).to_annotation())


def main() -> None:
    with tempfile.TemporaryDirectory() as directory:
        rows = []
        for is_labeled in False, True:
            openers = [
                create_opener(Path(directory, f"{count}-{is_labeled}"), count, is_labeled)
                for count in (1, 100)
            ]
            # The two alternate, so that a change of load affects both.
            flat, nested = np.min([list(map(measure_milliseconds, openers)) for _ in range(3)], axis=0)
            rows.append(
                [
                    "Labelled" if is_labeled else "Unlabelled",
                    f"{flat:.0f}",
                    f"{nested:.0f}",
                    f"{nested / flat:.2f}",
                ]
            )
        print_table(["10,000 photos", "Flat, ms", "100 subfolders, ms", "Ratio"], rows)
    disjoint, overlapping = (dict(measure_edits(create_annotation(radius))) for radius in (8, 12))
    print_table(
        ["5,000 objects", "Disjoint, ms", "All overlapping, ms"],
        ([name, f"{disjoint[name]:.1f}", f"{overlapping[name]:.1f}"] for name in disjoint),
    )


if __name__ == "__main__":
    main()
