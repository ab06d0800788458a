"""`find_min_cut` against exhaustive search and SciPy's maximum flow."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_flow

from segmentation.numerics.graph.min_cut import find_min_cut


def compute_objective(is_selected, gains, pairs, costs):
    return gains[is_selected].sum() - costs[np.not_equal(*is_selected[pairs.T])].sum()


@given(st.integers(0, 10**6), st.integers(1, 9))
def test_min_cut_matches_exhaustive_search(seed, node_count):
    rng = np.random.default_rng(seed)
    gains = rng.normal(size=node_count).astype(np.float32)
    pairs = np.argwhere(np.triu(rng.random((node_count, node_count)) < 0.4, 1)).astype(np.int32, order="C")
    costs = rng.random(len(pairs), np.float32)
    labelings = itertools.product([False, True], repeat=node_count)
    expected = max(compute_objective(np.array(labeling), gains, pairs, costs) for labeling in labelings)
    actual = compute_objective(find_min_cut(gains, pairs, costs), gains, pairs, costs)
    assert actual == pytest.approx(expected, abs=1e-3)


def test_min_cut_matches_scipy_maximum_flow_on_large_graph():
    rng = np.random.default_rng(0)
    node_count = 3000
    gains = rng.integers(-9, 10, node_count)
    costs = rng.integers(1, 6, 3 * node_count)
    first_nodes = np.arange(node_count).repeat(3)
    pairs = np.stack([first_nodes, (first_nodes + np.tile([1, 50, 51], node_count)) % node_count], axis=1)
    capacities = np.zeros((node_count + 2,) * 2, np.int32)
    capacities[tuple(pairs.T)] = capacities[tuple(pairs.T[::-1])] = costs
    capacities[-2, :-2] = gains.clip(0)
    capacities[:-2, -1] = (-gains).clip(0)
    flow = maximum_flow(csr_array(capacities), node_count, node_count + 1).flow_value
    is_selected = find_min_cut(gains.astype(np.float32), pairs.astype(np.int32), costs.astype(np.float32))
    assert compute_objective(is_selected, gains, pairs, costs) == gains.clip(0).sum() - flow
