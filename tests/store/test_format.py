"""A store that a release wrote must keep opening, notes and all, and its paused thread must resume."""

import base64
import json
import multiprocessing
import os
import shutil
import signal
import sqlite3
from itertools import count
from pathlib import Path

import pytest

from backedge.model import LogLine, Rebuilt, TaskRun
from backedge.store.format import FORMAT_VERSION, open_store
from support.cli import backedge, json_lines, refusal
from support.databases import execute, history_of, steps_of, stock_saver

FIXTURES = Path(__file__).parent / "fixtures"
APP = FIXTURES / "app.py"
OLD = FIXTURES / "store-1.db"
every_format = pytest.mark.parametrize("store", [FIXTURES / f"store-{n}.db" for n in range(1, FORMAT_VERSION + 1)])


@every_format
def test_it_opens_with_its_notes_and_reading_leaves_it_as_it_is(store, tmp_path):
    (folder := tmp_path / "read").mkdir()
    copy = Path(shutil.copy(store, folder))
    with history_of(copy) as history:
        step = history.step(history.timeline.head)
        assert history.ending(history.timeline.head).status == "paused"
    assert [(change.reducer, change.inferred) for change in step.changes] == [("operator.add", False)]
    assert [note.text.strip() for note in step.notes if isinstance(note, LogLine)] == ["drafting"]
    assert [note.outcome for note in step.notes if isinstance(note, TaskRun)] == ["finished"]
    backedge("export", "t", tmp_path / "out.db", "--db", copy)
    assert steps_of(tmp_path / "out.db") == steps_of(copy)
    assert ([*folder.iterdir()], copy.read_bytes()) == ([copy], store.read_bytes())


@every_format
def test_its_paused_thread_resumes_in_our_own_store(store, home):
    home.mkdir()
    db = shutil.copy(store, home / "backedge.db")
    before = steps_of(db)
    end = json_lines("trace", APP, "--thread", "t", "--resume", '"yes"')[-1]
    assert end["values"]["log"] == [*before[-1].values["log"], "yes"]
    assert steps_of(db)[:2] == before[:2]
    assert execute(db, "SELECT type FROM checkpoints ORDER BY checkpoint_id DESC LIMIT 1") == [("shared",)]


def test_an_old_export_resumes_and_keeps_langgraphs_standard_rows(tmp_path):
    db = shutil.copy(OLD, tmp_path)
    json_lines("trace", APP, "--thread", "t", "--db", db, "--resume", '"yes"')
    with stock_saver(db) as saver:
        assert saver.get({"configurable": {"thread_id": "t"}})["channel_values"]["log"] == ["draft", "yes"]


def test_a_rebuilt_value_of_format_1(tmp_path):
    db = shutil.copy(OLD, tmp_path)
    body = json.dumps({"channel": "log", "encoding": "msgpack", "data": base64.b64encode(b"\x91\xa1x").decode()})
    execute(db, "INSERT INTO backedge_notes VALUES ('', 't', ?, 'Rebuilt', ?)", (steps_of(db)[-1].id, body.encode()))
    assert Rebuilt("log", ["x"]) in steps_of(db)[-1].own_notes


def upgrade_until(db, last):
    """Is killed as its connections begin their statement with this number."""
    connect, numbers = sqlite3.Connection, count()

    def fatal(*args, **options):
        connection = connect(*args, **options)
        connection.execute("PRAGMA cache_size = 0")  # So that a transaction reaches the file before it commits.
        connection.set_trace_callback(lambda _: next(numbers) == last and os.kill(os.getpid(), signal.SIGKILL))
        return connection

    sqlite3.Connection = fatal
    open_store(db, shares=True).close()


@pytest.mark.parametrize("journal", ["WAL", "DELETE"])
def test_an_upgrade_that_is_killed_at_any_statement_loses_nothing(tmp_path, journal):
    expected = steps_of(OLD)
    for last in count():
        db = shutil.copy(OLD, tmp_path / f"{last}.db")
        execute(db, f"PRAGMA journal_mode = {journal}")
        (process := multiprocessing.get_context("fork").Process(target=upgrade_until, args=(db, last))).start()
        process.join()
        assert steps_of(db) == expected
        open_store(db, shares=True).close()
        assert (execute(db, "SELECT * FROM backedge_format"), steps_of(db)) == ([(3, 1)], expected)
        if process.exitcode == 0:
            break
        assert process.exitcode == -signal.SIGKILL
    assert last > 8


@pytest.mark.parametrize("room", [0, 40_960])
def test_an_upgrade_on_a_full_disk_loses_nothing(disk, tmp_path, room):
    execute(shutil.copy(OLD, tmp_path), "PRAGMA journal_mode = WAL")
    shutil.copy(tmp_path / OLD.name, disk.files / "backedge.db")
    resume = ["trace", APP, "--thread", "t", "--resume", '"yes"']
    disk.fill(leaving=room)
    refused = disk.run(*resume)
    assert (refused.returncode, "disk" in refused.stderr, "Traceback" in refused.stderr) == (2, True, False)
    assert "paused" in disk.run("threads").stdout
    disk.fill(leaving=2**20)
    assert json.loads(disk.run(*resume, "--json").stdout.splitlines()[-1])["values"] == {"log": ["draft", "yes"]}


def test_a_later_format_asks_for_an_upgrade(tmp_path):
    copy = shutil.copy(OLD, tmp_path)
    execute(copy, "UPDATE backedge_format SET version = ?", (FORMAT_VERSION + 1,))
    assert "Upgrade Backedge" in refusal("threads", copy)
