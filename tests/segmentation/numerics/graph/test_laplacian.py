"""`LaplacianSolver` against a dense solver."""

import numpy as np
import pytest

from segmentation.numerics.graph.laplacian import LaplacianSolver


@pytest.mark.parametrize("node_count", [1, 2, 200])
def test_laplacian_solver_matches_dense_solution(node_count):
    rng = np.random.default_rng(0)
    pairs = rng.integers(node_count, size=(600, 2))
    conductances = 10 ** rng.uniform(-6, 2, 600)
    ground_conductances = rng.uniform(1e-4, 1, node_count)
    right_hand_sides = rng.random((node_count, 3))
    incidence = np.eye(node_count)[pairs[:, 0]] - np.eye(node_count)[pairs[:, 1]]
    matrix = incidence.T * conductances @ incidence + np.diag(ground_conductances)
    solver = LaplacianSolver(pairs, conductances, ground_conductances)
    assert solver.solve_system(right_hand_sides) == pytest.approx(np.linalg.solve(matrix, right_hand_sides))
