"""Runs graphs from source files, in real host processes."""

import os
import select
import textwrap
from contextlib import contextmanager

from backedge.drivers.process import ProcessDriver
from backedge.model.protocol import Program
from backedge.project.targets import normalise
from backedge.sources.address import prepare
from support.running import Rig

PRELUDE = """\
import operator, os, sys
from typing import Annotated, TypedDict
from langgraph.graph import END, START, StateGraph

class State(TypedDict, total=False):
    log: Annotated[list, operator.add]

def chain(*nodes):
    return StateGraph(State).add_sequence(nodes).add_edge(START, nodes[0].__name__)

def first(state):
    return {"log": ["first"]}

"""


def write_graph(path, source):
    """A file that has `State`, `chain` and a node `first`, and then `source`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(PRELUDE + textwrap.dedent(source))
    return path


@contextmanager
def in_a_process(target, db=None, thread_id="t"):
    program = Program(normalise(str(target)), prepare(db))
    rig = Rig(ProcessDriver(program), program, thread_id)
    try:
        yield rig
    finally:
        rig.close()


class Lifeline:
    """A named pipe that processes open for writing. It tells when one has, and when the last of them is gone."""

    def __init__(self, path):
        self.path = path
        os.mkfifo(path)
        self._handle = os.open(path, os.O_RDONLY | os.O_NONBLOCK)

    def read(self):
        """What was written, or b"" once every writer has ended."""
        assert select.select([self._handle], [], [], 120)[0], "nothing happened on the lifeline"
        return os.read(self._handle, 1024)

    def close(self):
        os.close(self._handle)
