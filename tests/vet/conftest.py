import warnings

import pytest


@pytest.fixture(autouse=True)
def no_leaked_arithmetic():
    """A division by zero inside the filter would reach users as a warning from NumPy."""
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        yield
