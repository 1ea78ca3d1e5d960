from contextlib import closing

import pytest

from backedge.model import secrets
from backedge.store.format import create_store, open_store


@pytest.fixture(autouse=True)
def no_known_secrets(monkeypatch):
    monkeypatch.setattr(secrets, "_known", {})
    monkeypatch.setattr(secrets, "_clean", set())


@pytest.fixture
def file(tmp_path):
    """A new store, open for writing."""
    create_store(tmp_path / "store.db")
    with closing(open_store(tmp_path / "store.db")) as opened:
        yield opened
