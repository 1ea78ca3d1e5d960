"""Reads the text of a node, a router or a reducer for what its stored steps cannot tell. None of it is ever run."""

import ast
import re
import textwrap
import warnings
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import TypeAlias

from backedge.model import SourceSpan

Function: TypeAlias = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
_ORDERING = (ast.Lt, ast.LtE, ast.Gt, ast.GtE)


@lru_cache(maxsize=256)
def keys_read(span: SourceSpan) -> Mapping[str, int]:
    """Returns the keys that a function reads by name from its first argument, each with its line."""
    function = _function(span)
    state = next(iter(_arguments(function)), None)
    if function is None or state is None or _may_hold_other_keys(function, state.arg):
        return {}
    return keys_read_from(span, state.arg)


@lru_cache(maxsize=256)
def keys_read_from(span: SourceSpan, holder: str) -> Mapping[str, int]:
    """Returns the keys that a function reads by name from an expression such as `runtime.state`."""
    function = _function(span)
    uses = sorted(_keys_used(function, holder)) if function else []
    assigned = {key for _, key, is_read in uses if not is_read}
    return {key: span.line + line - 1 for line, key, _ in reversed(uses) if key not in assigned}


@lru_cache(maxsize=256)
def state_keys_read(span: SourceSpan) -> Mapping[str, int]:
    """Returns the keys of the state that a node, a tool or a middleware reads by name, however it is given them."""
    keys = dict(keys_read(span))
    for argument in _arguments(_function(span)):
        hint = ast.unparse(argument.annotation) if argument.annotation else ""
        if injected := re.search(r"InjectedState\('(\w+)'\)", hint):
            keys[injected[1]] = span.line + argument.lineno - 1
        elif "InjectedState" in hint or argument.arg == "state":
            keys |= keys_read_from(span, argument.arg)
        keys |= keys_read_from(span, f"{argument.arg}.state")
    return keys


def _arguments(function: Function | None) -> list[ast.arg]:
    given = (*function.args.posonlyargs, *function.args.args, *function.args.kwonlyargs) if function else ()
    return [each for each in given if each.arg not in ("self", "cls")]


def _may_hold_other_keys(function: Function, state: str) -> bool:
    """A decorator may pass another object, and the function may update the argument or reuse its name."""
    nodes = list(ast.walk(function))
    return (
        bool(getattr(function, "decorator_list", None))
        or sum(isinstance(node, ast.arg) and node.arg == state for node in nodes) > 1
        or any(isinstance(node, ast.Name) and node.id == state and isinstance(node.ctx, ast.Store) for node in nodes)
        or any(isinstance(node, ast.Attribute) and ast.unparse(node) == f"{state}.update" for node in nodes)
    )


def _keys_used(function: Function, state: str) -> Iterator[tuple[int, str, bool]]:
    """Yields (line, key, whether it is read)."""
    methods = {id(node.func) for node in ast.walk(function) if isinstance(node, ast.Call)}
    for node in ast.walk(function):
        match node:
            case ast.Subscript(holder, ast.Constant(str(key)), context) if ast.unparse(holder) == state:
                yield node.lineno, key, isinstance(context, ast.Load)
            case ast.Attribute(holder, key, context) if ast.unparse(holder) == state and id(node) not in methods:
                yield node.lineno, key, isinstance(context, ast.Load)
            case (
                ast.Call(ast.Attribute(holder, "get"), [ast.Constant(str(key)), *_])
                | ast.Call(ast.Name("getattr" | "hasattr"), [holder, ast.Constant(str(key)), *_])
                | ast.Compare(ast.Constant(str(key)), [ast.In() | ast.NotIn()], [holder])
            ) if ast.unparse(holder) == state:
                yield node.lineno, key, True


@lru_cache(maxsize=256)
def only_empties(span: SourceSpan, key: str) -> bool:
    """Says whether a function spells out an empty value for a key, and has no way to return any other."""
    function = _function(span)
    if function is None:
        return False
    returns = (node.value for node in ast.walk(function) if isinstance(node, ast.Return))
    results = [function.body] if isinstance(function, ast.Lambda) else returns
    values = [value for result in results for value in _values_for(result, key)]
    return bool(values) and all(value and ast.unparse(value) in ("[]", "{}", "list()", "dict()") for value in values)


def _values_for(result: ast.expr | None, key: str) -> Iterator[ast.expr | None]:
    """Yields what a returned expression may give a key, with None for what cannot be told."""
    match result:
        case None | ast.Constant(None):
            return
        case ast.IfExp(_, body, otherwise):
            yield from (*_values_for(body, key), *_values_for(otherwise, key))
        case ast.Dict(keys, values):
            for name, value in zip(keys, values, strict=True):
                if not isinstance(name, ast.Constant):
                    yield None
                elif name.value == key:
                    yield value
        case ast.Call(ast.Name("Command"), [], keywords):
            yield from _values_for(next((each.value for each in keywords if each.arg == "update"), None), key)
        case ast.Call(ast.Name(name), [], keywords) if name == "dict" or name[0].isupper():
            yield from (each.value if each.arg else None for each in keywords if each.arg in (key, None))
        case _:
            yield None


@lru_cache(maxsize=256)
def ranks_values(span: SourceSpan) -> bool:
    """Says whether a reducer may choose between values by comparing them, as one that keeps the highest does."""
    function = _function(span)
    return function is None or any(
        isinstance(node, _ORDERING)
        or (isinstance(node, ast.Name) and node.id in ("max", "min", "sorted", "any", "all"))
        for node in ast.walk(function)
    )


def _function(span: SourceSpan) -> Function | None:
    """Returns None for a class, and for a lambda that cannot be told from others on its line."""
    text = textwrap.dedent(span.text)
    # A lambda's lines may be one link of a chain of calls.
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse("_" + text if text.startswith(".") else text)
    except (SyntaxError, ValueError, RecursionError):
        return None
    if tree.body and isinstance(first := tree.body[0], ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        return None if isinstance(first, ast.ClassDef) else first
    lambdas = [node for node in ast.walk(tree) if isinstance(node, ast.Lambda)]
    return lambdas[0] if len(lambdas) == 1 else None
