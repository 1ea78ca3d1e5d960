"""Builds a graph from a seed, and runs it to its end. As a program: random_graphs.py REPORT FIRST_SEED LAST_SEED."""

import asyncio
import operator
import random
import sys
from typing import Annotated

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, StateGraph
from langgraph.types import Command, Send, interrupt
from observed import report
from typing_extensions import TypedDict

INPUT = {"log": [], "laps": 0}
KINDS = ("plain", "branch", "loop", "send", "command", "join", "subgraph", "hidden", "interrupt")


class State(TypedDict):
    log: Annotated[list, operator.add]
    laps: Annotated[int, lambda old, new: max(old, new)]


def says(name):
    return lambda state: {"log": [f"{name}:{len(state['log'])}"]}


def build(seed, depth=0):
    """A chain of pieces, each of which has one way in and one way out."""
    chance, builder, last = random.Random(seed), StateGraph(State), START
    for index in range(chance.randint(2, 4 - depth)):
        kind = chance.choice([kind for kind in KINDS if depth < 2 or kind not in ("subgraph", "hidden")])
        name = f"{kind}{index}"
        builder.add_node(f"{name}_out", says(f"{name}_out"))
        add_piece(builder, kind, name, chance, depth)
        builder.add_edge(last, name)
        last = f"{name}_out"
    return builder.add_edge(last, END)


def add_piece(builder, kind, name, chance, depth):
    out, left, right, size = f"{name}_out", f"{name}_left", f"{name}_right", chance.randint(1, 3)
    if kind in ("branch", "command", "join"):
        builder.add_node(left, says(left)).add_node(right, says(right))
    if kind == "plain":
        builder.add_node(name, says(name)).add_edge(name, out)
    elif kind == "branch":
        builder.add_node(name, says(name)).add_edge(left, out).add_edge(right, out)
        builder.add_conditional_edges(name, lambda state: [left, right, [left, right]][(len(state["log"]) + size) % 3])
    elif kind == "loop":
        builder.add_node(name, lambda state: {"laps": state["laps"] + 1})
        builder.add_conditional_edges(name, lambda state: out if state["laps"] % (size + 1) == 0 else name)
    elif kind == "send":
        builder.add_node(name, says(name)).add_node(left, says(left)).add_edge(left, out)
        builder.add_conditional_edges(name, lambda _: [Send(left, {"log": [0] * n, "laps": 0}) for n in range(size)])
    elif kind == "command":
        builder.add_node(name, lambda state: Command(update={"log": [name]}, goto=[left, right][size % 2]))
        builder.add_edge(left, out).add_edge(right, out)
    elif kind == "join":
        builder.add_node(name, says(name)).add_node(f"{left}2", says(f"{left}2"))
        builder.add_edge(name, left).add_edge(name, right).add_edge(left, f"{left}2").add_edge([f"{left}2", right], out)
    elif kind == "interrupt":
        builder.add_node(name, lambda state: {"log": [interrupt(f"{name}?{n}") for n in range(min(size, 2))]})
        builder.add_edge(name, out)
    else:
        inner = {"graph": build(chance.random(), depth + 1).compile()}

        def call(state):
            return {"log": [len(each.invoke(INPUT)["log"]) for each in inner.values()]}

        builder.add_node(name, inner["graph"] if kind == "subgraph" else call).add_edge(name, out)


def run(seed):
    saver, config = InMemorySaver(), {"configurable": {"thread_id": "1"}}
    graph, given = build(seed).compile(checkpointer=saver), INPUT
    is_async = seed % 2 and sys.version_info >= (3, 11)  # Before that, `interrupt` cannot find its task.
    while True:
        # A save in the background races with the next step, which changes a join's set in place.
        result = (graph.ainvoke if is_async else graph.invoke)(given, config, durability="sync")
        result = asyncio.run(result) if is_async else result
        if "__interrupt__" not in result:
            return seed, result, saver
        given = Command(resume="yes")


if __name__ == "__main__":
    report(sys.argv[1], map(run, range(int(sys.argv[2]), int(sys.argv[3]) + 1)))
