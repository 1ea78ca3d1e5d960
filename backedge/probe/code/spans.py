"""Finds the source that a node runs, through the wrappers that libraries put round the user's functions."""

import functools
import inspect
import sys
from dataclasses import dataclass
from types import CellType, CodeType, FunctionType
from typing import Any

from langgraph.pregel import Pregel

from backedge.model import SourceSpan
from backedge.probe.reflection import WRAPPER_PACKAGES, closure_of, reachable
from backedge.probe.usercode import claim, parsing

_MAX_SOURCE_LINES = 400
_MAX_NESTING = 12
_MAX_FUNCTIONS = 500


@dataclass(frozen=True)
class Definition(SourceSpan):
    """A span whose file has yet to be read, which a watched program's threads leave to the probe's."""

    code: Any
    """A code object or a class."""
    module: str


def read(span: SourceSpan | None) -> SourceSpan | None:
    """Returns a definition with its text, or None where that cannot be had."""
    try:
        return _span(span.path, span.code, span.module) if isinstance(span, Definition) else span
    except (OSError, TypeError, ValueError, SyntaxError):
        return None


def source_of(code: Any) -> Definition | None:
    """Unwraps runnables, partials and decorators down to what the user wrote."""
    if isinstance(code, Pregel):
        return None
    for _ in range(_MAX_NESTING):
        if isinstance(code, functools.partial) and getattr(code.func, "__name__", "") == "run_in_executor":
            code = code.args[-1]
        elif inner := getattr(code, "func", None) or getattr(code, "afunc", None):
            code = inner
    return definition_of(code if inspect.isroutine(code) else type(code))


def definition_of(code: Any) -> Definition | None:
    """Takes a function or a class."""
    try:
        code = inspect.unwrap(code)
        path = inspect.getfile(code)
        claim(path)
        return Definition(path, 0, "", getattr(code, "__code__", code), str(code.__module__))
    except (OSError, TypeError, ValueError):
        return None


def tools_of(node: Any) -> dict[str, SourceSpan]:
    tools = getattr(node, "tools_by_name", None)
    if not isinstance(tools, dict):
        return {}
    spans = {
        name: source_of(getattr(tool, "func", None) or getattr(tool, "coroutine", tool)) for name, tool in tools.items()
    }
    return {name: span for name, span in spans.items() if span}


def middleware_of(node: Any) -> dict[str, SourceSpan]:
    """Returns the user's functions that a library's node holds. `create_agent` keeps them only in closures."""
    own = [each for name in ("func", "afunc") if inspect.isroutine(each := getattr(node, name, None))]
    if not all(map(_is_wrapper, own)):
        return {}
    users = (each for each in reachable(own, _wrapped_by, _MAX_FUNCTIONS) if not _is_wrapper(each))
    return {each.__qualname__.rpartition("<locals>.")[2]: span for each in users if (span := source_of(each))}


def _is_wrapper(code: Any) -> bool:
    """Goes by where a function was written, since `functools.wraps` gives it another's module."""
    function = getattr(code, "__func__", code)
    if not isinstance(function, FunctionType):
        return True
    package = str(function.__globals__.get("__name__")).partition(".")[0]
    return package.startswith(WRAPPER_PACKAGES) or package in sys.stdlib_module_names


def _wrapped_by(function: Any) -> list[Any]:
    if not _is_wrapper(function):
        return []
    attributes = getattr(function.__self__, "__dict__", {}) if inspect.ismethod(function) else {}
    held = [*attributes.values(), *closure_of(function)]
    return [each for each in held if inspect.isfunction(each) or inspect.ismethod(each)]


@functools.lru_cache(maxsize=1024)
def _span(path: str, code: Any, module: str) -> SourceSpan:
    """Reading source is slow, and a program may build its graph anew for each request."""
    # Given bare code, `inspect` resolves the path of every loaded module to find its own, which takes 0.1 s.
    lines, first = parsing(lambda: inspect.getsourcelines(_in_module(code, module) if inspect.iscode(code) else code))
    return SourceSpan(path, first, "".join(lines[:_MAX_SOURCE_LINES]))


def _in_module(code: CodeType, module: str) -> FunctionType:
    return FunctionType(code, {"__name__": module}, closure=tuple(CellType() for _ in code.co_freevars))
