"""SAM 2's memory encoder (Ravi et al. 2024): a frame's features and mask, as input of later frames."""

import numpy as np

from segmentation.base.arrays import FloatArray, Mask
from segmentation.network.graph_builder import GraphBuilder, Tensor
from segmentation.network.mask_decoder import CHANNEL_COUNT
from segmentation.network.runtime import GraphSession
from segmentation.network.weights import Weights

MEMORY_CHANNEL_COUNT = 64
# The encoder receives this value inside the mask, and its negative outside.
MASK_LOGIT = 10.0
DOWNSAMPLING_LAYER_COUNT = 4
FUSER_LAYER_COUNT = 2


class MemoryEncoder:
    """Computes spatial memories and object pointers. It is thread-safe.

    Args:
        weights: The model's tensors.
        quantize: Whether the fuser's linear layers multiply in int8.
    """

    def __init__(self, weights: Weights, *, quantize: bool = True) -> None:
        self._encoder = GraphSession(_build_memory_encoder(GraphBuilder(weights), quantize))
        self._pointer_projection = GraphSession(_build_pointer_projection(GraphBuilder(weights)))
        self._no_object_pointer = weights["no_object_pointer"].ravel()
        self._prompt_kernel = weights["mask_downsample.weight"][0, 0]
        self._prompt_bias = weights["mask_downsample.bias"]

    def encode_memory(self, features: FloatArray, mask: Mask) -> FloatArray:
        """Return the (h, w, 64) float32 spatial memory of a frame in which the object is visible.

        Args:
            features: (h, w, 256) float32 `ImageEmbedding.features`.
            mask: (16 h, 16 w) bool pixels of the object.
        """
        logits = np.where(mask, np.float32(MASK_LOGIT), np.float32(-MASK_LOGIT))
        return self._encoder.run_graph({"features": features, "logits": logits[..., None]})[0]

    def project_pointer(self, mask_token: FloatArray, object_score: float) -> FloatArray:
        """Return the (256,) float32 object pointer, which summarizes the object in one frame.

        Args:
            mask_token: (256,) float32 output token of the selected mask.
            object_score: The decoder's logit. At 0 or below, a learned constant replaces the pointer.
        """
        if object_score <= 0:
            return self._no_object_pointer
        return self._pointer_projection.run_graph({"token": mask_token[None]})[0].ravel()

    def create_mask_prompt(self, mask: Mask) -> FloatArray:
        """Return the (4 h, 4 w) float32 decoder prompt from which a given mask's pointer is computed.

        Args:
            mask: (16 h, 16 w) bool pixels of the object.
        """
        blocks = mask.reshape(mask.shape[0] // 4, 4, -1, 4).astype(np.float32)
        return np.asarray(np.einsum("yixj,ij->yx", blocks, self._prompt_kernel) + self._prompt_bias)


def _build_memory_encoder(graph: GraphBuilder, quantize: bool) -> bytes:
    features = graph.add_input("features", [None, None, CHANNEL_COUNT])
    tensor = graph.add_input("logits", [None, None, 1])
    for index in range(DOWNSAMPLING_LAYER_COUNT):
        name = f"memory_encoder.mask_downsampler.layers.{index}"
        tensor = graph.add_convolution(tensor, f"{name}.conv", stride=2, padding=1)
        tensor = graph.add_node("Gelu", graph.add_layer_norm(tensor, f"{name}.layer_norm"))
    tensor = graph.add_linear(tensor, "memory_encoder.mask_downsampler.final_conv")
    tensor = graph.add_node("Add", tensor, graph.add_linear(features, "memory_encoder.feature_projection"))
    graph.quantize = quantize
    for index in range(FUSER_LAYER_COUNT):
        tensor = _add_convnext_block(graph, tensor, f"memory_encoder.memory_fuser.layers.{index}")
    graph.quantize = False
    return graph.serialize_model([graph.add_linear(tensor, "memory_encoder.projection")])


def _add_convnext_block(graph: GraphBuilder, tensor: Tensor, name: str) -> Tensor:
    update = graph.add_convolution(tensor, f"{name}.depthwise_conv", padding=3, group_count=CHANNEL_COUNT)
    update = graph.add_layer_norm(update, f"{name}.layer_norm")
    update = graph.add_node("Gelu", graph.add_linear(update, f"{name}.pointwise_conv1"))
    weight, bias = graph.read_linear_weights(f"{name}.pointwise_conv2")
    scales = graph.weights[f"{name}.scale"]
    return graph.add_node("Add", tensor, graph.add_affine(update, scales[:, None] * weight, scales * bias))


def _build_pointer_projection(graph: GraphBuilder) -> bytes:
    token = graph.add_input("token", [1, CHANNEL_COUNT])
    return graph.serialize_model([graph.add_mlp(token, "object_pointer_proj", layer_count=3)])
