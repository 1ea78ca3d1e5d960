"""A program that calls its graphs in right and wrong ways. Each thread's id starts with the code that it must get."""

import asyncio
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, interrupt

SAVER = InMemorySaver()
UNKNOWN_ID = "0" * 32


class State(MessagesState, total=False):
    point: tuple


def on(thread_id):
    return {"configurable": {"thread_id": thread_id}}


def says(text="Hi"):
    return {"messages": [("user", text)]}


def graph_of(*nodes, saver=SAVER, **options):
    named = [(f"n{index}", node) for index, node in enumerate(nodes)]
    return StateGraph(State).add_sequence(named).add_edge(START, "n0").compile(saver, **options)


def idle(state):
    return None


def asks(state):
    interrupt("Ship it?")


def run(graph, thread_id, *inputs):
    """An input that is a function is given the last result."""
    result = None
    for each in inputs:
        result = graph.invoke(each(result) if callable(each) else each, on(thread_id))
    return result


def resumes():
    def first_by_id(result):
        return Command(resume={result["__interrupt__"][0].id: True})

    asking, nested = graph_of(asks), graph_of(graph_of(asks, saver=None))
    run(asking, "ignored-resume: an unknown id", says(), Command(resume={UNKNOWN_ID: True}))
    run(nested, "ignored-resume: None", says(), None)
    run(asking, "ignored-resume: twice", says(), Command(resume=True), Command(resume=False))
    run(asking, "ignored-resume: a thread that never ran", Command(resume=True))
    run(nested, "sound: by id", says(), first_by_id)
    run(asking, "sound: a dict as the answer", says(), Command(resume={"approved": True}))
    run(graph_of(idle, idle, interrupt_before=["n1"]), "sound: a static breakpoint", says(), None)
    run(graph_of(idle, asks, interrupt_before=["n1"]), "sound: answered ahead", says(), Command(resume=True))
    both = StateGraph(State).add_node("a", asks).add_node("b", asks).add_edge(START, "a").add_edge(START, "b")
    run(both.compile(SAVER), "sound: one of several", says(), first_by_id, first_by_id)
    run(asking, "sound: asked again at a checkpoint", says())
    asking.invoke(None, asking.get_state(on("sound: asked again at a checkpoint")).config)
    conditions = iter([True, False])
    run(graph_of(lambda state: asks(state) if next(conditions) else None), "sound: the cause has gone", says(), None)


def savers():
    def fresh():
        return graph_of(idle, saver=InMemorySaver())

    def handle(thread_id, *inputs):
        run(fresh(), thread_id, *inputs)

    def one_test():
        handle("sound: two functions", says())

    def another_test():
        handle("sound: two functions", says())

    handle("forgotten-thread: each turn", says())
    handle("forgotten-thread: each turn", says())
    one_test()
    another_test()
    for graph in [fresh(), fresh()]:
        run(graph, "sound: side by side", says())
    for case in ("a", "b"):
        handle("sound: whole conversations", says(), says("Bye"))
        handle(f"sound: its own id {case}", says())
        handle("sound: the client keeps it", {"messages": [("user", "Hi"), ("ai", "Hello."), ("user", "Bye")]})
    for case in ("a", "b"):
        os.environ["PYTEST_CURRENT_TEST"] = f"test[{case}]"
        handle("sound: two cases of a test", says())


def overlaps():
    def together(thread_id, earlier, *, named=False):
        barrier = threading.Barrier(2, timeout=60)
        graph = graph_of(lambda state: idle(state["messages"][-1].content == "Hi" or barrier.wait()))
        run(graph, thread_id, *earlier)
        config = graph.get_state(on(thread_id)).config if named else on(thread_id)
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda text: graph.invoke(says(text), config, durability="exit"), ["A car", "A room"]))

    async def overtaken(thread_id, *, cancelled):
        began, go_on = asyncio.Event(), asyncio.Event()

        async def work(state):
            if state["messages"][-1].content == "Slow":
                began.set()
                await go_on.wait()

        graph = graph_of(work)
        slow = asyncio.ensure_future(graph.ainvoke(says("Slow"), on(thread_id), durability="sync"))
        await began.wait()
        await graph.ainvoke(says("Quick"), on(thread_id))
        slow.cancel() if cancelled else go_on.set()
        with suppress(asyncio.CancelledError):
            await slow

    together("concurrent-runs: a later turn", [says()])
    together("concurrent-runs: the first turn", [])
    together("sound: two forks at once", [says()], named=True)
    asyncio.run(overtaken("concurrent-runs: overtaken", cancelled=False))
    asyncio.run(overtaken("sound: cancelled for the next", cancelled=True))


def streams():
    def reply(*tags):
        return GenericFakeChatModel(messages=iter(["Good morning to you."]), tags=list(tags)).invoke("Hi")

    def answers(state):
        return {"messages": [reply()]}

    def rebuilds(state):
        return {"messages": [AIMessage(reply().content)]}

    def stream(thread_id, *nodes, mode="messages", **options):
        list(graph_of(*nodes).stream(says(), on(thread_id), stream_mode=mode, **options))

    def keeps_the_id(state):
        said = reply()
        return {"messages": [AIMessage(said.content, id=said.id)]}

    def repeats(state):
        return {"messages": [AIMessage(state["messages"][-1].content)]}

    def relays(state, writer):
        for token, _ in agent.stream(state, stream_mode="messages"):
            writer({"token": token.content})

    def reports(state, writer):
        writer("start")
        agent.invoke(state)
        writer("end")

    agent = graph_of(answers, saver=None)
    stream("streamed-twice: one node", rebuilds)
    stream("streamed-twice: a later node", agent, repeats, mode=["updates", "messages"], subgraphs=True)
    stream("sound: the same id", keeps_the_id)
    stream("sound: nostream", lambda state: {"messages": [AIMessage(reply("nostream").content)]})
    stream("sound: no tokens", rebuilds, agent, mode="updates")
    run(graph_of(rebuilds), "sound: invoke", says())
    stream("not-streamed: a node", agent)
    stream("not-streamed: called by a node", lambda state: graph_of(agent, saver=None).invoke(state), idle)
    stream("not-streamed: only progress", reports, mode=["messages", "custom"])
    stream("sound: relayed", relays, mode=["messages", "custom"])
    stream("sound: with subgraphs", agent, subgraphs=True)
    stream("sound: the root streams", agent, answers, agent)


def storage():
    def locate(state):
        return {"point": (1, 2)}

    run(graph_of(locate), "lossy-type: stored", says())
    run(graph_of(locate, saver=None), "sound: no checkpointer", says())


for part in (resumes, savers, overlaps, streams, storage):
    part()
