"""Starts and ends the calls that tasks make to models, tools and `@task` functions, as LangChain's callbacks tell.

The rest of this package adds what a replay needs, from inside each call.
"""

from collections.abc import Iterable, Mapping
from typing import Any
from uuid import UUID

from langchain_core.messages import BaseMessage
from langchain_core.outputs import LLMResult
from langgraph.errors import GraphInterrupt

from backedge.model.msgpack import list_header
from backedge.model.notes import INTERRUPTED
from backedge.model.packing import pack
from backedge.model.protocol import Token
from backedge.model.providers import is_overflow
from backedge.probe.code.failures import message_of
from backedge.probe.intercept.call_fields import reply_fields, request_fields
from backedge.probe.intercept.models import intercept_models
from backedge.probe.intercept.tools import intercept_tools
from backedge.probe.internals.loops import TaskInfo
from backedge.probe.run.open_call import OpenCall
from backedge.probe.run.scopes import Scope
from backedge.probe.serde import captured


def model_started(run_id: UUID, scope: Scope, serialized: Any, prompt: list[Any], about: Mapping[str, Any]) -> Scope:
    """Returns the scope inside the call, as the others here do."""
    intercept_models()
    metadata = about.get("metadata") or {}
    name = str(metadata.get("ls_model_name") or (serialized or {}).get("name") or "model")
    fields, values = request_fields(metadata, about.get("invocation_params") or {})
    are_messages = all(issubclass(kind, BaseMessage) for kind in {*map(type, prompt)})
    values["prompt"] = captured(prompt) if are_messages else said("human", prompt)
    return scope.start_call(run_id, "model", name, values, **fields)


def tool_started(run_id: UUID, scope: Scope, name: str, arguments: Any, tool_call_id: str | None) -> Scope:
    intercept_tools()
    inner = scope.start_call(run_id, "tool", name, {"prompt": said("input", [arguments])}, tool_call_id=tool_call_id)
    if inner.call and isinstance(arguments, dict):
        inner.call.argument_names = tuple(arguments)
    return inner


def function_started(run_id: UUID, scope: Scope, info: TaskInfo, arguments: Any) -> Scope:
    place, values = scope.place.at(info.indexes), {"prompt": said("input", [arguments])}
    call = scope.start_call(run_id, "task", info.node, values, position=place.position, durable=False).call
    return Scope(scope.task, info.ns, place, call, durable=True)


def token(scope: Scope, token: Any, chunk: Any) -> None:
    text, task = token if isinstance(token, str) else getattr(chunk, "text", ""), scope.task
    if text and scope.call and scope.call.is_open:
        task.run.tell_secrets()
        task.run.journal.emit(Token(task.id, task.node, str(text), run_id=task.run.id))


def model_ended(run_id: UUID, scope: Scope, response: LLMResult) -> None:
    if call := _call_of(run_id, scope):
        generations = [generation for batch in response.generations for generation in batch]
        call.values["reply"] = said("ai", [getattr(each, "message", each.text) for each in generations])
        scope.task.end_call(call, **(reply_fields(generations[0]) if generations else {}))


def returned(run_id: UUID, scope: Scope, output: Any) -> None:
    """Ends the call of a tool or a `@task`, if that is what the run was."""
    if call := _call_of(run_id, scope):
        answers = getattr(output, "tool_call_id", None)  # Early releases name the call only in its result.
        tool_call_id = call.fields.get("tool_call_id") or (answers if isinstance(answers, str) else None)
        call.values["reply"] = said("output", [output])
        scope.task.end_call(call, tool_call_id=tool_call_id)


def raised(run_id: UUID, scope: Scope, error: BaseException) -> None:
    if call := _call_of(run_id, scope):
        if call.kind == "model" and is_overflow(error):
            call.fields["overflowed"] = True
        scope.task.end_call(call, error=INTERRUPTED if isinstance(error, GraphInterrupt) else message_of(error))


def said(role: str, values: Iterable[Any]) -> bytes:
    """Packs live values as a call's prompt or reply. They become `Message`s when the note is read."""
    start = pack({"role": role, "value": None})[:-1]  # Each value takes the place of the last byte, which is None.
    items = [start + captured(value) for value in values]
    return b"".join([list_header(len(items)), *items])


def _call_of(run_id: UUID, scope: Scope) -> OpenCall | None:
    return scope.call if scope.call and scope.call.key == run_id and scope.call.is_open else None
