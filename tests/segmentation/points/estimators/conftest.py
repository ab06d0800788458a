"""Fixtures of the estimator tests."""

import pytest
from sklearn.base import clone

from tests.support.estimator_cases import MODE_SEEKERS


@pytest.fixture(params=MODE_SEEKERS, ids=repr)
def mode_seeker(request):
    """An unfitted copy of each mode-seeking estimator."""
    return clone(request.param)
