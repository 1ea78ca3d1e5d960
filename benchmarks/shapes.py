"""A clerk's work, which grows in one way: `python shapes.py chat|threads|fan_out|results SIZE`.

Every shape looks up order 7, whose total is 259, and ends with a reply.
"""

import json
import operator
import sys
from typing import Annotated

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Send


@tool
def look_up(order: int, lines: int) -> str:
    """Lists the lines of an order."""
    items = [
        {"sku": f"K{order}-{each}", "name": f"Hinge, brass, {each} mm", "count": each % 9} for each in range(lines)
    ]
    return json.dumps({"order": order, "total": order * 37, "items": items})


class Clerk(BaseChatModel):
    _llm_type = "clerk"

    def _generate(self, messages, stop=None, run_manager=None, **_):
        if messages[-1].type == "tool":
            found = json.loads(messages[-1].content)
            reply = AIMessage(f"Order **{found['order']}** comes to {found['total']} euros. " + "It ships soon. " * 20)
        else:
            order, lines = (int(word) for word in messages[-1].content.split() if word.isdigit())
            arguments = {"order": order, "lines": lines}
            reply = AIMessage("", tool_calls=[{"name": "look_up", "args": arguments, "id": f"call-{order}"}])
        reply.usage_metadata = {"input_tokens": 900, "output_tokens": 60, "total_tokens": 960}
        reply.response_metadata = {"model_name": "gpt-4o", "finish_reason": "stop"}
        return ChatResult(generations=[ChatGeneration(message=reply)])


MODEL = Clerk()


def clerk():
    builder = StateGraph(MessagesState).add_node("tools", ToolNode([look_up]))
    builder.add_node("model", lambda state: {"messages": [MODEL.invoke(state["messages"])]})
    return builder.add_edge(START, "model").add_conditional_edges("model", tools_condition).add_edge("tools", "model")


def question(order, lines=8):
    return {"messages": [("user", f"What does order {order} come to? List {lines} lines.")]}


def converse(thread_id, questions):
    from langgraph.checkpoint.memory import InMemorySaver

    graph = clerk().compile(InMemorySaver())
    for each in questions:
        graph.invoke(each, {"configurable": {"thread_id": thread_id}})


def chat(messages):
    converse("t", map(question, range(1, messages // 4 + 1)))


def threads(count):
    graph = clerk().compile()
    for order in range(count + 6, 6, -1):
        graph.invoke(question(order), {"configurable": {"thread_id": f"t{order}"}})


class Audit(MessagesState):
    notes: Annotated[list, operator.add]


def fan_out(width):
    worker = clerk().compile()
    builder = StateGraph(Audit)
    builder.add_node("audit", lambda sent: {"notes": [worker.invoke(sent)["messages"][-1].content]})
    builder.add_node("sum_up", lambda state: {"messages": [AIMessage(state["notes"][6])]})
    builder.add_conditional_edges(START, lambda _: [Send("audit", question(each + 1)) for each in range(width)])
    builder.add_edge("audit", "sum_up").compile().invoke({"messages": [("user", "Audit the orders.")]})


def results(kilobytes):
    converse("t", (question(order, kilobytes * 15) for order in range(5, 8)))


if __name__ == "__main__":
    {each.__name__: each for each in (chat, threads, fan_out, results)}[sys.argv[1]](int(sys.argv[2]))
