"""The investigator's tools. A failure reaches the model as JSON that names its kind, so the model can act on it."""

import json
from typing import Any, ClassVar

from langchain_core.tools import BaseTool, ToolException, tool

from backedge.examples.records import DOCS, ISSUES, best_matches


class ToolError(ToolException):
    kind: ClassVar[str]

    def __init__(self, message: str) -> None:
        super().__init__(json.dumps({"error": self.kind, "message": message}))


class NotFoundError(ToolError):
    kind = "not_found"


class ForbiddenError(ToolError):
    kind = "forbidden"


class BadCallError(ToolError):
    kind = "bad_call"


@tool
def search_issues(query: str) -> str:
    """Find issues by words in their titles. Gives their numbers and titles, best first."""
    titles = {number: issue["title"] for number, issue in ISSUES.items()}
    return json.dumps([{"number": number, "title": titles[number]} for number in best_matches(query, titles)])


@tool
def read_issue(number: int) -> dict[str, Any]:
    """Read an issue. If it has "see", the cause is in that other issue."""
    if number not in ISSUES:
        raise NotFoundError(f"There is no issue {number}.")
    if ISSUES[number]["status"] == "restricted":
        raise ForbiddenError(f"Only the security team may read issue {number}.")
    return {"number": number, **ISSUES[number]}


@tool
def search_docs(query: str) -> str:
    """Get the page of the docs that best matches some words."""
    if not (pages := best_matches(query, DOCS)):
        raise NotFoundError("No page of the docs matches.")
    return DOCS[pages[0]]


TOOLS: list[BaseTool] = [search_issues, read_issue, search_docs]
for each in TOOLS:
    # Set on the tools and not on a `ToolNode`, so that errors read the same whatever calls them.
    each.handle_tool_error = True
    each.handle_validation_error = lambda error: str(BadCallError(str(error)))
