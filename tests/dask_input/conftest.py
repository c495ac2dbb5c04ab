import pytest

from sourcevet._table import dask_table


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    """Or else these small tables would be joined into one part."""
    monkeypatch.setattr(dask_table, "SMALL_PART_ROWS", 1_500)
