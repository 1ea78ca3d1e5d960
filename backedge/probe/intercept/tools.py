"""Records and answers the calls of LangChain's tools, below their validation and callbacks, which stay real."""

from __future__ import annotations

import weakref
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

import xxhash
from langchain_core.callbacks import BaseCallbackManager, BaseRunManager
from langchain_core.tools import BaseTool
from langgraph.config import get_stream_writer
from langgraph.store.base import BaseStore

from backedge.model import Answer, Call, secrets
from backedge.model.codec import Packed
from backedge.model.comparing import comparable
from backedge.model.values import fingerprint as bytes_of
from backedge.probe.intercept.exchange import Exchange
from backedge.probe.intercept.fingerprint import fingerprint
from backedge.probe.intercept.freezing import UnrecordableError, freeze, thaw
from backedge.probe.internals import calls as private
from backedge.probe.scopes import current_scope, is_going_out, unclaimed
from backedge.probe.serde import SERIALIZER, plain

_PLUMBING = (BaseRunManager, BaseCallbackManager, BaseStore)
_STORE_METHODS = ("batch", "abatch", "aget", "aput", "asearch", "adelete", "alist_namespaces")
"""The other methods go through `batch`."""
_codes: dict[int, str] = {}


def intercept_tools() -> None:
    """Call this as each call starts, since its class may be new."""
    private.wrap_tools(partial(_intercepting, _run), partial(_intercepting, _arun))
    private.wrap_methods(BaseStore, dict.fromkeys(_STORE_METHODS, _tapping_the_store))


def tap_reads() -> None:
    private.tap_reads(_read_the_state)
    private.tap_context(_read_the_context)


def _must_run(reason: str) -> None:
    if scope := current_scope():
        scope.must_run(reason)


def keep_custom(chunk: Any) -> None:
    """What a tool writes to the custom stream is part of its answer."""
    scope = current_scope()
    for exchange in scope.enclosing() if scope else ():
        if exchange.call.kind == "tool" and exchange.call.reuse is None:
            exchange.keep_chunk(partial(_freeze, exchange), chunk)


def _read_the_state() -> None:
    _must_run("it read the state by itself")


def _read_the_context(context: object) -> None:
    if context is not None and (scope := current_scope()):
        for exchange in (each for each in scope.enclosing() if each.call.kind == "tool"):
            exchange.update(basis=exchange.call.basis | (exchange.run.guarded(_of_context, context) or {}))


def _tapping_the_store(original: Any) -> Any:
    def method(*args: Any, **kwargs: Any) -> Any:
        _must_run("it used the store")
        return original(*args, **kwargs)

    return method


def _intercepting(handler: Callable[..., Any], original: Any) -> Any:
    def method(tool: BaseTool, /, *args: Any, **kwargs: Any) -> Any:
        exchange = None if is_going_out() else unclaimed(private.callers_run_manager(), "tool")
        if exchange is None:
            return original(tool, *args, **kwargs)
        exchange.claim(**(exchange.run.guarded(_request, tool, exchange.call, args, kwargs) or {}))
        if exchange.run.asking:
            exchange.unread = exchange.run.guarded(_of_context, private.run_context()) or {}
        return handler(exchange, partial(original, tool, *args, **kwargs), partial(_freeze_result, exchange, tool))

    return method


def _run(exchange: Exchange, make: Callable[[], Any], freeze_result: Callable[[Any], Any]) -> Any:
    if answer := exchange.recorded():
        exchange.built(_write_custom, answer)
        exchange.conclude(answer)
        return exchange.built(thaw, answer.value)
    with _running(exchange):
        result = make()
    exchange.keep(freeze_result, result)
    return result


async def _arun(exchange: Exchange, make: Callable[[], Awaitable[Any]], freeze_result: Callable[[Any], Any]) -> Any:
    if answer := await exchange.arecorded():
        exchange.built(_write_custom, answer)
        await exchange.aconclude(answer)
        return exchange.built(thaw, answer.value)
    with _running(exchange):
        result = await make()
    exchange.keep(freeze_result, result)
    return result


@contextmanager
def _running(exchange: Exchange) -> Iterator[None]:
    written = private.writes_so_far()
    try:
        with exchange.making():
            yield
    except NotImplementedError:
        exchange.must_run("it had no form for that mode")
        raise
    finally:
        if private.writes_so_far() > written:
            exchange.must_run("it wrote to the state by itself")


def _write_custom(answer: Answer) -> None:
    for chunk in answer.chunks:
        get_stream_writer()(thaw(chunk))


def _request(tool: BaseTool, call: Call, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> dict[str, Any]:
    """The config and the context may hold anything, so the one is left out and the other kept as a digest."""
    arguments, basis = {str(index): value for index, value in enumerate(args)}, {"code": _code_of(tool)}
    for name, value in kwargs.items():
        is_injected = f'"{name}"' not in call.prompt[0].text
        if type(value).__name__ == "ToolRuntime":
            arguments[name] = {"state": value.state}
            basis |= {} if value.context is None else _of_context(value.context)
        elif isinstance(value, str) and value == call.tool_call_id and (is_injected or name.endswith("call_id")):
            continue
        elif isinstance(value, str) and is_injected and secrets.is_credential(name):
            arguments[name] = secrets.mask_for(name)
        elif not (isinstance(value, _PLUMBING) or _is_config(name, value, is_injected)):
            arguments[name] = value
    return {"arguments": Packed(*SERIALIZER.dumps_typed(arguments)), "basis": basis}


def _is_config(name: str, value: Any, is_injected: bool) -> bool:
    return isinstance(value, dict) and (
        {"callbacks", "configurable"} <= value.keys() or (name == "config" and is_injected)
    )


def _of_context(context: object) -> dict[str, str]:
    return {"context": xxhash.xxh3_64_hexdigest(bytes_of(comparable(plain(context))))}


def _code_of(tool: BaseTool) -> str:
    if id(tool) not in _codes:
        _codes[id(tool)] = fingerprint(tool)
        weakref.finalize(tool, _codes.pop, id(tool), None)
    return _codes[id(tool)]


def _freeze_result(exchange: Exchange, tool: BaseTool, result: Any) -> Any:
    try:
        return freeze(result)
    except UnrecordableError:
        call_id = exchange.call.tool_call_id
        # A model that asked for the call gets only the result's text.
        is_for_a_model = call_id and tool.response_format == "content"
        return _freeze(exchange, private.content_for(result, call_id) if call_id and is_for_a_model else result)


def _freeze(exchange: Exchange, value: Any) -> Any:
    try:
        return freeze(value)
    except UnrecordableError as error:
        exchange.must_run(f"it gave a {error}, which is not built from a recording")
        return None
