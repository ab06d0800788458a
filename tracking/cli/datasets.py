"""The commands `modeseek export` and `modeseek import`, for photos and for videos."""

import contextlib
from pathlib import Path
from typing import Annotated

import typer

from segmentation.annotations.annotation_store import AnnotationStore
from segmentation.annotations.image_collection import ImageCollection
from segmentation.base.errors import InputError
from segmentation.base.parameters import DEFAULT_VALIDATION_FRACTION, FRAME_STEP
from segmentation.cli.common import OverwriteOption, create_option, exit_with_report, show_progress_bar
from segmentation.cli.datasets import (
    FileTypeOption,
    LabelsDirectoryOption,
    ToleranceOption,
    ValidationOption,
    WhiteOption,
    open_image_store,
)
from segmentation.datasets.catalog import DatasetFormat, WhiteMeaning
from segmentation.io.label_maps import LabelFileType
from tracking.video.directory import LISTED_SUFFIXES, contains_only_videos, is_image_sequence, list_videos

SourceArgument = Annotated[
    Path,
    typer.Argument(
        metavar="FOLDER|PHOTO|VIDEO", help="A folder of photos or videos, or one.", readable=False
    ),
]
VideosOption = Annotated[
    bool,
    typer.Option(
        "--videos", help="Use tracks, in a folder that also has photos, a folder of frames or a TIFF."
    ),
]
FrameStepOption = Annotated[int | None, create_option(FRAME_STEP, show_default="1")]


def run_export_command(
    path: SourceArgument,
    output: Annotated[Path, typer.Option("--output", "-o", help="A new or empty folder.", readable=False)],
    format: Annotated[
        DatasetFormat,
        typer.Option(metavar="FORMAT", help=f"One of: {', '.join(DatasetFormat)}.", case_sensitive=False),
    ],
    file_type: FileTypeOption = LabelFileType.PNG,
    validation: ValidationOption = DEFAULT_VALIDATION_FRACTION,
    tolerance: ToleranceOption = 0,
    every: FrameStepOption = None,
    include_predicted: Annotated[
        bool, typer.Option("--include-predicted", help="Include predicted objects that were not accepted.")
    ] = False,
    only_done: Annotated[
        bool, typer.Option("--only-done", help="Leave out photos that are not marked as done.")
    ] = False,
    videos: VideosOption = False,
    labels: LabelsDirectoryOption = None,
    overwrite: OverwriteOption = False,
) -> None:
    """Export the labels or the tracks that were saved in the window, as label maps or as a data set.

    Example: modeseek export photos --format coco -o dataset
    """
    # Imported here, so that start-up does not load SciPy.
    from segmentation.datasets.exporting import ExportOptions, export_annotations
    from tracking.export.dataset import export_saved_videos
    from tracking.project.opening import list_tracked_videos

    options = ExportOptions(
        format=format,
        file_type=file_type,
        validation=validation,
        tolerance=tolerance,
        include_predicted=include_predicted,
        only_done=only_done,
        overwrite=overwrite,
    )
    if not path.exists():
        raise InputError(f"{path}: there is no such photo, video or folder")
    tracked_paths = list_tracked_videos(path, only_saved=True) if path.is_dir() else []
    uses_tracks = (
        videos or every or _is_video_input(path) or (tracked_paths and not _has_labels(path, labels))
    )
    with show_progress_bar("Exporting") as monitor:
        if uses_tracks:
            if only_done or include_predicted:
                raise InputError(
                    f"{path}: --only-done and --include-predicted apply to photos, not to videos"
                )
            report = export_saved_videos(path, output, options, every or 1, labels, monitor)
        else:
            with open_image_store(path, labels) as (store, images):
                report = export_annotations(store, images, output, options, monitor)
            if tracked_paths:
                report.notes.append(
                    f"Videos whose tracks need --videos to be exported: {len(tracked_paths):,}"
                )
    exit_with_report(report)


def run_import_command(
    path: SourceArgument,
    source: Annotated[
        Path,
        typer.Argument(
            help="For photos: a COCO, labelme, YOLO or VOC file, a label map or mask, or a folder of such "
            "files. For videos: a MOT file, a folder of one mask per frame, or a MOT or DAVIS data set.",
            readable=False,
        ),
    ],
    as_objects: Annotated[
        bool, typer.Option("--as-objects", help="The values of a label map are objects, not classes.")
    ] = False,
    white: WhiteOption = WhiteMeaning.AUTO,
    class_name: Annotated[
        str | None,
        typer.Option("--class", metavar="NAME", help="The class of imported tracks that have none."),
    ] = None,
    videos: VideosOption = False,
    labels: LabelsDirectoryOption = None,
) -> None:
    """Turn other programs' labels or tracks into editable ones, for the photos or videos that have none.

    Example: modeseek import photos instances.json
    """
    from segmentation.datasets.importing import import_labels
    from segmentation.datasets.readers.sources import ImportOptions
    from tracking.importing.mot import is_mot_file
    from tracking.importing.sources import import_tracks

    with show_progress_bar("Importing") as monitor:
        if videos or _is_video_input(path) or is_mot_file(source):
            is_collection = path.is_dir() and not is_image_sequence(path)
            if not (paths := list_videos(path) if is_collection else [path]):
                raise InputError(f"{path}: this folder contains no videos")
            report = import_tracks(
                paths, source, class_name=class_name, white=white, tracks_directory=labels, monitor=monitor
            )
        elif class_name:
            raise InputError(f"{path}: --class applies to videos; add --videos for a folder of frames")
        else:
            with open_image_store(path, labels) as (store, images):
                options = ImportOptions(as_objects=as_objects, white=white)
                report = import_labels(store, images, source, options, monitor)
    exit_with_report(report)


def _is_video_input(path: Path) -> bool:
    return contains_only_videos(path) if path.is_dir() else path.suffix.lower() in LISTED_SUFFIXES


def _has_labels(directory: Path, labels_directory: Path | None) -> bool:
    """Return whether any photo of a directory tree has been labelled."""
    images = ImageCollection.from_directory(directory)
    with contextlib.closing(AnnotationStore.open_saved(directory, labels_directory)) as store:
        store.attach_images(images, is_quick=True)
        return bool(store.list_record_names())
