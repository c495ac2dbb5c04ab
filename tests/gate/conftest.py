import pytest
from gate.deliveries import checked, people

from sourcevet._gate.accepted import Accepted


@pytest.fixture(scope="session")
def accepted():
    return people(1_800)


@pytest.fixture(scope="session")
def _learned():
    return {}


@pytest.fixture
def gate(accepted, _learned, monkeypatch):
    """Checks a delivery against `accepted`, which is learned only once."""
    learn = Accepted.learn

    def once(*given):
        if not _learned:
            _learned["accepted"] = learn(*given)
        return _learned["accepted"]

    monkeypatch.setattr(Accepted, "learn", once)
    return lambda new, **options: checked(new, accepted, **options)
