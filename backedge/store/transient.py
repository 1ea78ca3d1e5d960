"""Erases what Backedge had in clear of a program that encrypts, once the session that recorded it has ended."""

import fcntl
import json
import os
import subprocess
import sys
import threading
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path

from backedge.base.paths import default_store, home
from backedge.errors import BackedgeError
from backedge.store.derived import file_key, forget_threads
from backedge.store.sqlite_file import SqliteFile
from backedge.store.upkeep import Upkeep, delete_thread, shrink, sweep


class Transients:
    """Lists one session's threads and inputs in a file, which it keeps locked. Any thread may call it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._listed: set[tuple[str, str]] = set()
        self._handle: int | None = None
        self._watchdog: subprocess.Popen[bytes] | None = None

    def add(self, thread_id: str, target: str = "") -> None:
        """Takes a thread of Backedge's store, and a target whose recent inputs must go too."""
        with self._lock:
            if (thread_id, target) not in self._listed:
                self._listed.add((thread_id, target))
                self._handle = self._open() if self._handle is None else self._handle
                os.write(self._handle, json.dumps([thread_id, target]).encode() + b"\n")

    def close(self) -> None:
        with self._lock:
            handle, watchdog, self._handle, self._watchdog = self._handle, self._watchdog, None, None
            self._listed.clear()
        if handle is not None and watchdog:
            os.close(handle)
            erase_abandoned()
            with watchdog:
                watchdog.kill()

    def _open(self) -> int:
        _folder().mkdir(mode=0o700, exist_ok=True)
        draft = _folder() / f"{os.urandom(8).hex()}.new"
        handle = os.open(draft, os.O_WRONLY | os.O_CREAT, 0o600)
        fcntl.flock(handle, fcntl.LOCK_EX)
        draft.rename(draft.with_suffix(".jsonl"))  # No other Backedge may find it before it is locked.
        # If Backedge is killed, this erases in its place. After a power cut, the next command that runs a graph does.
        self._watchdog = subprocess.Popen(
            ["/bin/sh", "-c", 'read _; sleep 1; exec "$0" -Pm "$1"', sys.executable, __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        return handle


def transient_threads() -> set[str]:
    """Returns the threads of Backedge's store that are to be erased, of which nothing else may be kept on disk."""
    found: set[str] = set()
    for path in _folder().glob("*.jsonl"):
        with suppress(FileNotFoundError), path.open() as listing:
            found.update(thread_id for thread_id, _ in _listed(listing))
    return found


def erase_abandoned() -> None:
    """Erases what is listed by sessions that have ended. What cannot be erased now stays listed."""
    for path in _folder().glob("*.jsonl"):
        with suppress(OSError, BackedgeError), path.open() as listing:
            fcntl.flock(listing, fcntl.LOCK_EX | fcntl.LOCK_NB)
            with closing(Upkeep(default_store())) as store:
                store.run(_erase, listed := _listed(listing))
            forget_threads(file_key(default_store()), [thread_id for thread_id, _ in listed])
            path.unlink()


def _listed(lines: Iterable[str]) -> list[list[str]]:
    return [json.loads(line) for line in lines if line.endswith("\n")]


def _erase(file: SqliteFile, listed: list[list[str]]) -> None:
    for thread_id, target in listed:
        delete_thread(file, thread_id)
        file.rows("DELETE FROM backedge_inputs WHERE target = ?", (target,))
    sweep(file)
    shrink(file)


def _folder() -> Path:
    return home() / "transient"


if __name__ == "__main__":
    erase_abandoned()
