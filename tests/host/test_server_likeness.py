"""A graph that a langgraph.json names gets what an Agent Server gives it."""

import json

import pytest

from support.cli import backedge, json_lines
from support.processes import write_graph

GRAPHS = """
    import contextlib
    from dataclasses import dataclass
    from langchain_core.messages import HumanMessage
    from langgraph.runtime import Runtime
    from langgraph.types import interrupt

    @dataclass
    class Options:
        tone: str = "plain"

    @dataclass
    class Required:
        user: str

    def tone(state, config, runtime: Runtime):
        return {"log": [runtime.context.tone, config["configurable"].get("tone")]}

    def ids(state, config, runtime: Runtime):
        given = config["configurable"]
        info = runtime.server_info
        return {"log": [given["graph_id"], info.graph_id, info.assistant_id == given["assistant_id"], given["run_id"]]}

    async def remember(state, runtime: Runtime):
        before = await runtime.store.aget(("chats",), "last")
        await runtime.store.aput(("chats",), "last", {"message": HumanMessage("hello")}, ttl=5)
        return {"log": [before and before.value["message"].content]}

    async def embed(texts):
        return [[float(text.count(letter)) for letter in "ab"] for text in texts]

    async def recall(state, runtime: Runtime):
        for text in ("a", "ab", "b"):
            await runtime.store.aput(("notes",), text, {"text": text, "other": "aaaaaaaa"})
        found = await runtime.store.asearch(("notes",), query="b", limit=2)
        return {"log": [[item.key, round(item.score, 1)] for item in found]}

    recalling = chain(recall)

    def with_context(schema, node):
        return StateGraph(State, context_schema=schema).add_node(node).add_edge(START, node.__name__)

    toned, needy = with_context(Options, tone), with_context(Required, first)
    identified, remembering = chain(ids), chain(remember)

    @contextlib.asynccontextmanager
    async def per_thread(settings):
        thread_id, state_of_it = settings["configurable"]["thread_id"], ["open"]
        def report(state):
            interrupt("go on?")
            return {"log": [thread_id, *state_of_it]}
        yield chain(report)
        state_of_it[:] = ["closed"]
"""


@pytest.fixture
def run(tmp_path):
    write_graph(tmp_path / "app.py", GRAPHS)
    names = ("toned", "needy", "identified", "remembering", "per_thread")
    (tmp_path / "langgraph.json").write_text(json.dumps({"graphs": {name: f"./app.py:{name}" for name in names}}))
    return lambda name, *options: json_lines("trace", f"{tmp_path}:{name}", "--input", "{}", *options)[-1]["values"][
        "log"
    ]


def test_the_store_has_the_projects_index(run, tmp_path):
    index = {"embed": "./app.py:embed", "dims": 2, "fields": ["text"]}
    (tmp_path / "langgraph.json").write_text(
        json.dumps({"graphs": {"it": "./app.py:recalling"}, "store": {"index": index}})
    )
    assert run("it") == [["b", 1.0], ["ab", 0.7]]


def test_an_index_that_cannot_be_built_stops_no_graph(run, tmp_path):
    project = {"graphs": {"it": "./app.py:toned"}, "store": {"index": {"embed": "./gone.py:embed"}}}
    (tmp_path / "langgraph.json").write_text(json.dumps(project))
    assert "are not ranked" in backedge("trace", tmp_path, "--input", "{}").stderr


def test_the_context_has_its_defaults(run):
    assert run("toned") == ["plain", None]
    assert run("needy") == ["first"]


@pytest.mark.parametrize("flag", ["--context", "--config"])
def test_the_context_and_the_config_mirror_each_other(run, flag):
    assert run("toned", flag, '{"tone": "warm", "unknown": 1}') == ["warm", "warm"]


def test_each_run_has_the_servers_ids(run):
    first, second = run("identified"), run("identified")
    assert first[:3] == ["identified", "identified", True]
    assert first[3] != second[3]


def test_the_store_takes_a_time_to_live_and_messages(run):
    assert (run("remembering"), run("remembering")) == ([None], ["hello"])


def test_a_factory_is_called_for_each_run_with_its_thread(run):
    assert run("per_thread", "--thread", "order-7", "--resume", "true") == ["order-7", "open"]
