"""Works out what a view adds to the drawing of its graph."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

from backedge.history.hooks import FoldedGraph
from backedge.history.tally import Tally
from backedge.layout.canvas import GraphMarks
from backedge.model import END, Entry, GraphInfo, Step
from backedge.model.topology import EdgeKey, NodePath
from backedge.tui.state.view import View


def marks_of(view: View, tally: Tally, compared: frozenset[EdgeKey]) -> GraphMarks:
    """`tally` stands at the shown step, and `compared` holds the edges of the branch that it is compared with."""
    watched = frozenset(each.subject for each in view.breakpoints if each.when in ("before", "after"))
    step = view.step
    if step is None:
        return GraphMarks(running=view.running, breakpoints=watched)
    namespace, now = step.entry.namespace, view.at_end and view.at_head
    running = view.running if now else {}
    ended = not step.next and any(edge.target == END for edge in step.exits)
    # Inside a subgraph, the nodes that hold it are under way, whether or not a node of its own has run.
    ran = [(*namespace, node) for node in (*step.nodes, *([END] if ended else []))]
    current = [*ran, *step.departed, namespace]
    failed = [(*namespace, task.node) for task in step.checkpoint.failed]
    failed += view.failed_nodes
    waiting = [(*each.namespace, each.node) for each in view.waiting] if view.at_end else []
    visits: Counter[NodePath] = Counter()
    taken: Counter[EdgeKey] = Counter()
    fanned: dict[NodePath, int] = {}
    for (ns, flow), steps in tally.flows.items():
        if steps and not _is_beside(step.entry, ns, flow.namespace):
            for node, tasks in Counter(flow.nodes).items():
                visits[*flow.namespace, node] += steps
                fanned[*flow.namespace, node] = max(tasks, fanned.get((*flow.namespace, node), 0))
            for link in (*flow.edges, *((node, END) for node in flow.ends)):
                taken[flow.namespace, *link] += steps
    fanned |= Counter((*namespace, node) for node in step.nodes)
    # The lit edges are those that the words under the step name. The tally has the ones to END already.
    lit = exits_of(step)
    under_way = sorted(key for key in lit | _ways_in(view, step) if key[2] != END)
    flagged = frozenset((*finding.namespace, finding.node) for finding in view.findings if finding.node)
    return GraphMarks(
        visits=visits,
        fanned={path: tasks for path, tasks in fanned.items() if tasks > 1},
        current=_with_parents(current),
        running=running,
        upcoming=frozenset((*namespace, node) for node in step.next),
        waiting=_with_parents(waiting),
        failed=frozenset() if now and view.live else _with_parents(failed),
        flagged=flagged,
        breakpoints=watched,
        taken=taken + Counter(under_way),
        lit=lit,
        other=compared if view.comparison else frozenset(),
    )


def with_hooks_folded(view: View, marks: GraphMarks, graph: FoldedGraph) -> GraphMarks:
    """Moves marks to the graph that is drawn. The way on from the shown step leads through the hooks after it."""
    lit, upcoming = set(marks.lit), set(marks.upcoming)
    for flow in (each.flow for each in view.hooks_ahead):
        lit |= {(flow.namespace, *link) for link in (*flow.pending, *((node, END) for node in flow.ends))}
        upcoming = {(*flow.namespace, target) for _, target in flow.pending}
    taken: Counter[EdgeKey] = Counter()
    for key, count in (Counter(marks.taken) + Counter(lit - marks.lit)).items():
        if drawn := graph.edges.get(key, key):
            taken[drawn] += count
    return replace(
        marks,
        hooks=graph.counts + Counter(dict(_wrappers(view.graph))),
        running=Counter(graph.hosts.get(path, path) for path in Counter(marks.running).elements()),
        upcoming=frozenset(upcoming - graph.hosts.keys()),
        current=frozenset(marks.current - graph.hosts.keys()),
        taken=taken,
        lit=frozenset(filter(None, (graph.edges.get(key, key) for key in lit))),
        other=frozenset(filter(None, (graph.edges.get(key, key) for key in marks.other))),
    )


def _wrappers(graph: GraphInfo | None, namespace: NodePath = ()) -> Iterator[tuple[NodePath, int]]:
    """Yields how many of the user's functions wrap an agent's model and its tools."""
    for name in ("model", "tools"):
        if graph and name in graph.nodes:
            yield (*namespace, name), len(graph.nodes[name].middleware)
    for name, inner in graph.subgraphs.items() if graph else ():
        yield from _wrappers(inner, (*namespace, name))


def _is_beside(entry: Entry, ns: str, namespace: NodePath) -> bool:
    """Whether steps belong to another run of a subgraph that holds this checkpoint. Each run has its own counts."""
    holds = bool(namespace) and entry.namespace[: len(namespace)] == namespace
    return holds and entry.ns != ns and not entry.ns.startswith(f"{ns}|")


def _ways_in(view: View, step: Step) -> frozenset[EdgeKey]:
    """The edges into the subgraphs that hold a step. The tally has them only once those have finished."""
    outlines = view.thread.timeline.outlines if view.thread else {}
    found: set[EdgeKey] = set()
    inner = step.entry
    while (outer := outlines.get(inner.anchor_id or "")) and len(outer.entry.namespace) < len(inner.namespace):
        node, inner = inner.namespace[len(outer.entry.namespace)], outer.entry
        found |= {(inner.namespace, *link) for link in outer.flow.pending if link[1] == node}
    return frozenset(found)


def exits_of(step: Step) -> frozenset[EdgeKey]:
    return frozenset((step.entry.namespace, edge.source, edge.target) for edge in step.exits)


def _with_parents(paths: Iterable[NodePath]) -> frozenset[NodePath]:
    return frozenset(path[:length] for path in paths for length in range(1, len(path) + 1))
