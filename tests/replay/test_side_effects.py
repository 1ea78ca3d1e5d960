"""A replay has no side effect, in the sandbox and without one, and says what it has stopped."""

import json
import multiprocessing
import os
import platform
import re
import select
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing, suppress
from pathlib import Path
from types import SimpleNamespace

import psycopg
import pytest

import backedge
from backedge.drivers.sandbox import sandbox
from backedge.probe.guard.rules import Rules
from support import cli
from support.postgres import execute
from support.replaying import chain, record, same
from support.sandboxes import BACKEDGE, UNPRIVILEGED, UNPRIVILEGED_ID, need_sandbox, without_sandbox
from support.warm import python_command
from support.watching import write_program

COMMAND, TARGET = ("--", sys.executable, "app.py"), ("app.py:graph",)
TWO_AT_ONCE = """
    import threading, app
    from langgraph.graph import START, StateGraph

    both = threading.Barrier(2)

    def act(state):
        both.wait()
        if state["connects"]:
            app.post_in_c("act")
        both.wait()

    graph = StateGraph(dict).add_node(act).add_edge(START, "act").compile()
    graph.batch([{"connects": True}, {"connects": False}])
"""


@pytest.fixture
def project(server, tmp_path, monkeypatch):
    """The working folder, which is not in the program's temporary folder. Returns a function that records nodes."""
    folder = tmp_path / "p"
    for name in ("p/kept", "p/other", "t"):
        (tmp_path / name).mkdir(parents=True)
    shutil.copy(Path(__file__).parent / "programs" / "effects.py", folder / "app.py")
    monkeypatch.chdir(folder)
    monkeypatch.setenv("TMPDIR", str(tmp_path / "t"))

    def record_nodes(nodes, script="app.py"):
        monkeypatch.setenv("NODES", nodes)
        cli.backedge("record", "--out", "run.db", "--", *python_command(script), fresh=True)
        server.requests.clear()

    return record_nodes


@pytest.fixture
def listeners(project, monkeypatch):
    with (
        socket.create_server("outside.sock", family=socket.AF_UNIX) as unix,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
    ):
        udp.bind(("127.0.0.1", 0))
        monkeypatch.setenv("UDP_PORT", str(udp.getsockname()[1]))

        def reached():
            ready = select.select([unix, udp], [], [], 0)[0]
            for each in ready:
                each.accept()[0].close() if each is unix else each.recv(1)
            return {"unix" if each is unix else "udp" for each in ready}

        yield SimpleNamespace(reached=reached, udp_port=udp.getsockname()[1])


def replay(*arguments, prefix=()):
    command = [*prefix, *BACKEDGE, "replay", "run.db", *map(str, arguments)]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert done.returncode in (0, 1, 3), done.stdout
    return SimpleNamespace(is_same=done.returncode == 0, said=done.stdout)


def posted(server):
    paths = {each["path"][1:] for each in server.requests}
    server.requests.clear()
    return paths


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


class TestSandbox:
    @pytest.fixture(autouse=True)
    def _needed(self):
        need_sandbox()

    def test_every_connection_is_stopped_and_named(self, project, listeners, server):
        project("python library child unix datagram calls_tool async_one async_two background")
        assert listeners.reached() == {"unix", "udp"}
        result, port = replay(*TARGET), server.server_port
        assert (result.is_same, posted(server), listeners.reached()) == (False, set(), set())
        tcp, line = f"A connection to 127.0.0.1:{port}", r", at \S+app\.py:\d+"
        for pattern in (
            f"{tcp} in the node python was stopped{line}. --allow-port {port} or --rerun python lets it through",
            f"{tcp} in the node library was stopped. ",
            rf"{tcp} by python\S* in the node child was stopped{line}",
            rf"outside.sock in the node unix was stopped{line}. --allow-write \S+outside.sock or",
            f"127.0.0.1:{listeners.udp_port} in the node datagram was stopped{line}",
            f"{tcp} in the tool refund was stopped. --allow-port {port} or --rerun refund",
            f"{tcp} in the node calls_tool was",
            f"{tcp} in the node async_one was",
            f"{tcp} in the node async_two was",
            f"{tcp} outside any node was stopped. --allow-port {port} lets",
        ):
            assert re.search(pattern, result.said), pattern

    def test_rerun_opens_only_the_tools_and_nodes_that_it_names(self, project, listeners, server):
        project("python library child unix datagram calls_tool async_one async_two background")
        listeners.reached()
        result = replay(*(f"--rerun={each}" for each in ("child", "unix", "refund", "async_two")), *COMMAND)
        assert (result.is_same, posted(server)) == (False, {"child", "refund", "async_two"})
        assert listeners.reached() == {"unix"}

    def test_live_opens_only_the_calls_that_have_no_answer(self, project, server, monkeypatch):
        project("fetch python library child background")
        monkeypatch.setenv("TOPIC", "changed")
        assert not replay("--live", *COMMAND).is_same
        assert posted(server) == {"fetch"}

    def test_a_port_and_a_socket_are_opened_one_by_one(self, project, listeners, server):
        project("library child unix datagram")
        listeners.reached()
        result = replay("--allow-port", server.server_port, "--allow-write", ".", *TARGET)
        assert (result.is_same, posted(server), listeners.reached()) == (False, {"library", "child"}, set())
        ports = (f"--allow-port={each}" for each in (server.server_port, listeners.udp_port))
        assert replay(*ports, "--allow-write", "outside.sock", *COMMAND).is_same
        assert listeners.reached() == {"unix", "udp"}

    def test_postgres_gains_no_row_until_its_port_is_opened(self, project, postgres, postgres_url, monkeypatch):
        execute(postgres_url, "CREATE TABLE charges (cents int)")
        monkeypatch.setenv("DATABASE", postgres_url)
        project("postgres")
        result = replay(*COMMAND)
        assert (result.is_same, len(execute(postgres_url, "TABLE charges"))) == (False, 1)
        assert f"in the node postgres was stopped. --allow-port {postgres.port}" in result.said
        backedge.replay("run.db", "app.py:graph", allow_ports=[postgres.port])
        assert len(execute(postgres_url, "TABLE charges")) == 2

    @pytest.mark.parametrize("prefix", [(), UNPRIVILEGED], ids=["as is", "unprivileged"])
    def test_writes_go_to_a_copy_and_a_server_inside_works(self, project, prefix):
        project("files harmless own_server")
        before = files_in(Path())
        result = replay("--allow-write", "kept", *COMMAND, prefix=prefix)
        assert (result.is_same, "no sandbox" in result.said) == (True, False), result.said
        assert f"user {UNPRIVILEGED_ID if prefix else os.getuid()}\n" in result.said
        assert files_in(Path()) == before | {Path("kept/log"): b"line\nline\n"}

    def test_only_the_thread_that_was_stopped_is_not_the_same(self, project, server):
        write_program(Path("two.py"), TWO_AT_ONCE)
        project("library", "two.py")
        lines = replay("--json", "--", sys.executable, "two.py").said.splitlines()
        assert sorted(json.loads(line)["result"] == "same" for line in lines) == [False, True]
        assert posted(server) == set()

    def test_a_folder_with_a_mount_below_it_is_a_copy_too(self, project):
        project("files")
        before = files_in(Path())
        mounting = ["unshare", "--map-root-user", "--mount", "sh", "-c", 'mount --bind kept other && exec "$@"', "sh"]
        result = replay(*COMMAND, prefix=mounting)
        assert (result.is_same, files_in(Path())) == (True, before), result.said

    def test_a_server_inside_is_reached_from_outside_on_an_open_port(self, home):
        home.mkdir()
        with socket.create_server(("127.0.0.1", 0)) as free:
            address = free.getsockname()
        code = f"import socket; s = socket.create_server({address}); print(flush=True); s.accept()[0].send(b'hi')"
        with closing(sandbox.Sandbox(Rules(ports=[address[1]]))) as box:
            with subprocess.Popen(box.wrap([sys.executable, "-c", code]), stdout=subprocess.PIPE) as process:
                process.stdout.readline()
                with socket.create_connection(address) as link:
                    assert link.recv(2) == b"hi"
            assert box.take_stopped() == []

    def test_a_command_keeps_its_pid_its_signals_and_its_environment(self, home):
        home.mkdir()
        command, options = ["sh", "-c", "grep SigIgn /proc/self/status; env"], {"env": {"PATH": os.defpath}}
        with closing(sandbox.Sandbox(Rules())) as box:
            assert subprocess.check_output(box.wrap(command), **options) == subprocess.check_output(command, **options)
            waits = box.wrap(["sh", "-c", "echo $$; read _"])
            with subprocess.Popen(waits, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
                assert int(process.stdout.readline()) == process.pid
                process.terminate()
                assert process.wait() == -signal.SIGTERM

    def test_a_sandbox_that_leaks_is_not_trusted(self, monkeypatch):
        monkeypatch.setattr(sandbox.Sandbox, "_wrap", lambda _self, command, _shared: command)
        with pytest.raises(sandbox.NoSandboxError, match="reached a listener or changed a file"):
            sandbox.Sandbox(Rules())


@pytest.mark.parametrize("how", [COMMAND, TARGET], ids=["command", "target"])
def test_a_system_with_no_sandbox_says_so_once_and_stops_what_python_sees(how, project, listeners, server):
    project("python child unix files")
    before, _ = files_in(Path()), listeners.reached()
    result = replay(*how, prefix=without_sandbox())
    assert (result.is_same, posted(server), listeners.reached()) == (False, set(), set())
    assert {path: data for path, data in files_in(Path()).items() if path.suffix != ".pyc"} == before
    assert result.said.count("This replay has no sandbox.") == 1
    assert re.search(r"in the node \w+ was stopped, at \S+app\.py:\d+", result.said)


class TestInThisProcess:
    @pytest.fixture(autouse=True)
    def folder(self, tmp_path, monkeypatch):
        for name in ("temporary", "work/full", "work/empty"):
            (tmp_path / name).mkdir(parents=True)
        monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))
        monkeypatch.chdir(tmp_path / "work")
        Path("full/file").write_text("text")
        with closing(sqlite3.connect("data.db")) as database:
            database.execute("CREATE TABLE rows (n)")
        record(chain(act=lambda _: None))
        return tmp_path / "work"

    @staticmethod
    def doing(action):
        def node(_):
            with suppress(Exception):
                action()

        return chain(act=node)

    @pytest.mark.parametrize(
        "action",
        [
            lambda: Path("new").write_text("text"),
            lambda: os.open("full/file", os.O_WRONLY | os.O_TRUNC),
            lambda: Path("full/file").rename(Path(tempfile.gettempdir(), "moved")),
            lambda: Path("full/file").unlink(),
            lambda: Path("full/file").chmod(0o600),
            lambda: Path("new").mkdir(),
            lambda: Path("empty").rmdir(),
            lambda: Path("new").symlink_to("full"),
            lambda: shutil.rmtree("full"),
            lambda: sqlite3.connect("data.db"),
            lambda: sqlite3.connect("file:new.db?mode=rwc", uri=True),
            lambda: subprocess.run(["touch", "new"]),
            lambda: os.system("touch new"),
            lambda: multiprocessing.get_context("spawn").Process(target=os.mkdir, args=["new"]).start(),
        ],
    )
    def test_a_write_or_a_process_is_stopped_at_its_line(self, action, folder):
        before = files_in(folder), sorted(folder.iterdir())
        with pytest.raises(
            backedge.Incomplete, match=f"node act was stopped, at {__file__}:{action.__code__.co_firstlineno}"
        ):
            backedge.replay("t", self.doing(action))
        assert (files_in(folder), sorted(folder.iterdir())) == before
        Path("the test's own").write_text("text")

    def test_a_query_is_stopped_on_a_connection_that_was_open_before(self, postgres_url):
        with psycopg.connect(postgres_url, autocommit=True) as connection:
            with pytest.raises(backedge.Incomplete, match="in the node act was stopped"):
                backedge.replay("t", self.doing(lambda: connection.execute("CREATE TABLE refunds ()")))
            assert connection.execute("SELECT to_regclass('refunds')").fetchone() == (None,)

    def test_what_changes_nothing_outside_the_temporary_folder_is_let_through(self):
        def act(_):
            with tempfile.TemporaryDirectory() as draft:
                Path(draft, "inner").mkdir()
                shutil.copy2("full/file", Path(draft, "inner"))
            Path(os.devnull).write_text("text")
            Path("full").mkdir(exist_ok=True)
            Path("__pycache__").mkdir()
            sqlite3.connect(":memory:").close()
            sqlite3.connect("file:data.db?mode=ro", uri=True).close()
            platform.architecture()

        same(chain(act=act))

    def test_options_open_only_what_they_name(self):
        same(self.doing(lambda: Path("empty/new").touch()), allow_writes=["empty"])
        same(self.doing(lambda: subprocess.run(["touch", "made"])), rerun=["act"])
        assert Path("empty/new").exists()
        assert Path("made").exists()
        for options in ({"allow_writes": ["empty"]}, {"live": True}, {"rerun": ["act"]}):
            with pytest.raises(backedge.Incomplete, match=r"--allow-write \S+work lets"):
                backedge.replay("t", self.doing(lambda: Path("empty-handed").touch()), **options)

    def test_a_path_that_cannot_be_opened_is_refused(self):
        assert "No such file" in cli.refusal("replay", "t", "--allow-write", "missing", "--", "true")
        assert "name its folder" in cli.refusal("replay", "t", "--allow-write", "data.db", "--", "true")
