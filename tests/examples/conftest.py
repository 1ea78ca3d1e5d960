import pytest

from backedge.examples import investigator_budget


@pytest.fixture(autouse=True)
def timeless(monkeypatch):
    """The investigator keeps its seconds in the state, where they would tell two equal runs apart."""
    monkeypatch.setattr(investigator_budget, "_since", lambda started: 0.25)
