"""Drives a runner in a thread of this process, for a graph that the caller already holds."""

import threading
from concurrent.futures import Future

from backedge.drivers.previews import explained
from backedge.model.protocol import Ability, Command, Listener, Program
from backedge.probe.host.runner import Runner
from backedge.targets import locate


class InProcessDriver:
    """It cannot reload, and cannot stop a sync node that hangs. Those take a process."""

    abilities = frozenset(Ability) - {Ability.RELOAD, Ability.TYPE}

    def __init__(self, program: Program, graph: object = None) -> None:
        """`graph` is a compiled graph, a builder or a factory. Without one, the program's target is loaded."""
        self._program, self._graph = program, graph
        self._runner: Future[Runner] = Future()
        self._thread: threading.Thread | None = None

    def start(self, listener: Listener) -> None:
        def serve() -> None:
            location = None if self._graph else locate(self._program.target)
            runner = Runner(self._program, location, lambda event: listener(explained(event)), self._graph)
            self._runner.set_result(runner)
            runner.serve()

        self._thread = threading.Thread(target=serve, name="runner", daemon=True)
        self._thread.start()

    def send(self, command: Command) -> None:
        self._runner.result().send(command)

    def close(self) -> None:
        if self._thread and self._thread.is_alive():
            self._runner.result().send(None)
            self._thread.join()
