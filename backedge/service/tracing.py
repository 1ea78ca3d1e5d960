"""The debugger's client for commands with no screen: it runs a thread to its end, and yields what is stored."""

import time
from collections.abc import Callable, Collection, Generator, Iterator
from dataclasses import dataclass
from typing import Any

from backedge.debugger.copies import Copy
from backedge.debugger.debugger import Debugger
from backedge.errors import BackedgeError
from backedge.findings.scan import Scan
from backedge.history.continuation import continuation
from backedge.history.thread import History
from backedge.inputs.approvals import check_answer
from backedge.model import ABSENT, END, Ending, Failure, Finding, GraphInfo, Interrupt, Status, Step, Value
from backedge.model.conventions import ROOT
from backedge.model.notice import Notice
from backedge.model.protocol import Action, Fork, Hold, Output, Resume, Start, TerminalWanted, Token
from backedge.model.runs import RunState
from backedge.model.verdicts import Blocked
from backedge.replays.tape import Tape

_READ_SECONDS = 0.05
"""A fast run is read this often, several steps at once, since each read goes over the last one's newest step again."""


@dataclass(frozen=True)
class Result:
    status: Status
    thread_id: str
    values: Value
    failure: Failure | None = None


@dataclass(frozen=True)
class Batch:
    debugger: Debugger
    on_output: Callable[[str], object]
    terminal: str | None = None
    """The device that pdb may use."""
    on_token: Callable[[Token], None] | None = None
    """Models are asked to stream only if this is given."""

    @property
    def graph(self) -> GraphInfo:
        assert self.debugger.code.graph, "`load` comes first"
        return self.debugger.code.graph

    def load(self) -> None:
        """Starts the debugger, and waits for its graph."""
        code = self.debugger.code
        self.debugger.start()
        while code.loading.state == "loading":
            self._wait()
        if code.graph is None:
            raise BackedgeError(code.loading.message)

    def trace(
        self,
        history: History,
        action: Start | Resume | Fork | None,
        answer: Callable[[Interrupt], Any],
        ignore: Collection[str] = (),
        *,
        strict: bool = False,
        tape: Tape | None = None,
    ) -> Iterator[Step | Finding | Interrupt | Copy | Result]:
        """Runs until the graph ends or an interrupt gets no answer. With no action, the thread goes on as it stands.

        `answer` returns ABSENT to leave an interrupt waiting.
        With `strict`, a run that is found to be stuck is ended there, since each further lap may be a paid call.
        A fork that goes to a copy of its thread yields that first, and the rest is about the copy.
        """
        if strict:
            self.debugger.set_breakpoints((), ignore)
        if action is None and (head := history.timeline.head) and history.status(head) != "finished":
            action = None if history.waiting(head) else continuation(history)
        reader = _Reader(history, ignore)
        unanswered: set[str] = set()
        while True:
            run = self._begin(history, action, tape) if action else None
            if run and run.thread_id != history.thread_id and (copy := self.debugger.copies.get(run.thread_id)):
                history, reader = copy.history, _Reader(copy.history, ignore)
                yield copy
            ending = (yield from self._follow(run, reader)) if run else None
            yield from reader.read()
            head = history.timeline.head
            waiting = history.waiting(head) if head and (ending is None or ending.status == "paused") else ()
            answers = {}
            # One that was left is raised again whenever another is answered.
            for interrupt in (each for each in waiting if each.id not in unanswered):
                yield interrupt
                if (value := answer(interrupt)) is not ABSENT:
                    check_answer(interrupt, value)
                    answers[interrupt.id] = value
                else:
                    unanswered.add(interrupt.id)
            if head and answers:
                action = Resume(head.entry.id, answers)
            elif head and ending is None and history.status(head) == "failed":  # One node asked as another failed.
                action = continuation(history)
            else:
                yield _result(history, ending)
                return

    def finish(self, history: History, action: Action, tape: Tape, most_steps: int | None) -> Ending:
        """Makes one run, and reads none of its steps."""
        run = self.debugger.run(history, action, tape=tape, most_steps=most_steps)
        while not run.is_over:
            self._wait()
            run = self.debugger.runs[run.id]
        history.refresh()
        if run.ending is None:
            raise BackedgeError(run.refusal)
        return run.ending

    def _begin(self, history: History, action: Start | Resume | Fork, tape: Tape | None) -> RunState:
        """Waits until the run has been sent to the driver, by when its thread is settled."""
        run = self.debugger.run(history, action, stream_tokens=self.on_token is not None, tape=tape)
        while run.is_pending:
            self._wait()
            run = self.debugger.runs[run.id]
        return run

    def _follow(self, run: RunState, reader: "_Reader") -> Generator[Step | Finding, None, Ending]:
        settled_id = ""
        decided: tuple[Hold, ...] = ()
        due = 0.0
        while not run.is_over:
            if run.settled_id > settled_id and time.monotonic() >= due:
                settled_id = run.settled_id
                yield from reader.read(until=settled_id)
                due = 0.0 if self.on_token else time.monotonic() + _READ_SECONDS  # Tokens must not overtake steps.
            if run.phase == "held" and run.holds != decided:
                decided = run.holds
                yield from reader.read(until=max(hold.checkpoint_id for hold in run.holds))
                if reader.codes.isdisjoint(hold.stall for hold in run.holds):
                    self.debugger.proceed(run.id, run.stride)
                else:
                    self.debugger.stop(run.id)
            self._wait(max(due - time.monotonic(), 0) if run.settled_id > settled_id else None)
            run = self.debugger.runs[run.id]
        if run.ending is None:
            raise BackedgeError(run.refusal)
        return run.ending

    def _wait(self, timeout: float | None = None) -> None:
        for event in self.debugger.poll(timeout):
            match event:
                case Output(text):
                    self.on_output(text)
                case Notice(text) | Blocked(text):
                    self.on_output(f"backedge: {text}\n")
                case Token() if self.on_token:
                    self.on_token(event)
                case TerminalWanted(True):
                    self.debugger.grant_terminal(self.terminal)


class _Reader:
    """Yields each step that is stored from now on, once, and each finding as soon as it is known."""

    def __init__(self, history: History, ignore: Collection[str]) -> None:
        self.codes: set[str] = set()
        """Those of the findings so far."""
        self._history = history
        self._shown = set(history.timeline.outlines)
        self._scan = Scan(history, ignore, last=0)

    def read(self, until: str | None = None) -> Iterator[Step | Finding]:
        self._history.refresh()
        self._scan.catch_up()
        for step, findings in self._scan.read(until):
            if step.id not in self._shown:
                self._shown.add(step.id)
                yield step
            self.codes.update(each.code for each in findings)
            yield from findings


def _result(history: History, ending: Ending | None) -> Result:
    head = history.timeline.head
    values: Value = dict(history.step(head).values) if head else {}
    values = values.get(END, values.get(ROOT, values))  # As `get_state` gives a state that is one value.
    if ending and ending.status == "failed":
        return Result("failed", history.thread_id, values, ending.failure)
    return Result(history.status(head) if head else "unfinished", history.thread_id, values)
