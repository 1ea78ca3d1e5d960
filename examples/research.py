"""A coordinator that hands each topic to a researcher, all at once. Both are `create_agent`s with middleware."""

from typing import Any

from langchain.agents import create_agent
from langchain.agents.middleware import ModelRequest, PIIMiddleware, dynamic_prompt
from langchain_core.language_models import BaseChatModel
from langchain_core.tools import ToolException, tool
from langgraph.pregel import Pregel

from backedge.examples.records import DOCS, best_matches

COORDINATE = "Give each topic of the question to a researcher, all in one turn. Then answer from their reports alone."
RESEARCH = "Look the topic up in the docs of a file-sync service, and report what they say in one sentence."


@tool
def look_up(topic: str) -> str:
    """Return the page of the docs that fits a topic best."""
    if not (pages := best_matches(topic, DOCS)):
        raise ToolException(f"No page is about {topic}.")
    return DOCS[pages[0]]


look_up.handle_tool_error = True


@dynamic_prompt
def brief(request: ModelRequest[Any]) -> str:
    """Changes the system prompt once the tool has answered, which its next call shows as a change of request."""
    has_looked = any(message.type == "tool" for message in request.messages)
    return f"{RESEARCH} You have looked it up: now report." if has_looked else RESEARCH


def build(model: BaseChatModel) -> Pregel[Any, Any, Any, Any]:
    researcher = create_agent(model, [look_up], middleware=[brief], name="researcher")

    @tool
    def research(topic: str) -> str:
        """Have a researcher report on one topic."""
        return str(researcher.invoke({"messages": [{"role": "user", "content": topic}]})["messages"][-1].text)

    return create_agent(
        model, [research], system_prompt=COORDINATE, middleware=[PIIMiddleware("email")], name="coordinator"
    )
