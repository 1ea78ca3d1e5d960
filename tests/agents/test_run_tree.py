"""The run tree and the `calls` command, on recorded threads and on other programs' databases."""

import json
import sqlite3
from contextlib import closing

import pytest
from langgraph.checkpoint.sqlite import SqliteSaver

from support.cli import backedge, json_lines
from support.gallery import Example
from support.processes import write_graph

ASKED = {"messages": [{"role": "user", "content": "Explain large uploads and prices"}]}
CACHED = """
    from langgraph.cache.memory import InMemoryCache
    from langgraph.types import CachePolicy

    def slow(state):
        return {"log": ["slow"]}

    builder = StateGraph(State).add_node(slow, cache_policy=CachePolicy(key_func=lambda _: "same"))
    builder.add_edge(START, "slow").add_edge("slow", "again")
    builder.add_node("again", lambda _: {}).add_conditional_edges(
        "again", lambda state: "slow" if len(state["log"]) < 2 else "__end__"
    )
    graph = builder.compile(cache=InMemoryCache())
"""


def names(tree):
    """Each line up to its call's result or its figures."""
    return [line.partition("  [")[0].partition(" →")[0] for line in tree.splitlines()]


def research(*options):
    return json_lines("trace", "example:research", "--thread", "t", *options)


def test_the_tree_nests_subagents_and_sums_upwards():
    research("--input", json.dumps(ASKED))
    tree, calls = backedge("calls", "t").stdout, json_lines("calls", "t", "--price", "scripted=1000000,0")
    assert sorted(names(tree)) == sorted(
        [
            "coordinator · Explain large uploads and prices",
            "├ scripted",
            *("├ researcher · large uploads", "│ ├ scripted", "│ ├ look_up large uploads", "│ └ scripted"),
            *("├ researcher · prices", "│ ├ scripted", "│ ├ look_up prices", "│ └ scripted"),
            "└ scripted",
        ]
    )
    assert f"{sum(call['usage']['input'] for call in calls):,} in" in tree.splitlines()[0]
    failing = [name for name, line in zip(names(tree), tree.splitlines(), strict=True) if "✗ 1 error" in line]
    assert failing == [names(tree)[0], "├ researcher · prices", "│ ├ look_up prices"]

    first, *between, last = calls
    assert (first["agent"], first["instance"], first["cost"]["dollars"]) == (
        "coordinator",
        None,
        first["usage"]["input"],
    )
    assert [tool["function"]["name"] for tool in last["request"]["tools"]] == ["research"]
    assert len({call["instance"] for call in between if call["agent"] == "researcher"}) == 2
    assert [call["request"] for call in calls if call["error"]] == [{"arguments": {"topic": "prices"}}]


def test_a_branch_has_only_its_own_calls():
    steps = research("--input", json.dumps(ASKED))
    before = json_lines("calls", "t")
    start = next(step for step in steps if step.get("next") == ["tools", "tools"])
    research("--from", start["checkpoint_id"])
    after = json_lines("calls", "t")
    assert len(after) == len(before)
    assert [call in before for call in after] == [True, *[False] * (len(before) - 1)]


def test_another_programs_database_gives_the_tree_that_its_messages_tell(tmp_path):
    db, config = tmp_path / "theirs.db", {"configurable": {"thread_id": "t"}}
    with closing(sqlite3.connect(db, check_same_thread=False)) as connection:
        graph = Example("research").graph().copy({"checkpointer": SqliteSaver(connection)})
        graph.invoke(ASKED, config, durability="sync")
    research("--input", json.dumps(ASKED))

    def told(*options):
        return sorted(str([each["kind"], each["usage"], each["error"]]) for each in json_lines("calls", "t", *options))

    assert told("--db", db) == told()
    assert all(call["inferred"] and call["seconds"] is None for call in json_lines("calls", "t", "--db", db))
    tree = backedge("calls", "t", "--db", db).stdout
    assert "├ researcher · prices" in names(tree)
    assert "inferred from stored messages" in tree


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_a_cached_node_says_so(tmp_path, mode):
    target = write_graph(tmp_path / "app.py", CACHED)
    steps = json_lines("trace", target, "--input", '{"log": []}', "--thread", "t", "--mode", mode)
    assert [step.get("cached") for step in steps if step.get("nodes") == ["slow"]] == [None, ["slow"]]
    assert "slow · from the cache" in backedge("calls", "t").stdout
    assert "from the cache" in backedge("history", "t").stdout
