"""When a tool's recorded result stands, and what happens to a tool that has changed."""

import json
import subprocess
from pathlib import Path

import pytest
from langchain.agents import create_agent
from langchain.tools import ToolRuntime
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import tool
from langgraph.config import get_config
from langgraph.types import interrupt

from support import cli
from support.replaying import chain, chat, divergence, record, same, unchecked
from support.sandboxes import BACKEDGE, need_sandbox, without_sandbox
from support.warm import python_command
from support.watching import write_program

FIXTURES = Path(__file__).with_name("fixtures")
SHOP = """
    from pathlib import Path
    from langchain_core.tools import tool
    from langgraph.graph import START, StateGraph

    def pricing(rate):
        @tool
        def price(cents: int) -> int:
            "Prices."
            Path("ledger").write_text(str(rate))
            return cents * rate
        return price

    price = pricing(rate=2)
    graph = StateGraph(dict).add_node("shop", lambda _: {"price": price.invoke({"cents": 5})})
    graph = graph.add_edge(START, "shop").compile()
    if __name__ == "__main__":
        graph.invoke({})
"""


def calling(each):
    return chain(shop=lambda _: each.invoke({}))


def test_a_changed_tool_runs_in_the_sandbox_and_is_compared(tmp_path, monkeypatch):
    need_sandbox()
    monkeypatch.chdir(tmp_path)
    cli.backedge("record", "--", *python_command(write_program(tmp_path / "shop.py", SHOP)), fresh=True)

    def replayed(old, new, status):
        write_program(tmp_path / "shop.py", SHOP.replace(old, new))
        (result,) = cli.json_lines("replay", "last", "shop.py:graph", status=status)
        return [each["reason"] for each in result["ran_again"]], result["divergence"] or result["unchecked"]

    assert replayed('"Prices."', '"Prices well."  # A comment.', 0) == ([], [])
    assert replayed("cents * rate", "rate * cents", 0) == (["its code changed"], [])
    why, found = replayed("rate=2", "rate=3", 1)
    assert (why, found["message"].endswith("- 10\n  + 15")) == (["its helpers or values changed"], True)
    why, (gap,) = replayed("return cents", "__import__('socket').create_connection(('127.0.0.1', 9)); return cents", 3)
    assert (gap["what"], "--rerun price" in gap["why"]) == ("price", True)
    assert Path("ledger").read_text() == "2"


def test_with_no_sandbox_a_changed_tool_runs_only_if_it_is_named():
    def pricing(rate):
        return tool("price", description="Prices.")(lambda: ran.append(rate) or rate)

    ran = []
    record(calling(pricing(2)))
    assert same(calling(pricing(2))).ran_again == ()
    gap = unchecked(calling(pricing(3)))
    assert (gap.what, "`--rerun price` runs it" in gap.why, ran) == ("price", True, [2])
    assert "+ 3" in divergence(calling(pricing(3)), rerun="price").message


@tool
def by_argument(config: RunnableConfig) -> str:
    """Is given the config."""
    return config["configurable"]["user"]


@tool
def by_asking() -> str:
    """Asks for it."""
    return get_config()["configurable"]["user"]


@tool
def by_runtime(runtime: ToolRuntime) -> str:
    """Finds it in its runtime."""
    return runtime.config["configurable"]["user"]


@pytest.mark.parametrize("reader", [by_argument, by_asking, by_runtime], ids=lambda each: each.name)
def test_the_config_counts_but_its_keys_do_not(reader, server):
    def config(user, key="first-key-of-two"):
        return {"configurable": {"user": user, "api_key": key}}

    graph = create_agent(chat(), [reader])
    record(graph, {"messages": [f"call {reader.name} {{}}"]}, config=config("alice"))
    assert same(graph, config=config("alice", "second-key-of-two")).reused == 3
    assert "its config changed" in unchecked(graph, config=config("bob")).why


def test_a_tool_that_counts_its_calls_is_unchanged(load):
    source = """
        from langchain_core.tools import tool
        COUNT, SEEN = 0, []

        @tool
        def count() -> int:
            "Counts."
            global COUNT
            COUNT += 1
            SEEN.append(COUNT)
            return COUNT
    """

    def graph(module):
        return chain(thrice=lambda _: [module.count.invoke({}) for _ in range(3)])

    record(graph(load(source)))
    assert same(graph(load(source))).state["out"] == [[1, 2, 3]]


@pytest.mark.parametrize("is_async", [False, True])
def test_a_tool_that_asked_a_person_asks_again_and_does_not_run(server, is_async):
    refunds = []

    def refund():
        amount, approval = interrupt("How much?"), interrupt("Sure?")
        refunds.append(amount)
        return f"{amount} {approval}"

    async def arefund():
        return refund()

    graph = create_agent(chat(), [tool("refund", description="Refunds.")(arefund if is_async else refund)])
    record(graph, {"messages": ["call refund {}"]}, 30, "yes")
    result = same(graph)
    assert (result.state["messages"][-2].text, result.ran_again, refunds) == ("30 yes", (), [30])


def test_a_result_that_holds_an_exception_is_given_back():
    gathered = tool("gather", description="Gathers.")(lambda: ran.append(1) or [1, KeyError("gone"), OSError(2, "No")])
    graph, ran = chain(shop=lambda _: [*map(repr, gathered.invoke({}))]), []
    record(graph)
    assert (same(graph).state["out"], ran) == ([["1", "KeyError('gone')", "FileNotFoundError(2, 'No')"]], [1])


@pytest.mark.parametrize("has_sandbox", [True, False])
def test_a_recording_of_the_last_release_replays_with_its_tools_in_doubt(server, has_sandbox, monkeypatch):
    """`backedge record --out helper-0.1.db -- python helper.py` made the file."""
    monkeypatch.setenv("SERVER", "http://127.0.0.1:40404")
    before = need_sandbox() or [] if has_sandbox else without_sandbox()
    command = [*before, *BACKEDGE, "replay", "--json", FIXTURES / "helper-0.1.db", f"{FIXTURES / 'helper.py'}:graph"]
    result = json.loads(subprocess.run(command, capture_output=True, check=False).stdout)
    why = "it was recorded under an earlier release"
    if has_sandbox:
        assert (result["result"], result["reused"], result["ran_again"]) == (
            "same",
            3,
            [{"name": "tide", "reason": why}],
        )
    else:
        assert (result["result"], why in result["unchecked"][0]["why"]) == ("incomplete", True)
    assert server.requests == []
