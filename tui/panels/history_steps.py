"""Chooses the steps on each row of the history strip, and finds the laps that they make.

The root graph's steps are on the tracks, and each run of a subgraph has a lane. Folded steps are on neither.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

from backedge.history.instances import instance_of
from backedge.history.timeline import Branch, Flow, StepOutline
from backedge.model import END, START, Topology
from backedge.tui.state.view import View


@dataclass(slots=True)
class Lap:
    number: int
    first: int
    last: int
    """With `first`, indexes into the steps that are shown."""


class Steps:
    """The steps that one run of a graph shows. A lap ends at a back-edge, and a run that takes none has no laps."""

    def __init__(self, view: View, positions: Iterable[int], shows: Callable[[StepOutline], bool]) -> None:
        self._view = view
        self._labels: dict[Flow, str] = {}
        self.positions: list[int] = []
        """Where each step is on the view's line."""
        self.laps: list[Lap] = []
        self.returns: set[int] = set()
        """The indexes of the steps that were reached by a back-edge."""
        self.turns: dict[str, int] = {}
        """The number of each turn whose input is folded away, by the id of that input."""
        inputs = 0
        is_return: dict[Flow, bool] = {}
        lap = None
        for position in positions:
            outline, index = view.line[position], len(self.positions)
            if is_shown := shows(outline):
                self.positions.append(position)
            if outline.entry.kind == "input":
                lap, inputs = None, inputs + 1
                self.turns |= {} if is_shown else {outline.entry.id: inputs}
            if not (flow := outline.flow).nodes or flow.nodes[0] == START:
                continue
            if flow not in is_return:
                is_return[flow] = not self._level(outline).back_edges.isdisjoint(flow.edges)
            if is_return[flow]:
                self.returns.add(index)
                self.laps += [lap] if lap and lap.number == 1 else []
                self.laps.append(lap := Lap(lap.number + 1 if lap else 2, index, index))
            elif lap is None:
                lap = Lap(1, index, index)
            elif is_shown:
                lap.last = index
        self.line = tuple(view.line[position] for position in self.positions)
        self.laps = [lap for lap in self.laps if lap.first < len(self.line)]
        self.branches: tuple[Branch, ...] = (Branch(self.line),)

    def index_of(self, position: int) -> int:
        """The last step that is shown at or before a position, or -1."""
        return bisect_right(self.positions, position) - 1

    @cached_property
    def has_route_labels(self) -> bool:
        return any(map(self.route_label, {outline.flow: outline for outline in self.line}.values()))

    def route_label(self, outline: StepOutline) -> str:
        """What the routers of a step's nodes returned, where their path maps say."""
        flow = outline.flow
        if flow not in self._labels:
            links = {*(link for link in flow.pending if link[0] in flow.nodes), *((end, END) for end in flow.ends)}
            edges = self._level(outline).edges
            self._labels[flow] = ", ".join(edge.label for edge in edges if edge.label and edge.link in links)
        return self._labels[flow]

    def _level(self, outline: StepOutline) -> Topology:
        """Returns the topology of a step's graph or subgraph. The one that is drawn may be another graph's."""
        view, entry = self._view, outline.entry
        if view.thread and view.step:
            own = view.thread.topology_at(entry.id)
            if own is not view.thread.topology_at(view.step.id):
                return own.at(entry.namespace)
        return view.topology.at(entry.namespace)


class Rows:
    """Sorts a view's steps into rows. That reads the whole line, so it is kept for as long as it `serves`."""

    def __init__(self, view: View) -> None:
        self._view, self._kept = view, _kept(view)
        root: list[int] = []
        self._runs: defaultdict[str | None, dict[str, list[int]]] = defaultdict(dict)
        """By the checkpoint that they started from, the positions of each run of a subgraph."""
        for position, outline in enumerate(view.line):
            if instance := instance_of(outline.entry):
                self._runs[outline.entry.anchor_id].setdefault(instance, []).append(position)
            else:
                root.append(position)
        self.most_lanes = max(map(len, self._runs.values()), default=0)
        self.root = Steps(view, root, self._shows)
        self.root.branches = self._root_branches()
        self._lanes: dict[str | None, list[Steps]] = {}

    def serves(self, view: View) -> bool:
        old = self._view
        same = (view.line is old.line, view.branches is old.branches, view.topology is old.topology)
        return all(same) and (view.folded is old.folded or view.folded == old.folded) and _kept(view) == self._kept

    def lanes(self, view: View) -> list[Steps]:
        """The run that a step is in, and those beside it. At the root, the runs that made it or start from it."""
        if not view.line:
            return []
        entry = view.line[view.position].entry
        anchors = (entry.anchor_id,) if entry.ns else (entry.parent_id, entry.id)
        anchor = next((anchor for anchor in anchors if anchor in self._runs), "")
        if anchor not in self._lanes:
            runs = self._runs.get(anchor, {})
            self._lanes[anchor] = [Steps(view, own, self._shows) for own in runs.values()]
        return self._lanes[anchor]

    def _shows(self, outline: StepOutline) -> bool:
        entry = outline.entry
        is_folded = entry.id in self._view.folded and entry.id not in self._kept
        return not is_folded or any(task.failed or task.interrupted for task in entry.tasks)

    def _root_branches(self) -> tuple[Branch, ...]:
        branches: list[Branch] = []
        shown: list[list[int]] = []
        for branch in self._view.branches:
            own = {
                position: outline
                for position, outline in enumerate(branch.outlines, branch.offset)
                if not outline.entry.ns and self._shows(outline)
            }
            parent = branch.parent
            offset = 0 if parent is None else branches[parent].offset + bisect_left(shown[parent], branch.offset)
            branches.append(Branch(tuple(own.values()), parent, offset))
            shown.append(list(own))
        return tuple(branches)


def _kept(view: View) -> frozenset[str]:
    """The folded steps that show all the same: the shown one, the marked one, and those with a finding."""
    if not view.folded or not view.line:
        return frozenset()
    marked = [view.comparison.other.id] if view.comparison else []
    return view.folded & {view.line[view.position].entry.id, *marked, *(each.checkpoint_id for each in view.findings)}
