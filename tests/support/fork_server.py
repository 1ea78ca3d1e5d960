"""A program that imports LangGraph once, and then forks for each script that `support.warm` asks it to run."""

import gc
import importlib
import io
import os
import runpy
import select
import socket
import sys
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path

PRELOADED = [
    *("backedge.probe.host.host", "langchain.agents", "langchain_openai"),
    *("backedge.agent.graph", "bs4", "markdown_it", "snowballstemmer"),
    *("backedge.probe.watch.watcher", "backedge.cli.trace", "backedge.cli.replay", "backedge.tui.app"),
]
READ_AT_START = ("PYTHON", "LANG", "LC_")
"""Python, LangChain and LangGraph read the variables that begin so only once."""


def preload():
    gc.disable()
    for name in PRELOADED:
        with suppress(ModuleNotFoundError):  # `make test-oldest` has no langchain-openai.
            importlib.import_module(name)
    gc.freeze()
    gc.enable()


def next_caller(listener):
    """Returns only in a forked child. The server itself ends with its standard input."""
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        if PRELOADED[0] not in sys.modules:
            preload()
        caller = listener.accept()[0]
        if os.fork() == 0:
            listener.close()
            return caller
        caller.close()
        with suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
    os._exit(0)


def report_on(pid, caller):
    """Only a parent can learn how a process ended, so each has one that waits for nothing else."""
    with suppress(OSError):
        Connection(caller.detach()).send(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
    os._exit(0)


def take_over(caller):
    """Takes the caller's streams, folder and arguments, and returns the environment that it asks for."""
    os.setsid()
    handles = socket.recv_fds(caller, 1, 4)[1]
    with Connection(caller.detach()) as connection:
        arguments, folder, environment = connection.recv()
        connection.send(os.getpid())
    for number, handle in enumerate(handles[:3]):
        os.dup2(handle, number)
        os.close(handle)
    for number, name in enumerate(("stdin", "stdout", "stderr")):  # The old ones remember what kind of file they had.
        file = open(number, "wb" if number else "rb", buffering=0 if number else -1, closefd=False)  # noqa: SIM115
        stream = io.TextIOWrapper(file, errors=getattr(sys, name).errors, write_through=True)
        vars(sys).update({name: stream, f"__{name}__": stream})
    for link in handles[3:]:  # A host is told its number.
        os.set_inheritable(link, True)
        arguments.append(str(link))
    os.chdir(folder)
    sys.argv[:] = arguments
    return environment


def run(environment):
    from backedge.probe.checkin import check_in
    from backedge.probe.greeting import ADDRESS_VARIABLE

    watcher = environment.get(ADDRESS_VARIABLE)
    changed = {
        name
        for name, value in environment.items() ^ os.environ.items()
        if name.startswith(READ_AT_START) and not ("TRACING" in name and value == "false")  # It is off here already.
    }
    if changed - ({"PYTHONPATH"} if watcher else set()):
        os.execve(sys.executable, [sys.executable, "-u", "-X", "faulthandler", *sys.argv], environment)
    os.environ.clear()
    os.environ.update(environment)
    if watcher:  # A new process does this as it imports.
        check_in(watcher)
    sys.path.insert(0, str(Path(sys.argv[0]).resolve().parent))
    runpy.run_path(sys.argv[0], run_name="__main__")


def main():
    caller = next_caller(socket.socket(fileno=int(sys.argv[1])))
    if pid := os.fork():
        report_on(pid, caller)
    run(take_over(caller))


if __name__ == "__main__":
    main()
