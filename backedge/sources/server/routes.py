"""Which edges a step took. The server tells only which nodes ran, and which came next."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass

from backedge.model import END, UNNAMED, Edge


@dataclass(frozen=True)
class Routes:
    taken: dict[str, tuple[str, ...]]
    """By node. One that may have led somewhere has the route UNNAMED, so that it is not shown to end the run."""
    doubtful: dict[str, tuple[str, ...]]
    """By node: those that it may or may not have led to."""


def deduce(
    ran: Iterable[str],
    upcoming: Collection[str],
    edges: Collection[Edge],
    earlier: Callable[[], Iterable[Collection[str]]] = tuple,
) -> Routes:
    """A plain edge is always taken. Any other is claimed only where nothing else can account for its target.

    `earlier` gives the nodes of each step before this one, latest first.
    """
    plain = [edge.link for edge in edges if not edge.conditional and edge.target != END]
    taken = {node: [target for source, target in plain if source == node] for node in ran}
    doubtful: dict[str, list[str]] = {}
    for target in dict.fromkeys(upcoming):
        sources = {source for source, end in plain if end == target}
        accounted = not sources.isdisjoint(taken) or (target not in taken and _was_awaited(target, sources, earlier()))
        declared = [
            edge.source for edge in edges if edge.conditional and edge.target == target and edge.source in taken
        ]
        # A Command or a router need not declare where it leads.
        possible = declared or ([] if accounted else list(taken))
        if len(possible) == 1 and not accounted:
            taken[possible[0]].append(target)
        else:
            for node in possible:
                doubtful.setdefault(node, []).append(target)
    return Routes(
        {node: tuple(targets or ([UNNAMED] if node in doubtful else [])) for node, targets in taken.items()},
        {node: tuple(targets) for node, targets in doubtful.items()},
    )


def _was_awaited(target: str, sources: set[str], earlier: Iterable[Collection[str]]) -> bool:
    """Whether a plain edge has led to a node since it last ran, as to one that is deferred."""
    for nodes in earlier if sources else ():
        if not sources.isdisjoint(nodes):
            return True
        if target in nodes:
            break
    return False
