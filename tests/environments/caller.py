"""An agent on nothing but LangGraph 0.6, whose every call gives something new. It logs each call that is made."""

import asyncio
import os
from pathlib import Path
from typing import Annotated

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import InjectedToolCallId, tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import InjectedState, ToolNode, tools_condition
from langgraph.types import Command


def made():
    with Path("calls").open("a") as log:
        log.write(".")
    return os.urandom(4).hex()


class Model(BaseChatModel):
    _llm_type = "random"

    def _generate(self, messages, stop=None, run_manager=None):
        calls = [{"name": name, "args": {}, "id": made()} for name in ("look_up", "note") if len(messages) == 1]
        return ChatResult(generations=[ChatGeneration(message=AIMessage(made(), tool_calls=calls))])


@tool
def look_up() -> str:
    """Looks something up."""
    return made()


@tool
def note(state: Annotated[dict, InjectedState], call_id: Annotated[str, InjectedToolCallId]) -> Command:
    """Takes a note."""
    return Command(update={"messages": [*state["messages"], ToolMessage(made(), tool_call_id=call_id)]})


def model(state, config):
    return {"messages": [Model().invoke(state["messages"], config, stop=os.environ.get("STOP", "").split() or None)]}


builder = StateGraph(MessagesState).add_node(model).add_node("tools", ToolNode([look_up, note]))
graph = (
    builder.add_edge(START, "model")
    .add_conditional_edges("model", tools_condition)
    .add_edge("tools", "model")
    .compile()
)

if __name__ == "__main__":
    graph.invoke({"messages": ["Hello"]})
    asyncio.run(graph.ainvoke({"messages": ["Hello again"]}))
