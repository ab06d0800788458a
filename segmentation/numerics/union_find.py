"""Union-find on forests stored as parent arrays, in which a root is its own parent."""

import numpy as np

from segmentation.base.arrays import IntArray
from segmentation.numerics.jit import compile_inline, compile_kernel, to_unsigned


@compile_inline
def find_root(parents: IntArray, node: int) -> int:
    """Return the root of a node's tree.

    Args:
        parents: (n,) parent index of each node. Path halving modifies it in place.
        node: The index of the node.
    """
    current = to_unsigned(node)
    while parents[current] != current:
        parents[current] = parents[to_unsigned(parents[current])]
        current = to_unsigned(parents[current])
    return current


@compile_inline
def union_sets(parents: IntArray, first: int, second: int) -> None:
    """Merge the trees of two nodes. The root with the lower index becomes the common root.

    Args:
        parents: (n,) parent index of each node, modified in place.
        first: The index of a node.
        second: The index of another node.
    """
    first, second = find_root(parents, first), find_root(parents, second)
    parents[max(first, second)] = min(first, second)


@compile_kernel
def find_all_roots(links: IntArray) -> IntArray:
    """Return the (n,) root of every node. The root of a cycle is its node with the highest index.

    Args:
        links: (n,) int32 index of the node that each node points to.
    """
    parents = np.empty_like(links)
    for node in range(len(links)):
        parents[node] = node
    for node in range(len(links)):
        parents[node] = find_root(parents, links[node])
    for node in range(len(links)):
        parents[node] = find_root(parents, node)
    return parents


@compile_kernel
def relabel_sequentially(labels: IntArray) -> IntArray:
    """Return the labels renumbered 0, 1, 2, ... in order of first occurrence.

    Args:
        labels: (n,) non-negative integers, with n >= 1.
    """
    lookup_table = np.full(labels.max() + 1, -1, np.int32)
    relabeled = np.empty_like(labels)
    label_count = 0
    for index in range(len(labels)):
        label = labels[index]
        if lookup_table[label] < 0:
            lookup_table[label] = label_count
            label_count += 1
        relabeled[index] = lookup_table[label]
    return relabeled
