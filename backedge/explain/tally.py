"""Visits, edges and laps up to a point in a run."""

from collections import Counter

from backedge.explain.timeline import Line, Waypoint
from backedge.layout.marks import EdgeKey, NodePath
from backedge.model import END, Topology


def edges_of(waypoint: Waypoint) -> list[EdgeKey]:
    return [
        (flow.namespace, *link)
        for flow in waypoint.flows
        for link in (*flow.edges, *((node, END) for node in flow.ends))
    ]


def run_start(line: Line, position: int) -> int:
    """Where the run that holds a position began: at the last input to the root graph."""
    while position > 0 and (line[position].entry.kind != "input" or line[position].entry.ns):
        position -= 1
    return position


class Tally:
    """Moves along a line by adding or removing steps, so that scrubbing costs the same on a thread of any length."""

    def __init__(self) -> None:
        self.visits: Counter[NodePath] = Counter()
        self.edges: Counter[EdgeKey] = Counter()
        self._returns: Counter[str] = Counter()
        self._line: Line = ()
        self._topology = Topology()
        self._start = self._end = 0

    def lap(self, ns: str) -> int:
        """One more than the steps that came over a back-edge, in one call of a graph or subgraph."""
        return self._returns[ns] + 1

    def move(self, line: Line, position: int, topology: Topology) -> None:
        same_past = line is self._line or line[: self._end] == self._line[: self._end]
        if not same_past or topology is not self._topology or position < self._start:
            self._restart(run_start(line, position))
        self._line, self._topology = line, topology
        while self._end > position + 1:
            self._end -= 1
            self._count(line[self._end], -1)
        while self._end <= position:
            waypoint = line[self._end]
            if waypoint.entry.kind == "input" and not waypoint.entry.ns:
                self._restart(self._end)
            self._count(waypoint, 1)
            self._end += 1

    def _restart(self, start: int) -> None:
        self._start = self._end = start
        for counter in (self.visits, self.edges, self._returns):
            counter.clear()

    def _count(self, waypoint: Waypoint, by: int) -> None:
        for flow in waypoint.flows:
            for node in flow.nodes:
                self.visits[(*flow.namespace, node)] += by
        for edge in edges_of(waypoint):
            self.edges[edge] += by
        if not self._topology.at(waypoint.entry.namespace).back_edges.isdisjoint(waypoint.flow.edges):
            self._returns[waypoint.entry.ns] += by
