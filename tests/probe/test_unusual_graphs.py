"""Corners of LangGraph that the examples do not reach."""

import operator
import threading
from contextlib import closing
from dataclasses import replace
from typing import Annotated

import pytest
from langgraph.channels import Topic
from langgraph.graph import START, StateGraph
from langgraph.types import Command, Send, interrupt
from pydantic import BaseModel
from typing_extensions import TypedDict

from backedge.drivers.inprocess import InProcessDriver
from backedge.model import ABSENT, Interrupt
from backedge.model.protocol import Edit, Start
from backedge.service.branching import plan_fork
from backedge.service.session import Session
from backedge.service.shapes import step_json
from backedge.service.tracing import trace_thread
from backedge.sources.address import open_database
from support.graphs import Log, chain, says
from support.running import running


def fails(state):
    raise ValueError("no")


def asks(state):
    return {"log": [interrupt("?")]}


def edited(rig, node, *edits):
    return replace(plan_fork(rig.history, rig.after(node)).fork, edits=edits)


def side_by_side(**nodes):
    builder = StateGraph(Log)
    for name, node in nodes.items():
        builder.add_node(name, node).add_edge(START, name)
    return builder


def traced(rig, graph, action, answers=()):
    driver, unused = InProcessDriver(rig.program, graph), iter(answers)
    with closing(Session(open_database(rig.program.db), driver, rig.program)) as session:
        session.load(print)
        thread_id = session.threads.open(rig.history.thread_id, may_be_new=True).thread_id
        return list(trace_thread(session, thread_id, action, lambda _: next(unused, ABSENT)))


@pytest.mark.parametrize(("goto", "log"), [((), ["handled"]), ("other", ["handled", "other"])])
def test_an_error_handler_is_named_and_an_edit_goes_on_as_it_did(goto, log):
    builder = StateGraph(Log).add_node("after", says("after")).add_node("other", says("other"))
    builder.add_node("risky", fails, error_handler=lambda s: Command(update={"log": ["handled"]}, goto=goto))
    with running(builder.add_edge(START, "risky").add_edge("risky", "after")) as rig:
        rig.start({})
        step = rig.history.step(rig.after("risky"))
        assert step.nodes == ("risky", "__error_handler__risky")
        assert [(edge.source, edge.target) for edge in step.edges] == [(START, "risky"), step.nodes]
        assert [(change.effect, change.inferred) for change in step.changes] == [("append", False)]
        rig.run(edited(rig, "risky", Edit("n", 1)))
        assert rig.values == {"log": log, "n": 1}


def test_the_default_error_handler_is_named_for_sent_tasks_in_a_subgraph():
    inner = StateGraph(Log).set_node_defaults(error_handler=says("handled"))
    inner.add_node("divide", lambda s: {"log": [1 // s["n"]]})
    inner.add_conditional_edges(START, lambda s: [Send("divide", {"n": n}) for n in (0, 1)])
    with running(chain(inner=inner.compile())) as rig:
        rig.start({})
        assert rig.after("divide").flow.nodes == ("divide", "__default_error_handler__", "divide")


def test_an_edit_mends_a_state_that_fails_its_own_validation():
    class Counted(BaseModel):
        n: int = 0
        log: Annotated[list, operator.add] = []

    with running(chain(Counted, spoil=lambda s: {"n": "bad"}, use=lambda s: {"log": [s.n]})) as rig:
        assert rig.start({}).ending.status == "failed"
        rig.run(edited(rig, "spoil", Edit("n", 1)))
        assert rig.values == {"n": 1, "log": [1]}


def test_a_topic_that_is_emptied_at_each_step_is_not_said_to_grow():
    class News(TypedDict):
        news: Annotated[list, Topic(str)]

    graph = chain(News, one=lambda s: {"news": "x"}, two=lambda s: {"news": ["x", "y"]}, three=lambda s: {})
    with running(graph) as rig:
        rig.start({})
        changes = [change for step in rig.steps for change in step_json(step)["changes"]]
    assert [(each["effect"], "cleared" in each) for each in changes] == [
        ("append", False),
        ("replace", False),
        ("replace", True),
    ]


def test_an_interrupt_in_a_subgraph_that_stores_nothing_takes_its_answer():
    with running(chain(inner=chain(asks=asks).compile(checkpointer=False))) as rig:
        rig.start({})
        assert rig.run(rig.resuming("yes")).ending.status == "finished"
        assert rig.values["log"] == ["yes"]


def test_an_input_that_is_no_object_is_refused_unless_the_state_is_one_value():
    with running(chain(one=says("one"))) as rig:
        assert rig.start("hello").message == "The input must be a JSON object, with keys among: log, n."
        assert rig.head is None
    with running(chain(Annotated[list, operator.add], one=lambda s: ["one"]), thread_id="list") as rig:
        rig.start(["hello"])
        assert rig.values == {"__root__": ["hello", "one"]}


def test_trace_reports_an_unanswered_interrupt_once():
    graph = side_by_side(one=asks, two=asks)
    with running(graph) as rig:
        items = traced(rig, graph, Start({}), ["yes"])
    assert [item.node for item in items if isinstance(item, Interrupt)] == ["one", "two"]
    assert items[-1].status == "paused"


def test_trace_retries_a_node_that_failed_beside_one_that_asks():
    asked = threading.Event()

    def asks_first(state):
        try:
            interrupt("?")
        finally:
            asked.set()

    def fails_later(state):
        asked.wait()
        fails(state)

    graph = side_by_side(asks=asks_first, fails=fails_later)
    with running(graph) as rig:
        rig.start({})
        assert traced(rig, graph, None)[-1].failure.node == "fails"
