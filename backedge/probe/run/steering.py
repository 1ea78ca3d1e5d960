"""Decides where one run is held: by its stride, its breakpoints and its allowance of steps."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from backedge.model import GraphInfo
from backedge.model.breakpoints import Boundary, Matcher
from backedge.model.protocol import SetBreakpoints
from backedge.model.topology import NodePath
from backedge.probe.run.gate import Gate


def _evaluate(condition: str, values: Mapping[str, Any]) -> object:
    # The user's own expression, run in the process that runs the user's own code.
    return eval(condition, {"state": values, **values})


@dataclass
class Steering:
    gate: Gate
    breakpoints: Callable[[], SetBreakpoints]
    visits: Counter[NodePath] = field(default_factory=Counter)
    steps_left: int | None = None
    """How many more steps the root graph may take."""
    may_linger_inside: bool = True
    """False where a subgraph that lingered would use up the time limit of the step that it is part of."""
    _matcher: Matcher = field(default_factory=lambda: Matcher(_evaluate))

    def reasons(self, boundary: Boundary, graph: GraphInfo) -> list[str]:
        """Says why breakpoints hold the run here. Ask once for each checkpoint."""
        return self._matcher.reasons(self.breakpoints().breakpoints, boundary, self.visits, graph)

    def count_visits(self, namespace: NodePath, nodes: Collection[str]) -> None:
        """Call this with the nodes of each step that has ended."""
        for node in nodes:
            self.visits[(*namespace, node)] += 1
        if nodes and not namespace and self.steps_left is not None:
            self.steps_left -= 1
        if self.steps_left == 0:
            self.gate.stop()
