"""SAM 2's image encoder: the Hiera backbone (Ryali et al. 2023) and its feature pyramid.

All maps are channels-last, (height, width, channels), and one graph serves every input size.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from segmentation.base.arrays import FloatArray, UInt8Array
from segmentation.base.bands import NULL_MONITOR, Monitor
from segmentation.network.graph_builder import GraphBuilder, Tensor
from segmentation.network.runtime import GraphSession
from segmentation.network.weights import Weights

INPUT_SIDE_MULTIPLE = 32
PIXEL_MEAN = np.array([0.485, 0.456, 0.406], np.float32) * 255
PIXEL_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32) * 255
BACKBONE = "vision_encoder.backbone"
# In int8, this block's last layer alone would double the error of the stride 4 features.
FLOAT_OUTPUT_BLOCK = f"{BACKBONE}.blocks.0"
PATCH_STRIDE = 4
POSITION_GRID_SIDE = 7
HEAD_CHANNEL_COUNT = 96
# The attention window of each block, in cells, by stage. None is global attention. The first block of
# every stage but the first halves the resolution and doubles the channels.
STAGE_WINDOWS = ((8,), (8, 4), (4, 14, None, 14, None, 14, None), (14, 7))


@dataclass(frozen=True)
class ImageEmbedding:
    """The features of an image of 16 h x 16 w pixels.

    Attributes:
        features: (h, w, 256) float32 at stride 16, before any memory is added.
        stride_8_features: (h, w, 4, 64) float32: the 2 x 2 cells in each cell of `features`.
        stride_4_features: (h, w, 4, 4, 32) float32: the 2 x 2 cells in each of those.
    """

    features: FloatArray
    stride_8_features: FloatArray
    stride_4_features: FloatArray


class ImageEncoder:
    """Computes image embeddings. It is thread-safe.

    Args:
        weights: The model's tensors.
        quantize: Whether the backbone's linear layers multiply in int8.
    """

    def __init__(self, weights: Weights, *, quantize: bool = True) -> None:
        self._session = GraphSession(_build_encoder(GraphBuilder(weights, quantize=quantize)))

    def encode_image(self, image: UInt8Array, monitor: Monitor = NULL_MONITOR) -> ImageEmbedding:
        """Return the embedding of an image. The time is about proportional to its area.

        Args:
            image: (H, W, 3) uint8 RGB. H and W are multiples of 32 and need not be equal.
            monitor: Can cancel the computation.
        """
        if image.shape[0] % INPUT_SIDE_MULTIPLE or image.shape[1] % INPUT_SIDE_MULTIPLE:
            raise ValueError(f"image sides must be multiples of {INPUT_SIDE_MULTIPLE}, got {image.shape}")
        inputs = {
            "pixels": (image - PIXEL_MEAN) / PIXEL_DEVIATION,
            "row_weights": _compute_bicubic_weights(image.shape[0] // PATCH_STRIDE),
            "column_weights": _compute_bicubic_weights(image.shape[1] // PATCH_STRIDE),
        }
        return ImageEmbedding(*self._session.run_graph(inputs, monitor))


def _compute_bicubic_weights(length: int) -> FloatArray:
    """Return the (length, 7) matrix that resizes one axis of the position grid."""
    identity = np.eye(POSITION_GRID_SIDE, dtype=np.float32)
    weights = cv2.resize(identity, (POSITION_GRID_SIDE, length), interpolation=cv2.INTER_CUBIC)
    return np.asarray(weights, np.float32)


def _build_encoder(graph: GraphBuilder) -> bytes:
    pixels = graph.add_input("pixels", [None, None, 3])
    tensor = graph.add_convolution(
        pixels, f"{BACKBONE}.patch_embed.projection", stride=PATCH_STRIDE, padding=3
    )
    tensor = graph.add_node("Add", tensor, _add_position_embedding(graph, tensor))
    stages, block_index = [], 0
    for stage_index, windows in enumerate(STAGE_WINDOWS):
        for index, window in enumerate(windows):
            name = f"{BACKBONE}.blocks.{block_index + index}"
            tensor = _add_block(graph, tensor, name, window, downsample=stage_index > 0 and index == 0)
        block_index += len(windows)
        stages.append(tensor)
    graph.quantize = False
    return graph.serialize_model(_add_feature_pyramid(graph, stages))


def _add_position_embedding(graph: GraphBuilder, tensor: Tensor) -> Tensor:
    """Return a global embedding that is stretched over the map, plus one that repeats in each window."""
    # Bicubic resizing as two matrix products, because the Resize operator takes a fifth of the whole run.
    row_weights = graph.add_input("row_weights", [None, POSITION_GRID_SIDE])
    column_weights = graph.add_input("column_weights", [None, POSITION_GRID_SIDE])
    grid = graph.weights[f"{BACKBONE}.pos_embed"].reshape(-1, POSITION_GRID_SIDE, POSITION_GRID_SIDE)
    rows = graph.add_node("MatMul", column_weights, grid.transpose(1, 2, 0))
    stretched = graph.add_node("MatMul", row_weights, graph.add_node("Reshape", rows, [0, -1]))
    stretched = graph.add_node("Reshape", stretched, graph.add_node("Shape", tensor))
    size = graph.add_node("Shape", tensor, end=2)
    window = graph.weights[f"{BACKBONE}.pos_embed_window"][0].transpose(1, 2, 0)
    repeats = graph.add_node("Concat", graph.add_node("Div", size, window.shape[:2]), [1], axis=0)
    return graph.add_node("Add", stretched, graph.add_node("Tile", window, repeats))


def _add_block(
    graph: GraphBuilder, tensor: Tensor, name: str, window: int | None, downsample: bool
) -> Tensor:
    normalized = graph.add_layer_norm(tensor, f"{name}.layer_norm1")
    if downsample:
        tensor = _add_max_pool(graph, graph.add_linear(normalized, f"{name}.proj"))
    tensor = graph.add_node("Add", tensor, _add_self_attention(graph, normalized, name, window, downsample))
    normalized = graph.add_layer_norm(tensor, f"{name}.layer_norm2")
    hidden = graph.add_node("Gelu", graph.add_linear(normalized, f"{name}.mlp.proj_in"))
    quantize = graph.quantize
    graph.quantize = quantize and name != FLOAT_OUTPUT_BLOCK
    update = graph.add_linear(hidden, f"{name}.mlp.proj_out")
    graph.quantize = quantize
    return graph.add_node("Add", tensor, update)


def _add_self_attention(
    graph: GraphBuilder, tensor: Tensor, name: str, window: int | None, downsample: bool
) -> Tensor:
    """Attend within windows.

    The reference pads the map with zeros and then projects it. Projecting first is cheaper, and equal if
    keys and values have no bias: softmax ignores that of the keys, and that of the values moves to the
    output projection, since the attention weights sum to 1.
    """
    weight, bias = graph.read_linear_weights(f"{name}.attn.qkv")
    query_weight, key_weight, value_weight = np.split(weight, 3)
    query_bias, _, value_bias = np.split(bias, 3)
    channel_count = len(query_bias)
    head_count = channel_count // HEAD_CHANNEL_COUNT
    query = graph.add_affine(tensor, query_weight, query_bias)
    key, value = graph.add_affine(tensor, key_weight), graph.add_affine(tensor, value_weight)
    if downsample:
        query = _add_max_pool(graph, query)
    if window is None:
        sequences = (graph.add_node("Reshape", part, [1, -1, channel_count]) for part in (query, key, value))
        attended = graph.add_attention(next(sequences), next(sequences), next(sequences), head_count)
        attended = graph.add_node("Reshape", attended, graph.add_node("Shape", query))
    else:
        attended = _add_window_attention(graph, query, key, value, window, downsample, head_count)
    output_weight, output_bias = graph.read_linear_weights(f"{name}.attn.proj")
    return graph.add_affine(attended, output_weight, output_bias + output_weight @ value_bias)


def _add_window_attention(
    graph: GraphBuilder,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    window: int,
    downsample: bool,
    head_count: int,
) -> Tensor:
    channel_count = head_count * HEAD_CHANNEL_COUNT
    query_window = window // 2 if downsample else window
    query_windows, strips = _add_window_partition(graph, query, query_window, channel_count)
    key_windows, _ = _add_window_partition(graph, key, window, channel_count)
    value_windows, _ = _add_window_partition(graph, value, window, channel_count)
    attended = graph.add_attention(query_windows, key_windows, value_windows, head_count)
    attended = graph.add_node("Reshape", attended, graph.add_node("Shape", strips))
    attended = graph.add_node("Transpose", attended, perm=[1, 0, 2])
    attended = graph.add_node("Reshape", attended, [0, -1, channel_count])
    if _needs_padding(window):
        attended = graph.add_node("Slice", attended, [0, 0], graph.add_node("Shape", query, end=2))
    return attended


def _add_window_partition(
    graph: GraphBuilder, tensor: Tensor, window: int, channel_count: int
) -> tuple[Tensor, Tensor]:
    """Return (windows, window², channels), and the same data as vertical strips that are one window wide."""
    if _needs_padding(window):
        size = graph.add_node("Shape", tensor, end=2)
        padding = graph.add_node("Mod", graph.add_node("Neg", size), [window])
        tensor = graph.add_node("Pad", tensor, graph.add_node("Concat", [0, 0, 0], padding, [0], axis=0))
    rows = graph.add_node("Reshape", tensor, [0, -1, window * channel_count])
    strips = graph.add_node("Transpose", rows, perm=[1, 0, 2])
    return graph.add_node("Reshape", strips, [-1, window * window, channel_count]), strips


def _needs_padding(window: int) -> bool:
    """Windows whose side is a power of two divide their map for every valid input size."""
    return window.bit_count() > 1


def _add_cell_groups(graph: GraphBuilder, tensor: Tensor) -> Tensor:
    """Reshape (2 h, 2 w, ...) to (h, 2, w, 2, channels), with the trailing axes flattened."""
    half_size = graph.add_node("Div", graph.add_node("Shape", tensor, end=2), [2])
    height, width = (graph.add_node("Gather", half_size, [axis]) for axis in (0, 1))
    return graph.add_node("Reshape", tensor, graph.add_node("Concat", height, [2], width, [2, -1], axis=0))


def _add_max_pool(graph: GraphBuilder, tensor: Tensor) -> Tensor:
    for axis in 0, 1:
        even, odd = (graph.add_node("Slice", tensor, [start], [2**31], [axis], [2]) for start in (0, 1))
        tensor = graph.add_node("Max", even, odd)
    return tensor


def _add_feature_pyramid(graph: GraphBuilder, stages: list[Tensor]) -> list[Tensor]:
    """Return the fields of `ImageEmbedding`."""
    coarse = graph.add_linear(stages[3], "vision_encoder.neck.convs.0")
    lateral = graph.add_linear(stages[2], "vision_encoder.neck.convs.1")
    features = graph.add_node(
        "Add", _add_cell_groups(graph, lateral), graph.add_node("Unsqueeze", coarse, [1, 3])
    )
    outputs = [graph.add_node("Reshape", features, graph.add_node("Shape", lateral))]
    for stage_index in 1, 0:
        # The neck's projection and the decoder's have no activation between them, so they are one matrix.
        neck_weight, neck_bias = graph.read_linear_weights(f"vision_encoder.neck.convs.{3 - stage_index}")
        weight, bias = graph.read_linear_weights(f"mask_decoder.conv_s{stage_index}")
        tensor = graph.add_affine(stages[stage_index], weight @ neck_weight, weight @ neck_bias + bias)
        for depth in range(1, 3 - stage_index):
            tensor = graph.add_node("Transpose", _add_cell_groups(graph, tensor), perm=[0, 2, 1, 3, 4])
            tensor = graph.add_node("Reshape", tensor, [0, 0, *[4] * depth, len(bias)])
        outputs.append(tensor)
    return outputs
