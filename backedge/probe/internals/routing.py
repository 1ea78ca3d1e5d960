"""Reads from a traceback whether a task failed in one of its conditional edges."""

from collections.abc import Sequence
from types import CodeType, FrameType
from typing import Any, NamedTuple

_BRANCH, _GRAPH = "langgraph.graph._branch", "langgraph.pregel.main"


class Routing(NamedTuple):
    """A conditional edge that was being followed."""

    name: str
    code: CodeType | None
    state: Any
    returned: Sequence[Any]
    """What the router gave, if it did not raise."""
    choices: Sequence[Any]
    """The keys of its path map."""


def routing_in(frames: Sequence[FrameType]) -> Routing | None:
    """Takes the frames below a task, outermost first. A router in a graph that the task called is not the task's."""
    modules = [frame.f_globals.get("__name__") for frame in frames]
    if _BRANCH not in modules or _GRAPH in modules[: modules.index(_BRANCH)]:
        return None
    own = frames[modules.index(_BRANCH)].f_locals
    if "value" not in own:  # It was still applying the node's writes, to read the state.
        return None
    branch, result = own["self"], own.get("result", ())
    function = getattr(branch.path, "func", None) or getattr(branch.path, "afunc", None)
    return Routing(
        name=branch.path.name or "condition",
        code=getattr(function, "__code__", None),
        state=own["value"],
        returned=result if isinstance(result, list | tuple) else [result],
        choices=list(branch.ends or ()),
    )
