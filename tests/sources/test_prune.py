import json
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta

import pytest
from langgraph.graph import START
from langgraph.types import Command, interrupt

from backedge.sources.address import is_postgres, open_database
from backedge.sources.pruning import delete_threads, idle_threads
from support import graphs
from support.databases import execute, produce, put_aged, stock_saver
from support.running import running


def stored(db):
    """The threads that have a row in any table."""
    tables = ("checkpoints", "checkpoint_blobs", "checkpoint_writes") if is_postgres(db) else ("checkpoints", "writes")
    return {thread_id for table in tables for (thread_id,) in execute(db, f"SELECT thread_id FROM {table}")}


def test_it_deletes_whole_idle_threads_and_only_when_told(db, cli):
    with stock_saver(db) as saver:
        for thread_id in ("old", "revived", "busy-within"):
            put_aged(saver, thread_id, 40)
        put_aged(saver, "old", 35, ns="inner:1")
        put_aged(saver, "waiting", 40, paused=True)
        put_aged(saver, "revived", 29)
        put_aged(saver, "busy-within", 1, ns="inner:1")
    prune, everything = ("prune", "--older-than", "30d", "--db", db), stored(db)
    said = cli(*prune).stdout
    assert ("Would delete 1 thread" in said, "Spared 1 paused thread" in said, stored(db)) == (True, True, everything)
    done = json.loads(cli(*prune, "--yes", "--json").stdout)
    assert [[each["thread_id"] for each in done[key]] for key in ("threads", "spared")] == [["old"], ["waiting"]]
    assert stored(db) == everything - {"old"}
    cli(*prune, "--yes", "--include-paused")
    assert stored(db) == {"revived", "busy-within"}


def flaky(then):
    """A node that fails on its first try."""
    tries = []

    def node(state):
        tries.append(state)
        if len(tries) == 1:
            raise ConnectionError("blip")
        return then()

    return node


def test_what_might_wait_is_spared_until_told(db, cli):
    def asks_twice(state, blip=flaky(lambda: None)):  # noqa: B008
        interrupt("manager?"), blip(state), interrupt("finance?")

    def fails_once_answered(state):
        raise ValueError(interrupt("ok?"))

    def stops(first=None):
        return graphs.chain(a=first or flaky(dict), b=graphs.says("b")).compile(interrupt_before=["b"])

    beside = graphs.chain(inner=stops(lambda _: {})).add_edge(START, "fails")
    beside.add_node("fails", graphs.chain(a=flaky(dict)).compile())
    start, answer, result = {"n": 0}, object(), None
    for thread_id, graph, inputs in [
        ("asks again", graphs.chain(a=asks_twice), [start, answer, None]),
        ("answered", graphs.chain(a=fails_once_answered), [start, answer]),
        ("breakpoint", graphs.loop().compile(interrupt_before=["check"]), [start]),
        ("breakpoint within", graphs.chain(inner=stops()), [start, None]),
        ("further in", graphs.chain(outer=graphs.chain(inner=stops()).compile()), [start, None]),
        ("beside a failure", beside, [start]),
        ("failed", graphs.chain(a=flaky(dict)), [start]),
        ("failed within", graphs.chain(inner=graphs.chain(a=flaky(dict)).compile()), [start]),
    ]:
        for given in inputs:
            with suppress(ConnectionError, ValueError):
                sent = Command(resume={result["__interrupt__"][0].id: "yes"}) if given is answer else given
                result = produce(db, graph, sent, thread_id)
    prune = ("prune", "--older-than", "0s", "--yes", "--db", db)
    assert "Spared 4 unfinished threads" in cli(*prune).stdout
    assert stored(db) == {"asks again", "answered", "breakpoint", "breakpoint within", "further in", "beside a failure"}
    cli(*prune, "--include-unfinished")
    assert stored(db) == {"asks again", "answered"}
    cli(*prune, "--include-paused")
    assert stored(db) == set()


def test_a_thread_that_moves_on_meanwhile_stays(db):
    with stock_saver(db) as saver:
        put_aged(saver, "t", 40)
    cutoff = datetime.now(UTC) - timedelta(days=30)
    with closing(open_database(db)) as source:
        (idle,) = idle_threads(source, cutoff)
    produce(db, graphs.chain(a=graphs.says("a")), {"n": 0})
    assert (list(delete_threads(db, [idle], cutoff)), stored(db)) == ([], {"t"})


def test_notes_go_with_their_thread_and_no_others(db, cli, home):
    produce(db, graphs.loop(), {"n": 0})
    for address in (db, None):
        with running(graphs.loop(), db=address) as rig:
            rig.start({"n": 0})
    cli("prune", "--older-than", "0s", "--yes", "--db", db)
    assert execute(home / "backedge.db", "SELECT DISTINCT origin FROM backedge_notes") == [("",)]
    cli("prune", "--older-than", "0s", "--yes")
    assert execute(home / "backedge.db", "SELECT * FROM backedge_notes") == []


@pytest.mark.parametrize("age", ["30", "-1d", "1M", "1 month", "", "9" * 30 + "d", "999999d"])
def test_an_unclear_age_is_refused(cli, age):
    assert "--older-than" in cli("prune", f"--older-than={age}", "--yes", status=2).stderr
