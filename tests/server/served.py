"""The graphs that the test server serves. It imports this file in its own environment, which has no Backedge."""

import asyncio
import sys
from pathlib import Path

from langchain_core.language_models import GenericFakeChatModel
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.types import Send, interrupt

from support import graphs


class _Hurried:
    """Stands for `asyncio` in the server's queue, which otherwise waits half a second before and after each run."""

    def __getattr__(self, name):
        return getattr(asyncio, name)

    def sleep(self, delay):
        return asyncio.sleep(min(delay, 0.02))

    def wait_for(self, awaitable, timeout):
        return asyncio.wait_for(awaitable, 0.05 if timeout == 0.5 else timeout)


if queue := sys.modules.get("langgraph_runtime_inmem.ops"):
    queue.asyncio = _Hurried()


class Gated(graphs.Log):
    folder: str


def gated():
    """Two of its nodes wait until the test creates a file in the folder."""

    def waits(name, file):
        async def node(state):
            while not await asyncio.to_thread(Path(state["folder"], file).exists):
                await asyncio.sleep(0.02)
            return {"log": [name]}

        return node

    return graphs.chain(Gated, first=graphs.says("first"), wait=waits("wait", "open"), last=waits("last", "again"))


def talks():
    async def reply(state):
        return {"messages": [await GenericFakeChatModel(messages=iter(["one two three"])).ainvoke("hi")]}

    return graphs.chain(MessagesState, reply=reply)


def fan():
    builder = StateGraph(graphs.Log).add_node("plan", graphs.says("plan")).add_node("beside", graphs.says("beside"))
    builder.add_node("each", lambda state: {"log": [state["n"]]}).add_edge(START, "plan").add_edge("plan", "beside")
    return builder.add_conditional_edges("plan", lambda state: [Send("each", {"n": n}) for n in range(12)], ["each"])


def fails():
    return graphs.chain(fine=graphs.says("fine"), divide=lambda state: {"n": 6 // state["n"]})


def asks_twice():
    return graphs.chain(ask=lambda state: {"log": [interrupt("first?"), interrupt("second?")]})


def asks_at_a_join():
    builder = StateGraph(graphs.Log).add_node("a", graphs.says("a")).add_node("b", graphs.says("b"))
    builder.add_node("review", lambda state: {"log": [interrupt("ok?")]})
    return builder.add_edge(START, "a").add_edge(START, "b").add_edge(["a", "b"], "review")


def stops_itself():
    return graphs.chain(**{name: graphs.says(name) for name in "abc"}).compile(interrupt_before=["c"])


def flaky_within():
    """Its subgraph fails once, and then stops before "b"."""
    errors = [ValueError("blip")]

    def flaky(state):
        if errors:
            raise errors.pop()

    return graphs.chain(inner=graphs.chain(a=flaky, b=graphs.says("b")).compile(interrupt_before=["b"]))


def configured():
    def read(state, config, runtime):
        return {"log": [config["configurable"].get("colour"), runtime.context]}

    return graphs.chain(read=read)


def conflict():
    builder = StateGraph(graphs.Log).add_node("a", lambda state: {"n": 1}).add_node("b", lambda state: {"n": 2})
    return builder.add_edge(START, "a").add_edge(START, "b")


def labelled():
    builder = StateGraph(graphs.Log).add_node("a", graphs.says("a")).add_node("b", graphs.says("b"))
    return builder.add_edge(START, "a").add_conditional_edges("a", lambda state: "on", {"on": "b", "off": END})


MAKERS = {name: make for name, (make, _) in graphs.GRAPHS.items()}
MAKERS["flaky_within"] = flaky_within
MAKERS |= {
    make.__name__: make
    for make in (gated, talks, fan, fails, asks_twice, asks_at_a_join, stops_itself, configured, conflict, labelled)
}
globals().update({f"{name}_graph": make() for name, make in MAKERS.items()})
