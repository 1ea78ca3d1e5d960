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

from backedge.model import Answer
from backedge.model.comparing import comparable
from backedge.model.values import fingerprint as bytes_of
from backedge.probe.code.fingerprint import later_fingerprint
from backedge.probe.intercept.exchange import Exchange, claim
from backedge.probe.intercept.freezing import UnrecordableError, freeze, thaw
from backedge.probe.internals import calls as private
from backedge.probe.run.open_call import OpenCall
from backedge.probe.run.scopes import current_scope, is_going_out
from backedge.probe.serde import captured, plain

_PLUMBING = (BaseRunManager, BaseCallbackManager, BaseStore)
_STORE_METHODS = ("batch", "abatch", "aget", "aput", "asearch", "adelete", "alist_namespaces")
"""The other methods go through `batch`."""
_codes: dict[int, Callable[[], str]] = {}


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
    if scope := current_scope():
        for call in scope.enclosing():
            if call.kind == "tool" and call.fields.get("reuse") is None:
                scope.task.run.guarded(_keep_chunk, call, chunk)


def _keep_chunk(call: OpenCall, chunk: Any) -> None:
    call.chunks.append(_freeze(call, chunk))


def _read_the_state() -> None:
    _must_run("it read the state by itself")


def _read_the_context(context: object) -> None:
    if context is not None and (scope := current_scope()):
        for call in (each for each in scope.enclosing() if each.kind == "tool"):
            call.basis |= scope.task.run.guarded(_of_context, context) or {}


def _tapping_the_store(original: Any) -> Any:
    def method(*args: Any, **kwargs: Any) -> Any:
        _must_run("it used the store")
        return original(*args, **kwargs)

    return method


def _intercepting(handler: Callable[..., Any], original: Any) -> Any:
    def method(tool: BaseTool, /, *args: Any, **kwargs: Any) -> Any:
        exchange = None if is_going_out() else claim(private.callers_run_manager(), "tool")
        if exchange is None:
            return original(tool, *args, **kwargs)
        exchange.run.guarded(_keep_request, tool, exchange.call, args, kwargs)
        if exchange.run.asker:
            exchange.unread = exchange.run.guarded(_of_context, private.run_context()) or {}
        return handler(exchange, partial(original, tool, *args, **kwargs), partial(_freeze_result, exchange.call, tool))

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
        exchange.call.must_run("it had no form for that mode")
        raise
    finally:
        if private.writes_so_far() > written:
            exchange.call.must_run("it wrote to the state by itself")


def _write_custom(answer: Answer) -> None:
    for chunk in answer.chunks:
        get_stream_writer()(thaw(chunk))


def _keep_request(tool: BaseTool, call: OpenCall, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> None:
    """The config and the context may hold anything, so the one is left out and the other kept as a digest."""
    arguments, call.basis["code"] = {str(index): value for index, value in enumerate(args)}, _code_of(tool)
    for name, value in kwargs.items():
        is_injected = name not in call.argument_names
        if type(value).__name__ == "ToolRuntime":
            arguments[name] = {"state": value.state}
            call.basis |= {} if value.context is None else _of_context(value.context)
        elif (
            isinstance(value, str)
            and value == call.fields["tool_call_id"]
            and (is_injected or name.endswith("call_id"))
        ):
            continue
        elif not (isinstance(value, _PLUMBING) or _is_config(name, value, is_injected)):
            arguments[name] = value
    call.values["arguments"] = captured(arguments)


def _is_config(name: str, value: Any, is_injected: bool) -> bool:
    return isinstance(value, dict) and (
        {"callbacks", "configurable"} <= value.keys() or (name == "config" and is_injected)
    )


def _of_context(context: object) -> dict[str, str]:
    return {"context": xxhash.xxh3_64_hexdigest(bytes_of(comparable(plain(context))))}


def _code_of(tool: BaseTool) -> Callable[[], str]:
    if id(tool) not in _codes:
        _codes[id(tool)] = later_fingerprint(tool)
        weakref.finalize(tool, _codes.pop, id(tool), None)
    return _codes[id(tool)]


def _freeze_result(call: OpenCall, tool: BaseTool, result: Any) -> Any:
    try:
        return freeze(result)
    except UnrecordableError:
        call_id = call.fields["tool_call_id"]
        # A model that asked for the call gets only the result's text.
        is_for_a_model = call_id and tool.response_format == "content"
        return _freeze(call, private.content_for(result, call_id) if call_id and is_for_a_model else result)


def _freeze(call: OpenCall, value: Any) -> Any:
    try:
        return freeze(value)
    except UnrecordableError as error:
        call.must_run(f"it gave a {error}, which is not built from a recording")
        return None
