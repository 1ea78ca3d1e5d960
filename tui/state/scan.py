"""Reads a whole thread, a step at a time while nothing else is asked, for what no single step can tell."""

from backedge.findings.detector import Detector, frontier, left_behind
from backedge.history.thread import History
from backedge.history.timeline import Line, StepOutline
from backedge.history.usage import Prices, Usage, usage_of
from backedge.model import Finding, Path, Step
from backedge.model.values import at
from backedge.tui.state.mailbox import Mailbox, intent
from backedge.tui.state.view import Pin

_SPARKLINE_STEPS = 200


class Scan:
    def __init__(self, mailbox: Mailbox, prices: Prices) -> None:
        self.mailbox = mailbox
        self._prices = prices
        self._history: History | None = None
        self._unread: dict[str, None] = {}
        self._own: dict[str, Usage] = {}
        self._so_far: dict[str, Usage] = {}
        self._detector = Detector()
        self._left_behind: set[str | None] = set()
        self._numbers: dict[Path, dict[str, float]] = {}

    @property
    def busy(self) -> bool:
        return bool(self._unread)

    @property
    def backlog(self) -> int:
        return len(self._unread)

    @intent
    def toggle_pin(self, path: Path) -> None:
        if self._numbers.pop(path, None) is None:
            self._numbers[path] = {}
            self._unread = dict.fromkeys(self._history.timeline.outlines if self._history else ())

    def enqueue(self, history: History, changed: list[StepOutline]) -> None:
        if history is not self._history:
            self._history, self._unread, self._own, self._so_far = history, {}, {}, {}
            self._numbers = {path: {} for path in self._numbers}
            self._detector, self._left_behind = Detector(), set()
        self._left_behind |= left_behind(changed)
        self._unread |= dict.fromkeys(outline.entry.id for outline in (*changed, *frontier(history.timeline)))

    def read_one(self) -> None:
        if self._history is None or not self._unread:
            return
        checkpoint_id = next(iter(self._unread))
        del self._unread[checkpoint_id]
        step = self._history.step(self._history.timeline.outlines[checkpoint_id])
        self._detector.read(step, dead_end=step.id not in self._left_behind)
        self._own[step.id] = self.step_usage(step)
        if not step.entry.ns:
            earlier = self._so_far.get(step.entry.parent_id or "", Usage())
            self._so_far[step.id] = Usage() if step.entry.kind == "input" else earlier + self._own[step.id]
        for path, numbers in self._numbers.items():
            value = at(dict(step.values), path)
            if type(value) in (int, float):
                numbers[step.id] = value

    def findings(self, line: Line) -> tuple[Finding, ...]:
        """Those in the steps of a branch that have been read so far."""
        return self._detector.on(line)

    def step_usage(self, step: Step) -> Usage:
        """With the tokens that its subgraphs spent; their time is already in its tasks'."""
        usage = usage_of(step, self._prices)
        if self._history and step.tasks and step.entry.parent_id:
            for inner in self._history.timeline.within(step.entry.parent_id):
                if inner.entry.anchor_id == step.entry.parent_id:
                    usage += self._own.get(inner.entry.id, Usage()).untimed
        return usage

    def run_usage(self, line: Line, position: int) -> Usage | None:
        """Inside a subgraph, up to the root graph's last checkpoint."""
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
