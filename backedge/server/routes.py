"""Which edges a step took. The server tells only which nodes ran, and which came next."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from backedge.model import END, UNNAMED, Edge


@dataclass(frozen=True)
class Routes:
    taken: dict[str, tuple[str, ...]]
    """By node. One that may have led somewhere has the route UNNAMED, so that it is not shown to end the run."""
    doubtful: dict[str, tuple[str, ...]]
    """By node: those that it may or may not have led to."""


def deduce(ran: Iterable[str], upcoming: Collection[str], edges: Collection[Edge]) -> Routes:
    """A plain edge is always taken. Any other is claimed only where no other node can account for its target."""
    nodes = list(dict.fromkeys(ran))
    plain = [edge.link for edge in edges if not edge.conditional and edge.target != END]
    taken = {node: [target for source, target in plain if source == node] for node in nodes}
    doubtful: dict[str, list[str]] = {}
    for target in dict.fromkeys(upcoming):
        certain = [node for node in nodes if (node, target) in plain]
        possible = [
            edge.source for edge in edges if edge.conditional and edge.target == target and edge.source in taken
        ]
        if not certain and not possible:
            # An undeclared route from this step, unless the target is a deferred node that an earlier step led to.
            possible = nodes if len(nodes) > 1 or not any(edge.target == target for edge in edges) else []
            possible = possible or [node for node in nodes if not taken[node] and not _leads_on(node, edges)]
        if len(possible) == 1 and not certain:
            taken[possible[0]].append(target)
        else:
            for node in possible:
                doubtful.setdefault(node, []).append(target)
    return Routes(
        {node: tuple(targets or ([UNNAMED] if node in doubtful else [])) for node, targets in taken.items()},
        {node: tuple(targets) for node, targets in doubtful.items()},
    )


def _leads_on(node: str, edges: Collection[Edge]) -> bool:
    return any(edge.source == node and edge.target != END for edge in edges)
