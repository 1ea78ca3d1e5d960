"""Which thread, branch and step is shown."""

from collections.abc import Callable
from functools import partial

from backedge.history import instances
from backedge.history.thread import History
from backedge.history.timeline import Line, StepOutline
from backedge.model import Entry
from backedge.tui.state.mailbox import Mailbox, intent
from backedge.tui.state.totals import Totals


class Cursor:
    """The screen's place in a thread, and the moves that change it."""

    def __init__(self, mailbox: Mailbox, totals: Totals) -> None:
        self.mailbox = mailbox
        self._totals = totals
        self.history: History | None = None
        self.branch = 0
        self.line: Line = ()
        self.position = 0
        self.following = True
        self.folds = True
        """Whether idle hooks, and the inputs of turns, are passed over."""
        self.stepped: Entry | None = None
        """A checkpoint of the instance that is being stepped, which `follow` stays with while it has steps."""
        self.compared_id: str | None = None

    @intent
    def scrub(self, by: int) -> None:
        """Moves one step forwards (1) or backwards (-1), within the shown run of a graph or subgraph."""
        self._move(partial(self._neighbour, by))

    @intent
    def go_to_turn(self, by: int) -> None:
        """Moves to the start of the next turn (1), or to the nearest start before the shown step (-1)."""
        self._move(partial(self._turn_start, by))

    @intent
    def toggle_folding(self) -> None:
        self.folds = not self.folds

    @intent
    def go_in(self) -> None:
        self._move(instances.inward)

    @intent
    def go_out(self) -> None:
        self._move(instances.outward)

    @intent
    def go_to_sibling(self, by: int) -> None:
        self._move(partial(instances.sibling, by=by))

    @intent
    def seek(self, position: int, branch: int | None = None) -> None:
        """A negative position stands for the end, before any folded hooks there."""
        if branch is not None:
            self._choose(branch)
        if self.line:
            self.position = min(position, len(self.line) - 1) if position >= 0 else self.last_significant
            self.following = self.at_head and self.position >= self.last_significant

    @intent
    def go_to_start(self) -> None:
        self.seek(int(self.folds and bool(self.line) and self._totals.is_idle(self.line, 0)))

    @intent
    def switch_branch(self, by: int) -> None:
        """From the end of one branch to the end of the next, since that is where outcomes differ."""
        self.seek(-1 if self.position >= self.last_significant else self.position, self.branch + by)

    @intent
    def go_to(self, checkpoint_id: str) -> None:
        """Stays on the shown branch if that holds the checkpoint."""
        if self.history and self._position_of(checkpoint_id) is None:
            self._choose(self.history.timeline.branch_of(checkpoint_id))
        if (position := self._position_of(checkpoint_id)) is not None:
            self.seek(position)

    @intent
    def follow(self) -> None:
        """Go to the end of the newest branch, and stay at its end."""
        self.following = True
        if self.history and (head := self.history.timeline.head):
            self._choose(self.history.timeline.branch_of(head.entry.id))
        within = instances.newest_within(self.line, self.stepped) if self.stepped else None
        self.position = self.last_significant if within is None else within

    @intent
    def compare_with(self, checkpoint_id: str | None) -> None:
        self.compared_id = checkpoint_id

    @property
    def thread_id(self) -> str | None:
        return self.history.thread_id if self.history else None

    @property
    def checkpoint_id(self) -> str | None:
        return self.outline.entry.id if self.outline else None

    @property
    def outline(self) -> StepOutline | None:
        return self.line[self.position] if self.line else None

    @property
    def leaf(self) -> StepOutline | None:
        """The shown branch's last checkpoint in the root graph."""
        return next((outline for outline in reversed(self.line) if not outline.entry.ns), None)

    @property
    def at_head(self) -> bool:
        return self.history is None or self.leaf is self.history.timeline.head

    @property
    def last_significant(self) -> int:
        """The line's last position or, in a finished run, the last one whose step did something."""
        position = max(len(self.line) - 1, 0)
        if self.folds and self.line and not (self.line[-1].flow.pending or self.line[-1].entry.ns):
            while position and not self.line[position - 1].entry.ns and self._totals.is_idle(self.line, position):
                position -= 1
        return position

    def show(self, history: History | None) -> None:
        self.history, self.branch, self.line, self.compared_id, self.stepped = history, 0, (), None, None
        if history:
            self._totals.catch_up(history)
        self.follow()

    def refresh(self) -> None:
        if self.history is None:
            return
        changed = self.history.refresh()
        self._totals.catch_up(self.history)
        if changed and self.following:
            self.follow()
        elif changed and self.line:
            # A new branch may have taken the shown one's index.
            shown = self.line[self.position].entry.id
            self._choose(self.history.timeline.branch_of(self.line[-1].entry.id))
            self.position = self._position_of(shown) or 0

    def _move(self, target: Callable[[Line, int], int | None]) -> None:
        if self.line and (position := target(self.line, self.position)) is not None:
            self.seek(position)

    def _neighbour(self, by: int, line: Line, position: int) -> int | None:
        """Passes over folded steps, but not over the last of a run that has yet to finish."""
        target = instances.neighbour(line, position, by)
        while self.folds and target is not None and target < len(line) - 1 and self._totals.is_idle(line, target):
            target = instances.neighbour(line, target, by)
        return None if target is not None and by > 0 and target > self.last_significant else target

    def _turn_start(self, by: int, line: Line, position: int) -> int | None:
        for index in range(position + by, len(line) if by > 0 else -1, by):
            if line[index].entry.kind == "input" and not line[index].entry.ns:
                start = index + (self.folds and self._totals.is_idle(line, index))
                if start != position:
                    return start
        return None

    def _choose(self, branch: int | None) -> None:
        if self.history and branch is not None and 0 <= branch < len(self.history.timeline.branches):
            self.branch, self.line = branch, self.history.timeline.line(branch)

    def _position_of(self, checkpoint_id: str) -> int | None:
        return next((index for index, each in enumerate(self.line) if each.entry.id == checkpoint_id), None)
