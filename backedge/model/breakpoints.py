"""Decides which breakpoints a checkpoint meets, for a live run, a server's run and a thread that is played back."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from backedge.model.checkpoint import Namespace
from backedge.model.graph import GraphInfo
from backedge.model.protocol import Breakpoint
from backedge.model.topology import NodePath

Evaluate: TypeAlias = Callable[[str, Mapping[str, Any]], object]
"""Gives the value of a condition over a state, or raises."""


@dataclass(frozen=True)
class Boundary:
    """What lies on each side of a checkpoint."""

    namespace: Namespace
    ran: Sequence[str]
    next: Sequence[str]
    values: Mapping[str, Any] = field(default_factory=dict)
    changed: Collection[str] = ()
    instance: str = ""
    """Tells apart the runs of one subgraph."""


def meets(breakpoint: Breakpoint, boundary: Boundary, visits: int = 0) -> bool:
    """Whether a breakpoint on a node or channel is met, its condition apart. `visits` counts the node's runs so far."""
    if breakpoint.when == "condition" or breakpoint.subject[:-1] != boundary.namespace:
        return False
    name = breakpoint.subject[-1]
    if breakpoint.when == "change":
        return name in boundary.changed
    tasks = (boundary.next if breakpoint.when == "before" else boundary.ran).count(name)
    last = visits + (tasks if breakpoint.when == "before" else 0)
    return tasks > 0 and (breakpoint.visit is None or last - tasks < breakpoint.visit <= last)


class Matcher:
    """Remembers which conditions were true, since one on its own is met only when it becomes true."""

    def __init__(self, evaluate: Evaluate) -> None:
        self._evaluate = evaluate
        self._true: set[tuple[Breakpoint, str]] = set()

    def reasons(
        self, breakpoints: Iterable[Breakpoint], boundary: Boundary, visits: Counter[NodePath], graph: GraphInfo | None
    ) -> list[str]:
        """One for each breakpoint that is met. `visits` includes the nodes that have just run; `graph` is the root."""
        reasons = []
        for each in breakpoints:
            if each.when == "condition":
                key, reason = (each, boundary.instance), self._reason(each, boundary.values, graph)
                reasons.append("" if key in self._true else reason)
                (self._true.add if reason else self._true.discard)(key)
            elif meets(each, boundary, visits[each.subject]):
                reasons.append(self._reason(each, boundary.values, graph))
        return [reason for reason in reasons if reason]

    def _reason(self, breakpoint: Breakpoint, values: Mapping[str, Any], graph: GraphInfo | None) -> str:
        try:
            met = not breakpoint.condition or bool(self._evaluate(breakpoint.condition, values))
        except Exception as error:
            missing = _missing_name(error)
            if isinstance(missing, str) and missing not in values and graph and _is_channel(missing, graph):
                return ""  # It has no value yet, or belongs to another level of the graph.
            return f"the condition of `{breakpoint}` raised {type(error).__name__}: {error}"
        return f"breakpoint {breakpoint}" if met else ""


def _is_channel(name: str, graph: GraphInfo) -> bool:
    return name in (graph.channels or ()) or any(_is_channel(name, sub) for sub in graph.subgraphs.values())


def _missing_name(error: Exception) -> object:
    if isinstance(error, NameError):
        return error.name
    return error.args[0] if isinstance(error, KeyError) and error.args else None
