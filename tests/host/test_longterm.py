"""The store that Backedge supplies, held against LangGraph's `InMemoryStore`."""

import asyncio
import sqlite3
import tempfile
import threading
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langgraph.store.memory import InMemoryStore

from backedge.base.remarks import remarks_to
from backedge.errors import BackedgeError
from backedge.probe.host.longterm import FileStore
from backedge.probe.host.overlay import Overlay

NAMESPACES = [("a",), ("a", "b"), ("ab",)]
VALUES = st.sampled_from([{"n": 1}, {"n": 2, "pair": (1, 2)}, {"n": 2, "by_id": {7: {"\ud800"}}}, {}, None])
PUTS = st.lists(st.tuples(st.sampled_from(NAMESPACES), st.sampled_from("xyz"), VALUES), max_size=8)


def fill(store, puts):
    for namespace, key, value in puts:
        store.put(namespace, key, value)
    return store


def contents(store):
    def paged(prefix, **options):
        pages = [store.search(prefix, limit=2, offset=offset, **options) for offset in range(0, 10, 2)]
        return sorted((item.namespace, item.key) for page in pages for item in page)

    got = [store.get(namespace, key) for namespace in NAMESPACES for key in "xyz"]
    return [item and item.value for item in got], paged(()), paged(("a",)), paged((), filter={"n": {"$gt": 1}})


@given(PUTS, PUTS)
def test_a_file_gives_back_what_was_put_and_an_overlay_leaves_its_base_alone(earlier, later):
    earlier, later = (
        [(*put[:2], put[2] and {"n": 0} | put[2]) for put in puts if put[2] != {}] for puts in (earlier, later)
    )
    expected = contents(fill(InMemoryStore(), earlier + later))
    with tempfile.TemporaryDirectory() as folder:
        with closing(FileStore(Path(folder, "whole.db"))) as store:
            fill(store, earlier + later)
        with closing(FileStore(Path(folder, "whole.db"))) as store:
            assert contents(store) == expected
        own = fill(InMemoryStore(), earlier)
        with closing(FileStore(Path(folder, "changes.db"))) as changes:
            fill(Overlay(own, changes), later)
        with closing(FileStore(Path(folder, "changes.db"))) as changes:
            assert contents(Overlay(own, changes)) == expected
        assert contents(own) == contents(fill(InMemoryStore(), earlier))


def test_reading_makes_no_file_and_sees_another_writer(tmp_path):
    with closing(FileStore(tmp_path / "s.db")) as reader, closing(FileStore(tmp_path / "s.db")) as writer:
        assert reader.get(("a",), "x") is None
        assert not list(tmp_path.glob("s.db*"))
        for number in (1, 2):
            writer.put(("a",), "x", {"n": number})
            assert asyncio.run(reader.aget(("a",), "x")).value == {"n": number}


def test_a_file_of_the_first_release_opens(tmp_path):
    with closing(sqlite3.connect(tmp_path / "s.db")) as db, db:
        db.execute(
            "CREATE TABLE store (prefix text NOT NULL, key text NOT NULL, value text NOT NULL, created_at TIMESTAMP, "
            "updated_at TIMESTAMP, expires_at TIMESTAMP, ttl_minutes REAL, PRIMARY KEY (prefix, key))"
        )
        rows = [("users.7", key, value) for key, value in (("name", '{"is":"Zoë"}'.encode()), ("torn", b'{"is'))]
        db.executemany(
            "INSERT INTO store VALUES (?, ?, ?, '2026-01-02 03:04:05', '2026-01-02 03:04:05', NULL, NULL)", rows
        )
    remarks = []
    with closing(FileStore(tmp_path / "s.db")) as store, remarks_to(remarks.append):
        store.put(("users", "8"), "name", {"is": "Li"})
        old, new = store.search(("users",))
    assert (old.namespace, old.value, old.created_at.isoformat()) == (
        ("users", "7"),
        {"is": "Zoë"},
        "2026-01-02T03:04:05+00:00",
    )
    assert new.value == {"is": "Li"}
    assert ["users.7/torn" in text for text in remarks] == [True]


def test_a_value_that_cannot_be_kept_is_refused_by_its_key(tmp_path):
    with closing(FileStore(tmp_path / "s.db")) as store:
        with pytest.raises(BackedgeError, match="cannot keep a/x"):
            store.put(("a",), "x", {"lock": threading.Lock()})
        assert store.get(("a",), "x") is None


@pytest.mark.parametrize("is_async", [False, True])
def test_a_search_by_meaning_ranks_written_items_as_the_graphs_own_store_would(tmp_path, is_async):
    def embed(texts):
        return [[float(text.count(letter)) for letter in "abc"] for text in texts]

    def store_with(*texts):
        store = InMemoryStore(index={"dims": 3, "embed": embed, "fields": ["text"]})
        return fill(store, [(("a",), text, {"text": text}) for text in texts])

    def best(store, query, **page):
        options = {"query": query, "limit": 2, **page}
        found = asyncio.run(store.asearch(("a",), **options)) if is_async else store.search(("a",), **options)
        return [(item.key, pytest.approx(item.score)) for item in found]

    later = [(("a",), text, {"text": text}) for text in ("c", "bcc", "bbc", "aaab")]
    real = fill(store_with("a", "ab"), later)
    with closing(FileStore(tmp_path / "s.db")) as changes:
        overlay = fill(Overlay(store_with("a", "ab"), changes), later)
        assert best(overlay, "a") == best(real, "a")
        for store in (overlay, real):
            store.put(("a",), "c", {"text": "b"})
            store.put(("a",), "hidden", {"text": "b"}, index=False)
        assert best(overlay, "b") == best(real, "b")
        assert best(overlay, "b", offset=2) == best(real, "b", offset=2)
