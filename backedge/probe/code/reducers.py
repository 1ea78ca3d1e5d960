"""Finds and names a channel's reducer, and one that its annotation holds where LangGraph does not look."""

import inspect
import operator
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache, partial
from typing import Annotated, Any, get_args, get_origin, get_type_hints

from langgraph.graph.message import add_messages
from typing_extensions import NotRequired, Required

from backedge.model import IgnoredReducer, SourceSpan
from backedge.probe.code.spans import definition_of


def reducer_of(channel: object) -> Any:
    return getattr(channel, "operator", None) or getattr(channel, "reducer", None)


def reducer_name(reducer: Any) -> str:
    while isinstance(reducer, partial):
        reducer = reducer.func
    if reducer is add_messages:
        return "add_messages"
    name = str(getattr(reducer, "__name__", type(reducer).__name__))
    return f"operator.{name}" if getattr(operator, name, None) is reducer else name.strip("<>")


def ignored_reducer(schemas: Iterable[type], channel: str) -> IgnoredReducer | None:
    """For a channel that ended up with no reducer. Until sources are read, its declaration is the whole schema."""
    for schema in schemas:
        for reducer, nested in _reducers(_hints(schema).get(channel), nested=False):
            return IgnoredReducer(reducer_name(reducer), nested, definition_of(schema))
    return None


@lru_cache(maxsize=16)
def _hints(schema: type) -> dict[str, Any]:
    try:
        return get_type_hints(schema, include_extras=True)
    except (NameError, TypeError):
        return {}


def _reducers(hint: Any, *, nested: bool) -> Iterator[tuple[Any, bool]]:
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is Annotated:
        yield from ((item, nested) for item in arguments[1:] if _is_reducer(item))
        arguments = arguments[:1]
    for argument in arguments:
        yield from _reducers(argument, nested=nested or origin not in (Required, NotRequired))


def _is_reducer(item: Any) -> bool:
    """By LangGraph's test, but for classes: as metadata, those are markers."""
    if isinstance(item, type) or not callable(item):
        return False
    try:
        parameters = inspect.signature(item).parameters.values()
    except (TypeError, ValueError):
        return False
    return sum(each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD) for each in parameters) == 2


def declaration_of(channel: str, schema: SourceSpan | None) -> SourceSpan | None:
    """Returns the line of a schema's source that declares a channel."""
    if schema is None:
        return None
    field, lines = re.compile(rf"\s+{re.escape(channel)}\s*:"), schema.text.splitlines(keepends=True)
    return next(
        (SourceSpan(schema.path, n, line) for n, line in enumerate(lines, schema.line) if field.match(line)), None
    )
