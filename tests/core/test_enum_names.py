"""Nodes named by members of an enum, which LangGraph stores under another spelling than their names."""

import operator
from enum import Enum, StrEnum
from typing import Annotated, Literal, TypedDict

import pytest
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.graph import START, StateGraph
from langgraph.types import Command, Send, interrupt

from backedge.findings.scan import Scan
from backedge.model import ThreadQuery
from backedge.model.conventions import peek_send
from backedge.service.surveys import find_threads
from support.running import running

NAMES = ("fan", "work", "go", "team", "side", "join", "inner", "ask")
Mixed = Enum("Mixed", {name.upper(): name for name in NAMES}, type=str, module=__name__)
Plain = StrEnum("Plain", {name.upper(): name for name in NAMES}, module=__name__)


class Shouted(str, Enum):  # noqa: UP042
    def __str__(self):
        return self.name


Loud = Shouted("Loud", {name.upper(): name for name in NAMES}, module=__name__)


class State(TypedDict, total=False):
    log: Annotated[list, operator.add]


class Inner(TypedDict, total=False):
    n: int


def build(name):
    """Has an edge, a router, a `Send`, a `Command`, a subgraph, a join and an interrupt."""
    fan, work, go, team, side, join, inner, ask = map(name, NAMES)

    def going(state) -> Command[Literal[team, side]]:
        return Command(goto=[team, side])

    subgraph = StateGraph(Inner).add_node(inner, lambda state: {"n": 1}).add_edge(START, inner)
    builder = StateGraph(State).add_node(go, going).add_node(team, subgraph.compile())
    for node in (fan, work, side, join):
        builder.add_node(node, lambda state: {"log": ["ran"]})
    builder.add_node(ask, lambda state: {"log": [interrupt("Sure?")]})
    builder.add_edge(START, fan).add_conditional_edges(fan, lambda state: [Send(work, {})] * 2, [work])
    builder.add_conditional_edges(work, lambda state: go, [go])
    return builder.add_edge([team, side], join).add_edge(join, ask).compile()


def seen(name, thread_id):
    with running(build(name), thread_id=thread_id) as rig:
        rig.start({})
        (thread,) = rig.source.threads(ThreadQuery(text=thread_id)).threads
        steps = [
            (
                each.entry.namespace,
                each.nodes,
                each.next,
                each.edges,
                each.exits,
                each.checkpoint.joins,
                bool(each.graph),
            )
            for each in rig.steps
        ]
        return {
            "steps": steps,
            "routes": [task.routes for each in rig.steps for task in each.tasks],
            "topology": rig.history.topology,
            "findings": [finding.message for _, found in Scan(rig.history).read() for finding in found],
            "waiting": [*(each.node for each in rig.waiting), find_threads(rig.source)[0].asks.split()[0]],
            "listed": thread.next,
        }


@pytest.mark.parametrize("kind", [Mixed, Plain, Loud])
def test_a_thread_reads_as_it_does_with_plain_names(kind):
    expected = seen(str, "plain")
    assert (expected["waiting"], expected["listed"], expected["findings"]) == (["ask", "ask"], ("ask",), [])
    assert repr(seen(kind, "enum")) == repr(expected)


@pytest.mark.parametrize("length", [*range(1, 8), 31, 32, 100])
def test_the_node_of_a_send_is_read_from_its_first_bytes(length):
    kind = Enum("E", {"NODE": "n" * length}, type=str, module="m")
    _, data = JsonPlusSerializer().dumps_typed(Send(kind.NODE, "argument"))
    assert peek_send(data) == "n" * length
