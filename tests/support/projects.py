"""Projects' own environments, with no Backedge in them, as `scripts/test-installs` creates them.

Import the fixture `project_python` into a test module to use it. tests/environments/ lists what each one holds.
"""

import os
from pathlib import Path

import pytest

from support.postgres import unavailable

ENVIRONMENTS = Path(__file__).parents[2] / ".venv-installs"


def python_of(name):
    """`BACKEDGE_TEST_ENV_PROJECT` and its like name an environment that was made elsewhere."""
    chosen = os.environ.get(f"BACKEDGE_TEST_ENV_{name.upper().replace('-', '_').replace('.', '_')}")
    python = Path(chosen or ENVIRONMENTS / name) / "bin" / "python"
    if not python.exists():
        unavailable(f"No {name} environment to test in: run `scripts/test-installs --create {name}`")
    return str(python)


@pytest.fixture
def project_python():
    """An interpreter with deepagents, langgraph-supervisor, langgraph-swarm, langchain-openai, FastAPI and pytest."""
    return python_of("project")
