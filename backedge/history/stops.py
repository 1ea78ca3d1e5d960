"""Says which breakpoints a stored step meets. Conditions are read by a small interpreter, and run no code."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from backedge.model import START, GraphInfo, Object, Step, Unknown, Value
from backedge.model.breakpoints import Boundary, Matcher
from backedge.model.protocol import Breakpoint
from backedge.model.topology import NodePath

_FUNCTIONS = {each.__name__: each for each in (abs, all, any, bool, float, int, len, max, min, round, sorted, str, sum)}


def breakpoints_met(
    breakpoints: Collection[Breakpoint], step: Step, visits: Counter[NodePath], graph: GraphInfo | None
) -> list[str]:
    """Returns the reasons for which a live run would have been held at the step."""
    if step.next == (START,):
        return []
    changed = [change.channel for change in step.changes if change.effect != "unchanged"]
    boundary = Boundary(step.entry.namespace, step.nodes, step.next, step.values, changed)
    matcher, conditions = Matcher(_evaluate), [each for each in breakpoints if each.when == "condition"]
    if step.entry.step > 0:  # A condition that held one step earlier has not just become true.
        matcher.reasons(conditions, replace(boundary, values=step.before), visits, graph)
    return matcher.reasons(breakpoints, boundary, visits, graph)


def _evaluate(condition: str, values: Mapping[str, Value]) -> object:
    from simpleeval import EvalWithCompoundTypes

    def look_up(node: Any) -> Any:
        if node.id in values:
            return _readable(values[node.id])
        if node.id == "state":
            return {name: _readable(value) for name, value in values.items() if not isinstance(value, Unknown)}
        raise NameError(f"name {node.id!r} is not defined", name=node.id)

    return EvalWithCompoundTypes(functions=dict(_FUNCTIONS), names=look_up).eval(condition)


def _readable(value: Value) -> Any:
    """An object becomes the dict of its fields, which the interpreter also reads as attributes."""
    if isinstance(value, Unknown):
        raise ValueError(f"a value is not known ({value.reason})")
    if isinstance(value, Object):
        return _readable(value.fields["value"] if value.fields.keys() == {"value"} else value.fields)
    if isinstance(value, dict):
        return {key: _readable(item) for key, item in value.items()}
    return [_readable(item) for item in value] if isinstance(value, list) else value
