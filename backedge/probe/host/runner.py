"""The runner: loads one program, takes commands and sends events. It knows nothing of processes or pipes."""

import asyncio
import time
from collections.abc import Coroutine
from contextlib import AsyncExitStack, suppress
from typing import Any

from backedge.errors import BackedgeError
from backedge.model.protocol import (
    STORE_ITEMS,
    Command,
    GrantTerminal,
    Listener,
    ListStore,
    Loaded,
    LoadFailed,
    PreviewEdit,
    Proceed,
    Program,
    Refused,
    Remark,
    Reply,
    Run,
    SetBreakpoints,
    Stop,
    StoreItem,
)
from backedge.probe.capture import captured_logging, captured_streams
from backedge.probe.failures import failure_of
from backedge.probe.host.edits import check_edits
from backedge.probe.host.environment import forget_fresh_bytecode, users_files
from backedge.probe.host.hosted import Hosted, host
from backedge.probe.host.preconditions import check_fork
from backedge.probe.host.run import GraphRun
from backedge.probe.host.saver import Unwatched, WatchedSaver
from backedge.probe.internals import hosting as internals
from backedge.probe.serde import Unstorable, plain
from backedge.probe.tasklog import TaskLog
from backedge.probe.terminal import Terminal
from backedge.remarks import remarks_to
from backedge.targets import AmbiguousTargetError


class Runner:
    def __init__(self, program: Program, emit: Listener, graph: object = None) -> None:
        """`graph` stands in for what the program's target names."""
        self._program, self._emit, self._given = program, emit, graph
        self._commands: asyncio.Queue[Command | None] = asyncio.Queue()
        self._loop = asyncio.get_running_loop()
        self._terminal = Terminal(emit)
        self._breakpoints = SetBreakpoints((), stop_when_stuck=False)
        self._run: tuple[GraphRun, asyncio.Task[None]] | None = None

    def send(self, command: Command | None) -> None:
        """Any thread may call this. None ends `serve`."""
        if isinstance(command, GrantTerminal):
            self._terminal.grant(command.device)  # The loop's own thread may be the one that waits for it.
            return
        with suppress(RuntimeError):  # The loop has closed, after a load that failed.
            self._loop.call_soon_threadsafe(self._commands.put_nowait, command)

    async def serve(self) -> None:
        async with AsyncExitStack() as resources:
            resources.enter_context(internals.sync_durability())
            resources.enter_context(internals.trusting(Unstorable))
            resources.enter_context(captured_streams(self._current_log))
            resources.enter_context(self._terminal.serving_breakpoints())
            resources.enter_context(remarks_to(lambda text: self._emit(Remark(text))))
            if (hosted := await self._load(resources)) is None:
                return
            resources.enter_context(captured_logging(self._current_log))
            while (command := await self._commands.get()) is not None:
                await self._obey(hosted, command)
            if self._run:
                self._run[1].cancel()
                await asyncio.wait([self._run[1]])

    async def _load(self, resources: AsyncExitStack) -> Hosted | None:
        began_ns = time.time_ns()
        try:
            hosted = await host(self._program, resources, self._given)
        except AmbiguousTargetError as error:
            self._emit(LoadFailed(str(error), error.choices))
        except (Exception, SystemExit) as error:
            failure = failure_of(error)
            details = f"Loading {self._program.target} failed.\n{failure.traceback.rstrip()}"
            self._emit(LoadFailed(details if failure.traceback else failure.message))
        else:
            files = users_files()
            forget_fresh_bytecode(files, began_ns)
            self._emit(Loaded(self._program, hosted.info, hosted.notices, files))
            return hosted
        return None

    async def _obey(self, hosted: Hosted, command: Command) -> None:
        match command:
            case Run() if self._run:
                self._emit(Refused("A run is already going."))
            case Run():
                run = GraphRun(hosted, command, self._breakpoints, self._emit)
                self._run = run, asyncio.create_task(self._finish(run))
                await asyncio.sleep(0)  # A task that is cancelled before it has begun would never report its end.
            case Proceed(stride, release) if self._run:
                self._run[0].gate.proceed(stride, release=release)
            case Stop() if self._run:
                self._run[1].cancel()
            case SetBreakpoints():
                self._breakpoints = command
                if self._run:
                    self._run[0].breakpoints.wanted = command
            case PreviewEdit(ticket):
                await self._reply(ticket, _preview(hosted, command))
            case ListStore(ticket):
                await self._reply(ticket, _list_store(hosted, ticket))

    async def _finish(self, run: GraphRun) -> None:
        ended = await run.run()
        self._run = None
        self._emit(ended)

    async def _reply(self, ticket: int, work: Coroutine[Any, Any, Reply]) -> None:
        try:
            self._emit(await work)
        except Exception as error:
            self._emit(Reply(ticket, error=failure_of(error).message))

    def _current_log(self) -> TaskLog | None:
        run = self._run
        task = run[0].recorder.current_task() if run else None
        return task.log if task else None


async def _preview(hosted: Hosted, command: PreviewEdit) -> Reply:
    config = hosted.config(command.thread_id, command.fork.place)
    graph = hosted.graph.copy({"checkpointer": WatchedSaver(hosted.storage.saver, Unwatched())})
    checked = await check_edits(graph, hosted.info, config, check_fork(hosted, config), command.fork)
    return Reply(command.ticket, changes=checked.changes)


async def _list_store(hosted: Hosted, ticket: int) -> Reply:
    if hosted.graph.store is None:
        raise BackedgeError("The graph has no store.")
    found = await hosted.graph.store.asearch((), limit=STORE_ITEMS)
    items = sorted(
        (StoreItem(item.namespace, item.key, plain(item.value)) for item in found),
        key=lambda item: (item.namespace, item.key),
    )
    return Reply(ticket, items=tuple(items))
