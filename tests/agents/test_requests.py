"""What is kept of a model call, what is made of it, and what it cost."""

import json
from dataclasses import replace

import pytest
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from pydantic import BaseModel

from backedge.history.requests import change_between, context_of
from backedge.history.search import search
from backedge.history.usage import usage_of_call
from backedge.model import Call, Message
from backedge.model.notes import ModelSettings, TokenCounts
from backedge.tui.widgets.calls import call_rows
from backedge.tui.widgets.rows import flatten, wrap
from support.asking import session_on
from support.openai_server import OpenAIServer
from support.state import viewing

CALL = Call(
    "task", "model", "model", "gpt-4o-2024-08-06", 1_750_000_000.0, 1.0, settings=ModelSettings("openai", parameters={})
)


class Verdict(BaseModel):
    safe: bool


def look_up(topic: str) -> str:
    """Find pelicans."""


def finished_view(ask):
    graph = StateGraph(MessagesState).add_node("ask", lambda _: ask() and {}).add_edge(START, "ask")
    session = session_on(graph)
    with viewing(session) as viewer:
        viewer.state.control.begin({"messages": []})
        view = viewer.until(lambda view: view.phase == "finished")
        return view, {
            text: [(each.place, each.path[:1]) for found in search(view.thread, view.line, text) for each in found]
            for text in ("pelicans", "herons", "ponder")
        }


def drawn(call):
    lines = (line for each in flatten(call_rows(call, None), {}) for line in wrap(each, 200, True))
    return "\n".join(line.plain.strip() for line in lines)


def test_the_request_is_what_the_server_got_without_its_credentials():
    with OpenAIServer(lambda _: '{"safe": true}') as server:
        model = ChatOpenAI(model="local", base_url=server.url, api_key="unused", temperature=0.25)
        headers = {"Authorization": "Bearer planted-in-a-header"}
        bound = model.bind_tools([look_up], strict=True, response_format=Verdict, extra_headers=headers)
        view, found = finished_view(lambda: bound.invoke("Are herons safe?"))
    (call,), (sent,) = view.step.noted(Call), server.requests
    assert list(call.settings.tools) == sent["tools"]
    assert call.settings.parameters["temperature"] == sent["temperature"] == 0.25
    assert "safe" in json.dumps(call.settings.parameters["response_format"])
    assert "planted" not in repr(call)
    assert {part for part, _ in context_of(call)} == {"human messages", "tool schemas", "response format"}
    assert (found["pelicans"], found["herons"]) == ([("prompt", ("tools",))], [("prompt", ())])


def test_a_reply_shows_its_reasoning_server_tools_refusal_and_invalid_calls():
    reply = AIMessage(
        [
            {"type": "thinking", "thinking": "Let me ponder.", "signature": "s"},
            {"type": "server_tool_use", "id": "srv", "name": "web_search", "input": {"query": "tides"}},
            {"type": "text", "text": "Here it is."},
        ],
        additional_kwargs={"refusal": "Not that part."},
        invalid_tool_calls=[{"id": "1", "name": "look_up", "args": "{oops", "error": "Not JSON"}],
        response_metadata={"model_provider": "anthropic", "stop_reason": "max_tokens"},
        usage_metadata={"input_tokens": 90, "output_tokens": 5, "total_tokens": 95}
        | {"input_token_details": {"cache_read": 60}},
    )
    before = reply.model_dump(exclude={"id"})
    view, found = finished_view(lambda: GenericFakeChatModel(messages=iter([reply])).invoke("Go."))
    (call,) = view.step.noted(Call)
    assert [block["type"] for block in call.blocks] == ["reasoning", "server_tool_call", "text", "refusal"]
    for words in ("stop reason: max_tokens", "reasoning\nLet me ponder.", "web_search", "refusal\nNot that part."):
        assert words in drawn(call)
    assert "✗ invalid call look_up {oops\nNot JSON" in drawn(call)
    assert str(view.step_usage.untimed) == "90 in (60 cached), 5 out tokens"
    assert {place for place, _ in found["ponder"]} == {"reply"}
    assert reply.model_dump(exclude={"id"}) == before


def test_a_change_of_request_ignores_ids_and_names_what_differs():
    system, asked, old, new = Message("system", "Be brief."), Message("human", "Hi"), *(Message("ai", n) for n in "12")
    first = replace(
        CALL, prompt=(system, asked, old), settings=ModelSettings("openai", ({"name": "a"}, {"name": "b"}), {})
    )
    prompt = (Message("system", "Be long."), replace(asked, id="again"), old, new)
    settings = ModelSettings("openai", ({"name": "a"},), {"top_p": 1})
    change = change_between(first, replace(first, prompt=prompt, settings=settings))
    assert (change.kept, change.removed, change.added) == (2, (system,), (prompt[0], new))
    assert {delta.path for delta in change.settings} == {("tools", "b"), ("top_p",)}


def cached(tokens):
    return TokenCounts(1_000_000, 100_000, tokens)


@pytest.mark.parametrize(
    ("changes", "prices", "words"),
    [
        ({}, {}, "≈$3.5000"),
        ({"tokens": cached(800_000)}, {}, "≈$2.5000"),
        ({"tokens": cached(800_000)}, {CALL.name: (1, 10)}, "$2.0000"),
        ({"tokens": cached(800_000)}, {CALL.name: (1, 10, 0)}, "$1.2000"),
        ({"tokens": cached(2_000_000)}, {}, ""),
        ({"settings": ModelSettings("ollama")}, {}, ""),
        ({"name": "my-own-model"}, {}, ""),
    ],
)
def test_cost_is_an_estimate_from_list_prices_unless_the_user_gives_one(changes, prices, words):
    call = replace(CALL, **{"tokens": cached(0)} | changes)
    assert usage_of_call(call, prices).dollars == words
