"""Looks into the program's objects and syntax trees."""

import ast
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any

WRAPPER_PACKAGES = ("langchain", "langgraph", "langsmith", "deepagents")
"""The libraries that wrap the user's functions in their own."""
SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)


def reachable(roots: Iterable[Any], held_by: Callable[[Any], Iterable[Any]], limit: int = 20_000) -> Iterator[Any]:
    """Yields each object once, the nearest first."""
    waiting = deque(roots)
    seen: dict[int, Any] = {}
    while waiting and len(seen) < limit:
        if id(value := waiting.popleft()) not in seen:
            seen[id(value)] = value
            yield value
            waiting += held_by(value)


def closure_of(function: Any) -> Iterator[Any]:
    for cell in getattr(function, "__closure__", None) or ():
        with suppress(ValueError):  # The cell is empty.
            yield cell.cell_contents


def scope_nodes(scope: ast.AST) -> Iterator[ast.AST]:
    """Yields the nodes of a scope in order, without entering the scopes that it encloses."""
    for child in ast.iter_child_nodes(scope):
        yield child
        if not isinstance(child, SCOPES):
            yield from scope_nodes(child)


def subclasses(base: type) -> Iterator[type]:
    yield base
    direct: list[type] = type.__subclasses__(base)
    for each in direct:
        yield from subclasses(each)
