"""Decides, at each checkpoint, whether a breakpoint holds the run."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from backedge.model import START, GraphInfo, Namespace
from backedge.model.protocol import Breakpoint, SetBreakpoints
from backedge.model.topology import NodePath


@dataclass(frozen=True)
class Arrival:
    """A run at a checkpoint that it has just stored."""

    checkpoint_id: str
    ns: str
    namespace: Namespace
    ran: tuple[str, ...]
    next: tuple[str, ...]
    values: Mapping[str, Any]
    changed: Collection[str]
    repeats: bool
    """This run has been here before, with this same state and these same tasks to come."""


class Breakpoints:
    def __init__(self, wanted: SetBreakpoints, graph: GraphInfo, visits: Mapping[NodePath, int]) -> None:
        self.wanted = wanted
        self._graph = graph
        self._visits = Counter(visits)
        self._true: set[tuple[Breakpoint, str]] = set()
        self._stuck: set[str] = set()

    def reason(self, arrival: Arrival) -> str:
        """Why the run must be held here, or an empty string. Ask once for each arrival."""
        self._visits.update((*arrival.namespace, node) for node in arrival.ran)
        if arrival.next == (START,):
            return ""
        reasons = [reason for each in self.wanted.breakpoints if (reason := self._check(each, arrival))]
        if arrival.repeats and self.wanted.stop_when_stuck and arrival.ns not in self._stuck:
            self._stuck.add(arrival.ns)  # Once: a user who continues means it.
            reasons.append("no progress: the cycle came round with its state unchanged")
        return "; ".join(reasons)

    def prime(self, values: Mapping[str, Any]) -> None:
        """A condition that already holds where a run resumes has not just become true."""
        for each in self.wanted.breakpoints:
            if each.when == "condition" and self._evaluate(each, values):
                self._true.add((each, ""))

    def _check(self, breakpoint: Breakpoint, arrival: Arrival) -> str | None:
        if breakpoint.when != "condition":
            return self._evaluate(breakpoint, arrival.values) if self._meets(breakpoint, arrival) else None
        key, reason = (breakpoint, arrival.ns), self._evaluate(breakpoint, arrival.values)
        was_true = key in self._true
        (self._true.add if reason else self._true.discard)(key)
        return None if was_true else reason

    def _meets(self, breakpoint: Breakpoint, arrival: Arrival) -> bool:
        *namespace, name = breakpoint.subject
        if tuple(namespace) != arrival.namespace:
            return False
        if breakpoint.when == "change":
            return name in arrival.changed
        tasks = (arrival.next if breakpoint.when == "before" else arrival.ran).count(name)
        last = self._visits[breakpoint.subject] + (tasks if breakpoint.when == "before" else 0)
        return tasks > 0 and (breakpoint.visit is None or last - tasks < breakpoint.visit <= last)

    def _evaluate(self, breakpoint: Breakpoint, values: Mapping[str, Any]) -> str | None:
        try:
            # The user's own expression, run in the process that runs the user's own code.
            met = not breakpoint.condition or bool(eval(breakpoint.condition, {"state": values, **values}))
        except Exception as error:
            missing = _missing_name(error)
            if isinstance(missing, str) and missing not in values and self._is_channel(missing, self._graph):
                return None  # It has no value yet, or belongs to another level of the graph.
            return f"the condition of `{breakpoint}` raised {type(error).__name__}: {error}"
        return f"breakpoint {breakpoint}" if met else None

    def _is_channel(self, name: str, graph: GraphInfo) -> bool:
        return name in (graph.channels or ()) or any(self._is_channel(name, sub) for sub in graph.subgraphs.values())


def _missing_name(error: Exception) -> object:
    if isinstance(error, NameError):
        return error.name
    return error.args[0] if isinstance(error, KeyError) and error.args else None
