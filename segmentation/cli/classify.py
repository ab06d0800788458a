"""The command `modeseek classify`."""

from pathlib import Path
from typing import Annotated

import typer

from segmentation.base.errors import InputError
from segmentation.base.reports import Report
from segmentation.cli.common import OverwriteOption, exit_with_report, show_progress_bar
from segmentation.cli.datasets import ImagesArgument, LabelsDirectoryOption, open_image_store
from segmentation.datasets.catalog import DatasetFormat
from segmentation.io.files import check_suffix, write_bytes
from segmentation.io.outputs import check_output
from segmentation.io.skipped_files import report_skipped_files

FORMAT_HELP = f"What --output receives. One of: {', '.join(DatasetFormat)}. The default is csv."


def run_classify_command(
    photos: ImagesArgument,
    classifier: Annotated[
        Path | None,
        typer.Option(help="Use a saved classifier instead of the folder's labels.", readable=False),
    ] = None,
    save_classifier: Annotated[
        Path | None, typer.Option(help="Save the classifier as a .json file.", readable=False)
    ] = None,
    split: Annotated[bool, typer.Option(help="Split touching objects at their necks.")] = True,
    accept: Annotated[
        bool, typer.Option("--accept", help="Turn the predictions into labels, and mark the photos as done.")
    ] = False,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="Export labels and predictions to this folder.", readable=False),
    ] = None,
    format: Annotated[
        DatasetFormat | None, typer.Option(metavar="FORMAT", help=FORMAT_HELP, case_sensitive=False)
    ] = None,
    labels: LabelsDirectoryOption = None,
    overwrite: OverwriteOption = False,
) -> None:
    """Learn from a folder's strokes and objects, and predict the objects of the photos that are not done.

    Ctrl+C stops, and the same command resumes. Example: modeseek classify cells -o counts
    """
    # Imported here, so that start-up does not load OpenCV.
    from segmentation.classification.batch import accept_all_predictions, classify_images
    from segmentation.classification.classifier_file import FILE_SUFFIX, encode_model, read_model
    from segmentation.classification.trainer import DirectoryTrainer, adopt_model
    from segmentation.datasets.exporting import ExportOptions, export_annotations

    if format and output is None:
        raise InputError(f"--format {format} needs --output")
    if save_classifier:
        check_suffix(save_classifier, [FILE_SUFFIX])
        check_output(save_classifier, inputs=[classifier] if classifier else [], overwrite=overwrite)
    with open_image_store(photos, labels) as (store, images), show_progress_bar("Classifying") as monitor:
        if output:
            input_directories = [store.source_directory, store.file_store.directory]
            check_output(
                output, inputs=(), overwrite=overwrite, is_directory=True, input_directories=input_directories
            )
        store.attach_images(images)
        if classifier:
            model, notes = adopt_model(store, read_model(classifier))
        else:
            trainer = DirectoryTrainer(store)
            model, notes = trainer.get_model(monitor.create_subrange(0, 0.05)), trainer.notes
        if save_classifier:
            write_bytes(save_classifier, encode_model(model))
            notes.append(f"Saved the classifier as {save_classifier}")
        report = classify_images(store, images, model, split, monitor.create_subrange(0.05, 0.8))
        report.notes += notes
        if accept:
            _append_report(report, accept_all_predictions(store, images, monitor.create_subrange(0.8, 0.9)))
        if output:
            options = ExportOptions(
                format=format or DatasetFormat.CSV, include_predicted=True, overwrite=overwrite
            )
            _append_report(
                report, export_annotations(store, images, output, options, monitor.create_subrange(0.9, 1))
            )
        elif len(images) > 1:
            report_skipped_files(report, images.root, images_only=True)
    exit_with_report(report)


def _append_report(report: Report, step_report: Report) -> None:
    report.notes += step_report.format_lines()
    report.failures += [failure for failure in step_report.failures if failure not in report.failures]
