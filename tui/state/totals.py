"""What no single step can tell: findings, usage, idle steps and pinned numbers. It is gathered while idle."""

import time

from backedge.findings.scan import Scan
from backedge.history.gathering import Gathered, Gatherer
from backedge.history.hooks import acting_hooks, is_hook, is_idle_middleware
from backedge.history.instances import neighbour
from backedge.history.message_changes import is_to_conversation
from backedge.history.prices import Prices
from backedge.history.staleness import LastWrites
from backedge.history.thread import History
from backedge.history.timeline import Line
from backedge.history.usage import Usage, usage_of
from backedge.model import START, Finding, Path, Step, Value
from backedge.model.topology import NodePath
from backedge.model.values import at
from backedge.model.wording import headline
from backedge.tui.state.mailbox import Mailbox, intent
from backedge.tui.state.view import Pin

_SPARKLINE_STEPS = 200
_ANSWER_CHARACTERS = 16
_DECISION_PATHS = (("decision",), ("action",), ("type",), ("decisions", 0, "type"), (0, "type"))


class Totals:
    """Reads the shown thread one step at a time, and keeps what the steps add up to."""

    def __init__(self, mailbox: Mailbox, prices: Prices) -> None:
        self.mailbox = mailbox
        self.answers: dict[str, str] = {}
        """Replaced, never changed, since views hold it."""
        self.last_writes = LastWrites()
        self._gatherer: Gatherer | None = None
        self._idle: dict[str, bool] = {}
        """For each step of hooks and each input that has been read, whether it is folded away."""
        self.acting_hooks: frozenset[NodePath] = frozenset()
        """The hooks that have changed the conversation or the route, failed or asked, anywhere on the thread."""
        self._folded: frozenset[str] | None = None
        self._first_input, self._has_turns = "", False
        self._prices = prices
        self._history: History | None = None
        self._scan: Scan | None = None
        self._own: dict[str, Usage] = {}
        self._so_far: dict[str, Usage] = {}
        self._numbers: dict[Path, dict[str, float]] = {}

    @property
    def backlog(self) -> int:
        return self._scan.backlog if self._scan else 0

    @intent
    def toggle_pin(self, path: Path) -> None:
        if self._numbers.pop(path, None) is None:
            self._numbers[path] = {}
            if self._history and self._scan:
                self._scan.queue(self._history.timeline.outlines)

    def catch_up(self, history: History) -> None:
        if self._scan and history is self._history:
            self._scan.catch_up()
        else:
            self._history, self._scan, self._own, self._so_far, self.answers = history, Scan(history), {}, {}, {}
            self._gatherer, self._idle, self._folded = Gatherer(history, self._prices), {}, None
            self.last_writes, self._first_input, self._has_turns = LastWrites(), "", False
            self._numbers, self.acting_hooks = {path: {} for path in self._numbers}, frozenset()

    def read_for(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while self.backlog and time.monotonic() < deadline:
            self.read_one()

    def read_one(self) -> None:
        step, _ = next(self._scan.read(), (None, ())) if self._scan else (None, ())
        if step is None or self._gatherer is None:
            return
        self._gatherer.read(step)
        self.last_writes.read(step)
        self._own[step.id] = self.step_usage(step)
        if not step.entry.ns:
            earlier = self._so_far.get(step.entry.parent_id or "", Usage())
            self._so_far[step.id] = Usage() if step.entry.kind == "input" else earlier + self._own[step.id]
        self._note_idleness(step)
        if answers := [task.answers[-1] for task in step.tasks if task.answers]:
            self.answers = {**self.answers, step.id: _decision(answers[0])}
        for path, numbers in self._numbers.items():
            value = at(dict(step.values), path)
            if type(value) in (int, float):
                numbers[step.id] = value

    @property
    def gathered(self) -> Gathered:
        return self._gatherer.gathered if self._gatherer else Gathered()

    @property
    def idle_steps(self) -> frozenset[str]:
        """The same object until it changes."""
        if self._folded is None:
            self._folded = frozenset(checkpoint_id for checkpoint_id, is_idle in self._idle.items() if is_idle)
        return self._folded

    def is_idle(self, line: Line, position: int) -> bool:
        """Says whether a step is folded away, and reads it now if the scan has not."""
        outline = line[position]
        if self._history and outline.entry.id not in self._idle:
            if outline.flow.nodes and all(map(is_hook, outline.flow.nodes)):
                self._note_idleness(self._history.step(outline))
            elif outline.entry.kind == "input" and (after := neighbour(line, position, 1)) is not None:
                self._note_idleness(self._history.step(line[after]))
        return self._idle.get(outline.entry.id, False)

    @property
    def read_count(self) -> int:
        """How many steps have been read. One that adds nothing to `gathered` may still complete the step before it."""
        return len(self._own)

    def has_read(self, checkpoint_id: str) -> bool:
        return checkpoint_id in self._own

    def findings(self, line: Line) -> tuple[Finding, ...]:
        """Returns those in the steps of a branch that have been read so far."""
        return self._scan.on(line) if self._scan else ()

    def step_usage(self, step: Step) -> Usage:
        """Includes the tokens that the step's subgraphs spent. Their time is already in its tasks'."""
        usage = usage_of(step, self._prices)
        if self._history and step.tasks and step.entry.parent_id:
            for inner in self._history.timeline.within(step.entry.parent_id):
                if inner.entry.anchor_id == step.entry.parent_id:
                    usage += self._own.get(inner.entry.id, Usage()).untimed
        return usage

    def run_usage(self, line: Line, position: int) -> Usage | None:
        """Inside a subgraph, counts up to the root graph's last checkpoint."""
        while position > 0 and line[position].entry.ns:
            position -= 1
        return self._so_far.get(line[position].entry.id)

    def pins(self, step: Step, line: Line, position: int) -> tuple[Pin, ...]:
        recent = line[max(position + 1 - _SPARKLINE_STEPS, 0) : position + 1] if self._numbers else ()
        ids = [outline.entry.id for outline in recent if outline.entry.ns == step.entry.ns]
        return tuple(
            Pin(path, at(dict(step.values), path), tuple(numbers[id_] for id_ in ids if id_ in numbers))
            for path, numbers in self._numbers.items()
        )

    def _note_idleness(self, step: Step) -> None:
        """An input that brings messages, or is one of several, is folded into the step that writes it as one turn."""
        if acting := {(*step.entry.namespace, node) for node in acting_hooks(step)} - self.acting_hooks:
            self.acting_hooks |= acting
        if any(map(is_hook, step.nodes)):
            self._set_idle(step.id, is_idle_middleware(step))
        elif step.nodes == (START,) and step.entry.parent_id:
            self._set_idle(step.entry.parent_id, any(map(is_to_conversation, step.changes)))
            if not step.entry.ns:
                self._first_input = self._first_input or step.entry.parent_id
                if self._has_turns or self._first_input != step.entry.parent_id:
                    self._has_turns = True
                    self._set_idle(self._first_input, True)
                    self._set_idle(step.entry.parent_id, True)

    def _set_idle(self, checkpoint_id: str, is_idle: bool) -> None:
        if is_idle != self._idle.get(checkpoint_id, False):
            self._folded = None
        self._idle[checkpoint_id] = is_idle


def _decision(answer: Value) -> str:
    words = (at(answer, path) for path in _DECISION_PATHS)
    return headline(next((word for word in words if isinstance(word, str)), answer), _ANSWER_CHARACTERS)
