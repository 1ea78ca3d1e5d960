"""The hooks of an agent's middleware: which of their steps matter, and the graph without the others.

`create_agent` makes a node of each hook. They run in chains, before and after its `model` node and the whole agent.
"""

import re
from collections import Counter
from collections.abc import Iterator, Set
from dataclasses import dataclass, field, replace

from backedge.history.message_changes import is_to_conversation
from backedge.model import END, Edge, Link, Step, Topology
from backedge.model.topology import EdgeKey, NodePath

_HOOK = re.compile(r".+\.((?:before|after)_(?:agent|model))")
_MODEL = "model"
_JUMP = "jump_to"
"""The channel by which a hook changes the route."""
_LEADS_TO = {
    "before_agent": ("before_agent", "before_model", _MODEL),
    "before_model": ("before_model", _MODEL),
    "after_agent": ("after_agent", END),
}
"""What may follow a hook that does not jump, nearest first."""


def is_hook(node: str) -> bool:
    return _HOOK.fullmatch(node) is not None


def acting_hooks(step: Step) -> Iterator[str]:
    """Yields the hooks that changed the conversation or the route in a step, and those that failed or asked there."""
    conversations = {change.channel for change in step.changes if is_to_conversation(change)}
    declared = {edge.link for edge in step.graph.edges} if step.graph and step.graph.edges else None
    for task in step.tasks:
        if is_hook(task.node) and (
            task.error
            or task.interrupts
            or any(name in conversations or (name == _JUMP and value is not None) for name, value in task.writes)
            or (declared and any((task.node, route) not in declared for route in task.routes))
        ):
            yield task.node
    yield from (task.node for task in step.checkpoint.tasks if is_hook(task.node) and (task.error or task.interrupts))


def is_idle_middleware(step: Step) -> bool:
    """Says whether only hooks ran in a step, and none of them acted."""
    return (
        bool(step.tasks)
        and all(map(is_hook, step.nodes))
        and set(acting_hooks(step)).isdisjoint(step.nodes)
        and not any(map(is_to_conversation, step.changes))  # Its writes may not be stored.
    )


@dataclass
class FoldedGraph:
    """A graph in which idle hooks are only a count on the model that they wrap."""

    topology: Topology
    hosts: dict[NodePath, NodePath] = field(default_factory=dict)
    """For each hook that is left out, the node that has it in its count."""
    edges: dict[EdgeKey, EdgeKey | None] = field(default_factory=dict)
    """For each edge of such a hook, the edge that stands for it, if any does."""

    @property
    def counts(self) -> Counter[NodePath]:
        return Counter(self.hosts.values())


def fold_hooks(topology: Topology, kept: Set[NodePath], taken: Set[EdgeKey]) -> FoldedGraph:
    """Leaves out every hook but those `kept`, with the jumps that it could have made and has not `taken`."""
    folded = FoldedGraph(topology)
    folded.topology = _fold(topology, (), kept, taken, folded)
    return folded


def _fold(
    level: Topology, namespace: NodePath, kept: Set[NodePath], taken: Set[EdgeKey], into: FoldedGraph
) -> Topology:
    subgraphs = {node: _fold(inner, (*namespace, node), kept, taken, into) for node, inner in level.subgraphs.items()}
    hooks = (node for node in level.nodes if is_hook(node) and (*namespace, node) not in kept)
    merged = {node: other for node in hooks if (other := _neighbour(level, node))} if _MODEL in level.nodes else {}
    if not merged:
        return level if subgraphs == level.subgraphs else replace(level, subgraphs=subgraphs)

    def stand_in(node: str) -> str:
        for _ in merged:  # A graph that only names its nodes like hooks may have a ring of them.
            node = merged.get(node, node)
        return node

    if any(stand_in(node) in merged for node in merged):
        return replace(level, subgraphs=subgraphs)
    chained = {edge.source for edge in level.edges if _phase(edge.target) == "after_model"}
    edges: dict[Link, Edge] = {}
    for edge in level.edges:
        key, link = (namespace, *edge.link), (stand_in(edge.source), stand_in(edge.target))
        is_within_chain = merged.get(edge.source) == edge.target or merged.get(edge.target) == edge.source
        # The last hook after the model holds the model's own routes.
        holds_routes = _phase(edge.source) == "after_model" and edge.source not in chained
        repeats_model = link == (_MODEL, _MODEL) or (
            edge.source in merged and _phase(edge.target) in ("before_model", _MODEL)
        )
        is_jump = repeats_model or (edge.source in merged and not holds_routes)
        is_drawn = not is_within_chain and (key in taken or not is_jump)
        if is_drawn:
            edges.setdefault(link, replace(edge, source=link[0], target=link[1]))
        if link != edge.link or not is_drawn:
            into.edges[key] = (namespace, *link) if is_drawn else None
    into.hosts |= {(*namespace, node): (*namespace, _MODEL) for node in merged}
    return Topology(tuple(node for node in level.nodes if node not in merged), tuple(edges.values()), subgraphs)


def _neighbour(level: Topology, hook: str) -> str | None:
    """Returns the node that takes over a hook's edges: the one before it after the model, and else the next."""
    if (phase := _phase(hook)) == "after_model":
        return next((edge.source for edge in level.edges if edge.target == hook), None)
    onward = [edge.target for edge in level.edges if edge.source == hook and edge.link not in level.back_edges]
    return next((node for wanted in _LEADS_TO[phase] for node in onward if _phase(node) == wanted), None)


def _phase(node: str) -> str:
    """Returns when a hook runs, and for any other node its name."""
    return match[1] if (match := _HOOK.fullmatch(node)) else node
