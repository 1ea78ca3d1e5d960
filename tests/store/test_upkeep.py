"""`prune` frees what no thread shares."""

import json
import shutil
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from langgraph.checkpoint.base import empty_checkpoint

from backedge.model import LogLine
from backedge.model.conventions import id_at
from backedge.store import upkeep
from backedge.store.format import create_store, open_store
from backedge.store.notebook import Notebook
from backedge.store.saver import StoreSaver
from backedge.store.writer import ThreadWriter
from support.cli import backedge
from support.databases import config, execute
from support.processes import write_graph

COMMON = [f"common {number} " * 100 for number in range(40)]
PRUNE = ("prune", "--older-than", "30d", "--yes")


def log_of(name):
    return [*COMMON, *(f"only {name} {number} " * 200 for number in range(400))]


def put(file, name, days):
    checkpoint = empty_checkpoint() | {"channel_values": {"log": log_of(name)}, "channel_versions": {"log": "1"}}
    checkpoint["id"] = id_at(datetime.now(UTC) - timedelta(days=days)) + "-8000-000000000000"
    StoreSaver(file).put(config(name), checkpoint, {"source": "loop", "step": 0}, {})
    ThreadWriter(Notebook(file), name).add_notes(
        [(checkpoint["id"], LogLine("task", "node", "stdout", f"said {name} " * 200, 0.0))]
    )
    return checkpoint["id"]


def stored(path, *, shares=True, **ages):
    create_store(path, shares=shares)
    with closing(open_store(path)) as file:
        return {name: put(file, name, days) for name, days in ages.items()}


def test_it_leaves_what_a_store_of_the_other_threads_would_hold(tmp_path):
    db, alone = tmp_path / "both.db", tmp_path / "alone.db"
    ids = stored(db, old=40, new=1)
    stored(alone, new=1)
    size = db.stat().st_size
    backedge(*PRUNE, "--db", db)
    contents = "SELECT * FROM backedge_contents ORDER BY digest"
    assert execute(db, contents) == execute(alone, contents)
    assert db.stat().st_size < 0.6 * size
    assert b"only old" not in db.read_bytes()
    with closing(open_store(db)) as file:
        assert StoreSaver(file).get(config("new"))["channel_values"]["log"] == log_of("new")
        assert Notebook(file).notes("new", ids["new"])[0].text == "said new " * 200


def test_nothing_of_a_deleted_thread_stays_in_a_file_that_cannot_shrink(tmp_path):
    stored(path := tmp_path / "store.db", shares=False, old=40, new=1)
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript("PRAGMA auto_vacuum = NONE; VACUUM")
    backedge(*PRUNE, "--db", path)
    assert [name in path.read_bytes() for name in (b"only old", b"only new")] == [False, True]


def test_a_secret_goes_with_the_last_value_that_holds_it(file, monkeypatch):
    monkeypatch.setenv("A_KEY", "only old 7 only")
    put(file, "old", 40), put(file, "new", 1)
    file.rows("INSERT INTO backedge_secrets VALUES ('only old 8 only', 'A'), ('common 7 common', 'B')")  # As format 2.
    assert file.rows("SELECT thread_id, name FROM backedge_thread_secrets") == [("old", "A_KEY")]
    StoreSaver(file).delete_thread("old")
    assert file.rows("SELECT name FROM backedge_secrets UNION SELECT name FROM backedge_thread_secrets") == [("B",)]


def test_what_a_writer_uses_again_in_mid_sweep_stays(file, monkeypatch):
    put(file, "old", 40)
    upkeep.delete_thread(file, "old")
    monkeypatch.setattr(upkeep, "_BATCH", 10)
    transaction, calls = file.transaction, []

    def interleaved():
        calls.append(None)
        if len(calls) == 3:
            with closing(open_store(file.path)) as other:
                put(other, "old", 1)
        return transaction()

    monkeypatch.setattr(file, "transaction", interleaved)
    upkeep.sweep(file)
    assert StoreSaver(file).get(config("old"))["channel_values"]["log"] == log_of("old")


@pytest.mark.parametrize(("room", "shares"), [(0, True), (49_152, True), (0, False)])
def test_it_works_on_a_full_disk(disk, tmp_path, room, shares):
    stored(tmp_path / "store.db", shares=shares, old=40, new=1)
    shutil.copy(tmp_path / "store.db", disk.files / "backedge.db")
    disk.fill(leaving=room)
    done = disk.run(*PRUNE, "--json")
    assert done.returncode == 0, done.stderr
    assert [thread["thread_id"] for thread in json.loads(done.stdout)["threads"]] == ["old"]
    assert disk.free > 800_000
    after = shutil.copy(disk.files / "backedge.db", tmp_path / "after.db")
    assert execute(after, "PRAGMA integrity_check") + execute(after, "PRAGMA journal_mode") == [("ok",), ("wal",)]
    with closing(open_store(after)) as file:
        assert StoreSaver(file).get(config("new"))["channel_values"]["log"] == log_of("new")


def test_it_works_after_a_run_has_filled_the_disk(disk, tmp_path):
    """The WAL then holds pages for which the database has no room."""
    source = """
        def grow(state):
            return {"log": [os.urandom(10_000).hex()]}

        graph = chain(grow).add_edge("grow", "grow")
    """
    app = write_graph(tmp_path / "app.py", source)
    run = disk.run("trace", app, "--input", "{}", "--thread", "t")
    assert (run.returncode, "disk" in run.stderr, disk.free < 50_000) == (1, True, True)
    disk.fill()
    done = disk.run("prune", "--older-than", "0s", "--include-paused", "--yes")
    assert "Deleted 1 thread" in done.stdout, done.stderr
    assert disk.free > 7_000_000
