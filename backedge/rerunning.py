"""Runs a recorded command again, with its calls answered from the recording. Only a person's consent may lead here."""

import tempfile
import threading
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

from backedge.debugger.debugger import Debugger
from backedge.drivers.watch import Rerun, WatchDriver
from backedge.errors import BackedgeError
from backedge.history.thread import History
from backedge.model import Call, masks
from backedge.model.building import unpack_call
from backedge.model.protocol import Output
from backedge.model.replay import Asked, Asking, Trial, Verdict
from backedge.replays.branching import Reusable
from backedge.replays.commands import Original, Pairing, with_siblings
from backedge.replays.recorded import check_recorded
from backedge.replays.tape import Policy
from backedge.session import Session
from backedge.sources.address import open_database, prepare
from backedge.store.format import create_store

_POLL_SECONDS = 0.1


@dataclass(frozen=True)
class RecordedCommand:
    command: tuple[str, ...]
    folder: str
    originals: tuple[Original, ...]
    """Every thread that it made."""

    @classmethod
    def of(cls, history: History) -> "RecordedCommand":
        check_recorded(history)
        assert history.launch
        try:
            masks.refuse_mask(history.launch.command)
        except BackedgeError as error:
            raise BackedgeError(
                "The command held a secret, which was not stored. Run `backedge replay --live` with it."
            ) from error
        originals = tuple(Original.read(each, with_failures=False) for each in with_siblings(history))
        return cls(history.launch.command, history.launch.folder, originals)

    @property
    def reusable(self) -> Reusable:
        return Reusable(tuple(call for each in self.originals for call in each.reusable.calls), str)

    def session(self, policy: Policy, *, hold: bool) -> Session:
        """Its runs are new threads of Backedge's own store."""
        db = prepare(None)
        driver = WatchDriver(self.command, db, hold=hold, rerun=Rerun(policy.asking, folder=self.folder))
        source = open_database(db)
        return Session(source, driver, command=self.command, answerer=Pairing(self.originals, source, policy))


class _UpToModel(Pairing):
    """Answers a command's calls until it asks one model, and leaves that call waiting."""

    model = ""
    run_id = ""

    def decide(self, asked: Asked) -> Verdict | None:
        call = unpack_call(asked.call)
        if not self.run_id and (call.kind, call.name) == ("model", self.model):
            self.run_id = asked.run_id
        return None if self.run_id else super().decide(asked)


class CommandTrials:
    """Sends trials through the program's own model. The first starts the program, and nothing is kept."""

    def __init__(self, recorded: RecordedCommand, model: str) -> None:
        self._lock = threading.Lock()
        self._output, self._is_started = "", False
        with ExitStack() as stack:
            db = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="backedge-")), "trials.db")
            create_store(db)
            source = stack.enter_context(closing(open_database(str(db))))
            self._answerer = _UpToModel(recorded.originals, source, Policy(verifies=True, live=False))
            self._answerer.model = model
            driver = WatchDriver(recorded.command, str(db), rerun=Rerun(Asking(), folder=recorded.folder))
            self._debugger = stack.enter_context(closing(Debugger(driver, answerer=self._answerer)))
            self._resources = stack.pop_all()

    def send(self, trial: Trial) -> Call:
        """Waits for the reply."""
        with self._lock:
            if not self._is_started:
                self._is_started = True
                self._debugger.start()
            while not self._answerer.run_id:
                self._wait(f"The command ended before it called {trial.recorded_model}.")
            future = self._debugger.try_call(trial, self._answerer.run_id)
            while not future.done():
                self._wait("The command ended before the model replied.")
        if future.cancelled() or (call := future.result().call) is None:
            raise BackedgeError("It was called off." if future.cancelled() else future.result().error)
        return call

    def close(self) -> None:
        """Any thread may call this."""
        self._resources.close()

    def _wait(self, if_ended: str) -> None:
        if self._debugger.exit_status is not None:
            raise BackedgeError(f"{if_ended}\n{self._output.strip().rpartition(chr(10))[2]}".strip())
        printed = (each.text for each in self._debugger.poll(_POLL_SECONDS) if isinstance(each, Output))
        self._output = (self._output + "".join(printed))[-1_000:]
