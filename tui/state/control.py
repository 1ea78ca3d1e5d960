"""Starts, steps, answers, forks and stops runs."""

from collections.abc import Callable, Mapping
from typing import Any

from backedge.debugger.planning import continuation, new_thread_id, visits_before, wrong_graph
from backedge.errors import BackedgeError
from backedge.history.thread import History
from backedge.model.protocol import (
    ANY_DEPTH,
    Ability,
    Breakpoint,
    Command,
    Driver,
    Ended,
    Event,
    Fork,
    Loaded,
    LoadFailed,
    Proceed,
    Program,
    Refused,
    Reload,
    Resume,
    Run,
    SetBreakpoints,
    Start,
    Stop,
    Stride,
)
from backedge.sources.base import Source
from backedge.tui.state.code import Code
from backedge.tui.state.cursor import Cursor
from backedge.tui.state.live import LiveRun
from backedge.tui.state.mailbox import Job, Mailbox, intent
from backedge.tui.state.view import Notice

_RUN_ON = -1


class Control:
    def __init__(
        self,
        mailbox: Mailbox,
        source: Source,
        driver: Driver | None,
        cursor: Cursor,
        code: Code,
        notify: Callable[[Notice], None],
    ) -> None:
        self.mailbox = mailbox
        self.live: LiveRun | None = None
        self.delay = 0.0
        self.breakpoints: tuple[Breakpoint, ...] = ()
        self._source, self._driver, self._cursor, self._code, self._notify = source, driver, cursor, code, notify
        self._depth = _RUN_ON
        self._after_run: Job | None = None
        self._after_load: Job | None = None

    @property
    def abilities(self) -> frozenset[Ability]:
        return self._driver.abilities if self._driver else frozenset()

    @intent
    def open_thread(self, thread_id: str, *, may_be_new: bool = False) -> None:
        """Stops a live run on another thread; that one stays resumable."""
        if self.live and self.live.thread_id == thread_id:
            return self._cursor.follow()
        history = History.open(self._source, thread_id, may_be_new=may_be_new)
        return self._when_idle(lambda: self._cursor.show(history))

    @intent
    def begin(self, input: Any, *, stepping: bool = False, same_thread: bool = False) -> None:
        """Start a run on a new thread, or as the next turn of the shown one."""

        def start() -> None:
            if not same_thread or self._cursor.history is None:
                self._cursor.show(History(self._source, new_thread_id()))
            self._run(Start(input), 0 if stepping else _RUN_ON)

        self._when_idle(start)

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
        """Continue; after a failure, retry."""
        self._go_on(_RUN_ON)

    @intent
    def pause(self) -> None:
        if self.live:
            self._depth = ANY_DEPTH
            self._send(Proceed(self._stride, release=False))

    @intent
    def stop(self) -> None:
        """Also calls off a run that waits for the code to load."""
        self._after_load = None
        if self.live:
            self._send(Stop())

    @intent
    def answer(self, head_id: str, answers: Mapping[str, Any]) -> None:
        """`head_id` is the root checkpoint at which the user saw the interrupts. The run goes on as it went before."""
        if self.live:
            raise BackedgeError("The thread is already running.")
        self._run(Resume(head_id, answers), self._depth)

    @intent
    def fork(self, fork: Fork, *, stepping: bool = False) -> None:
        """Loads changed source first, so that the fork runs the code that the user sees."""
        depth = len(fork.place.parents) if stepping else _RUN_ON
        history = self._cursor.history

        def start() -> None:
            if self._cursor.history is history:
                self._run(fork, depth)

        # In this order, source that does not load leaves a live run alone.
        self._when_loaded(lambda: self._when_idle(start))

    @intent
    def reload(self, program: Program | None = None) -> None:
        """Load the code afresh, or another program. The thread, position and breakpoints stay."""
        program = program or self._code.program
        if program is not None:
            self._send(Reload(program))
            self._code.begin_loading(program)

    @intent
    def set_delay(self, seconds: float) -> None:
        self.delay = seconds
        if self.live:
            self._send(Proceed(self._stride, release=False))

    @intent
    def toggle_breakpoint(self, breakpoint: Breakpoint) -> None:
        others = tuple(each for each in self.breakpoints if each != breakpoint)
        self.breakpoints = others if breakpoint in self.breakpoints else (*others, breakpoint)
        self._send(SetBreakpoints(self.breakpoints))

    def hear(self, event: Event) -> None:
        if self.live:
            self.live.hear(event)
        if isinstance(event, Refused):
            self._notify(Notice(event.message, "error"))
            self._cursor.seek(self._cursor.position)  # There is no new branch to follow.
        elif isinstance(event, Ended) and not event.noted and event.ending.failure:
            self._notify(Notice(event.ending.failure.message, "error"))
        job = None
        if isinstance(event, Ended | Refused):
            self.live, job, self._after_run = None, self._after_run, None
        elif isinstance(event, Loaded):
            job, self._after_load = self._after_load, None
        elif isinstance(event, LoadFailed) and self._after_load:
            self._after_load = None
            self._notify(Notice("Nothing was run or stored.", "warning"))
        if job:
            self._cursor.refresh()
            job()

    @property
    def _stride(self) -> Stride:
        return Stride(self._depth, self.delay)

    @property
    def _held_depth(self) -> int:
        if self.live:
            return self.live.depth
        return len(self._cursor.line[-1].entry.namespace) if self._cursor.line else 0

    def _go_on(self, depth: int) -> None:
        history = self._cursor.history
        if self.live:
            self._depth = depth
            self._cursor.follow()
            self._send(Proceed(self._stride))
        elif history is None:
            raise BackedgeError("There is no run yet. Press n to start one.")
        elif not self._cursor.at_head:
            raise BackedgeError("LangGraph resumes only a thread's newest branch. Press f to fork this one.")
        else:
            self._run(continuation(history), depth)

    def _run(self, action: Start | Resume | Fork, depth: int) -> None:
        history = self._cursor.history
        if history is None:
            return
        if self._code.loading.state == "loading" and self._code.graph is not None:
            # Sent now, it would run on the code that is being replaced, and be stopped when the new code is ready.
            self._after_load = lambda: self._run(action, depth) if self._cursor.history is history else None
            return
        if problem := wrong_graph(history, self._code.program, self._code.graph):
            raise BackedgeError(problem)
        self._depth = depth
        self._send(Run(history.thread_id, action, self._stride, visits_before(history, action)))
        self.live = LiveRun(history.thread_id)
        # A fork's branch does not exist yet, so the cursor moves only when something is stored.
        self._cursor.following = True
        if not isinstance(action, Fork):
            self._cursor.follow()

    def _when_idle(self, job: Job) -> None:
        if self.live is None:
            return job()
        self._after_run = job
        return self._send(Stop())

    def _when_loaded(self, job: Job) -> None:
        self._code.check_files()
        if self._code.loading.stale and self._code.loading.state != "loading":
            self.reload()
        if self._code.loading.state != "loading":
            return job()
        self._after_load = job
        return None

    def _send(self, command: Command) -> None:
        if self._driver is None:
            raise BackedgeError(
                "This source is read-only. `backedge run TARGET --db DB` joins it with the graph's code."
            )
        self._driver.send(command)
