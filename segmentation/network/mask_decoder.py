"""SAM 2's prompt encoder and mask decoder (Ravi et al. 2024), for embeddings of any size."""

import enum
import functools
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from segmentation.base.arrays import FloatArray
from segmentation.network.graph_builder import GraphBuilder, Tensor
from segmentation.network.image_encoder import ImageEmbedding
from segmentation.network.runtime import GraphSession
from segmentation.network.weights import Weights

CHANNEL_COUNT, HEAD_COUNT, MASK_COUNT = 256, 8, 4
TRANSFORMER = "mask_decoder.transformer"
TRANSFORMER_EPSILON = 1e-5
# A mask is stable if its area keeps this fraction when the logit threshold rises from -delta to +delta.
STABILITY_DELTA, STABILITY_THRESHOLD = 0.05, 0.98


class PointLabel(enum.IntEnum):
    """The meaning of a prompt point."""

    PADDING = -1
    NEGATIVE = 0
    POSITIVE = 1
    BOX_TOP_LEFT = 2
    BOX_BOTTOM_RIGHT = 3


@dataclass(frozen=True)
class MaskCandidates:
    """The decoder's four masks. Mask 0 is for unambiguous prompts; 1 to 3 are a whole and its parts.

    Attributes:
        logits: (4, 4 h, 4 w) float32 for an embedding of h x w cells. Positive is inside the object.
        iou_scores: (4,) predicted IoU of each mask, 0 to 1.
        mask_tokens: (4, 256) output tokens, from which object pointers are computed.
        object_score: The logit of the object being visible.
    """

    logits: FloatArray
    iou_scores: FloatArray
    mask_tokens: FloatArray
    object_score: float

    def find_best_index(self) -> int:
        """Return the index, 1 to 3, of the alternative with the highest predicted IoU."""
        return 1 + int(self.iou_scores[1:].argmax())

    def find_stable_index(self) -> int:
        """Return 0 if that mask is stable, and `find_best_index()` otherwise."""
        inner_area, outer_area = (
            np.count_nonzero(self.logits[0] > sign * STABILITY_DELTA) for sign in (1, -1)
        )
        return 0 if inner_area >= STABILITY_THRESHOLD * outer_area else self.find_best_index()


class MaskDecoder:
    """Predicts masks from an image embedding and prompts. It is thread-safe.

    Args:
        weights: The model's tensors.
    """

    def __init__(self, weights: Weights) -> None:
        self._decoder = GraphSession(_build_decoder(GraphBuilder(weights)))
        self._mask_encoder = GraphSession(_build_mask_encoder(GraphBuilder(weights)))
        self._no_memory_embedding = weights["no_memory_embedding"].ravel()
        self._no_mask_embedding = weights["prompt_encoder.no_mask_embed.weight"].ravel()
        self._label_embeddings = weights["prompt_encoder.point_embed.weight"]
        self._padding_embedding = weights["prompt_encoder.not_a_point_embed.weight"]
        self._frequencies = weights["prompt_encoder.shared_embedding.positional_embedding"]
        self._get_grid_positions = functools.lru_cache(maxsize=4)(self._embed_grid)

    def decode_masks(
        self,
        embedding: ImageEmbedding,
        points: ArrayLike = (),
        labels: ArrayLike = (),
        *,
        mask_logits: FloatArray | None = None,
        conditioned_features: FloatArray | None = None,
    ) -> MaskCandidates:
        """Return the candidate masks for a set of prompts.

        Args:
            embedding: An image of h x w cells.
            points: (n, 2) x, y as fractions, 0 to 1, of the image's width and height. One padding point is
                appended. SAM 2 tracks with a further point that is labelled `PADDING`.
            labels: (n,) `PointLabel` values.
            mask_logits: (4 h, 4 w) float32 logits of an earlier mask, or None.
            conditioned_features: (h, w, 256) float32 output of the memory attention, or None for an image
                without memory.
        """
        features = conditioned_features
        if features is None:
            features = embedding.features + self._no_memory_embedding
        dense_prompt = self._no_mask_embedding
        if mask_logits is not None:
            (dense_prompt,) = self._mask_encoder.run_graph({"logits": mask_logits[..., None]})
        logits, iou_scores, mask_tokens, object_score = self._decoder.run_graph(
            {
                "features": features + dense_prompt,
                "positions": self._get_grid_positions(*features.shape[:2]),
                "prompts": self._embed_points(np.reshape(points, (-1, 2)), labels),
                "stride_8_features": embedding.stride_8_features,
                "stride_4_features": embedding.stride_4_features,
            }
        )
        return MaskCandidates(logits, iou_scores.ravel(), mask_tokens[0], object_score.item())

    def _embed_points(self, points: FloatArray, labels: ArrayLike) -> FloatArray:
        label_indices = np.asarray(labels, int)
        tokens = self._embed_positions(points) + self._label_embeddings[label_indices]
        tokens[label_indices == PointLabel.PADDING] = self._padding_embedding
        return np.concatenate([tokens, self._padding_embedding])[None]

    def _embed_grid(self, height: int, width: int) -> FloatArray:
        x, y = np.meshgrid((np.arange(width) + 0.5) / width, (np.arange(height) + 0.5) / height)
        return self._embed_positions(np.stack([x.ravel(), y.ravel()], axis=1))[None]

    def _embed_positions(self, points: FloatArray) -> FloatArray:
        """Return (n, 256) random Fourier features of (n, 2) fractional x, y."""
        phases = np.einsum("nd,df->nf", 2 * np.pi * (2 * points - 1), self._frequencies).astype(np.float32)
        return np.concatenate([np.sin(phases), np.cos(phases)], axis=1)


def _build_mask_encoder(graph: GraphBuilder) -> bytes:
    name, tensor = "prompt_encoder.mask_embed", graph.add_input("logits", [None, None, 1])
    for layer in 1, 2:
        tensor = graph.add_convolution(tensor, f"{name}.conv{layer}", stride=2)
        tensor = graph.add_node("Gelu", graph.add_layer_norm(tensor, f"{name}.layer_norm{layer}"))
    return graph.serialize_model([graph.add_linear(tensor, f"{name}.conv3")])


def _build_decoder(graph: GraphBuilder) -> bytes:
    features = graph.add_input("features", [None, None, CHANNEL_COUNT])
    positions = graph.add_input("positions", [1, None, CHANNEL_COUNT])
    prompts = graph.add_input("prompts", [1, None, CHANNEL_COUNT])
    names = "obj_score_token", "iou_token", "mask_tokens"
    output_tokens = np.concatenate([graph.weights[f"mask_decoder.{name}.weight"] for name in names])
    tokens = graph.add_node("Concat", output_tokens[None], prompts, axis=1)
    cells = graph.add_node("Reshape", features, [1, -1, CHANNEL_COUNT])
    tokens, cells = _add_two_way_transformer(graph, tokens, cells, positions)

    def add_head(token_index: int, name: str) -> Tensor:
        token = graph.add_node("Reshape", graph.add_node("Gather", tokens, [token_index], axis=1), [1, -1])
        return graph.add_mlp(token, f"mask_decoder.{name}", layer_count=3)

    filters = [add_head(2 + index, f"output_hypernetworks_mlps.{index}") for index in range(MASK_COUNT)]
    cells = graph.add_node("Reshape", cells, graph.add_node("Shape", features))
    return graph.serialize_model(
        [
            _add_mask_logits(graph, cells, graph.add_node("Concat", *filters, axis=0)),
            graph.add_node("Sigmoid", add_head(1, "iou_prediction_head")),
            graph.add_node("Slice", tokens, [2], [2 + MASK_COUNT], [1]),
            add_head(0, "pred_obj_score_head"),
        ]
    )


def _add_two_way_transformer(
    graph: GraphBuilder, tokens: Tensor, cells: Tensor, cell_positions: Tensor
) -> tuple[Tensor, Tensor]:
    """Let the (1, n, 256) tokens and the (1, h w, 256) image cells attend to each other."""
    token_positions = tokens

    def apply_attention(name: str, *inputs: Tensor) -> Tensor:
        query, key, value = (
            graph.add_linear(tensor, f"{name}.{role}_proj")
            for tensor, role in zip(inputs, "qkv", strict=True)
        )
        return graph.add_linear(graph.add_attention(query, key, value, HEAD_COUNT), f"{name}.o_proj")

    def add_residual(tensor: Tensor, update: Tensor, norm_name: str) -> Tensor:
        return graph.add_layer_norm(graph.add_node("Add", tensor, update), norm_name, TRANSFORMER_EPSILON)

    def add_token_positions(tensor: Tensor) -> Tensor:
        return graph.add_node("Add", tensor, token_positions)

    for index in range(2):
        name = f"{TRANSFORMER}.layers.{index}"
        if index == 0:
            update = apply_attention(f"{name}.self_attn", tokens, tokens, tokens)
            tokens = graph.add_layer_norm(update, f"{name}.layer_norm1", TRANSFORMER_EPSILON)
        else:
            query = add_token_positions(tokens)
            update = apply_attention(f"{name}.self_attn", query, query, tokens)
            tokens = add_residual(tokens, update, f"{name}.layer_norm1")
        cell_keys = graph.add_node("Add", cells, cell_positions)
        update = apply_attention(
            f"{name}.cross_attn_token_to_image", add_token_positions(tokens), cell_keys, cells
        )
        tokens = add_residual(tokens, update, f"{name}.layer_norm2")
        tokens = add_residual(tokens, graph.add_mlp(tokens, f"{name}.mlp"), f"{name}.layer_norm3")
        update = apply_attention(
            f"{name}.cross_attn_image_to_token", cell_keys, add_token_positions(tokens), tokens
        )
        cells = add_residual(cells, update, f"{name}.layer_norm4")
    cell_keys = graph.add_node("Add", cells, cell_positions)
    update = apply_attention(
        f"{TRANSFORMER}.final_attn_token_to_image", add_token_positions(tokens), cell_keys, cells
    )
    return add_residual(tokens, update, f"{TRANSFORMER}.layer_norm_final_attn"), cells


def _add_mask_logits(graph: GraphBuilder, cells: Tensor, filters: Tensor) -> Tensor:
    """Upscale (h, w, 256) cells four times, and apply (4, 32) filters to give (4, 4 h, 4 w) logits."""
    stride_8_features = graph.add_input("stride_8_features", [None, None, 4, 64])
    stride_4_features = graph.add_input("stride_4_features", [None, None, 4, 4, 32])
    tensor = _add_upscaling(graph, cells, "mask_decoder.upscale_conv1", stride_8_features)
    tensor = graph.add_node("Gelu", graph.add_layer_norm(tensor, "mask_decoder.upscale_layer_norm"))
    tensor = _add_upscaling(graph, tensor, "mask_decoder.upscale_conv2", stride_4_features)
    tensor = graph.add_node("Reshape", graph.add_node("Gelu", tensor), [-1, 32])
    logits = graph.add_node("Gemm", filters, tensor, transB=1)
    size = graph.add_node("Shape", cells, end=2)
    logits = graph.add_node("Reshape", logits, graph.add_node("Concat", [MASK_COUNT], size, [2] * 4, axis=0))
    logits = graph.add_node("Transpose", logits, perm=[0, 1, 3, 5, 2, 4, 6])
    full_shape = graph.add_node("Concat", [MASK_COUNT], graph.add_node("Mul", size, [4]), axis=0)
    return graph.add_node("Reshape", logits, full_shape)


def _add_upscaling(graph: GraphBuilder, tensor: Tensor, name: str, skip_features: Tensor) -> Tensor:
    """Apply a 2 x 2 transposed convolution as a matrix product. Each cell's four outputs form a new axis."""
    weight = graph.weights[f"{name}.weight"]
    matrix = weight.transpose(2, 3, 1, 0).reshape(-1, len(weight))
    rows = graph.add_node("Reshape", tensor, [-1, len(weight)])
    rows = graph.add_affine(rows, matrix, np.tile(graph.weights[f"{name}.bias"], 4))
    upscaled = graph.add_node("Reshape", rows, graph.add_node("Shape", skip_features))
    return graph.add_node("Add", upscaled, skip_features)
