import json
import os
import resource
import select
import signal
import stat
import subprocess
import sys
from contextlib import closing
from types import SimpleNamespace

import pytest
from langchain_core.language_models import FakeListChatModel
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command

import backedge
from backedge.base.paths import default_store
from backedge.sources.address import open_database
from backedge.sources.export import export_thread
from support import graphs
from support.databases import execute, history_of, produce, steps_of
from support.planted import found, marked
from support.running import running

either_format = pytest.mark.parametrize("form", [[], ["--compact"]], ids=["plain", "compact"])


@either_format
def test_the_file_reads_the_same_elsewhere_with_its_notes(form, db, cli, tmp_path, monkeypatch):
    produce(db, graphs.loop(), {"n": 0}, "other")
    with running(graphs.asks_within(), db=db) as rig:
        rig.start({"n": 0})
    expected, out = steps_of(db), tmp_path / "out.db"
    said = json.loads(cli("export", "t", out, "--db", db, "--json", *form).stdout)
    assert said == {"thread_id": "t", "file": str(out), "checkpoints": len(expected), "caveat": None, "masked": []}
    monkeypatch.setenv("BACKEDGE_HOME", str(tmp_path / "elsewhere"))
    assert steps_of(out) == expected
    assert any(step.own_notes for step in expected)
    with history_of(out) as history:
        assert {"inner", "beside"} <= set(history.launch.graph.nodes)
    assert execute(out, "SELECT DISTINCT thread_id FROM checkpoints") == [("t",)]
    assert stat.S_IMODE(out.stat().st_mode) == 0o600
    assert [path.name for path in tmp_path.iterdir() if "out" in path.name or path.name[0] == "."] == ["out.db"]


def test_langgraph_resumes_the_file(db, cli, tmp_path):
    def build():
        return graphs.chain(
            graphs.Order,
            pick=lambda s: {"item": graphs.Item(name="pen")},
            pack=lambda s: {"extras": [s.item, graphs.Item(name=graphs.interrupt("and?"))]},
        )

    produce(db, build(), {"n": 4})
    cli("export", "t", tmp_path / "out.db", "--db", db)
    assert produce(tmp_path / "out.db", build(), Command(resume="ink")) == produce(db, build(), Command(resume="ink"))


@pytest.mark.parametrize("name", [name for name in graphs.GRAPHS if name != "nested_unsaved"])
def test_a_source_with_no_rows_is_exported_from_its_records(name, tmp_path):
    db, out, (build, graph_input) = tmp_path / "in.db", tmp_path / "out.db", graphs.GRAPHS[name]
    produce(db, build(), graph_input)
    with closing(open_database(str(db))) as source:
        rowless = SimpleNamespace(
            **{key: getattr(source, key) for key in ("index", "checkpoint", "notes", "launches", "secrets_of")}
        )
        assert "not for resuming" in export_thread(rowless, "t", out).caveat

    def shown(path):
        return [
            (step.checkpoint, step.nodes, step.changes, step.edges, step.entry.anchor_id) for step in steps_of(path)
        ]

    assert shown(out) == shown(db)
    sent = "SELECT DISTINCT task_path FROM writes WHERE task_path LIKE '~__pregel_push, 0%' ORDER BY 1"
    assert execute(out, sent) == execute(db, sent)


def test_it_never_overwrites_and_leaves_nothing_on_failure(cli, tmp_path):
    db = tmp_path / "in.db"
    produce(db, graphs.loop(), {"n": 0})
    before = db.read_bytes()
    assert "already exists" in cli("export", "t", db, "--db", db, status=2).stderr
    assert "no thread" in cli("export", "nope", tmp_path / "out.db", "--db", db, status=2).stderr
    assert "Cannot write" in cli("export", "t", tmp_path / "missing" / "out.db", "--db", db, status=2).stderr
    assert (list(tmp_path.iterdir()), db.read_bytes()) == ([db], before)


def chat(length):
    model = FakeListChatModel(responses=[f"Reply {number}. " * 60 for number in range(length)])
    builder = StateGraph(MessagesState).add_node("say", lambda state: {"messages": [model.invoke(state["messages"])]})
    return builder.add_edge(START, "say").add_conditional_edges(
        "say", lambda state: "say" if len(state["messages"]) < length else "__end__"
    )


def contents_size(path):
    tables = {"backedge_contents": "body", "backedge_notes": "body", "checkpoints": "checkpoint", "writes": "value"}
    return sum(execute(path, f"SELECT sum(length({column})) FROM {name}")[0][0] for name, column in tables.items())


@pytest.mark.parametrize("opening", ["Hello", f"Use password={marked('chat')} now"], ids=["clean", "secret"])
def test_a_compact_file_is_as_small_as_the_store_and_says_what_a_plain_one_does(opening, cli, tmp_path):
    with running(chat(40)) as rig:
        rig.start({"messages": [opening]})
    plain, compact, again = (tmp_path / f"{name}.db" for name in ("plain", "compact", "again"))
    said = [json.loads(cli("export", "t", *each, "--json").stdout) for each in ([plain], [compact, "--compact"])]
    assert said[0] | {"file": ""} == said[1] | {"file": ""}
    assert contents_size(compact) < 1.1 * contents_size(default_store()) < contents_size(plain) / 3
    cli("export", "t", again, "--db", compact)  # It checks each value against its digest.
    assert steps_of(plain) == steps_of(compact) == steps_of(again)
    assert found(plain, compact) == set()


def test_standard_rows_become_compact(cli, tmp_path):
    produce(db := tmp_path / "theirs.db", chat(24), {"messages": ["Hello"]})
    cli("export", "t", out := tmp_path / "out.db", "--db", db, "--compact")
    assert (steps_of(out), out.stat().st_size < db.stat().st_size / 2) == (steps_of(db), True)


def test_a_name_makes_a_secret_of_a_long_part_in_either_format(cli, tmp_path):
    keys = [marked(f"key{number}") + "x" * 500 for number in range(40)]
    state = {"api_keys": keys, "client": {"headers": {"x-key": marked("header"), "note": "y" * 9000}, "z": "z" * 9000}}
    with running(StateGraph(dict).add_node("keep", lambda state: state).add_edge(START, "keep")) as rig:
        rig.start(state)
    execute(default_store(), "DELETE FROM backedge_thread_secrets")
    cli("export", "t", out := tmp_path / "out.db", "--compact")
    assert found(out) == set()


def test_a_compact_file_is_only_read(cli, tmp_path):
    with running(chat(3)) as rig:
        rig.start({"messages": ["Hello"]})
    (folder := tmp_path / "shared").mkdir()
    cli("export", "t", out := folder / "out.db", "--compact")
    before = out.read_bytes()
    out.chmod(0o400)
    folder.chmod(0o500)
    for command in (["threads"], ["history", "t"], ["calls", "t"], ["export", "t", tmp_path / "copy.db"]):
        cli(*command, "--db", out)
    assert backedge.replay(out, chat(3))[0].reused == 2
    folder.chmod(0o700)
    assert (list(folder.iterdir()), out.read_bytes()) == ([out], before)


STALLS = """
import os, signal, sys
from backedge import cli
from backedge.sources.export_notes import NoteCopier

def stall(*_):
    print(open(f"/proc/self/task/{os.getpid()}/children").read(), flush=True)
    sys.stdin.read()

NoteCopier.copy = stall
signal.signal(signal.SIGINT, signal.default_int_handler)
cli.main()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it finds the watchdog through /proc")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_export_leaves_nothing(number, tmp_path):
    produce(db := tmp_path / "in.db", graphs.loop(), {"n": 0})
    (folder := tmp_path / "out").mkdir()
    command = [sys.executable, "-c", STALLS, "export", "t", folder / "out.db", "--db", db]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True) as process:
        watchdog = os.pidfd_open(int(process.stdout.readline()))
        assert list(folder.iterdir())
        os.killpg(process.pid, number)
        select.select([watchdog], [], [])
        os.close(watchdog)
    assert list(folder.iterdir()) == []


def test_an_export_with_no_room_leaves_nothing_and_names_its_file(tmp_path):
    produce(db := tmp_path / "in.db", chat(24), {"messages": ["Hello"]})
    done = subprocess.run(
        [sys.executable, "-m", "backedge", "export", "t", tmp_path / "out.db", "--db", db],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (150_000, 150_000)),
        capture_output=True,
        text=True,
    )
    assert (done.returncode, list(tmp_path.iterdir())) == (2, [db])
    assert f"{tmp_path / 'out.db'} met a disk error; check that its disk is not full" in done.stderr
