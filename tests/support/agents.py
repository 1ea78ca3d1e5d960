"""A scripted agent with middleware, parallel subagents and a tool that edits a file."""

from langchain.agents import create_agent
from langchain.agents.middleware import ModelCallLimitMiddleware, PIIMiddleware, TodoListMiddleware
from langchain_core.tools import tool

from backedge.examples.scripted import ScriptedModel, call

SHELVES = {"oak": 3, "elm": 5}
ANSWER = "## Planks\n\n- **oak** has 3\n- **elm** has 5"


def asking(text):
    return {"messages": [{"role": "user", "content": text}]}


@tool
def count(wood: str) -> str:
    """Count the planks of one wood."""
    return f"{SHELVES[wood]} planks"


@tool
def edit_file(file_path: str, old_string: str, new_string: str) -> str:
    """Replace some text in a file."""
    return "edited"


def _counter(messages):
    wood = messages[0].text
    return f"{wood} has {messages[-1].text}" if messages[-1].type == "tool" else [call("count", wood=wood)]


def _foreman(messages):
    asked = next(each.text for each in reversed(messages) if each.type == "human")
    if messages[-1].type == "tool":
        return "Done." if asked == "edit" else ANSWER
    if asked == "edit":
        return [call("edit_file", file_path="/stock.md", old_string="# Stock\noak: 2", new_string="# Stock\noak: 3")]
    if asked.startswith("say "):
        return asked.removeprefix("say ")
    return [call("delegate", wood=wood) for wood in (["ash"] if asked == "fail" else SHELVES)]


def foreman(*middleware):
    """Has its counters count, unless it is asked to `edit`, to `fail` or to `say` something."""
    counter = create_agent(ScriptedModel(script=_counter), [count], name="counter")

    @tool
    def delegate(wood: str) -> str:
        """Have a counter count one wood."""
        return counter.invoke(asking(wood))["messages"][-1].text

    usual = [TodoListMiddleware(), ModelCallLimitMiddleware(run_limit=50), PIIMiddleware("email")]
    return create_agent(ScriptedModel(script=_foreman), [delegate, edit_file], middleware=[*usual, *middleware])
