"""Picks the form that suits the space, and remembers the layouts that it tried."""

from functools import lru_cache

from backedge.layout.arrange import lay_out
from backedge.layout.canvas import Canvas
from backedge.layout.forms import COMPACT, FORMS, Form
from backedge.layout.marks import NodePath
from backedge.model.topology import Topology

_LAYOUTS_KEPT = 4 * len(FORMS)


class Fitter:
    def __init__(self, topology: Topology) -> None:
        self.topology = topology
        self._canvas = lru_cache(_LAYOUTS_KEPT)(self._new_canvas)

    def fit(self, width: int, height: int, opened: frozenset[NodePath]) -> Canvas:
        """The roomiest form that fits, or the compact one when none does."""

        def fits(form: Form) -> bool:
            drawing = self._canvas(form, opened).drawing
            return drawing.width <= width and drawing.height <= height

        # Trying the compact form first means that a large graph is laid out only once.
        return self._canvas(next(filter(fits, FORMS)) if fits(COMPACT) else COMPACT, opened)

    def _new_canvas(self, form: Form, opened: frozenset[NodePath]) -> Canvas:
        return Canvas(lay_out(self.topology, form, opened))
