"""`modeseek model`."""

from pathlib import Path
from typing import Annotated

import typer

from segmentation.cli.common import show_progress_bar
from segmentation.network import installation, model_file

model_commands = typer.Typer(
    help=f"Manage the optional model of --backend neural: {model_file.MODEL_RELEASE.description}.",
    no_args_is_help=True,
)


@model_commands.command("download")
def run_download_command(
    source_path: Annotated[
        Path | None,
        typer.Option(
            "--file", help="Install this copy of model.safetensors instead of downloading.", readable=False
        ),
    ] = None,
) -> None:
    """Download the model from huggingface.co, and check its hash. Ctrl+C cancels."""
    description = model_file.MODEL_RELEASE.description
    with show_progress_bar(description) as monitor:
        if source_path is None:
            path = installation.download_model(monitor)
        else:
            path = installation.install_model_file(source_path, monitor)
    typer.echo(f"{path}: {description} is installed")


@model_commands.command("status")
def run_status_command() -> None:
    """Show whether the model is installed and intact. This does not use the network."""
    try:
        path = model_file.find_verified_model()
    except model_file.ModelNotInstalledError as error:
        typer.echo(error)
    else:
        typer.echo(f"{path}: {model_file.MODEL_RELEASE.description} is installed, and its SHA-256 is correct")


@model_commands.command("remove")
def run_remove_command() -> None:
    """Delete the installed model. Labels and tracks that were made with it are kept."""
    path = model_file.get_installed_model_path()
    typer.echo(f"{path}: removed" if installation.remove_model() else "the neural model is not installed")
