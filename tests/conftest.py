import gc
import os
import sys
import tempfile

import pytest
from hypothesis import HealthCheck, settings
from langgraph.types import Command

from backedge.cli import collect_less_often
from backedge.model import secrets
from backedge.model.protocol import Start
from support import warm
from support.postgres import postgres, postgres_url  # noqa: F401
from support.rounds import ROUNDS
from support.running import running

os.environ["LANGSMITH_TRACING"] = "false"  # No test traces to a hosted service.
MEMORY = "/dev/shm"

settings.register_profile(
    "seeded",
    max_examples=35 * ROUNDS,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_configure():
    """Most tests make a database, and would wait for the disk to confirm it."""
    if "TMPDIR" not in os.environ and has_room_in_memory():
        os.environ["TMPDIR"] = tempfile.tempdir = MEMORY


def has_room_in_memory():
    """A container's is often tiny, and may not hold programs."""
    if not os.access(MEMORY, os.W_OK):
        return False
    status = os.statvfs(MEMORY)
    return status.f_bavail * status.f_frsize > 2**32 and not status.f_flag & os.ST_NOEXEC


def pytest_collection_finish():
    """The imported libraries are most of the heap, and every collection would walk them."""
    gc.freeze()
    collect_less_often()


@pytest.fixture(autouse=True, scope="session")
def no_certificates(tmp_path_factory):
    """Every server here is plain HTTP on loopback, and each new client would take 30 ms to read the authorities."""
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("SSL_CERT_FILE", raising=False)
        patch.setenv("SSL_CERT_DIR", str(tmp_path_factory.mktemp("certificates")))
        yield


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Every test has its own data folder."""
    folder = tmp_path / "home"
    monkeypatch.setenv("BACKEDGE_HOME", str(folder))
    return folder


@pytest.fixture(autouse=True)
def no_secrets(monkeypatch):
    """Every test starts as a new process would, knowing only the secrets of its environment."""
    monkeypatch.setattr(secrets, "_given", secrets.Secrets())
    monkeypatch.setattr(secrets, "_environment", {})


@pytest.fixture(scope="session")
def fork_server():
    warm.fork_hosts()
    with warm.fork_server() as address:
        yield address


@pytest.fixture(autouse=True)
def warm_starts(request, monkeypatch):
    """On macOS, the system's libraries do not survive a fork."""
    if sys.platform == "linux" and not (warm.IS_COLD or request.node.get_closest_marker("cold_start")):
        monkeypatch.setenv(warm.SERVER_VARIABLE, request.getfixturevalue("fork_server"))


@pytest.fixture
def record():
    """Runs a graph under Backedge on each input, as the newest thread. A `Command` answers its question."""

    def run(graph, *inputs, thread_id="t"):
        with running(graph, thread_id=thread_id) as rig:
            for each in inputs:
                rig.run(rig.resuming(each.resume) if isinstance(each, Command) else Start(each))
        return []

    return run
