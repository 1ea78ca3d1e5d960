"""A run as the user sees it. A server cannot hold a run, so each hold ends one of its runs, and going on starts one."""

import threading
from collections.abc import Iterable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace

from backedge.drivers.server import edits
from backedge.drivers.server.remote import RemoteRun, Retries, StreamReader
from backedge.errors import BackedgeError
from backedge.history.thread import History
from backedge.history.timeline import StepOutline
from backedge.model import Ending, Failure, GraphInfo
from backedge.model.breakpoints import Boundary, meets
from backedge.model.masks import refuse_mask
from backedge.model.protocol import (
    Action,
    Breakpoint,
    Ended,
    Fork,
    Held,
    Hold,
    Listener,
    Proceed,
    Program,
    Refused,
    Restore,
    Resume,
    Run,
    Start,
    Stored,
    Stride,
)
from backedge.model.thread import resume_problem
from backedge.model.wording import node_list
from backedge.sources.server.assistants import Described
from backedge.sources.server.connection import Json, RejectedError, UnreachableError
from backedge.sources.server.source import ServerSource, check_thread_id

_ROUTE_LOST = (
    "The edit is stored, and nothing runs after it. If {author} chose its route with a Command, that is why: a server "
    "cannot keep such a route. Edit the step before it."
)


@dataclass(frozen=True)
class Stops:
    """Steps and breakpoints as a server knows them: lists of nodes at which a run ends."""

    stride: Stride
    breakpoints: tuple[Breakpoint, ...]

    @property
    def problem(self) -> str | None:
        for each in self.breakpoints:
            if each.when not in ("before", "after") or len(each.subject) != 1 or each.condition or each.visit:
                return f"A server stops only before or after a node of the root graph. Remove the breakpoint `{each}`."
        return None

    @property
    def steps(self) -> bool:
        return self.stride.depth >= 0

    def fields(self, graph: GraphInfo) -> dict[str, Json]:
        """Returns a run's lists. They replace the graph's own, so those are repeated."""
        before, after = self._nodes("before"), self._nodes("after")
        return {
            "interrupt_before": "*" if self._everywhere else _joined(before, graph.interrupt_before),
            "interrupt_after": _joined(after, graph.interrupt_after),
        }

    def ends_run(self, ran: Sequence[str], upcoming: Sequence[str]) -> bool:
        return self._everywhere or bool(self.reason(ran, upcoming))

    def holds(self, ran: Sequence[str], upcoming: Sequence[str]) -> bool:
        return self.steps or bool(self.reason(ran, upcoming))

    def reason(self, ran: Sequence[str], upcoming: Sequence[str]) -> str:
        return "; ".join(f"breakpoint {each}" for each in self.breakpoints if meets(each, Boundary((), ran, upcoming)))

    @property
    def _everywhere(self) -> bool:
        return self.steps or self.stride.delay > 0

    def _nodes(self, when: str) -> list[str]:
        return [each.subject[0] for each in self.breakpoints if each.when == when]


def _joined(ours: list[str], own: Iterable[str]) -> list[str] | None:
    return sorted({*ours, *own}) if ours else None


class ServerRun:
    """`run` takes a thread of its own. The other methods are for any thread, and return at once."""

    def __init__(self, source: ServerSource, command: Run, breakpoints: tuple[Breakpoint, ...], emit: Listener) -> None:
        self._source, self._command, self._emit = source, command, emit
        self._history = History(source, command.thread_id)
        self._stops = Stops(command.stride, breakpoints)
        self._stopped = threading.Event()
        self._released = threading.Event()
        self._retries = Retries(self._stopped)
        self._remote: RemoteRun | None = None
        self._began = False

    def proceed(self, command: Proceed) -> None:
        self._stops = replace(self._stops, stride=command.stride)
        if command.release:
            self._released.set()

    def set_breakpoints(self, breakpoints: tuple[Breakpoint, ...]) -> None:
        self._stops = replace(self._stops, breakpoints=breakpoints)

    def stop(self) -> None:
        self.abandon()
        threading.Thread(target=self._cancel, name="backedge-cancel", daemon=True).start()

    def abandon(self) -> None:
        """Start nothing more. What runs on the server goes on."""
        self._stopped.set()
        self._released.set()

    def run(self, program: Program, chosen: Described | None) -> Ended | Refused:
        try:
            return self._run(program, chosen)
        except BackedgeError as error:
            if not self._began:
                return Refused(str(error))
            more = " The run may still be going on there." if isinstance(error, UnreachableError) else ""
            return Ended(Ending("stopped", Failure(f"{error}{more}")), noted=False)

    def _run(self, program: Program, chosen: Described | None) -> Ended:
        action = self._command.action
        assert not isinstance(action, Restore), "only a replay restores, and it has a host"
        assistant = self._check(chosen)
        if isinstance(action, Fork) and action.edits:
            if ended := self._edit(action):
                return ended
            action = self._hold()
        while not self._stopped.is_set():
            sent, start = self._stops, self._history.timeline.head
            fields = _fields(action) | _settings(program) | sent.fields(assistant.graph)
            status, cut_short = self._follow(assistant, fields, sent)
            if ending := self._ending(status, cut_short):
                return ending
            ran, upcoming = self._position()
            moved = start is None or start.entry.id != self._head.entry.id
            if not cut_short and not (moved and sent.ends_run(ran, upcoming)):
                return Ended(Ending("paused"))  # By a subgraph's own breakpoint.
            action = self._hold(f"{node_list(upcoming)} may have begun, and will start again" if cut_short else "")
        return Ended(Ending("stopped"), noted=False)

    def _check(self, chosen: Described | None) -> Described:
        """Raises where the run must not start. A thread goes on with the assistant that it has had."""
        thread_id, action = self._command.thread_id, self._command.action
        check_thread_id(thread_id)
        if isinstance(action, Start | Resume):
            refuse_mask(action.input if isinstance(action, Start) else dict(action.answers))
        if problem := self._stops.problem:
            raise BackedgeError(problem)
        self._history.refresh()
        self._check_thread(action)
        if isinstance(action, Start) and action.input is None:
            raise BackedgeError("A new run needs an input.")
        if not isinstance(action, Start):
            up_to = action.place.checkpoint_id if isinstance(action, Fork) else None
            chosen = self._source.owner(thread_id, up_to) or chosen
        if chosen is None:
            raise BackedgeError("Choose an assistant first.")
        return chosen

    def _check_thread(self, action: Action) -> None:
        head, thread_id = self._history.timeline.head, self._command.thread_id
        if isinstance(action, Resume):
            head_id, waiting = (head.entry.id, self._history.waiting(head)) if head else (None, ())
            if problem := resume_problem(thread_id, action.head_id, action.answers, head_id, waiting):
                raise BackedgeError(problem)
        if self._source.is_busy(thread_id):
            raise _busy()

    def _edit(self, fork: Fork) -> Ended | None:
        edits.preview(self._source, self._history, fork)
        had_next = self._history.step(self._history.find(fork.place.checkpoint_id)).next
        edits.store(self._source, self._retries, self._history, fork)
        self._began = True
        self._emit(Stored(self._head.entry.id))
        if self._position()[1]:
            return None
        doubt = Failure(_ROUTE_LOST.format(author=fork.authors[0])) if had_next else None
        return Ended(Ending("finished", doubt), noted=False)

    def _follow(self, assistant: Described, fields: dict[str, Json], sent: Stops) -> tuple[str | Failure, bool]:
        """Makes one run on the server. Returns its status or failure, and whether it was cancelled in order to hold."""
        modes = ["checkpoints", "tasks", *(["messages-tuple"] if self._command.stream_tokens else [])]
        connection, thread_id = self._source.connection, self._command.thread_id
        try:
            remote = RemoteRun.create(
                connection, self._retries, thread_id, assistant.assistant.id, stream_mode=modes, **fields
            )
        except RejectedError as error:
            raise (_busy() if error.status == 409 else error) from None
        self._remote, self._began, cancelled = remote, True, False
        if self._stopped.is_set():
            self._cancel()
        with closing(StreamReader(self._emit)) as reader:
            for part in remote.events():
                if not (upcoming := reader.handle(part)) or cancelled:
                    continue
                # A pause or a breakpoint that came after the run was created.
                if self._stops.holds(reader.ran, upcoming) and not sent.ends_run(reader.ran, upcoming):
                    self._retries.retry(remote.cancel)
                    cancelled = True
        self._remote = None
        self._refresh()
        if remote.status in ("error", "timeout"):
            return Failure(reader.error or f"The server ended the run with the status {remote.status}."), False
        return remote.status, cancelled and remote.status == "interrupted"

    def _refresh(self) -> None:
        self._retries.retry(self._history.refresh)
        head = self._history.timeline.head
        self._emit(Stored(head.entry.id if head else None))

    def _ending(self, status: str | Failure, cut_short: bool) -> Ended | None:
        """Returns how the run ended, or None if it may go on."""
        head = self._history.timeline.head
        if isinstance(status, Failure):
            stored = self._history.failure(head) if head else None
            return Ended(Ending("failed", stored or status), noted=stored is not None)
        if head is None or (status == "interrupted" and not cut_short):
            return Ended(Ending("stopped"), noted=False)
        match self._history.status(head):
            case "finished" | "paused" as over:
                return Ended(Ending(over))
        return None

    def _hold(self, remark: str = "") -> Resume:
        """Waits at the head, and says how to go on. Meanwhile the thread is free for anyone else to move."""
        resume = Resume(self._head.entry.id)
        self._wait(remark)
        if not self._stopped.is_set():
            self._retries.retry(self._history.refresh)
            self._check_thread(resume)
        return resume

    def _wait(self, remark: str) -> None:
        """Lingers and holds, as the stride and the breakpoints say. A remark is always shown."""
        ran, upcoming = self._position()
        if not self._stops.holds(ran, upcoming):
            self._stopped.wait(self._stops.stride.delay)
        reason = "; ".join(filter(None, (self._stops.reason(ran, upcoming), remark)))
        held = bool(remark) or self._stops.holds(ran, upcoming)
        while held or self._stops.problem:
            self._released.clear()
            if self._stopped.is_set():
                return
            self._emit(Held((Hold(self._head.entry.id, (), self._stops.problem or reason),)))
            self._released.wait()
            self._emit(Held(()))
            held = False

    def _position(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """The nodes that produced the head, and those that come next."""
        step = self._history.step(self._head)
        return step.nodes, step.next

    @property
    def _head(self) -> StepOutline:
        head = self._history.timeline.head
        assert head is not None
        return head

    def _cancel(self) -> None:
        with suppress(BackedgeError):  # The run's own thread meets the same failure, and reports it.
            if remote := self._remote:
                remote.cancel()


def _fields(action: Start | Resume | Fork) -> dict[str, Json]:
    if isinstance(action, Start):
        return {"input": action.input, "if_not_exists": "create"}
    if isinstance(action, Resume):
        # By thread id alone: naming the head's checkpoint would fork it.
        return {"command": {"resume": dict(action.answers)}} if action.answers else {}
    place = action.place
    lineage = {"checkpoint_map": {**place.parents, place.ns: place.checkpoint_id}} if place.ns else {}
    return {"checkpoint": {"checkpoint_ns": place.ns, "checkpoint_id": place.checkpoint_id, **lineage}}


def _settings(program: Program) -> dict[str, Json]:
    config = {key: value for key, value in program.config.items() if value}
    return {"metadata": config.pop("metadata", None), "config": config or None, "context": program.context}


def _busy() -> BackedgeError:
    return BackedgeError("Another run is going on in this thread. Nothing was sent; wait until it ends.")
