"""Detection of the format of a label file or directory."""

import contextlib
import functools
import json
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path, PurePosixPath

from segmentation.annotations.image_collection import ImageCollection
from segmentation.base.bands import NULL_MONITOR, Monitor
from segmentation.base.errors import InputError
from segmentation.datasets.catalog import DatasetFormat, WhiteMeaning
from segmentation.datasets.class_table import ClassNames, read_class_names, read_object_table
from segmentation.datasets.manifest import MANIFEST_FILE, ExportManifest
from segmentation.datasets.readers import coco, matching, voc, yolo
from segmentation.datasets.readers.entries import ImportedShape, LabelEntry, LabelSource, TargetImage
from segmentation.datasets.readers.labelme import UNSUPPORTED_JSON_MESSAGE, read_labelme_file
from segmentation.datasets.readers.maps import LabelMapSet, read_listed_objects
from segmentation.io.directory_listing import scan_image_tree
from segmentation.io.files import open_input

JPEG_SUFFIXES = ".jpg", ".jpeg"
MAP_SUFFIXES = ".png", ".tif", ".tiff", ".npy", ".bmp", ".gif", ".pgm", ".ppm", ".webp", *JPEG_SUFFIXES
SUFFIXES = ".json", ".txt", ".xml", *yolo.YAML_SUFFIXES, *MAP_SUFFIXES
SUPPORTED_FORMATS = "COCO, labelme, YOLO, Pascal VOC, and label maps as images or NPY"
_UNREADABLE_EXPORTS = DatasetFormat.CUTOUTS, DatasetFormat.OVERLAY, DatasetFormat.CSV


@dataclass(frozen=True, kw_only=True)
class ImportOptions:
    """The user's choices for label maps. Other formats do not use them."""

    as_objects: bool = False
    """Interpret the values as object ids instead of class ids."""
    white: WhiteMeaning = WhiteMeaning.AUTO
    """The meaning of 255."""


class SourceScanner:
    """Lists the files of a source, and interprets them as each format that they may have.

    Args:
        source: A label file, a YOLO data.yaml, or a directory that is searched recursively.
        images: The photos. They are not taken for label maps, unless they are named like masks.
        options: How to interpret label maps.
        monitor: Can cancel.

    Attributes:
        root: The directory that entry names are relative to.
        is_single_file: Whether the source is one label file.
        manifest: That of the export which contains the source. Its fields are empty if there is none.

    Raises:
        InputError: The source is missing, or of an unsupported type.
    """

    def __init__(
        self, source: Path, images: ImageCollection, options: ImportOptions, monitor: Monitor = NULL_MONITOR
    ) -> None:
        if not source.exists():
            raise InputError(f"{source}: there is no such file or folder")
        self.is_single_file = source.is_file() and source.suffix.lower() not in yolo.YAML_SUFFIXES
        if self.is_single_file and source.suffix.lower() not in SUFFIXES:
            raise InputError(f"{source}: this file type is not supported. Import {SUPPORTED_FORMATS}")
        self.root = source if source.is_dir() else source.parent
        self._images = images
        self._options = options
        self._monitor = monitor
        self._source = source
        # A class list is at most as far up as in root/labels/train.
        resolved_root = self.root.resolve()
        self._metadata_directories = [resolved_root, *resolved_root.parents[:2]]
        self._export_root, self.manifest = self._find_manifest()
        if self.manifest.format in _UNREADABLE_EXPORTS:
            raise InputError(
                f"{source}: an export as {self.manifest.format} is not supported; it has no masks"
            )
        self._paths = {source.name: source} if self.is_single_file else self._list_files(recursive=True)

    def iterate_sources(self) -> Iterator[LabelSource]:
        """Yield the interpretations of the files, from the most specific format to the least."""
        for read_source in self._read_json, self._read_voc, self._read_yolo, self._read_maps, self._read_xml:
            if (source := read_source()).entries:
                context = self.root.absolute().parts
                entries = [replace(entry, context=entry.context or context) for entry in source.entries]
                yield replace(source, entries=entries)
        if paths := self._select_files([".json"]):  # Reading one of these reports why it is not supported.
            yield LabelSource(_create_entries(paths, read_labelme_file))

    def _find_manifest(self) -> tuple[Path, ExportManifest]:
        source = self._source.resolve()
        for directory in self._metadata_directories:
            if (directory / MANIFEST_FILE).is_file():
                manifest = ExportManifest.from_directory(directory)
                prefix = source.relative_to(directory).as_posix()
                if source == directory or any(name.startswith(prefix) for name in manifest.files):
                    return directory, manifest
        return self.root.resolve(), ExportManifest()

    def _list_files(self, *, recursive: bool) -> dict[str, Path]:
        paths = {}
        for prefix, _, directory_names in scan_image_tree(self.root, recursive=recursive):
            self._monitor.check_cancelled()
            for name in sorted(set(os.listdir(self.root / prefix)).difference(directory_names)):  # noqa: PTH208
                if not name.startswith(".") and name != MANIFEST_FILE:
                    paths[prefix + name] = self.root / prefix / name
        return paths

    def _select_files(self, suffixes: Iterable[str], paths: dict[str, Path] | None = None) -> dict[str, Path]:
        return {
            name: path for name, path in (paths or self._paths).items() if path.suffix.lower() in suffixes
        }

    def _read_json(self) -> LabelSource:
        paths = self._select_files([".json"])
        coco_contents = {}
        for path in paths.values():
            self._monitor.check_cancelled()
            is_required = self.is_single_file or path.name.startswith("instances")
            with contextlib.suppress(*[] if is_required else [InputError]), open_input(path) as stream:
                content = json.load(stream)
                if coco.is_coco_content(content):
                    coco_contents[path] = content
                elif isinstance(content, dict) and "shapes" in content:
                    entries = _create_entries(paths, read_labelme_file)
                    return LabelSource(entries, [*self.manifest.classes.items()])
                elif self.is_single_file:
                    raise InputError(UNSUPPORTED_JSON_MESSAGE)
        # COCO's own download has keypoint files for the same images beside the instance files.
        instance_contents = {path: item for path, item in coco_contents.items() if "instances" in path.name}
        return coco.read_coco_files(instance_contents or coco_contents)

    def _read_voc(self) -> LabelSource:
        paths = self._select_files(MAP_SUFFIXES)
        class_paths = {
            name: path for name, path in paths.items() if _get_parent_name(path) == "SegmentationClass"
        }
        if not class_paths:
            return LabelSource([])
        voc_root = next(iter(class_paths.values())).absolute().parent.parent
        class_names = read_class_names([voc_root / "SegmentationClass", voc_root])
        notes = []
        if not class_names.by_value and voc.has_standard_classes(
            voc_root, voc_root.glob("Annotations/*.xml")
        ):
            class_names = ClassNames(dict(enumerate(voc.VOC_CLASS_NAMES, 1)))
            notes.append("The classes have the names of the Pascal VOC challenge")
        class_names = replace(class_names, by_value={255: "ignore", **class_names.by_value})
        map_set = LabelMapSet(
            list(class_paths.values()), False, self._options.white, class_names, self._monitor
        )

        def read_shapes(path: Path, target: TargetImage) -> list[ImportedShape]:
            object_path = path.absolute().parent.with_name("SegmentationObject") / path.name
            if object_path.is_file():
                return map_set.read_instance_shapes(path, object_path, target)
            return map_set.read_shapes(path, target)

        entries = _create_entries(class_paths, read_shapes)
        return LabelSource(entries, map_set.list_class_keys(), lambda: notes + map_set.list_notes())

    def _read_yolo(self) -> LabelSource:
        paths = self._select_files([".txt"])
        if not self.is_single_file:
            paths = {name: path for name, path in paths.items() if path.name not in yolo.NAME_LIST_FILES}
        if not paths:
            return LabelSource([])
        class_ids = {name: class_id for class_id, name in self.manifest.classes.items()}
        label_directory = next(iter(paths.values())).parent
        directories = [*self._metadata_directories[:1], label_directory, *self._metadata_directories[1:]]
        return yolo.read_yolo_files(paths, directories, class_ids)

    def _read_xml(self) -> LabelSource:
        return LabelSource(_create_entries(self._select_files([".xml"]), voc.read_voc_boxes))

    def _read_maps(self) -> LabelSource:
        paths = self._select_maps(self._paths)
        if self.manifest.format in (DatasetFormat.OBJECT_MAP, DatasetFormat.OBJECT_MASKS):
            return self._read_object_export(paths)
        class_names = read_class_names([self._export_root, *self._metadata_directories[:2]])
        map_set = LabelMapSet((), self._options.as_objects, self._options.white, class_names, self._monitor)
        entries = _create_entries(paths, map_set.read_shapes)
        map_set.paths = list(paths.values())
        if self.is_single_file and paths:  # The dataset is the maps beside it that belong to other photos.
            siblings = _create_entries(
                self._select_maps(self._list_files(recursive=False)), map_set.read_shapes
            )
            matches, _ = matching.match_entries(self._images, siblings, {})
            if any(entry.name == self._source.name for entry in matches.values()):
                map_set.paths = [entry.path for entry in matches.values()]
        return LabelSource(entries, map_set.list_class_keys(), map_set.list_notes, uses_options=True)

    def _read_object_export(self, paths: dict[str, Path]) -> LabelSource:
        rows_by_name = read_object_table(self._export_root)
        if self.manifest.format == DatasetFormat.OBJECT_MASKS:
            paths = {f"{name}.png": self._export_root / "masks" / name for name in self.manifest.samples}
            names = {path: name.removesuffix(".png") for name, path in paths.items()}
        else:
            names = {
                path: (path.parent.resolve() / path.stem).relative_to(self._export_root).as_posix()
                for path in paths.values()
            }
        entries = _create_entries(
            paths, lambda path, target: read_listed_objects(path, rows_by_name[names[path]], target)
        )
        return LabelSource(entries, [*self.manifest.classes.items()])

    def _select_maps(self, all_paths: dict[str, Path]) -> dict[str, Path]:
        """Return the images and arrays that are not photos."""
        paths = self._select_files(MAP_SUFFIXES, all_paths)
        if all_paths is self._paths and self.is_single_file:
            return paths
        names_by_stem = defaultdict(list)
        for name, path in paths.items():
            names_by_stem[path.parent, matching.remove_mask_affix(path.stem)].append(name)
        maps: dict[str, Path] = {}
        for (_, stem), names in names_by_stem.items():
            # Of a.jpg, a.png and a_mask.png, the last is the map. Of the first two alone, it is a.png.
            marked_names = [
                name for name in names if paths[name].stem != stem or name.lower().endswith(".npy")
            ]
            plain_names = [name for name in names if self._may_be_map(name)]
            lossless_names = [name for name in plain_names if not name.lower().endswith(JPEG_SUFFIXES)]
            maps |= {name: paths[name] for name in marked_names or lossless_names or plain_names}
        return maps

    @cached_property
    def _image_root_prefix(self) -> str | None:
        """The path from `root` to the root of the images with a trailing slash, or None if it is outside."""
        image_root, root = self._images.root.resolve(), self.root.resolve()
        if not image_root.is_relative_to(root):
            return None
        return "".join(f"{part}/" for part in image_root.relative_to(root).parts)

    def _may_be_map(self, name: str) -> bool:
        directory_names = PurePosixPath(name).parent.parts
        if any(map(matching.MASK_DIRECTORY.fullmatch, directory_names)):
            return True
        is_among_photos = self._image_root_prefix is not None and name.startswith(self._image_root_prefix)
        return not (is_among_photos or any(map(matching.IMAGE_DIRECTORY.fullmatch, directory_names)))


def _get_parent_name(path: Path) -> str:
    return path.absolute().parent.name


def _create_entries(
    paths: dict[str, Path], read_shapes: Callable[[Path, TargetImage], list[ImportedShape]]
) -> list[LabelEntry]:
    return [LabelEntry(name, path, functools.partial(read_shapes, path)) for name, path in paths.items()]
