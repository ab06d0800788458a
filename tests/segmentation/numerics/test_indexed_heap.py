"""`IndexedHeap` against a linear search."""

import numpy as np
import pytest

from segmentation.numerics.indexed_heap import create_heap, set_heap_key


@pytest.mark.parametrize("item_count", [1, 2, 7, 64])
def test_first_item_is_lowest_index_of_minimum_key(item_count):
    generator = np.random.default_rng(0)
    heap, keys = create_heap(item_count), np.full(item_count, np.inf)
    for item in generator.integers(item_count, size=1000):
        keys[item] = generator.choice([-1, 0, 1, 2, 3, np.inf])
        set_heap_key(heap, item, keys[item])
        assert heap.items[0] == keys.argmin()
        np.testing.assert_array_equal(heap.keys[heap.positions], keys)
