"""The same assertions against every source, on the same six threads."""

import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import Command
from server.served import MAKERS

from backedge.errors import BackedgeError
from backedge.history.thread import History
from backedge.model import END, START, ThreadQuery
from backedge.model.protocol import Edit
from backedge.service.branching import plan_fork
from backedge.sources.address import open_database
from backedge.sources.base import all_threads
from backedge.sources.export import export_thread
from support.postgres import PASSWORD
from support.running import running
from support.server import attached, server_url  # noqa: F401

STATUSES = {
    "loop": "finished",
    "nested": "finished",
    "fan": "finished",
    "asks_within": "paused",
    "fails": "failed",
    "asks": "finished",
}
"""By graph. `asks` is answered, and then forked with an edit and answered again."""
PREFIX = uuid.uuid4().hex[:8]
IDS = {name: f"{PREFIX}-0000-4000-8000-{index:012}" for index, name in enumerate(STATUSES)}


def write_with_saver(saver, name, thread_id):
    """As the user's own code would."""
    graph, config = MAKERS[name]().compile(checkpointer=saver), {"configurable": {"thread_id": thread_id}}
    if name == "fails":
        with pytest.raises(ZeroDivisionError):
            graph.invoke({"n": 0}, config)
        return
    graph.invoke({"n": 0}, config)
    if name == "asks":
        paused = graph.get_state(config).config
        graph.invoke(Command(resume="yes"), config)
        graph.invoke(None, graph.update_state(paused, {"n": 7}, as_node="draft"))
        graph.invoke(Command(resume="no"), config)


def write_with_rig(opened, name):
    with opened as rig:
        rig.start({"n": 0})
        if name == "asks":
            rig.run(rig.resuming("yes"))
            rig.run(replace(plan_fork(rig.history, rig.after("draft")).fork, edits=(Edit("n", 7),)))
            rig.run(rig.resuming("no"))


def on_sqlite(request, folder):
    def write(name, thread_id):
        with SqliteSaver.from_conn_string(str(folder / "stock.db")) as saver:
            write_with_saver(saver, name, thread_id)

    return str(folder / "stock.db"), write


def on_postgres(request, folder):
    url = request.getfixturevalue("postgres").new_database()  # It outlives one test.
    from langgraph.checkpoint.postgres import PostgresSaver

    def write(name, thread_id):
        with PostgresSaver.from_conn_string(url) as saver:
            saver.setup()
            write_with_saver(saver, name, thread_id)

    return url, write


def on_store(request, folder):
    db = str(folder / "store.db")
    return db, lambda name, thread_id: write_with_rig(running(MAKERS[name](), db=db, thread_id=thread_id), name)


def on_server(request, folder):
    url = request.getfixturevalue("server_url")
    return url, lambda name, thread_id: write_with_rig(attached(url, name, thread_id), name)


WRITERS = {"sqlite": on_sqlite, "postgres": on_postgres, "store": on_store, "server": on_server}


@pytest.fixture(scope="module")
def written():
    """The address and the writer of each kind of source that has been filled."""
    return {}


@pytest.fixture
def fill(request, written, tmp_path_factory):
    def fill(kind):
        if kind not in written:
            address, write = WRITERS[kind](request, tmp_path_factory.mktemp(kind))
            with ThreadPoolExecutor(len(IDS) if kind == "server" else 1) as pool:  # A server's runs mostly queue.
                list(pool.map(write, IDS, IDS.values()))
            written[kind] = address, write
        return written[kind]

    return fill


@pytest.fixture(params=[*WRITERS, *(f"{kind} export" for kind in WRITERS)])
def thread(request, fill, tmp_path):
    """Opens a thread by the name of its graph."""
    kind, _, exported = request.param.partition(" ")
    with ExitStack() as stack:
        origin = stack.enter_context(closing(open_database(fill(kind)[0])))

        def open_thread(name):
            if not exported:
                return History.open(origin, IDS[name])
            file = export_thread(origin, IDS[name], tmp_path / f"{name}.db").path
            return History.open(stack.enter_context(closing(open_database(str(file)))), IDS[name])

        yield open_thread


@pytest.fixture(params=WRITERS)
def kind(request):
    """A source that holds several threads, and can be written to."""
    return request.param


@pytest.fixture
def source(fill, kind):
    with closing(open_database(fill(kind)[0])) as opened:
        yield opened


def steps(history):
    return [history.step(outline) for outline in history.line]


def listed(source, **query):
    return list(all_threads(source, ThreadQuery(**{"text": PREFIX, **query})))


def test_a_loop(thread):
    history = thread("loop")
    first, *rest = steps(history)
    assert (first.entry.kind, first.checkpoint.input) == ("input", {"n": 0})
    assert [step.nodes for step in rest] == [(START,), *[("work",), ("check",)] * 3]
    assert [step.next for step in rest] == [*[("work",), ("check",)] * 3, ()]
    assert rest[-1].values == {"n": 3, "log": [0, "check", 1, "check", 2, "check"]}
    assert {(each.channel, each.effect, each.writes[0].node) for each in rest[3].changes} == {
        ("n", "replace", "work"),
        ("log", "append", "work"),
    }
    assert [(edge.source, edge.target, edge.back) for edge in rest[3].edges] == [("check", "work", True)]
    assert [(edge.source, edge.target) for edge in rest[-1].exits] == [("check", END)]
    assert not any(step.caveats for step in rest)


def test_an_effect_has_its_reducer_or_is_marked_as_inferred(thread):
    (change,) = steps(thread("loop"))[-1].changes
    assert (change.reducer, change.inferred) in {("operator.add", False), (None, True)}


def test_parallel_writes_are_in_the_order_of_reduction(thread):
    last = steps(thread("fan"))[-1]
    assert last.nodes == ("beside", *["each"] * 12)
    assert [item for write in last.changes[0].writes for item in write.value] == ["beside", *range(12)]
    assert last.values["log"] == ["plan", "beside", *range(12)]


def test_a_subgraph(thread):
    history = thread("nested")
    ran = [(*step.entry.namespace, *step.nodes) for step in steps(history) if step.nodes not in ((), (START,))]
    assert ran == [("before",), ("inner", "one"), ("inner", "two"), ("inner",), ("after",)]
    assert [step.values["n"] for step in steps(history) if step.nodes == ("one",)] == [1]
    assert ("one", "two") in {edge.link for edge in history.topology.at(["inner"]).edges}


def test_interrupts_name_the_nodes_that_raised_them(thread):
    history = thread("asks_within")
    waiting = history.waiting(history.timeline.head)
    assert {(*each.namespace, each.node): each.value for each in waiting} == {
        ("inner", "ask"): "inner?",
        ("beside",): "beside?",
    }
    assert len({each.id for each in waiting if each.id}) == 2


def test_a_failure(thread):
    history = thread("fails")
    failure = history.failure(history.timeline.head)
    assert (failure.node, "ZeroDivisionError" in failure.message) == ("divide", True)


def test_branches_and_an_edit(thread):
    history = thread("asks")
    ends = [history.step(branch.outlines[-1]).values for branch in history.timeline.branches]
    assert ends == [{"log": ["draft", "yes", "send"], "n": 0}, {"log": ["draft", "no", "send"], "n": 7}]
    (edit,) = (step for step in steps(history) if step.entry.kind == "update")
    assert [(each.channel, each.effect, each.before, each.after) for each in edit.changes] == [("n", "edit", 0, 7)]


def test_the_index_is_in_order_and_goes_on_from_any_checkpoint(thread):
    history = thread("nested")
    source, entries = history.source, list(history.source.index(history.thread_id))
    assert [entry.id for entry in entries] == sorted({entry.id for entry in entries})
    for position, entry in enumerate(entries):
        assert list(source.index(history.thread_id, entry.id)) == entries[position:]
        tasks = source.checkpoint(history.thread_id, entry).tasks
        assert [(each.id, each.node, each.routes) for each in tasks] == [
            (each.id, each.node, each.routes) for each in entry.tasks
        ]
    assert history.refresh() == []


@pytest.mark.parametrize("name", ["asks", "asks_within", "fails"])
def test_a_thread_is_listed_as_it_reads(thread, name):
    history = thread(name)
    (row,) = listed(history.source, text=history.thread_id)
    head = history.step(history.timeline.head)
    assert row.status == history.status(history.timeline.head) == STATUSES[name]
    assert row.checkpoints == sum(not each.entry.ns for each in history.timeline.outlines.values())
    assert (row.next, row.updated_at) == (head.next, head.checkpoint.created_at)


@pytest.mark.parametrize("unknown", ["nope", "'; --", "00000000-0000-4000-8000-00000000dead"])
def test_an_unknown_thread(thread, unknown):
    source = thread("fails").source
    with pytest.raises(BackedgeError, match="has no thread") as refusal:
        History.open(source, unknown)
    assert PASSWORD not in str(refusal.value)
    assert listed(source, text=unknown) == []


def test_pages_in_each_order(source):
    by_id = listed(source, order="id")
    assert [each.id for each in by_id] == sorted(IDS.values())
    for order in ("id", "newest", "oldest"):
        page = source.threads(ThreadQuery(PREFIX, order=order, limit=4))
        rest = source.threads(ThreadQuery(PREFIX, order=order, limit=4, cursor=page.cursor))
        assert (len(page.threads), rest.cursor) == (4, None)
        assert [*page.threads, *rest.threads] == listed(source, order=order)
    assert listed(source, order="newest") == listed(source, order="oldest")[::-1]
    assert listed(source)[0].id == IDS["asks"]


def test_filters(source):
    for status in ("finished", "paused", "failed", "unfinished"):
        expected = {IDS[name] for name in IDS if STATUSES[name] == status}
        assert {each.id for each in listed(source, status=status, limit=1)} == expected
    newest, *older = listed(source)
    just_before = newest.updated_at - timedelta(microseconds=1)
    assert listed(source, newer_than=just_before) == [newest]
    assert listed(source, older_than=just_before) == older
    assert listed(source, newer_than=datetime.now(UTC)) == []


def test_a_live_writer_is_noticed(source, fill, kind):
    history = History(source, str(uuid.uuid4()))
    assert history.refresh() == []
    before = source.revision()
    fill(kind)[1]("loop", history.thread_id)
    while source.revision() == before:
        threading.Event().wait(0.02)  # A revision is polled: there is no event to wait for.
    assert len(history.refresh()) == 8
