from contextlib import closing

import pytest

from support.server import Proxy, server_url  # noqa: F401


@pytest.fixture(autouse=True)
def quick_polling(monkeypatch):
    monkeypatch.setattr("backedge.drivers.server.remote._SLEEP_SECONDS", 0.02)
    monkeypatch.setattr("backedge.sources.server.source._POLL_SECONDS", 0.1)


@pytest.fixture
def proxy(server_url):  # noqa: F811
    with closing(Proxy(server_url)) as opened:
        yield opened
