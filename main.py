"""The `modeseek` command: assembles the subcommands, and opens the window when given none."""

import importlib.metadata
import io
import logging
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from segmentation import InputError
from segmentation.cli.classify import run_classify_command
from segmentation.cli.cluster import cluster_command
from segmentation.cli.common import format_error
from segmentation.cli.measure import run_measure_command
from segmentation.cli.model import model_commands
from segmentation.cli.segment import run_segment_command
from segmentation.cli.select import run_select_command
from tracking.cli.datasets import run_export_command, run_import_command
from tracking.cli.track import track_command

app = typer.Typer(
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(is_requested: bool) -> None:
    if is_requested:
        typer.echo(f"modeseek {importlib.metadata.version('modeseek')}")
        raise typer.Exit


@app.callback()
def _parse_global_options(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_show_version, is_eager=True)
    ] = False,
) -> None:
    """Segment and label photos, track objects in video and cluster tables, by mode seeking.

    Without a command, 'modeseek' or 'modeseek PHOTO|FOLDER|VIDEO|TABLE' opens the window.
    """


def run_open_command(
    path: Annotated[
        Path | None, typer.Argument(help="A photo, a folder of photos, a video or a table.", readable=False)
    ] = None,
) -> None:
    """Open the window. The word 'open' may be left out."""
    if path is not None and not path.exists():
        raise InputError(f"{path}: there is no such file, folder or command")
    from gui.app.platform_check import check_window_system  # The other commands work without Qt.

    check_window_system()
    from gui.app.application import run_application

    raise typer.Exit(run_application(path))


COMMANDS: dict[str, Callable[..., None]] = {
    "open": run_open_command,
    "segment": run_segment_command,
    "select": run_select_command,
    "export": run_export_command,
    "import": run_import_command,
    "classify": run_classify_command,
    "measure": run_measure_command,
    "track": track_command,
    "cluster": cluster_command,
}
for name, command in COMMANDS.items():
    app.command(name)(command)
app.add_typer(model_commands, name="model")


def main(arguments: list[str] | None = None) -> None:
    """Run the command line, and exit with its status.

    Args:
        arguments: Command-line arguments without the program name. The default is `sys.argv[1:]`.
    """
    # Decoders warn about unusual metadata that does not affect the pixels.
    logging.getLogger("tifffile").disabled = logging.getLogger("imagecodecs").disabled = True
    warnings.filterwarnings("ignore", module="PIL")
    if isinstance(sys.stdout, io.TextIOWrapper):  # Redirected output may have a legacy encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    arguments = sys.argv[1:] if arguments is None else arguments
    if not arguments or not (arguments[0] in (*COMMANDS, "model") or arguments[0].startswith("-")):
        arguments = ["open", *arguments]
    try:
        app(arguments, prog_name="modeseek")
    except InputError as error:
        typer.echo(f"modeseek: {format_error(error)}", err=True)
        sys.exit(1)


if __name__ == "__main__":
    main()
