"""SAM 2's memory attention (Ravi et al. 2024): a frame's features, conditioned on other frames' memories.

One graph serves any grid size and any number of memories.
"""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from segmentation.base.arrays import FloatArray
from segmentation.network.graph_builder import GraphBuilder, Tensor
from segmentation.network.mask_decoder import CHANNEL_COUNT
from segmentation.network.runtime import GraphSession
from segmentation.network.weights import Weights
from tracking.mask_tracker.neural.memory_encoder import MEMORY_CHANNEL_COUNT

LAYER_COUNT = 4
LAYER_NORM_EPSILON = 1e-5
MAX_POINTER_COUNT = 16
# The longest wavelength of every sinusoidal position encoding, divided by 2 pi.
WAVELENGTH_BASE = 10_000.0
INPUT_POSITION_WEIGHT = 0.1
TOKENS_PER_POINTER = CHANNEL_COUNT // MEMORY_CHANNEL_COUNT


class MemoryAttention:
    """Conditions image features on the memories of one object. It is thread-safe.

    Args:
        weights: The model's tensors.
        quantize: Whether the linear layers multiply in int8.
    """

    def __init__(self, weights: Weights, *, quantize: bool = True) -> None:
        graph = GraphBuilder(weights, quantize=quantize)
        self._session = GraphSession(_build_memory_attention(graph))
        self._age_embeddings = weights["memory_temporal_positional_encoding"][:, 0, 0]
        weight, bias = graph.read_linear_weights("temporal_positional_encoding_projection_layer")
        phases = np.outer(np.linspace(0, 1, MAX_POINTER_COUNT), _compute_frequencies(CHANNEL_COUNT // 4))
        phases = phases.repeat(2, axis=1)
        embeddings = np.hstack([np.sin(phases), np.cos(phases)]) @ weight.T + bias
        self._pointer_age_embeddings = embeddings.astype(np.float32)

    def condition_features(
        self, features: FloatArray, memories: Sequence[FloatArray], pointers: Sequence[FloatArray]
    ) -> FloatArray:
        """Return the (h, w, 256) float32 features from which the decoder predicts the object's mask.

        Args:
            features: (h, w, 256) float32 `ImageEmbedding.features`.
            memories: 1 to 7 (h, w, 64) results of `MemoryEncoder.encode_memory`: that of the prompted frame,
                then those of later frames from the oldest to the latest.
            pointers: 1 to 16 results of `MemoryEncoder.project_pointer`, in the same order.
        """
        grid = _encode_grid(*features.shape[:2])
        # The prompted frame has the last embedding, and the latest frame the first.
        age_embeddings = self._age_embeddings[[-1, *reversed(range(len(memories) - 1))]]
        pointer_ages = np.minimum(np.arange(len(pointers), 0, -1), MAX_POINTER_COUNT - 1)
        values = np.concatenate([part.reshape(-1, MEMORY_CHANNEL_COUNT) for part in (*memories, *pointers)])
        positions = [
            *(grid.memory_positions + embedding for embedding in age_embeddings),
            self._pointer_age_embeddings[pointer_ages].repeat(TOKENS_PER_POINTER, axis=0),
        ]
        # Pointers have no position in the image, so they are not rotated.
        pointer_angles = np.zeros((TOKENS_PER_POINTER * len(pointers), CHANNEL_COUNT // 2), np.float32)
        cells = features.reshape(-1, CHANNEL_COUNT) + INPUT_POSITION_WEIGHT * grid.feature_positions
        (conditioned,) = self._session.run_graph(
            {
                "cells": cells[None],
                "cell_angles": grid.rotary_angles,
                "memory_keys": (values + np.concatenate(positions))[None],
                "memory_values": values[None],
                "memory_angles": np.concatenate([*[grid.rotary_angles] * len(memories), pointer_angles]),
            }
        )
        return conditioned.reshape(features.shape)


class _GridEncoding(NamedTuple):
    """The float32 position encodings of n cells, in row-major order."""

    feature_positions: FloatArray  # (n, 256)
    memory_positions: FloatArray  # (n, 64)
    rotary_angles: FloatArray  # (n, 128), in radians


@functools.lru_cache(maxsize=2)
def _encode_grid(height: int, width: int) -> _GridEncoding:
    rows, columns = np.indices((height, width)).reshape(2, -1)
    fractions = np.column_stack([(rows + 1) / height, (columns + 1) / width])

    def encode_fractions(channel_count: int) -> FloatArray:
        phases = 2 * np.pi * fractions[..., None] * _compute_frequencies(channel_count // 4)
        sinusoids = np.stack([np.sin(phases), np.cos(phases)], axis=-1)
        return np.asarray(sinusoids.reshape(-1, channel_count), np.float32)

    angles = np.column_stack([columns, rows])[..., None] * _compute_frequencies(CHANNEL_COUNT // 4)
    return _GridEncoding(
        encode_fractions(CHANNEL_COUNT),
        encode_fractions(MEMORY_CHANNEL_COUNT),
        angles.reshape(len(rows), -1).astype(np.float32),
    )


def _compute_frequencies(frequency_count: int) -> FloatArray:
    return np.asarray(WAVELENGTH_BASE ** (-np.arange(frequency_count) / frequency_count))


def _build_memory_attention(graph: GraphBuilder) -> bytes:
    cells = graph.add_input("cells", [1, None, CHANNEL_COUNT])
    memory_keys = graph.add_input("memory_keys", [1, None, MEMORY_CHANNEL_COUNT])
    memory_values = graph.add_input("memory_values", [1, None, MEMORY_CHANNEL_COUNT])
    cell_rotation = _add_rotation_input(graph, "cell_angles")
    memory_rotation = _add_rotation_input(graph, "memory_angles")
    for index in range(LAYER_COUNT):
        name = f"memory_attention.layers.{index}"
        tensor = graph.add_layer_norm(cells, f"{name}.layer_norm1", LAYER_NORM_EPSILON)
        update = _add_rotary_attention(
            graph, f"{name}.self_attn", tensor, tensor, tensor, cell_rotation, cell_rotation
        )
        cells = graph.add_node("Add", cells, update)
        tensor = graph.add_layer_norm(cells, f"{name}.layer_norm2", LAYER_NORM_EPSILON)
        update = _add_rotary_attention(
            graph,
            f"{name}.cross_attn_image",
            tensor,
            memory_keys,
            memory_values,
            cell_rotation,
            memory_rotation,
        )
        cells = graph.add_node("Add", cells, update)
        tensor = graph.add_layer_norm(cells, f"{name}.layer_norm3", LAYER_NORM_EPSILON)
        tensor = graph.add_node("Relu", graph.add_linear(tensor, f"{name}.linear1"))
        cells = graph.add_node("Add", cells, graph.add_linear(tensor, f"{name}.linear2"))
    normalized = graph.add_layer_norm(cells, "memory_attention.layer_norm", LAYER_NORM_EPSILON)
    return graph.serialize_model([normalized])


def _add_rotation_input(graph: GraphBuilder, name: str) -> tuple[Tensor, Tensor]:
    """Declare an (n, 128) input of angles, and return their cosines and sines."""
    angles = graph.add_input(name, [None, CHANNEL_COUNT // 2])
    return graph.add_node("Cos", angles), graph.add_node("Sin", angles)


def _add_rotary_attention(
    graph: GraphBuilder,
    name: str,
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    query_rotation: tuple[Tensor, Tensor],
    key_rotation: tuple[Tensor, Tensor],
) -> Tensor:
    """Apply single-head attention with rotary positions (Su et al. 2021).

    With one head, the value projection commutes with the weighted mean, so it is merged into the output
    projection. The mean over the memories then has 64 channels instead of 256.
    """
    attended = graph.add_attention(
        _add_rotated_projection(graph, queries, f"{name}.q_proj", *query_rotation),
        _add_rotated_projection(graph, keys, f"{name}.k_proj", *key_rotation),
        values,
        head_count=1,
    )
    value_weight, value_bias = graph.read_linear_weights(f"{name}.v_proj")
    output_weight, output_bias = graph.read_linear_weights(f"{name}.o_proj")
    return graph.add_affine(attended, output_weight @ value_weight, output_weight @ value_bias + output_bias)


def _add_rotated_projection(
    graph: GraphBuilder, tensor: Tensor, name: str, cosines: Tensor, sines: Tensor
) -> Tensor:
    """Project, and rotate each pair of adjacent channels.

    The result lists the even channels and then the odd ones, which leaves dot products unchanged.
    """
    weight, bias = graph.read_linear_weights(name)
    even, odd = (graph.add_affine(tensor, weight[start::2], bias[start::2]) for start in (0, 1))
    return graph.add_node(
        "Concat",
        graph.add_node("Sub", graph.add_node("Mul", even, cosines), graph.add_node("Mul", odd, sines)),
        graph.add_node("Add", graph.add_node("Mul", odd, cosines), graph.add_node("Mul", even, sines)),
        axis=-1,
    )
