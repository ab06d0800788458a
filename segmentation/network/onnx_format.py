"""Encodes the few ONNX messages that a graph needs. The field numbers are those of `onnx.proto`.

The `onnx` package is not used: importing it holds the GIL for over a second, which freezes the window.
"""

import struct
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

IR_VERSION = 8
ELEMENT_TYPES = {"float32": 1, "uint8": 2, "int8": 3, "int32": 6, "int64": 7, "bool": 9}
# By Python type: the field of `AttributeProto` that holds the value, and the `AttributeType`.
ATTRIBUTE_FIELDS: dict[type, tuple[int, int]] = {float: (2, 1), int: (3, 2), str: (4, 3), list: (8, 7)}
VARINT, LENGTH_DELIMITED, FIXED_32 = 0, 2, 5

AttributeValue = float | int | str | list[int]
_FieldValue = float | int | str | bytes


def encode_tensor(name: str, array: NDArray[Any]) -> bytes:
    """Return a `TensorProto`.

    Args:
        name: The name that nodes refer to it by.
        array: Its values, of a type in `ELEMENT_TYPES`.
    """
    content = array.astype(array.dtype.newbyteorder("<"), copy=False).tobytes()
    return _encode_message({1: list(array.shape), 2: ELEMENT_TYPES[array.dtype.name], 8: name, 9: content})


def encode_value_info(name: str, dtype: DTypeLike, shape: Sequence[int | None] | None = None) -> bytes:
    """Return the `ValueInfoProto` of an input or output.

    Args:
        name: The name of the value.
        dtype: A type in `ELEMENT_TYPES`.
        shape: Length of each axis, or None for an axis that varies. The default leaves the rank open.
    """
    axes = [b"" if length is None else _encode_message({1: length}) for length in shape or ()]
    shapes = [] if shape is None else [_encode_message({1: axes})]
    tensor_type = _encode_message({1: ELEMENT_TYPES[np.dtype(dtype).name], 2: shapes})
    return _encode_message({1: name, 2: _encode_message({1: tensor_type})})


def encode_node(
    operator: str, domain: str, inputs: list[str], output: str, attributes: Mapping[str, AttributeValue]
) -> bytes:
    """Return a `NodeProto`.

    Args:
        operator: The operator's name.
        domain: Its operator set, or "" for the standard one.
        inputs: The names of its inputs.
        output: The name of its one output, which is also that of the node.
        attributes: Its attributes, by name.
    """
    messages = []
    for name, value in attributes.items():
        field_number, attribute_type = ATTRIBUTE_FIELDS[type(value)]
        messages.append(_encode_message({1: name, field_number: value, 20: attribute_type}))
    return _encode_message({1: inputs, 2: output, 3: output, 4: operator, 5: messages, 7: domain})


def encode_model(
    nodes: list[bytes],
    constants: list[bytes],
    inputs: list[bytes],
    outputs: list[bytes],
    opset_versions: Mapping[str, int],
) -> bytes:
    """Return a `ModelProto`.

    Args:
        nodes: Results of `encode_node`, in topological order.
        constants: Results of `encode_tensor`.
        inputs: Results of `encode_value_info`.
        outputs: Results of `encode_value_info`.
        opset_versions: The version of each operator domain.
    """
    graph = _encode_message({1: nodes, 2: "modeseek", 5: constants, 11: inputs, 12: outputs})
    opsets = [_encode_message({1: domain, 2: version}) for domain, version in opset_versions.items()]
    return _encode_message({1: IR_VERSION, 7: graph, 8: opsets})


def _encode_message(fields: Mapping[int, _FieldValue | list[Any]]) -> bytes:
    """Return the Protocol Buffers encoding of values by field number. A list is a repeated field."""
    parts: list[bytes] = []
    for number, values in fields.items():
        for value in values if isinstance(values, list) else [values]:
            if isinstance(value, int):
                parts += _encode_varint(number << 3 | VARINT), _encode_varint(value)
            elif isinstance(value, float):
                parts += _encode_varint(number << 3 | FIXED_32), struct.pack("<f", value)
            else:
                content = value.encode() if isinstance(value, str) else value
                parts += _encode_varint(number << 3 | LENGTH_DELIMITED), _encode_varint(len(content)), content
    return b"".join(parts)


def _encode_varint(value: int) -> bytes:
    value %= 1 << 64  # A negative value is written in two's complement.
    groups = bytearray()
    while value > 0x7F:
        groups.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*groups, value])
