"""Notes the calls that tasks make to models, tools, `@task` functions and HTTP servers.

LangChain's callbacks start and end them. `intercept` adds what a replay needs, from inside each.
"""

import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal

from langchain_core.outputs import LLMResult
from langgraph.errors import GraphInterrupt

from backedge.model import Call, Message
from backedge.model.messages import as_message
from backedge.model.notes import INTERRUPTED, new_id
from backedge.model.protocol import Token
from backedge.model.secrets import mask_text
from backedge.model.values import at, json_text
from backedge.probe.call_fields import reply_fields, request_fields
from backedge.probe.failures import failure_of
from backedge.probe.intercept.exchange import Exchange
from backedge.probe.intercept.models import intercept_models
from backedge.probe.intercept.tools import intercept_tools
from backedge.probe.message_cache import MessageCache
from backedge.probe.scopes import ActiveTask, Scope
from backedge.probe.serde import plain

_NOT_SENT = ("tool_calls", "parsed")
"""Of a message's `additional_kwargs`, these repeat what it holds elsewhere."""


class Calls:
    """A call is known by LangChain's id for its run."""

    def __init__(self) -> None:
        self.open: dict[str, Exchange] = {}

    def open_in(self, task: ActiveTask) -> list[Exchange]:
        """The calls of a task that have started and not ended."""
        return [exchange for exchange in list(self.open.values()) if exchange.scope.task is task]

    def model_started(
        self, id_: object, scope: Scope, serialized: Any, prompt: list[Any], about: Mapping[str, Any]
    ) -> None:
        intercept_models()
        metadata = about.get("metadata") or {}
        name = str(metadata.get("ls_model_name") or (serialized or {}).get("name") or "model")
        request = request_fields(metadata, about.get("invocation_params") or {})
        self._start(id_, scope, "model", name, tuple(_PROMPTS.map(prompt)), **request)

    def token(self, id_: object, token: Any, chunk: Any) -> None:
        text = token if isinstance(token, str) else getattr(chunk, "text", "")
        if text and (exchange := self.open.get(str(id_))):
            task = exchange.scope.task
            task.run.emit(Token(task.id, task.node, mask_text(str(text))))

    def model_ended(self, id_: object, response: LLMResult) -> None:
        generations = [generation for batch in response.generations for generation in batch]
        reply = tuple(message_of("ai", getattr(generation, "message", generation.text)) for generation in generations)
        self._end(id_, reply=reply, **(reply_fields(generations[0]) if generations else {}))

    def tool_started(self, id_: object, scope: Scope, name: str, arguments: Any, tool_call_id: str | None) -> None:
        intercept_tools()
        self._start(id_, scope, "tool", name, (message_of("input", arguments),), tool_call_id=tool_call_id)

    def function_started(self, id_: object, scope: Scope, name: str, arguments: Any, position: tuple[int, ...]) -> None:
        self._start(
            id_, replace(scope, durable=False), "task", name, (message_of("input", arguments),), position=position
        )

    def http_started(self, scope: Scope, name: str, request: str) -> Exchange:
        return self._start(new_id(), scope, "http", name, (Message("request", request),))

    def returned(self, id_: object, output: Any) -> None:
        """Ends the call of a tool or a `@task`, if that is what the run was."""
        if exchange := self.open.get(str(id_)):
            answers = getattr(output, "tool_call_id", None)  # Early releases name the call only in its result.
            tool_call_id = exchange.call.tool_call_id or (answers if isinstance(answers, str) else None)
            self._end(id_, reply=(message_of("output", output),), tool_call_id=tool_call_id)

    def ended(self, id_: object, error: BaseException | None = None) -> None:
        if error is None or isinstance(error, GraphInterrupt):
            self._end(id_, error=error and INTERRUPTED)
        elif str(id_) in self.open:
            self._end(id_, error=failure_of(error).message)

    def leave_streams(self, task: ActiveTask) -> None:
        """Ends the calls whose streams a task has dropped. Python may close them much later, or never."""
        for exchange in self.open_in(task):
            if exchange.is_streaming:
                self._end(exchange.call.id)

    def _start(
        self,
        id_: object,
        scope: Scope,
        kind: Literal["model", "tool", "task", "http"],
        name: str,
        prompt: tuple[Message, ...],
        **request: Any,
    ) -> Exchange:
        task, about = scope.task, {"durable": scope.durable, "id": str(id_), "parent_id": scope.call_id, **request}
        call = Call(task.id, task.node, kind, name, time.time(), 0.0, prompt, **about)
        exchange = self.open[call.id] = Exchange(scope, call)
        return exchange

    def _end(self, id_: object, **results: Any) -> None:
        if exchange := self.open.pop(str(id_), None):
            exchange.scope.task.note(exchange.ended(**results))


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json_text(plain(value))


def message_of(role: str, value: Any) -> Message:
    return (as_message(plain(value)) if hasattr(value, "content") else None) or Message(role, as_text(value))


def _prompt_message(value: Any) -> Message:
    """Returns a message of a prompt, with all that the model is given of it."""
    fields = plain(value) if hasattr(value, "content") else None
    if (message := as_message(fields)) is None:
        return Message("human", as_text(value))
    content, given = at(fields, ("content",)), at(fields, ("additional_kwargs",))
    own = {key: item for key, item in given.items() if item and key not in _NOT_SENT} if isinstance(given, dict) else {}
    extra = ({} if isinstance(content, str) else {"content": content}) | ({"additional_kwargs": own} if own else {})
    return replace(message, extra=json_text(extra)) if extra else message


_PROMPTS = MessageCache(_prompt_message)
