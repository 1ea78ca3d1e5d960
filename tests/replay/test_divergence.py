"""Replays that must fail, and what they say."""

import asyncio
import datetime
import http.client
import os
import socket
import uuid
from contextlib import suppress
from typing import Annotated, TypedDict

import httpx
import pytest
from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import HumanMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import BaseTool, tool
from langgraph.func import entrypoint, task
from langgraph.graph import END, START, StateGraph
from langgraph.types import RetryPolicy, Send, interrupt

import backedge
from backedge.errors import BackedgeError
from support.replaying import State, asks, chain, chat, divergence, record, same, unchecked

pytestmark = pytest.mark.usefixtures("server")


def test_a_changed_prompt_is_named_with_its_diff_and_never_goes_out(server):
    record(chain(plan=asks("Plan it."), write=asks("Write a short report.")))
    with pytest.raises(AssertionError) as raised:
        backedge.replay("t", chain(plan=asks("Plan it."), write=asks("Write a long report.")))
    assert str(raised.value).splitlines() == [
        "The replay diverged.",
        "diverged  tides · thread t · 1 call reused",
        "  The first difference is a call in write at step 2.",
        "  The call to the model gpt-test differs from the recorded one:",
        "  messages[0].content",
        "    - Write a short report.",
        "    + Write a long report.",
    ]
    assert len(server.requests) == 2


def image(data):
    return [HumanMessage([{"type": "image_url", "image_url": {"url": f"data:image/png;base64,{data}"}}])]


def file(id_):
    return [HumanMessage([{"type": "file", "file_id": "same", "id": id_}])]


def wrapped(instruction):
    class Wrapper(BaseChatModel):
        _llm_type = "wrapper"

        def _generate(self, messages, stop=None):
            return ChatResult(generations=[ChatGeneration(message=chat().invoke([instruction, *messages]))])

    return lambda _: Wrapper().invoke("Hi").text


class Deploy(BaseTool):
    name: str = "deploy"
    description: str = "Deploys."

    def _run(self, config: str):
        return "deployed"


def deploys(config):
    return lambda _: Deploy().invoke({"config": config})


def fetches(key):
    return lambda _: httpx.get(f"{os.environ['SERVER']}/data", params={"key": key}).json()


def posts(*paths, **body):
    return lambda _: [httpx.post(f"{os.environ['SERVER']}/{path}", json=body).status_code for path in paths]


ONE, OTHER = "3fa85f64-5717-4562-b3fc-2c963f66afa6", "9c858901-8a57-4791-81fe-4c455b099bc9"


@pytest.mark.parametrize(
    ("before", "after", "named"),
    [
        (asks("Hi", temperature=0), asks("Hi", temperature=1), "parameters.temperature"),
        (asks(image("AAAA")), asks(image("BBBB")), "BBBB"),
        (asks("Hi"), asks("Hi", use_responses_api=True), "use_responses_api"),
        (asks(file("file-A")), asks(file("file-B")), "file-B"),
        (wrapped("Be kind"), wrapped("Be rude"), "+ Be rude"),
        (deploys("staging"), deploys("production"), "+ production"),
        (fetches("reports/2019/the-summary.pdf"), fetches("reports/2020/the-summary.pdf"), "arguments.url"),
        (posts("mail", signature="Regards, Bob"), posts("mail", signature="Regards, Ann"), "+ Regards, Ann"),
        (posts("pay", by=ONE, to=OTHER), posts("pay", by=OTHER, to=ONE), f"arguments.body.by\n  - {ONE}"),
        (posts("reserve", "charge"), posts("charge", "reserve"), "/charge came before POST 127.0.0.1/reserve"),
        (asks("book 2026-01-01"), asks("book 2031-05-05"), "2031-05-05"),
        (asks("Hi"), lambda _: chat().bind_tools([tool(lambda: "", description="A tool.")]).invoke("Hi").text, "tools"),
        (lambda _: "nothing", asks("Hi"), "is not in the recording"),
    ],
)
def test_any_part_of_a_request_counts(before, after, named):
    record(chain(ask=before))
    same(chain(ask=before))
    found = divergence(chain(ask=after))
    assert (found.kind, found.node) == ("call", "ask")
    assert named in found.message


def test_a_call_that_is_no_longer_made_is_a_difference():
    record(chain(ask=lambda state: asks("Hi")(state) and "done"))
    assert "is in the recording, and was not made" in divergence(chain(ask=lambda _: "done")).message


def test_a_subgraph_that_is_no_longer_run_is_a_difference():
    inner = chain(ask=asks("Hi")).compile()
    record(chain(outer=lambda _: inner.invoke({}) and "done"))
    found = divergence(chain(outer=lambda _: "done"))
    assert (found.kind, found.namespace, found.node) == ("call", ("outer",), "ask")


def test_a_write_comes_before_the_call_that_it_spoils():
    def graph(word):
        return chain(first=lambda _: word, second=lambda state: asks(state["out"][0])(state))

    record(graph("tides"))
    found = divergence(graph("moons"))
    assert (found.kind, found.node, found.step) == ("write", "first", 1)
    assert found.message == "first wrote another value for out:\nout[0]\n  - tides\n  + moons"


def test_a_record_that_looks_like_a_message_keeps_its_id():
    record(chain(write=lambda _: {"id": "ticket-17", "role": "user", "content": "Help"}))
    assert (
        "ticket-99" in divergence(chain(write=lambda _: {"id": "ticket-99", "role": "user", "content": "Help"})).message
    )


def test_what_a_send_carries_and_what_a_task_returns_count():
    def sending(to):
        builder = StateGraph(State).add_node("mail", lambda _: {})
        return builder.add_conditional_edges(START, lambda _: [Send("mail", {"to": to})])

    def calling(result):
        return entrypoint()(lambda _: task(name="quiet")(lambda: result)().result() and 1)

    record(sending("one"))
    assert "mail was sent another value" in divergence(sending("two")).message
    record(calling("one"), thread_id="tasks")
    with pytest.raises(backedge.Diverged, match="A @task gave another result"):
        backedge.replay("tasks", calling("two"))


def test_another_route_is_named_at_its_router():
    def graph(target):
        builder = chain(decide=asks("Which?")).add_node("left", lambda _: {}).add_node("right", lambda _: {})
        return builder.add_conditional_edges("decide", lambda _: target)

    record(graph("left"))
    found = divergence(graph("right"))
    assert (found.kind, found.node, found.message) == (
        "route",
        "decide",
        "decide went to right, and in the recording to left.",
    )
    assert divergence(graph(END)).kind == "route"


def test_a_loop_that_has_lost_its_end_is_stopped_at_once():
    laps = []

    def graph(most):
        builder = chain(lap=lambda _: laps.append(1))
        return builder.add_conditional_edges("lap", lambda state: "lap" if len(state["out"]) < most else END)

    record(graph(3))
    assert (divergence(graph(10**9)).kind, len(laps)) == ("route", 3 + 4)


def test_a_changed_reducer_is_a_difference_though_every_write_is_the_same():
    def graph(reducer):
        builder = StateGraph(TypedDict("Sum", {"n": Annotated[int, reducer]}))
        return builder.add_node("add", lambda _: {"n": 2}).add_edge(START, "add")

    record(graph(lambda old, new: old + new), {"n": 1})
    found = divergence(graph(lambda old, new: max(old, new)))
    assert (found.kind, found.node, found.message) == (
        "write",
        "add",
        "The state has another value for n:\nn\n  - 3\n  + 2",
    )


def test_a_failure_repeats_until_it_is_fixed():
    broken = chain(ask=asks("Hi"), parse=lambda state: int(state["out"][0]))
    record(broken)
    assert same(broken).reused == 1
    found = divergence(chain(ask=asks("Hi"), parse=lambda _: 0))
    assert found.message.startswith("parse finished, and in the recording failed with ValueError")


def test_another_question_is_a_difference():
    record(chain(ask=lambda _: interrupt("Send it?")), None, "yes")
    assert "+ Delete it?" in divergence(chain(ask=lambda _: interrupt("Delete it?"))).message
    assert "no longer asks" in divergence(chain(ask=lambda _: "yes")).message


def test_a_difference_deep_in_parallel_subgraphs_is_not_blamed_on_a_sibling():
    def graph(odd_one):
        inner = chain(
            one=asks("One"), two=lambda state: asks(odd_one if state["topic"] == "b" else "Two")(state)
        ).compile()
        builder = StateGraph(State).add_node("worker", lambda state: {"out": inner.invoke(state)["out"]})
        return builder.add_conditional_edges(START, lambda _: [Send("worker", {"topic": each}) for each in "abc"])

    record(graph("Two"))
    assert same(graph("Two")).reused == 6
    found = divergence(graph("Too"))
    assert (found.kind, found.namespace, found.node, found.step) == ("call", ("worker",), "two", 2)


def test_a_third_equal_task_does_not_get_the_answer_of_another():
    def graph(count):
        builder = StateGraph(State).add_node("ask", lambda _: {"out": [asks("Hi")(None)]})
        return builder.add_node("wait", lambda _: {}).add_conditional_edges(
            START, lambda _: [Send("ask" if index in count else "wait", {}) for index in range(3)]
        )

    record(graph({0, 1}))
    with pytest.raises(backedge.Diverged) as raised:
        backedge.replay("t", graph({0, 2}))
    assert raised.value.results[0].reused <= 1


def swallowers(ran):
    def by_except(prompt):
        def node(_):
            with suppress(Exception):
                return chat().invoke(prompt).text
            return ran.append("except")

        return chain(ask=node)

    def by_fallback(prompt):
        return chain(
            ask=lambda _: chat().with_fallbacks([RunnableLambda(lambda _: ran.append("fallback"))]).invoke(prompt).text
        )

    def by_retry(prompt):
        policy = RetryPolicy(retry_on=lambda _: ran.append("retry") or True, initial_interval=0, jitter=False)
        builder = StateGraph(State).add_edge(START, "ask")
        return builder.add_node("ask", lambda state: {"out": [asks(prompt)(state)]}, retry_policy=policy)

    def by_endless_async_loop(prompt):
        async def node(_):
            while True:
                with suppress(Exception):
                    return {"out": [(await chat().ainvoke(prompt)).text]}
                ran.append("loop")
                await asyncio.sleep(0)

        return StateGraph(State).add_node("ask", node).add_edge(START, "ask")

    def by_bare_except(prompt):
        def node(_):
            with suppress(BaseException):
                chat().invoke(prompt)

        return chain(ask=node, later=lambda _: ran.append("later") if prompt == "Changed" else None)

    return {each.__name__: each for each in (by_except, by_fallback, by_retry, by_endless_async_loop, by_bare_except)}


@pytest.mark.parametrize("name", swallowers([]))
def test_a_miss_is_never_swallowed(name, server):
    ran = []
    graph = swallowers(ran)[name]
    record(graph("Hi"))
    assert divergence(graph("Changed")).kind == "call"
    assert (ran, len(server.requests)) == ([], 1)


def by_socket(url):
    socket.create_connection(("127.0.0.1", int(url.rpartition(":")[2]))).close()


def test_network_use_that_is_not_recorded_is_stopped_and_named(server):
    def node(_):
        with suppress(Exception):
            by_socket(server.url)

    record(chain(fetch=node))
    asks("Now the server has counted every earlier connection.")(None)
    connections = server.connections
    found = unchecked(chain(fetch=node))
    assert (found.what, server.connections) == ("fetch", connections)
    assert f"connection to 127.0.0.1:{server.server_port}" in found.why
    assert same(chain(fetch=node), rerun=["fetch"]).live == 0


def test_a_connection_that_was_open_before_the_replay_is_stopped_too(server):
    link = http.client.HTTPConnection("127.0.0.1", server.server_port)
    record(chain(fetch=lambda _: None))
    link.connect()
    assert unchecked(chain(fetch=lambda _: link.request("GET", "/"))).what == "fetch"
    link.close()
    assert server.requests == []


def test_an_upload_is_stopped_and_a_changed_body_is_shown(server):
    def sends(**content):
        return chain(post=lambda _: httpx.post(f"{server.url}/data", **content).json())

    record(sends(json={"query": "tides"}))
    assert "arguments.body.query\n  - tides\n  + moons" in divergence(sends(json={"query": "moons"})).message
    assert divergence(sends(files={"file": b"text"})).kind == "call"
    record(upload := sends(files={"file": b"text"}), thread_id="upload")
    with pytest.raises(backedge.Incomplete, match=r"it uploads a stream or a file\. `--live` makes it"):
        backedge.replay("upload", upload)
    assert len(server.requests) == 2


def test_reading_on_in_a_stream_that_was_left_is_a_difference():
    record(chain(ask=lambda _: next(iter(chat().stream("Hi"))).text))
    assert "before its answer was whole" in divergence(chain(ask=lambda _: len(list(chat().stream("Hi"))))).message


def test_generated_ids_are_no_difference_and_a_masked_match_is_labelled():
    def agent():
        return create_agent(chat(), [tool("ping", description="Pings.")(lambda: "pong")])

    record(agent(), {"messages": ["call ping {}"]})
    assert same(agent()).masked == 0

    timely = chain(
        stamp=lambda _: f"{uuid.uuid4()} at {datetime.datetime.now()}", ask=lambda state: asks(state["out"][0])(state)
    )
    record(timely, thread_id="timely")
    (result,) = backedge.replay("timely", timely)
    assert "2 matches allowed for generated times or ids" in str(result)


def test_a_new_uuid_in_a_path_and_the_time_in_a_query_are_masked(server):
    def node(_):
        since = datetime.datetime.now(datetime.UTC)
        return httpx.put(f"{server.url}/jobs/{uuid.uuid4()}", params={"a": since.isoformat(), "b": since}).json()

    record(chain(put=node))
    assert same(chain(put=node)).masked == 1


def test_a_uuid_that_the_run_was_given_is_not_taken_for_a_generated_one():
    def picks(index):
        return chain(pick=lambda state: state["topic"].split()[index])

    record(picks(0), {"topic": f"{ONE} {OTHER}"})
    assert f"+ {OTHER}" in divergence(picks(1)).message


def test_live_makes_only_what_has_no_answer_and_still_says_diverged(server):
    record(chain(one=asks("One"), two=asks("Two"), three=asks("Three")))
    with pytest.raises(backedge.Diverged) as raised:
        backedge.replay("t", chain(one=asks("One"), two=asks("Too"), three=asks("Three")), live=True)
    (result,) = raised.value.results
    assert (result.reused, result.live, result.divergence.node) == (2, 1, "two")
    assert [each["messages"][0]["content"] for each in server.requests[3:]] == ["Too"]


def test_rerun_makes_a_tool_again_with_its_own_requests(server):
    @tool
    def fetch() -> str:
        """Fetches."""
        return str(httpx.get(f"{server.url}/data").status_code)

    record(create_agent(chat(), [fetch]), {"messages": ["call fetch {}"]})
    result = same(create_agent(chat(), [fetch]), rerun="fetch")
    assert (result.reused, result.live, [each["path"] for each in server.requests[3:]]) == (2, 2, ["/data"])
    with pytest.raises(BackedgeError, match=r"no tool or node 'fecth' to run again\. It has: fetch, model, tools"):
        backedge.replay("t", create_agent(chat(), [fetch]), rerun=["fecth"])
