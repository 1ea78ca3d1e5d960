"""Drives the real host, in this process, against a real SQLite store."""

import queue
from contextlib import contextmanager

from backedge.debugger.planning import visits_before
from backedge.drivers.inprocess import InProcessDriver
from backedge.history.thread import History
from backedge.model import ABSENT
from backedge.model.protocol import (
    ANY_DEPTH,
    Ended,
    Held,
    Loaded,
    LoadFailed,
    Proceed,
    Program,
    Refused,
    Remark,
    Resume,
    Run,
    Start,
    Stride,
)
from backedge.sources.address import open_database, prepare

RUN_ON = Stride()
STEP = Stride(depth=0)
STEP_INTO = Stride(depth=ANY_DEPTH)


class Rig:
    def __init__(self, driver, program, thread_id="t"):
        self.driver, self.program = driver, program
        self.events = []
        self._unheard = queue.SimpleQueue()
        self.source = open_database(program.db)
        self.history = History(self.source, thread_id)
        driver.start(self._unheard.put)
        self.loaded = self.until(Loaded | LoadFailed)

    def until(self, kinds, where=lambda event: True):
        while True:
            event = self._unheard.get(timeout=120)
            self.events.append(event)
            if isinstance(event, kinds) and where(event):
                assert not self.faults, self.faults
                self.history.refresh()
                return event

    def rest(self):
        """The next event at which the run is held or over."""
        return self.until(Held | Ended | Refused, lambda event: event != Held(()))

    def send(self, action, stride=RUN_ON):
        visits = visits_before(self.history, action)
        self.driver.send(Run(self.history.thread_id, action, stride, visits, self.program.stream))

    def run(self, action, stride=RUN_ON):
        self.send(action, stride)
        return self.rest()

    def start(self, graph_input, stride=RUN_ON):
        return self.run(Start(graph_input), stride)

    def proceed(self, stride=RUN_ON):
        self.driver.send(Proceed(stride))
        return self.rest()

    def step_through(self, action):
        """Step into everything until the run ends."""
        event = self.run(action, STEP_INTO)
        while isinstance(event, Held):
            event = self.proceed(STEP_INTO)
        return event

    def resuming(self, answer=ABSENT):
        answers = {} if answer is ABSENT else {each.id: answer for each in self.waiting}
        return Resume(self.head.entry.id, answers)

    @property
    def faults(self):
        return [event.text for event in self.events if isinstance(event, Remark) and "Internal error" in event.text]

    @property
    def head(self):
        return self.history.timeline.head

    @property
    def waiting(self):
        return self.history.waiting(self.head)

    @property
    def values(self):
        return self.history.step(self.head).values

    @property
    def steps(self):
        """Those of the newest branch."""
        return [self.history.step(outline) for outline in self.history.line]

    def after(self, node):
        """The last outline on the newest branch that `node` produced."""
        return next(outline for outline in reversed(self.history.line) if node in outline.flow.nodes)

    def close(self):
        self.driver.close()
        self.source.close()


@contextmanager
def running(graph=None, *, target="test", db=None, thread_id="t", **program_fields):
    """A `Rig` on a graph object, or on a target."""
    program = Program(target, prepare(db), **program_fields)
    rig = Rig(InProcessDriver(program, graph), program, thread_id)
    try:
        yield rig
    finally:
        rig.close()
