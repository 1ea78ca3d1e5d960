"""A private PostgreSQL cluster on loopback, made from the machine's binaries."""

import os
import shutil
import socket
import subprocess
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path

import pytest

USER = "tester"
PASSWORD = "s3cret-of-the-tests"


def unavailable(reason):
    """Skips a test that needs a service, or fails it where services are required."""
    if os.environ.get("BACKEDGE_REQUIRE_SERVICES") == "1":
        pytest.fail(f"{reason} (BACKEDGE_REQUIRE_SERVICES=1)", pytrace=False)
    pytest.skip(reason)


def find_binaries():
    """Debian keeps the server's programs off the PATH."""
    if on_path := shutil.which("initdb"):
        return Path(on_path).resolve().parent
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: float(path.parts[-3]))
    return debian[-1].parent if debian else None


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Cluster:
    """Has a folder and a port of its own, so that each xdist worker can run one."""

    def __init__(self, binaries):
        self._binaries = binaries
        self._owner = "postgres" if os.geteuid() == 0 else None  # The server refuses to run as root.
        self._folder = Path(tempfile.mkdtemp(prefix="backedge-postgres-"))
        self.port = free_port()
        (self._folder / "password").write_text(PASSWORD)
        if self._owner:
            shutil.chown(self._folder, self._owner)
        self._run("initdb", "-U", USER, "--pwfile=password", "--auth=scram-sha-256", "-E", "UTF8", "--no-sync")

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -c unix_socket_directories= -c fsync=off -c shared_buffers=32MB"
        self._run("pg_ctl", "start", "--wait", "--log=log", "-o", options)

    def stop(self, mode="fast"):
        if (self._folder / "data" / "postmaster.pid").exists():
            self._run("pg_ctl", "stop", "--wait", f"--mode={mode}")

    def restart(self):
        self.stop()
        self.start()

    def remove(self):
        self.stop("immediate")
        shutil.rmtree(self._folder)

    def url(self, database, user=USER, password=PASSWORD):
        return f"postgresql://{user}:{password}@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        name = f"test_{uuid.uuid4().hex[:12]}"
        execute(self.url("postgres"), f"CREATE DATABASE {name}")
        return self.url(name)

    def _run(self, program, *arguments):
        done = subprocess.run(
            [self._binaries / program, "-D", "data", *arguments],
            cwd=self._folder,
            user=self._owner,
            env={"LC_ALL": "C", "PATH": os.defpath},
            capture_output=True,
            text=True,
            check=False,
        )
        assert done.returncode == 0, f"{program} failed: {done.stdout}{done.stderr}"


@contextmanager
def pooled(cluster, url, settings=""):
    """Yields the address of the same database behind pgbouncer, which lends one connection to each transaction."""
    if not (program := shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")):
        pytest.skip("pgbouncer is not installed: apt-get install pgbouncer")
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        Path(folder, "users").write_text(f'"{USER}" "{PASSWORD}"')
        Path(folder, "ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={cluster.port}\n[pgbouncer]\nlisten_addr = 127.0.0.1\n"
            f"listen_port = {port}\nunix_socket_dir =\nauth_type = scram-sha-256\nauth_file = users\n"
            f"pool_mode = transaction\ndefault_pool_size = 1\nlog_connections = 0\nlog_disconnections = 0\n{settings}"
        )
        owner = "postgres" if os.geteuid() == 0 else None
        with subprocess.Popen([program, "ini"], cwd=folder, user=owner, stderr=subprocess.PIPE, text=True) as pooler:
            try:
                assert any("process up" in line for line in pooler.stderr)
                yield url.replace(f":{cluster.port}/", f":{port}/")
            finally:
                pooler.kill()


def execute(url, sql, parameters=None):
    """Runs and commits SQL, and returns its rows if it has any."""
    import psycopg

    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(sql, parameters)
        return cursor.fetchall() if cursor.description else None


@pytest.fixture(scope="session")
def postgres():
    """The running cluster. A test that stops it starts it again."""
    try:
        import langgraph.checkpoint.postgres  # noqa: F401
    except ImportError:
        unavailable("The postgres extra is not installed: pip install -e '.[postgres]'")
    if (binaries := find_binaries()) is None:
        unavailable("PostgreSQL's server programs are not installed: apt-get install postgresql")
    cluster = Cluster(binaries)
    try:
        cluster.start()
        yield cluster
    finally:
        cluster.remove()


@pytest.fixture
def postgres_url(postgres):
    """An empty database. The address holds a password."""
    url = postgres.new_database()
    yield url
    # Its hundreds of files are far quicker to remove before they have reached the disk.
    execute(postgres.url("postgres"), f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")
