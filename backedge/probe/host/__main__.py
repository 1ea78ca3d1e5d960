"""The host's process: a socket around `Host`. The project's Python runs this file by its path."""

import io
import os
import runpy
import socket
import sys
import threading
from contextlib import ExitStack, suppress
from pathlib import Path


class _NoInput(io.TextIOWrapper):
    """Standard input, which gives the reason that it is empty."""

    def readline(self, size: int = -1, /) -> str:  # type: ignore[override]
        raise EOFError(
            "a graph that Backedge hosts has no keyboard. Ask with interrupt(), "
            "or debug the whole program, which can be typed into: backedge exec -- COMMAND"
        )


def _serve(link: socket.socket) -> None:
    import asyncio

    from backedge.errors import BackedgeError
    from backedge.model import wire
    from backedge.model.protocol import Event, LoadFailed
    from backedge.model.verdicts import Blocked
    from backedge.probe import usercode
    from backedge.probe.guard import rules
    from backedge.probe.guard.hook import GUARD
    from backedge.probe.host.environment import prepare

    sending = threading.Lock()

    def emit(event: Event) -> None:
        frame = wire.encode(event)
        with sending, suppress(OSError):
            link.sendall(frame)

    messages = wire.read_messages(link.recv)
    try:
        load = next(messages)
    except BackedgeError:
        return emit(LoadFailed("Backedge was upgraded while it ran. Start it again."))
    program, location = load.program, load.location
    usercode.note_loading()
    if rules.VARIABLE in os.environ:
        GUARD.guard_process(lambda message: emit(Blocked(message, what=rules.NOBODY.name)))
    prepare(location)  # LangGraph reads variables as it is imported.
    try:
        from backedge.probe.host.host import Host
    except (ImportError, AttributeError) as error:
        from backedge.probe.checkin import langgraph_version

        problem = f"{sys.executable} has a LangGraph that Backedge does not know ({langgraph_version()}): {error}"
        return emit(LoadFailed(problem))

    def receive() -> None:
        for command in messages:
            host.send(command)
        host.close()

    host = Host(program, emit, asyncio.new_event_loop().run_until_complete)
    threading.Thread(target=receive, name="backedge-commands", daemon=True).start()
    with ExitStack() as resources:
        if host.load(location, resources):
            host.serve()
    return None


def main() -> None:
    here = Path(__file__).resolve().parent
    sys.path[:] = [folder for folder in sys.path if Path(folder).resolve() != here]
    runpy.run_path(str(here.parent / "boot" / "sitecustomize.py"))["register_backedge"]()
    link = socket.socket(fileno=int(sys.argv.pop()))  # The user's code may parse arguments as it is imported.
    link.set_inheritable(False)
    sys.stdin = _NoInput(sys.stdin.buffer)
    status = 0
    try:
        _serve(link)
    except SystemExit as error:
        status = error.code if isinstance(error.code, int) else int(error.code is not None)
        if isinstance(error.code, str):
            print(error.code, file=sys.__stderr__)
    except BaseException:
        sys.excepthook(*sys.exc_info())
        status = 1
    os._exit(status)  # An ordinary exit would wait for a sync node that hangs.


if __name__ == "__main__":
    main()
