"""What the history strip says about steps besides their names: the laps that they make, and what each decided."""

from collections import defaultdict
from dataclasses import dataclass

from backedge.history.timeline import Flow, Line, StepOutline
from backedge.model import END, START, Topology


@dataclass(slots=True)
class Lap:
    number: int
    first: int
    last: int
    """With `first`, positions on the line."""


class Laps:
    """Reads a line once. A lap ends where a run takes a back-edge, and a run that takes none has no laps."""

    def __init__(self, line: Line, topology: Topology) -> None:
        self.line, self.topology = line, topology
        self.by_call: defaultdict[str, list[Lap]] = defaultdict(list)
        """The laps of each call of a graph or subgraph, by its `checkpoint_ns`."""
        self.returns: set[int] = set()
        """The positions that were reached by a back-edge."""
        self._labels: dict[Flow, str] = {}
        is_return: dict[Flow, bool] = {}
        under_way: dict[str, Lap] = {}
        for position, outline in enumerate(line):
            flow, call = outline.flow, outline.entry.ns
            if outline.entry.kind == "input":
                under_way.pop(call, None)
            if not flow.nodes or flow.nodes[0] == START:
                continue
            if flow not in is_return:
                is_return[flow] = not topology.at(flow.namespace).back_edges.isdisjoint(flow.edges)
            lap = under_way.get(call)
            if is_return[flow]:
                self.returns.add(position)
                if lap and lap.number == 1:
                    self.by_call[call].append(lap)
                lap = under_way[call] = Lap(lap.number + 1 if lap else 2, position, position)
                self.by_call[call].append(lap)
            elif lap:
                lap.last = position
            else:
                under_way[call] = Lap(1, position, position)

    def route_label(self, outline: StepOutline) -> str:
        """What the routers of a step's nodes returned, where their path maps say."""
        flow = outline.flow
        if flow not in self._labels:
            links = {*(link for link in flow.pending if link[0] in flow.nodes), *((end, END) for end in flow.ends)}
            edges = self.topology.at(flow.namespace).edges
            self._labels[flow] = ", ".join(edge.label for edge in edges if edge.label and edge.link in links)
        return self._labels[flow]
