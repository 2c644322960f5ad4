import pytest

from tests.support.receiver import Receiver


@pytest.fixture
def receiver():
    with Receiver() as listening:
        yield listening


@pytest.fixture(autouse=True)
def _short_pauses(monkeypatch):
    for name in ("bell._PAUSE", "health._POLL", "alerting.receiver._FIRST_PAUSE"):
        monkeypatch.setattr(f"agentsd.service.{name}", 0.05)
