"""Visits, edges and laps up to a point in a run."""

from collections import Counter, defaultdict

from backedge.history.timeline import Flow, Line, StepOutline
from backedge.model import END, Topology
from backedge.model.topology import EdgeKey, NodePath


def edges_of(outline: StepOutline) -> list[EdgeKey]:
    return [
        (flow.namespace, *link)
        for flow in outline.flows
        for link in (*flow.edges, *((node, END) for node in flow.ends))
    ]


def run_start(line: Line, position: int, earliest: int = 0) -> int | None:
    """Where the run that holds a position began: at the last input to the root graph, from `earliest` on."""
    inputs = (index for index in range(position, earliest - 1, -1) if line[index].entry.kind == "input")
    return next((index for index in inputs if not line[index].entry.ns), None)


class Tally:
    """Moves along a line by adding or removing steps, so that scrubbing costs the same on a thread of any length."""

    def __init__(self) -> None:
        self.visits: Counter[NodePath] = Counter()
        """The tasks of each node."""
        self.edges: Counter[EdgeKey] = Counter()
        self.flows: Counter[tuple[str, Flow]] = Counter()
        """The steps of each kind, by the `checkpoint_ns` of the run that took them."""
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
            self._restart(run_start(line, position) or 0)
        self._line, self._topology = line, topology
        if position >= self._end and (start := run_start(line, position, self._end)) is not None:
            self._restart(start)
        self._count_all(line[position + 1 : self._end], -1)
        self._count_all(line[self._end : position + 1], 1)
        self._end = position + 1

    def _restart(self, start: int) -> None:
        self._start = self._end = start
        for counter in (self.visits, self.edges, self.flows, self._returns):
            counter.clear()

    def _count_all(self, outlines: Line, by: int) -> None:
        """A loop repeats a few flows, so each is counted once, with its number."""
        alike: defaultdict[tuple[object, ...], list[StepOutline]] = defaultdict(list)
        for outline in outlines:
            alike[outline.flows, outline.entry.ns].append(outline)
        for group in alike.values():
            self._count(group[0], by * len(group))

    def _count(self, outline: StepOutline, by: int) -> None:
        for flow in outline.flows:
            for node in flow.nodes:
                self.visits[(*flow.namespace, node)] += by
        for entry, flow in ((outline.entry, outline.flow), *outline.departures):
            self.flows[entry.ns, flow] += by
        for edge in edges_of(outline):
            self.edges[edge] += by
        if not self._topology.at(outline.entry.namespace).back_edges.isdisjoint(outline.flow.edges):
            self._returns[outline.entry.ns] += by
