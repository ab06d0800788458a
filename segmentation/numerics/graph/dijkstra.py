"""Multi-source shortest paths, by Dijkstra's algorithm."""

import heapq

import numpy as np

from segmentation.base.arrays import FloatArray, IntArray, Mask
from segmentation.numerics.jit import compile_kernel


@compile_kernel
def compute_shortest_distances(
    starts: IntArray,
    neighbors: IntArray,
    edges: IntArray,
    costs: FloatArray,
    sources: IntArray,
    allowed: Mask,
) -> FloatArray:
    """Compute the cost of the shortest path from any source to each node.

    Args:
        starts: (n + 1,) offsets into `neighbors` and `edges`, from `build_adjacency_lists`.
        neighbors: (2m,) node index of each adjacency entry.
        edges: (2m,) edge index of each adjacency entry.
        costs: (m,) non-negative edge costs, float32 or float64.
        sources: (k,) int64 node indices.
        allowed: (n,) bool nodes that a path may enter.

    Returns:
        (n,) distances with the dtype of `costs`, infinite for unreachable nodes.
    """
    distances = np.full(len(allowed), np.inf, costs.dtype)
    distances[sources] = 0
    queue = [(distances[source], source) for source in sources]
    heapq.heapify(queue)
    while queue:
        distance, node = heapq.heappop(queue)
        if distance > distances[node]:
            continue
        for entry in range(starts[node], starts[node + 1]):
            neighbor = neighbors[entry]
            new_distance = distance + costs[edges[entry]]
            if allowed[neighbor] and new_distance < distances[neighbor]:
                distances[neighbor] = new_distance
                heapq.heappush(queue, (new_distance, np.int64(neighbor)))
    return distances
