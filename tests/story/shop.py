"""A shop's assistant, in which the tests plant bugs."""

import re
import sys

from langchain.agents import create_agent
from langchain_core.messages import SystemMessage
from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph

from backedge.examples.scripted import ScriptedModel, call

PRICES = {"mugs": 1250}
"""In cents."""
RETURN_DAYS = 30


class State(MessagesState):
    topic: str
    policy: str


@tool
def quote(item: str, count: int) -> str:
    """Get the price of some items, in dollars."""
    total = PRICES[item] * count / 100
    return f"{total} dollars"


def sell(messages):
    if messages[-1].type == "tool":
        return f"That comes to ${float(messages[-1].text.split()[0]):,.2f}."
    count, item = re.search(r"(\d+) (\w+)", messages[-1].text).groups()
    return [call("quote", item=item, count=int(count))]


def triage(state):
    asked = state["messages"][-1].text
    return {"topic": "price"} if "much" in asked else {"topic": "returns"} if "return" in asked else {}


def route(state):
    return "sales" if state.get("topic") == "price" else "policy"


def policy(state):
    return {"policy": f"Returns are free within {RETURN_DAYS} days."}


def support(state):
    model = ScriptedModel(script=lambda messages: f"Of course. {messages[0].text.splitlines()[-1]}")
    return {"messages": [model.invoke([SystemMessage(f"Be kind.\n{state['policy']}"), *state["messages"]])]}


builder = StateGraph(State).add_node(triage).add_sequence([policy, support]).add_edge(START, "triage")
builder.add_node("sales", create_agent(ScriptedModel(script=sell), [quote], name="seller"))
graph = builder.add_conditional_edges("triage", route, ["sales", "policy"]).compile()

if __name__ == "__main__":
    print(graph.invoke({"messages": [("user", sys.argv[1])]})["messages"][-1].text)
