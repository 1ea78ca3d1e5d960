"""Paces the playing of stored steps, and moves the cursor along with it."""

import math
import time
from collections.abc import Iterator

from backedge.errors import BackedgeError
from backedge.history.timeline import Line
from backedge.service.playback import PlayedStep, play
from backedge.service.session import Session
from backedge.tui.state.cursor import Cursor
from backedge.tui.state.mailbox import Mailbox, intent
from backedge.tui.state.totals import Totals


class Player:
    """Takes one frame of the service's playback at a time, until it stops or the user takes over."""

    def __init__(self, mailbox: Mailbox, session: Session, cursor: Cursor, totals: Totals) -> None:
        self.mailbox = mailbox
        self._session, self._cursor, self._totals = session, cursor, totals
        self._frames: Iterator[PlayedStep] = iter(())
        self._line: Line = ()
        """The branch that the frames are of."""
        self.direction = 0
        self.stopped_by = ""
        """The breakpoints and findings at which it stopped."""
        self._at: str | None = None
        """The checkpoint that it last moved to. If the cursor is elsewhere, the user has taken over."""
        self._moved_at = -math.inf

    @intent
    def play(self, direction: int) -> None:
        """Plays forwards (1) or backwards (-1), or pauses (0). From the last step, forwards begins again."""
        self.direction, self.stopped_by, self._moved_at, self._line = direction, "", -math.inf, ()
        if direction > 0 and self._cursor.position >= self._cursor.last_significant:
            self._cursor.seek(0)
            self._moved_at = time.monotonic()
        self._at = self._cursor.checkpoint_id

    @intent
    def toggle(self, direction: int) -> None:
        self.play(0 if self.direction else direction)

    def seconds_to_wait(self, delay: float) -> float:
        return max(self._moved_at + delay - time.monotonic(), 0) if self.direction else math.inf

    def advance(self, delay: float) -> bool:
        """Moves one step if it is time, and says whether anything changed."""
        cursor = self._cursor
        if self._at != cursor.checkpoint_id:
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
        frame = self._next_frame()
        cursor.seek(
            min(frame.position, cursor.last_significant) if frame.is_last and not frame.stopped_by else frame.position
        )
        self._at, self.stopped_by = cursor.checkpoint_id, "; ".join(frame.stopped_by)
        if not (cursor.folds and self._totals.is_idle(cursor.line, frame.position)):
            self._moved_at = time.monotonic()
        if frame.is_last:
            self.direction = 0
        return True

    def _next_frame(self) -> PlayedStep:
        """Plays on from the cursor, and starts over from there if the branch has changed meanwhile."""
        cursor = self._cursor
        if cursor.line is not self._line:
            assert cursor.history
            self._line = cursor.line
            self._frames = play(
                self._session,
                cursor.history.thread_id,
                cursor.line[cursor.position].entry.id,
                1 if self.direction > 0 else -1,
                leaf_id=cursor.line[-1].entry.id,
                findings=self._totals.findings,
            )
        try:
            return next(self._frames)
        except BackedgeError:
            self._line = ()  # A lock passes, and a server comes back, so the next try plays on.
            raise
