"""What may stand for a thread on the command line."""

import pytest

from support.cli import backedge, json_lines
from support.warm import python_command
from support.watching import write_program

APP = """
    import operator
    import sys
    from typing import Annotated, TypedDict

    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.graph import START, StateGraph

    class State(TypedDict):
        log: Annotated[list, operator.add]

    graph = StateGraph(State).add_node("note", lambda _: {"log": ["noted"]}).add_edge(START, "note")
    if __name__ == "__main__":
        for id_, said in zip(sys.argv[1::2], sys.argv[2::2]):
            graph.compile(InMemorySaver()).invoke({"log": [said]}, {"configurable": {"thread_id": id_}})
"""


@pytest.fixture
def app(tmp_path):
    return write_program(tmp_path / "app.py", APP)


@pytest.fixture
def ids(app):
    """Backedge's ids for three recorded threads, oldest first. The program gave the first two one id."""
    backedge("record", "--", *python_command(str(app), "support-ann", "one", "support-ann", "two", "bob", "three"))
    return [each["thread_id"] for each in json_lines("threads", "--sort", "oldest")]


def first_word(name):
    return json_lines("blame", name, "log")[0]["changes"][0]["writes"][0]["value"][0]


def trace(app, name, *options):
    return json_lines("trace", f"{app}:graph", "--thread", name, *options)[-1]


def test_each_form_of_a_name_finds_its_thread(ids):
    forms = [ids[0], ids[0][:-4], ids[0][-8:], f"…{ids[0][-8:]}", "support-ann", "…port-ann", "last"]
    assert [*map(first_word, forms)] == ["one", "one", "one", "one", "two", "two", "three"]
    for name in ("", "…", "pport", ids[0][4:-4]):
        assert "has no thread" in backedge("history", name, status=2).stderr


def test_every_command_takes_the_programs_id(app, ids, tmp_path):
    steps = [each["checkpoint_id"] for each in json_lines("history", "bob")]
    assert json_lines("diff", "bob", steps[0], steps[-1])[0]["thread_id"] == ids[2]
    assert "run · three" in backedge("calls", "bob").stdout
    assert json_lines("export", "bob", tmp_path / "bob.db")[0]["thread_id"] == ids[2]
    for recording in (["bob"], [tmp_path / "bob.db", "--thread", "bob"]):
        assert json_lines("replay", *recording, f"{app}:graph")[0]["thread_id"] == ids[2]
    assert "needs a terminal" in backedge("open", "--thread", "bob", status=2).stderr
    assert [each["thread_id"] for each in json_lines("threads", "--id", "port-a")] == [ids[1], ids[0]]


def test_an_ambiguous_name_lists_its_candidates_and_a_whole_id_comes_first(app):
    for name in ("order-1", "order-12", "last-one", "other"):
        trace(app, name, "--input", f'{{"log": ["{name}"]}}')
    refusal = backedge("calls", "order", status=2).stderr
    assert [line.split()[0] for line in refusal.splitlines()[1:]] == ["order-12", "order-1"]
    assert (first_word("order-1"), first_word("last")) == ("order-1", "other")


def test_a_run_never_goes_on_with_a_thread_that_only_partly_matches(app):
    trace(app, "order-12", "--input", '{"log": ["old"]}')
    refusal = backedge("trace", f"{app}:graph", "--thread", "order-1", status=2).stderr
    assert "give its whole id:\n  order-12" in refusal
    start = json_lines("history", "order-12")[1]["checkpoint_id"]
    assert trace(app, "r-12", "--from", start)["thread_id"] == "order-12"
    end = trace(app, "order-1", "--input", '{"log": ["new"]}')
    assert (end["thread_id"], end["values"]["log"]) == ("order-1", ["new", "noted"])
    assert trace(app, "last", "--input", '{"log": []}')["values"]["log"] == ["new", "noted", "noted"]


def test_an_empty_store_has_no_last_thread():
    assert "none is the last" in backedge("history", "last", status=2).stderr


def test_a_long_id_of_the_programs_is_found_too(app):
    long = "tenant/" * 40 + "zoë"
    backedge("record", "--", *python_command(str(app), long, "far", "short", "near"))
    assert first_word(long) == first_word("/zoë") == "far"
