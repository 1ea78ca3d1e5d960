"""What makes the steps of an agent legible: who it is, and what it was asked."""

from dataclasses import dataclass

from backedge.base.text import one_line
from backedge.model import ABSENT, Step, Value
from backedge.model.messages import as_message, is_conversation
from backedge.model.wording import headline, node_name

TOOLS = "tools"
"""The node in which an agent's tools run, and with them its subagents."""
_UNNAMED_GRAPH = "LangGraph"
_TASK_CHARACTERS = 60


@dataclass(frozen=True)
class InstanceLabel:
    """Names one run of a subgraph."""

    node: str
    name: str | None = None
    """The graph's own."""
    task: str = ""

    def __str__(self) -> str:
        return " · ".join(filter(None, [one_line(self.name or node_name(self.node), 40), self.task]))

    def after(self, step: Step) -> "InstanceLabel":
        """Returns the label with what a step of that run adds. Without the code, a reply may carry the agent's name."""
        given = step.checkpoint.input
        task = self.task or ("" if given is ABSENT else _task(given))
        return InstanceLabel(self.node, self.name or agent_of(step) or (None if step.graph else _speaker(step)), task)


def agent_of(step: Step) -> str | None:
    """Returns the name of the graph that ran a step, if it was given one."""
    return step.graph.name if step.graph and step.graph.name != _UNNAMED_GRAPH else None


def _task(given: Value) -> str:
    """Returns the last thing that a person or a calling agent said, or else the input in short."""
    conversations = filter(is_conversation, given.values() if isinstance(given, dict) else [given])
    messages = (as_message(item) for conversation in conversations for item in reversed(conversation))
    asked = next((message.text for message in messages if message and message.role == "human"), None)
    return headline(given if asked is None else asked, _TASK_CHARACTERS)


def _speaker(step: Step) -> str | None:
    written = (write.value for change in step.changes for write in change.writes if write.node == "model")
    messages = (as_message(value[-1]) for value in written if is_conversation(value))
    return next((message.name for message in messages if message and message.role == "ai"), None)
