"""Notes the calls that tasks make to models, tools and `@task` functions, from LangChain's callbacks."""

from __future__ import annotations

import json
import time
from collections.abc import Mapping
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING, Any, Literal
from uuid import UUID

from langchain_core.outputs import LLMResult
from langgraph.errors import GraphInterrupt

from backedge.model import Call, Message
from backedge.model.messages import as_message
from backedge.model.notes import INTERRUPTED
from backedge.model.protocol import Token
from backedge.model.secrets import mask_text
from backedge.model.values import to_json
from backedge.probe.exchanges import reply_fields, request_fields
from backedge.probe.failures import failure_of
from backedge.probe.message_cache import MessageCache
from backedge.probe.recording import Recording
from backedge.probe.serde import plain

if TYPE_CHECKING:
    from backedge.probe.recorder import ActiveTask, Scope

_PROMPTS = MessageCache(lambda messages: [_said("human", each) for each in messages])


class Calls:
    """A call is known by LangChain's id for its run."""

    def __init__(self, run: Recording) -> None:
        self._run = run
        self._open: dict[UUID, tuple[ActiveTask, Call]] = {}

    def open_in(self, task: ActiveTask) -> list[Call]:
        """The calls of a task that have started and not ended."""
        return [call for owner, call in list(self._open.values()) if owner is task]

    def model_started(
        self, run_id: UUID, scope: Scope, serialized: Any, prompt: list[Any], about: Mapping[str, Any]
    ) -> None:
        metadata = about.get("metadata") or {}
        name = str(metadata.get("ls_model_name") or (serialized or {}).get("name") or "model")
        request = request_fields(metadata, about.get("invocation_params") or {})
        self._start(run_id, scope, "model", name, tuple(chain.from_iterable(_PROMPTS.map(prompt))), **request)

    def token(self, run_id: UUID, token: Any, chunk: Any) -> None:
        text = token if isinstance(token, str) else getattr(chunk, "text", "")
        if text and run_id in self._open:
            task, _ = self._open[run_id]
            self._run.emit(Token(task.id, task.node, mask_text(str(text))))

    def model_ended(self, run_id: UUID, response: LLMResult) -> None:
        generations = [generation for batch in response.generations for generation in batch]
        reply = tuple(_said("ai", getattr(generation, "message", generation.text)) for generation in generations)
        self._end(run_id, reply=reply, **(reply_fields(generations[0]) if generations else {}))

    def tool_started(self, run_id: UUID, scope: Scope, name: str, arguments: Any, tool_call_id: str | None) -> None:
        self._start(run_id, scope, "tool", name, (_said("input", arguments),), tool_call_id=tool_call_id)

    def function_started(self, run_id: UUID, scope: Scope, name: str, arguments: Any) -> None:
        self._start(run_id, replace(scope, durable=False), "task", name, (_said("input", arguments),))

    def returned(self, run_id: UUID, output: Any) -> None:
        """Ends the call of a tool or a `@task`, if that is what the run was."""
        if run_id in self._open:
            answers = getattr(output, "tool_call_id", None)  # Early releases name the call only in its result.
            tool_call_id = self._open[run_id][1].tool_call_id or (answers if isinstance(answers, str) else None)
            self._end(run_id, reply=(_said("output", output),), tool_call_id=tool_call_id)

    def failed(self, run_id: UUID, error: BaseException) -> None:
        if run_id in self._open:
            self._end(run_id, error=INTERRUPTED if isinstance(error, GraphInterrupt) else failure_of(error).message)

    def _start(
        self,
        run_id: UUID,
        scope: Scope,
        kind: Literal["model", "tool", "task"],
        name: str,
        prompt: tuple[Message, ...],
        **request: Any,
    ) -> None:
        task = scope.task
        call = Call(task.id, task.node, kind, name, time.time(), 0.0, prompt, durable=scope.durable)
        self._open[run_id] = task, replace(call, id=str(run_id), parent_id=scope.call_id, **request)

    def _end(self, run_id: UUID, **results: Any) -> None:
        if run_id in self._open:
            task, call = self._open.pop(run_id)
            self._run.note(task.checkpoint_id, replace(call, seconds=time.time() - call.started_at, **results))


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(to_json(plain(value)), ensure_ascii=False)


def _said(role: str, value: Any) -> Message:
    return (as_message(plain(value)) if hasattr(value, "content") else None) or Message(role, as_text(value))
