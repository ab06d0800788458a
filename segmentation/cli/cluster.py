"""The `modeseek cluster` command."""

from pathlib import Path
from typing import Annotated, Any

import typer

from segmentation.base.errors import InputError
from segmentation.base.reports import format_count
from segmentation.base.shell import quote_command
from segmentation.cli.common import OverwriteOption, check_output_file, create_option, show_progress_bar
from segmentation.io.files import check_not_input
from segmentation.points import methods
from segmentation.points.dataset import STANDARDISE_HELP, Dataset
from segmentation.points.methods import (
    BooleanParameter,
    ChoiceParameter,
    ClusteringMethod,
    MethodParameter,
    ParameterValues,
)
from segmentation.points.results import ClusteringResult, format_parameter_value
from segmentation.points.tables.column_roles import suggest_roles
from segmentation.points.tables.table import Table, format_name_list

PARAMETER_HELP_PANEL = "Settings of the methods"
LABEL_COLUMN_NAME = "label"


def _format_flag(parameter: MethodParameter, *, negated: bool = False) -> str:
    return ("--no-" if negated else "--") + parameter.name.replace("_", "-")


def _create_method_option(parameter: MethodParameter) -> Any:
    if isinstance(parameter, BooleanParameter):
        flags = f"{_format_flag(parameter)}/{_format_flag(parameter, negated=True)}"
        return typer.Option(
            flags, help=parameter.help, show_default=False, rich_help_panel=PARAMETER_HELP_PANEL
        )
    if isinstance(parameter, ChoiceParameter):
        help_text = f"{parameter.help} One of {', '.join(parameter.options)}."
        return typer.Option(
            help=help_text, metavar="NAME", parser=str.lower, rich_help_panel=PARAMETER_HELP_PANEL
        )
    return create_option(parameter, rich_help_panel=PARAMETER_HELP_PANEL)


def cluster_command(
    context: typer.Context,
    table: Annotated[
        Path, typer.Argument(help="A CSV, TSV or NPY file, with a row for each point.", readable=False)
    ],
    output: Annotated[
        Path,
        typer.Option(
            "--output",
            "-o",
            help="The table with a label column, as .csv, .tsv or .txt; or the labels alone, as .npy.",
            readable=False,
        ),
    ],
    method: Annotated[
        str, typer.Option(metavar="NAME", help=f"One of {', '.join(methods.METHODS)}.")
    ] = methods.DEFAULT_METHOD_NAME,
    columns: Annotated[
        list[str] | None,
        typer.Option(
            metavar="A,B,...",
            help="The columns to cluster, by name or by number from 1. Without it: those that hold "
            "measurements, and not text, ids or labels.",
        ),
    ] = None,
    truth: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="True labels, for the adjusted Rand index.")
    ] = None,
    standardise: Annotated[
        bool | None, typer.Option("--standardise/--no-standardise", help=STANDARDISE_HELP, show_default=False)
    ] = None,
    header: Annotated[
        bool | None,
        typer.Option("--header/--no-header", help="Whether a row names the columns, if that is misjudged."),
    ] = None,
    scores: Annotated[
        Path | None, typer.Option(help="Also write the scores, as .csv.", readable=False)
    ] = None,
    overwrite: OverwriteOption = False,
    bandwidth: Annotated[float | None, _create_method_option(methods.BANDWIDTH)] = None,
    clusters: Annotated[
        int | None,
        create_option(methods.CLUSTER_COUNT, "--clusters", "-k", rich_help_panel=PARAMETER_HELP_PANEL),
    ] = None,
    rule: Annotated[str | None, _create_method_option(methods.BANDWIDTH_RULE)] = None,
    merge_valleys: Annotated[bool | None, _create_method_option(methods.MERGE_VALLEYS)] = None,
    outliers: Annotated[bool | None, _create_method_option(methods.EXCLUDE_OUTLIERS)] = None,
    kernel: Annotated[str | None, _create_method_option(methods.KERNEL)] = None,
    adaptive: Annotated[bool | None, _create_method_option(methods.ADAPTIVE_BANDWIDTH)] = None,
    neighbors: Annotated[int | None, _create_method_option(methods.NEIGHBOR_COUNT)] = None,
    max_distance: Annotated[float | None, _create_method_option(methods.MAX_DISTANCE)] = None,
    parent: Annotated[str | None, _create_method_option(methods.PARENT_RULE)] = None,
    metric: Annotated[str | None, _create_method_option(methods.METRIC)] = None,
    search: Annotated[str | None, _create_method_option(methods.SEARCH_STRATEGY)] = None,
    start: Annotated[str | None, _create_method_option(methods.INITIALIZATION)] = None,
    radius: Annotated[float | None, _create_method_option(methods.RADIUS)] = None,
    penalty: Annotated[float | None, _create_method_option(methods.PENALTY)] = None,
    damping: Annotated[float | None, _create_method_option(methods.DAMPING)] = None,
    linkage: Annotated[str | None, _create_method_option(methods.LINKAGE)] = None,
) -> None:
    """Cluster the rows of a table, and write it with a label column.

    Labels count from 0, the largest cluster first. Settings that are not given are chosen from the data.

    Example: modeseek cluster flowers.csv --method quickshift -o clusters.csv
    """
    from segmentation.points.tables import reading, writing  # The other commands need no polars.

    clustering_method = methods.find_method(method)
    parameters = _collect_parameters(clustering_method, context.params)
    check_output_file(output, writing.OUTPUT_SUFFIXES, table, overwrite)
    if scores:
        check_output_file(scores, [".csv"], table, overwrite)
        check_not_input([scores], [output])
        if scores.resolve() == output.resolve():
            raise InputError(f"{scores}: --scores and --output need different names")
    with show_progress_bar("Clustering") as monitor:
        input_table = reading.read_table(table, header=header, monitor=monitor.create_subrange(0, 0.2))
        roles = suggest_roles(input_table)
        truth_index = input_table.find(truth) if truth else roles.truth_index
        if columns:
            feature_indices = _find_columns(input_table, columns)
            if not truth and truth_index in feature_indices:
                truth_index = None
        else:
            feature_indices = tuple(index for index in roles.feature_indices if index != truth_index)
        dataset = Dataset.of(input_table, feature_indices, truth_index, standardise)
        clustering_method.check_row_count(len(dataset.points))
        from segmentation.points.fitting import cluster  # Slow to import, so it follows validation.

        result = cluster(
            dataset.points,
            clustering_method.name,
            parameters,
            dataset.truth,
            monitor=monitor.create_subrange(0.2, 1),
        )
    writing.write_labelled(output, dataset, {LABEL_COLUMN_NAME: result.labels})
    if scores:
        writing.write_scores(scores, [result.to_record()])
    summary = f"{output}: {result.count} of {format_count(len(dataset.points), 'row')}"
    if output.suffix.lower() != ".npy":
        summary += f", in the column {writing.find_unused_name(LABEL_COLUMN_NAME, input_table)}"
    typer.echo(summary)
    typer.echo(_describe_run(dataset, result))
    if not columns and (excluded_columns := dataset.describe_excluded_columns(roles)):
        typer.echo(excluded_columns)
    typer.echo(", ".join(result.format_scores()))
    for note in filter(None, [*input_table.notes, dataset.gaps(), result.warning]):
        typer.echo(f"modeseek: {table}: {note}", err=True)


def format_command_line(
    dataset: Dataset, method: ClusteringMethod, values: ParameterValues, has_header: bool | None
) -> str:
    """Return the command that reproduces a clustering, quoted for this system's shell.

    Args:
        dataset: Points from a table file, which give the input path, the columns and the scaling.
        method: Clustering method.
        values: A value for every parameter of `method`. Defaults are omitted from the command.
        has_header: Value of the header option, or None to omit it.
    """
    path = dataset.table.path.absolute()
    arguments = ["modeseek", "cluster", str(path), "-o", str(path.with_name(f"{path.stem}-clusters.csv"))]
    arguments += ["--method", method.name, "--standardise" if dataset.is_standardised else "--no-standardise"]
    arguments += [f"--columns={name}" for name in dataset.feature_names]
    if has_header is not None:
        arguments.append("--header" if has_header else "--no-header")
    if dataset.truth_index is not None:
        arguments.append(f"--truth={dataset.table.columns[dataset.truth_index].name}")
    unused_parameter = None
    if methods.ADAPTIVE_BANDWIDTH in method.defaults:
        unused_parameter = methods.BANDWIDTH if values["adaptive"] else methods.NEIGHBOR_COUNT
    for parameter, default in method.defaults.items():
        if (value := values[parameter.name]) == default or parameter is unused_parameter:
            continue
        if isinstance(parameter, BooleanParameter):
            arguments.append(_format_flag(parameter, negated=not value))
        else:
            arguments += [_format_flag(parameter), str(value)]
    return quote_command(arguments)


def _collect_parameters(method: ClusteringMethod, options: dict[str, Any]) -> ParameterValues:
    """Return the method parameters among the command's `options`, validated for `method`."""
    values = {
        parameter: options[parameter.name]
        for known_method in methods.METHODS.values()
        for parameter in known_method.defaults
        if options[parameter.name] is not None
    }
    for parameter, value in values.items():
        flag = _format_flag(parameter)
        if parameter not in method.defaults:
            supported_flags = ", ".join(map(_format_flag, method.defaults))
            raise InputError(f"{flag} is not a setting of {method.name}, which takes {supported_flags}")
        parameter.check_value(value, flag)
    if methods.ADAPTIVE_BANDWIDTH in method.defaults and methods.NEIGHBOR_COUNT in values:
        values.setdefault(methods.ADAPTIVE_BANDWIDTH, True)
    if values.get(methods.ADAPTIVE_BANDWIDTH) and methods.BANDWIDTH in values:
        raise InputError("--bandwidth cannot be combined with --adaptive, which --neighbors implies")
    return {parameter.name: value for parameter, value in values.items()}


def _find_columns(table: Table, option_values: list[str]) -> tuple[int, ...]:
    """Return the indices of comma-separated columns. A value that equals a column name is not split."""
    column_names = {column.name.casefold() for column in table.columns}
    names = [
        name
        for text in option_values
        for name in ([text] if text.casefold() in column_names else text.split(","))
    ]
    return tuple(dict.fromkeys(map(table.find, names)))


def _describe_run(dataset: Dataset, result: ClusteringResult) -> str:
    method = methods.METHODS[result.method_name]
    parameter = method.primary_parameter
    value = format_parameter_value(result.parameters[parameter.name])
    features = format_name_list(dataset.feature_names) + (", standardised" if dataset.is_standardised else "")
    return f"{method.label} with {parameter.label.lower()} {value}, on {features}."
