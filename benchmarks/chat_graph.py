"""A tool-calling chat whose messages are about 2 kB each. `graph` keeps them in a list, `delta` in a DeltaChannel.

As a program, it is the baseline: `python chat_graph.py DB MESSAGES` runs `graph` bare, on LangGraph's own saver.
"""

import random
import sqlite3
import sys
from contextlib import closing
from typing import Annotated

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.channels import DeltaChannel
from langgraph.graph import END, START, StateGraph, add_messages
from typing_extensions import TypedDict

WORDS = ["orbit", "comet", "planet", "lunar", "solar", "rocket", "thrust", "apogee", "fuel", "probe", "dust", "ring"]


def text(number):
    return f"Message {number}. " + " ".join(random.Random(number).choices(WORDS, k=335))


class Caller(BaseChatModel):
    """Asks for one more search at each turn."""

    _llm_type = "caller"

    def _generate(self, messages, stop=None, run_manager=None, *, length, **_):
        number = len(messages)
        calls = [{"name": "search", "args": {"page": number}, "id": f"call-{number}"}] if number + 2 < length else []
        reply = AIMessage(text(number), tool_calls=calls, id=str(number))
        return ChatResult(generations=[ChatGeneration(message=reply)])


MODEL = Caller()


def ask(state):
    return {"messages": [HumanMessage(text(0), id="0")]}


def model(state):
    return {"messages": [MODEL.invoke(state["messages"], length=state["length"])]}


def tools(state):
    number, (call,) = len(state["messages"]), state["messages"][-1].tool_calls
    return {"messages": [ToolMessage(text(number), tool_call_id=call["id"], id=str(number))]}


def route(state):
    return "tools" if state["messages"][-1].tool_calls else END


def concatenate(messages, writes):
    return [*(messages or []), *(message for write in writes for message in write)]


class Chat(TypedDict):
    messages: Annotated[list, add_messages]
    length: int


class DeltaChat(TypedDict):
    messages: Annotated[list, DeltaChannel(concatenate)]
    length: int


def build(state):
    builder = StateGraph(state).add_sequence([ask, model]).add_node(tools)
    builder.add_edge(START, "ask").add_conditional_edges("model", route, ["tools", END]).add_edge("tools", "model")
    return builder.compile()


graph, delta = build(Chat), build(DeltaChat)

if __name__ == "__main__":
    from langgraph.checkpoint.sqlite import SqliteSaver

    with closing(sqlite3.connect(sys.argv[1], check_same_thread=False)) as connection:
        connection.execute("PRAGMA synchronous = NORMAL")
        bare = graph.copy({"checkpointer": SqliteSaver(connection)})
        bare.invoke({"length": int(sys.argv[2])}, {"configurable": {"thread_id": "t"}}, durability="sync")
