"""Reading a file leaves no trace, and a bad file gets one clear message."""

import os
import shutil
import sqlite3
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from backedge.errors import BackedgeError
from support import graphs
from support.databases import config, execute, history_of, produce, stock_saver
from support.oracle import with_saver

NOBODY = 65534


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "data" / "prod 100% #1?.db"
    path.parent.mkdir()
    produce(path, graphs.loop(), {"n": 0})
    return path


def contents(folder):
    return {path.name: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.iterdir()}


@contextmanager
def read_only(*files):
    """Copies, in a folder that we cannot write. Permissions do not bind root, so root becomes nobody."""
    with tempfile.TemporaryDirectory() as name:
        copies = [Path(shutil.copy(file, name)) for file in files]
        for path in (*copies, Path(name)):
            path.chmod(0o555)
        user = os.geteuid()
        os.seteuid(user or NOBODY)
        try:
            yield copies[0]
        finally:
            os.seteuid(user)


@pytest.mark.parametrize("journal", ["wal", "delete"])
def test_no_byte_changes_and_no_file_appears(file, journal, cli, home):
    execute(file, f"PRAGMA journal_mode = {journal}")
    before = contents(file.parent)
    assert list(before) == [file.name]
    cli("threads", file)
    cli("blame", "t", "n", "--db", file)
    cli("prune", "--older-than", "0s", "--db", file)
    with history_of(file):
        assert contents(file.parent) == before
    assert contents(file.parent) == before
    assert not home.exists()


def test_a_read_only_folder_serves(file, monkeypatch):
    with read_only(file) as copy:
        monkeypatch.setenv("BACKEDGE_HOME", str(copy.parent / "home"))
        with history_of(copy) as history:
            assert history.step(history.timeline.head).values["n"] == 3


@pytest.mark.parametrize("folder_is_writable", [True, False])
def test_a_copy_with_its_wal_is_read_whole(file, tmp_path, monkeypatch, folder_is_writable):
    with stock_saver(file) as saver:
        with_saver(graphs.loop(), saver).invoke({"n": 0}, config("late"))
        copies = [Path(shutil.copy(f"{file}{suffix}", tmp_path)) for suffix in ("", "-wal")]
    if folder_is_writable:
        before = [copy.read_bytes() for copy in copies]
        with history_of(copies[0], "late") as history:
            assert len(history.line) == 8
        assert [copy.read_bytes() for copy in copies] == before
        return
    with read_only(*copies) as copy, pytest.raises(BackedgeError, match="no -shm file"), history_of(copy, "late"):
        pass


def test_a_writer_that_arrives_later_and_stays_is_followed(file):
    with history_of(file) as history, stock_saver(file) as saver:
        for expected in (12, 16):
            revision = history.source.revision()
            assert history.source.revision() == revision
            with_saver(graphs.loop(), saver).invoke({"n": 5}, config())
            assert history.source.revision() != revision
            history.refresh()
            assert len(history.line) == expected


def test_bad_files_get_one_message(file, tmp_path, cli):
    (tmp_path / "notes.txt").write_text("Not a database. " * 20)
    (tmp_path / "empty.db").touch()
    (tmp_path / "cut.db").write_bytes(file.read_bytes()[:9000])
    execute(tmp_path / "other.db", "CREATE TABLE checkpoints (id)")
    before = sorted(tmp_path.iterdir())
    for name, said in {
        "notes.txt": "not a SQLite database",
        "empty.db": "no checkpoint tables",
        "other.db": "no checkpoint tables",
        "cut.db": "truncated",
        "data": "is a folder",
        "missing/typo.db": "does not exist",
        "x" * 300: "name too long",
    }.items():
        for command in (["threads"], ["open"], ["history", "t", "--db"], ["prune", "--older-than=1d", "--yes", "--db"]):
            (message,) = cli(*command, tmp_path / name, status=2).output.splitlines()
            assert said in message
    assert sorted(tmp_path.iterdir()) == before
    assert "no thread 'nope'" in cli("history", "nope", "--db", file, status=2).stderr
    assert "not valid text" in cli("history", "\udcff", "--db", file, status=2).stderr


@pytest.mark.parametrize("mode", ["journal_mode = DELETE", "locking_mode = EXCLUSIVE"])
def test_a_locked_file_says_so(file, cli, monkeypatch, mode):
    monkeypatch.setattr("backedge.store.sqlite_file.BUSY_SECONDS", 0)
    with closing(sqlite3.connect(file)) as other:
        other.execute(f"PRAGMA {mode}")
        other.execute("BEGIN EXCLUSIVE")
        assert "is locked" in cli("threads", file, status=2).stderr
