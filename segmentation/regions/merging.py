"""Greedy agglomerative merging of adjacent regions, in order of increasing cost."""

import math
from typing import NamedTuple

import numpy as np

from segmentation.base.arrays import Float64Array, FloatArray, IntArray
from segmentation.numerics.indexed_heap import IndexedHeap, create_heap, set_heap_key
from segmentation.numerics.jit import compile_inline, compile_kernel
from segmentation.numerics.simd import LANE_COUNT, load_vector, store_vector
from segmentation.regions.boundaries import BoundaryFeatures
from segmentation.regions.descriptors import (
    COLOR_BIN_COUNT,
    DESCRIPTOR_LENGTH,
    TEXTURE_ENERGY,
    A,
    B,
    compute_chi_square,
)

# The cost of a merge is the log of its boundary's mean probability plus a weighted sum of these terms.
COST_TERM_NAMES = (
    "log_size",
    "size_fourth_root",
    "shared_perimeter",
    "color_histogram_distance",
    "ab_distance",
    "texture_energy_distance",
)
# All costs of a region are recomputed when its area has grown by this factor, and a single cost when it
# is the minimum. Recomputing after every merge would be quadratic in the degree of a large region.
RECOMPUTE_GROWTH_FACTOR = 1.1
# Terminates a linked list.
NO_INDEX = -1
# An odd multiplier spreads the boundaries of any one region over distinct buckets.
HASH_MULTIPLIER = 2_654_435_761


class _RegionArrays(NamedTuple):
    area_fractions: FloatArray
    perimeters: FloatArray
    descriptors: FloatArray


class _BoundaryArrays(NamedTuple):
    pairs: IntArray
    lengths: FloatArray
    strengths: FloatArray
    """Length times mean probability. Like `lengths`, it is additive when two boundaries merge."""


class _Adjacency(NamedTuple):
    """The int64 arrays of a graph whose edges can be contracted. Boundary b has half-edges 2b, 2b + 1."""

    degrees: IntArray
    first_half_edges: IntArray
    next_half_edges: IntArray
    """A linked list for each region. Removed boundaries stay in it until it is traversed."""
    bucket_heads: IntArray
    next_in_bucket: IntArray
    """A chained hash table of the boundaries, by their pair of regions. The bucket count is a power of 2."""


def merge_regions(
    features: BoundaryFeatures, probabilities: FloatArray, weights: Float64Array
) -> tuple[IntArray, Float64Array]:
    """Merge n regions until one remains.

    Args:
        features: The regions and their m boundaries, which must form a connected graph.
        probabilities: (m,) float32 probability that each boundary is an object boundary.
        weights: One weight for each of `COST_TERM_NAMES`.

    Returns:
        The (n - 1, 2) surviving and absorbed region of each merge, in order, and the (n - 1,) costs.
    """
    pairs, lengths, areas = features.pairs, features.lengths, features.areas
    perimeters = np.bincount(pairs.ravel(), lengths.repeat(2), len(areas)).astype(np.float32)
    regions = _RegionArrays(areas / areas.sum(), perimeters, features.descriptors.copy())
    boundaries = _BoundaryArrays(pairs.copy(), lengths.copy(), lengths * probabilities)
    list_sizes = len(areas), pairs.size, 1 << pairs.size.bit_length(), len(pairs)
    degrees = np.bincount(pairs.ravel(), minlength=len(areas)).astype(np.int64)
    adjacency = _Adjacency(degrees, *(np.full(size, NO_INDEX, np.int64) for size in list_sizes))
    merges, costs = np.empty((len(areas) - 1, 2), np.int32), np.empty(len(areas) - 1)
    heap, recompute_areas = create_heap(len(pairs)), regions.area_fractions.copy()
    _merge_all(regions, boundaries, adjacency, heap, weights, recompute_areas, merges, costs)
    return merges, costs


@compile_kernel
def _compute_cost(
    regions: _RegionArrays, boundaries: _BoundaryArrays, weights: Float64Array, boundary: int
) -> float:
    first, second = boundaries.pairs[boundary, 0], boundaries.pairs[boundary, 1]
    length = boundaries.lengths[boundary]
    descriptors = regions.descriptors
    first_area, second_area = regions.area_fractions[first], regions.area_fractions[second]
    size = first_area * second_area / (first_area + second_area)
    a_difference = descriptors[first, A] - descriptors[second, A]
    b_difference = descriptors[first, B] - descriptors[second, B]
    terms = (
        math.log(size),
        math.sqrt(math.sqrt(size)),
        math.sqrt(length / min(regions.perimeters[first], regions.perimeters[second])),
        compute_chi_square(descriptors, first, second, 0, COLOR_BIN_COUNT),
        math.sqrt(math.sqrt(a_difference * a_difference + b_difference * b_difference) / np.float32(25)),
        abs(descriptors[first, TEXTURE_ENERGY] - descriptors[second, TEXTURE_ENERGY]),
    )
    cost = math.log(boundaries.strengths[boundary] / length + 1e-3)
    for term in range(len(terms)):
        cost += weights[term] * terms[term]
    return cost


@compile_inline
def _merge_statistics(regions: _RegionArrays, survivor: int, absorbed: int, shared_length: float) -> None:
    regions.area_fractions[survivor] += regions.area_fractions[absorbed]
    perimeter = regions.perimeters[survivor] + regions.perimeters[absorbed] - 2 * shared_length
    regions.perimeters[survivor] = max(perimeter, 1e-3)  # It is a divisor, and can round to zero.
    fraction = regions.area_fractions[absorbed] / regions.area_fractions[survivor]
    descriptors = regions.descriptors
    for column in range(0, DESCRIPTOR_LENGTH, LANE_COUNT):
        previous = load_vector(descriptors, (survivor, column))
        difference = load_vector(descriptors, (absorbed, column)) - previous
        store_vector(descriptors, (survivor, column), previous + difference * fraction)


@compile_inline
def _hash_pair(adjacency: _Adjacency, pairs: IntArray, boundary: int) -> int:
    """Return a boundary's bucket, which does not depend on the order of its two regions."""
    first, second = pairs[boundary, 0], pairs[boundary, 1]
    key: int = min(first, second) * HASH_MULTIPLIER + max(first, second)
    return key & (len(adjacency.bucket_heads) - 1)


@compile_inline
def _insert_boundary(adjacency: _Adjacency, pairs: IntArray, boundary: int) -> int:
    """Add a boundary to the hash table, or else return the one that already joins the same regions."""
    bucket = _hash_pair(adjacency, pairs, boundary)
    first, second = pairs[boundary, 0], pairs[boundary, 1]
    other: int = adjacency.bucket_heads[bucket]
    while other != NO_INDEX:
        if pairs[other, 0] + pairs[other, 1] == first + second and (
            (pairs[other, 0] == first) | (pairs[other, 0] == second)
        ):
            return other
        other = adjacency.next_in_bucket[other]
    adjacency.next_in_bucket[boundary] = adjacency.bucket_heads[bucket]
    adjacency.bucket_heads[bucket] = boundary
    return boundary


@compile_inline
def _remove_boundary(adjacency: _Adjacency, pairs: IntArray, boundary: int) -> None:
    """Remove a boundary from the hash table, which must contain it."""
    bucket = _hash_pair(adjacency, pairs, boundary)
    previous = adjacency.bucket_heads[bucket]
    if previous == boundary:
        adjacency.bucket_heads[bucket] = adjacency.next_in_bucket[boundary]
        return
    while adjacency.next_in_bucket[previous] != boundary:
        previous = adjacency.next_in_bucket[previous]
    adjacency.next_in_bucket[previous] = adjacency.next_in_bucket[boundary]


@compile_inline
def _prepend_half_edge(adjacency: _Adjacency, region: int, half_edge: int) -> int:
    """Put a half-edge first in a region's list, and return its successor in its previous list."""
    successor: int = adjacency.next_half_edges[half_edge]
    adjacency.next_half_edges[half_edge] = adjacency.first_half_edges[region]
    adjacency.first_half_edges[region] = half_edge
    return successor


@compile_kernel
def _merge_all(
    regions: _RegionArrays,
    boundaries: _BoundaryArrays,
    adjacency: _Adjacency,
    heap: IndexedHeap,
    weights: Float64Array,
    areas_at_recompute: FloatArray,
    merges: IntArray,
    merge_costs: Float64Array,
) -> None:
    """Fill `merges` and `merge_costs`. The key of a boundary is its cost, or infinity once it is removed."""
    pairs, lengths, strengths = boundaries
    degrees = adjacency.degrees
    for boundary in range(len(pairs)):
        _insert_boundary(adjacency, pairs, boundary)
        for side in range(2):
            _prepend_half_edge(adjacency, pairs[boundary, side], 2 * boundary + side)
        set_heap_key(heap, boundary, _compute_cost(regions, boundaries, weights, boundary))
    for merge in range(len(merges)):
        while True:
            boundary = heap.items[0]
            cost = _compute_cost(regions, boundaries, weights, boundary)
            if not cost > heap.keys[0]:
                break
            set_heap_key(heap, boundary, cost)
        survivor, absorbed = pairs[boundary, 0], pairs[boundary, 1]
        if degrees[survivor] < degrees[absorbed]:
            survivor, absorbed = absorbed, survivor
        merges[merge, 0], merges[merge, 1] = survivor, absorbed
        merge_costs[merge] = cost
        set_heap_key(heap, boundary, math.inf)
        _remove_boundary(adjacency, pairs, boundary)
        _merge_statistics(regions, survivor, absorbed, lengths[boundary])
        degrees[survivor] -= 1
        has_grown = regions.area_fractions[survivor] > RECOMPUTE_GROWTH_FACTOR * areas_at_recompute[survivor]
        half_edge = adjacency.first_half_edges[absorbed]
        while half_edge != NO_INDEX:
            transferred = half_edge >> 1
            if heap.keys[heap.positions[transferred]] == math.inf:
                half_edge = adjacency.next_half_edges[half_edge]
                continue
            half_edge = _prepend_half_edge(adjacency, survivor, half_edge)
            _remove_boundary(adjacency, pairs, transferred)
            neighbor = pairs[transferred, 0] + pairs[transferred, 1] - absorbed
            pairs[transferred, 0], pairs[transferred, 1] = survivor, neighbor
            boundary = _insert_boundary(adjacency, pairs, transferred)
            if boundary == transferred:
                degrees[survivor] += 1
            else:
                degrees[neighbor] -= 1
                lengths[boundary] += lengths[transferred]
                strengths[boundary] += strengths[transferred]
                set_heap_key(heap, transferred, math.inf)
            if not has_grown:
                _lower_cost(regions, boundaries, heap, weights, boundary)
        if has_grown:
            areas_at_recompute[survivor] = regions.area_fractions[survivor]
            half_edge = adjacency.first_half_edges[survivor]
            adjacency.first_half_edges[survivor] = NO_INDEX
            while half_edge != NO_INDEX:
                if heap.keys[heap.positions[half_edge >> 1]] == math.inf:
                    half_edge = adjacency.next_half_edges[half_edge]
                    continue
                _lower_cost(regions, boundaries, heap, weights, half_edge >> 1)
                half_edge = _prepend_half_edge(adjacency, survivor, half_edge)


@compile_inline
def _lower_cost(
    regions: _RegionArrays,
    boundaries: _BoundaryArrays,
    heap: IndexedHeap,
    weights: Float64Array,
    boundary: int,
) -> None:
    """Update a boundary's key if its cost has decreased. An increase is found when it is the minimum."""
    cost = _compute_cost(regions, boundaries, weights, boundary)
    if cost < heap.keys[heap.positions[boundary]]:
        set_heap_key(heap, boundary, cost)
