"""Small graphs that between them use every way in which LangGraph moves and stores state."""

import asyncio
import operator
from dataclasses import dataclass, field
from typing import Annotated

from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage
from langgraph.channels import DeltaChannel, EphemeralValue, Topic
from langgraph.func import entrypoint, task
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.managed import RemainingSteps
from langgraph.types import Command, Overwrite, Send, interrupt
from pydantic import BaseModel, Field
from typing_extensions import TypedDict


class Log(TypedDict, total=False):
    log: Annotated[list, operator.add]
    n: int


def says(name):
    return lambda state: {"log": [name]}


def chain(state=Log, **nodes):
    builder = StateGraph(state).add_sequence(list(nodes.items()))
    return builder.add_edge(START, next(iter(nodes)))


def loop():
    builder = StateGraph(Log).add_node("work", lambda s: {"n": s["n"] + 1, "log": [s["n"]]})
    builder.add_node("check", says("check")).add_edge(START, "work").add_edge("work", "check")
    return builder.add_conditional_edges("check", lambda s: "work" if s["n"] < 3 else END, ["work", END])


def diamond():
    builder = StateGraph(Log)
    for name in ("split", "z", "a", "a2", "join"):
        builder.add_node(name, says(name))
    builder.add_node("last", says("last"), defer=True)
    builder.add_edge(START, "split").add_edge("split", "z").add_edge("split", "a").add_edge("a", "a2")
    return builder.add_edge(["z", "a2"], "join").add_edge("split", "last")


def sends():
    async def slow(state):
        for _ in range(10 - state["n"]):  # So that they finish in the reverse of their order.
            await asyncio.sleep(0)
        return {"log": [state["n"]]}

    builder = StateGraph(Log).add_node("plan", says("plan")).add_node(slow).add_node("other", says("other"))
    builder.add_edge(START, "plan")
    return builder.add_conditional_edges(
        "plan", lambda s: [*(Send("slow", {"n": n}) for n in range(3)), Send("other", {})]
    )


def commands():
    def decide(state):
        return Command(update={"n": state["n"] + 1}, goto="decide" if state["n"] < 1 else "done")

    return StateGraph(Log).add_node(decide).add_node("done", says("done")).add_edge(START, "decide")


class Count(TypedDict, total=False):
    n: int


def nested(checkpointer=None):
    inner = chain(Count, one=lambda s: {"n": s["n"] + 1}, two=lambda s: {"n": s["n"] * 10})
    return chain(before=says("before"), inner=inner.compile(checkpointer=checkpointer), after=says("after"))


def called():
    inner = nested().compile()
    return chain(outer=lambda s: {"n": inner.invoke({"n": inner.invoke({"n": s["n"]})["n"]})["n"]})


def asks():
    return chain(draft=says("draft"), ask=lambda s: {"log": [interrupt("ok?")]}, send=says("send"))


def asks_within():
    inner = chain(Count, ask=lambda s: {"n": len(interrupt("inner?"))}).compile()
    builder = StateGraph(Log).add_node("inner", inner).add_node("beside", lambda s: {"log": [interrupt("beside?")]})
    return builder.add_edge(START, "inner").add_edge(START, "beside")


def chat():
    return chain(
        MessagesState,
        reply=lambda s: {"messages": [AIMessage("draft", id="a"), HumanMessage("more", id="b")]},
        fix=lambda s: {"messages": [AIMessage("final", id="a")]},
        trim=lambda s: {"messages": [RemoveMessage(id="b")]},
    )


def extend(current, writes):
    return [*current, *(item for write in writes for item in write)]


class Channels(TypedDict, total=False):
    log: Annotated[list, DeltaChannel(extend, snapshot_frequency=2)]
    topic: Annotated[list, Topic(str)]
    flash: Annotated[str, EphemeralValue(str)]
    merged: Annotated[dict, operator.or_]
    best: Annotated[int, lambda a, b: max(a, b)]
    items: Annotated[list, operator.add]
    left: RemainingSteps


def channels():
    return chain(
        Channels,
        a=lambda s: {"log": ["a"], "topic": "a", "flash": "a", "merged": {"a": 1}, "best": 5, "items": [s["left"]]},
        b=lambda s: {"log": ["b"], "merged": {"b": 2}, "best": 3, "items": Overwrite([s["left"]])},
        c=lambda s: {"log": ["c"]},
    )


class Item(BaseModel):
    name: str
    count: int = Field(1, gt=0)


class Order(BaseModel):
    item: Item | None = None
    extras: Annotated[list[Item], operator.add] = []
    n: int = Field(0, ge=0)


def pydantic_state():
    return chain(Order, pick=lambda s: {"item": Item(name="pen")}, pack=lambda s: {"n": s.item.count})


@dataclass
class Basket:
    n: int = 0
    log: Annotated[list, operator.add] = field(default_factory=list)


def dataclass_state():
    return chain(Basket, one=lambda s: {"n": s.n + 1}, two=lambda s: {"log": [s.n]})


def functional():
    @task
    def double(n):
        return n * 2

    @entrypoint()
    def main(state):
        return {"n": double(double(state["n"] + 1).result()).result()}

    return main


GRAPHS = {
    "loop": (loop, {"n": 0}),
    "diamond": (diamond, {"n": 0}),
    "sends": (sends, {"n": 0}),
    "commands": (commands, {"n": 0}),
    "nested": (nested, {"n": 0}),
    "nested_with_memory": (lambda: nested(True), {"n": 0}),
    "nested_unsaved": (lambda: nested(False), {"n": 0}),
    "called": (called, {"n": 0}),
    "asks": (asks, {"n": 0}),
    "asks_within": (asks_within, {"n": 0}),
    "chat": (chat, {"messages": [{"role": "user", "content": "hi", "id": "q"}]}),
    "channels": (channels, {"best": 1}),
    "pydantic": (pydantic_state, {"n": 0}),
    "dataclass": (dataclass_state, {"n": 0}),
    "functional": (functional, {"n": 0}),
}
"""Each with an input. Every interrupt in them takes a string."""
