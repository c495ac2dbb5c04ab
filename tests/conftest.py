from pathlib import Path

import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real public tables, which lies beside the checkout where it exists."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real tables are absent")
    return folder


@pytest.fixture(scope="session", autouse=True)
def one_thread():
    """Tests run side by side, and native thread pools that compete for cores crawl."""
    import sklearn.ensemble  # noqa: F401  (only loaded libraries can be limited)

    with threadpool_limits(1):
        yield
