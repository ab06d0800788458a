"""Detection of a text table's separator, header and first data row."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from segmentation.base.errors import InputError
from segmentation.points.tables.number_parsing import infer_column_unit, is_missing, match_number, parse_unit

SEPARATORS = ",;\t| "
# The layout is inferred from the first rows. The sample stops at MAX_SAMPLE_ROWS, or earlier once it has
# both MAX_SAMPLE_CHARACTERS and MIN_SAMPLE_ROWS.
MAX_SAMPLE_ROWS = 300
MAX_SAMPLE_CHARACTERS = 40_000
MIN_SAMPLE_ROWS = 12
# Number of rows above a header that may resemble data.
MAX_DETAIL_ROWS = 10
YEAR_RANGE = range(1800, 2200)
# A first row with this many evenly spaced numbers is a header of wavelengths or times.
MIN_EVENLY_SPACED_NAMES = 8
_UNIT_REGEX = re.compile(r"[(\[].*|[kcmµn]?[gmslV]|%|°.?|\S+/\S+|\d.*|.* \d.*")
_PLACEHOLDER_REGEX = re.compile(
    r"[<>].*|absent|unknown|pending|failed|skipped|tb[acd]|nd|bdl|lo[dq]|"
    r"inch(es)?|in|ft|feet|lbs?|oz|(centi|milli|kilo)?(met(er|re)|gram)s?|percent",
    re.I,
)

Row = list[str]
ColumnUnits = dict[int, str]
"""The unit suffix of each numeric column, by column index."""


@dataclass(frozen=True)
class TableLayout:
    """How a text file splits into a header and data rows.

    Attributes:
        separator: Cell separator.
        skip_initial_space: Whether spaces after a separator are padding rather than cell content.
        leading_row_count: Number of non-empty rows before the data, including the header.
        header: Header cells aligned with their columns, or None.
        column_count: Number of cells in a data row.
    """

    separator: str
    skip_initial_space: bool
    leading_row_count: int
    header: Row | None
    column_count: int


def iterate_rows(
    text: str, separator: str, skip_initial_space: bool, *, strict: bool
) -> Iterator[tuple[int, Row]]:
    """Yield the 1-based first line number and the cells of each non-empty row.

    Args:
        text: Decoded file content.
        separator: Cell separator.
        skip_initial_space: Whether to drop spaces after a separator.
        strict: Whether malformed CSV raises `InputError`. Otherwise it ends the iteration.
    """
    lines = io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8", newline="")  # A quarter of StringIO's size.
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=skip_initial_space, strict=strict)
    line_number = 1
    try:
        for row in reader:
            if "".join(row).strip():
                yield line_number, row
            line_number = reader.line_num + 1
    except csv.Error as error:
        if strict:
            is_long = "field limit" in str(error) and line_number == reader.line_num
            cause = "a cell that is too long" if is_long else "a quotation mark that does not enclose a cell"
            raise InputError(f"line {line_number} has {cause} ({error})") from None


def detect_layout(text: str, has_header: bool | None) -> TableLayout:
    """Infer the layout from the first rows of a file.

    Args:
        text: Decoded file content.
        has_header: Whether a row names the columns. None detects it.

    Raises:
        InputError: If the file has no numeric column, or its header is shorter than its rows.
    """
    prefix = text[: 50 * MAX_SAMPLE_CHARACTERS]
    is_padded = {
        candidate: candidate == " " or bool(re.search(f'[{candidate}] +"[^"]', prefix))
        for candidate in SEPARATORS
    }
    samples = {candidate: _sample_rows(prefix, candidate, is_padded[candidate]) for candidate in SEPARATORS}
    if not all(samples.values()) and not text.strip(SEPARATORS + '\r\n"'):
        raise InputError("the file is empty")
    separator = max(SEPARATORS, key=lambda candidate: _score_separator(samples[candidate], candidate))
    rows = samples[separator]
    data_rows = _select_data_rows(rows)
    units = _infer_units(data_rows)
    if not units:
        raise InputError(
            "there are no rows below the header" if len(rows) <= 1 else "no column holds numbers"
        )
    leading_row_count, header = _find_header(rows, units, has_header)
    column_count = max(map(len, data_rows))
    if header is not None:
        header = _align_header(header, data_rows, separator, units)
        most_common_length = Counter(map(len, data_rows)).most_common(1)[0][0]
        column_count = max(len(header), _count_filled_columns(data_rows), most_common_length)
    return TableLayout(separator, is_padded[separator], leading_row_count, header, column_count)


def _sample_rows(text: str, separator: str, skip_initial_space: bool) -> list[Row]:
    rows = []
    character_count = 0
    all_rows = iterate_rows(text, separator, skip_initial_space, strict=False)
    for _, row in itertools.islice(all_rows, MAX_SAMPLE_ROWS):
        rows.append(row)
        character_count += sum(map(len, row))
        if character_count > MAX_SAMPLE_CHARACTERS and len(rows) >= MIN_SAMPLE_ROWS:
            break
    return rows


def _score_separator(rows: Sequence[Row], separator: str) -> tuple[int, ...]:
    """Return a sort key. The best separator also splits the header, and keeps most digits in numbers."""
    if not rows:
        return (-1,)
    column_count = Counter(map(len, rows[len(rows) // 2 :])).most_common(1)[0][0]
    regular_rows = [row for row in rows if len(row) == column_count]
    matches = [match for row in rows for cell in row if (match := match_number(cell))]
    if separator == " ":
        words = (cell for row in rows[len(rows) // 2 :] for cell in row if parse_unit(cell) != "")
        if 2 * sum(bool(re.search("[,;\t|]", word)) for word in words) > len(rows) // 2:
            return (-1,)
    # A leading zero, as in 07, is more likely the fractional part of a split 5,07.
    intact_numbers = (match["digits"] for match in matches if not re.match(r"0\d", match["digits"]))
    digit_count = sum(map(str.isdigit, "".join(intact_numbers)))
    name_count = column_count * any(not any(map(match_number, row)) for row in regular_rows)
    return digit_count > 0, name_count > 1, digit_count, name_count, len(regular_rows)


def _select_data_rows(rows: Sequence[Row]) -> Sequence[Row]:
    """Return the rows that contain a number, without the first quarter, which may be metadata."""
    numeric_rows = [row for row in rows if any(map(match_number, row))]
    return numeric_rows[len(numeric_rows) // 4 :]


def _count_filled_columns(data_rows: Sequence[Row]) -> int:
    """Return the most common row length, ignoring trailing empty cells."""
    lengths = (max(index for index, cell in enumerate(row) if cell.strip()) + 1 for row in data_rows)
    return Counter(lengths).most_common(1)[0][0]


def _infer_units(data_rows: Sequence[Row]) -> ColumnUnits:
    """Return the units of the numeric columns that are at least half filled, or else of all of them."""
    columns = list(itertools.zip_longest(*data_rows, fillvalue=""))
    units = {
        index: unit for index, cells in enumerate(columns) if (unit := infer_column_unit(cells)) is not None
    }
    filled_indices = [index for index in units if 2 * sum(map(is_missing, columns[index])) <= len(data_rows)]
    return {index: units[index] for index in filled_indices or units}


def _count_numbers_and_words(row: Row, units: ColumnUnits) -> tuple[int, int]:
    """Count the numeric and the textual cells that `row` has in the numeric columns."""
    cells = [(row[index], unit) for index, unit in units.items() if index < len(row)]
    number_count = sum(parse_unit(cell) in ("", unit) for cell, unit in cells)
    return number_count, sum(not is_missing(cell) for cell, _ in cells) - number_count


def _find_header(rows: Sequence[Row], units: ColumnUnits, has_header: bool | None) -> tuple[int, Row | None]:
    """Return the index of the first data row, and the header if there is one."""
    counts = [_count_numbers_and_words(row, units) for row in rows]
    numeric_indices = [index for index, (number_count, _) in enumerate(counts) if number_count]
    first_index = next(
        (index for index in numeric_indices if 2 * counts[index][0] > len(units)), numeric_indices[0]
    )
    # A title fills one cell, so it can only be the header of a single-column table.
    candidate_indices = [
        index
        for index, (number_count, word_count) in enumerate(counts[: first_index + 1])
        if (
            word_count > number_count
            or (word_count and index < first_index and _has_numeric_header(rows[index:], units))
        )
        and (len(rows[first_index]) == 1 or any(cell.strip() for cell in rows[index][1:]))
    ]
    if not candidate_indices and len(rows[first_index]) > 1:
        # Details such as "Samples,40" resemble data, so the header may follow the first numbers.
        candidate_indices = [
            index
            for index in range(first_index + 1, min(MAX_DETAIL_ROWS, len(rows) // 4) + 1)
            if counts[index][1] == len(units)
            and not any(is_missing(cell) or match_number(cell) for cell in rows[index])
            and not _starts_with_placeholders(rows[index:], units)
        ][:1]
    if candidate_indices and has_header is not False:
        column_count = _count_filled_columns(_select_data_rows(rows))
        best_index = max(
            candidate_indices, key=lambda index: (*_score_header(rows[index], column_count), index)
        )
        while best_index - 1 in candidate_indices and _starts_with_placeholders(rows[best_index:], units):
            best_index -= 1
        name_count = _score_header(rows[best_index], column_count)[0]
        if 2 * name_count > len(units) or not _has_numeric_header(rows[first_index:], units):
            return best_index + 1, rows[best_index]
    if has_header or (has_header is None and _has_numeric_header(rows[first_index:], units)):
        return first_index + 1, rows[first_index]
    while first_index:  # Preceding rows with missing values are data too.
        number_count, word_count = counts[first_index - 1]
        if not (number_count or (not word_count and len(rows[first_index - 1]) > 1)):
            break
        first_index -= 1
    return first_index, None


def _score_header(row: Row, column_count: int) -> tuple[int, bool]:
    """Return a sort key. A header has more names than a title or a group row, and they are not units."""
    words = [cell.strip() for cell in row[:column_count] if cell.strip() and parse_unit(cell) != ""]
    unit_count = sum(bool(_UNIT_REGEX.fullmatch(word)) or is_missing(word) for word in words)
    return len(words), 2 * unit_count < len(words) and not row[0].startswith("#")


def _starts_with_placeholders(rows: Sequence[Row], units: ColumnUnits) -> bool:
    """Return whether the first row mostly holds placeholders or units. Unlike names, these may repeat."""
    cells = [[row[index].strip() for index in units if index < len(row)] for row in rows]
    counts = Counter(itertools.chain(*cells))
    placeholder_count = sum(counts[cell] > 1 or bool(_PLACEHOLDER_REGEX.fullmatch(cell)) for cell in cells[0])
    return 2 * placeholder_count > len(cells[0])


def _has_numeric_header(rows: Sequence[Row], units: ColumnUnits) -> bool:
    """Return whether the first row names the columns with numbers: 0, 1, 2, or years, or wavelengths."""
    first_row, *other_rows = rows
    indices = [index for index in units if index < len(first_row) and parse_unit(first_row[index]) == ""]
    if (
        len(indices) >= MIN_EVENLY_SPACED_NAMES
        and other_rows
        and _is_evenly_spaced(first_row, indices)
        and not _is_evenly_spaced(other_rows[0], indices)
    ):
        return True
    if not (indices and other_rows and all(first_row[index].strip().isdecimal() for index in indices)):
        return False
    names = [int(first_row[index]) for index in indices]
    steps = {current - previous for previous, current in itertools.pairwise(names)}
    cells = [row[index].strip() for row in other_rows for index in indices if index < len(row)]
    integers = [int(cell) for cell in cells if cell.isdecimal() and len(cell) < 20]
    if all(name in YEAR_RANGE for name in names) and 0 not in steps:
        year_count = sum(integer in YEAR_RANGE for integer in integers)
        return 2 * year_count < len(cells) and (len(names) > 1 or len(units) > 1)
    is_series = len(steps) == 1 and min(steps) > 0 and (names[:2] == [0, 1] or len(names) > 2)
    return is_series and 2 * len(integers) < len(cells)


def _is_evenly_spaced(row: Row, indices: Sequence[int]) -> bool:
    """Return whether the cells at `indices` increase or decrease in nearly equal steps."""
    try:
        steps = np.diff([float(row[index].replace(",", ".")) for index in indices])
    except (ValueError, IndexError):
        return False
    return bool(np.isfinite(steps).all() and np.ptp(steps) < abs(steps.mean()) / 2)


def _align_header(header: Row, data_rows: Sequence[Row], separator: str, units: ColumnUnits) -> Row:
    """Return `header` with each name at the index of its column."""
    column_count = _count_filled_columns(data_rows)
    if separator == " " and header[0] == "#" and len(header) > column_count:  # NumPy's savetxt format.
        return header[1:]
    first_cells = [row[0].strip() for row in data_rows]
    is_unique = len(set(first_cells)) == len(first_cells)
    has_row_names = is_unique and (0 not in units or all(map(str.isdecimal, first_cells)))
    if len(header) == column_count - 1 and has_row_names:  # R's write.table format.
        return ["", *header]
    if len(header) < column_count and separator in ", ":
        raise InputError(
            f"the header has {len(header)} cells but the rows have {column_count}; if cells contain the "
            f"separator {separator!r}, put them in quotes or separate the cells with semicolons"
        )
    return header
