"""Runs real commands under the probe, and follows them through a real `Debugger`."""

import textwrap
from contextlib import closing, contextmanager

from backedge.debugger.debugger import Debugger
from backedge.drivers.watch import WatchDriver
from backedge.history.thread import History
from backedge.model.protocol import ANY_DEPTH, Output, Remark, Stride
from backedge.sources.address import open_database, prepare


class Watched:
    def __init__(self, debugger, source, db):
        self.debugger, self.source, self.db = debugger, source, db
        self.events = []

    @property
    def runs(self):
        return list(self.debugger.runs.values())

    @property
    def held(self):
        return [run for run in self.runs if run.holds]

    @property
    def output(self):
        return "".join(event.text for event in self.events if isinstance(event, Output)).replace("\r\n", "\n")

    @property
    def remarks(self):
        return [event.text for event in self.events if isinstance(event, Remark)]

    def until(self, condition):
        while not (result := condition()):
            assert self.debugger.exit_status is None, f"The command has ended.\n{self.output}"
            news = self.debugger.poll(240)
            assert news, f"Nothing happened.\n{self.output}"
            self.events += news
        return result

    def finish(self, status=0, *, stepping=False):
        """Waits for the command's end. With `stepping`, each hold is let go by one step."""
        released = {}
        while self.debugger.exit_status is None:
            self.until(lambda: self.debugger.exit_status is not None or (stepping and self._new_holds(released)))
            for run in self._new_holds(released) if stepping else ():
                released[run.id] = run.holds
                self.debugger.proceed(run.id, Stride(ANY_DEPTH))
        assert self.debugger.exit_status == status, self.output
        assert not [text for text in self.remarks if "Internal error" in text]
        return self

    def history(self, run):
        return History.open(self.source, run.thread_id)

    def steps(self, run):
        """Those of the newest branch of the run's thread, with subgraphs'."""
        history = self.history(run)
        return [history.step(outline) for outline in history.line]

    def _new_holds(self, released):
        return [run for run in self.held if released.get(run.id) is not run.holds]


@contextmanager
def watching(*command, hold=False, breakpoints=None):
    db = prepare(None)
    driver = WatchDriver(list(map(str, command)), db, hold=hold)
    with closing(open_database(db)) as source, closing(Debugger(driver)) as debugger:
        if breakpoints is not None:
            debugger.set_breakpoints(breakpoints)
        debugger.start()
        yield Watched(debugger, source, db)


def write_program(path, source):
    path.write_text(textwrap.dedent(source))
    return path
