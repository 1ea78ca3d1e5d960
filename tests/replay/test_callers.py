"""A replay on a target does what the recorded caller did: inputs, answers, updates, retries and forks."""

import dataclasses
import subprocess

import pytest
from langgraph.func import entrypoint, task
from langgraph.graph import START, StateGraph
from langgraph.types import Send, interrupt
from pydantic import BaseModel

import backedge
from backedge.history.continuation import continuation
from backedge.model.protocol import Edit, Resume, Stop
from backedge.service.branching import plan_fork
from support import cli
from support.replaying import State, asks, chain, chat, divergence, record, same
from support.running import STEP, running
from support.warm import python_command
from support.watching import write_program

pytestmark = pytest.mark.usefixtures("server")


def echo(state):
    return asks(str(state["out"]))(state)


def test_turns_and_several_answers_to_one_node():
    graph = chain(draft=echo, ask=lambda _: [asks("Before")(None), interrupt("one"), interrupt("two")], end=echo)
    with running(graph) as rig:
        for turn in ("first", "second"):
            rig.start({"topic": turn})
            for answer in ("a", {"b": turn}):
                rig.run(rig.resuming(answer))
        rig.start({"topic": "left waiting"})
    assert same(graph).reused == 2 * 5 + 2


def test_parallel_questions_that_were_answered_one_at_a_time():
    def ask(sent):
        return {"out": [asks("Hi")(None), interrupt("Same question")]}

    graph = StateGraph(State).add_node(ask).add_conditional_edges(START, lambda _: [Send("ask", n) for n in range(3)])
    with running(graph) as rig:
        rig.start({})
        for answer in "abc":
            rig.run(Resume(rig.head.entry.id, {rig.waiting[-1].id: answer}))
    assert same(graph).reused == 3 + 3 + 2 + 1


def test_a_question_inside_a_subgraph():
    graph = StateGraph(State).add_node("inner", chain(ask=lambda _: interrupt("Go?"), end=echo).compile())
    record(graph.add_edge(START, "inner"), None, "yes")
    assert same(graph).reused == 1


def test_questions_in_an_entrypoint_and_in_its_tasks():
    @task
    def confirm(what):
        return interrupt(what)

    @entrypoint()
    def workflow(_):
        return [asks("Hi")(None), interrupt("first"), confirm("second").result(), confirm("third").result()]

    assert record(workflow, None, "a", "b", "c")["__end__"][1:] == ["a", "b", "c"]
    assert same(workflow).reused == 4


def test_a_failure_that_was_retried():
    graph = chain(ask=asks("fail 500 once"), end=echo)
    with running(graph) as rig:
        rig.start({})
        assert rig.run(continuation(rig.history)).ending.status == "finished"
    assert same(graph).reused == 3


def test_a_run_that_was_stopped_is_replayed_as_far_as_it_went():
    graph = chain(one=echo, two=echo, three=echo)
    with running(graph) as rig:
        rig.start({}, STEP)
        rig.proceed(STEP)
        rig.driver.send(Stop())
        rig.rest()
    assert same(graph).reused == 1
    assert divergence(chain(one=asks("Other"), two=echo, three=echo)).node == "one"


@pytest.mark.parametrize("edits", [(), (Edit("out", ["edited"]),)])
def test_a_forked_thread_is_replayed_on_its_newest_branch(edits):
    graph = chain(one=echo, two=echo, three=echo)
    with running(graph) as rig:
        rig.start({})
        rig.run(dataclasses.replace(plan_fork(rig.history, rig.after("one")).fork, edits=edits))
    assert same(graph).reused == 3


class Order(BaseModel):
    item: str


class Shop(BaseModel):
    order: Order
    said: str = ""


def test_an_input_of_the_users_class_is_built_from_the_graphs_annotation():
    graph = StateGraph(Shop).add_node("ask", lambda state: {"said": chat().invoke(state.order.item).text})
    graph.add_edge(START, "ask")
    for thread_id, given in {"whole": Shop(order=Order(item="pen")), "part": {"order": Order(item="ink")}}.items():
        record(graph, given, thread_id=thread_id)
        assert backedge.replay(thread_id, graph)[0].reused == 1


PROGRAM = """
    import operator, sqlite3, sys
    from typing import Annotated, TypedDict
    from langchain_core.language_models import FakeListChatModel
    from langchain_core.messages import HumanMessage
    from langgraph.checkpoint.sqlite import SqliteSaver
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.types import Command, interrupt

    class State(MessagesState):
        note: str

    def say(state):
        return {"messages": [FakeListChatModel(responses=["ok"]).invoke([*state["messages"], state.get("note", "")])]}

    nodes = [("draft", say), ("ask", lambda _: {"note": interrupt("?")}), ("send", say)]
    builder = StateGraph(State).add_sequence(nodes).add_edge(START, "draft")
    graph = builder.compile(interrupt_before=["send"])

    if __name__ == "__main__":
        saver = SqliteSaver(sqlite3.connect("own.db", check_same_thread=False))
        own, config = builder.compile(saver, interrupt_before=["send"]), {"configurable": {"thread_id": "1"}}
        own.invoke({"messages": [HumanMessage(sys.argv[1])]}, config)
        own.invoke(Command(resume="yes", update={"messages": [HumanMessage("and this")]}), config)
        own.update_state(config, {"note": "changed"})
        own.invoke(None, config)
"""


def test_a_program_that_updates_a_thread_from_before_it_was_watched(tmp_path):
    program = write_program(tmp_path / "app.py", PROGRAM)
    subprocess.run(python_command(program, "unwatched"), cwd=tmp_path, check=True)
    cli.backedge("record", "--out", "run.db", "--", *python_command(program, "watched"), cwd=tmp_path, fresh=True)
    (result,) = cli.json_lines("replay", "run.db", "app.py:graph", cwd=tmp_path)
    assert (result["result"], result["reused"]) == ("same", 2)
