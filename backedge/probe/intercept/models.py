"""Records and answers the calls of LangChain's chat models. A whole reply can be given as a stream, and the reverse."""

from __future__ import annotations

import copy
import json
import re
import sys
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Iterator, Mapping
from contextlib import aclosing, nullcontext
from functools import cache, partial
from typing import Any

from langchain_core.language_models.chat_models import BaseChatModel, generate_from_stream
from langchain_core.messages import AIMessageChunk, BaseMessageChunk
from langchain_core.messages.tool import tool_call_chunk
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from pydantic import BaseModel

from backedge.model import Answer
from backedge.model.credentials import is_credential
from backedge.probe.intercept.exchange import Exchange, claim
from backedge.probe.intercept.freezing import freeze, thaw
from backedge.probe.intercept.redaction import Redactor
from backedge.probe.internals.calls import callers_run_manager, wrap_models
from backedge.probe.run.scopes import is_going_out
from backedge.probe.usercode import is_users

_END: Any = object()
_PLUMBING = re.compile(
    r"url|base$|endpoint|prox|header|query|timeout|retr|stream|client|organi[sz]ation|project|region|location|profile"
    r"|credential|socket|callbacks|verbose|^cache$|^tags$|^metadata$|name$|^model_kwargs$|key"
)
"""The fields that say where and how a request is sent, which may differ from machine to machine."""


def intercept_models() -> None:
    """Call this as each call starts, since its class may be new."""
    wrap_models(*(partial(_intercepting, each) for each in (_whole, _awhole, _stream, _astream)))


def freeze_result(result: ChatResult) -> dict[str, Any]:
    generations = [_freeze_generation(each) for each in result.generations]
    return {"generations": generations, "llm_output": freeze(result.llm_output, exact=False)}


def _intercepting(handler: Callable[..., Any], original: Any) -> Any:
    is_own = is_users(original.__code__.co_filename)  # It may add a prompt of its own, and call a real model.

    def method(model: BaseChatModel, /, *args: Any, **kwargs: Any) -> Any:
        exchange = None if is_going_out() else claim(callers_run_manager(), "model")
        if exchange is None:
            return original(model, *args, **kwargs)
        fields = exchange.call.fields
        fields["arguments"] = exchange.run.guarded(_settings, model, fields["parameters"])
        fields["headers"] = exchange.run.guarded(_headers, model, Redactor(exchange.run.secrets))
        exchange.records_inner_calls = is_own
        if exchange.run.models is not None:
            exchange.run.models[exchange.call.name] = model
        return handler(exchange, partial(original, model, *args, **kwargs), kwargs)

    return method


def _whole(exchange: Exchange, make: Callable[[], ChatResult], kwargs: Mapping[str, Any]) -> ChatResult:
    if answer := exchange.recorded():
        exchange.conclude(answer)
        return exchange.built(_as_result, answer, kwargs)
    with exchange.making():
        result = make()
    exchange.keep(freeze_result, result)
    return result


async def _awhole(exchange: Exchange, make: Callable[[], Awaitable[ChatResult]], kwargs: Mapping[str, Any]) -> Any:
    if answer := await exchange.arecorded():
        await exchange.aconclude(answer)
        return exchange.built(_as_result, answer, kwargs)
    with exchange.making():
        result = await make()
    exchange.keep(freeze_result, result)
    return result


def _stream(exchange: Exchange, make: Callable[[], Iterator[Any]], kwargs: Mapping[str, Any]) -> Iterator[Any]:
    exchange.call.is_streaming = True
    if answer := exchange.recorded(streams=True):
        yield from exchange.built(_as_chunks, answer, kwargs)
        exchange.conclude(answer)
        return
    with exchange.making():
        chunks = iter(make())
    while True:
        with exchange.making():
            chunk = next(chunks, _END)
        if chunk is _END:
            return exchange.keep()
        exchange.keep_chunk(_freeze_generation, chunk)
        yield chunk


async def _astream(
    exchange: Exchange, make: Callable[[], AsyncIterator[Any]], kwargs: Mapping[str, Any]
) -> AsyncIterator[Any]:
    exchange.call.is_streaming = True
    if answer := await exchange.arecorded(streams=True):
        for chunk in exchange.built(_as_chunks, answer, kwargs):
            yield chunk
        await exchange.aconclude(answer)
        return
    with exchange.making():
        chunks = aiter(make())
    async with aclosing(chunks) if isinstance(chunks, AsyncGenerator) else nullcontext():
        while True:
            with exchange.making():
                chunk = await anext(chunks, _END)
            if chunk is _END:
                exchange.keep()
                return
            exchange.keep_chunk(_freeze_generation, chunk)
            yield chunk


def _settings(model: BaseChatModel, told: Mapping[str, Any]) -> dict[str, Any] | None:
    """Returns what a provider's model was set up with, and has not told its callbacks."""
    names = (model.model_fields_set & _providers_fields(type(model))) - told.keys()
    given = {name: vars(model).get(name) for name in sorted(names)}
    plain = {name: value for name, value in given.items() if isinstance(value, str | int | float | list | dict)}
    return freeze(plain, exact=False) or None


def _headers(model: BaseChatModel, redactor: Redactor) -> dict[str, str]:
    """Returns those that a model was set up to send. Any that a call adds are among its parameters."""
    settings = vars(model) | (vars(model).get("client_kwargs") or {})  # Ollama's are one level down.
    tables = [value for name, value in settings.items() if name.endswith("headers") and isinstance(value, Mapping)]
    return redactor.request_headers(each for table in tables for each in table.items() if isinstance(each[1], str))


@cache
def _providers_fields(kind: type) -> frozenset[str]:
    """The fields of a user's own class, or of a fake, may be counters."""
    files = {each: getattr(sys.modules.get(each.__module__), "__file__", None) for each in kind.__mro__}
    provider: Any = next(each for each, file in files.items() if file and not is_users(file))
    fields = () if provider.__module__.startswith("langchain_core") else getattr(provider, "model_fields", ())
    return frozenset(name for name in fields if not (_PLUMBING.search(name) or is_credential(name)))


def _freeze_generation(generation: ChatGeneration) -> dict[str, Any]:
    message, info = freeze(generation.message, exact=False), freeze(generation.generation_info, exact=False)
    for metadata in (info, message.get("response_metadata")):
        if metadata and isinstance(headers := metadata.get("headers"), dict):
            metadata["headers"] = {name: value for name, value in headers.items() if not is_credential(name)}
    return {"message": message, **({"info": info} if info else {})}


def _as_result(answer: Answer, kwargs: Mapping[str, Any]) -> ChatResult:
    if answer.value is None:
        return generate_from_stream(iter(_as_chunks(answer, kwargs)))
    generations = [_thaw_generation(ChatGeneration, each) for each in answer.value["generations"]]
    for generation in generations:
        _parse(generation, generation.text, kwargs)
    return ChatResult(generations=generations, llm_output=thaw(answer.value["llm_output"]))


def _as_chunks(answer: Answer, kwargs: Mapping[str, Any]) -> list[ChatGenerationChunk]:
    if answer.value is not None:
        return [_one_chunk(_as_result(answer, kwargs))]
    chunks = [_thaw_generation(ChatGenerationChunk, each) for each in answer.chunks]
    text = "".join(chunk.text for chunk in chunks)
    for chunk in chunks:
        _parse(chunk, text, kwargs)
    return chunks


def _thaw_generation(kind: Any, data: Mapping[str, Any]) -> Any:
    return kind(message=thaw(data["message"]), generation_info=thaw(data.get("info")))


def _parse(generation: ChatGeneration, text: str, kwargs: Mapping[str, Any]) -> None:
    """OpenAI's client turns the text into the class that the program gave it, so the program's class is used again."""
    schema, extras = kwargs.get("response_format"), generation.message.additional_kwargs
    if extras.get("parsed") is not None:
        is_class = isinstance(schema, type) and issubclass(schema, BaseModel)
        extras["parsed"] = schema.model_validate_json(text) if is_class else json.loads(text)  # type: ignore[union-attr]


def _one_chunk(result: ChatResult) -> ChatGenerationChunk:
    generation = result.generations[0]
    message: Any = generation.message
    if not isinstance(message, BaseMessageChunk):
        calls = [(each, json.dumps(each["args"])) for each in message.tool_calls]
        calls += [(each, each["args"]) for each in message.invalid_tool_calls]
        fields = {key: value for key, value in message if key not in ("type", "tool_calls", "invalid_tool_calls")}
        fields["response_metadata"] = {**copy.deepcopy(result.llm_output or {}), **message.response_metadata}
        fields["tool_call_chunks"] = [
            tool_call_chunk(name=each["name"], args=args, id=each["id"], index=index)
            for index, (each, args) in enumerate(calls)
        ]
        message = AIMessageChunk(**fields)
    return ChatGenerationChunk(message=message, generation_info=generation.generation_info)
