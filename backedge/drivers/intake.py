"""Stores what the probes of a watched command send, and passes their events on once it is stored."""

import threading
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from backedge.base.generated import IdSet
from backedge.drivers.commit import Batch, Commit, Gone, Launcher, Process, WatchedRun
from backedge.drivers.outside import OutsideCalls
from backedge.errors import BackedgeError
from backedge.model import Ending
from backedge.model.protocol import (
    Abandon,
    Ended,
    Event,
    Held,
    Listener,
    Missed,
    Output,
    Remark,
    Reply,
    Revealed,
)
from backedge.model.secrets import Secrets
from backedge.model.verdicts import Asked
from backedge.model.wire import Records
from backedge.project.error_log import message_of
from backedge.store import sqlite_file
from backedge.store.format import open_store, reserve_of
from backedge.store.notebook import Notebook
from backedge.store.sqlite_file import LockedError, NoRoomError

MOST_WAITING_BYTES = 64 * 2**20
"""Past this, the probes are not read until the store has caught up."""
_URGENT = (Held, Asked, Reply)
_SHOWN_SECONDS, _UNSHOWN_SECONDS = 0.02, 0.25
"""How long steps wait to share a commit, behind a screen and with none."""
_RETRY_MILLISECONDS = 100


class Intake:
    """One thread writes, in a transaction for all that has come since the last. Any thread may call `put`."""

    def __init__(self, db: str, launcher: Launcher, listener: Listener) -> None:
        """Raises if the store cannot be written."""
        self._notebook, self._launcher, self._listener = Notebook(open_store(Path(db))), launcher, listener
        self._batch_seconds = _SHOWN_SECONDS if launcher.is_shown else _UNSHOWN_SECONDS
        self._secrets: dict[str, Secrets] = {}
        self._made = IdSet()
        self._changed = threading.Condition()
        self._waiting: Batch = []
        self._waiting_bytes = 0
        self._is_urgent = self._is_closing = False
        self._locked_since = 0.0
        self._lock_error = ""
        """Set once the command has ended and the store has stayed locked, after which nothing is written."""
        self._runs: dict[str, WatchedRun] = {}
        self._outside = OutsideCalls(launcher.started_at)
        self.own_ports = self._outside.own_ports
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    def put(self, process: Process | None, messages: Sequence[Any], size: int) -> None:
        """Blocks while too much is waiting."""
        with self._changed:
            self._changed.wait_for(lambda: self._waiting_bytes < MOST_WAITING_BYTES or process is None)
            was_empty = not self._waiting
            self._waiting += [(process, each) for each in messages]
            self._waiting_bytes += size
            self._is_urgent |= self._waiting_bytes >= MOST_WAITING_BYTES or any(
                isinstance(m, _URGENT) for m in messages
            )
            if was_empty or self._is_urgent:
                self._changed.notify_all()

    def hurry(self) -> None:
        """Says that the command has ended, after which a locked store is waited for only a few seconds more."""
        with self._changed:
            if not self._is_closing:
                self._is_closing, self._locked_since = True, 0.0
            self._changed.notify_all()

    def close(self) -> None:
        """Stores what is waiting."""
        self.hurry()
        self.put(None, [None], 0)
        self._thread.join()

    def _work(self) -> None:
        with closing(self._notebook):
            self._notebook.file.rows(f"PRAGMA busy_timeout = {_RETRY_MILLISECONDS}")
            batch: Batch = []
            while True:
                with self._changed:
                    self._changed.wait_for(lambda: self._waiting or batch)  # noqa: B023
                    self._changed.wait_for(lambda: self._is_urgent or self._is_closing, self._batch_seconds)
                    batch, self._waiting, self._is_urgent = batch + self._waiting, [], False
                    taken = self._waiting_bytes
                try:
                    events = self._take(batch)
                except LockedError:
                    batch = self._without_output(batch)
                    continue
                for event in events:
                    self._listener(event)
                if any(message is None for _, message in batch):
                    return
                with self._changed:
                    batch, self._waiting_bytes = [], self._waiting_bytes - taken
                    self._changed.notify_all()

    def _take(self, batch: Batch) -> list[Event]:
        """Returns the events to pass on. Raises `LockedError` where the batch should be tried again."""
        if not any(process for process, _ in batch):
            return [message for _, message in batch if message]
        if self._lock_error:
            return self._lose(batch, self._lock_error)
        try:
            commit = Commit(
                self._notebook, self._runs, self._secrets, self._made, self._outside, self._launcher, self._listener
            )
            events = commit.store(batch)
        except LockedError as error:
            self._locked_since = self._locked_since or time.monotonic()
            if time.monotonic() - self._locked_since > sqlite_file.BUSY_SECONDS:
                self._lock_error = str(error) if self._is_closing else ""
                self._listener(Remark(f"{self._notebook.file.path} was locked by another program, so steps waited."))
            raise
        except Exception as error:
            if isinstance(error, NoRoomError):  # Its room may be enough to say where each recording ends.
                with suppress(OSError):
                    reserve_of(self._notebook.file.path).unlink()
            return self._lose(batch, message_of(error))
        self._locked_since = 0.0
        return events

    def _without_output(self, batch: Batch) -> Batch:
        """Passes on the command's output, which need not wait for a locked store."""
        if output := [message for _, message in batch if isinstance(message, Output)]:
            met = [each for _, message in batch if isinstance(message, Records) for each in message.secrets]
            self._listener(Revealed(tuple(met)))
            for event in output:
                self._listener(event)
        return [each for each in batch if not isinstance(each[1], Output)]

    def _lose(self, batch: Batch, reason: str) -> list[Event]:
        """Cuts the recording of each run that a batch was about, since that could not be stored."""
        events: list[Event] = [Missed(f"{reason} The program goes on, and part of it is not recorded.")]
        gone = {process for process, message in batch if isinstance(message, Gone)}
        named = {message.run_id: process for process, message in batch if hasattr(message, "run_id")}
        for run_id, process in (named | {i: r.process for i, r in self._runs.items() if r.process in gone}).items():
            process.send(Abandon(run_id=run_id))
            if (run := self._runs.pop(run_id, None)) and run.has_begun:
                ending, noted = Ending("stopped", cut=reason), False
                with suppress(BackedgeError):
                    if run.marked_id and not self._lock_error:
                        run.writer.add_notes([(run.marked_id, ending)])
                        noted = True
                events.append(Ended(ending, noted, run_id=run_id))
        return events + [message for _, message in batch if isinstance(message, Remark | Output)]
