"""Finds the graph, the builder or the factory that a target names in its module."""

import inspect
import shlex
from collections.abc import Iterator
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from langgraph.graph import StateGraph
from langgraph.pregel import Pregel

from backedge.errors import AmbiguousTargetError, BackedgeError
from backedge.model.location import Location
from backedge.probe.host.environment import import_module
from backedge.probe.host.factories import is_factory, is_helper, is_program
from backedge.probe.usercode import is_users


def find(location: Location) -> tuple[Any, tuple[str, ...]]:
    """Returns what the target names, and the targets of all the graphs beside it, where there are several."""
    module = import_module(location)
    found = _pick(module, location)
    if location.bundled or location.graph_id or location.name is None:
        return found, location.siblings
    names = [location.name if graph is found else name for name, graph in _graphs(module).items()]
    targets = tuple(f"{location.module}:{name}" for name in dict.fromkeys([*names, location.name]))
    return found, targets if len(targets) > 1 else ()


def exec_advice(location: Location) -> str:
    """Returns a sentence that offers `exec` for a graph that cannot be imported."""
    path = Path(location.module)
    script = path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) and not location.folder else path
    command = shlex.join(["python", str(script)] if location.is_file else ["python", "-m", location.module])
    return f"To debug a graph that is built as the program runs, give its command: backedge exec -- {command}"


def _pick(module: ModuleType, location: Location) -> Any:
    if location.name is None:
        graphs = _graphs(module)
        if len(graphs) == 1:
            return next(iter(graphs.values()))
        raise _no_single_graph(module, location, f"{location.module} has {'several graphs' if graphs else 'no graph'}.")
    found: Any = module
    for part in location.name.split("."):
        try:
            found = getattr(found, part)
        except AttributeError as error:
            if error.name not in (part, None):  # A property failed.
                raise
            raise _no_single_graph(module, location, f"{location.module} has no {location.name!r}.") from None
    if found is None:
        raise BackedgeError(f"{location.name} is None once {location.module} is imported. {exec_advice(location)}")
    if is_program(found, part):
        raise BackedgeError(
            f"{location.name}() may do more than build a graph, so it was not called. {exec_advice(location)}"
        )
    return found


def _no_single_graph(module: ModuleType, location: Location, problem: str) -> BackedgeError:
    if names := _graphs(module):
        return AmbiguousTargetError(problem, [f"{location.module}:{name}" for name in names])
    return BackedgeError(f"{problem} {exec_advice(location)}")


def _graphs(module: ModuleType) -> dict[str, Any]:
    """Returns the module's graphs by name, or else those that its objects hold, or else its factories."""
    members = dict(vars(module))
    functions = {
        name: value
        for name, value in members.items()
        if type(value) is FunctionType and value.__module__ == module.__name__ and name != "main"
    }
    return (
        _built(members)
        or _built(dict(_attributes(members)))
        or {name: value for name, value in functions.items() if is_factory(value) and not is_helper(value)}
    )


def _built(members: dict[str, Any]) -> dict[str, Any]:
    """Returns the compiled graphs and the builders that were not compiled, each under its first name."""
    # `isinstance` would ask each object for its class, which wakes a lazy proxy.
    compiled = {name: value for name, value in members.items() if issubclass(type(value), Pregel)}
    builders = {name: value for name, value in members.items() if issubclass(type(value), StateGraph)}
    seen = {id(getattr(graph, "builder", None)) for graph in compiled.values()}
    graphs = {}
    for name, value in (compiled | builders).items():
        if id(value) not in seen:
            seen.add(id(value))
            graphs[name] = value
    return graphs


def _attributes(members: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """Yields what the instances of the user's own classes hold, as `service.graph`."""
    for name, value in members.items():
        if is_users(getattr(inspect.getmodule(type(value)), "__file__", None) or "<built in>"):
            yield from ((f"{name}.{field}", held) for field, held in getattr(value, "__dict__", {}).items())
