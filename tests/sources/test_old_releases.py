"""Databases that old releases of LangGraph really wrote read as those releases read them."""

import json
import shutil
from contextlib import closing
from pathlib import Path

import pytest

from backedge.model import END, START, ThreadQuery
from backedge.sources.address import open_database
from support import databases, graphs
from support.cli import backedge, json_lines, refusal
from support.databases import history_of, steps_of
from support.postgres import execute
from support.running import running

FIXTURES = Path(__file__).parent / "fixtures"
SAID = json.loads((FIXTURES / "history.json").read_text())


@pytest.fixture(params=["langgraph-0.2.db", "langgraph-0.3.db", "langgraph-0.6.db", "langgraph-0.3.sql"])
def old(request, tmp_path):
    if request.param.endswith(".db"):
        return str(shutil.copy(FIXTURES / request.param, tmp_path))
    url = request.getfixturevalue("postgres_url")
    execute(url, (FIXTURES / request.param).read_text())
    execute(url, "ALTER TABLE checkpoint_writes DROP COLUMN task_path")  # As it was in still older releases.
    return url


def test_states_and_nodes_are_as_that_release_said(old):
    for thread_id, snapshots in SAID.items():
        steps = [step for step in steps_of(old, thread_id) if not step.entry.ns]
        assert [(step.values.get("n"), step.values.get("log", [])) for step in steps] == [
            (each["n"], each["log"]) for each in snapshots
        ]
        assert [list(step.nodes) for step in steps[1:]] == [each["next"] for each in snapshots[:-1]]
        assert [list(step.next) for step in steps[:-1]] == [each["next"] for each in snapshots[:-1]]
        assert {change.channel for step in steps for change in step.changes} <= {"n", "log", "messages"}
        assert not any(step.caveats for step in steps)


def test_statuses_interrupts_and_errors(old):
    with closing(open_database(old)) as source:
        statuses = {thread.id: thread.status for thread in source.threads(ThreadQuery()).threads}
    assert statuses == dict.fromkeys(SAID, "finished") | {"paused": "paused", "failed": "failed"}
    with history_of(old, "paused") as history:
        (waiting,) = history.waiting(history.timeline.head)
        assert (waiting.node, waiting.value) == ("?" if "0.2" in Path(old).name else "ask", "ok?")
    with history_of(old, "failed") as history:
        assert "division by zero" in history.failure(history.timeline.head).message


def test_the_graph_is_recovered_with_its_back_edge(old):
    with history_of(old, "loop") as history:
        edges = {(edge.source, edge.target) for edge in history.topology.edges}
        assert edges == {(START, "work"), ("work", "check"), ("check", "work"), ("check", END)}
        assert set(history.topology.back_edges) == {("check", "work")}


def test_sends_subgraphs_and_messages(old):
    assert [task.sent for task in steps_of(old, "sends")[-1].tasks] == [{"n": 0}, {"n": 1}, {"n": 2}]
    assert [step.nodes for step in steps_of(old, "nested") if step.entry.namespace == ("team",)][-1] == ("one",)
    (message,) = steps_of(old, "chat")[-1].values["messages"]
    assert (message.name, message.fields["content"]) == ("AIMessage", "hello")


@pytest.mark.parametrize("name", ["langgraph-0.3.db", "langgraph-0.6.db"])
def test_an_old_interrupt_is_answered(name, tmp_path):
    with running(graphs.asks(), db=shutil.copy(FIXTURES / name, tmp_path), thread_id="paused") as rig:
        assert rig.run(rig.resuming("yes")).ending.status == "finished"
        assert rig.values["log"] == ["draft", "yes", "send"]


def test_an_export_reads_the_same(old, cli, tmp_path):
    cli("export", "sends", tmp_path / "out.db", "--db", old)
    assert steps_of(tmp_path / "out.db", "sends") == steps_of(old, "sends")


@pytest.mark.parametrize("has_writes", [True, False])
def test_nodes_are_named_from_the_metadata_where_tasks_cannot_be(tmp_path, has_writes):
    db = shutil.copy(FIXTURES / "langgraph-0.2.19.db", tmp_path)
    if not has_writes:
        databases.execute(db, "DELETE FROM writes")
    for thread_id in ("loop", "join", "chat"):
        steps = steps_of(db, thread_id)
        assert [list(step.nodes) for step in steps[2:]] == [each["next"] for each in SAID[thread_id][1:-1]]
        assert any(step.caveats for step in steps) != has_writes
    with history_of(db, "loop") as history:
        assert set(history.topology.back_edges) == {("check", "work")}
    nodes = {each["name"]: each["calls"] for each in json_lines("report", db, "--id", "loop")[0]["nodes"]}
    assert nodes == {"work": 2, "check": 2}


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_the_thread_ts_layout_is_refused_by_its_name(kind, request, tmp_path):
    db = tmp_path / "old.db" if kind == "sqlite" else request.getfixturevalue("postgres_url")
    databases.execute(db, "CREATE TABLE checkpoints (thread_id TEXT, thread_ts TEXT, parent_ts TEXT, checkpoint BYTEA)")
    assert "`thread_ts` layout" in refusal("threads", db)


@pytest.mark.parametrize(("release", "is_spared"), [("0.2", True), ("0.3", False)])
def test_prune_spares_a_thread_that_cannot_say_whether_it_waits(tmp_path, release, is_spared):
    def is_kept_by(*options):
        backedge("prune", "--older-than", "1s", "--db", db, "--yes", *options)
        return "loop" in [each["thread_id"] for each in json_lines("threads", db)]

    db = shutil.copy(FIXTURES / f"langgraph-{release}.db", tmp_path)
    assert (is_kept_by(), is_kept_by("--include-unfinished")) == (is_spared, False)
