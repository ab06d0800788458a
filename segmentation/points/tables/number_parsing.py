"""Parsing of locale-formatted numbers, such as 1,5 and 1.234,5 and (12) and 40 % and $3."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

import numpy as np
import polars as pl

from segmentation.base.arrays import Float64Array
from segmentation.base.errors import InputError

# These patterns are compiled by both `re` and polars.
MINUS_PATTERN = "[\u2212\u2013]"
CURRENCY_PATTERN = "[$€£¥₹]"
GROUP_SEPARATOR_PATTERN = "[ '\u2019]"
UNIT_PATTERN = r" ?[^0-9\s.,:/()+-][^0-9,;|\t]{0,7}[23]?$"
# In a column that uses one of these suffixes, a number without it is on another scale.
MULTIPLIER_SUFFIXES = "%", "‰", "k", "K", "M", "B", "bn"
# Number of large integers among decimals that indicates a thousands separator.
# Fewer may be the maximum of a scale, or sentinel values such as 999.
MIN_UNGROUPED_COUNT = 3
_MONTH_PATTERN = (
    r"(?i:jan|feb|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sept?|oct|nov|dec|\w+(uary|[om]ber))$"
)
_STREET_PATTERN = r"\w+ (St|Rd|Ave?|Ln|Dr|Way|Road|Lane)\.?$"
_EXPONENT_PATTERN = "(?:[eE][+-]?[0-9]+)?"


def _build_digits_pattern(decimal_mark: str, group_mark: str) -> str:
    integer = f"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:(?:[{group_mark}]|{GROUP_SEPARATOR_PATTERN})[0-9]{{3}})+)"
    return f"(?:{integer}(?:[{decimal_mark}][0-9]*)?|[{decimal_mark}][0-9]+){_EXPONENT_PATTERN}"


# Unsigned numbers, by decimal mark.
DIGITS_PATTERNS = {".": _build_digits_pattern(".", ","), ",": _build_digits_pattern(",", ".")}
_NUMBER_REGEX = re.compile(
    rf"\(?[+-]?(?:{CURRENCY_PATTERN} ?)?-?"
    rf"(?P<digits>{DIGITS_PATTERNS['.']}|{DIGITS_PATTERNS[',']})(?:\)|-(?!\w))?"
    rf"(?P<unit>(?! ?(?:{_MONTH_PATTERN}|{_STREET_PATTERN})){UNIT_PATTERN})?"
)
_MISSING_VALUE_REGEX = re.compile(
    r"|-+|\.|\?|n/?a|n\.[ad]\.|[+-]?(nan|inf(inity)?)|null|none|missing|#\S+[!?]|#n/a", re.I
)


def match_number(cell: str) -> re.Match[str] | None:
    """Return a match with the groups `digits` and `unit`, or None if the cell is not a number.

    Args:
        cell: Unparsed cell text.
    """
    return _NUMBER_REGEX.fullmatch(re.sub(MINUS_PATTERN, "-", unicodedata.normalize("NFKC", cell).strip()))


def parse_unit(cell: str) -> str | None:
    """Return the suffix after a cell's number: "" for a bare number, None if there is no number.

    Args:
        cell: Unparsed cell text.
    """
    return (match["unit"] or "").strip() if (match := match_number(cell)) else None


def is_missing(cell: str) -> bool:
    """Return whether a cell is empty or a missing-value marker such as "n/a".

    Args:
        cell: Unparsed cell text.
    """
    return bool(_MISSING_VALUE_REGEX.fullmatch(cell.strip()))


def infer_column_unit(cells: Iterable[str]) -> str | None:
    """Return the unit shared by at least half of the non-missing cells, or None for a text column.

    Args:
        cells: Unparsed cells of one column, or a sample of them.
    """
    counts = Counter(parse_unit(cell) for cell in cells if not is_missing(cell))
    most_common = max(counts.keys() - {None}, key=lambda unit: (counts[unit], unit == "", unit), default=None)
    return most_common if most_common is not None and 2 * counts[most_common] >= counts.total() else None


def infer_decimal_mark(cells: Iterable[str], separator: str) -> str | None:
    """Return the only decimal mark that is consistent with every cell, or None.

    Args:
        cells: Unparsed cells of the numeric columns.
        separator: The file's cell separator.
    """
    numbers = {match["digits"] for cell in cells if (match := match_number(cell))}
    marks = [
        mark
        for mark, pattern in DIGITS_PATTERNS.items()
        if all(re.fullmatch(pattern, number) for number in numbers)
    ]
    if len(marks) == 2 and separator != ",":
        # If every number contains the mark, the other interpretation only rescales the whole table.
        marks = [mark for mark in marks if all(mark in number for number in numbers)]
    return marks[0] if len(marks) == 1 else None


def parse_numbers(cells: pl.Series, unit: str, separator: str, table_mark: str | None) -> Float64Array:
    """Parse a numeric column.

    Args:
        cells: (row_count,) strings.
        unit: The column's unit suffix, or "".
        separator: The file's cell separator.
        table_mark: Decimal mark of the whole table, if known. Used when the column is ambiguous.

    Returns:
        (row_count,) writable float64 array, NaN where a cell holds no number.

    Raises:
        InputError: If a mark could be either a decimal mark or a thousands separator.
    """
    text = cells.str.strip_chars()
    values = text.cast(pl.Float64, strict=False)
    period_may_group = table_mark == "," or (separator != "," and table_mark is None)
    if period_may_group or values.null_count() > (text == "").sum():
        text = _strip_affixes(text, unit)
        matches = {mark: text.str.contains(f"^[+-]?{pattern}$") for mark, pattern in DIGITS_PATTERNS.items()}
        column_mark = _choose_decimal_mark(text, matches, separator, table_mark)
        other_mark = "," if column_mark == "." else "."
        values = _parse_with_mark(text, column_mark).set(~matches[column_mark], None)
        if (matches[other_mark] & ~matches[column_mark]).any():  # Cells entered in the other convention.
            values = values.zip_with(
                matches[column_mark] | ~matches[other_mark], _parse_with_mark(text, other_mark)
            )
    return values.to_numpy(writable=True)


def _strip_affixes(text: pl.Series, unit: str) -> pl.Series:
    """Remove `unit` and the most common currency symbol, and write negatives with a leading minus."""
    if not text.str.contains("[^0-9.,eE+-]|-$").any():
        return text
    text = text.str.normalize("NFKC").str.replace_all(MINUS_PATTERN, "-")
    if unit in MULTIPLIER_SUFFIXES and (not unit.isalpha() or text.str.contains(f"[0-9]{unit}$").any()):
        text = text.set(~text.str.ends_with(unit) & text.str.contains("[1-9]"), "")
    text = text.str.strip_suffix(unit)
    if len(symbols := text.str.extract(f"({CURRENCY_PATTERN})").drop_nulls().mode().sort()):
        text = text.str.replace(f" ?[{symbols[0]}] ?", "")
    text = text.str.strip_chars()
    return text.str.replace(r"^(?:\((.+)\)|(.+)-)$", "-${1}${2}")


def _choose_decimal_mark(
    text: pl.Series, matches: dict[str, pl.Series], separator: str, table_mark: str | None
) -> str:
    period_count = (matches["."] & ~matches[","]).sum()
    comma_count = (matches[","] & ~matches["."]).sum()
    if period_count != comma_count:
        return "." if period_count > comma_count else ","
    ambiguous = text.filter(matches["."] & text.str.contains("[.,]"))
    if table_mark or ambiguous.is_empty():
        return table_mark or "."
    if separator == ",":
        return "."
    mark = "," if "," in ambiguous[0] else "."
    # If the mark were a decimal mark, the numbers without it would not be the largest.
    integers = text.filter(text.str.contains("^[0-9]{2,3}$")).cast(pl.Float64).unique().to_numpy()
    max_magnitude = np.nanmax(np.abs(_parse_with_mark(ambiguous, mark).to_numpy()))
    is_grouped = np.count_nonzero(integers > max_magnitude) >= min(MIN_UNGROUPED_COUNT, len(text) / 2)
    if (mark == ",") == (separator == ";") and not is_grouped:
        return mark
    raise InputError(
        f"{ambiguous[0]} could have a decimal mark or a thousands separator; "
        "save the table without thousands separators, or with other than three decimals"
    )


def _parse_with_mark(text: pl.Series, decimal_mark: str) -> pl.Series:
    group_mark = "," if decimal_mark == "." else "."
    digits = text.str.replace_all(f"{GROUP_SEPARATOR_PATTERN}|[{group_mark}]", "")
    return digits.str.replace(decimal_mark, ".", literal=True).cast(pl.Float64, strict=False)
