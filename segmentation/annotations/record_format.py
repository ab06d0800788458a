"""The JSON envelope and the limits that labels files and class lists share."""

import json
from typing import Any

from segmentation.storage.format_checks import check_format

FORMAT_VERSION = 2
# Exclusive upper bound of object and class ids. Ids index lookup tables, so this bounds memory use.
ID_LIMIT = 2**24


def encode_json(format_name: str, **fields: Any) -> bytes:
    """Return a JSON object with the format header, and one line per field that is not None.

    Args:
        format_name: The value of the key "format".
        **fields: The other keys and their values.
    """
    fields = {"format": format_name, "version": FORMAT_VERSION, **fields}
    lines = (
        f'"{key}": {json.dumps(value, separators=(",", ":"))}'
        for key, value in fields.items()
        if value is not None
    )
    return ("{\n" + ",\n".join(lines) + "\n}\n").encode()


def decode_json(content: bytes, format_name: str) -> dict[str, Any]:
    """Parse a file, and check its format name and version.

    Args:
        content: The whole content of the file.
        format_name: The expected value of the key "format".
    """
    return check_format(json.loads(content), format_name, FORMAT_VERSION)
