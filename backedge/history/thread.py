"""One thread of a source, kept up to date and read one step at a time."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace

from backedge.errors import BackedgeError
from backedge.history.deltas import Deltas
from backedge.history.launches import LAST_GRAPH, Launches
from backedge.history.spelling import named_checkpoint, named_entry
from backedge.history.steps import NotedCheckpoint, build_step
from backedge.history.timeline import Flow, Line, StepOutline, Timeline
from backedge.model import (
    END,
    START,
    Call,
    Checkpoint,
    Edited,
    Ending,
    Entry,
    Failure,
    GraphInfo,
    Interrupt,
    Launch,
    Link,
    LogLine,
    Namespace,
    Note,
    Rebuilt,
    Status,
    Step,
    Topology,
)
from backedge.model.conventions import IN_WRITES
from backedge.model.notes import Instance
from backedge.model.thread import last_ending
from backedge.sources.base import Source, no_such_thread
from backedge.sources.status import Head
from backedge.sources.tail import index_for_last

_PARALLEL_RUNS = 12
"""Parallel subgraphs store their steps in turns. The last checkpoint of so many is kept, as the next step's parent."""


class History:
    """One thread may call `refresh` while others read steps."""

    def __init__(self, source: Source, thread_id: str) -> None:
        self.source = source
        self.thread_id = thread_id
        self.timeline = Timeline(self._next_of)
        self.topology = Topology()
        """That of the last launch, with all that the thread has shown of that graph."""
        self._other_topologies: dict[str, Topology] = {}
        """The same for each other graph that has run on the thread, by `Launches.graph_id`."""
        self._launches = Launches({})
        self._stored_launches: Mapping[str, Launch] | None = None
        self._unstarted: tuple[str, ...] = ()
        """Without the graph's code, the nodes that are next and have yet to store anything."""
        self._last_read: Mapping[str, tuple[tuple[int, Hashable], NotedCheckpoint]] = {}
        """By `ns`, the checkpoint of the step that was last built, with the `_version` from before it was read."""
        self._first_ids: dict[str, str] = {}
        """The first checkpoint of each run of a subgraph, by its `ns`."""
        self._instances: dict[str, Instance] = {}
        self._deltas = Deltas(self.timeline.outlines, self.checkpoint)

    @classmethod
    def open(cls, source: Source, thread_id: str, *, may_be_new: bool = False, last: int | None = None) -> "History":
        """With `last`, only so many of the newest steps may be read, which spares most of a large file."""
        history = cls(source, thread_id)
        history._absorb(index_for_last(source, thread_id, last) if last else source.index(thread_id))
        if history.timeline.head is None and not may_be_new:
            raise no_such_thread(source, thread_id)
        return history

    def refresh(self) -> list[StepOutline]:
        """Read and return what is new or has changed, oldest first."""
        head = self.timeline.head
        # Writes still arrive on the newest checkpoint, and a writer that does not wait may be late with its parent's.
        return self._absorb(self.source.index(self.thread_id, (head.entry.parent_id or head.entry.id) if head else ""))

    def _absorb(self, entries: Sequence[Entry]) -> list[StepOutline]:
        self._stored_launches = None
        updates = (entry for entry in entries if entry.kind == "update")
        edits = {entry.id: note for entry in updates for note in self.notes(entry.id) if isinstance(note, Edited)}
        known = self.timeline.outlines
        if any(entry.id not in known or known[entry.id].entry != entry for entry in entries):
            self._launches = Launches(self.launches())
        for entry in entries:
            self._first_ids.setdefault(entry.ns, entry.id)
        changed = self.timeline.absorb(map(self._named, entries), edits)
        self._deltas.absorb(changed)
        if changed and (head := self.timeline.head):
            graph = self.launch.graph if self.launch else None
            self._unstarted = () if graph or head.entry.tasks else self._next_of(head.entry)
            self._observe_graphs(graph)
        return changed

    @property
    def launch(self) -> Launch | None:
        """The code that last ran on this thread, if Backedge ran it."""
        return self._launches.last

    def launch_at(self, checkpoint_id: str) -> Launch | None:
        """Returns the code that stored a checkpoint."""
        return self._launches.at(checkpoint_id)

    def other_graph_at(self, checkpoint_id: str) -> GraphInfo | None:
        """Returns the root graph that stored a checkpoint, unless that is the graph that last ran on the thread."""
        launches = self._launches
        return launches.other_graphs.get(launches.graph_id(checkpoint_id))

    def topology_at(self, checkpoint_id: str) -> Topology:
        """Returns the topology of the root graph that stored a checkpoint."""
        return self._other_topologies.get(self._launches.graph_id(checkpoint_id), self.topology)

    @property
    def line(self) -> Line:
        """The newest branch."""
        index = self.timeline.branch_of(self.timeline.head.entry.id) if self.timeline.head else None
        return () if index is None else self.timeline.line(index)

    def topology_of(self, graph: GraphInfo | None, outlines: Iterable[StepOutline]) -> Topology:
        return self._observed(graph, dict.fromkeys(flow for outline in outlines for flow in outline.flows))

    def find(self, wanted: str) -> StepOutline:
        """The checkpoint with this id, or the only one whose id starts or ends so."""
        outlines = self.timeline.outlines
        if wanted in outlines:
            return outlines[wanted]
        matches = [id_ for id_ in outlines if id_.startswith(wanted) or id_.endswith(wanted)]
        if len(matches) != 1:
            problem = f"{len(matches)} checkpoints that match" if matches else "no checkpoint"
            raise BackedgeError(f"Thread {self.thread_id!r} has {problem} {wanted!r}. `backedge history` lists them.")
        return outlines[matches[0]]

    def checkpoint(self, entry: Entry) -> Checkpoint:
        checkpoint, graph = self.source.checkpoint(self.thread_id, entry), self._graph_of(entry)
        return named_checkpoint(checkpoint, graph) if graph and graph.spellings else checkpoint

    def notes(self, checkpoint_id: str) -> Sequence[Note]:
        return self.source.notes(self.thread_id, checkpoint_id)

    def launches(self) -> Mapping[str, Launch]:
        """Returns them as of the last refresh."""
        if self._stored_launches is None:
            self._stored_launches = self.source.launches(self.thread_id)
        return self._stored_launches

    def step(self, outline: StepOutline, topology: Topology | None = None) -> Step:
        entry, version = outline.entry, self._version
        before, own = self._parent_of(entry), self._stored(entry)
        others = [each for each in self._last_read.items() if each[0] != entry.ns]
        self._last_read = dict([*others[-_PARALLEL_RUNS:], (entry.ns, (version, own))])
        level = (topology or self.topology_at(entry.id)).at(entry.namespace)
        step = build_step(outline, own, before, self._graph_at(outline), level)
        return self._with_departures(step, outline) if outline.departures else step

    def instance(self, ns: str) -> Instance | None:
        """Returns what the probe noted about one run of a subgraph."""
        if ns and ns not in self._instances and ns in self._first_ids:
            for note in self.notes(self._first_ids[ns]):
                if isinstance(note, Instance):
                    self._instances[ns] = note
        return self._instances.get(ns)

    def ending(self, outline: StepOutline) -> Ending | None:
        return last_ending(self.notes(outline.entry.id))

    def status(self, leaf: StepOutline) -> Status:
        """Of the branch whose last root checkpoint is `leaf`."""
        return self._head(leaf).status(self.ending(leaf))

    def failure(self, leaf: StepOutline) -> Failure | None:
        """What ended a failed branch: as Backedge saw it, or else as LangGraph stored it."""
        if (ending := self.ending(leaf)) and ending.failure:
            return ending.failure
        tasks = self.checkpoint(leaf.entry).tasks
        return next((Failure(task.error, node=task.node) for task in tasks if task.error), None)

    def waiting(self, leaf: StepOutline) -> tuple[Interrupt, ...]:
        """The interrupts that wait at a branch's last root checkpoint, each with the node that raised it."""
        return self._head(leaf).waiting()

    def _next_of(self, entry: Entry) -> tuple[str, ...]:
        return self.checkpoint(entry).next

    def _observe_graphs(self, last: GraphInfo | None) -> None:
        """Completes each graph's topology with its own steps alone."""
        launches = self._launches
        if not launches.other_graphs:
            self.topology, self._other_topologies = self._observed(last, self.timeline.flows), {}
            return
        own: defaultdict[str, list[StepOutline]] = defaultdict(list)
        for id_, outline in self.timeline.outlines.items():
            own[launches.graph_id(id_)].append(outline)
        self.topology = self.topology_of(last, own[LAST_GRAPH])
        self._other_topologies = {id_: self.topology_of(each, own[id_]) for id_, each in launches.other_graphs.items()}

    def _observed(self, graph: GraphInfo | None, flows: Iterable[Flow]) -> Topology:
        reached = {}
        if graph is None:
            reached = {namespace: [*nodes] for namespace, nodes in self.timeline.started.items()}
            reached.setdefault((), []).extend(self._unstarted)
        return _observe(graph.topology if graph else Topology(), list(flows), reached)

    @property
    def _version(self) -> tuple[int, Hashable]:
        """A secret may be learned after the rows that hold it have been read."""
        return self.timeline.version, self.source.secrets_of(self.thread_id).version

    def _parent_of(self, entry: Entry) -> NotedCheckpoint | None:
        """Steps are mostly read in order. A parent that was read when its child was already stored was whole then."""
        if (parent := self.timeline.outlines.get(entry.parent_id or "")) is None:
            return None
        version, last = self._last_read.get(entry.ns, (None, None))
        if last and last.entry is parent.entry and version == self._version:
            return last
        return self._stored(parent.entry)

    def _head(self, leaf: StepOutline) -> Head:
        return Head(leaf.entry, [outline.entry for outline in self.timeline.within(leaf.entry.id)], self.checkpoint)

    def _with_departures(self, step: Step, outline: StepOutline) -> Step:
        """What those nodes logged and spent has no step of its own to show at."""
        notes = (note for entry, _ in outline.departures for note in self.notes(entry.id))
        return replace(
            step,
            departed=tuple((*flow.namespace, node) for _, flow in outline.departures for node in flow.nodes),
            notes=(*step.notes, *(note for note in notes if isinstance(note, LogLine | Call))),
        )

    def _stored(self, entry: Entry) -> NotedCheckpoint:
        checkpoint, notes = self.checkpoint(entry), self.notes(entry.id)
        left_out = {name for name in entry.deltas if checkpoint.values.get(name) is IN_WRITES}
        left_out -= {note.channel for note in notes if isinstance(note, Rebuilt)}
        return NotedCheckpoint(entry, checkpoint, notes, {name: self._deltas.infer(entry, name) for name in left_out})

    def _named(self, entry: Entry) -> Entry:
        """Returns an entry with the real names of its nodes, and of those that hold its subgraph."""
        if (launch := self.launch_at(entry.id)) is None:
            return entry
        if entry.ns:
            entry = replace(entry, namespace=launch.graph.path_of(entry.namespace))
        known = launch.graph.at(entry.namespace)
        if known and all(node in known.nodes for task in entry.tasks for node in (task.node, *task.routes)):
            return entry
        graph = self._graph_of(entry)
        return named_entry(entry, graph) if graph and graph.spellings else entry

    def _graph_of(self, entry: Entry) -> GraphInfo | None:
        """Returns the graph or subgraph that stored a checkpoint."""
        if (launch := self.launch_at(entry.id)) is None:
            return None
        instance = self.instance(entry.ns)
        return (instance and instance.graph) or launch.graph.at(entry.namespace)

    def _graph_at(self, outline: StepOutline) -> GraphInfo | None:
        graph = self._graph_of(outline.entry)
        # A node may call other graphs than the one that it is known to hold.
        return graph if graph and all(node in graph.nodes for node in outline.flow.nodes) else None


def _observe(
    declared: Topology, flows: Sequence[Flow], reached: Mapping[Namespace, Iterable[str]], namespace: Namespace = ()
) -> Topology:
    """Completes a declared topology with what runs have shown, or recovers an empty one from them alone.

    `reached` gives nodes that exist although no flow has run them: they failed, wait, or are next.
    """
    depth = len(namespace)
    here = [flow for flow in flows if flow.namespace == namespace]
    inner = dict.fromkeys(flow.namespace[depth] for flow in flows if len(flow.namespace) > depth)
    nodes = [*(node for flow in here for node in flow.nodes), *reached.get(namespace, ()), *inner]
    # A route to a node that does not exist is stored like any other, and is no edge.
    real = {*declared.nodes, *nodes}
    links: list[Link] = []
    for flow in here:
        links += [*flow.edges, *(link for link in flow.pending if link[1] in real), *((end, END) for end in flow.ends)]
    topology = declared.with_observed([START, *nodes] if here else nodes, links)
    subgraphs = dict(declared.subgraphs)
    for node in inner:
        below = [flow for flow in flows if flow.namespace[depth : depth + 1] == (node,)]
        subgraphs[node] = _observe(declared.at([node]), below, reached, (*namespace, node))
    return topology if subgraphs == topology.subgraphs else replace(topology, subgraphs=subgraphs)
