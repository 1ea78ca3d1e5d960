"""Drives the screen's state with no screen."""

import threading
from contextlib import contextmanager

from backedge.tui.state.screen import ScreenState


class Viewer:
    def __init__(self, state):
        self.state, self.views, self.notices = state, [], []
        self._changed = threading.Condition()

    def show_view(self, view):
        with self._changed:
            self.views.append(view)
            self._changed.notify_all()

    def show_notice(self, notice):
        self.notices.append(notice)

    def until(self, holds=lambda view: True):
        """The first view that satisfies `holds`, once every intent so far has been carried out."""
        self.state.settled().result(60)
        with self._changed:
            assert self._changed.wait_for(lambda: holds(self.views[-1]), 60), (self.notices, self.views[-1])
            return self.views[-1]


@contextmanager
def viewing(session):
    viewer = Viewer(ScreenState(session))
    viewer.state.start(viewer)
    try:
        yield viewer
    finally:
        viewer.state.close()
    assert [each for each in viewer.notices if "Internal error" in each.text] == []
