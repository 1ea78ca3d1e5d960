"""Drives a host in this process, for a graph that the caller already holds."""

import asyncio
import os
import threading
from collections.abc import Coroutine
from contextlib import ExitStack, suppress
from functools import cache
from typing import Any

from backedge.drivers.masking import EventMask, masking
from backedge.drivers.previews import explained
from backedge.model import Ending
from backedge.model.protocol import Ability, Command, Encrypted, Ended, Event, Listener, Program, Run
from backedge.model.secrets import given
from backedge.probe.code.failures import failure_of
from backedge.probe.host.host import Host
from backedge.project.targets import locate
from backedge.store.transient import Transients

ONE_AT_A_TIME = threading.Lock()
"""For those who run a graph inline. A host borrows what the whole process shares, such as `sys.stdout`."""


class InProcessDriver:
    """It cannot reload, and cannot stop a sync node that hangs. Those take a process."""

    abilities = frozenset(Ability) - {Ability.RELOAD, Ability.TYPE}

    def __init__(self, program: Program, graph: object = None, *, inline: bool = False) -> None:
        """`graph` is a compiled graph, a builder or a factory. Without one, the program's target is loaded.

        With `inline`, the graph loads inside `start` and runs inside `send`, so a sync one has the caller's thread.
        """
        self._program, self._graph, self._inline = program, graph, inline
        self._listener: Listener = lambda _: None
        self._pass_on = masking(self._hear, EventMask(given()))
        self._host = Host(program, self._pass_on, _on_shared_loop)
        self._transients = Transients()
        self._resources = ExitStack()
        self._thread = threading.Thread(target=self._serve, name="backedge-host", daemon=True)
        self._run_id = ""

    def start(self, listener: Listener) -> None:
        self._listener = listener
        self._location = locate(self._program.target) if self._graph is None else None
        if self._inline:
            self._load()
        else:
            self._thread.start()

    def send(self, command: Command) -> None:
        if isinstance(command, Run):
            self._run_id = command.run_id
        self._host.send(command)
        if self._inline and isinstance(command, Run):
            self._execute_next()

    def close(self) -> None:
        self._host.close()
        if self._thread.is_alive():
            self._thread.join()
        self._resources.close()
        self._transients.close()

    def _hear(self, event: Event) -> None:
        if isinstance(event, Encrypted):
            self._transients.add(event.thread_id, event.target)
        self._listener(explained(event))

    def _load(self) -> bool:
        return self._host.load(self._location, self._resources, self._graph)

    def _serve(self) -> None:
        with self._resources:
            if self._load():
                while self._execute_next():
                    pass

    def _execute_next(self) -> bool:
        try:
            return self._host.execute_next()
        except SystemExit as error:  # A node has no process of its own to end.
            self._pass_on(Ended(Ending("failed", failure_of(error)), noted=False, run_id=self._run_id))
            return True


def _on_shared_loop(work: Coroutine[Any, Any, Any]) -> Any:
    future = asyncio.run_coroutine_threadsafe(work, _shared_loop(os.getpid()))
    try:
        return future.result()
    finally:
        future.cancel()


@cache
def _shared_loop(_pid: int) -> asyncio.AbstractEventLoop:
    """An async client is bound to the loop that first used it, so this one lasts as long as the process."""
    loop = asyncio.new_event_loop()

    def run() -> None:
        while True:
            with suppress(SystemExit, KeyboardInterrupt):  # The task that raised it reports it.
                loop.run_forever()

    threading.Thread(target=run, name="backedge-loop", daemon=True).start()
    return loop
