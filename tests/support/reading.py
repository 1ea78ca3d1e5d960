"""Reads part of a thread, and counts the work."""

from contextlib import closing, contextmanager

import pytest

from backedge.history.thread import History
from backedge.sources.address import open_database


def last_steps(db, thread_id, count):
    with closing(open_database(str(db))) as source:
        history = History.open(source, thread_id, last=count)
        return [history.step(outline) for outline in list(history.timeline.outlines.values())[-count:]]


@contextmanager
def calls_of(kind, name):
    """Yields the arguments of each call of a method, as they come."""
    calls, method = [], getattr(kind, name)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(kind, name, lambda self, *arguments: calls.append(arguments) or method(self, *arguments))
        yield calls
