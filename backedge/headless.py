"""Runs a graph with no screen, and yields what happens as it is stored."""

import queue
from collections.abc import Callable, Generator, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from backedge.debugger.planning import continuation, plan_fork, wrong_graph
from backedge.errors import BackedgeError
from backedge.history.effects import is_overwrite
from backedge.history.thread import History
from backedge.history.timeline import StepOutline
from backedge.inputs.approvals import check_answer
from backedge.model import ABSENT, END, Ending, Failure, GraphInfo, Interrupt, Status, Step, Value
from backedge.model.protocol import (
    Driver,
    Edit,
    Ended,
    Event,
    Fork,
    GrantTerminal,
    Loaded,
    LoadFailed,
    Output,
    Program,
    Refused,
    Remark,
    Resume,
    Run,
    Start,
    Stored,
    TerminalWanted,
    Token,
)
from backedge.model.values import at, from_json

Answer: TypeAlias = Callable[[Interrupt], Any]
"""Gives the answer to an interrupt, or ABSENT to leave it waiting."""


@dataclass(frozen=True)
class Result:
    status: Status
    thread_id: str
    values: Value
    failure: Failure | None = None


class HeadlessRunner:
    """A driver whose events are read in the caller's own thread."""

    def __init__(
        self,
        driver: Driver,
        on_output: Callable[[str], None],
        terminal: str | None = None,
        on_token: Callable[[Token], None] | None = None,
    ) -> None:
        """Waits until the graph has loaded. `terminal` is the device for pdb. Models stream only with `on_token`."""
        self._driver, self._on_output, self._terminal, self._on_token = driver, on_output, terminal, on_token
        self._events: queue.SimpleQueue[Event] = queue.SimpleQueue()
        driver.start(self._events.put)
        loaded = next(event for event in self._listen() if isinstance(event, Loaded))
        self.program: Program = loaded.program
        self.graph: GraphInfo = loaded.graph
        for notice in loaded.notices:
            on_output(f"backedge: {notice}\n")

    def run(self, history: History, action: Start | Resume | Fork) -> Generator[Step, None, Ending]:
        if problem := wrong_graph(history, self.program, self.graph):
            raise BackedgeError(problem)
        unshown: dict[str, StepOutline] = {}
        known = set(history.timeline.outlines)
        self._driver.send(Run(history.thread_id, action, stream_tokens=self._on_token is not None))
        for event in self._listen():
            if isinstance(event, Ended):
                settled = "~"
            elif isinstance(event, Stored) and event.settled_id and self._events.empty():
                settled = event.settled_id
            else:
                continue
            unshown |= {each.entry.id: each for each in history.refresh() if each.entry.id not in known}
            for checkpoint_id in sorted(id_ for id_ in unshown if id_ <= settled):
                known.add(checkpoint_id)
                yield history.step(unshown.pop(checkpoint_id))
            if isinstance(event, Ended):
                return event.ending
        raise AssertionError("events never run out")

    def _listen(self) -> Iterator[Event]:
        while True:
            match event := self._events.get():
                case LoadFailed(message) | Refused(message):
                    raise BackedgeError(message)
                case Output(text):
                    self._on_output(text)
                case Remark(text):
                    self._on_output(f"backedge: {text}\n")
                case Token() if self._on_token:
                    self._on_token(event)
                case TerminalWanted(True):
                    self._driver.send(GrantTerminal(self._terminal))
                case _:
                    yield event


def trace(
    runner: HeadlessRunner, history: History, action: Start | Resume | Fork | None, answer: Answer
) -> Iterator[Step | Interrupt | Result]:
    """Run until the graph ends or an interrupt gets no answer. With no action, the thread goes on from its head."""
    if action is None and (head := history.timeline.head) and history.status(head) != "finished":
        action = None if history.waiting(head) else continuation(history)
    left: set[str] = set()
    while True:
        ending = (yield from runner.run(history, action)) if action else None
        head = history.timeline.head
        waiting = history.waiting(head) if head and (ending is None or ending.status == "paused") else ()
        answers = {}
        for interrupt in waiting:
            if interrupt.id in left:  # It was only raised again because another one was answered.
                continue
            yield interrupt
            if (value := answer(interrupt)) is not ABSENT:
                check_answer(interrupt, value)
                answers[interrupt.id] = value
            else:
                left.add(interrupt.id)
        if head and answers:
            action = Resume(head.entry.id, answers)
        elif head and ending is None and history.status(head) == "failed":  # One node asked as another failed.
            action = continuation(history)
        else:
            yield _result(history, ending)
            return


def fork_at(history: History, checkpoint: str | None, changes: Mapping[str, Any]) -> Fork:
    """A fork at a checkpoint or at the head, with `changes` given as JSON."""
    plan = plan_fork(history, history.find(checkpoint) if checkpoint else history.line[-1])
    if plan.moved and checkpoint:
        raise BackedgeError(f"{plan.moved} Use --from {plan.step.id}.")
    if changes and plan.uneditable:
        raise BackedgeError(plan.uneditable)
    return replace(plan.fork, edits=tuple(_edit(channel, value) for channel, value in changes.items()))


def _edit(channel: str, data: Any) -> Edit:
    try:
        value = from_json(data)
    except (ValueError, TypeError) as error:
        raise BackedgeError(f"{channel}: {error}") from error
    if not is_overwrite(value):
        return Edit(channel, value)
    inner = at(value, ("__overwrite__",))
    return Edit(channel, at(value, ("value",)) if inner is ABSENT else inner, overwrite=True)


def _result(history: History, ending: Ending | None) -> Result:
    head = history.timeline.head
    values: Value = dict(history.step(head).values) if head else {}
    values = values.get(END, values.get("__root__", values))  # As `get_state` gives a state that is one value.
    if ending and ending.status == "failed":
        return Result("failed", history.thread_id, values, ending.failure)
    return Result(history.status(head) if head else "unfinished", history.thread_id, values)
