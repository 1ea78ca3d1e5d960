"""What a user's check is given. These fields are public, and docs/formats.md lists them."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple


class ToolUse(NamedTuple):
    """One call of a tool."""

    name: str
    arguments: Any
    result: str
    error: str | None
    """What it raised, or its result if that reports an error."""


@dataclass(frozen=True)
class StoredRun:
    """The newest branch of a thread, as plain JSON values."""

    thread_id: str
    status: str
    error: str | None
    input: str
    answer: str
    inputs: list[Any] = field(repr=False)
    state: dict[str, Any] = field(repr=False)
    route: list[str] = field(repr=False)
    tool_calls: list[ToolUse] = field(repr=False)
    steps: int
    seconds: float | None
    tokens: int
    cost: float | None
    findings: list[str]
    tags: list[str]
    metadata: dict[str, Any]
    origin: str
