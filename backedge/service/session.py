"""A session: the only owner of a debugger, and the only place where its events are taken."""

from collections.abc import Callable
from dataclasses import dataclass

from backedge.debugger.debugger import Debugger
from backedge.debugger.planning import wrong_graph
from backedge.debugger.tapes import Answerer
from backedge.errors import BackedgeError
from backedge.model import Failure, GraphInfo
from backedge.model.copies import Copy
from backedge.model.loading import Loading
from backedge.model.notice import Notice
from backedge.model.protocol import Ability, Breakpoint, Driver, Event, Output, Program, TerminalWanted, Token
from backedge.model.runs import RunState
from backedge.model.verdicts import Blocked
from backedge.model.wording import UNKEPT_ERROR
from backedge.project.showcase import Showcase
from backedge.service.branching import ForkPlan, line_through, plan_fork
from backedge.service.control import Control
from backedge.service.open_threads import OpenThreads
from backedge.sources.base import Source

News = Event | Notice | Copy
"""Anything that a session reports."""


@dataclass(frozen=True)
class SessionState:
    """What is true of a session at one moment, apart from its threads and runs."""

    abilities: frozenset[Ability]
    program: Program | None
    """The program that is loaded now, which a reload may have changed."""
    graph: GraphInfo | None
    loading: Loading
    breakpoints: tuple[Breakpoint, ...]
    processes: int
    """How many processes of a watched command have imported LangGraph."""
    exit_status: int | None
    """The status of a watched command that has ended."""
    blocked: tuple[Blocked, ...]
    """What the probe has stopped during a replay."""


class Session:
    """A source of threads and, where there is code to run, the driver that runs it.

    Requests take ids, and return plain data or raise `BackedgeError`. A session has no thread of its own: runs are
    seen to move only while its client polls or waits. Only that client's thread may call it, except to close it.
    """

    def __init__(
        self,
        source: Source,
        driver: Driver | None = None,
        program: Program | None = None,
        showcase: Showcase | None = None,
        command: tuple[str, ...] = (),
        answerer: Answerer | None = None,
        thread_id: str | None = None,
    ) -> None:
        """A driver loads a `program` or watches a `command`, whose calls an `answerer` may answer from a recording."""
        self.source, self.driver, self.program, self.showcase, self.command = source, driver, program, showcase, command
        self.thread_id = thread_id
        """The thread that the user named for the session to start on. It may be new."""
        self._debugger = Debugger(driver, program, answerer)
        self._hear: Callable[[News], None] = lambda _: None
        self.threads = OpenThreads(source, self._debugger.copies)
        self.control = Control(self._debugger, self.threads)

    @property
    def state(self) -> SessionState:
        debugger, code = self._debugger, self._debugger.code
        return SessionState(
            abilities=debugger.abilities,
            program=code.program,
            graph=code.graph,
            loading=code.loading,
            breakpoints=debugger.breakpoints,
            processes=len(debugger.processes),
            exit_status=debugger.exit_status,
            blocked=tuple(debugger.blocked),
        )

    def start(
        self, *, hear: Callable[[News], None] = lambda _: None, wake: Callable[[Event], None] = lambda _: None
    ) -> None:
        """Starts the driver. `poll` gives its news to `hear`. Any thread calls `wake` when there is news to poll."""
        self._hear = hear
        self._debugger.start(wake)

    def load(
        self,
        on_output: Callable[[str], object],
        *,
        terminal: str | None = None,
        on_token: Callable[[Token], None] | None = None,
    ) -> GraphInfo:
        """Starts the driver for a client with no screen, and waits for the graph.

        `terminal` is the device that pdb may use. Models are asked to stream only if `on_token` is given.
        """

        def relay(news: News) -> None:
            match news:
                case Output(text):
                    on_output(text)
                case Notice(text) | Blocked(text):
                    on_output(f"backedge: {text}\n")
                case Token() if on_token:
                    on_token(news)
                case TerminalWanted(True):
                    self.control.grant_terminal(terminal)

        code = self._debugger.code
        self.control.stream_tokens = on_token is not None
        self.start(hear=relay)
        self.wait_until(lambda: code.loading.state != "loading")
        if code.graph is None:
            raise BackedgeError(code.loading.message)
        return code.graph

    def close(self) -> None:
        self._debugger.close()
        self.source.close()

    def poll(self, timeout: float | None = 0) -> list[News]:
        """Applies and returns all that has happened, waiting up to `timeout` seconds if nothing has."""
        news = self._debugger.poll(timeout)
        for each in news:
            self._hear(each)
        return news

    def wait_until(self, holds: Callable[[], object], *, every: float | None = None) -> None:
        """Polls until a condition holds. One that may come true with no news is checked `every` so many seconds."""
        while not holds():
            self.poll(every)

    def wait(self, run: RunState) -> RunState:
        """Waits until a run that a request has just moved is held again or has ended, and refreshes its thread."""

        def is_at_rest() -> bool:
            now = self.control.run(run.id)
            return now.is_over or (now.phase == "held" and not any(hold in run.holds for hold in now.holds))

        self.wait_until(is_at_rest)
        rested = self.control.run(run.id)
        self.threads.get(rested.thread_id).refresh()
        if rested.phase == "refused":
            raise BackedgeError(rested.refusal)
        return rested

    def plan_fork(self, thread_id: str, checkpoint_id: str | None = None, *, leaf_id: str | None = None) -> ForkPlan:
        """Plans a fork at a checkpoint, or at the thread's end. `control.fork` carries the plan out.

        The fork leaves the branch that ends at `leaf_id`, or by default the newest one that has the checkpoint.
        """
        history = self.threads.get(thread_id)
        wanted = history.find(checkpoint_id) if checkpoint_id else history.line[-1]
        return plan_fork(history, wanted, line_through(history, wanted.entry.id, leaf_id))

    def check_files(self) -> bool:
        """Says whether the user's source has just been found to differ from the loaded code."""
        return self._debugger.code.check_files()

    def is_another_graphs(self, thread_id: str) -> bool:
        """Says whether a thread was run by another graph than the loaded one, which therefore cannot go on with it."""
        code = self._debugger.code
        return wrong_graph(self.threads.get(thread_id), code.program, code.graph) is not None

    def failure(self, thread_id: str, leaf_id: str) -> Failure | None:
        """Returns what ended the failed branch whose last root checkpoint is `leaf_id`."""
        history, run = self.threads.get(thread_id), self._debugger.last_run(thread_id)
        stored = history.failure(leaf := history.find(leaf_id))
        if stored and stored.message == UNKEPT_ERROR and run and run.ending and leaf is history.timeline.head:
            return run.ending.failure or stored  # An encrypted thread's error is known only to the run that met it.
        return stored

    def as_copy(self, thread_id: str) -> Copy | None:
        """Returns what a thread is a copy of, if this session made it for a fork."""
        return self._debugger.copies.get(thread_id)
