import pytest
from click.testing import CliRunner

from backedge.cli import backedge


@pytest.fixture(params=["sqlite", "postgres"])
def db(request, tmp_path):
    """The address of a database that holds nothing yet."""
    return request.getfixturevalue("postgres_url") if request.param == "postgres" else str(tmp_path / "production.db")


@pytest.fixture
def cli():
    """Runs a command in this process."""

    def run(*args, status=0):
        result = CliRunner().invoke(backedge, list(map(str, args)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run
