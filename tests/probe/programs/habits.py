"""Ways in which programs use LangGraph, none of which the probe may change. Run as: habits.py REPORT."""

import asyncio
import copy
import logging
import multiprocessing
import operator
import random
import sys
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Annotated

from langchain_core.language_models import GenericFakeChatModel
from langgraph.cache.memory import InMemoryCache
from langgraph.channels import UntrackedValue
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.config import get_stream_writer
from langgraph.errors import GraphRecursionError
from langgraph.func import entrypoint, task
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import CachePolicy, Command, RetryPolicy, interrupt
from observed import report
from typing_extensions import TypedDict

THREAD = {"configurable": {"thread_id": "1"}}


class State(TypedDict, total=False):
    log: Annotated[list, operator.add]
    thing: object
    scratch: Annotated[object, UntrackedValue]


def chain(name, state=State, saver=None, **nodes):
    builder = StateGraph(state).add_sequence(list(nodes.items())).add_edge(START, next(iter(nodes)))
    return builder.compile(checkpointer=saver, name=name)


def says(text):
    return lambda state: {"log": [text]}


def pair(name, saver=None):
    return chain(name, saver=saver, a=says("a"), b=says("b"))


def no_checkpointer(saver):
    return chain("no_checkpointer", a=says("a"), b=lambda s, config: {"log": sorted(config["configurable"])}).invoke({})


def resume_needs_a_checkpointer(saver):
    try:
        return pair("never").invoke(Command(resume=1))
    except RuntimeError as error:
        return str(error)


def exit_durability(saver):
    graph = pair("exit_durability", saver)
    return [graph.invoke({}, THREAD, durability="exit") for _ in range(2)]


def stream_modes(saver):
    def talk(state):
        get_stream_writer()("custom")
        return {"log": [GenericFakeChatModel(messages=iter(["one two"])).invoke("?").content]}

    graph = chain("stream_modes", saver=saver, inner=chain("inner", talk=talk))
    modes = ("values", "updates", "custom", "messages", "checkpoints", "tasks", "debug")
    return [len(list(graph.stream({}, THREAD, stream_mode=mode, subgraphs=True))) for mode in modes]


def left_early(saver):
    return next(iter(pair("left_early").stream({})))


def events(saver):
    async def collect():
        return [(each["event"], each["name"]) async for each in pair("events", saver).astream_events({}, THREAD)]

    return asyncio.run(collect())


def unstorable(saver):
    def use(state):
        return {"log": [list(state["thing"][1])], "thing": None}

    return chain("unstorable", make=lambda s: {"thing": [threading.Lock(), iter(range(3))]}, use=use).invoke({})


def untracked(saver):
    return chain("untracked", a=lambda s: {"scratch": 7}, b=lambda s: {"log": [s["scratch"]]}).invoke({})


def messages(saver):
    graph = chain("messages", MessagesState, saver, reply=lambda s: {"messages": [("ai", "hello")]})
    return [graph.invoke({"messages": [("user", "hi")]}, THREAD) for _ in range(2)]


def errors(saver):
    def fails(state):
        raise ValueError("no")

    try:
        chain("errors", saver=saver, a=says("a"), fails=fails).invoke({}, THREAD)
    except ValueError as error:
        return [frame.name for frame in traceback.extract_tb(error.__traceback__)]


def retries(saver):
    tries = iter([ConnectionError("once"), None])

    def flaky(state):
        if error := next(tries):
            raise error
        return {"log": ["mended"]}

    builder = StateGraph(State).add_node(flaky, retry_policy=RetryPolicy(initial_interval=0, jitter=False))
    return builder.add_edge(START, "flaky").compile(saver, name="retries").invoke({}, THREAD)


def recursion_limit(saver):
    builder = StateGraph(State).add_node("a", says("a")).add_edge(START, "a").add_edge("a", "a")
    try:
        builder.compile(saver, name="recursion_limit").invoke({}, {**THREAD, "recursion_limit": 3})
    except GraphRecursionError as error:
        return str(error)


def functional(saver):
    @task
    def double(n):
        return n * 2

    @entrypoint(saver)
    def functional(n):
        return double(n).result() + interrupt("more?")

    return functional.invoke(2, THREAD), functional.invoke(Command(resume=1), THREAD)


def gathered(saver):
    async def both():
        graph = pair("gathered", saver)
        return await asyncio.gather(*(graph.ainvoke({}, {"configurable": {"thread_id": n}}) for n in range(3)))

    return asyncio.run(both())


def cancelled(saver):
    async def cancel():
        started = asyncio.Event()

        async def hang(state):
            started.set()
            await asyncio.Event().wait()

        running = asyncio.ensure_future(chain("cancelled", hang=hang).ainvoke({}))
        await started.wait()
        running.cancel()
        with suppress(asyncio.CancelledError):
            await running
        return running.cancelled()

    return asyncio.run(cancel())


def threads(saver):
    with ThreadPoolExecutor(3) as pool:
        return list(pool.map(pair("threads").invoke, [{"log": [n]} for n in range(3)]))


def cached(saver):
    calls = []
    builder = StateGraph(State).add_node("a", lambda s: calls.append(1) or {"log": [1]}, cache_policy=CachePolicy())
    graph = builder.add_edge(START, "a").compile(cache=InMemoryCache(), name="cached")
    return graph.invoke({}), graph.invoke({}), calls


def updated(saver):
    graph = pair("updated", saver)
    graph.invoke({}, THREAD, interrupt_before=["b"])
    graph.update_state(THREAD, {"log": ["edit"]})
    asyncio.run(graph.aupdate_state(THREAD, {"log": ["again"]}, as_node="a"))
    return graph.invoke(None, THREAD)


def seeded_by_update(saver):
    graph = pair("seeded_by_update", saver)
    graph.update_state(THREAD, {"log": ["seed"]}, as_node="a")
    return graph.invoke(None, THREAD)


def time_travel(saver):
    graph = pair("time_travel", saver)
    graph.invoke({}, THREAD)
    return graph.invoke(None, list(graph.get_state_history(THREAD))[1].config)


def remembering_subgraph(saver):
    graph = chain("remembering_subgraph", saver=saver, inner=pair("inner", True))
    return [graph.invoke({}, THREAD) for _ in range(2)]


def surroundings(saver):
    """A node sees the threads, streams, log handlers and random numbers that it would see anyway."""

    def look(state, config):
        copy.deepcopy(config["callbacks"])
        is_main = threading.current_thread() is threading.main_thread()
        facts = [is_main, threading.active_count(), sys.stdout is sys.__stdout__, logging.getLogger().handlers]
        return {"log": [*facts, random.random()]}

    random.seed(1)
    return chain("surroundings", look=look).invoke({})


def in_a_child(method):
    return pair(f"child_by_{method}").invoke({})


def children(saver):
    results = []
    for method in ("fork", "spawn"):
        with multiprocessing.get_context(method).Pool(1) as pool:
            results.append(pool.apply(in_a_child, [method]))
    return results, pair("children").invoke({})


HABITS = [
    surroundings,
    no_checkpointer,
    resume_needs_a_checkpointer,
    exit_durability,
    stream_modes,
    left_early,
    events,
    unstorable,
    untracked,
    messages,
    errors,
    retries,
    recursion_limit,
    functional,
    gathered,
    cancelled,
    threads,
    cached,
    updated,
    seeded_by_update,
    time_travel,
    remembering_subgraph,
    children,
]

if __name__ == "__main__":
    savers = [InMemorySaver() for _ in HABITS]
    report(sys.argv[1], [(habit.__name__, habit(saver), saver) for habit, saver in zip(HABITS, savers, strict=True)])
