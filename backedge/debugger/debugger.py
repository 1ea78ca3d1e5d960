"""Owns the runs of one session, and answers requests about them."""

import itertools
import queue
import uuid
from collections import deque
from collections.abc import Callable, Collection, Iterator, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, replace

from backedge.debugger.code import Code
from backedge.debugger.copies import Copies, is_anothers
from backedge.debugger.planning import visits_before, wrong_graph
from backedge.debugger.tapes import Answerer, Tapes
from backedge.errors import BackedgeError
from backedge.findings.config import project_ignores
from backedge.history.thread import History
from backedge.model.copies import Copy
from backedge.model.loading import Loading
from backedge.model.notice import Notice
from backedge.model.protocol import (
    ANY_DEPTH,
    Ability,
    Action,
    Began,
    Breakpoint,
    CheckedIn,
    Command,
    CopyThread,
    DigestTools,
    Driver,
    Ended,
    Event,
    Exited,
    Fork,
    Freeze,
    GrantTerminal,
    ListStacks,
    ListStore,
    LoadFailed,
    PreviewEdit,
    Proceed,
    Program,
    Refused,
    Reload,
    Reply,
    Resize,
    Resume,
    Run,
    RunMessage,
    SetBreakpoints,
    Stop,
    Stride,
    TryCall,
    Type,
)
from backedge.model.runs import Origin, RunState
from backedge.model.verdicts import Asked, Blocked, MadeIds, Trial, Verdict
from backedge.model.wording import NOT_RUN
from backedge.project.error_log import message_of
from backedge.replays.tape import Tape

_RUN_ON = Stride()
_KEPT_RUNS = 1_000
"""How many ended runs are remembered. A server may make millions, and the store has them all."""


@dataclass(frozen=True)
class _Request:
    """A run that waits to be sent to the driver."""

    command: Run
    history: History
    tape: Tape | None
    needs_copy: bool = False
    ticket: int | None = None
    """The ticket of the request for a copy, once that is sent."""


class Debugger:
    """The runs of one driver, as state machines that its events move.

    A request returns the new state or raises `BackedgeError`, and only `poll` waits for the driver.
    The debugger has no thread of its own, and belongs to the one that polls it.
    """

    def __init__(
        self, driver: Driver | None = None, program: Program | None = None, answerer: Answerer | None = None
    ) -> None:
        self.code = Code(program)
        self.breakpoints: tuple[Breakpoint, ...] = ()
        self.processes: dict[int, str] = {}
        """By pid, the version of LangGraph in each process of a watched command."""
        self.exit_status: int | None = None
        """Set once a watched command has ended."""
        self.blocked: list[Blocked] = []
        self.copies = Copies()
        self._driver, self._tapes = driver, Tapes(answerer)
        self._events: queue.SimpleQueue[Event] = queue.SimpleQueue()
        self._runs: dict[str, RunState] = {}
        self._newest: dict[str, str] = {}
        """By thread, the id of the last run that began on it."""
        self._over: deque[str] = deque()
        self._hosted_id = ""
        """The last run that was sent to the driver. A host runs one at a time."""
        self._request: _Request | None = None
        self._tickets = itertools.count()
        self._replies: dict[int, Future[Reply]] = {}
        self._after_loading: list[Command] = []

    @property
    def abilities(self) -> frozenset[Ability]:
        return self._driver.abilities if self._driver else frozenset()

    @property
    def runs(self) -> Mapping[str, RunState]:
        """The runs by id, oldest first."""
        return self._runs

    @property
    def newest_runs(self) -> Iterator[RunState]:
        """The last run of each thread, newest first."""
        return (self._runs[run_id] for run_id in reversed(self._newest.values()))

    @property
    def pending(self) -> RunState | None:
        return self._runs[self._request.command.run_id] if self._request else None

    def last_run(self, thread_id: str) -> RunState | None:
        return self._runs.get(self._newest.get(thread_id, ""))

    def live_run(self, thread_id: str) -> RunState | None:
        run = self.last_run(thread_id)
        return run if run and run.is_live else None

    def start(self, wake: Callable[[Event], None] = lambda _: None) -> None:
        """`wake` is called, from any thread, after each event that `poll` will return."""

        def listen(event: Event) -> None:
            if isinstance(event, Asked | Began):
                self._answer(event)
            elif isinstance(event, MadeIds):
                self._tapes.note_made(event.ids)
            if isinstance(event, Asked | MadeIds):
                return
            self._events.put(event)
            wake(event)

        if self._driver:
            self._driver.start(listen)

    def close(self) -> None:
        """Any thread may call this."""
        if self._driver:
            self._driver.close()
        for reply in list(self._replies.values()):
            reply.cancel()
        self.copies.close()

    def poll(self, timeout: float | None = 0) -> list[Event | Notice | Copy]:
        """Applies and returns all that has happened, waiting up to `timeout` seconds if nothing has."""
        try:
            events = [self._events.get(timeout=timeout)]
        except queue.Empty:
            return []
        events += [self._events.get() for _ in range(self._events.qsize())]
        return [result for event in events for result in self._apply(event)]

    def run(
        self,
        history: History,
        action: Action,
        stride: Stride = _RUN_ON,
        *,
        stream_tokens: bool = False,
        tape: Tape | None = None,
        most_steps: int | None = None,
    ) -> RunState:
        """Begins a run, in place of any that the host has. A fork first loads source that has changed.

        Its calls are answered from `tape`, and so are those of the runs that resume it. A fork of another
        program's thread goes to a copy: `poll` then returns a `Copy`, and the run's thread changes to that.
        """
        if Ability.RUN not in self.abilities:
            raise BackedgeError(self._why_no_host())
        if isinstance(action, Resume) and self.live_run(history.thread_id):
            raise BackedgeError("The thread is already running.")
        if isinstance(action, Fork):
            self.code.check_files()
            if self.code.loading.stale and self.code.loading.state != "loading":
                self.reload()
        may_write = self.code.program is not None and self.code.program.write
        needs_copy = isinstance(action, Fork) and not (action.in_place or may_write) and is_anothers(history)
        if self.pending:
            self.stop(self.pending.id)
        tape = tape or (self._tapes.get(history.thread_id) if isinstance(action, Resume) else None)
        run = RunState(uuid.uuid4().hex, history.thread_id, "queued", stride)
        asking = tape.policy.asking if tape else None
        command = Run(run.thread_id, action, stride, {}, stream_tokens, asking, most_steps, run_id=run.id)
        self._runs[run.id], self._request = run, _Request(command, history, tape, needs_copy)
        if refusal := self._dispatch():
            raise BackedgeError(refusal.message)
        return self._runs[run.id]

    def proceed(self, run_id: str, stride: Stride) -> RunState:
        """Releases a held run, which then goes as far as `stride` says."""
        return self._steer(run_id, stride, release=True)

    def set_stride(self, run_id: str, stride: Stride) -> RunState:
        """Changes how far and how fast a run goes, and leaves it held if it is."""
        return self._steer(run_id, stride, release=False)

    def pause(self, run_id: str) -> RunState:
        """Holds a run at its next checkpoint."""
        return self.set_stride(run_id, replace(self._unfinished(run_id).stride, depth=ANY_DEPTH))

    def stop(self, run_id: str) -> RunState:
        """Ends a run now, or calls off one that has not begun."""
        run = self._unfinished(run_id)
        if Ability.RUN not in self.abilities:
            raise BackedgeError(self._why_no_host())
        if run.is_pending:
            self._request = None
            return self._keep(run.after(Refused("It was called off.")))
        self._send(Stop(run_id=run_id))
        return self._keep(replace(run, phase="stopping"))

    def reload(self, program: Program | None = None) -> Loading:
        """Loads the code afresh, or another program. If that fails, the old code stays."""
        program = program or self.code.program
        if program is None:
            raise BackedgeError(self._why_no_host())
        self._send(Reload(program))
        self.code.begin_loading(program)
        return self.code.loading

    def set_breakpoints(
        self, breakpoints: tuple[Breakpoint, ...], ignore: Collection[str] = ()
    ) -> tuple[Breakpoint, ...]:
        """From the first call on, a run that is stuck is held too, unless `ignore` or the project silences that."""
        self.breakpoints = breakpoints
        if self._driver:
            self._driver.send(SetBreakpoints(breakpoints, ignore=(*project_ignores(), *ignore)))
        return breakpoints

    def preview_edit(self, thread_id: str, fork: Fork) -> Future[Reply]:
        """Asks what the reducers would make of a fork's edits, or why they are bad. Stores nothing."""
        return self._ask(lambda ticket: PreviewEdit(ticket, thread_id, fork, self._is_copy(thread_id)))

    def list_store(self) -> Future[Reply]:
        return self._ask(ListStore)

    def list_stacks(self, run_id: str) -> Future[Reply]:
        """Asks where a run's tasks stand."""
        if Ability.STACKS not in self.abilities:
            raise BackedgeError("This source cannot say where a node waits.")
        return self._ask(lambda ticket: ListStacks(ticket, run_id=run_id), needs_host=False)

    def digest_tools(self, names: tuple[str, ...]) -> Future[Reply]:
        """Asks for the bases of the tools that a fork would call. Source that has changed is loaded first."""
        self.code.check_files()
        if self.code.loading.stale and self.code.loading.state != "loading":
            if any(each.is_live for each in self._runs.values()):  # A reload would end it.
                names = ()
            else:
                self.reload()
        return self._ask(lambda ticket: DigestTools(ticket, names), waits_for_code=True)

    def try_call(self, trial: Trial, run_id: str = "") -> Future[Reply]:
        """Sends an edited model call, and stores nothing. In a watched program, a run names the process."""
        return self._ask(lambda ticket: TryCall(ticket, trial, run_id=run_id), needs_host=not run_id)

    def grant_terminal(self, device: str | None) -> None:
        self._send(GrantTerminal(device))

    def freeze(self, frozen: bool) -> None:
        """Stops or continues the driver's processes. Any thread may call this."""
        if self._driver:
            self._driver.send(Freeze(frozen))

    def type(self, keys: bytes) -> None:
        """Sends keys to a watched command's terminal."""
        if self.exit_status is not None:
            raise BackedgeError("The program has ended.")
        self._send(Type(keys))

    def resize_terminal(self, columns: int, rows: int) -> None:
        self._send(Resize(columns, rows))

    def _answer(self, event: Asked | Began) -> None:
        """Answers a call on the driver's thread, since the call may be blocking the thread that polls."""
        try:
            if isinstance(event, Began):
                self._tapes.pair(event.thread_id)
            elif verdict := self._tapes.decide(event):
                self._send(verdict)
        except Exception as error:
            message = message_of(error)
            self._events.put(Blocked(message, event.thread_id))
            if isinstance(event, Asked):
                self._send(Verdict(event.ticket, event.run_id, refusal=message))

    def _apply(self, event: Event) -> Iterator[Event | Notice | Copy]:
        match event:
            case Reply(ticket) if (request := self._request) and request.ticket == ticket:
                yield from self._move_to_copy(request, event)
            case Began(thread_id, graph, pid, program_thread_id, blocks_loop):
                origin = Origin(graph, pid, program_thread_id, blocks_loop)
                self._begin(RunState(event.run_id, thread_id, origin=origin))
            case RunMessage(run_id=run_id) if run := self._runs.get(run_id):
                self._keep(run.after(event))
                if isinstance(event, Ended):
                    self._forget_old_runs(run_id)
            case Reply(ticket) if reply := self._replies.pop(ticket, None):
                if reply.set_running_or_notify_cancel():
                    reply.set_result(event)
            case CheckedIn(pid, version):
                self.processes[pid] = version
            case Exited(status):
                self.exit_status = status
            case Blocked(thread_id=None, run_id=run_id) if run := self._runs.get(run_id):
                self.blocked.append(replace(event, thread_id=run.thread_id))
            case Blocked():
                self.blocked.append(event)
        notices = list(self.code.apply(event))
        self._send_waiting()
        if isinstance(event, Ended) and (ended := self._runs.get(event.run_id)):
            notices += self._tapes.notices(ended)
        yield event
        yield from notices
        if isinstance(event, LoadFailed) and (pending := self.pending) and pending.phase == "reloading":
            yield self._refuse(pending, NOT_RUN)
        elif refusal := self._dispatch():
            yield refusal

    def _move_to_copy(self, request: _Request, reply: Reply) -> Iterator[Refused | Notice | Copy]:
        run = self._runs[request.command.run_id]
        try:
            if reply.error:
                raise BackedgeError(reply.error)
            copy, history = self.copies.open(request.history, reply.copy_id)
        except BackedgeError as error:
            yield self._refuse(run, str(error))
            return
        self._keep(replace(run, thread_id=reply.copy_id))
        self._request = _Request(replace(request.command, thread_id=reply.copy_id), history, request.tape)
        yield copy
        yield Notice(str(copy), "warning")

    def _is_copy(self, thread_id: str) -> bool:
        return self.copies.get(thread_id) is not None

    def _dispatch(self) -> Refused | None:
        """Sends the pending run to the driver, or moves it to the state in which it must wait."""
        if (request := self._request) is None:
            return None
        run, is_fork = self._runs[request.command.run_id], isinstance(request.command.action, Fork)
        # The code comes first, so that source which does not load leaves the earlier run alone.
        if self.code.loading.state == "loading" and (is_fork or self.code.graph):
            self._keep(replace(run, phase="reloading"))
        elif problem := wrong_graph(request.history, self.code.program, self.code.graph):
            return self._refuse(run, problem)
        elif (earlier := self._runs.get(self._hosted_id)) and earlier.is_live:
            self._keep(replace(run, phase="queued"))
            if earlier.phase != "stopping":
                self.stop(earlier.id)
        elif request.needs_copy and isinstance(fork := request.command.action, Fork):
            self._keep(replace(run, phase="queued"))
            if request.ticket is None:
                self._request = replace(request, ticket=(ticket := next(self._tickets)))
                self._send(CopyThread(ticket, run.thread_id, fork))
        else:
            self._request, self._hosted_id = None, run.id
            self._begin(replace(run, phase="forking" if is_fork else "running"))
            visits = visits_before(request.history, request.command.action)
            self._tapes.put(run.thread_id, request.tape)
            self._send(replace(request.command, stride=run.stride, visits=visits, is_copy=self._is_copy(run.thread_id)))
        return None

    def _refuse(self, run: RunState, message: str) -> Refused:
        refusal, self._request = Refused(message, run_id=run.id), None
        self._keep(run.after(refusal))
        return refusal

    def _steer(self, run_id: str, stride: Stride, *, release: bool) -> RunState:
        run = replace(self._unfinished(run_id), stride=stride)
        if run.is_live:
            self._send(Proceed(stride, release, run_id=run_id))
        return self._keep(run)

    def _unfinished(self, run_id: str) -> RunState:
        run = self._runs.get(run_id)
        if run is None or run.is_over:
            raise BackedgeError("That run has ended." if run else f"There is no run {run_id!r}.")
        return run

    def _begin(self, run: RunState) -> None:
        self._newest.pop(run.thread_id, None)  # So that the thread goes to the end of the order.
        self._newest[run.thread_id] = self._keep(run).id

    def _forget_old_runs(self, ended_id: str) -> None:
        self._over.append(ended_id)
        old = self._runs.pop(self._over.popleft(), None) if len(self._over) > _KEPT_RUNS else None
        if old and self._newest.get(old.thread_id) == old.id:
            del self._newest[old.thread_id]

    def _keep(self, run: RunState) -> RunState:
        self._runs[run.id] = run
        return run

    def _ask(
        self, command: Callable[[int], Command], *, needs_host: bool = True, waits_for_code: bool = False
    ) -> Future[Reply]:
        ticket, reply = next(self._tickets), Future[Reply]()
        if self._driver and (Ability.RUN in self.abilities or not needs_host):
            self._replies[ticket] = reply
            is_early = waits_for_code and self.code.loading.state == "loading"
            (self._after_loading.append if is_early else self._driver.send)(command(ticket))
        else:
            reply.set_result(Reply(ticket, error="This needs the graph's code."))
        return reply

    def _send_waiting(self) -> None:
        while self._after_loading and self.code.loading.state != "loading":
            self._send(self._after_loading.pop(0))

    def _send(self, command: Command) -> None:
        if self._driver is None:
            raise BackedgeError(self._why_no_host())
        self._driver.send(command)

    def _why_no_host(self) -> str:
        if self._driver:
            return "The program starts, answers and ends its own runs. `backedge run TARGET` lets you do that."
        return "This source is read-only. `backedge run TARGET --db DB` joins it with the graph's code."
