"""A binary min-heap of the items 0 to n - 1, whose keys can change."""

from typing import NamedTuple

import numpy as np

from segmentation.base.arrays import Float64Array, IntArray
from segmentation.numerics.jit import compile_kernel, to_unsigned


class IndexedHeap(NamedTuple):
    """The arrays of a heap. The minimum is at position 0, and equal keys are ordered by item.

    Attributes:
        keys: (n,) key at each position.
        items: (n,) int64 item at each position.
        positions: (n,) uint32 position of each item.
    """

    keys: Float64Array
    items: IntArray
    positions: IntArray


def create_heap(item_count: int) -> IndexedHeap:
    """Return a heap in which every key is infinite.

    Args:
        item_count: The number of items, n.
    """
    items = np.arange(item_count, dtype=np.int64)
    return IndexedHeap(np.full(item_count, np.inf), items, items.astype(np.uint32))


@compile_kernel
def set_heap_key(heap: IndexedHeap, item: int, key: float) -> None:
    """Change an item's key, in O(log n) time.

    Args:
        heap: Modified in place.
        item: From 0 to n - 1.
        key: The new key, not NaN.
    """
    keys, items, positions = heap
    position = positions[to_unsigned(item)]
    is_decrease = key < keys[position]
    while True:
        if is_decrease:
            if position == 0:
                break
            other = to_unsigned((position - 1) >> 1)
        else:
            other = to_unsigned(2 * position + 1)
            if other >= len(keys):
                break
            sibling = to_unsigned(min(other + 1, len(keys) - 1))
            is_tied = (keys[sibling] == keys[other]) & (items[sibling] < items[other])
            other = to_unsigned(other + ((keys[sibling] < keys[other]) | is_tied))
        if ((key < keys[other]) | ((key == keys[other]) & (item < items[other]))) != is_decrease:
            break
        keys[position], items[position] = keys[other], items[other]
        positions[to_unsigned(items[other])] = position
        position = other
    keys[position], items[position] = key, item
    positions[to_unsigned(item)] = position
