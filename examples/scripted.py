"""A chat model that follows a script, so that the examples run with no network and no key."""

import hashlib
import json
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from langchain_core.language_models import BaseChatModel, LanguageModelInput
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, ToolCall
from langchain_core.messages.ai import UsageMetadata
from langchain_core.messages.tool import tool_call_chunk
from langchain_core.messages.utils import count_tokens_approximately
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.runnables import Runnable
from langchain_core.utils.function_calling import convert_to_openai_tool

ScriptedReply = str | list[ToolCall]
Script = Callable[[Sequence[BaseMessage]], ScriptedReply]


class ScriptedModel(BaseChatModel):
    """Its reply depends on the messages alone, so a replay repeats it and an edit changes it."""

    script: Script
    model_name: str = "scripted"

    @property
    def _llm_type(self) -> str:
        return "scripted"

    def bind_tools(self, tools: Sequence[Any], **kwargs: Any) -> Runnable[LanguageModelInput, AIMessage]:
        return self.bind(tools=[convert_to_openai_tool(each) for each in tools])

    def _generate(self, messages: list[BaseMessage], *args: Any, **kwargs: Any) -> ChatResult:
        return ChatResult(generations=[ChatGeneration(message=self._reply(messages))])

    def _stream(self, messages: list[BaseMessage], *args: Any, **kwargs: Any) -> Iterator[ChatGenerationChunk]:
        reply = self._reply(messages)
        for word in re.findall(r"\s*\S+|\s+", reply.text):
            yield ChatGenerationChunk(message=AIMessageChunk(content=word, id=reply.id))
        calls = [
            tool_call_chunk(name=each["name"], args=json.dumps(each["args"]), id=each["id"], index=index)
            for index, each in enumerate(reply.tool_calls)
        ]
        last = AIMessageChunk(
            content="", id=reply.id, tool_call_chunks=calls, usage_metadata=reply.usage_metadata, chunk_position="last"
        )
        yield ChatGenerationChunk(message=last)

    def _reply(self, messages: list[BaseMessage]) -> AIMessage:
        said, key = self.script(messages), _key(messages)
        if isinstance(said, str):
            reply = AIMessage(said, id=f"ai-{key}")
        else:
            calls = [{**each, "id": f"call-{key}-{index}"} for index, each in enumerate(said)]
            reply = AIMessage("", id=f"ai-{key}", tool_calls=calls)
        sent, received = count_tokens_approximately(messages), count_tokens_approximately([reply])
        reply.usage_metadata = UsageMetadata(input_tokens=sent, output_tokens=received, total_tokens=sent + received)
        return reply


def _key(messages: Sequence[BaseMessage]) -> str:
    """Each key covers the ones before it, so even a trimmed conversation that repeats itself gets new ids.

    Other ids are left out: `add_messages` draws them at random.
    """
    parts = [(each.type, each.text, each.id if (each.id or "").startswith("ai-") else None) for each in messages]
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:12]


def call(name: str, /, **args: Any) -> ToolCall:
    """For a script. The model gives it an id."""
    return ToolCall(name=name, args=args, id=None)
