"""Turns what the user asks of the shown thread into requests to the debugger."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from backedge.debugger.debugger import Debugger
from backedge.errors import BackedgeError
from backedge.history.continuation import continuation
from backedge.history.thread import History
from backedge.model import Entry
from backedge.model.conventions import task_id_in
from backedge.model.protocol import ANY_DEPTH, Ability, Breakpoint, Fork, Program, Resume, Start, Stride
from backedge.model.runs import RunState
from backedge.model.thread import new_thread_id
from backedge.replays.tape import Tape
from backedge.sources.base import Source
from backedge.tui.state.cursor import Cursor
from backedge.tui.state.mailbox import Mailbox, intent

_RUN_ON = -1


class Control:
    def __init__(self, mailbox: Mailbox, source: Source, debugger: Debugger, cursor: Cursor) -> None:
        self.mailbox = mailbox
        self.delay = 0.0
        self.stream_tokens = bool(debugger.code.program and debugger.code.program.stream)
        self.marked: frozenset[str] = frozenset()
        """The ids of the calls that the next fork makes again."""
        self._source, self._debugger, self._cursor = source, debugger, cursor
        self._depth = _RUN_ON

    @property
    def live(self) -> RunState | None:
        """The run that moves or is held on the shown thread."""
        history = self._cursor.history
        return self._debugger.live_run(history.thread_id) if history else None

    @intent
    def open_thread(self, thread_id: str, *, may_be_new: bool = False) -> None:
        """Stops the host's run on the thread that is left. That thread stays resumable."""
        if self.live and self.live.thread_id == thread_id:
            return self._cursor.follow()
        history = History.open(self._source, thread_id, may_be_new=may_be_new)
        if Ability.RUN in self._debugger.abilities:
            self.stop()
        return self._cursor.show(history)

    @intent
    def begin(self, input: Any, *, stepping: bool = False, same_thread: bool = False) -> None:
        """Starts a run on a new thread, or as the next turn of the shown one."""
        history = self._cursor.history if same_thread else None
        self._run(history or History(self._source, new_thread_id()), Start(input), 0 if stepping else _RUN_ON)

    @intent
    def step(self) -> None:
        self._go_on(self._held_depth)

    @intent
    def step_into(self) -> None:
        self._go_on(ANY_DEPTH)

    @intent
    def step_out(self) -> None:
        self._go_on(max(self._held_depth - 1, 0))

    @intent
    def run_on(self) -> None:
        """Continues, or after a failure retries."""
        self._go_on(_RUN_ON)

    @intent
    def pause(self) -> None:
        if self.live:
            self._depth = self._debugger.pause(self.live.id).stride.depth

    @intent
    def stop(self) -> None:
        """Also calls off a run that waits for the code to load."""
        for run in filter(None, (self._debugger.pending, self.live)):
            self._debugger.stop(run.id)

    @intent
    def answer(self, head_id: str, answers: Mapping[str, Any]) -> None:
        """`head_id` is the root checkpoint at which the user saw the interrupts. The run goes on as it went before."""
        if self._cursor.history:
            self._run(self._cursor.history, Resume(head_id, answers), self._depth)

    @intent
    def fork(self, fork: Fork, tape: Tape | None = None, *, stepping: bool = False) -> None:
        if self._cursor.history:
            self._run(self._cursor.history, fork, len(fork.place.parents) if stepping else _RUN_ON, tape)
            self.marked = frozenset()

    @intent
    def toggle_mark(self, call_id: str) -> None:
        self.marked ^= {call_id}

    @intent
    def reload(self, program: Program | None = None) -> None:
        """Loads the code afresh, or another program. The thread, position and breakpoints stay."""
        self._debugger.reload(program)

    @intent
    def set_delay(self, seconds: float) -> None:
        """Sets the pace of playing, and of the host's runs. A watched program keeps its own."""
        self.delay = seconds
        if self.live and not self.live.origin:
            self._debugger.set_stride(self.live.id, replace(self.live.stride, delay=seconds))

    @intent
    def set_streaming(self, stream_tokens: bool) -> None:
        """Applies from the next run on."""
        self.stream_tokens = stream_tokens

    @intent
    def toggle_breakpoint(self, breakpoint: Breakpoint) -> None:
        present = self._debugger.breakpoints
        others = tuple(each for each in present if each != breakpoint)
        self._debugger.set_breakpoints(others if breakpoint in present else (*others, breakpoint))

    @intent
    def type(self, line: str | None) -> None:
        self._debugger.type(line)

    def release_cursor(self) -> None:
        """Lets the cursor leave the stepped instance once the run has ended, or is held only elsewhere."""
        live, stepped = self.live, self._cursor.stepped
        if stepped is None or (live and (not live.holds or self._shown_hold())):
            return
        if live is None or task_id_in(stepped.ns) not in live.tasks:
            self._cursor.stepped = None
            if self._cursor.following:
                self._cursor.follow()

    @property
    def _held_depth(self) -> int:
        if self.live:
            held = self._shown_hold()
            return len(held.namespace) if held else self.live.depth
        return len(self._cursor.line[-1].entry.namespace) if self._cursor.line else 0

    def _shown_hold(self) -> Entry | None:
        """Returns the checkpoint at which the shown instance is held, if it is."""
        history, shown = self._cursor.history, self._cursor.outline
        if not (self.live and history and shown):
            return None
        held = (history.timeline.outlines.get(hold.checkpoint_id) for hold in self.live.holds)
        return next((each.entry for each in held if each and each.entry.ns == shown.entry.ns), None)

    def _go_on(self, depth: int) -> None:
        history = self._cursor.history
        if live := self.live:
            self._depth = depth
            self._cursor.stepped = None if depth == _RUN_ON else self._shown_hold()
            self._cursor.follow()
            self._debugger.proceed(live.id, replace(live.stride, depth=depth))
        elif history is None:
            raise BackedgeError("There is no run yet.")
        elif not self._cursor.at_head:
            raise BackedgeError("LangGraph resumes only a thread's newest branch. Fork this one to go on from it.")
        else:
            self._run(history, continuation(history), depth)

    def _run(self, history: History, action: Start | Resume | Fork, depth: int, tape: Tape | None = None) -> None:
        self._debugger.run(history, action, Stride(depth, self.delay), stream_tokens=self.stream_tokens, tape=tape)
        self._depth = depth
        if history is not self._cursor.history:
            self._cursor.show(history)
        elif isinstance(action, Fork):
            self._cursor.following = True  # The branch does not exist yet, so the cursor moves once it is stored.
        else:
            self._cursor.follow()
