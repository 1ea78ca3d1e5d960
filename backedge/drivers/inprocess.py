"""Drives a runner in a thread of this process, for a graph that the caller already holds."""

import asyncio
import threading
from concurrent.futures import Future

from backedge.model.protocol import Ability, Command, Listener, Program
from backedge.probe.host.runner import Runner


class InProcessDriver:
    """It cannot reload, and cannot stop a sync node that hangs. Those take a process."""

    abilities = frozenset(Ability) - {Ability.RELOAD, Ability.TYPE}

    def __init__(self, program: Program, graph: object = None) -> None:
        """`graph` is a compiled graph, a builder or a factory. Without one, the program's target is loaded."""
        self._program, self._graph = program, graph
        self._runner: Future[Runner] = Future()
        self._thread: threading.Thread | None = None

    def start(self, listener: Listener) -> None:
        async def serve() -> None:
            runner = Runner(self._program, listener, self._graph)
            self._runner.set_result(runner)
            await runner.serve()

        self._thread = threading.Thread(target=asyncio.run, args=(serve(),), name="runner", daemon=True)
        self._thread.start()

    def send(self, command: Command) -> None:
        self._runner.result().send(command)

    def close(self) -> None:
        if self._thread and self._thread.is_alive():
            self._runner.result().send(None)
            self._thread.join()
