"""`trace` gives what the same file gives under plain LangGraph, each in a process of its own."""

import json
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from support.cli import backedge, json_lines
from support.processes import write_graph
from support.warm import python_command

PLAIN = """
import json, app
from langgraph.types import Command
config = {"configurable": {"thread_id": "t", **json.loads(%r)}}
values = app.graph.invoke({}, config, context=json.loads(%r))
if "__interrupt__" in values:
    values = app.graph.invoke(Command(resume="yes"), config)
print(json.dumps(values["log"]))
"""


@pytest.fixture(autouse=True)
def in_the_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def plain(configurable="{}", context="null"):
    Path("plain.py").write_text(PLAIN % (configurable, context))
    return json.loads(subprocess.run(python_command("plain.py"), check=True, stdout=subprocess.PIPE).stdout)


def traced(*options):
    end = json_lines("trace", "app.py:graph", "--input", "{}", *options)[-1]
    return end["values"]["log"]


def test_a_sync_node_runs_on_the_thread_that_opened_its_connection(tmp_path):
    source = """
        import signal, sqlite3

        orders = sqlite3.connect(":memory:")

        def look_up(state):
            signal.signal(signal.SIGALRM, signal.SIG_IGN)
            return {"log": list(orders.execute("SELECT 6 * 7").fetchone())}

        graph = chain(look_up).compile()
    """
    write_graph(tmp_path / "app.py", source)
    assert traced() == plain() == [42]


def test_an_agent_with_only_sync_middleware(tmp_path):
    source = """
        from langchain.agents import AgentState, create_agent
        from langchain.agents.middleware import after_agent, wrap_model_call
        from langchain_core.language_models import FakeListChatModel

        class Logged(AgentState):
            log: list

        @wrap_model_call
        def shout(request, handler):
            response = handler(request)
            response.result[0].content = response.result[0].content.upper()
            return response

        @after_agent(state_schema=Logged)
        def report(state, runtime):
            return {"log": [state["messages"][-1].content]}

        model = FakeListChatModel(responses=["done"])
        graph = create_agent(model, system_prompt="Be brief.", middleware=[shout, report])
    """
    write_graph(tmp_path / "app.py", source)
    assert traced() == plain() == ["DONE"]


@pytest.mark.parametrize(("schema", "configurable"), [("config", '{"voice": "dry"}'), ("context", "{}")])
def test_the_context_reaches_configurable_only_for_a_config_schema(tmp_path, schema, configurable):
    source = f"""
        class Options(TypedDict):
            voice: str

        def speak(state, config):
            return {{"log": [config["configurable"].get("voice", "unset")]}}

        graph = StateGraph(State, {schema}_schema=Options).add_node(speak).add_edge(START, "speak").compile()
    """
    write_graph(tmp_path / "app.py", source)
    assert traced("--context", '{"voice": "dry"}') == plain(configurable, '{"voice": "dry"}')


def test_the_graphs_own_serializer_carries_a_value_to_the_next_process(tmp_path):
    source = """
        from langgraph.checkpoint.memory import InMemorySaver
        from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
        from langgraph.types import interrupt

        class Measured(State):
            impedance: complex

        def measure(state):
            return {"impedance": 3 + 4j}

        def confirm(state: Measured):
            return {"log": [interrupt("right?"), abs(state["impedance"])]}

        saver = InMemorySaver(serde=JsonPlusSerializer(pickle_fallback=True))
        graph = StateGraph(Measured).add_sequence([measure, confirm]).add_edge(START, "measure").compile(saver)
    """
    write_graph(tmp_path / "app.py", source)
    strictly = ("--strict",)
    first = json_lines("trace", "app.py:graph", "--input", "{}", "--thread", "t", *strictly)
    second = json_lines("trace", "app.py:graph", "--thread", "t", "--resume", '"yes"', *strictly)
    assert first[-1]["status"] == "paused"
    assert second[-1]["values"]["log"] == plain() == ["yes", 5.0]


OWN_STORE_AND_CACHE = """
    import json, sqlite3
    from langgraph.cache.sqlite import SqliteCache
    from langgraph.store.base import BaseStore, GetOp, Item
    from langgraph.types import CachePolicy

    class Ledger(BaseStore):
        def batch(self, ops):
            (op,) = ops
            if isinstance(op, GetOp):
                value, when = json.load(open("ledger.json")), "2026-01-01T00:00:00"
                return [Item(value=value, key=op.key, namespace=op.namespace, created_at=when, updated_at=when)]
            json.dump(op.value, open("ledger.json", "w"))
            return [None]

        async def abatch(self, ops):
            raise NotImplementedError

    def spend(state, *, store):
        before = store.get(("accounts",), "ours").value["balance"]
        store.put(("accounts",), "ours", {"balance": before - 1})
        return {"log": [before, store.get(("accounts",), "ours").value["balance"]]}

    builder = chain(spend).add_node(first, cache_policy=CachePolicy()).add_edge(START, "first")
    graph = builder.compile(store=Ledger(), cache=SqliteCache(path="cache.db"))
"""


def test_a_graphs_own_store_is_read_and_is_written_only_with_the_flag(tmp_path):
    def written():
        with closing(sqlite3.connect("cache.db")) as cache:
            return json.loads(ledger.read_text())["balance"], cache.execute("SELECT count(*) FROM cache").fetchone()[0]

    write_graph(tmp_path / "app.py", OWN_STORE_AND_CACHE)
    ledger = tmp_path / "ledger.json"
    ledger.write_text('{"balance": 10}')
    done = backedge("trace", "app.py:graph", "--input", "{}", "--json")
    assert "own Ledger is only read" in done.stderr
    assert "own SqliteCache is replaced" in done.stderr
    assert written() == (10, 0)
    kept = traced("--own-store")
    assert written() == (9, 1)
    ledger.write_text('{"balance": 10}')
    assert json.loads(done.stdout.splitlines()[-1])["values"]["log"] == kept == plain() == ["first", 10, 9]


def test_a_subgraph_that_a_comprehension_hides_has_the_findings_of_one_in_plain_view(tmp_path):
    source = """
        def careless(state):
            state["log"].append("in place")
            return {"lgo": ["misspelt"]}

        inner = chain(careless).compile()
        by_name = {"inner": inner}

        def directly(state):
            inner.invoke({"log": []})

        def indirectly(state):
            [by_name[name].invoke({"log": []}) for name in ["inner"]]

        shown, hidden = chain(directly), chain(indirectly)
    """
    write_graph(tmp_path / "app.py", source)
    shown, hidden = (
        sorted((line["code"], line["location"]) for line in lines if line["type"] == "finding")
        for lines in (json_lines("trace", f"app.py:{name}", "--input", "{}") for name in ("shown", "hidden"))
    )
    assert hidden == shown
    assert [code for code, location in shown if location] == ["dropped-key", "mutated-state"]
