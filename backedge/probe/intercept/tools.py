"""Records and answers the calls of LangChain's tools, below their validation and callbacks, which stay real."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any

from langchain_core.callbacks import BaseCallbackManager, BaseRunManager
from langchain_core.tools import BaseTool
from langgraph.config import get_stream_writer
from langgraph.store.base import BaseStore
from langgraph.types import interrupt

from backedge.model import Answer
from backedge.model.verdicts import ANSWERS, READ_THE_STATE, WROTE_THE_STATE
from backedge.probe.digests.reading import Fingerprint
from backedge.probe.intercept import basis
from backedge.probe.intercept.exchange import Exchange, claim
from backedge.probe.intercept.freezing import UnrecordableError, freeze, thaw
from backedge.probe.internals import calls as private
from backedge.probe.internals.loops import InterruptCall
from backedge.probe.run.open_call import OpenCall
from backedge.probe.run.scopes import Scope, current_scope, is_going_out
from backedge.probe.serde import captured

_PLUMBING = (BaseRunManager, BaseCallbackManager, BaseStore)


def intercept_tools() -> None:
    """Call this as each call starts, since its class may be new."""
    private.wrap_tools(partial(_intercepting, _run), partial(_intercepting, _arun))


def tap_reads() -> None:
    private.tap_reads(_read_the_state)
    private.tap_context(_read_the_context)


def keep_question(scope: Scope, asked: InterruptCall) -> None:
    """What a tool asks a person is part of its answer, which holds only for the answers that it got."""
    for call in (each for each in scope.enclosing() if each.fields.get("reuse") is None):
        if call.kind != "tool":
            call.must_run("it called interrupt()")
            continue
        schema = asked.schema()
        call.questions.append(_freeze(call, {"value": asked.value} | ({"response_schema": schema} if schema else {})))
        call.basis[ANSWERS] = basis.digest_of(private.answers_so_far())


def keep_custom(chunk: Any) -> None:
    """What a tool writes to the custom stream is part of its answer."""
    if scope := current_scope():
        for call in scope.enclosing():
            if call.kind == "tool" and call.fields.get("reuse") is None:
                scope.task.run.guarded(_keep_chunk, call, chunk)


def _keep_chunk(call: OpenCall, chunk: Any) -> None:
    call.chunks.append(_freeze(call, chunk))


def _read_the_state() -> None:
    if scope := current_scope():
        scope.must_run(READ_THE_STATE)


def _read_the_context(context: object) -> None:
    if context is not None and (scope := current_scope()):
        for call in (each for each in scope.enclosing() if each.kind == "tool"):
            call.basis |= scope.task.run.guarded(basis.of_context, context) or {}


def _intercepting(handler: Callable[..., Any], original: Any) -> Any:
    def method(tool: BaseTool, /, *args: Any, **kwargs: Any) -> Any:
        exchange = None if is_going_out() else claim(private.callers_run_manager(), "tool")
        if exchange is None:
            return original(tool, *args, **kwargs)
        fingerprint = exchange.run.guarded(_keep_request, tool, exchange.call, args, kwargs)
        if fingerprint:
            basis.keep_checksums(exchange.call, exchange.run.secrets)
        if exchange.run.asker:
            exchange.unread = exchange.run.guarded(_unread) or {}
        return handler(_ToolCall(exchange, tool, fingerprint), partial(original, tool, *args, **kwargs))

    return method


class _ToolCall:
    """The part of a tool's call that is the same, sync or async."""

    def __init__(self, exchange: Exchange, tool: BaseTool, fingerprint: Fingerprint | None) -> None:
        self.exchange, self._call, self._tool, self._fingerprint = exchange, exchange.call, tool, fingerprint

    def repeat(self, answer: Answer) -> None:
        """Does again what the recorded tool did on its way to its result. A question with no answer raises."""
        if self._fingerprint:
            self._fingerprint.pin(self._call.fields["changes"])
        for chunk in answer.chunks:
            get_stream_writer()(self.exchange.built(thaw, chunk))
        for question in answer.questions:
            interrupt(**self.exchange.built(thaw, question))

    @contextmanager
    def running(self) -> Iterator[None]:
        call, written = self._call, private.writes_so_far()
        changed = partial(call.fields.__setitem__, "changes")
        try:
            with self._fingerprint.watching(changed) if self._fingerprint else nullcontext(), self.exchange.making():
                yield
        except NotImplementedError:
            call.must_run("it had no form for that mode")
            raise
        finally:
            if private.writes_so_far() > written:
                call.must_run(WROTE_THE_STATE)

    def keep(self, result: Any) -> Any:
        self.exchange.keep(partial(_freeze_result, self._call, self._tool), result)
        return result


def _run(call: _ToolCall, make: Callable[[], Any]) -> Any:
    if answer := call.exchange.recorded():
        call.repeat(answer)
        call.exchange.conclude(answer)
        return call.exchange.built(thaw, answer.value)
    with call.running():
        result = make()
    return call.keep(result)


async def _arun(call: _ToolCall, make: Callable[[], Awaitable[Any]]) -> Any:
    if answer := await call.exchange.arecorded():
        call.repeat(answer)
        await call.exchange.aconclude(answer)
        return call.exchange.built(thaw, answer.value)
    with call.running():
        result = await make()
    return call.keep(result)


def _keep_request(tool: BaseTool, call: OpenCall, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Fingerprint:
    """The config and the context may hold anything, so only their digests are kept."""
    arguments, fingerprint = {str(index): value for index, value in enumerate(args)}, Fingerprint(tool)
    call.basis |= basis.of_tool(fingerprint) | basis.of_config(private.run_config(), fingerprint)
    for name, value in kwargs.items():
        is_injected = name not in call.argument_names
        if type(value).__name__ == "ToolRuntime":
            arguments[name] = {"state": value.state}
            call.basis |= {} if value.context is None else basis.of_context(value.context)
        elif not (
            isinstance(value, _PLUMBING)
            or _is_config(name, value, is_injected)
            or _is_own_id(name, value, call, is_injected)
        ):
            arguments[name] = value
    call.values["arguments"] = captured(arguments)
    return fingerprint


def _unread() -> dict[str, str]:
    """Returns the parts of a basis that a tool has only once it has read them."""
    return basis.of_context(private.run_context()) | {ANSWERS: basis.digest_of(private.answers_so_far())}


def _is_own_id(name: str, value: Any, call: OpenCall, is_injected: bool) -> bool:
    return isinstance(value, str) and value == call.fields["tool_call_id"] and (is_injected or name.endswith("call_id"))


def _is_config(name: str, value: Any, is_injected: bool) -> bool:
    return isinstance(value, dict) and (
        {"callbacks", "configurable"} <= value.keys() or (name == "config" and is_injected)
    )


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
        call.must_run(f"the {error} that it gave cannot be built from a recording")
        return None
