import pytest
from gate.deliveries import checked, people

from sourcevet._gate.accepted import Accepted


@pytest.fixture(scope="session")
def accepted():
    return people(1_800)


@pytest.fixture(scope="session")
def _audited():
    return {}


@pytest.fixture
def gate(accepted, _audited, monkeypatch):
    """Checks a delivery against `accepted`, which is audited only once."""
    read = Accepted.of

    def once(*given, **options):
        if not _audited:
            _audited["accepted"] = read(*given, **options)
        return _audited["accepted"]

    monkeypatch.setattr(Accepted, "of", once)
    return lambda new, **options: checked(new, accepted, **options)
