"""Solving a graph Laplacian system for many right-hand sides from one factorization."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.linalg import splu

from segmentation.base.arrays import Float64Array, FloatArray, IntArray
from segmentation.numerics.jit import compile_kernel, to_unsigned


class LaplacianSolver:
    """The LDLᵀ factorization of a weighted graph Laplacian plus a positive diagonal.

    Only the arrays of the factors are kept, because SciPy's `SuperLU` object leaks its memory if it
    is released in a thread other than the one that created it.

    Args:
        pairs: (m, 2) node indices of each edge.
        conductances: (m,) edge weights.
        ground_conductances: (n,) values that are added to the diagonal.
    """

    def __init__(self, pairs: IntArray, conductances: FloatArray, ground_conductances: FloatArray) -> None:
        node_count = len(ground_conductances)
        nodes, (first, second) = np.arange(node_count), pairs.T
        weights = conductances.astype(float)
        diagonal = np.bincount(pairs.ravel(), weights.repeat(2), node_count) + ground_conductances
        coordinates = np.concatenate([first, second, nodes]), np.concatenate([second, first, nodes])
        entries = np.concatenate([-weights, -weights, diagonal])
        matrix = coo_array(
            (entries, tuple(np.array(coordinates, np.int32))), (node_count, node_count)
        ).tocsc()
        # With diagonal pivoting of a symmetric matrix, U = D Lᵀ, so only the diagonal of U is needed.
        # The factors are too sparse to gain from panels of several columns or from relaxed supernodes.
        factors = splu(
            matrix,
            "MMD_AT_PLUS_A",
            diag_pivot_thresh=0,
            relax=1,
            panel_size=1,
            options={"SymmetricMode": True},
        )
        self._lower = factors.L
        self._pivots = factors.U.diagonal()
        self._permutation = factors.perm_c.copy()

    def solve_system(self, right_hand_sides: FloatArray) -> Float64Array:
        """Return the (n, k) float64 solutions.

        Args:
            right_hand_sides: (n, k), one system in each column.
        """
        lower = self._lower
        solutions = np.empty(right_hand_sides.shape[::-1])
        solutions[:, self._permutation] = right_hand_sides.T
        for solution in solutions:
            _solve_factorized(lower.indptr, lower.indices, lower.data, self._pivots, solution)
        return np.asarray(solutions.T[self._permutation])


@compile_kernel
def _solve_factorized(
    starts: IntArray, rows: IntArray, entries: Float64Array, pivots: Float64Array, values: Float64Array
) -> None:
    """Solve L D Lᵀ x = `values` in place. L is in CSC format and has a unit diagonal."""
    for column in range(len(values)):
        value = values[column]
        for entry in range(to_unsigned(starts[column]), to_unsigned(starts[column + 1])):
            values[to_unsigned(rows[entry])] -= entries[entry] * value
        values[column] = value / pivots[column]
    for column in range(len(values) - 1, -1, -1):
        value = values[column]
        values[column] = 0
        for entry in range(to_unsigned(starts[column]), to_unsigned(starts[column + 1])):
            value -= entries[entry] * values[to_unsigned(rows[entry])]
        values[column] = value
