"""Adjacency lists in compressed sparse row (CSR) form."""

import numpy as np

from segmentation.base.arrays import IntArray
from segmentation.numerics.jit import compile_kernel


@compile_kernel
def build_adjacency_lists(pairs: IntArray, node_count: int) -> tuple[IntArray, IntArray, IntArray]:
    """Convert an undirected edge list to adjacency lists, by counting sort.

    Args:
        pairs: (m, 2) int32 node indices of each edge.
        node_count: The number of nodes.

    Returns:
        uint32 `offsets` (node_count + 1,), `neighbors` (2m,) and `edge_indices` (2m,). The entries of
        node i are at `offsets[i]:offsets[i + 1]`.
    """
    offsets = np.zeros(node_count + 2, np.uint32)
    for endpoint in pairs.ravel():
        offsets[endpoint + 2] += 1
    for node in range(node_count):
        offsets[node + 2] += offsets[node + 1]
    neighbors = np.empty(pairs.size, np.uint32)
    edge_indices = np.empty(pairs.size, np.uint32)
    for edge in range(len(pairs)):
        for side in range(2):
            entry = offsets[pairs[edge, side] + 1]
            neighbors[entry] = pairs[edge, 1 - side]
            edge_indices[entry] = edge
            offsets[pairs[edge, side] + 1] += 1
    return offsets[:-1], neighbors, edge_indices
