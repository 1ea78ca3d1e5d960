"""A graph whose nodes are members of a `(str, Enum)`. As a program, it runs to its interrupt and answers."""

import operator
from enum import Enum
from typing import Annotated, Literal, TypedDict

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, StateGraph
from langgraph.types import Command, Send, interrupt

NAMES = ("fan", "work", "go", "team", "side", "join", "ask", "deep", "inner", "leaf", "last")
Step = Enum("Step", {name.upper(): name for name in NAMES}, type=str, module=__name__)


class State(TypedDict, total=False):
    log: Annotated[list, operator.add]
    n: int


class Inner(TypedDict, total=False):
    n: int


def build(name, after_leaf="last", checkpointer=None):
    """Has a router, a `Send`, a `Command`, subgraphs two deep, a join and an interrupt. `leaf` divides by `n`."""
    fan, work, go, team, side, join, ask, deep, inner, leaf, last = map(name, NAMES)

    def going(state) -> Command[Literal[team, side]]:
        return Command(goto=[team, side])

    deepest = StateGraph(Inner).add_node(leaf, lambda state: {"n": 12 // state["n"]}).add_edge(START, leaf)
    deepest.add_node(last, lambda state: {"n": state["n"] + 100})
    deepest.add_conditional_edges(leaf, (lambda _: last) if after_leaf else (lambda _: END), [last, END])
    subgraph = StateGraph(Inner).add_node(inner, lambda state: {}).add_node(deep, deepest.compile())
    subgraph.add_edge(START, inner).add_edge(inner, deep)
    builder = StateGraph(State).add_node(go, going).add_node(team, subgraph.compile())
    for node in (fan, work, side, join):
        builder.add_node(node, lambda state: {"log": ["ran"]})
    builder.add_node(ask, lambda state: {"log": [interrupt("Sure?")]})
    builder.add_edge(START, fan).add_conditional_edges(fan, lambda state: [Send(work, {})] * 2, [work])
    builder.add_conditional_edges(work, lambda state: go, [go])
    return builder.add_edge([team, side], join).add_edge(join, ask).compile(checkpointer=checkpointer)


if __name__ == "__main__":
    graph, config = build(Step, checkpointer=InMemorySaver()), {"configurable": {"thread_id": "t"}}
    graph.invoke({"n": 1}, config)
    print(graph.invoke(Command(resume="yes"), config))
