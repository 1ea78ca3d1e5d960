"""Parallel work that asks the same gets the answers that it got, in whatever order it asks."""

import asyncio
import sys

import pytest

from support import cli
from support.replaying import chain, chat, record, same
from support.watching import write_program

pytestmark = pytest.mark.usefixtures("server")

USERS = """
    import asyncio, os, sys, threading, uuid
    from concurrent.futures import ThreadPoolExecutor
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI
    from langgraph.checkpoint.memory import InMemorySaver

    agent = create_agent(ChatOpenAI(model="m"), [], checkpointer=InMemorySaver())
    order = [0, 1, 2][:: int(os.environ["DIRECTION"])]
    turns = [threading.Event() for _ in range(4)]
    turns[0].set()

    def talk(user):
        config = {"configurable": {"thread_id": str(uuid.uuid4())}}
        turns[order.index(user)].wait()
        agent.invoke({"messages": ["hi"]}, config)
        turns[order.index(user) + 1].set()
        agent.invoke({"messages": [f"my order is {user}"]}, config)

    async def main():
        await asyncio.gather(*(in_a_task(user) for user in range(3)))

    async def in_a_task(user):
        await asyncio.to_thread(talk, user)

    if sys.argv[1] == "pool":
        list(ThreadPoolExecutor(3).map(talk, range(3)))
    elif sys.argv[1] == "threads":
        for user in range(3):
            threading.Thread(target=talk, args=[user]).start()
        turns[3].wait()
        for each in threading.enumerate()[1:]:
            "talk" in each.name and each.join()
    else:
        asyncio.run(main())
"""


@pytest.mark.parametrize("how", ["pool", "threads", "tasks"])
def test_conversations_that_open_alike_keep_their_partners(how, tmp_path, monkeypatch):
    command = "--", sys.executable, write_program(tmp_path / "app.py", USERS), how
    monkeypatch.setenv("DIRECTION", "1")
    cli.backedge("record", "--out", tmp_path / "run.db", *command, fresh=True)
    monkeypatch.setenv("DIRECTION", "-1")
    assert cli.backedge("replay", tmp_path / "run.db", *command, fresh=True).stdout.startswith("3 threads: 3 same")


def test_equal_prompts_under_gather_keep_their_answers():
    def graph(order):
        async def node(_):
            turns = [asyncio.Event() for _ in range(4)]
            turns[0].set()

            async def ask(index):
                await turns[order.index(index)].wait()
                reply = await chat().ainvoke("Pick a number.")
                turns[order.index(index) + 1].set()
                return reply.text

            return {"out": await asyncio.gather(*map(ask, range(3)))}

        return chain(first=dict).add_node(node).add_edge("first", "node")

    record(graph([0, 1, 2]))
    assert same(graph([2, 0, 1])).reused == 3
