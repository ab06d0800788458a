"""`GraphBuilder`: assembles an ONNX graph from layers whose weights are looked up by name."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from segmentation.base.arrays import FloatArray
from segmentation.network import onnx_format
from segmentation.network.weights import Weights

Tensor = str
"""The name of a value in the graph."""
Operand = Tensor | NDArray[Any] | Sequence[int]
"""A value in the graph, or a constant. A sequence of integers becomes an int64 vector."""

CONTRIB_DOMAIN = "com.microsoft"
CONTRIB_OPERATORS = {"DynamicQuantizeMatMul", "Gelu", "MultiHeadAttention"}
OPSET_VERSIONS = {"": 18, CONTRIB_DOMAIN: 1}
# Weights have 7 bits: AVX2 adds pairs of 8-bit products in 16 bits, which saturates at 8.
MAX_QUANTIZED_WEIGHT = 63


class GraphBuilder:
    """Collects the nodes of one graph. Each `add_` method returns the tensor that it produces.

    Args:
        weights: The tensors that the layers' `name` arguments refer to.
        quantize: Whether linear layers multiply in int8, which is about twice as fast as float32.

    Attributes:
        weights: As above.
        quantize: As above. It can be changed between layers.
    """

    def __init__(self, weights: Weights, *, quantize: bool = False) -> None:
        self.weights = weights
        self.quantize = quantize
        self._inputs: list[bytes] = []
        self._nodes: list[bytes] = []
        self._constants: list[bytes] = []

    def add_input(self, name: str, shape: Sequence[int | None], dtype: DTypeLike = np.float32) -> Tensor:
        """Declare an input of the graph.

        Args:
            name: Its key in `GraphSession.run_graph`.
            shape: Length of each axis, or None for an axis whose length varies between runs.
            dtype: Element type.
        """
        self._inputs.append(onnx_format.encode_value_info(name, dtype, shape))
        return name

    def add_node(self, operator: str, *operands: Operand, **attributes: onnx_format.AttributeValue) -> Tensor:
        """Apply an ONNX operator and return its first output.

        Args:
            operator: A standard operator, or one of `CONTRIB_OPERATORS`.
            *operands: Its inputs. An empty string omits an optional one.
            **attributes: Its attributes.
        """
        output = f"{operator}_{len(self._nodes)}"
        inputs = [self._to_tensor(operand) for operand in operands]
        domain = CONTRIB_DOMAIN if operator in CONTRIB_OPERATORS else ""
        self._nodes.append(onnx_format.encode_node(operator, domain, inputs, output, attributes))
        return output

    def add_affine(self, tensor: Tensor, weight: FloatArray, bias: FloatArray | None = None) -> Tensor:
        """Compute `tensor @ weight.T + bias`.

        Args:
            tensor: (..., inputs) values.
            weight: (outputs, inputs) float32 matrix.
            bias: (outputs,) float32 vector, or None.
        """
        biases = [] if bias is None else [bias]
        if self.quantize:
            scales = np.maximum(np.abs(weight).max(axis=1), 1e-12) / np.float32(MAX_QUANTIZED_WEIGHT)
            quantized = np.rint(weight / scales[:, None]).astype(np.int8)
            return self.add_node("DynamicQuantizeMatMul", tensor, quantized.T, scales, "", *biases)
        product = self.add_node("MatMul", tensor, weight.T)
        return self.add_node("Add", product, *biases) if biases else product

    def add_linear(self, tensor: Tensor, name: str) -> Tensor:
        """Apply a linear layer, or a 1 x 1 convolution, along the last axis.

        Args:
            tensor: (..., inputs) values.
            name: Prefix of the layer's `.weight` and `.bias`.
        """
        return self.add_affine(tensor, *self.read_linear_weights(name))

    def add_mlp(self, tensor: Tensor, name: str, layer_count: int = 2, activation: str = "Relu") -> Tensor:
        """Apply linear layers with an activation between them.

        Args:
            tensor: (..., inputs) values.
            name: Prefix of the layers `.proj_in`, `.layers.N` and `.proj_out`.
            layer_count: Number of linear layers, at least 2.
            activation: "Relu" or "Gelu".
        """
        for layer in ["proj_in", *(f"layers.{index}" for index in range(layer_count - 2))]:
            tensor = self.add_node(activation, self.add_linear(tensor, f"{name}.{layer}"))
        return self.add_linear(tensor, f"{name}.proj_out")

    def add_layer_norm(self, tensor: Tensor, name: str, epsilon: float = 1e-6) -> Tensor:
        """Normalize along the last axis.

        Args:
            tensor: (..., channels) values.
            name: Prefix of the layer's `.weight` and `.bias`.
            epsilon: Added to the variance. PyTorch's default is 1e-5.
        """
        weight, bias = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        return self.add_node("LayerNormalization", tensor, weight, bias, epsilon=epsilon)

    def add_convolution(
        self, tensor: Tensor, name: str, *, stride: int = 1, padding: int = 0, group_count: int = 1
    ) -> Tensor:
        """Apply a float32 convolution to a channels-last map.

        Args:
            tensor: (height, width, channels) values.
            name: Prefix of the layer's `.weight` and `.bias`.
            stride: Step in pixels.
            padding: Width of the zero border, in pixels.
            group_count: Number of channel groups. A depthwise convolution has one per channel.
        """
        planes = self.add_node("Transpose", self.add_node("Unsqueeze", tensor, [0]), perm=[0, 3, 1, 2])
        weight, bias = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        planes = self.add_node(
            "Conv", planes, weight, bias, strides=[stride] * 2, pads=[padding] * 4, group=group_count
        )
        return self.add_node("Squeeze", self.add_node("Transpose", planes, perm=[0, 2, 3, 1]), [0])

    def add_attention(self, query: Tensor, key: Tensor, value: Tensor, head_count: int) -> Tensor:
        """Compute scaled dot-product attention. The result has the shape (batch, queries, value channels).

        Args:
            query: (batch, queries, channels) values, already projected.
            key: (batch, keys, channels) values.
            value: (batch, keys, value channels) values.
            head_count: Number of heads. It divides both channel counts.
        """
        return self.add_node("MultiHeadAttention", query, key, value, num_heads=head_count)

    def read_linear_weights(self, name: str) -> tuple[FloatArray, FloatArray]:
        """Return the (outputs, inputs) matrix and (outputs,) bias of a linear layer or 1 x 1 convolution.

        Args:
            name: Prefix of the layer's `.weight` and `.bias`.
        """
        weight = self.weights[f"{name}.weight"]
        return weight.reshape(len(weight), -1), self.weights[f"{name}.bias"]

    def serialize_model(self, outputs: Sequence[Tensor]) -> bytes:
        """Return the finished model, for `GraphSession`.

        Args:
            outputs: The float32 results of the graph, in order.
        """
        results = [onnx_format.encode_value_info(output, np.float32) for output in outputs]
        return onnx_format.encode_model(self._nodes, self._constants, self._inputs, results, OPSET_VERSIONS)

    def _to_tensor(self, operand: Operand) -> Tensor:
        if isinstance(operand, str):
            return operand
        array = operand if isinstance(operand, np.ndarray) else np.array(operand, np.int64)
        name = f"constant_{len(self._constants)}"
        self._constants.append(onnx_format.encode_tensor(name, array))
        return name
