"""`compare`, its checks, and the table that ends a live replay."""

from typing import TypedDict

import pytest
from langgraph.graph import START, StateGraph

from support.cli import backedge, json_lines, refusal
from support.databases import produce
from support.shop import converse

CHECKS = """
def ok(run):
    return run.status == "finished" and not any(call.error for call in run.tool_calls)

async def strict(run):
    assert run.input == run.inputs[0]["messages"][0]["content"]
    assert run.answer == run.state["messages"][-1]["content"] == f"Done: {run.tool_calls[0].result}"
    assert (run.route, run.tool_calls[0].arguments) == (["model", "tools", "model"], {"order": "A1"})
    return 0.75

def silent(run):
    pass

def wrong(run):
    return run.state["nope"]

def leaves(run):
    raise SystemExit(5)
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Each thread's first turn is its input, and its second stands for what the new code did with that."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "checks.py").write_text(CHECKS)
    converse("old.db", {"1": "track A1", "2": ["two", "refund B1"], "3": ["three", "refund A3"], "4": "gone"})
    converse("new.db", {"d": "new", "c": ["three", "refund X3"], "b": ["two", "refund A2"], "a": "track A1"})


def test_threads_are_paired_by_input_whatever_their_ids_and_order(folder):
    *pairs, totals = json_lines("compare", "old.db", "new.db")
    assert [(each["input"], each["verdict"], each["after"] and each["after"]["thread_id"]) for each in pairs] == [
        ("track A1", "same", "a"),
        ("two", "changed", "b"),
        ("three", "changed", "c"),
        ("gone", "removed", None),
        ("new", "added", "d"),
    ]
    assert (pairs[1]["before"]["answer"], pairs[1]["after"]["answer"]) == (
        "Done: Error: order B1 is 20 days old",
        "Done: refunded A2",
    )
    assert (totals["pairs"], totals["changed"], totals["before"]["failed"], totals["after"]["failed"]) == (3, 2, 0, 1)


def test_only_a_check_that_broke_fails_the_command(folder):
    shown = backedge("compare", "old.db", "new.db", "--check", "checks.py:ok", status=1).stdout
    for part in ("✓ fixed    two", "✗ broke    three", "+ Done: refunded A2", "finished → failed", "1 broke, 1 fixed"):
        assert part in shown
    backedge("compare", "new.db", "new.db", "--check", "checks.py:ok")


def test_two_threads_are_a_pair_and_a_check_is_given_each_run(folder):
    pair, _ = json_lines("compare", "2", "1", "--db", "old.db", "--check", "checks.py:strict")
    assert (pair["verdict"], pair["before"]["score"], pair["after"]["score"]) == ("fixed", 0, 0.75)


def test_repeated_inputs_are_paired_by_their_later_turns(tmp_path):
    old = converse(tmp_path / "old.db", {"1": ["hi", "track A1"], "2": ["hi", "refund A1"]})
    new = converse(tmp_path / "new.db", {"3": ["hi", "refund A1"], "4": ["hi", "track A1"]})
    assert json_lines("compare", old, new)[-1]["changed"] == 0


@pytest.mark.parametrize(
    ("check", "words"),
    [
        ("checks.py", "not FILE:FUNCTION"),
        ("missing.py:ok", "does not exist"),
        ("checks.py:nope", "has no function 'nope'"),
        ("checks.py:silent", "returned None"),
        ("checks.py:wrong", "KeyError: 'nope'"),
        ("checks.py:leaves", "exited with status 5"),
    ],
)
def test_a_check_that_does_not_work_is_refused(folder, check, words):
    assert words in refusal("compare", "old.db", "new.db", "--check", check)


def test_a_side_that_is_not_there_is_refused(folder):
    assert "nope.db is no file" in refusal("compare", "old.db", "nope.db")


def test_without_a_model_the_answer_is_the_last_text_and_any_last_write_counts(tmp_path):
    class State(TypedDict, total=False):
        topic: str
        text: str
        count: int

    for count in (1, 2):
        graph = StateGraph(State).add_node("write", lambda _, n=count: {"text": "a tide", "count": n})
        produce(tmp_path / f"{count}.db", graph.add_edge(START, "write").compile(), {"topic": "tides"})
    shown = backedge("compare", tmp_path / "1.db", tmp_path / "2.db").stdout
    assert shown.startswith('~ changed  tides\n    answer   a tide\n    wrote  - {"count": 1')
