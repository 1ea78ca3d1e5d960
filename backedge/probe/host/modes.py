"""Chooses whether a graph runs as under `invoke` or as under `ainvoke`, and knows the failures that the other cures."""

import inspect
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Literal, TypeAlias

from langchain_core.runnables import Runnable
from langgraph.pregel import Pregel

from backedge.model import Failure
from backedge.probe.internals import Graph
from backedge.probe.internals.calls import lacks_sync_form
from backedge.probe.reflection import WRAPPER_PACKAGES, closure_of, reachable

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
_MIDDLEWARE_HOOKS = ("wrap_model_call", "wrap_tool_call", "before_agent", "before_model", "after_model", "after_agent")


def needs_async(graph: Graph) -> bool:
    """Whether anything that LangGraph or LangChain would call has only an async form."""
    return any(map(_is_async_only, reachable([graph], _parts)))


def has_time_limit(graph: Graph) -> bool:
    return bool(graph.step_timeout or any(getattr(node, "timeout", None) for node in graph.nodes.values()))


def is_cured_by(mode: Mode, failure: Failure) -> bool:
    return bool(_CURED_BY[mode].search(failure.message))


def _is_async_only(part: Any) -> bool:
    with suppress(Exception):  # Any object may be here, and may do anything when it is looked at.
        if isinstance(part, Pregel):
            return has_time_limit(part)  # Only an async run can stop a node that is out of time.
        if isinstance(part, Runnable):
            return lacks_sync_form(part)
        if _is_middleware(part):
            return any(_overrides(part, "a" + hook) and not _overrides(part, hook) for hook in _MIDDLEWARE_HOOKS)
    return False


def _is_middleware(part: Any) -> bool:
    return hasattr(type(part), "awrap_model_call")


def _overrides(middleware: Any, hook: str) -> bool:
    return sum(hook in vars(each) for each in type(middleware).__mro__) > 1


def _parts(part: Any) -> Iterator[Any]:
    """The user's own functions are not searched: they call what they hold in the way that they choose."""
    with suppress(Exception):
        if isinstance(part, Pregel):
            yield from (each for node in part.nodes.values() for each in (node.bound, *node.writers))
        elif type(part) is dict:
            yield from part.values()
        elif isinstance(part, list | tuple):
            yield from part
        elif inspect.ismethod(part):
            if part.__func__.__module__.startswith(WRAPPER_PACKAGES) or _is_middleware(part.__self__):
                yield part.__self__
        elif inspect.isfunction(part):
            if part.__globals__["__name__"].startswith(WRAPPER_PACKAGES):
                yield from closure_of(part)
        elif isinstance(part, Runnable) or _is_middleware(part):
            yield from vars(part).values()
