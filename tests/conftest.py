import gc

import pytest
from hypothesis import HealthCheck, settings

from backedge.cli import collect_less_often

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_collection_finish():
    """The imported libraries are most of the heap, and every collection would walk them."""
    gc.freeze()
    collect_less_often()


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Every test has its own data folder, and never traces to a hosted service."""
    folder = tmp_path / "home"
    monkeypatch.setenv("BACKEDGE_HOME", str(folder))
    monkeypatch.setenv("LANGSMITH_TRACING", "false")
    return folder
