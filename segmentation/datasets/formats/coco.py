"""COCO instance segmentation, with run-length encoded (RLE) masks or with polygons."""

import json
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from segmentation.annotations.objects import ObjectInstance
from segmentation.datasets.layout import Split
from segmentation.datasets.samples import Sample, is_box_only, iterate_instances
from segmentation.datasets.writer import DatasetWriter
from segmentation.geometry.contours import find_outer_rings
from segmentation.geometry.morphology import find_holes
from segmentation.io.files import make_directory, write_bytes

JsonObject = dict[str, Any]
# Marks a file whose annotations are in stacking order.
COCO_DESCRIPTION = "Exported from ModeSeek"


@dataclass
class CocoWriter(DatasetWriter):
    """Writes images/SPLIT/ and annotations/instances_SPLIT.json, with uncompressed RLE masks.

    Video frames also get the fields of CocoVID and TAO: "videos", "video_id", "frame_id" and "track_id".
    """

    _images_by_split: dict[Split, list[JsonObject]] = field(default_factory=lambda: defaultdict(list))
    _annotations_by_split: dict[Split, list[JsonObject]] = field(default_factory=lambda: defaultdict(list))
    _video_ids: dict[str, int] = field(default_factory=dict)
    _track_ids: dict[tuple[str, int], int] = field(default_factory=dict)

    def write_sample(self, sample: Sample, split: Split) -> None:
        """Write the image, and collect its annotations. Ids are unique across the splits and videos.

        Args:
            sample: The annotated image.
            split: Selects the image directory and the annotation file.
        """
        height, width = sample.shape
        file_name = self.write_sample_image(sample, self.directory / "images" / split, keep_values=True)
        image_id = 1 + sum(map(len, self._images_by_split.values()))
        image = {"id": image_id, "file_name": file_name, "width": width, "height": height}
        if sample.frame:
            video_id = self._video_ids.setdefault(sample.split_key, len(self._video_ids) + 1)
            image |= {"video_id": video_id, "frame_id": sample.frame.index}
        self._images_by_split[split].append(image)
        self.count_ignored_instances(sample)
        for instance in iterate_instances(sample):
            annotation_id = 1 + sum(map(len, self._annotations_by_split.values()))
            self._annotations_by_split[split].append(
                {"id": annotation_id, "image_id": image_id, **self._encode_instance(sample, instance)}
            )

    def write_index(self) -> None:
        """Write an annotation file for each split that has images."""
        categories = [
            {"id": label_class.id, "name": label_class.name, "supercategory": ""}
            for label_class in self.classes
        ]
        for split, images in self._images_by_split.items():
            content = {
                "info": {"description": COCO_DESCRIPTION},
                "licenses": [],
                "categories": categories,
                "images": images,
                "annotations": self._annotations_by_split[split],
            }
            used_ids = {image.get("video_id") for image in images}
            videos = [{"id": key, "name": name} for name, key in self._video_ids.items() if key in used_ids]
            if videos:
                content["videos"] = videos
            path = make_directory(self.directory / "annotations") / f"instances_{split}.json"
            write_bytes(path, json.dumps(content).encode())

    def _encode_instance(self, sample: Sample, instance: ObjectInstance) -> JsonObject:
        box = instance.patch.box
        segmentation: Any
        if is_box_only(sample, instance):
            self.losses["objects with a box and no mask"] += 1
            segmentation, area = [], box.area
        else:
            segmentation, area = self._encode_mask(instance, *sample.shape[::-1])
        annotation = {
            "category_id": instance.class_id,
            "segmentation": segmentation,
            "area": area,
            "bbox": [box.left, box.top, *box.shape[::-1]],
            "iscrowd": int(instance.is_crowd),  # Not implied by RLE, because training code skips crowds.
        }
        if instance.is_predicted:
            annotation["predicted"] = True
        if sample.frame:
            track_key = sample.split_key, instance.id
            annotation["track_id"] = self._track_ids.setdefault(track_key, len(self._track_ids) + 1)
        return annotation

    def _encode_mask(self, instance: ObjectInstance, width: int, height: int) -> tuple[Any, int]:
        """Return the "segmentation" and "area" fields of an instance. COCO's RLE is column-major."""
        patch = instance.patch
        pixel_count = width * height
        columns, rows = np.nonzero(np.diff(np.pad(patch.mask.T, ((0, 0), (1, 1)))))
        transitions = (columns + patch.box.left) * height + rows + patch.box.top
        # An offset occurs twice where a run continues from the bottom of a column to the top of the next.
        offsets, counts = np.unique(transitions, return_counts=True)
        lengths = np.diff(offsets[(counts == 1) & (offsets < pixel_count)], prepend=0, append=pixel_count)
        return {"size": [height, width], "counts": lengths.tolist()}, int(patch.mask.sum())


class CocoPolygonWriter(CocoWriter):
    """Writes polygons instead of RLE masks. COCO polygons cannot have holes, so those are filled."""

    def _encode_mask(self, instance: ObjectInstance, width: int, height: int) -> tuple[Any, int]:
        if instance.is_crowd:  # The format requires RLE for crowds.
            return super()._encode_mask(instance, width, height)
        patch = instance.patch
        hole_area = int(find_holes(patch).mask.sum())
        self.losses["objects whose holes the polygons filled"] += hole_area > 0
        self.losses["pixels in those holes"] += hole_area
        polygons = [ring.ravel().tolist() for ring in find_outer_rings(patch, self.tolerance)]
        return polygons, int(patch.mask.sum()) + hole_area
