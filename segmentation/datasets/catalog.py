"""The export formats by name. This module is imported at start-up, so the writers are loaded lazily."""

import pkgutil
from enum import StrEnum
from typing import TYPE_CHECKING, cast

if TYPE_CHECKING:
    from segmentation.datasets.writer import DatasetWriter


class DatasetFormat(StrEnum):
    """An export format. The values are those of the `--format` option."""

    label: str
    """The name shown in the window."""
    _writer_name: str
    """MODULE:CLASS in `segmentation.datasets.formats`."""

    def __new__(cls, value: str, label: str = "", writer_name: str = "") -> "DatasetFormat":
        member = str.__new__(cls, value)
        member._value_ = value
        member.label = label
        member._writer_name = writer_name
        return member

    CLASS_MAP = "class-map", "Class label maps", "rasters:ClassMapWriter"
    OBJECT_MAP = "object-map", "Object label maps", "rasters:ObjectMapWriter"
    MASK = "mask", "Binary masks, one for each image", "rasters:MaskWriter"
    OBJECT_MASKS = "object-masks", "Binary masks, one for each object", "rasters:ObjectMaskWriter"
    CUTOUTS = "cutouts", "Cut-outs", "rasters:CutoutWriter"
    OVERLAY = "overlay", "Overlays", "rasters:OverlayWriter"
    CSV = "csv", "Object measurements (CSV)", "measurements:MeasurementWriter"
    COCO = "coco", "COCO, with exact masks (RLE)", "coco:CocoWriter"
    COCO_POLYGONS = "coco-polygons", "COCO, with polygons", "coco:CocoPolygonWriter"
    VOC = "voc", "Pascal VOC", "voc:VocWriter"
    YOLO = "yolo", "YOLO segmentation", "yolo:YoloWriter"
    YOLO_BOXES = "yolo-boxes", "YOLO detection", "yolo:YoloBoxWriter"
    LABELME = "labelme", "labelme", "labelme:LabelmeWriter"

    @property
    def writer_class(self) -> "type[DatasetWriter]":
        """The writer of this format. Its module is imported on first access."""
        qualified_name = f"segmentation.datasets.formats.{self._writer_name}"
        return cast("type[DatasetWriter]", pkgutil.resolve_name(qualified_name))

    @property
    def has_file_types(self) -> bool:
        """Whether the format uses the `LabelFileType` option."""
        return self in (DatasetFormat.CLASS_MAP, DatasetFormat.OBJECT_MAP)

    @property
    def has_splits(self) -> bool:
        """Whether the format separates training and validation samples."""
        return self in (
            DatasetFormat.COCO,
            DatasetFormat.COCO_POLYGONS,
            DatasetFormat.VOC,
            DatasetFormat.YOLO,
            DatasetFormat.YOLO_BOXES,
        )

    @property
    def needs_frames(self) -> bool:
        """Whether the format has masks and no images, so that video frames are written beside them."""
        return self.has_file_types or self in (DatasetFormat.MASK, DatasetFormat.OBJECT_MASKS)

    @property
    def has_polygons(self) -> bool:
        """Whether the format uses the polygon tolerance."""
        return self in (DatasetFormat.COCO_POLYGONS, DatasetFormat.YOLO)

    @property
    def has_boxes(self) -> bool:
        """Whether the format can store an object that has a box and no mask."""
        return self in (
            DatasetFormat.COCO,
            DatasetFormat.COCO_POLYGONS,
            DatasetFormat.YOLO_BOXES,
            DatasetFormat.LABELME,
        )


class WhiteMeaning(StrEnum):
    """What 255 means in imported label maps, or 65,535 in 16-bit ones. The values are those of `--white`."""

    AUTO = "auto"
    IGNORE = "ignore"
    LABEL = "label"


WHITE_HELP = (
    "What 255 means in label maps: pixels to ignore, or a label like the others. "
    "auto decides once, from all the maps, and the summary says how."
)
