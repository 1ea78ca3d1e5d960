"""What debugging writes to a long-term store: when it gives way to the real item, and when it is pruned."""

import asyncio
import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import pytest
from langgraph.config import get_store
from langgraph.store.sqlite import SqliteStore

from backedge.base.remarks import remarks_to
from backedge.model.protocol import Remark
from backedge.probe.host.longterm import FileStore, store_for
from backedge.probe.host.overlay import Overlay
from backedge.sources.address import open_database, resolve
from backedge.sources.pruning import delete_threads, idle_threads
from backedge.store.items import Writer, items_path
from support import graphs
from support.databases import execute, files_holding, stock_saver
from support.running import running

USERS = ("users",)
READS = {
    "get": lambda store: (item := store.get(USERS, "ann")) and item.value["plan"],
    "aget": lambda store: (item := asyncio.run(store.aget(USERS, "ann"))) and item.value["plan"],
    "search": lambda store: next((item.value["plan"] for item in store.search(USERS)), None),
}


@pytest.fixture
def real():
    with SqliteStore.from_conn_string(":memory:") as store:
        store.setup()
        store.put(USERS, "ann", {"plan": "free"})
        yield store


@pytest.fixture
def changes(tmp_path):
    with closing(FileStore(tmp_path / "changes.db")) as store:
        store.writer = Writer("", "first")
        yield store


@pytest.fixture
def remarks():
    heard = []
    with remarks_to(heard.append):
        yield heard


def make_old(path):
    """Gives a file of items the columns and the times that earlier releases wrote."""
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.execute("PRAGMA journal_mode = WAL")
        db.execute("UPDATE store SET created_at = substr(created_at, 1, 19), updated_at = substr(updated_at, 1, 19)")
        for column in ("database", "thread_id", "replaced"):
            db.execute(f'ALTER TABLE store DROP COLUMN "{column}"')


@pytest.mark.parametrize("read", READS.values(), ids=READS)
@pytest.mark.parametrize("written", ["debug", None])
@pytest.mark.parametrize("later", ["enterprise", None])
def test_a_write_is_named_to_other_threads_and_gives_way_to_a_real_change(real, changes, remarks, read, written, later):
    store = Overlay(real, changes)
    store.put(USERS, "ann", written and {"plan": written})
    assert (read(store), remarks) == (written, [])
    changes.writer = Writer("", "second")
    assert read(store) == written
    assert "Thread second reads users/ann as thread first left it" in remarks.pop()
    real.put(USERS, "ann", later and {"plan": later})
    assert read(store) == read(store) == later
    assert remarks == ["users/ann has changed in the graph's own store, so what thread first wrote is dropped."]


@pytest.mark.parametrize(("year", "expected", "said"), [(2000, "free", "is dropped"), (2999, "debug", "earlier run")])
def test_a_write_of_an_earlier_release_stands_only_if_it_is_the_newer(
    real, changes, remarks, tmp_path, year, expected, said
):
    changes.put(USERS, "ann", {"plan": "debug"})
    changes.close()
    make_old(tmp_path / "changes.db")
    execute(tmp_path / "changes.db", "UPDATE store SET updated_at = ?", (f"{year}-01-02 03:04:05",))
    assert READS["get"](Overlay(real, changes)) == expected
    assert [said in text for text in remarks] == [True]


def test_a_run_tells_of_another_threads_write(real):
    def node(state):
        if state["n"]:
            get_store().put(USERS, "ann", {"plan": "debug"})
        return {"log": [READS["get"](get_store())]}

    def run(thread_id, n):
        with running(graphs.chain(a=node).compile(store=real), thread_id=thread_id) as rig:
            rig.start({"n": n})
            return rig.values["log"], sum("users/ann" in each.text for each in rig.events if isinstance(each, Remark))

    assert [run("first", 1), run("second", 0)] == [(["debug"], 0), (["debug"], 1)]
    real.put(USERS, "ann", {"plan": "enterprise"})
    assert run("third", 0) == (["enterprise"], 1)


def remember(thread_id, key, note, db=None):
    def node(_):
        for draft in ("first", "last"):
            get_store().put(USERS, key, {"note": f"{draft} {note} " * 1000})

    with running(graphs.chain(a=node), thread_id=thread_id, db=db) as rig:
        assert rig.start({"n": 0}).ending.status == "finished"


def prune(db, *thread_ids):
    now = datetime.now(UTC)
    with closing(open_database(db)) as source:
        chosen = [thread for thread in idle_threads(source, now) if thread.id in thread_ids]
    assert len(list(delete_threads(resolve(db), chosen, now))) == len(thread_ids)


def kept_keys():
    with closing(store_for("test")) as store:
        return sorted(item.key for item in store.search(USERS))


@pytest.mark.parametrize("where", ["store", "sqlite", "postgres"])
def test_prune_erases_the_items_of_its_threads_alone(where, home, tmp_path, request):
    db = str(tmp_path / "app.db") if where == "sqlite" else None
    if db := request.getfixturevalue("postgres_url") if where == "postgres" else db:
        with stock_saver(db) as saver:
            saver.setup()
    remember("old", "mine", "PRIVATE-NOTE", db)
    remember("old", "shared", "PRIVATE-NOTE", db)
    remember("kept", "shared", "other", db)
    remember("old", "namesake", "other", str(tmp_path / "another.db"))
    prune(db, "old")
    assert (kept_keys(), files_holding(home, "PRIVATE-NOTE")) == (["namesake", "shared"], [])


def test_prune_erases_an_earlier_releases_items_by_their_time_and_empties_the_wal(home):
    remember("old", "earlier", "other")
    execute(items_path("test"), "UPDATE store SET updated_at = '2000-01-02 03:04:05'")
    remember("old", "mine", "PRIVATE-NOTE")
    make_old(items_path("test"))
    with closing(sqlite3.connect(items_path("test"), isolation_level=None)) as other:
        other.execute("UPDATE store SET value = value || ' '")
        prune(None, "old")
        assert files_holding(home, "PRIVATE-NOTE") == []
    assert kept_keys() == ["earlier"]
