"""Tells whether the code behind a tool or a router has changed, by a digest of its source and of all that it names.

It follows names through the user's files, to helpers, classes and the statements that set constants. It reads source
rather than values, since a counter or an address differs from run to run. Comments and layout do not count.
"""

import ast
import functools
import importlib.machinery
import os
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from types import CodeType, FunctionType

import xxhash

from backedge.probe.code.holdings import held_by, users_file
from backedge.probe.reflection import SCOPES, reachable, scope_nodes
from backedge.probe.usercode import is_users, may_be_stale, parsing

_Bindings = dict[str, list[ast.AST]]
"""By name, the statements of one scope that set or change it."""
_CHANGES = ("update", "append", "extend", "add", "insert", "setdefault")


def fingerprint(*callables: object) -> str:
    """Libraries' code adds nothing. A file that was saved after it may have been loaded gives a digest of its own."""
    return later_fingerprint(*callables)()


def later_fingerprint(*callables: object) -> Callable[[], str]:
    """Finds the code that they hold now. The function that it returns reads the files."""
    held = [each for each in reachable(callables, held_by) if type(each) in (FunctionType, str) or _is_class(each)]
    digest: list[str] = []

    def read() -> str:
        if not digest:
            digest.append(_digest(held))
            held.clear()  # A function may hold the tool, which must be free to go.
        return digest[0]

    return read


def _is_class(value: object) -> bool:
    return issubclass(type(value), type)


def _digest(held: Sequence[object]) -> str:
    source = _Source()
    for each in held:
        source.add_object(each)
    return xxhash.xxh3_64_hexdigest("\n".join(sorted(source.texts)).encode(errors="replace"))


class _Source:
    def __init__(self) -> None:
        self.texts: set[str] = set()
        self._seen: dict[object, object] = {}

    def add_object(self, value: object) -> None:
        if type(value) is FunctionType:
            self._add_function(value.__code__)
        elif _is_class(value) and isinstance(value, type):
            self._add_class(value)
        elif type(value) is str and " " in value:  # A prompt, where a path, an address or a key may differ each run.
            self.texts.add(value)

    def _add_function(self, code: CodeType) -> None:
        file = Path(code.co_filename)
        if not (file.is_file() or code.co_filename.startswith("<frozen")):  # As with `python -c`.
            constants = [each for each in code.co_consts if isinstance(each, str | int | float)]
            self.texts.add(repr((code.co_code, code.co_names, constants)))
        elif is_users(code.co_filename):
            for node, scopes in _definitions(self._tree(file)):
                first = min(each.lineno for each in [node, *getattr(node, "decorator_list", ())])
                if first == code.co_firstlineno and not isinstance(node, ast.ClassDef):
                    self._add(file, scopes, node)

    def _add_class(self, kind: type) -> None:
        if name := users_file(kind):
            for node, scopes in _definitions(self._tree(Path(name))):
                if isinstance(node, ast.ClassDef) and node.name == kind.__name__:
                    self._add(Path(name), scopes, node)

    def _add(self, file: Path, scopes: Sequence[_Bindings], node: ast.AST) -> None:
        if self._is_new(id(node), node):
            self.texts.add(ast.unparse(node))
            inner = [*scopes, _bindings(node)] if isinstance(node, SCOPES) else scopes
            for chain in set(_chains(node)):
                self._follow(file, inner, chain)

    def _follow(self, file: Path, scopes: Sequence[_Bindings], chain: Sequence[str]) -> None:
        name, *rest = chain
        depth = next((depth for depth in range(len(scopes), 0, -1) if name in scopes[depth - 1]), 0)
        for statement in scopes[depth - 1][name] if depth else scopes[0].get("*", ()):
            if not isinstance(statement, ast.Import | ast.ImportFrom):
                self._add(file, scopes[:depth], statement)
                continue
            alias = next(each for each in statement.names if _bound_by(each) in (name, "*"))
            if isinstance(statement, ast.Import):
                self._follow_import(None, [*(alias.name.split(".") if alias.asname else [name]), *rest])
            else:
                package = file.parents[statement.level - 1] if statement.level else None
                path = statement.module.split(".") if statement.module else []
                self._follow_import(package, [*path, name if alias.name == "*" else alias.name, *rest])

    def _follow_import(self, module: Path | None, chain: Sequence[str]) -> None:
        """`module` is a path with no suffix, or None for the top. Nothing is imported."""
        if module is None:
            module, chain = _top_module(chain[0]), chain[1:]
        if module is None or not chain or not is_users(str(module)) or not self._is_new((module, *chain), None):
            return
        file = module / "__init__.py" if module.is_dir() else module.with_suffix(".py")
        if file.is_file():
            self._follow(file, [_bindings(self._tree(file))], chain)
        if module.is_dir():
            self._follow_import(module / chain[0], chain[1:])

    def _tree(self, file: Path) -> ast.Module:
        with suppress(OSError, SyntaxError, ValueError):
            if not may_be_stale(file):
                return _parsed(file, file.stat().st_mtime_ns)
        self.texts.add(os.urandom(8).hex())
        return ast.Module([], [])

    def _is_new(self, key: object, kept_alive: object) -> bool:
        is_new, self._seen[key] = key not in self._seen, kept_alive
        return is_new


@functools.lru_cache(maxsize=64)
def _parsed(file: Path, _changed_ns: int) -> ast.Module:
    tree = parsing(lambda: ast.parse(file.read_bytes()))
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) and ast.get_docstring(node):
            node.body = node.body[1:] or [ast.Pass()]  # A tool's is part of the model's request instead.
    return tree


@functools.lru_cache(maxsize=64)
def _definitions(tree: ast.Module) -> list[tuple[ast.stmt | ast.expr, list[_Bindings]]]:
    """Returns each function and class, with the scopes that enclose it."""
    found: list[tuple[ast.stmt | ast.expr, list[_Bindings]]] = []
    waiting: list[tuple[ast.AST, list[_Bindings]]] = [(tree, [_bindings(tree)])]
    while waiting:
        parent, scopes = waiting.pop()
        for node in scope_nodes(parent):
            if isinstance(node, SCOPES):
                found.append((node, scopes))
                waiting.append((node, scopes if isinstance(node, ast.ClassDef) else [*scopes, _bindings(node)]))
    return found


@functools.lru_cache(maxsize=4096)
def _bindings(scope: ast.AST) -> _Bindings:
    """What a function sets under `global` is its module's."""
    found = _set_in(scope)
    if not isinstance(scope, ast.Module):
        return {name: found[name] for name in found.keys() - _globals_of(scope)}
    for function in (node for node in ast.walk(scope) if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)):
        for name in _globals_of(function):
            found[name] += _set_in(function)[name]
    return dict(found)


def _globals_of(scope: ast.AST) -> list[str]:
    return [name for node in scope_nodes(scope) if isinstance(node, ast.Global) for name in node.names]


def _set_in(scope: ast.AST) -> _Bindings:
    found: _Bindings = defaultdict(list)
    for node in scope_nodes(scope):
        match node:
            case ast.arg(name):
                found.setdefault(name, [])
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
                found[name].append(node)
            case ast.Import(aliases) | ast.ImportFrom(names=aliases):
                for alias in aliases:
                    found[_bound_by(alias)].append(node)
            case ast.Expr(ast.Call(ast.Attribute(ast.Name(name), method))) if method in _CHANGES:
                if isinstance(scope, ast.Module):
                    found[name].append(node)
            case ast.For(target, source) | ast.withitem(source, target) | ast.NamedExpr(target, source) if target:
                for chain in _chains(target):
                    found[chain[0]].append(source)
            case ast.Assign() | ast.AnnAssign() | ast.AugAssign():
                for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                    is_part = isinstance(target, ast.Subscript | ast.Attribute)
                    # A function that changes part of a value does not make its name a local one.
                    for chain in _chains(target) if isinstance(scope, ast.Module) or not is_part else ():
                        found[chain[0]].append(node)
    return found


def _chains(tree: ast.AST) -> Iterator[tuple[str, ...]]:
    """Yields each name, and each dotted name such as `prompts.SYSTEM`."""
    for node in ast.walk(tree):
        attributes: list[str] = []
        while isinstance(node, ast.Attribute):
            attributes, node = [node.attr, *attributes], node.value
        if isinstance(node, ast.Name):
            yield (node.id, *attributes)


def _bound_by(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]


def _top_module(name: str) -> Path | None:
    spec = getattr(sys.modules.get(name), "__spec__", None) or importlib.machinery.PathFinder.find_spec(name)
    folders = list(spec.submodule_search_locations or ()) if spec else []
    if folders:
        return Path(folders[0])
    return Path(spec.origin).with_suffix("") if spec and spec.has_location and spec.origin else None
