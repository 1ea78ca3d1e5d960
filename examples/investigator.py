"""A tool loop that cannot run away: when a budget is spent, it routes to `finalize`.

`investigator_agent` and `investigator_loop` do the same with `create_agent`, and with no framework.
"""

from time import perf_counter
from typing import Any, Literal

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import SystemMessage
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Overwrite

from backedge.examples.investigator_budget import NOTHING_SPENT, PROMPT, Accounts, Budget
from backedge.examples.investigator_tools import TOOLS


class State(MessagesState, Accounts):
    pass


def begin(state: State) -> dict[str, Any]:
    """Each question of a thread gets the whole budget. Writing 0 would only add 0, so this overwrites."""
    return {name: Overwrite(zero) for name, zero in NOTHING_SPENT.items()} | {"stopped_by": None}


def build(model: BaseChatModel, budget: Budget) -> StateGraph[State, None, MessagesState]:
    with_tools, tool_node = model.bind_tools(TOOLS), ToolNode(TOOLS)

    def think(state: State) -> dict[str, Any]:
        started = perf_counter()
        reply = with_tools.invoke([SystemMessage(PROMPT), *state["messages"]])
        return {"messages": [reply], **budget.model_bill(reply, started)}

    def tools(state: State) -> dict[str, Any]:
        started = perf_counter()
        results = tool_node.invoke(state)["messages"]
        return {"messages": results, **budget.tool_bill(results, started)}

    def within_budget(state: State) -> Literal["think", "finalize"]:
        """Asked after the tools and not before them, so that no tool call is left without its result."""
        return "finalize" if budget.exhausted(state) else "think"

    def finalize(state: State) -> dict[str, Any]:
        return budget.final_update(state)

    builder = StateGraph(State, input_schema=MessagesState)
    builder.add_node(begin)
    builder.add_node(think)
    builder.add_node(tools)
    builder.add_node(finalize)
    builder.add_edge(START, "begin")
    builder.add_edge("begin", "think")
    builder.add_conditional_edges("think", tools_condition, {"tools": "tools", END: "finalize"})
    builder.add_conditional_edges("tools", within_budget)
    builder.add_edge("finalize", END)
    return builder
