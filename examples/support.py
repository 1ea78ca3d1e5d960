"""A shop's support agent: a tool loop in which a large refund waits for a person.

The conversation is the thread's memory. The customer's preferences are in the store, which outlives threads.
"""

from typing import Any, Literal

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, SystemMessage, ToolCall, ToolMessage
from langchain_core.tools import ToolException, tool
from langgraph.config import get_store
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import Command, interrupt

APPROVAL_ABOVE = 200
PREFERENCES = ("customer", "preferences")
ORDERS: dict[str, dict[str, Any]] = {
    "A-1001": {"item": "desk lamp", "total": 45, "status": "delivered"},
    "A-1002": {"item": "standing desk", "total": 480, "status": "delivered"},
    "A-1003": {"item": "office chair", "total": 200, "status": "in transit"},
}
PROMPT = """You are the support agent of a furniture shop. Be brief.
Look an order up before you refund it. Save any lasting preference that the customer states.
Known preferences: {preferences}"""


def _order(order_id: str) -> dict[str, Any]:
    if order_id not in ORDERS:
        raise ToolException(f"There is no order {order_id}.")
    return {"order_id": order_id, **ORDERS[order_id]}


@tool
def look_up_order(order_id: str) -> dict[str, Any]:
    """Get the item, total in dollars and status of an order. An id looks like A-1001."""
    return _order(order_id)


@tool
def refund_order(order_id: str) -> str:
    """Refund an order in full."""
    return f"Refunded ${_order(order_id)['total']} for order {order_id}."


@tool
def save_preference(topic: str, choice: str) -> str:
    """Remember a preference for later conversations, such as the topic "contact" and the choice "email"."""
    get_store().put(PREFERENCES, topic, {"choice": choice})
    return f"Saved your {topic} preference: {choice}."


TOOLS = [look_up_order, refund_order, save_preference]


def _tell_the_model(error: ToolException) -> str:
    """`ToolNode` catches the type that is annotated here. Any other error is a bug, and fails the run."""
    return str(error)


def _calls(state: MessagesState) -> list[ToolCall]:
    last = state["messages"][-1]
    return last.tool_calls if isinstance(last, AIMessage) else []


def _large_refunds(state: MessagesState) -> list[dict[str, Any]]:
    ids = [str(call["args"].get("order_id")) for call in _calls(state) if call["name"] == refund_order.name]
    return [_order(each) for each in ids if each in ORDERS and ORDERS[each]["total"] > APPROVAL_ABOVE]


def route(state: MessagesState) -> Literal["approval", "tools", "__end__"]:
    if _large_refunds(state):
        return "approval"
    return "tools" if _calls(state) else "__end__"


def approval(state: MessagesState) -> Command[Literal["tools", "assistant"]]:
    """A node of its own, because a resumed node starts again from its first line: here that repeats nothing."""
    answer = interrupt({"question": 'Refund? Answer "approve", or say why not.', "refunds": _large_refunds(state)})
    if answer == "approve":
        return Command(goto="tools")
    # Providers reject a conversation in which a tool call has no result, so each call gets one.
    refusal = f"A manager declined the refund: {answer}"
    results = [ToolMessage(refusal, tool_call_id=c["id"], name=c["name"], status="error") for c in _calls(state)]
    return Command(goto="assistant", update={"messages": results})


def build(model: BaseChatModel) -> StateGraph[MessagesState]:
    with_tools = model.bind_tools(TOOLS)

    def assistant(state: MessagesState) -> dict[str, Any]:
        known = sorted(f"{item.key}: {item.value['choice']}" for item in get_store().search(PREFERENCES))
        prompt = SystemMessage(PROMPT.format(preferences="; ".join(known) or "none"))
        return {"messages": [with_tools.invoke([prompt, *state["messages"]])]}

    builder = StateGraph(MessagesState)
    builder.add_node(assistant)
    builder.add_node(approval)
    builder.add_node("tools", ToolNode(TOOLS, handle_tool_errors=_tell_the_model))
    builder.add_edge(START, "assistant")
    builder.add_conditional_edges("assistant", route)
    builder.add_edge("tools", "assistant")
    return builder
