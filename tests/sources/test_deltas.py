"""Delta channels rebuilt without the code, held against what LangGraph rebuilds with it."""

import random
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, TypedDict

import pytest
from langchain_core.messages import AIMessage, RemoveMessage
from langgraph.channels import DeltaChannel
from langgraph.graph import END, START, StateGraph, add_messages
from langgraph.graph.message import REMOVE_ALL_MESSAGES
from langgraph.types import Overwrite, Send

from backedge.model import Unknown
from backedge.model.messages import as_message
from backedge.sources import checkpoints
from backedge.sources.sqlite import SqliteTables
from support.databases import config, execute, history_of, steps_of, stock_saver
from support.reading import calls_of, last_steps
from support.rounds import ROUNDS


def merge_messages(state, writes):
    for write in writes:
        state = add_messages(state, write)
    return state


def merge_files(state, writes):
    merged = {key: value for each in (state, *writes) for key, value in each.items()}
    return {key: value for key, value in merged.items() if value is not None}


def chat(node, reducer=merge_messages, every=4, beside=None):
    """Runs `node` until `left` is used up, in parallel with `beside`."""

    class State(TypedDict):
        messages: Annotated[list, DeltaChannel(reducer, snapshot_frequency=every)]
        files: Annotated[dict, DeltaChannel(merge_files, snapshot_frequency=every)]
        left: int

    builder = StateGraph(State).add_node("a", lambda state: {**node(state), "left": state["left"] - 1})
    builder.add_node("b", beside or (lambda _: {})).add_edge(START, "a")
    return builder.add_conditional_edges("a", lambda state: ["a", "b"] if state["left"] else END)


def reply(state):
    return {"messages": [AIMessage(f"reply {len(state['messages'])}")]}


def said(step):
    return [(each.role, each.text) for each in map(as_message, step.values.get("messages", []))]


def test_every_checkpoint_agrees_with_langgraph_through_edits_and_forks(db):
    for seed in range(2 * ROUNDS):
        chance = random.Random(seed)

        def node(state, chance=chance):
            old = [message.id for message in state["messages"] if message.type == "ai"]
            new = AIMessage(str(chance.random()))
            writes = [[new], new, new, [RemoveMessage(REMOVE_ALL_MESSAGES), new], Overwrite([new])]
            writes += (
                [[RemoveMessage(chance.choice(old))], [AIMessage("again", id=chance.choice(old))]] * 2 if old else []
            )
            return {"messages": chance.choice(writes), "files": {chance.choice("ab"): chance.choice([None, 1, 2])}}

        thread = config(str(seed))
        with stock_saver(db) as saver:
            graph = chat(node, beside=lambda state: {"files": {"b": state["left"]}}).compile(saver)
            for turn, question in enumerate([{"role": "user", "content": "one"}, ("user", "two"), "three"]):
                graph.invoke({"messages": [question], "left": 4}, thread, durability="exit" if turn == 1 else "sync")
                graph.update_state(thread, {"messages": [AIMessage("edit")]}, as_node="b")
            past = next(each for each in graph.get_state_history(thread) if each.next and each.values["left"] == 2)
            graph.invoke(None, past.config)
            expected = {
                each.config["configurable"]["checkpoint_id"]: each.values for each in graph.get_state_history(thread)
            }
        with history_of(db, str(seed)) as history, ThreadPoolExecutor(4) as pool:
            outlines = list(history.timeline.outlines.values())
            steps = list(pool.map(history.step, chance.sample(outlines, len(outlines))))
        assert {step.id for step in steps} == expected.keys()
        for step in steps:
            assert said(step) == [(message.type, message.text) for message in expected[step.id]["messages"]]
            assert step.values.get("files", {}) == expected[step.id]["files"]


def run(db, builder, left):
    with stock_saver(db) as saver:
        builder.compile(saver).invoke({"messages": [("user", "hi")], "left": left}, config())
    return steps_of(db)


def test_a_value_says_that_it_is_inferred_and_whether_a_snapshot_agrees(tmp_path):
    assert "no snapshot confirms" in run(tmp_path / "short.db", chat(reply), 1)[-1].caveats[0]
    steps = run(tmp_path / "long.db", chat(reply), 4)[1:]
    assert [step.inferred for step in steps] == [("messages",)] * 3 + [(), ("messages",)]
    assert all("a snapshot agrees" in step.caveats[0] for step in steps if step.inferred)
    assert {each.effect for step in steps[1:] for each in step.changes if each.channel == "messages"} == {"append"}


@pytest.mark.parametrize(
    ("reducer", "node", "reason"),
    [
        (lambda state, writes: merge_messages(state, writes)[-2:], reply, "a reducer of its own"),
        (lambda state, writes: state + writes, lambda _: {"messages": 7}, "from its writes"),
    ],
)
def test_another_reducer_or_shape_is_not_guessed(tmp_path, reducer, node, reason):
    steps = run(tmp_path / "production.db", chat(node, reducer), 6)[2:]
    assert [reason in step.values["messages"].reason for step in steps if step.entry.step != 3] == [True] * 5


def test_a_lost_write_costs_the_values_up_to_the_next_snapshot(tmp_path):
    sound = run(db := tmp_path / "production.db", chat(reply), 5)
    execute(db, "UPDATE writes SET value = x'c1' WHERE channel = 'messages' AND checkpoint_id = ?", (sound[1].id,))
    steps = steps_of(db)
    assert [isinstance(step.values["messages"], Unknown) for step in steps[1:]] == [False, True, True] + [False] * 3
    assert said(steps[-1]) == said(sound[-1])


@pytest.mark.parametrize("direction", [1, -1])
def test_reading_every_step_takes_a_fixed_number_of_reads_each(tmp_path, monkeypatch, direction):
    run(db := tmp_path / "production.db", chat(reply, every=50), 120)
    reads, read = [], checkpoints.checkpoint
    monkeypatch.setattr(checkpoints, "checkpoint", lambda entry, *rest: reads.append(entry) or read(entry, *rest))
    with history_of(db) as history:
        steps = [history.step(outline) for outline in history.line[::direction]]
    assert len(steps) < len(reads) < 3.2 * len(steps)


@pytest.mark.parametrize("reducer", [merge_messages, lambda state, writes: merge_messages(state, writes)[-7:]])
def test_the_last_steps_are_those_of_the_whole_history(tmp_path, monkeypatch, reducer):
    monkeypatch.setattr("backedge.sources.sqlite._SMALL_STATE", 0)
    with stock_saver(db := tmp_path / "production.db") as saver:
        graph = chat(reply, reducer, beside=lambda state: {"files": {"a": 1}} if state["left"] == 2 else {})
        graph = graph.compile(saver)
        for move in [
            lambda: graph.invoke({"messages": [("user", "one")], "left": 14}, config()),
            lambda: graph.update_state(config(), {"messages": [AIMessage("edit")]}, as_node="b"),
            lambda: graph.invoke({"messages": [("user", "two")], "left": 2}, config()),
            lambda: graph.invoke({"messages": [("user", "three")], "left": 5}, config(), durability="exit"),
            lambda: graph.invoke({"messages": [("user", "four")], "left": 1}, config()),
            lambda: graph.invoke(None, list(graph.get_state_history(config()))[10].config),
        ]:
            move()
            whole = steps_of(db)
            for count in range(1, 8):
                assert last_steps(db, "t", count) == whole[-count:]


@pytest.mark.parametrize("steps", range(39, 43))
def test_the_last_step_reads_two_snapshots_and_no_older_one(tmp_path, monkeypatch, steps):
    monkeypatch.setattr("backedge.sources.sqlite._SMALL_STATE", 0)
    whole = run(db := tmp_path / "production.db", chat(reply), steps)
    with calls_of(SqliteTables, "metadata") as metadata, calls_of(SqliteTables, "checkpoint") as states:
        assert last_steps(db, "t", 1) == whole[-1:]
    read = {checkpoint_id for _, _, checkpoint_id in metadata + states}
    assert read <= {step.id for step in (whole[0], *whole[-10:])}


def test_writes_that_are_stored_at_exit_add_no_unnamed_node(tmp_path):
    builder = chat(reply, every=100).add_node("sent", lambda _: {"messages": [AIMessage("sent")]})
    builder.add_conditional_edges(START, lambda _: [Send("sent", {})])
    with stock_saver(db := tmp_path / "production.db") as saver:
        for _ in range(2):
            builder.compile(saver).invoke({"messages": [("user", "hi")], "left": 1}, config(), durability="exit")
    with history_of(db) as history:
        assert "?" not in history.topology.nodes
        assert [text for _, text in said(history.step(history.timeline.head))].count("sent") == 2
