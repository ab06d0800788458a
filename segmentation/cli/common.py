"""Options, argument parsing and output shared by the commands."""

import contextlib
import math
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from segmentation.base.bands import Monitor
from segmentation.base.errors import InputError
from segmentation.base.parameters import Parameter
from segmentation.base.reports import Report
from segmentation.io.files import check_suffix
from segmentation.io.image_decoding import count_pages
from segmentation.io.outputs import OutputExistsError, check_output

OverwriteOption = Annotated[bool, typer.Option("--overwrite", help="Replace existing output.")]
PageOption = Annotated[int, typer.Option(min=1, help="Which page of a TIFF to use.")]


def create_option(parameter: Parameter, *names: str, **option_arguments: Any) -> Any:
    """Return a Typer option with a parameter's help text and validation.

    Args:
        parameter: The parameter definition.
        *names: Option names such as "--groups". By default Typer derives one from the argument's name.
        **option_arguments: Further arguments of `typer.Option`.
    """

    def check_option(option: typer.CallbackParam, value: float | None) -> float | None:
        if value is not None:
            parameter.check_value(value, display_name=option.opts[0])
        return value

    return typer.Option(*names, help=parameter.help, callback=check_option, **option_arguments)


def parse_numbers(option_name: str, text: str, expected_format: str) -> list[float]:
    """Parse finite numbers separated by commas, semicolons or spaces, or raise `InputError`.

    Args:
        option_name: The option to name in the error message.
        text: The option's value. Enclosing brackets are ignored.
        expected_format: One comma-separated placeholder per number, such as "X,Y".
    """
    with contextlib.suppress(ValueError):
        numbers = [float(token) for token in re.split(r"\s*[,;\s]\s*", text.strip(" ()[]"))]
        if len(numbers) == expected_format.count(",") + 1 and math.isfinite(sum(numbers)):
            return numbers
    raise InputError(f"{option_name} must be {expected_format}, not {text}")


def check_output_file(output_path: Path, suffixes: Iterable[str], input_path: Path, overwrite: bool) -> None:
    """Raise `InputError` unless a command may write its result to a file.

    Args:
        output_path: The file to write.
        suffixes: The lower-case suffixes that the command can write.
        input_path: The file that the command reads, which must not be replaced.
        overwrite: Whether an existing file may be replaced.
    """
    check_suffix(output_path, suffixes)
    check_output(output_path, inputs=[input_path], overwrite=overwrite)


def format_error(error: InputError) -> str:
    """Return the message of an error, with the option that resolves it if there is one.

    Args:
        error: Raised by library code, which does not refer to command-line options.
    """
    return f"{error}; add --overwrite to replace it" if isinstance(error, OutputExistsError) else str(error)


def print_output_summary(output_path: Path, summary: str, image_path: Path, page_number: int) -> None:
    """Print one line about an output file, including the page if the input has several.

    Args:
        output_path: The file that was written.
        summary: A description of its content.
        image_path: The input image.
        page_number: The 1-based page that was used.
    """
    page_count = count_pages(image_path)
    page_note = f", from page {page_number} of {page_count} (see --page)" if page_count > 1 else ""
    typer.echo(f"{output_path}: {summary}{page_note}")


@contextlib.contextmanager
def show_progress_bar(title: str) -> Iterator[Monitor]:
    """Yield a monitor that updates a progress bar on standard error, if that is a terminal.

    Args:
        title: The text before the bar.
    """
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(title, total=1)
        yield Monitor(lambda fraction: bar.update(task, completed=fraction))


def exit_with_report(report: Report) -> None:
    """Print a report and exit, with status 1 if it contains failures and 0 otherwise.

    Args:
        report: The result of a batch. Its failures go to standard error.
    """
    typer.echo("\n".join(report.format_lines()))
    for failure in report.failures:
        typer.echo(f"modeseek: {failure}", err=True)
    raise typer.Exit(1 if report.failures else 0)
