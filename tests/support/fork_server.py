"""A program that imports LangGraph once, and then forks a host for each request. See `support.warm_hosts`."""

import gc
import importlib
import os
import runpy
import socket
import sys
from contextlib import suppress
from multiprocessing.connection import Connection

PRELOADED = ["backedge.probe.host.runner", "backedge.agent.graph", "langchain.agents", "langchain_openai"]


def next_request(requests):
    """Returns only in a forked child, with the descriptors of the request that it is for."""
    while handles := socket.recv_fds(requests, 1, 3)[1]:
        if os.fork() == 0:
            requests.close()
            return handles
        for handle in handles:
            os.close(handle)
        with suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
    os._exit(0)


def report_on(pid, caller):
    """Only a parent can learn how a process ended, so each host has one that waits for nothing else."""
    with suppress(OSError):
        caller.send(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
    os._exit(0)


def become_host(caller, output, link):
    from backedge.model import secrets

    os.setsid()
    script, folder, environment = caller.recv()
    caller.send(os.getpid())
    caller.close()
    os.dup2(output, 1)
    os.dup2(output, 2)
    os.close(output)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    secrets.learn_environment()  # A new process does that on import.
    sys.argv[1:] = [str(link)]
    runpy.run_path(script, run_name="__main__")


def main():
    gc.disable()
    for name in PRELOADED:
        with suppress(ModuleNotFoundError):  # `make test-oldest` has no langchain-openai.
            importlib.import_module(name)
    gc.freeze()
    gc.enable()
    caller, output, link = next_request(socket.socket(fileno=int(sys.argv[1])))
    if pid := os.fork():
        os.close(output)
        os.close(link)
        report_on(pid, Connection(caller))
    become_host(Connection(caller), output, link)


if __name__ == "__main__":
    main()
