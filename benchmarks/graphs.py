"""The graphs that the benchmarks run."""

import operator
import sys
import threading
from typing import Annotated

from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.tools import tool
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.types import Send
from typing_extensions import TypedDict


class State(TypedDict, total=False):
    left: int
    items: Annotated[list, operator.add]
    value: str


def _loop(node, state=State):
    builder = StateGraph(state).add_node("work", node).add_edge(START, "work")
    return builder.add_conditional_edges("work", lambda s: "work" if s["left"] > 0 else END, ["work", END])


def _with_limit(builder):
    return builder.compile().with_config(recursion_limit=100_000)


trivial = _with_limit(_loop(lambda s: {"left": s["left"] - 1}))
growing = _with_limit(_loop(lambda s: {"left": s["left"] - 1, "items": [f"item {s['left']}"]}))
huge_value = _with_limit(_loop(lambda s: {"left": s["left"] - 1, "value": f"word {s['left']:04} " * 1_000_000}))


class Chat(MessagesState):
    left: int


def _chat(state: Chat):
    more = [kind(f"Message {n} of a long conversation.") for n in range(50) for kind in (HumanMessage, AIMessage)]
    return {"left": state["left"] - 1, "messages": more}


long_chat = _with_limit(_loop(_chat, Chat))

fan_out = StateGraph(State).add_node("work", lambda s: {"items": [s["left"]]})
fan_out.add_conditional_edges(START, lambda s: [Send("work", {"left": n}) for n in range(1_000)], ["work"])

many_nodes = StateGraph(State).add_sequence([(f"node_{n}", lambda s: {"left": s["left"] + 1}) for n in range(200)])
many_nodes.add_edge(START, "node_0")


@tool
def echo(text: str) -> str:
    """Returns its text."""
    return text


def _call_tools(state):
    step = len(state["items"]) + 1
    for number in range(20):
        echo.invoke(f"step {step:,} call {number}")
    return {"left": state["left"] - 1, "items": [step]}


calling = _with_limit(_loop(_call_tools))


def _flood(state):
    done = threading.Event()
    threading.Timer(4, done.set).start()
    while not done.is_set():
        print("flood " * 12)
        sys.__stdout__.write("flood " * 12 + "\n")


flood = StateGraph(State).add_node("work", _flood).add_edge(START, "work")
