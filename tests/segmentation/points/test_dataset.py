"""Standardisation and principal components of a dataset."""

import numpy as np

from segmentation.points.dataset import Dataset, compute_principal_axes
from segmentation.points.tables.table import Table


def test_dataset_standardises_by_default_only_if_units_differ():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(2, 600))

    def is_standardised(**columns):
        return Dataset.of(Table.from_arrays("generated", columns), [0, 1]).is_standardised

    assert is_standardised(age=40 + 10 * x, income=5e4 + 2e4 * y)
    assert not is_standardised(x=x, y=2 * y)
    assert not is_standardised(x=x + 15 * (np.arange(600) % 3), y=y)


def test_principal_axes_are_ordered_by_variance():
    major, minor = np.random.default_rng(0).normal(size=(2, 500)) * [[5], [0.1]]
    dataset = Dataset.of(Table.from_arrays("generated", {"a": major + minor, "b": major - minor}), [0, 1])
    first, second = (axis.project_points(dataset.points) for axis in compute_principal_axes(dataset))
    assert np.corrcoef(first, major)[0, 1] > 0.999
    assert abs(np.corrcoef(second, minor)[0, 1]) > 0.99
