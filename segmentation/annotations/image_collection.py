"""An ordered set of image files, identified by their paths relative to one root directory."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import overload

from segmentation.io.directory_listing import scan_image_tree
from segmentation.io.skipped_files import create_no_images_error

LABELS_DIRECTORY = "modeseek-labels"


@dataclass(frozen=True)
class ImageCollection(Sequence[Path]):
    """A sequence of the full paths `root / relative_path`.

    The relative path identifies an image in record names, dataset splits, manifests and reports.
    """

    root: Path
    """The source directory of the `AnnotationStore` for these images."""
    relative_paths: tuple[str, ...] = ()
    """In display order, with forward slashes on every platform."""
    labeled_directories: tuple[str, ...] = field(default=(), compare=False)
    """The relative paths of the subdirectories that contain a `LABELS_DIRECTORY`, with images or not."""

    @classmethod
    def from_directory(
        cls, directory: Path, *, require_nonempty: bool = False, recursive: bool = True
    ) -> "ImageCollection":
        """List the images of a directory in natural order, followed by those of each subdirectory.

        Args:
            directory: Becomes the root.
            require_nonempty: Raise `InputError` if there is no image.
            recursive: Include the subdirectories. See `scan_image_tree` for those that are skipped.
        """
        relative_paths: list[str] = []
        labeled_directories = []
        for prefix, image_names, directory_names in scan_image_tree(directory, recursive=recursive):
            relative_paths += [prefix + name for name in image_names]
            if prefix and LABELS_DIRECTORY in directory_names:
                labeled_directories.append(prefix[:-1])
        if require_nonempty and not relative_paths:
            raise create_no_images_error(directory)
        return cls(directory, tuple(relative_paths), tuple(labeled_directories))

    @classmethod
    def from_file(cls, path: Path) -> "ImageCollection":
        """Create a collection of one image.

        Args:
            path: The image file. Its directory becomes the root.
        """
        return cls(path.parent, (path.name,))

    @classmethod
    def from_path(cls, path: Path) -> "ImageCollection":
        """Create the nonempty collection that a user means by a path.

        Args:
            path: An image file, or a directory with at least one image.
        """
        return cls.from_directory(path, require_nonempty=True) if path.is_dir() else cls.from_file(path)

    def select_image(self, index: int) -> "ImageCollection":
        """Return a collection of one of these images, with the same root.

        Args:
            index: The position of the image, from 0.
        """
        return replace(self, relative_paths=(self.relative_paths[index],))

    def include_siblings(self) -> "ImageCollection":
        """Return the collection with, if it has only one image, the other images in that one's directory."""
        if len(self) != 1:
            return self
        prefix = "".join(self.relative_paths[0].rpartition("/")[:2])
        names = ImageCollection.from_directory(self[0].parent, recursive=False).relative_paths
        paths = dict.fromkeys([*(prefix + name for name in names), *self.relative_paths])
        return replace(self, relative_paths=tuple(paths))

    def exclude_directory(self, directory: Path) -> "ImageCollection":
        """Return the collection without the images in a subdirectory, such as one of label maps.

        Args:
            directory: Nothing is excluded unless it lies strictly inside `root`.
        """
        directory, root = directory.resolve(), self.root.resolve()
        if root not in directory.parents:
            return self
        prefix = f"{directory.relative_to(root).as_posix()}/"
        remaining_paths = tuple(path for path in self.relative_paths if not path.startswith(prefix))
        return replace(self, relative_paths=remaining_paths)

    def get_subdirectories(self) -> dict[Path, Path]:
        """Return the directory of each image relative to `root`, by the full path of the image."""
        return {
            self.root / relative_path: Path(relative_path).parent for relative_path in self.relative_paths
        }

    def find_index(self, relative_path: str | None) -> int | None:
        """Return the position of an image, or None if it is not in the collection.

        Args:
            relative_path: Relative to `root`, with forward slashes. None matches no image.
        """
        return self.relative_paths.index(relative_path) if relative_path in self.relative_paths else None

    def __len__(self) -> int:
        return len(self.relative_paths)

    def __iter__(self) -> Iterator[Path]:
        return (self.root / relative_path for relative_path in self.relative_paths)

    @overload
    def __getitem__(self, index: int) -> Path: ...

    @overload
    def __getitem__(self, index: slice) -> "ImageCollection": ...

    def __getitem__(self, index: int | slice) -> "Path | ImageCollection":
        if isinstance(index, slice):
            return replace(self, relative_paths=self.relative_paths[index])
        return self.root / self.relative_paths[index]
