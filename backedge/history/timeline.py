"""A thread's checkpoints as a tree of branches, with what ran to reach each one. Needs no values."""

import copy
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise, product
from operator import attrgetter

from backedge.model import START, Edited, Entry, Link, Namespace
from backedge.model.conventions import is_handler_node


@dataclass(frozen=True, slots=True, eq=False)
class Flow:
    """How a run moved to reach a checkpoint. Equal flows are mostly one object, since loops repeat a few of them."""

    namespace: Namespace
    nodes: tuple[str, ...] = ()
    """Once per task."""
    edges: tuple[Link, ...] = ()
    """That led to those nodes."""
    pending: tuple[Link, ...] = ()
    """Routes whose targets have yet to run."""
    ends: tuple[str, ...] = ()
    """The nodes that led nowhere."""


_flow = lru_cache(maxsize=4096)(Flow)


@dataclass(frozen=True, slots=True)
class StepOutline:
    entry: Entry
    flow: Flow
    attributable: bool
    """Whether the writes that are stored on its parent are the ones that produced it."""
    departures: tuple[tuple[Entry, Flow], ...] = ()
    """Nodes that left its subgraphs by `Command(graph=PARENT)` and so stored no step, with where they started."""

    @property
    def flows(self) -> tuple[Flow, ...]:
        return (self.flow, *(flow for _, flow in self.departures)) if self.departures else (self.flow,)


Line = tuple[StepOutline, ...]
"""One branch from the thread's start. A subgraph's checkpoints follow the one from which its node started."""


@dataclass(frozen=True, slots=True)
class Branch:
    outlines: Line
    """Those that it shares with no older branch."""
    parent: int | None = None
    """The index of the branch that it left."""
    offset: int = 0
    """How many outlines of that branch's line come before its own."""


def line_of(branches: Sequence[Branch], index: int) -> Line:
    """A branch from the thread's start. A view has branches of its own, which no other thread changes."""
    branch = branches[index]
    line = branch.outlines
    while branch.parent is not None:
        shared, branch = branch.offset, branches[branch.parent]
        line = branch.outlines[: shared - branch.offset] + line
    return line


_TaskSummary = tuple[str, tuple[str, ...], bool, bool]
"""A task's node, routes, and whether it finished or failed. With no id, it is equal from lap to lap."""
_summary_of = attrgetter("node", "routes", "finished", "failed")


@lru_cache(maxsize=4096)
def _flow_after(
    namespace: Namespace,
    awaited: tuple[Link, ...],
    tasks: tuple[_TaskSummary, ...],
    *,
    is_first: bool,
    attributable: bool,
) -> Flow:
    """Works out a step's flow from its tasks and from the routes that were pending before it."""
    nodes = tuple(node for node, *_ in tasks)
    ran = set(nodes)
    edges = [link for link in awaited if link[1] in ran]
    if is_first:
        edges = [(START, node) for node in dict.fromkeys(nodes) if node != START]
    # An error handler's task comes straight after the one that failed.
    handled = ((node, after) for (node, _, _, failed), (after, *_) in pairwise(tasks) if failed)
    edges += dict.fromkeys(link for link in handled if is_handler_node(link[1]))
    pending = [link for link in awaited if link[1] not in ran]
    ends: list[str] = []
    if attributable:
        pending += [(node, route) for node, routes, _, _ in tasks for route in routes]
        ends += dict.fromkeys(node for node, routes, finished, _ in tasks if finished and not routes)
    return _flow(namespace, nodes, tuple(edges), tuple(dict.fromkeys(pending)), tuple(ends))


class Timeline:
    """A thread's checkpoints as a tree of branches, with no values. It grows as entries are absorbed."""

    def __init__(self, next_of: Callable[[Entry], tuple[str, ...]]) -> None:
        """`next_of` reads a checkpoint's `next`. It is slow, and seldom needed."""
        self._next_of = next_of
        self.outlines: dict[str, StepOutline] = {}
        self.head: StepOutline | None = None
        """The newest checkpoint of the root graph: where LangGraph would resume."""
        self.started: defaultdict[Namespace, dict[str, None]] = defaultdict(dict)
        """The nodes that have had a task, in the order of their first."""
        self.flows: Counter[Flow] = Counter()
        """The flows of all outlines, in the order of their first, each with how many outlines have it."""
        self._children: defaultdict[str | None, tuple[str, ...]] = defaultdict(tuple)
        self._nested: defaultdict[str | None, list[str]] = defaultdict(list)
        self._branches: tuple[Branch, ...] | None = None
        self._changes: list[str] = []
        """The id of each checkpoint, every time that it was added or changed."""

    @property
    def version(self) -> int:
        return len(self._changes)

    def changed_since(self, version: int) -> list[str]:
        return self._changes[version:]

    def snapshot(self) -> "Timeline":
        """Returns a copy that later entries leave as it is."""
        copied = copy.copy(self)
        copied.outlines, copied._children = self.outlines.copy(), self._children.copy()
        copied._changes, copied.started = self._changes.copy(), copy.deepcopy(self.started)
        copied.flows = self.flows.copy()
        copied._nested = defaultdict(list, {anchor: ids.copy() for anchor, ids in self._nested.items()})
        return copied

    def absorb(self, entries: Iterable[Entry], edits: Mapping[str, Edited]) -> list[StepOutline]:
        """Add entries, oldest first, or replace them with fuller ones. Returns what is new or changed.

        `edits` gives the edges that lead on from updates, which LangGraph does not reliably store.
        """
        changed: list[StepOutline] = []
        for entry in entries:
            old, edit = self.outlines.get(entry.id), edits.get(entry.id)
            if edit and not edit.channels:
                entry = replace(entry, is_reroute=True)
            if old is None:
                self._link(entry)
            elif old.entry == entry and not changed and entry.kind != "update":
                continue
            outline = self._outline(entry, edit.routes if edit else ())
            if old and outline == old:
                continue
            changed.append(outline)
            self._changes.append(entry.id)
            self.outlines[entry.id] = outline
            self._count_flows(old, outline)
            for task in entry.tasks:
                self.started[entry.namespace][task.node] = None
            if not entry.ns and (self.head is None or entry.id >= self.head.entry.id):
                self.head = outline
        if changed:
            self._branches = None
        return changed

    @property
    def branches(self) -> tuple[Branch, ...]:
        """Each branch is followed by those that left it, the last to leave first: drawn so, none cross."""
        if self._branches is None:
            self._branches = tuple(self._grow())
        return self._branches

    def line(self, index: int) -> Line:
        return line_of(self.branches, index)

    def branch_of(self, checkpoint_id: str) -> int | None:
        """The oldest branch that holds a checkpoint."""
        wanted = self.outlines.get(checkpoint_id)
        for index, branch in enumerate(self.branches):
            if any(outline is wanted for outline in reversed(branch.outlines)):
                return index
        return None

    def within(self, checkpoint_id: str) -> list[StepOutline]:
        """The checkpoints of the subgraphs that started from a checkpoint, at any depth, oldest first."""
        found: list[str] = []
        anchors = [checkpoint_id]
        while anchors:
            inner = self._nested.get(anchors.pop(), ())
            found += inner
            anchors += inner
        return [self.outlines[id_] for id_ in sorted(found)]

    def frontier(self) -> Iterator[StepOutline]:
        """Yields the checkpoints that may still gain notes: the head, and the last of each subgraph under way there."""
        if self.head:
            yield self.head
            last = {each.entry.ns: each for each in self.within(self.head.entry.id)}
            yield from (each for each in last.values() if each.entry.tasks or each.flow.pending)

    def is_continued(self, checkpoint_id: str) -> bool:
        """Says whether a step has followed from a checkpoint."""
        return any(self.outlines[child].entry.kind == "loop" for child in self._children.get(checkpoint_id, ()))

    def enclosing(self, outline: StepOutline) -> StepOutline | None:
        """The checkpoint from which a subgraph's node started. It must be older, so that damaged ids make no cycle."""
        outer = self.outlines.get(outline.entry.anchor_id or "")
        return outer if outer and outer.entry.id < outline.entry.id else None

    def root_of(self, outline: StepOutline) -> StepOutline:
        """The root graph's checkpoint from which a subgraph's checkpoint descends."""
        while outer := self.enclosing(outline):
            outline = outer
        return outline

    def _count_flows(self, old: StepOutline | None, new: StepOutline) -> None:
        for flow in new.flows:
            self.flows[flow] += 1
        for flow in old.flows if old else ():
            self.flows[flow] -= 1
            if not self.flows[flow]:
                del self.flows[flow]

    def _link(self, entry: Entry) -> None:
        # Only ever to an older checkpoint, so that damaged ids cannot make a cycle.
        parent = self.outlines.get(entry.parent_id or "")
        if parent and parent.entry.ns == entry.ns:
            self._children[parent.entry.id] += (entry.id,)
        elif not entry.ns:
            self._children[None] += (entry.id,)
        if entry.ns:
            self._nested[self._anchor(entry)].append(entry.id)
        elif entry.kind == "fork":
            # An edit inside a subgraph is stored just before the fork of the root graph that runs it.
            inner = self._nested.get(entry.parent_id, [])
            if inner and self.outlines[inner[-1]].entry.kind == "update":
                self._nested[entry.id].append(inner.pop())

    def _anchor(self, entry: Entry) -> str | None:
        """A fork inside a subgraph forks the root graph too, yet still names the root checkpoint that it left."""
        head = self.head.entry if self.head else None
        if head and (entry.anchor_id not in self.outlines or (head.kind, head.parent_id) == ("fork", entry.anchor_id)):
            return head.id
        return entry.anchor_id

    def _outline(self, entry: Entry, known_routes: tuple[Link, ...]) -> StepOutline:
        parent = self.outlines.get(entry.parent_id or "")
        if parent and entry.kind == "fork" and entry.step == parent.entry.step + 1:
            return StepOutline(entry, _flow(entry.namespace, (), (), parent.flow.pending), False)
        if parent and entry.ran and entry.step == parent.entry.step + 1 and not parent.entry.tasks:
            sources = parent.flow.nodes or ((START,) if parent.entry.step <= 0 else ())
            links = product(sources, entry.ran) if 1 in (len(sources), len(entry.ran)) else ()
            return StepOutline(entry, _flow(entry.namespace, entry.ran, tuple(links)), False)
        if parent is None or entry.kind != "loop" or entry.step != parent.entry.step + 1 or not parent.entry.tasks:
            return StepOutline(entry, _flow(entry.namespace, (), (), known_routes), False)
        attributable, tasks = self._owns_writes(entry), tuple(map(_summary_of, parent.entry.tasks))
        is_first = parent.entry.kind == "input"
        flow = _flow_after(entry.namespace, parent.flow.pending, tasks, is_first=is_first, attributable=attributable)
        left = tuple(self._departures(parent.entry.id)) if attributable and parent.entry.id in self._nested else ()
        return StepOutline(entry, flow, attributable, left)

    def _departures(self, anchor_id: str) -> Iterator[tuple[Entry, Flow]]:
        """The enclosing step is over, so a subgraph's task that was due and stored nothing has left by a command."""
        inner = (self.outlines[id_] for id_ in self._nested[anchor_id] if id_ in self.outlines)
        for last in {outline.entry.ns: outline for outline in inner}.values():
            entry, pending = last.entry, last.flow.pending
            if not pending or any(task.failed or task.interrupted for task in entry.tasks):
                continue
            if nodes := tuple((Counter(self._next_of(entry)) - Counter(task.node for task in entry.tasks)).elements()):
                yield entry, _flow(entry.namespace, nodes, tuple(link for link in pending if link[1] in nodes))

    def _owns_writes(self, entry: Entry) -> bool:
        """A checkpoint has room for one set of writes, and keeps the first. A later child's own were dropped."""
        for sibling in self._children.get(entry.parent_id, ()):
            if sibling == entry.id:
                break
            if self.outlines[sibling].entry.kind in ("loop", "update"):
                return False
        return True

    def _grow(self) -> Iterator[Branch]:
        starts: list[tuple[str, int | None, int]] = [(id_, None, 0) for id_ in reversed(self._children[None])]
        index = 0
        while starts:
            first, parent, offset = starts.pop()
            own: list[StepOutline] = []
            children: tuple[str, ...] = (first,)
            while children:
                id_ = children[0]
                own.append(self.outlines[id_])
                children = self._children.get(id_, ())
                if len(children) > 1:
                    starts += [(child, index, offset + len(own)) for child in reversed(children[1:])]
                if id_ in self._nested:
                    own += self.within(id_)
            yield Branch(tuple(own), parent, offset)
            index += 1
