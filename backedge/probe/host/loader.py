"""Turns whatever a target names into a compiled graph."""

import inspect
from contextlib import AbstractAsyncContextManager, AbstractContextManager, AsyncExitStack
from types import ModuleType
from typing import Any

from langgraph.graph import StateGraph
from langgraph.pregel import Pregel
from langgraph.store.base import BaseStore

from backedge.errors import BackedgeError
from backedge.model.protocol import Program
from backedge.probe.host import environment
from backedge.probe.internals import Graph
from backedge.probe.internals.hosting import server_runtime
from backedge.targets import AmbiguousTargetError, Location, showcase_of


def find(program: Program, location: Location) -> object:
    environment.set_variables(location)
    found = _pick(environment.import_module(location), location)
    return found(program.settings) if showcase_of(program.target) else found


async def to_graph(found: object, program: Program, store: BaseStore, resources: AsyncExitStack) -> Graph:
    """A context manager that gives the graph stays open until `resources` is closed."""
    if callable(found) and not isinstance(found, AbstractContextManager | AbstractAsyncContextManager):
        found = found(**_arguments(found, program, store))
    if inspect.isawaitable(found):
        found = await found
    if isinstance(found, AbstractAsyncContextManager):
        found = await resources.enter_async_context(found)
    elif isinstance(found, AbstractContextManager):
        found = resources.enter_context(found)
    if isinstance(found, StateGraph):
        found = found.compile()
    if not isinstance(found, Pregel):
        raise BackedgeError(
            f"{program.target} gives a {type(found).__name__}, not a graph. "
            "Name a compiled graph, a StateGraph, or a function that returns one."
        )
    return found


def _pick(module: ModuleType, location: Location) -> Any:
    if location.name and hasattr(module, location.name):
        return getattr(module, location.name)
    names = _graph_names(module)
    if location.name is None and len(names) == 1:
        return getattr(module, names[0])
    problem = (
        f"{location.module} has no {location.name!r}." if location.name else f"{location.module} has several graphs."
    )
    if not names:
        raise BackedgeError(f"{problem if location.name else ''} No graph was found in {location.module}.".strip())
    raise AmbiguousTargetError(problem, [f"{location.module}:{name}" for name in names])


def _graph_names(module: ModuleType) -> list[str]:
    """Compiled graphs, builders that were not compiled, and the module's functions that look like factories."""
    members = vars(module)
    compiled = {name: value for name, value in members.items() if isinstance(value, Pregel)}
    used = [getattr(graph, "builder", None) for graph in compiled.values()]
    builders = [name for name, value in members.items() if isinstance(value, StateGraph) and value not in used]
    factories = [
        name
        for name, value in members.items()
        if inspect.isfunction(value) and value.__module__ == module.__name__ and _builds_graph(inspect.unwrap(value))
    ]
    return [*compiled, *builders] or factories


def _builds_graph(function: Any) -> bool:
    names = getattr(getattr(function, "__code__", None), "co_names", ())
    return not {"StateGraph", "create_agent", "create_react_agent"}.isdisjoint(names)


def _arguments(factory: Any, program: Program, store: BaseStore) -> dict[str, Any]:
    """As an Agent Server calls a factory: with the config, and with a runtime where one is asked for by type."""
    arguments: dict[str, Any] = {}
    config: dict[str, Any] | None = {"configurable": {}, **program.config}
    for name, parameter in inspect.signature(factory).parameters.items():
        annotation = str(parameter.annotation)
        required = parameter.default is parameter.empty and parameter.kind not in (
            parameter.VAR_POSITIONAL,
            parameter.VAR_KEYWORD,
        )
        if "Runtime" in annotation:
            arguments[name] = server_runtime(store, program.context)
        elif config is not None and (required or name == "config" or "RunnableConfig" in annotation):
            arguments[name], config = config, None
        elif required:
            raise BackedgeError(
                f"{getattr(factory, '__name__', 'The factory')} needs the argument {name!r}. "
                "A graph factory may take only a config and a ServerRuntime."
            )
    return arguments
