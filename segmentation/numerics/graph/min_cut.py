"""The minimum s-t cut of an undirected graph, by push-relabel (Goldberg and Tarjan 1988).

SciPy's maximum flow accepts only integer capacities and returns no cut, and the faster libraries
lack wheels for some platforms.
"""

import numpy as np

from segmentation.base.arrays import FloatArray, IntArray, Mask
from segmentation.numerics.graph.adjacency import build_adjacency_lists
from segmentation.numerics.jit import compile_kernel, to_unsigned

# Excesses and residual capacities up to this value count as zero.
FLOW_TOLERANCE = 1e-5


@compile_kernel
def find_min_cut(gains: FloatArray, pairs: IntArray, costs: FloatArray) -> Mask:
    """Select the nodes that maximize the sum of their gains minus the costs of the cut edges.

    Args:
        gains: (n,) float32 unary terms: source capacities if positive, sink capacities if negative.
        pairs: (m, 2) int32 node indices of each edge.
        costs: (m,) non-negative capacities of the edges.

    Returns:
        (n,) bool, True on the source side of the cut.
    """
    node_count = len(gains)
    starts, neighbors, edges = build_adjacency_lists(pairs, node_count)
    # Arc 2e runs from edge e's first node to its second, and arc 2e + 1 is its reverse.
    residuals = np.repeat(costs, 2)
    arcs = np.empty_like(edges)
    for node in range(node_count):
        for entry in range(starts[node], starts[node + 1]):
            arcs[entry] = 2 * edges[entry] + (pairs[edges[entry], 0] != node)
    # Positive excess is pushed toward nodes with a deficit. Nodes that cannot reach one are selected.
    excess = gains.copy()
    heights = np.empty(node_count, np.int32)
    queue = np.empty(node_count, np.uint32)
    while True:
        reached_count = _relabel_globally(excess, starts, neighbors, arcs, residuals, heights, queue)
        has_active_node = False
        for position in range(reached_count - 1, -1, -1):
            node = queue[position]
            if excess[node] <= FLOW_TOLERANCE:
                continue
            has_active_node = True
            for entry in range(starts[node], starts[node + 1]):
                neighbor = neighbors[entry]
                arc = arcs[entry]
                if heights[neighbor] < heights[node]:
                    flow = min(excess[node], residuals[arc])
                    excess[node] -= flow
                    excess[neighbor] += flow
                    residuals[arc] -= flow
                    residuals[to_unsigned(arc ^ 1)] += flow
        if not has_active_node:
            return np.asarray(heights == node_count)


@compile_kernel
def _relabel_globally(
    excess: FloatArray,
    starts: IntArray,
    neighbors: IntArray,
    arcs: IntArray,
    residuals: FloatArray,
    heights: IntArray,
    queue: IntArray,
) -> int:
    """Set `heights` to the breadth-first distance to the nearest deficit, or to n if there is no path.

    Returns the number of nodes that have a path. `queue` lists them by increasing height.
    """
    unreached = len(excess)
    reached_count = 0
    for node in range(len(excess)):
        heights[node] = 0 if excess[node] < -FLOW_TOLERANCE else unreached
        queue[reached_count] = node
        reached_count += excess[node] < -FLOW_TOLERANCE
    position = 0
    while position < reached_count:
        node = queue[position]
        position += 1
        for entry in range(starts[node], starts[node + 1]):
            neighbor = neighbors[entry]
            if heights[neighbor] == unreached and residuals[to_unsigned(arcs[entry] ^ 1)] > FLOW_TOLERANCE:
                heights[neighbor] = heights[node] + 1
                queue[reached_count] = neighbor
                reached_count += 1
    return reached_count
