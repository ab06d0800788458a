"""Arguments of the commands that read or write labels."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from segmentation.annotations.annotation_store import AnnotationStore
from segmentation.annotations.image_collection import ImageCollection
from segmentation.base.errors import InputError
from segmentation.base.parameters import POLYGON_TOLERANCE, VALIDATION_FRACTION
from segmentation.cli.common import create_option
from segmentation.datasets.catalog import WHITE_HELP, WhiteMeaning
from segmentation.io.label_maps import FILE_TYPE_HELP, LabelFileType

ImagesArgument = Annotated[
    Path, typer.Argument(metavar="FOLDER|PHOTO", help="A folder of photos, or one of them.", readable=False)
]
FileTypeOption = Annotated[LabelFileType, typer.Option(help=FILE_TYPE_HELP, case_sensitive=False)]
ValidationOption = Annotated[float, create_option(VALIDATION_FRACTION)]
ToleranceOption = Annotated[float, create_option(POLYGON_TOLERANCE)]
WhiteOption = Annotated[WhiteMeaning, typer.Option(help=WHITE_HELP, case_sensitive=False)]
IncludePredictedOption = Annotated[
    bool, typer.Option("--include-predicted", help="Include predicted objects that were not accepted.")
]
LabelsDirectoryOption = Annotated[
    Path | None,
    typer.Option("--labels", help="Where the labels are, if they were saved away from the photos."),
]


@contextlib.contextmanager
def open_image_store(
    path: Path, labels_directory: Path | None
) -> Iterator[tuple[AnnotationStore, ImageCollection]]:
    """Yield the annotation store and the images of a command's arguments.

    Args:
        path: An image file or a directory of images.
        labels_directory: The value of `--labels`.
    """
    if not path.exists():
        raise InputError(f"{path}: there is no such photo or folder")
    images = ImageCollection.from_path(path)
    with contextlib.closing(AnnotationStore.open_saved(images.root, labels_directory)) as store:
        yield store, images
