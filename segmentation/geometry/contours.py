"""Mask contours as polygons that enclose exactly the centers of the mask's pixels."""

from collections import defaultdict

import cv2
import numpy as np
from scipy import sparse
from scipy.spatial import Delaunay

from segmentation.base.arrays import Float64Array, IntArray
from segmentation.geometry.mask_patch import MaskPatch

# The distance in pixels by which `trace_inset_polygon` stays inside the mask. A power of two, so that
# arithmetic on the vertices is exact.
POLYGON_INSET = 1 / 8


def find_outer_rings(patch: MaskPatch, tolerance: float = 0) -> list[IntArray]:
    """Trace the outer boundary of each connected component along the pixel corners. Holes are filled.

    Args:
        patch: The mask and its position.
        tolerance: The maximum distance in pixels between a ring and the exact boundary.

    Returns:
        One closed ring per component, as (N, 2) x, y in image pixels.
    """
    contours = _find_subpixel_contours(patch, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    rings = ((contour + 1) // 2 + patch.box[:2] for contour in contours)
    distinct_rings = (ring[(ring != np.roll(ring, 1, axis=0)).any(axis=1)] for ring in rings)
    return [_simplify_ring(ring, tolerance).astype(np.int32) for ring in distinct_rings]


def trace_inset_polygon(patch: MaskPatch, tolerance: float = 0) -> Float64Array:
    """Return one polygon for a mask, `POLYGON_INSET` inside its boundary.

    Sampling at pixel centers gives exactly the mask. So does truncating the vertices and filling the
    outline too, as OpenCV does, except that this also draws the bridges between separate components.

    Args:
        patch: A nonempty mask and its position.
        tolerance: The maximum distance in pixels between the polygon and the exact boundary.

    Returns:
        (N, 2) x, y in image pixels. Zero-width bridges connect the holes and the components.
    """
    contours = _find_subpixel_contours(patch, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    rings = [
        _simplify_ring(contour // 2 + np.where(contour % 2, 1 - POLYGON_INSET, POLYGON_INSET), tolerance)
        for contour in contours
    ]
    polygon = _merge_rings(rings) if len(rings) > 1 else rings[0]
    return np.asarray(_remove_collinear_vertices(polygon) + patch.box[:2])


def _find_subpixel_contours(patch: MaskPatch, mode: int, method: int) -> list[IntArray]:
    """OpenCV's contours pass through pixel centers. After 2x upsampling, each center maps to one corner."""
    upsampled = cv2.resize(patch.mask.astype(np.uint8), None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)
    return [np.asarray(contour[:, 0], np.int32) for contour in cv2.findContours(upsampled, mode, method)[0]]


def _simplify_ring(ring: Float64Array | IntArray, tolerance: float) -> Float64Array:
    """Apply the Douglas-Peucker algorithm. A ring that would collapse gets a lower tolerance."""
    while tolerance > POLYGON_INSET:
        simplified = cv2.approxPolyDP(ring.astype(np.float32), tolerance, closed=True)[:, 0]
        if len(simplified) >= 3:
            return simplified.astype(float)
        tolerance /= 2
    return ring.astype(float)


def _remove_collinear_vertices(polygon: Float64Array) -> Float64Array:
    polygon = polygon[(polygon != np.roll(polygon, 1, axis=0)).any(axis=1)]
    incoming = polygon - np.roll(polygon, 1, axis=0)
    outgoing = np.roll(incoming, -1, axis=0)
    is_parallel = incoming[:, 0] * outgoing[:, 1] == incoming[:, 1] * outgoing[:, 0]
    return np.asarray(polygon[~(is_parallel & ((incoming * outgoing).sum(axis=1) > 0))])


def _merge_rings(rings: list[Float64Array]) -> Float64Array:
    """Return one polygon with the same interior under the even-odd rule: a depth-first tour of the rings."""
    vertices = np.concatenate(rings)
    ring_lengths = [len(ring) for ring in rings]
    ring_indices = np.arange(len(rings)).repeat(ring_lengths)
    ring_starts = np.cumsum([0, *ring_lengths])
    bridge_ends = defaultdict(list)
    for first, second in _find_bridges(vertices, ring_indices).tolist():
        bridge_ends[first].append(second)
        bridge_ends[second].append(first)
    tour = []
    visited_rings = {0}
    stack = [(0, True)]  # A vertex index, and whether the tour enters a ring there.
    while stack:
        vertex, is_entry = stack.pop()
        tour.append(vertex)
        if is_entry:
            start, stop = ring_starts[ring_indices[vertex] :][:2]
            steps = []
            for ring_vertex in (*range(vertex + 1, stop), *range(start, vertex + 1)):
                steps.append((ring_vertex, False))
                for end in bridge_ends.get(ring_vertex, ()):
                    if ring_indices[end] not in visited_rings:
                        visited_rings.add(ring_indices[end])
                        steps += [(end, True), (ring_vertex, False)]
            stack += reversed(steps)
    return vertices[tour]


def _find_bridges(vertices: Float64Array, ring_indices: IntArray) -> IntArray:
    """Return the (R - 1, 2) vertex indices of the minimum spanning tree of R rings.

    Its bridges cross no other ring, so those to holes stay inside the mask. It is a subgraph of the Delaunay
    triangulation.
    """
    triangles = Delaunay(vertices, qhull_options="QJ").simplices
    edges = np.unique(np.sort(triangles[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2), axis=1), axis=0)
    edges = edges[ring_indices[edges[:, 0]] != ring_indices[edges[:, 1]]]
    lengths = np.linalg.norm(vertices[edges[:, 0]] - vertices[edges[:, 1]], axis=1)
    # Edges along the rings have the lowest weight, so the tree uses all of them first.
    along_rings = np.flatnonzero(ring_indices[1:] == ring_indices[:-1])
    weights = np.concatenate([2 + lengths, np.ones(len(along_rings))])
    ends = np.concatenate([edges, np.column_stack([along_rings, along_rings + 1])]).astype(np.int32)
    graph = sparse.coo_array((weights, tuple(ends.T)), shape=(len(vertices), len(vertices)))
    tree = sparse.csgraph.minimum_spanning_tree(graph).tocoo()
    return np.asarray(np.column_stack([tree.row, tree.col])[tree.data > 1])
