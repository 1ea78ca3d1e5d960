"""A small project that needs nothing but LangGraph 0.6. The checks copy it, and run it in each environment."""

import operator
import sys
from importlib.util import find_spec
from typing import Annotated

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph, add_messages
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command, Send, interrupt
from typing_extensions import TypedDict


class State(TypedDict, total=False):
    messages: Annotated[list, add_messages]
    parts: Annotated[list, operator.add]
    answer: str
    prefix: str
    visits: int


def plan(state):
    print("planning")
    return {"messages": [("ai", "Two parts.")], "prefix": sys.prefix, "anwser": "a key that the state lacks"}


def work(part):
    return {"parts": [part]}


def ask(state):
    return {"answer": interrupt("Send it?")}


async def count(state, *, store):
    item = await store.aget(("project",), "visits")
    visits = item.value["count"] + 1 if item else 1
    await store.aput(("project",), "visits", {"count": visits})
    return {"visits": visits}


class Review(TypedDict, total=False):
    answer: str


review = StateGraph(Review).add_node(ask).add_edge(START, "ask").compile()
graph = (
    StateGraph(State)
    .add_node(plan)
    .add_node(work)
    .add_node("review", review)
    .add_edge(START, "plan")
    .add_conditional_edges("plan", lambda _: [Send("work", "a"), Send("work", "b")], ["work"])
    .add_edge("work", "review")
)
counter = StateGraph(State).add_node(count).add_edge(START, "count")

if __name__ == "__main__":
    compiled = graph.compile(InMemorySaver(), store=InMemoryStore())
    config = {"configurable": {"thread_id": "1"}}
    compiled.invoke({}, config)
    result = compiled.invoke(Command(resume="yes"), config)
    print(result["parts"], result["answer"], "with msgspec" if find_spec("msgspec") else "alone")
