"""Default choice of the feature columns and the ground-truth column."""

import re
from dataclasses import dataclass

import numpy as np

from segmentation.base.arrays import Float64Array
from segmentation.points.tables.table import Table, TableColumn

# An integer column with one of these names is an identifier.
_ID_NAME_REGEX = re.compile(r"(.* )?(id|uid|zip|zipcode|postcode|postal code|phone)|id .*|unnamed.*")
# An integer column with one of these names is an identifier if its values are unique.
# The lookahead excludes ordinary words that end in "id".
_POSSIBLE_ID_NAME_REGEX = re.compile(
    r"(.* )?(key|no|nr|num|number|code)|"
    r"(?!.*(paid|acid|lipid|[lq]uid|solid|valid|humid|[lr]oid|\bbid|\baid)$).*id|"
    r"(row )?(idx|index)|row|sample|serial|case|record|subject|patient|customer|obs|observation|"
)
_LABEL_NAME_REGEX = re.compile(
    r"(?!(number|count|num|no|n) )"
    r"(.* )?(labels?|class|classes|target|truth|species|variety|category|cultivar)( id)?|"
    r"(true |ground )?(cluster|group|kind|type)( id)?|y true|gt"
)
_EXPORTED_LABEL_NAME_REGEX = re.compile(r"label .+")
_DATE_NAME_REGEX = re.compile(r"(.* )?(date|datum|datetime|timestamp|epoch)( .*)?")
# Spreadsheet dates count days from 1900 and timestamps count seconds, so both exceed this.
MIN_DATE_VALUE = 10_000
# A last column of text or class ids with at most this many classes is treated as ground truth.
MAX_INFERRED_CLASS_COUNT = 20
# A shorter column may hold consecutive integers by chance.
MIN_ROW_INDEX_LENGTH = 6
# The exclusion reason of a column that holds ground-truth labels.
TRUTH_REASON = "true labels"


@dataclass(frozen=True)
class ColumnRoles:
    """Suggested use of each column of a table.

    Attributes:
        feature_indices: Columns to cluster.
        truth_index: Column of ground-truth labels, if any.
        exclusion_reasons: User-facing reason for each column that is not a feature, by column index.
    """

    feature_indices: tuple[int, ...]
    truth_index: int | None
    exclusion_reasons: dict[int, str]


def suggest_roles(table: Table) -> ColumnRoles:
    """Select the measurement columns, excluding text, ids, dates, constants and labels.

    Args:
        table: Table whose column names and values are inspected.
    """
    columns = table.columns
    reasons = {
        index: reason for index, column in enumerate(columns) if (reason := _find_exclusion_reason(column))
    }
    other_features = [column for index, column in enumerate(columns[:-1]) if index not in reasons]
    if _is_trailing_label_column(columns[-1], other_features):
        reasons[len(columns) - 1] = TRUTH_REASON
    if len(reasons) == len(columns):  # With no feature left, waive the weakest reason that applies.
        for waived_reason in "mostly empty", "dates", "identifies rows", "constant":
            if waived_reason in reasons.values():
                reasons = {index: reason for index, reason in reasons.items() if reason != waived_reason}
                break
    feature_indices = tuple(index for index in range(len(columns)) if index not in reasons)
    truth_indices = (
        index
        for index, reason in reasons.items()
        if reason == TRUTH_REASON and columns[index].class_ids is not None
    )
    return ColumnRoles(feature_indices, next(truth_indices, None), reasons)


def _normalize_name(name: str) -> str:
    """Split camel case and punctuation into lower-case words separated by single spaces."""
    spaced_name = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return " ".join(re.findall(r"[^\W_]+", spaced_name)).casefold()


def _find_exclusion_reason(column: TableColumn) -> str:
    """Return why `column` is not a feature, or "" if it is one."""
    name = _normalize_name(column.name)
    if column.class_ids is not None:
        has_repeats = column.values is None or 2 * column.class_ids.max() < len(column.class_ids)
        is_label = _LABEL_NAME_REGEX.fullmatch(name) and (has_repeats or " " not in name)
        if is_label or _EXPORTED_LABEL_NAME_REGEX.fullmatch(name):
            return TRUTH_REASON
    if column.values is None:
        return "text"
    values = column.values[np.isfinite(column.values)].astype(np.float64)
    if 2 * len(values) <= len(column.values):
        return "mostly empty"
    if values.min() == values.max():
        return "constant"
    if _DATE_NAME_REGEX.fullmatch(name) and values.min() > MIN_DATE_VALUE:
        return "dates"
    is_integer = np.all(values == np.round(values))
    is_id = is_integer and (_ID_NAME_REGEX.fullmatch(name) or _is_row_index(values, name, column.is_named))
    return "identifies rows" if is_id else ""


def _is_row_index(values: Float64Array, name: str, is_named: bool) -> bool:
    # A shuffled or filtered index still has unique values and few gaps.
    is_dense = len(values) >= MIN_ROW_INDEX_LENGTH and np.ptp(values) < len(values) * (1 if is_named else 2)
    return bool(is_dense or _POSSIBLE_ID_NAME_REGEX.fullmatch(name)) and len(np.unique(values)) == len(values)


def _is_trailing_label_column(column: TableColumn, other_features: list[TableColumn]) -> bool:
    if column.class_ids is None or not other_features:
        return False
    max_class_id = column.class_ids.max()
    if not 1 <= max_class_id < min(MAX_INFERRED_CLASS_COUNT, len(column.class_ids) / 3):
        return False
    if column.values is None:
        return True
    is_enumeration = np.nanmin(column.values) in (-1, 0, 1) and np.nanmax(column.values) <= max_class_id + 1
    are_others_continuous = all(feature.class_ids is None for feature in other_features)
    return bool(is_enumeration and are_others_continuous and len(other_features) > 1)
