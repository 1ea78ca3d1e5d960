import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Every test has its own data folder, and never traces to a hosted service."""
    folder = tmp_path / "home"
    monkeypatch.setenv("BACKEDGE_HOME", str(folder))
    monkeypatch.setenv("LANGSMITH_TRACING", "false")
    return folder
