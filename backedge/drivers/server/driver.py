"""Runs graphs on an Agent Server."""

import threading
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import islice

from backedge.drivers.masking import EventMask, masking
from backedge.drivers.server import edits
from backedge.drivers.server.run import ServerRun
from backedge.errors import BackedgeError
from backedge.history.thread import History
from backedge.model import secrets
from backedge.model.protocol import (
    STORE_ITEMS,
    Ability,
    Breakpoint,
    Command,
    CopyThread,
    Event,
    Listener,
    ListStore,
    Loaded,
    LoadFailed,
    PreviewEdit,
    Proceed,
    Program,
    Refused,
    Reload,
    Reply,
    Run,
    RunMessage,
    SetBreakpoints,
    Stop,
    StoreItem,
)
from backedge.model.wording import node_list
from backedge.sources.server.api import paged
from backedge.sources.server.assistants import ChoiceError, Described
from backedge.sources.server.ownership import copy_thread
from backedge.sources.server.source import ServerSource


class ServerDriver:
    """`program.target` names an assistant, or is the source's label where none has been chosen."""

    abilities = frozenset({Ability.STEP, Ability.RUN, Ability.EDIT, Ability.STORE})

    def __init__(self, source: ServerSource, program: Program) -> None:
        self._source, self._program = source, program
        self._listener: Listener | None = None
        self._assistant: Described | None = None
        self._loaded = threading.Event()
        self._breakpoints: tuple[Breakpoint, ...] = ()
        self._run: ServerRun | None = None

    def start(self, listener: Listener) -> None:
        self._listener = masking(listener, EventMask(secrets.given()))
        self.send(Reload(self._program))

    def send(self, command: Command) -> None:
        run = self._run
        match command:
            case Reload(program):
                self._loaded.clear()
                self._spawn(partial(self._load, program), LoadFailed, self._loaded.set)
            case Run() if run:
                self._emit(Refused("A run is already going on."), command.run_id)
            case Run(run_id=run_id):
                self._run = ServerRun(self._source, command, self._breakpoints, partial(self._emit, run_id=run_id))
                self._spawn(partial(self._execute, self._run), Refused, partial(setattr, self, "_run", None), run_id)
            case SetBreakpoints(breakpoints):
                self._breakpoints = breakpoints
                if run:
                    run.set_breakpoints(breakpoints)
            case Proceed() if run:
                run.proceed(command)
            case Stop() if run:
                run.stop()
            case PreviewEdit(ticket):
                self._spawn(partial(self._preview, command), lambda message: Reply(ticket, error=message))
            case CopyThread(ticket):
                self._spawn(partial(self._copy, command), lambda message: Reply(ticket, error=message))
            case ListStore(ticket):
                self._spawn(partial(self._list_store, ticket), lambda message: Reply(ticket, error=message))

    def close(self) -> None:
        """Detaches: a run that is moving goes on without us."""
        self._listener = None
        if run := self._run:
            run.abandon()

    def _spawn(
        self,
        job: Callable[[], Event],
        failed: Callable[[str], Event],
        done: Callable[[], None] = lambda: None,
        run_id: str = "",
    ) -> None:
        """Runs a job on a thread, and emits its result even if it fails, since a front end waits for that."""

        def work() -> None:
            try:
                event = job()
            except BackedgeError as error:
                event = failed(str(error))
            except Exception as error:
                event = failed(f"Internal error, please report it: {self._source.connection.scrub(repr(error))}")
            done()
            self._emit(event, run_id)

        threading.Thread(target=work, name="backedge-server", daemon=True).start()

    def _emit(self, event: Event, run_id: str = "") -> None:
        if listener := self._listener:
            listener(replace(event, run_id=run_id) if isinstance(event, RunMessage) else event)

    def _load(self, program: Program) -> Loaded | LoadFailed:
        secrets.given().learn_settings({"config": program.config, "context": program.context})
        assistants = self._source.assistants
        try:
            chosen, targets = assistants.choose(None if program.target == self._source.label else program.target)
        except ChoiceError as error:
            return LoadFailed(error.problem, error.targets)
        self._assistant = described = assistants.describe(chosen.id)
        self._program = replace(program, target=chosen.target)
        schemas, notices = assistants.schemas(chosen.id), []
        if described.unlinked:
            nodes = node_list(described.unlinked)
            notices.append(f"The server knows no edge to {nodes}. Edges are added as runs take them.")
        if not schemas:
            notices.append(
                "The server gave no schemas in time, or has none, so an input is not checked before it is sent."
            )
        graph = replace(
            described.graph, input_schema=schemas.get("input_schema"), context_schema=schemas.get("context_schema")
        )
        return Loaded(self._program, graph, tuple(notices), siblings=targets if len(targets) > 1 else ())

    def _execute(self, run: ServerRun) -> Event:
        self._loaded.wait()
        return run.run(self._program, self._assistant)

    def _preview(self, command: PreviewEdit) -> Reply:
        history = History.open(self._source, command.thread_id)
        return Reply(command.ticket, edits.preview(self._source, history, command.fork))

    def _copy(self, command: CopyThread) -> Reply:
        if command.fork.edits:
            self._preview(PreviewEdit(command.ticket, command.thread_id, command.fork))
        return Reply(command.ticket, copy_id=copy_thread(self._source.connection, command.thread_id))

    def _list_store(self, ticket: int) -> Reply:
        items = islice(paged(self._store_page), STORE_ITEMS)
        return Reply(ticket, items=tuple(sorted(items, key=lambda item: (item.namespace, item.key))))

    def _store_page(self, offset: int, limit: int) -> list[StoreItem]:
        return self._source.connection.read(
            lambda client: [
                StoreItem(tuple(item["namespace"]), item["key"], item["value"])
                for item in client.store.search_items([], limit=limit, offset=offset)["items"]
            ]
        )
