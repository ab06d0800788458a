"""A k-d tree whose leaves are scanned with SIMD vectors of `LANE_COUNT` points.

SciPy's tree returns neighbor lists. This one is traversed inside Numba kernels, which accumulate over
a window without materializing it. Bounding boxes are float64, and points are stored as float32 offsets
from the lower corner of their leaf, so precision does not depend on the distance from the origin.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from segmentation.base.arrays import Float64Array, FloatArray, IntArray
from segmentation.base.bands import Monitor
from segmentation.numerics.jit import compile_inline, compile_kernel
from segmentation.numerics.simd import LANE_COUNT, SimdVector, broadcast_scalar, load_vector

# Larger leaves evaluate more points outside a window; smaller ones increase the traversal time.
MAX_LEAF_SIZE = 128
# A wider node is split regardless of its point count, so that float32 offsets keep four decimals.
MAX_LEAF_WIDTH = 512.0
# Number of coordinates that are partitioned between cancellation checks.
CHUNK_SIZE = 1 << 23
# Offsets are clipped to this, so that their float32 squares are finite.
MAX_OFFSET = 1e15

# Columns of `SimdKdTree.nodes`. CHILD is 0 for a leaf; otherwise the children are CHILD and CHILD + 1.
START, STOP, CHILD = range(3)
# Indices of the lower and upper bound in boxes and ranges.
LOW, HIGH = range(2)


@dataclass(frozen=True, eq=False)
class SimdKdTree:
    """A k-d tree stored as flat arrays. Node 0 is the root.

    Attributes:
        leaf_offsets: (feature_count, point_count + LANE_COUNT) float32 offsets, in tree order.
        point_indices: (point_count,) int32 original index of each point, in tree order.
        nodes: (node_count, 3) int32 with columns START, STOP and CHILD.
        boxes: (node_count, 2, feature_count) float64 bounding boxes.
    """

    leaf_offsets: FloatArray
    point_indices: IntArray
    nodes: IntArray
    boxes: Float64Array

    @classmethod
    def from_points(cls, points: Float64Array, monitor: Monitor) -> Self:
        """Build a tree.

        Args:
            points: (point_count, feature_count) float64, with at least one point. Not modified.
            monitor: Checked for cancellation.
        """
        point_count, feature_count = points.shape
        points = points.copy()
        point_indices = np.arange(point_count, dtype=np.int32)
        leaf_offsets = np.zeros((feature_count, point_count + LANE_COUNT), np.float32)
        # Sized for one leaf per point. Pages that are never written use no physical memory.
        nodes = np.empty((2 * point_count, 3), np.int32)
        boxes = np.empty((2 * point_count, 2, feature_count))
        nodes[0] = 0, point_count, 0
        next_node = 0
        node_count = 1
        while next_node < node_count:
            next_node, node_count = _split_nodes(
                points, point_indices, leaf_offsets, nodes, boxes, next_node, node_count
            )
            monitor.report_progress(0)
        return cls(leaf_offsets, point_indices, nodes[:node_count].copy(), boxes[:node_count].copy())

    @property
    def kernel_arguments(self) -> tuple[FloatArray, IntArray, Float64Array]:
        """The leading arguments of every traversal kernel."""
        return self.leaf_offsets, self.nodes, self.boxes

    @property
    def query_cost(self) -> float:
        """Estimated `row_cost` of a query. In few dimensions, a window has a few thousand points at most."""
        feature_count = len(self.leaf_offsets)
        return 300 + min(len(self.point_indices), 1000 * feature_count) * (0.5 + feature_count / 8)

    def reorder_values(self, values: FloatArray | IntArray) -> FloatArray:
        """Return per-point values in tree order, as float32 padded by `LANE_COUNT` for vector loads.

        Args:
            values: (point_count,) in the original order.
        """
        reordered = np.zeros(len(self.point_indices) + LANE_COUNT, np.float32)
        reordered[: len(self.point_indices)] = values[self.point_indices]
        return reordered

    def compute_node_ranges(self, reordered_values: FloatArray) -> FloatArray:
        """Return the (node_count, 2) float32 minimum and maximum of the values in each subtree.

        Args:
            reordered_values: The result of `reorder_values`.
        """
        return _compute_node_ranges(self.nodes, reordered_values)


@compile_inline
def compute_squared_box_distance(boxes: Float64Array, node: int, points: Float64Array, row: int) -> float:
    """Return the squared distance from a query point to a node's bounding box.

    Args:
        boxes: `SimdKdTree.boxes`.
        node: Index of the node.
        points: (query_count, feature_count) float64 query points.
        row: Index of the query point.
    """
    squared_distance = 0.0
    for axis in range(points.shape[1]):
        coordinate = points[row, axis]
        distance = max(boxes[node, LOW, axis] - coordinate, coordinate - boxes[node, HIGH, axis], 0.0)
        squared_distance += distance * distance
    return squared_distance


@compile_inline
def compute_leaf_offset(
    boxes: Float64Array, leaf: int, points: Float64Array, row: int, offset: FloatArray
) -> None:
    """Compute a query point's offset from the lower corner of a leaf, clipped to `MAX_OFFSET`.

    Args:
        boxes: `SimdKdTree.boxes`.
        leaf: Index of the leaf node.
        points: (query_count, feature_count) float64 query points.
        row: Index of the query point.
        offset: (feature_count,) float32 output.
    """
    for axis in range(len(offset)):
        offset[axis] = min(max(points[row, axis] - boxes[leaf, LOW, axis], -MAX_OFFSET), MAX_OFFSET)


@compile_inline
def compute_squared_distances(leaf_offsets: FloatArray, first_index: int, offset: FloatArray) -> SimdVector:
    """Return the squared distances from a query point to `LANE_COUNT` consecutive points of a leaf.

    Args:
        leaf_offsets: `SimdKdTree.leaf_offsets`.
        first_index: Index of the first point, in tree order.
        offset: (feature_count,) float32 from `compute_leaf_offset`.
    """
    squared_distances = broadcast_scalar(0)
    for axis in range(len(offset)):
        difference = load_vector(leaf_offsets, (axis, first_index)) - offset[axis]
        squared_distances += difference * difference
    return squared_distances


@compile_kernel
def _split_nodes(
    points: Float64Array,
    point_indices: IntArray,
    leaf_offsets: FloatArray,
    nodes: IntArray,
    boxes: Float64Array,
    node: int,
    node_count: int,
) -> tuple[int, int]:
    """Split nodes breadth first at the midpoint of their widest axis, for `CHUNK_SIZE` coordinates.

    Returns the next unprocessed node and the node count.
    """
    feature_count = points.shape[1]
    coordinate_count = 0
    while node < node_count and coordinate_count < CHUNK_SIZE:
        start, stop = nodes[node, START], nodes[node, STOP]
        coordinate_count += (stop - start) * feature_count
        for axis in range(feature_count):
            boxes[node, LOW, axis] = boxes[node, HIGH, axis] = points[start, axis]
        for row in range(start, stop):
            for axis in range(feature_count):
                boxes[node, LOW, axis] = min(boxes[node, LOW, axis], points[row, axis])
                boxes[node, HIGH, axis] = max(boxes[node, HIGH, axis], points[row, axis])
        split_axis = 0
        width = 0.0
        for axis in range(feature_count):
            if boxes[node, HIGH, axis] - boxes[node, LOW, axis] > width:
                split_axis = axis
                width = boxes[node, HIGH, axis] - boxes[node, LOW, axis]
        if width > MAX_LEAF_WIDTH or (stop - start > MAX_LEAF_SIZE and width > 0):
            split = start
            for row in range(start, stop):
                if points[row, split_axis] - boxes[node, LOW, split_axis] <= width / 2:
                    point_indices[row], point_indices[split] = point_indices[split], point_indices[row]
                    for axis in range(feature_count):
                        points[row, axis], points[split, axis] = points[split, axis], points[row, axis]
                    split += 1
            nodes[node, CHILD] = node_count
            nodes[node_count, START], nodes[node_count, STOP] = start, split
            nodes[node_count + 1, START], nodes[node_count + 1, STOP] = split, stop
            node_count += 2
        else:
            nodes[node, CHILD] = 0
            for row in range(start, stop):
                for axis in range(feature_count):
                    leaf_offsets[axis, row] = points[row, axis] - boxes[node, LOW, axis]
        node += 1
    return node, node_count


@compile_kernel
def _compute_node_ranges(nodes: IntArray, values: FloatArray) -> FloatArray:
    ranges = np.empty((len(nodes), 2), np.float32)
    for node in range(len(nodes) - 1, -1, -1):
        child = nodes[node, CHILD]
        if child:
            low = min(ranges[child, LOW], ranges[child + 1, LOW])
            high = max(ranges[child, HIGH], ranges[child + 1, HIGH])
        else:
            low = high = values[nodes[node, START]]
            for row in range(nodes[node, START], nodes[node, STOP]):
                low, high = min(low, values[row]), max(high, values[row])
        ranges[node, LOW], ranges[node, HIGH] = low, high
    return ranges
