"""The runner: loads one program, takes commands and sends events. It knows nothing of processes or pipes."""

import asyncio
from collections.abc import Coroutine
from contextlib import ExitStack, closing, suppress
from typing import Any

from backedge.errors import BackedgeError
from backedge.model.location import Location
from backedge.model.protocol import (
    STORE_ITEMS,
    Command,
    GrantTerminal,
    Listener,
    ListStore,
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
from backedge.probe.host.hosted import Hosted, host, load_failure
from backedge.probe.host.preconditions import check_fork
from backedge.probe.host.run import GraphRun
from backedge.probe.host.saver import Unwatched, WatchedSaver
from backedge.probe.internals import hosting as internals
from backedge.probe.serde import plain
from backedge.probe.tasklog import TaskLog
from backedge.probe.terminal import Terminal
from backedge.remarks import remarks_to


class Runner:
    def __init__(self, program: Program, location: Location | None, emit: Listener, graph: object = None) -> None:
        """`graph` stands in for what the program's target names."""
        self._program, self._location, self._emit, self._given = program, location, emit, graph
        self._commands: asyncio.Queue[Command | None] = asyncio.Queue()
        self._loop = asyncio.new_event_loop()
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

    def serve(self) -> None:
        with closing(self._loop), ExitStack() as resources:
            resources.enter_context(internals.sync_durability())
            resources.enter_context(captured_streams(self._current_log))
            resources.enter_context(self._terminal.serving_breakpoints())
            resources.enter_context(remarks_to(lambda text: self._emit(Remark(text))))
            try:
                hosted = host(self._program, self._location, resources, self._loop.run_until_complete, self._given)
            except (Exception, SystemExit) as error:
                self._emit(load_failure(error, self._program))
                return
            self._emit(hosted.loaded())
            resources.enter_context(captured_logging(self._current_log))
            while command := self._loop.run_until_complete(self._commands.get()):
                if isinstance(command, Run):
                    with hosted.for_run(command.thread_id) as each:
                        if not self._loop.run_until_complete(self._serve_run(each, command)):
                            return
                else:
                    self._loop.run_until_complete(self._obey(hosted, command))

    async def _serve_run(self, hosted: Hosted, run: Run) -> bool:
        """Returns whether to go on serving."""
        await self._obey(hosted, run)
        while self._run:
            task, receiving = self._run[1], asyncio.ensure_future(self._commands.get())
            await asyncio.wait([task, receiving], return_when=asyncio.FIRST_COMPLETED)
            if receiving.cancel():
                continue
            if (command := receiving.result()) is None:
                task.cancel()
                await asyncio.wait([task])
                return False
            await self._obey(hosted, command)
        return True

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
    checked = check_edits(graph, hosted.info, config, check_fork(hosted, config), command.fork)
    return Reply(command.ticket, preview=checked.preview)


async def _list_store(hosted: Hosted, ticket: int) -> Reply:
    if hosted.graph.store is None:
        raise BackedgeError("The graph has no store.")
    found = await hosted.graph.store.asearch((), limit=STORE_ITEMS)
    items = sorted(
        (StoreItem(item.namespace, item.key, plain(item.value)) for item in found),
        key=lambda item: (item.namespace, item.key),
    )
    return Reply(ticket, items=tuple(items))
