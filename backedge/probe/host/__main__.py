"""The runner's process: a pipe around `Runner`. `process.py` starts it."""

import os
import subprocess
import sys
import threading
from contextlib import suppress
from multiprocessing.connection import Connection

from backedge.model.location import Location
from backedge.model.protocol import Event, LoadFailed, Program
from backedge.probe.host.environment import prepare


def _die_with_parent(lifeline: int) -> None:
    """A shell waits for the parent's end of a pipe to close, then kills this process group.

    A thread could not do it: a node can hang while it holds the interpreter's lock.
    """
    subprocess.Popen(
        ["/bin/sh", "-c", "read _; kill -9 0"], stdin=lifeline, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    os.close(lifeline)


def _serve(pipe: "Connection[Event, object]", program: Program, location: Location | LoadFailed) -> None:
    if isinstance(location, LoadFailed):
        pipe.send(location)
        return
    prepare(location)
    from backedge.probe.host.runner import Runner

    sending = threading.Lock()

    def emit(event: Event) -> None:
        with sending, suppress(OSError):
            pipe.send(event)

    def receive() -> None:
        with suppress(EOFError, OSError):
            while (command := pipe.recv()) is not None:
                runner.send(command)  # type: ignore[arg-type]
        runner.send(None)

    runner = Runner(program, location, emit)
    threading.Thread(target=receive, name="commands", daemon=True).start()
    runner.serve()


def main() -> None:
    pipe_handle, lifeline = map(int, sys.argv[1:])
    del sys.argv[1:]  # The user's code may parse arguments as it is imported.
    _die_with_parent(lifeline)
    os.set_inheritable(pipe_handle, False)
    pipe = Connection(pipe_handle)
    status = 0
    try:
        _serve(pipe, *pipe.recv())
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
