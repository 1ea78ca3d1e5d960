"""Chooses whether a graph runs as under `invoke` or as under `ainvoke`, and knows the failures that the other cures."""

import inspect
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Literal, TypeAlias

from langchain_core.runnables import Runnable
from langchain_core.tools import BaseTool
from langgraph.pregel import Pregel

from backedge.model import Failure
from backedge.probe.internals import Graph

Mode: TypeAlias = Literal["sync", "async"]

_CURED_BY: dict[Mode, re.Pattern[str]] = {
    "async": re.compile(
        "No synchronous function provided|does not support sync|Synchronous implementation of"
        "|Cannot invoke a coroutine function synchronously|only supported for async"
    ),
    "sync": re.compile(
        "Asynchronous implementation of|does not support async|SQLite objects created in a thread"
        "|only works in main thread"
    ),
}
_LIBRARIES = ("langchain", "langgraph", "langsmith", "deepagents")
_MIDDLEWARE_HOOKS = ("wrap_model_call", "wrap_tool_call", "before_agent", "before_model", "after_model", "after_agent")
_MAX_PARTS = 20_000


def needs_async(graph: Graph) -> bool:
    """Whether anything that LangGraph or LangChain would call has only an async form."""
    waiting: list[Any] = [graph]
    seen: dict[int, Any] = {}
    while waiting and len(seen) < _MAX_PARTS:
        part = waiting.pop()
        if id(part) not in seen:
            seen[id(part)] = part
            with suppress(Exception):  # Any object may be here, and may do anything when it is looked at.
                if _is_async_only(part):
                    return True
                waiting.extend(_parts(part))
    return False


def is_cured_by(mode: Mode, failure: Failure) -> bool:
    return bool(_CURED_BY[mode].search(failure.message))


def _is_async_only(part: Any) -> bool:
    if isinstance(part, Pregel):
        # Only an async run can stop a node that is out of time.
        return bool(part.step_timeout or any(getattr(node, "timeout", None) for node in part.nodes.values()))
    if isinstance(part, Runnable):
        held = vars(part)
        if held.get("afunc") or held.get("coroutine") or held.get("_atransform"):
            return not (held.get("func") or held.get("_transform"))
        if isinstance(part, BaseTool):
            return _is_stub(type(part)._run)
        return _is_stub(getattr(type(part), "_generate", None) or type(part).invoke)
    if _is_middleware(part):
        return any(_overrides(part, "a" + hook) and not _overrides(part, hook) for hook in _MIDDLEWARE_HOOKS)
    return False


def _is_middleware(part: Any) -> bool:
    return hasattr(type(part), "awrap_model_call")


def _is_stub(method: Any) -> bool:
    """Whether all that it does is raise."""
    names = set(inspect.unwrap(method).__code__.co_names)
    return bool(names) and names <= {"NotImplementedError", "RuntimeError"}


def _overrides(middleware: Any, hook: str) -> bool:
    return sum(hook in vars(each) for each in type(middleware).__mro__) > 1


def _parts(part: Any) -> Iterator[Any]:
    """The user's own functions are not searched: they call what they hold in the way that they choose."""
    if isinstance(part, Pregel):
        yield from (each for node in part.nodes.values() for each in (node.bound, *node.writers))
    elif type(part) is dict:
        yield from part.values()
    elif isinstance(part, list | tuple):
        yield from part
    elif inspect.ismethod(part):
        if part.__func__.__module__.startswith(_LIBRARIES) or _is_middleware(part.__self__):
            yield part.__self__
    elif inspect.isfunction(part):
        if part.__globals__["__name__"].startswith(_LIBRARIES):
            for cell in part.__closure__ or ():
                with suppress(ValueError):  # The cell is empty.
                    yield cell.cell_contents
    elif isinstance(part, Runnable) or _is_middleware(part):
        yield from vars(part).values()
