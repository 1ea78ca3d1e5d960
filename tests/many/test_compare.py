"""`compare`, its checks, and the table that ends a live replay."""

import threading

import pytest
from langchain_core.messages import AIMessage, ToolMessage
from langgraph.func import entrypoint
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Send

from support.cli import backedge, json_lines, refusal
from support.databases import produce
from support.processes import write_graph
from support.shop import converse
from support.warm import python_command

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

def wordy(run):
    return "no"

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
        ("checks.py:wordy", "returned 'no'"),
        ("checks.py:wrong", "KeyError: 'nope'"),
        ("checks.py:leaves", "exited with status 5"),
    ],
)
def test_a_check_that_does_not_work_is_refused(folder, check, words):
    assert words in refusal("compare", "old.db", "new.db", "--check", check)


def test_a_side_that_is_not_there_is_refused(folder):
    assert "nope.db is no file" in refusal("compare", "old.db", "nope.db")


class State(MessagesState, total=False):
    text: str
    count: int
    structured_response: dict


def writing(*updates):
    steps = [(f"step{index}", lambda _, update=update: update) for index, update in enumerate(updates)]
    return StateGraph(State).add_sequence(steps).add_edge(START, "step0").compile()


ASKS = AIMessage("Let me look.", tool_calls=[{"name": "tide", "args": {}, "id": "1"}])
RESULT = ToolMessage("High at six.", tool_call_id="1")


@pytest.mark.parametrize(
    ("graph", "answer"),
    [
        (writing({"text": "a tide"}, {"count": 1}), "a tide"),
        (writing({"count": 1}), '{"count": 1}'),
        (writing({"messages": [ASKS, RESULT], "structured_response": {"high": 6}}), '{"high": 6}'),
        (writing({"messages": [ASKS]}, {"messages": [RESULT]}), "High at six."),
        (writing({"messages": [("user", "Well?")]}), "Well?"),
        (writing({"messages": [AIMessage("Six.")]}, {"text": "saved"}), "Six."),
        (writing({"messages": [AIMessage("")], "text": "clerk"}), ""),
        (entrypoint()(lambda _: {"high": 6}), '{"high": 6}'),
    ],
)
def test_the_list_and_the_story_have_the_same_answer(record, graph, answer):
    record(graph, {"messages": [("user", "Tides?")]})
    assert json_lines("threads")[0]["answer"] == json_lines("show")[0]["answer"] == answer


WRITES = """
    import datetime, uuid
    from langchain_core.messages import AIMessage
    from langgraph.graph import START, MessagesState, StateGraph

    class State(MessagesState):
        count: int
        text: str

    def note(state):
        return {"count": int(sys.argv[1]), "text": f"{uuid.uuid4()} at {datetime.datetime.now()}"}

    graph = StateGraph(State).add_sequence([note, ("say", lambda _: {"messages": [AIMessage("Done.")]})])
    graph.add_edge(START, "note").compile().invoke({"messages": [("user", "tides")]})
"""


def test_any_value_that_a_node_wrote_counts_but_for_what_its_run_generated(tmp_path):
    app = write_graph(tmp_path / "app.py", WRITES)
    for name, count in (("old", "1"), ("again", "1"), ("new", "2")):
        backedge("record", "--out", tmp_path / f"{name}.db", "--", *python_command(app, count))
    assert json_lines("compare", tmp_path / "old.db", tmp_path / "again.db")[0]["verdict"] == "same"
    shown = backedge("compare", tmp_path / "old.db", tmp_path / "new.db").stdout
    assert shown.startswith("~ changed  tides\n    answer   Done.\n    wrote  - count = 1\n           + count = 2\n")


@pytest.mark.parametrize(
    "texts",
    [
        ("2031-05-12T09:00:00", "2031-05-13T23:30:00"),
        ("3fa85f64-5717-4562-b3fc-2c963f66afa6", "0f8fad5b-d9cb-469f-a165-70867728950e"),
    ],
)
@pytest.mark.parametrize("change", ["result", "tool calls"])
def test_a_time_or_an_id_that_the_run_did_not_generate_counts(tmp_path, texts, change):
    for name, text in zip(("old", "new"), texts, strict=True):
        asks = AIMessage("", tool_calls=[{"name": "tide", "args": {"at": text}, "id": "1"}])
        first = {"text": text} if change == "result" else {"messages": [asks, RESULT]}
        produce(tmp_path / f"{name}.db", writing(first, {"messages": [AIMessage("Done.")]}), {"count": 0})
    assert json_lines("compare", tmp_path / "old.db", tmp_path / "new.db")[0]["verdict"] == "changed"


def test_an_earlier_turns_answer_counts(tmp_path):
    for name in ("old", "new"):
        for reply in (name, "Bye."):
            produce(tmp_path / f"{name}.db", writing({"messages": [AIMessage(reply)]}), {"messages": [("user", "hi")]})
    shown = backedge("compare", tmp_path / "old.db", tmp_path / "new.db").stdout
    assert shown.startswith("~ changed  hi\n    answer   Bye.\n    run 1  - old\n           + new\n")


def test_parallel_subgraphs_that_end_in_another_order_took_the_same_route(record):
    def racing(winner):
        has_won = threading.Event()

        def work(state):
            assert state["text"] == winner or has_won.wait(60)

        inner = StateGraph(State).add_node(work).add_edge(START, "work")
        inner.add_node("a", lambda _: None).add_node("b", lambda _: None)
        inner = inner.add_conditional_edges("work", lambda state: state["text"]).compile()
        outer = StateGraph(State).add_node(
            "team", lambda state: inner.invoke(state, durability="sync") and has_won.set()
        )
        return outer.add_conditional_edges(START, lambda _: [Send("team", {"text": each}) for each in "ab"]).compile()

    for winner in "ab":
        record(racing(winner), {"count": 0}, thread_id=winner)
    pair, _ = json_lines("compare", "a", "b")
    assert (pair["verdict"], pair["after"]["route"][:4]) == ("same", ["team/work", "team/a", "team/work", "team/b"])
