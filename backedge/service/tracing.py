"""Runs a thread to its end with no screen, and yields each step as it is stored."""

import time
from collections.abc import Callable, Collection, Generator, Iterator
from dataclasses import dataclass
from typing import Any

from backedge.errors import BackedgeError
from backedge.findings.scan import Scan
from backedge.history.thread import History
from backedge.inputs.approvals import check_answer
from backedge.model import ABSENT, END, Ending, Failure, Finding, Interrupt, Status, Step, Value
from backedge.model.conventions import ROOT
from backedge.model.copies import Copy
from backedge.model.protocol import Hold, Start
from backedge.model.runs import RunState
from backedge.service.branching import ForkPlan
from backedge.service.session import Session

_READ_SECONDS = 0.05
"""A fast run is read this often, several steps at once, since each read goes over the last one's newest step again."""


@dataclass(frozen=True)
class Result:
    """How a traced thread ended, and its last state."""

    status: Status
    thread_id: str
    values: Value
    failure: Failure | None = None


def trace_thread(
    session: Session,
    thread_id: str,
    first: Start | ForkPlan | None,
    answer: Callable[[Interrupt], Any],
    ignore: Collection[str] = (),
    *,
    strict: bool = False,
) -> Iterator[Step | Finding | Interrupt | Copy | Result]:
    """Runs a loaded session's graph until it ends or an interrupt gets no answer. The `Result` comes last.

    With no `first` action, the thread goes on as it stands. `answer` returns ABSENT to leave an interrupt waiting.
    With `strict`, a run that is found to be stuck is ended there, since each further lap may be a paid call.
    A fork that goes to a copy of its thread yields that first, and the rest is about the copy.
    """
    if strict:
        session.control.set_breakpoints((), ignore)
    history, run = session.threads.get(thread_id), _begin(session, thread_id, first)
    if run and run.thread_id != thread_id and (copy := session.as_copy(run.thread_id)):
        history = session.threads.get(copy.thread_id)
        yield copy
    reader = _Reader(history, ignore)
    unanswered: set[str] = set()
    while True:
        ending = (yield from _follow(session, run, reader)) if run else None
        yield from reader.read()
        head = history.timeline.head
        waiting = history.waiting(head) if head and (ending is None or ending.status == "paused") else ()
        answers = {}
        # An interrupt that was left waiting is raised again whenever another is answered.
        for interrupt in (each for each in waiting if each.id not in unanswered):
            yield interrupt
            if (value := answer(interrupt)) is not ABSENT:
                check_answer(interrupt, value)
                answers[interrupt.id] = value
            else:
                unanswered.add(interrupt.id)
        if head and answers:
            run = session.control.answer(history.thread_id, head.entry.id, answers)
        elif head and ending is None and history.status(head) == "failed":  # One node asked as another failed.
            run = session.control.go_on(history.thread_id)
        else:
            yield _result(history, ending)
            return


def _begin(session: Session, thread_id: str, first: Start | ForkPlan | None) -> RunState | None:
    """Starts the first run, and waits until its thread is settled. A thread that has finished or asks needs none."""
    control, history = session.control, session.threads.get(thread_id)
    if isinstance(first, ForkPlan):
        run = control.fork(first)
    elif first:
        run = control.begin(thread_id, first.input)
    elif (head := history.timeline.head) and history.status(head) != "finished" and not history.waiting(head):
        run = control.go_on(thread_id)
    else:
        return None
    session.wait_until(lambda: not control.run(run.id).is_pending)
    return control.run(run.id)


def _follow(session: Session, run: RunState, reader: "_Reader") -> Generator[Step | Finding, None, Ending]:
    """Yields a run's steps and findings until it ends. A hold is released, unless the run is found to be stuck."""
    control, settled_id, due = session.control, "", 0.0
    decided: tuple[Hold, ...] = ()
    while not run.is_over:
        if run.settled_id > settled_id and time.monotonic() >= due:
            settled_id = run.settled_id
            yield from reader.read(until=settled_id)
            due = 0.0 if control.stream_tokens else time.monotonic() + _READ_SECONDS  # Tokens must not overtake steps.
        if run.phase == "held" and run.holds != decided:
            decided = run.holds
            yield from reader.read(until=max(hold.checkpoint_id for hold in run.holds))
            if reader.codes.isdisjoint(hold.stall for hold in run.holds):
                control.go_on(run.thread_id)
            else:
                control.stop(run.thread_id)
        session.poll(max(due - time.monotonic(), 0) if run.settled_id > settled_id else None)
        run = control.run(run.id)
    if run.ending is None:
        raise BackedgeError(run.refusal)
    return run.ending


class _Reader:
    """Yields each step that is stored from now on, once, and each finding as soon as it is known."""

    def __init__(self, history: History, ignore: Collection[str]) -> None:
        self.codes: set[str] = set()
        """The codes of the findings so far."""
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
