"""Tells a function that gives a graph from one that runs a program, and calls the first kind."""

import ast
import asyncio
import contextvars
import inspect
import re
import textwrap
from collections.abc import Awaitable, Callable, Coroutine, Iterator, Mapping
from contextlib import AbstractAsyncContextManager, AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

from langgraph.graph import StateGraph
from langgraph.pregel import Pregel
from langgraph.store.base import BaseStore

from backedge.errors import BackedgeError
from backedge.probe.internals import Graph
from backedge.probe.internals.hosting import server_runtime
from backedge.probe.reflection import scope_nodes

RunOnLoop = Callable[[Coroutine[Any, Any, Any]], Any]
"""Runs a coroutine to its end, on the event loop that async runs use."""

_BUILDS = re.compile(r"(State|Message)Graph|create_(\w+_)?agent|create_supervisor|create_swarm")
_BUILDER_METHODS = re.compile(r"compile|with_config|add_\w+|set_\w+_point")
_RUNS = re.compile(r"a?(invoke|stream|batch)(_\w+)?")
_GRAPH_TYPE = re.compile(r"\b(\w*StateGraph|CompiledGraph|Pregel)\b")
_RUNTIME_TYPE = re.compile(r"\b(Server|_Execution|_Read)?Runtime\b")
_LOOSE_TYPE = re.compile(r"(<class '|typing\.|collections\.abc\.|Optional\[|None \| )*(dict|Dict|Mapping|Any)\b")
_CONFIG_NAMES = ("config", "cfg", "conf", "c", "configuration", "run_config", "runnable_config", "")


def is_factory(function: Any, *, keeps_it: bool = False) -> bool:
    """Says whether the function's source shows that it returns a graph, and runs none.

    With `keeps_it`, it must also give that graph to no other function, which might run it.
    """
    definition = _definition(function)
    if definition is None:
        return False
    body = list(scope_nodes(definition))
    if any(isinstance(node, ast.Attribute) and _RUNS.fullmatch(node.attr) for node in body):
        return False
    names: set[str] = set()
    for node in body:
        if isinstance(node, ast.Assign | ast.AnnAssign) and _is_graph(node.value, names):
            names.update(map(ast.unparse, node.targets if isinstance(node, ast.Assign) else [node.target]))
    results = [node.value for node in body if isinstance(node, ast.Return | ast.Yield) and node.value]
    calls = [node for node in body if isinstance(node, ast.Call)] if keeps_it else []
    given = {ast.unparse(each) for call in calls for each in (*call.args, *(word.value for word in call.keywords))}
    if not given.isdisjoint(map(ast.unparse, results)):
        return False
    is_annotated = definition.returns and _GRAPH_TYPE.search(ast.unparse(definition.returns))
    return bool(is_annotated) or any(_is_graph(each, names) for each in results)


def is_helper(function: Any) -> bool:
    """Says whether the function needs arguments that only the user's code can give."""
    return any(
        each.kind is each.VAR_POSITIONAL
        or (_is_required(each) and not _takes_runtime(each) and not _takes_config(each))
        for each in inspect.signature(function).parameters.values()
    )


def is_program(found: Any, name: str) -> bool:
    """Says whether to call what the user named would run something, and give no graph."""
    if not callable(found) or isinstance(found, Pregel):
        return False
    if name == "main":
        return not is_factory(found, keeps_it=True)
    definition = _definition(found)
    # A decorator may make a graph of a function that returns nothing.
    if definition is None or definition.decorator_list:
        return False
    return not any(isinstance(node, ast.Return | ast.Yield) and node.value for node in scope_nodes(definition))


def _definition(function: Any) -> ast.FunctionDef | ast.AsyncFunctionDef | None:
    try:
        node = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]
    except (OSError, TypeError, SyntaxError, ValueError):
        return None
    return node if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) else None


def _is_graph(node: ast.expr | None, names: set[str]) -> bool:
    """`names` are the variables that are known to hold a graph or a builder."""
    match node:
        case ast.Call(ast.Name(name) | ast.Attribute(_, name) | ast.Subscript(ast.Name(name))) if _BUILDS.fullmatch(
            name
        ):
            return True
        case ast.Call(ast.Attribute(owner, method)) if _BUILDER_METHODS.fullmatch(method):
            return _is_graph(owner, names)
        case ast.IfExp(_, first, second):
            return _is_graph(first, names) or _is_graph(second, names)
    return node is not None and ast.unparse(node) in names


@dataclass(frozen=True)
class Built:
    graph: Graph
    is_async: bool
    """Whether it was made on the event loop, where its clients may live."""


@dataclass(frozen=True)
class FactoryInputs:
    """What a factory may ask for."""

    config: Mapping[str, Any]
    store: BaseStore
    context: Any
    served: bool
    """Whether an Agent Server would call it, which gives the config to a parameter of any name."""


def is_callable(found: object) -> bool:
    """A context manager from `contextlib` can be called too, as a decorator."""
    return callable(found) and not isinstance(found, AbstractContextManager | AbstractAsyncContextManager)


def build(found: Any, inputs: FactoryInputs, resources: ExitStack, run: RunOnLoop) -> Built:
    """Turns what a target names into a compiled graph. A context manager stays open until `resources` is closed."""
    if is_callable(found):
        arguments = _arguments(found, inputs)
        found = found(*arguments.args, **arguments.kwargs)
    is_async = inspect.isawaitable(found) or isinstance(found, AbstractAsyncContextManager)
    if inspect.isawaitable(found):
        found = run(_awaited(found))
    if isinstance(found, AbstractAsyncContextManager):
        found = resources.enter_context(_entered(found, run))
    elif isinstance(found, AbstractContextManager):
        found = resources.enter_context(found)
    if isinstance(found, StateGraph):
        found = found.compile()
    if not isinstance(found, Pregel):
        what = "None" if found is None else f"a {type(found).__name__}"
        raise BackedgeError(
            f"The target gives {what}, not a graph. Name a compiled graph, a StateGraph, or a function that returns "
            "one, or debug the whole program: backedge exec -- COMMAND"
        )
    return Built(found, is_async)


def _arguments(factory: Any, inputs: FactoryInputs) -> inspect.BoundArguments:
    signature = inspect.signature(factory)
    arguments = signature.bind_partial()
    config = dict(inputs.config)
    has_config = False
    for name, parameter in signature.parameters.items():
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            continue
        if _takes_runtime(parameter):
            arguments.arguments[name] = server_runtime(inputs.store, inputs.context)
        elif not has_config and _takes_config(parameter, served=inputs.served, has_entries=any(config.values())):
            arguments.arguments[name], has_config = config, True
        elif _is_required(parameter):
            raise BackedgeError(
                f"{getattr(factory, '__name__', 'The factory')}() needs the argument {name!r}, and a graph factory is "
                "given only a RunnableConfig and a ServerRuntime. Name a function that needs no more, or debug the "
                "program that calls it: backedge exec -- COMMAND"
            )
    return arguments


def _is_required(parameter: inspect.Parameter) -> bool:
    return parameter.default is parameter.empty and parameter.kind is not parameter.VAR_KEYWORD


def _takes_runtime(parameter: inspect.Parameter) -> bool:
    return bool(_RUNTIME_TYPE.search(str(parameter.annotation)))


def _takes_config(parameter: inspect.Parameter, *, served: bool = False, has_entries: bool = False) -> bool:
    annotation = "Any" if parameter.annotation is parameter.empty else str(parameter.annotation)
    if "RunnableConfig" in annotation:
        return True
    if not _LOOSE_TYPE.match(annotation):
        return False
    is_named_so = parameter.name.strip("_") in _CONFIG_NAMES
    if parameter.default is parameter.empty:
        return is_named_so or served
    # `config=None` may mean settings of the program's own, so its default stands unless there is a config to give.
    return is_named_so and not parameter.default and has_entries


async def _awaited(awaitable: Awaitable[Any]) -> Any:
    return await awaitable


@contextmanager
def _entered(manager: AbstractAsyncContextManager[Any], run: RunOnLoop) -> Iterator[Any]:
    """One task enters and leaves it, as AnyIO's cancel scopes demand. Its context variables are passed on."""

    async def hold(entered: "asyncio.Future[Any]", leave: asyncio.Event) -> None:
        async with manager as value:
            entered.set_result((value, contextvars.copy_context()))
            await leave.wait()

    async def enter() -> tuple[Any, ...]:
        entered, leave = asyncio.get_running_loop().create_future(), asyncio.Event()
        task = asyncio.create_task(hold(entered, leave))
        await asyncio.wait([entered, task], return_when=asyncio.FIRST_COMPLETED)
        if not entered.done():
            task.result()
        return *entered.result(), task, leave

    async def exit_() -> None:
        leave.set()
        await task

    value, context, task, leave = run(enter())
    tokens = [variable.set(each) for variable, each in context.items()]
    try:
        yield value
    finally:
        for token in tokens:
            token.var.reset(token)
        run(exit_())
