"""A program that grows in one way: `python replayed.py threads|calls|messages COUNT`. It makes new ids as it goes."""

import sys
import time
import uuid

from chat_graph import graph as chat
from langchain_core.language_models import FakeListChatModel
from langchain_core.tools import tool
from langgraph.graph import END, START, MessagesState, StateGraph

model = FakeListChatModel(responses=["Done."])


@tool
def stock(item: int) -> int:
    """Counts an item."""
    return item * 2


def threads(count):
    builder = StateGraph(MessagesState).add_node("ask", lambda state: {"messages": [model.invoke(state["messages"])]})
    graph = builder.add_edge(START, "ask").compile()
    for number in range(count):
        graph.invoke({"messages": [f"Question {number}"]}, {"configurable": {"thread_id": str(uuid.uuid4())}})


def calls(count):
    def work(state):
        model.invoke(f"Job {uuid.uuid4()} has {stock.invoke({'item': state['made']})} left.")
        return {"made": state["made"] + 2}

    builder = StateGraph(dict).add_node(work).add_edge(START, "work")
    builder.add_conditional_edges("work", lambda state: "work" if state["made"] < count else END)
    builder.compile().invoke({"made": 0}, {"recursion_limit": count + 2})


def messages(count):
    chat.invoke({"length": count}, {"recursion_limit": count + 5})


if __name__ == "__main__":
    began = time.process_time()
    {each.__name__: each for each in (threads, calls, messages)}[sys.argv[1]](int(sys.argv[2]))
    print(time.process_time() - began)
