"""Plays a thread's stored steps, forwards or backwards. It runs none of the program's code."""

import math
import time

from backedge.debugger.debugger import Debugger
from backedge.history.stops import breakpoints_met
from backedge.history.tally import Tally
from backedge.tui.state.cursor import Cursor
from backedge.tui.state.mailbox import Mailbox, intent
from backedge.tui.state.totals import Totals


class Player:
    def __init__(self, mailbox: Mailbox, cursor: Cursor, totals: Totals, debugger: Debugger) -> None:
        self.mailbox = mailbox
        self._cursor, self._totals, self._debugger = cursor, totals, debugger
        self._tally = Tally()
        self.direction = 0
        self.stopped_by = ""
        """The breakpoints and findings at which it stopped."""
        self._at: str | None = None
        """The checkpoint that it last moved to. If the cursor is elsewhere, the user has taken over."""
        self._moved_at = -math.inf

    @intent
    def play(self, direction: int) -> None:
        """Plays forwards (1) or backwards (-1), or pauses (0). From the last step, forwards begins again."""
        self.direction, self.stopped_by, self._moved_at = direction, "", -math.inf
        if direction > 0 and self._cursor.position >= self._cursor.last_significant:
            self._cursor.seek(0)
            self._moved_at = time.monotonic()
        self._at = self._shown_id

    @intent
    def toggle(self, direction: int) -> None:
        self.play(0 if self.direction else direction)

    def seconds_to_wait(self, delay: float) -> float:
        return max(self._moved_at + delay - time.monotonic(), 0) if self.direction else math.inf

    def advance(self, delay: float) -> bool:
        """Moves one step if it is time, and says whether anything changed."""
        cursor = self._cursor
        if self._at != self._shown_id:
            self.direction, self.stopped_by = 0, ""
        if self.seconds_to_wait(delay):
            return False
        position = cursor.position + self.direction
        if not 0 <= position < len(cursor.line):
            self.direction = 0
            return True
        if self._totals.backlog and not self._totals.has_read(cursor.line[position].entry.id):
            self._totals.read_one()  # Its findings are not known yet.
            return False
        cursor.seek(position)
        self._at = self._shown_id
        if not (cursor.folds and self._totals.is_idle(cursor.line[position])):
            self._moved_at = time.monotonic()
        codes = [each.code for each in self._totals.findings(cursor.line) if each.checkpoint_id == self._at]
        self.stopped_by = "; ".join([*self._breakpoints_met(), *(f"finding {code}" for code in codes)])
        if self.stopped_by or position in (0, len(cursor.line) - 1):
            self.direction = 0
        return True

    def _breakpoints_met(self) -> list[str]:
        cursor, history, breakpoints = self._cursor, self._cursor.history, self._debugger.breakpoints
        if not (breakpoints and history and cursor.outline):
            return []
        shown_id = cursor.outline.entry.id
        self._tally.move(cursor.line, cursor.position, history.topology_at(shown_id))
        last = history.launch.graph if history.launch else self._debugger.code.graph
        graph = history.other_graph_at(shown_id) or last
        return breakpoints_met(breakpoints, history.step(cursor.outline), self._tally.visits, graph)

    @property
    def _shown_id(self) -> str | None:
        return self._cursor.outline.entry.id if self._cursor.outline else None
