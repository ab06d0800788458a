"""Validation that the decoders of saved files share."""

from typing import Any

from segmentation.base.errors import InputError


def check_format(fields: dict[str, Any], format_name: str, max_version: int) -> dict[str, Any]:
    """Check the header of a saved file, and return `fields`.

    Args:
        fields: The decoded JSON object, with the keys "format" and "version".
        format_name: The expected value of "format".
        max_version: The newest version that the caller can decode.

    Raises:
        InputError: The version is above `max_version`.
        ValueError: The file has another format.
    """
    check_condition(
        fields["format"] == format_name, f"format must be {format_name!r}, got {fields['format']!r}"
    )
    if fields["version"] > max_version:
        raise InputError(
            f"it was saved by a newer ModeSeek (format version {fields['version']}, supported up to "
            f"{max_version}); upgrade to open it"
        )
    return fields


def check_condition(condition: object, message: str) -> None:
    """Raise `ValueError`, which `open_input` reports as a damaged file, unless a condition is true.

    Args:
        condition: An invariant of the decoded data.
        message: The field, its expected value and its actual value.
    """
    if not condition:
        raise ValueError(message)
