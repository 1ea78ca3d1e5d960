"""The graphs of `example:mistakes` that are about models, tools and conversations."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, RemoveMessage, SystemMessage
from langchain_core.messages.tool import invalid_tool_call as unparsed_call
from langchain_core.tools import tool
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import tools_condition
from typing_extensions import TypedDict

from backedge.examples.scripted import ScriptedModel, ScriptedReply, call

Builder: TypeAlias = StateGraph[Any]
Update: TypeAlias = dict[str, Any]


class PlainChat(TypedDict):
    messages: list[BaseMessage]  # No reducer.


def chain(state: type, *nodes: Callable[..., Any]) -> Builder:
    builder: Builder = StateGraph(state)
    return builder.add_sequence(nodes).add_edge(START, nodes[0].__name__)


def ask(state: Any) -> Update:
    return {"messages": [HumanMessage("Where is my parcel?")]}


def reply(state: Any) -> Update:
    return {"messages": [AIMessage("It is on its way.")]}


@tool
def track(order: int) -> str:
    """Pretend to look an order up."""
    return "No such order."


def replying(message: AIMessage) -> GenericFakeChatModel:
    return GenericFakeChatModel(messages=iter([message]), disable_streaming=True)


def missing_reducer() -> Builder:
    return chain(PlainChat, ask, reply)


def orphan_tool_call() -> Builder:
    def plan(state: MessagesState) -> Update:
        return {"messages": [AIMessage("", tool_calls=[{"name": "track", "args": {"order": 7}, "id": "call_1"}])]}

    return chain(MessagesState, ask, plan, reply)  # No node runs the tool.


def repeated_tool_call() -> Builder:
    def stubborn(messages: Sequence[BaseMessage]) -> ScriptedReply:
        return [call("track", order=7)] if len(messages) < 10 else "I cannot find it."

    def model(state: MessagesState) -> Update:
        return {"messages": [ScriptedModel(script=stubborn).invoke(state["messages"])]}

    def tools(state: Any) -> Update:
        return {"messages": [track.invoke(each) for each in state["messages"][-1].tool_calls]}

    builder = chain(MessagesState, ask, model).add_node(tools).add_edge("tools", "model")
    return builder.add_conditional_edges("model", tools_condition, ["tools", END])


def cut_reply() -> Builder:
    def answer(state: MessagesState) -> Update:
        cut = AIMessage("You will get a full refund unless", response_metadata={"finish_reason": "length"})
        return {"messages": [replying(cut).invoke(state["messages"])]}

    return chain(MessagesState, ask, answer)


def invalid_tool_call() -> Builder:
    def plan(state: MessagesState) -> Update:
        broken = unparsed_call(name="track", args="{order: 7}", id="call_1", error="Expecting a name in double quotes")
        return {"messages": [replying(AIMessage("", invalid_tool_calls=[broken])).invoke(state["messages"])]}

    return chain(MessagesState, ask, plan)


def repeated_messages() -> Builder:
    def instruct(state: MessagesState) -> Update:
        return {"messages": [SystemMessage("You work for a parcel service.")]}

    def goes_on(state: MessagesState) -> str:
        return "instruct" if len(state["messages"]) < 6 else END

    return chain(MessagesState, instruct, ask, reply).add_conditional_edges("reply", goes_on, ["instruct", END])


def lost_removal() -> Builder:
    def forget(state: MessagesState) -> Update:
        return {"messages": [RemoveMessage(id=str(each.id)) for each in state["messages"][:-1]]}

    forgetting = chain(MessagesState, forget).compile()

    def tidy(state: MessagesState) -> Any:
        return forgetting.invoke(state)

    return chain(MessagesState, ask, reply, tidy)
