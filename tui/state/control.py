"""Turns what the user asks of the shown thread into requests to the service, and moves the cursor to match."""

from collections.abc import Mapping
from typing import Any

from backedge.errors import BackedgeError
from backedge.model import Entry
from backedge.model.conventions import task_id_in
from backedge.model.protocol import Ability, Breakpoint, Program
from backedge.model.runs import RunState
from backedge.service.branching import ForkPlan
from backedge.service.control import Move
from backedge.service.session import Session
from backedge.tui.state.cursor import Cursor
from backedge.tui.state.mailbox import Mailbox, intent


class ScreenControl:
    """The session's control as keys use it: on the thread and the step that are under the cursor."""

    def __init__(self, mailbox: Mailbox, session: Session, cursor: Cursor) -> None:
        self.mailbox = mailbox
        self.marked: frozenset[str] = frozenset()
        """The ids of the calls that the next fork makes again."""
        self._session, self._control, self._cursor = session, session.control, cursor

    @property
    def live(self) -> RunState | None:
        """The run that moves or is held on the shown thread."""
        thread_id = self._cursor.thread_id
        return None if thread_id is None else self._control.live_run(thread_id)

    @intent
    def open_thread(self, thread_id: str, *, may_be_new: bool = False) -> None:
        """Shows a thread, and stops the host's run on the one that is left."""
        if self.live and self.live.thread_id == thread_id:
            return self._cursor.follow()
        history = self._session.threads.open(thread_id, may_be_new=may_be_new)
        if Ability.RUN in self._session.state.abilities:
            self.stop()
        return self._cursor.show(history)

    @intent
    def begin(self, input: Any, *, stepping: bool = False, same_thread: bool = False) -> None:
        """Starts a run on a new thread, or as the next turn of the shown one."""
        shown = self._cursor.history if same_thread else None
        history = shown or self._session.threads.create()
        self._control.begin(history.thread_id, input, stepping=stepping)
        self._cursor.follow() if shown else self._cursor.show(history)

    @intent
    def go_on(self, move: Move) -> None:
        """Steps or continues the shown run, or after a failure retries it."""
        cursor = self._cursor
        if cursor.thread_id is None:
            raise BackedgeError("There is no run yet.")
        near = cursor.checkpoint_id
        if self.live:
            cursor.stepped = None if move == "on" else self._shown_hold()
        elif not cursor.at_head:
            raise BackedgeError("LangGraph resumes only a thread's newest branch. Fork this one to go on from it.")
        self._control.go_on(cursor.thread_id, move, near=near)
        cursor.follow()

    @intent
    def pause(self) -> None:
        if self.live:
            self._control.pause(self.live.thread_id)

    @intent
    def stop(self) -> None:
        self._control.stop(self._cursor.thread_id)

    @intent
    def answer(self, head_id: str, answers: Mapping[str, Any]) -> None:
        """Answers the interrupts that the user saw at the root checkpoint `head_id`."""
        if self._cursor.thread_id is not None:
            self._control.answer(self._cursor.thread_id, head_id, answers)
            self._cursor.follow()

    @intent
    def fork(self, plan: ForkPlan, *, stepping: bool = False) -> None:
        self._control.fork(plan, stepping=stepping)
        self._cursor.following = True  # The branch does not exist yet, so the cursor moves once it is stored.
        self.marked = frozenset()

    @intent
    def toggle_mark(self, call_id: str) -> None:
        self.marked ^= {call_id}

    @intent
    def reload(self, program: Program | None = None) -> None:
        self._control.reload(program)

    @intent
    def set_delay(self, seconds: float, is_chosen: bool = True) -> None:
        """Sets the pace of playing, and of the host's runs."""
        self._control.set_delay(seconds, is_chosen=is_chosen)

    @intent
    def set_streaming(self, stream_tokens: bool) -> None:
        self._control.stream_tokens = stream_tokens

    @intent
    def toggle_breakpoint(self, breakpoint: Breakpoint) -> None:
        self._control.toggle_breakpoint(breakpoint)

    def release_cursor(self) -> None:
        """Lets the cursor leave the stepped instance once the run has ended, or is held only elsewhere."""
        live, stepped = self.live, self._cursor.stepped
        if stepped is None or (live and (not live.holds or self._shown_hold())):
            return
        if live is None or task_id_in(stepped.ns) not in live.tasks:
            self._cursor.stepped = None
            if self._cursor.following:
                self._cursor.follow()

    def _shown_hold(self) -> Entry | None:
        """Returns the checkpoint at which the shown instance is held, if it is."""
        return self._control.hold_near(self.live.thread_id, self._cursor.checkpoint_id) if self.live else None
