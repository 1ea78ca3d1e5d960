"""The investigator as a plain loop. It gives the same answers, and has no checkpoint to pause at, resume or fork."""

from time import perf_counter
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import HumanMessage, SystemMessage, ToolCall, ToolMessage

from backedge.examples.investigator_budget import NOTHING_SPENT, PROMPT, Budget
from backedge.examples.investigator_tools import TOOLS, BadCallError


def investigate(model: BaseChatModel, budget: Budget, question: str) -> dict[str, Any]:
    with_tools = model.bind_tools(TOOLS)
    state: dict[str, Any] = {"messages": [HumanMessage(question)], **NOTHING_SPENT}

    def add(**amounts: Any) -> None:
        state.update({name: state[name] + amount for name, amount in amounts.items()})

    while not budget.exhausted(state):
        started = perf_counter()
        reply = with_tools.invoke([SystemMessage(PROMPT), *state["messages"]])
        add(messages=[reply], **budget.model_bill(reply, started))
        if not reply.tool_calls:
            break
        started = perf_counter()
        results = [_run(call) for call in reply.tool_calls]
        add(messages=results, **budget.tool_bill(results, started))
    ending = budget.final_update(state)
    add(messages=ending.pop("messages", []))
    return state | ending


def _run(call: ToolCall) -> ToolMessage:
    for tool in TOOLS:
        if tool.name == call["name"]:
            result: ToolMessage = tool.invoke(call)
            return result
    error = BadCallError(f"There is no tool {call['name']}.")
    return ToolMessage(str(error), tool_call_id=call["id"], name=call["name"], status="error")
