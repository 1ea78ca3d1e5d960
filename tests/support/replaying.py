"""Records graphs in this process, and replays them."""

import operator
from typing import Annotated, TypedDict

import pytest
from langchain_openai import ChatOpenAI
from langgraph.graph import START, StateGraph

import backedge
from support.running import running


class State(TypedDict, total=False):
    topic: str
    out: Annotated[list, operator.add]


def chat(**settings):
    return ChatOpenAI(model="gpt-test", **{"max_retries": 0} | settings)


def chain(**nodes):
    """Each node's result is added to `out`."""
    sequence = [(name, lambda state, node=node: {"out": [node(state)]}) for name, node in nodes.items()]
    return StateGraph(State).add_sequence(sequence).add_edge(START, next(iter(nodes)))


def asks(prompt, **settings):
    return lambda _: chat(**settings).invoke(prompt).text


def record(graph, given=None, *answers, **options):
    """Stores the thread "t", and returns its last state."""
    with running(graph, **options) as rig:
        rig.start({"topic": "tides"} if given is None else given)
        for answer in answers:
            rig.run(rig.resuming(answer))
        return rig.values


def same(graph, **options):
    (result,) = backedge.replay("t", graph, **options)
    assert result.result == "same"
    return result


def divergence(graph, **options):
    with pytest.raises(backedge.Diverged) as raised:
        backedge.replay("t", graph, **options)
    return raised.value.results[0].divergence


def unchecked(graph, **options):
    """Returns the first thing that an incomplete replay could not compare."""
    with pytest.raises(backedge.Incomplete) as raised:
        backedge.replay("t", graph, **options)
    assert raised.value.results[0].result == "incomplete"
    return raised.value.results[0].unchecked[0]
