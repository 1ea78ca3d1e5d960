"""Being recorded changes nothing that a program can do, and the private methods are where the probe expects them."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing
from contextvars import ContextVar
from unittest import mock

import httpx
from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel, FakeListChatModel
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph._internal._constants import CONFIG_KEY_READ, CONFIG_KEY_SEND
from langgraph.config import get_config
from langgraph.graph import START, StateGraph

from support.replaying import State, asks, chain, chat, record, same


def test_async_methods_can_still_be_mocked(server):
    record(chain(ask=asks("Hi")))
    result = ChatResult(generations=[ChatGeneration(message=AIMessage("mocked"))])
    with mock.patch.object(ChatOpenAI, "_agenerate", return_value=result):
        assert asyncio.run(chat().ainvoke("Hi")).text == "mocked"
    with mock.patch.object(httpx.AsyncHTTPTransport, "handle_async_request", return_value=httpx.Response(204)):
        assert asyncio.run(httpx.AsyncClient().get(server.url)).status_code == 204


def test_a_model_that_cannot_stream_is_still_not_asked_to():
    class Whole(BaseChatModel):
        _llm_type = "whole"

        def _generate(self, messages, stop=None):
            return ChatResult(generations=[ChatGeneration(message=AIMessage("whole"))])

    graph = chain(ask=lambda _: [type(each).__name__ for each in Whole().stream("Hi")])
    assert record(graph, stream=True)["out"] == [["AIMessage"]]
    assert same(graph).reused == 1


def test_a_model_that_calls_another_runs_again_around_it():
    class Router(BaseChatModel):
        _llm_type = "router"

        def _generate(self, messages, stop=None):
            return ChatResult(
                generations=[ChatGeneration(message=FakeListChatModel(responses=["in"]).invoke(messages))]
            )

    graph = chain(ask=lambda _: Router().invoke("Hi").text)
    record(graph)
    assert (same(graph).reused, same(graph).ran_again) == (1, (("Router", "it makes calls of its own"),))


def test_a_stream_that_is_closed_closes_the_models_own():
    closed = []

    class Endless(FakeListChatModel):
        async def _astream(self, *args, **kwargs):
            try:
                while True:
                    yield ChatGenerationChunk(message=AIMessageChunk("more"))
            finally:
                closed.append(True)

    async def node(_):
        async with aclosing(Endless(responses=[]).astream("Hi")) as stream:
            await anext(stream)
        return {"out": closed[:]}

    graph = StateGraph(State).add_node(node).add_edge(START, "node")
    bare = asyncio.run(graph.compile().ainvoke({}))["out"]
    closed.clear()
    assert record(graph)["out"] == bare


def test_a_tests_own_mock_of_the_transport_answers_in_a_replay_too(monkeypatch):
    called = []
    monkeypatch.setattr(httpx.HTTPTransport, "handle_request", lambda *_: called.append(1) or httpx.Response(204))
    graph = chain(fetch=lambda _: httpx.get("http://localhost/mocked").status_code)
    record(graph)
    assert (same(graph).reused, called) == (0, [1, 1])


def test_a_thread_of_the_programs_own_keeps_its_own_context():
    variable = ContextVar("variable", default="unset")

    def node(_):
        variable.set("set")
        with ThreadPoolExecutor() as pool:
            return pool.submit(variable.get).result()

    assert record(chain(node=node))["out"] == ["unset"]


def test_a_response_is_decoded_and_sets_its_cookie_as_ever(server):
    def node(_):
        with httpx.Client() as client, client.stream("GET", f"{server.url}/data") as response:
            return [response.headers["content-encoding"], len(client.cookies), b"".join(response.iter_bytes())]

    assert record(chain(node=node))["out"] == [["gzip", 1, b'{"number": 1}']]


def test_a_tool_that_reaches_the_state_by_itself_runs_again(server):
    @tool
    def read() -> str:
        """Reads as deepagents' tools do."""
        return str(len(get_config()["configurable"][CONFIG_KEY_READ]("messages")))

    @tool
    def write() -> str:
        """Writes as they do."""
        get_config()["configurable"][CONFIG_KEY_SEND]([("messages", [])])
        return "written"

    graph = create_agent(chat(), [read, write])
    record(graph, {"messages": ["call read {}\ncall write {}"]})
    assert dict(same(graph).ran_again) == {
        "read": "it read the state by itself",
        "write": "it wrote to the state by itself",
    }
