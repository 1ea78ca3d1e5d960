"""The host: loads one program, takes commands and sends events. It knows nothing of processes or sockets."""

import asyncio
import logging
import queue
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager

from backedge.base.remarks import remarks_to
from backedge.errors import BackedgeError
from backedge.model.location import Location
from backedge.model.protocol import (
    STORE_ITEMS,
    Command,
    CopyThread,
    DigestTools,
    Event,
    GrantTerminal,
    Listener,
    ListStacks,
    ListStore,
    PreviewEdit,
    Proceed,
    Program,
    Refused,
    Remark,
    Reply,
    Revealed,
    Run,
    SetBreakpoints,
    Stop,
    StoreItem,
    TryCall,
)
from backedge.model.secrets import given
from backedge.model.verdicts import Verdict
from backedge.probe.code.describe import with_sources
from backedge.probe.code.failures import failure_of
from backedge.probe.follow import dispatch
from backedge.probe.follow.capture import capture_output
from backedge.probe.host.copies import copy_thread
from backedge.probe.host.edits import check_edits
from backedge.probe.host.factories import RunOnLoop
from backedge.probe.host.hosted import Hosted, host, load_failure
from backedge.probe.host.preconditions import check_fork
from backedge.probe.host.run import HostedRun
from backedge.probe.host.saver import HostSaver
from backedge.probe.host.terminal import LentTerminal
from backedge.probe.host.tools import digest_tools
from backedge.probe.intercept.trials import try_call
from backedge.probe.serde import plain


class Host:
    """One thread loads the graph and executes its runs. Any thread may call `send`."""

    def __init__(self, program: Program, emit: Listener, on_loop: RunOnLoop) -> None:
        self._program, self._listener, self._on_loop = program, emit, on_loop
        self._revealed = 0
        self._terminal = LentTerminal(emit)
        self._breakpoints = SetBreakpoints((), stop_when_stuck=False)
        self._hosted: Future[Hosted] = Future()
        self._waiting: queue.SimpleQueue[HostedRun | None] = queue.SimpleQueue()
        self._run: HostedRun | None = None

    def load(self, location: Location | None, resources: ExitStack, graph: object = None) -> bool:
        """Says whether the graph loaded. `graph` stands in for what is at a location."""
        resources.enter_context(self._terminal.serving_breakpoints())
        resources.enter_context(remarks_to(lambda text: self._emit(Remark(text))))
        try:
            dispatch.install()
            capture_output()
            hosted = host(self._program, location, resources, self._on_loop, graph)
        except (Exception, SystemExit) as error:
            self._hosted.set_exception(BackedgeError("The graph did not load."))
            self._emit(load_failure(error, self._program))
            return False
        resources.enter_context(_logging_info())
        self._hosted.set_result(hosted)
        self._emit(hosted.report)
        return True

    def serve(self) -> None:
        """Executes runs until `close`."""
        while self.execute_next():
            pass

    def execute_next(self) -> bool:
        """Waits for a run and executes it. Returns False once the host is closed."""
        hosted = self._hosted.result()
        if hosted.prefers_async and self._waiting.empty():  # What its factory started on the event loop must go on.
            run = self._on_loop(asyncio.to_thread(self._waiting.get))
        else:
            run = self._waiting.get()
        if run is None:
            return False
        try:
            outcome = run.execute(hosted, self._on_loop)
        finally:
            self._run = None
        self._emit(outcome)
        return True

    def send(self, command: Command) -> None:
        run = self._run
        match command:
            case Run() if run:
                self._emit(Refused("A run is already going.", run_id=command.run_id))
            case Run():
                self._run = HostedRun(command, self._emit, lambda: self._breakpoints)
                self._waiting.put(self._run)
            case Proceed(stride, release) if run and command.run_id in ("", run.command.run_id):
                run.gate.proceed(stride, release=release)
            case Stop() if run and command.run_id in ("", run.command.run_id):
                run.stop()
            case SetBreakpoints():
                self._breakpoints = command
            case GrantTerminal(device):
                self._terminal.grant(device)
            case PreviewEdit(ticket):
                self._reply(ticket, lambda hosted: _preview(hosted, command))
            case Verdict() if run and run.asker:
                run.asker.settle(command)
            case CopyThread(ticket):
                self._reply(ticket, lambda hosted: _copy(hosted, command))
            case TryCall(ticket):
                self._reply(ticket, lambda hosted: try_call(command, hosted.models))
            case ListStacks(ticket):
                self._reply(ticket, lambda _: run.stacks(ticket) if run else Reply(ticket))
            case DigestTools(ticket):
                self._reply(ticket, lambda _: digest_tools(command))
            case ListStore(ticket):
                self._reply(ticket, lambda hosted: _list_store(hosted, ticket))

    def close(self) -> None:
        if run := self._run:
            run.stop()
        self._waiting.put(None)

    def _emit(self, event: Event) -> None:
        """The project's own variables are known only here, and any event may quote one."""
        if new := given().own(self._revealed):
            self._revealed += len(new)
            self._listener(Revealed(tuple(new)))
        self._listener(event)

    def _reply(self, ticket: int, work: Callable[[Hosted], Reply]) -> None:
        """Works on a thread of its own, since the run may be held, and the user's reducers may be slow."""

        def answer() -> None:
            try:
                self._emit(work(self._hosted.result()))
            except Exception as error:
                self._emit(Reply(ticket, error=failure_of(error).message))

        threading.Thread(target=answer, name="backedge-reply", daemon=True).start()


@contextmanager
def _logging_info() -> Iterator[None]:
    """A graph whose program has not set up logging still has its own INFO records noted."""
    root = logging.getLogger()
    level = root.level
    if not root.handlers:
        root.setLevel(min(level, logging.INFO))
    try:
        yield
    finally:
        root.setLevel(level)


def _preview(hosted: Hosted, command: PreviewEdit) -> Reply:
    hosted = hosted.on_thread(command.thread_id, is_copy=command.is_copy)
    config = hosted.config(command.thread_id, command.fork.place)
    graph = hosted.graph.copy({"checkpointer": HostSaver(hosted.storage.saver, hosted.storage.explained)})
    _, preview = check_edits(graph, with_sources(hosted.info), config, check_fork(hosted, config), command.fork)
    return Reply(command.ticket, preview=preview)


def _copy(hosted: Hosted, command: CopyThread) -> Reply:
    thread_id, fork, hosted = command.thread_id, command.fork, hosted.on_thread(command.thread_id)
    check_fork(hosted, hosted.config(thread_id, fork.place))
    if fork.edits:
        _preview(hosted, PreviewEdit(command.ticket, thread_id, fork))
    store = hosted.storages.for_copies_from(hosted.storage)
    return Reply(command.ticket, copy_id=copy_thread(hosted.storage, store, thread_id))


def _list_store(hosted: Hosted, ticket: int) -> Reply:
    if hosted.graph.store is None:
        raise BackedgeError("The graph has no store.")
    found = hosted.graph.store.search((), limit=STORE_ITEMS)
    items = sorted(
        (StoreItem(item.namespace, item.key, plain(item.value)) for item in found),
        key=lambda item: (item.namespace, item.key),
    )
    return Reply(ticket, items=tuple(items))
