"""Graphs that interrupt, in each of the known shapes, and a session that hosts one in this process."""

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage

from backedge.drivers.inprocess import InProcessDriver
from backedge.model.protocol import Program
from backedge.service.session import Session
from backedge.sources.address import open_database, prepare

QUESTION = {"messages": [{"role": "user", "content": "Refund my orders"}]}
INBOX = {
    "action_request": {"action": "send", "args": {"to": "a"}},
    "config": {"allow_accept": True, "allow_edit": True, "allow_respond": True, "allow_ignore": False},
    "description": "Send this mail?",
}


class ToolCallingModel(GenericFakeChatModel):
    disable_streaming: bool = True

    def bind_tools(self, tools, **options):
        return self


def refund(order: str, amount: float):
    """Pay an order back."""
    return f"refunded {amount}"


def refund_agent(mode, orders="AB", allowed=("approve", "edit", "reject", "respond")):
    calls = [{"name": "refund", "args": {"order": order, "amount": 250}, "id": order} for order in orders]
    model = ToolCallingModel(messages=iter([AIMessage("", tool_calls=calls), AIMessage("Done.")]))
    review = HumanInTheLoopMiddleware({"refund": {"allowed_decisions": list(allowed)}}, interrupt_mode=mode)
    return create_agent(model, [refund], middleware=[review])


def tool_results(values):
    """By order."""
    return {m.fields["tool_call_id"]: m.fields["content"] for m in values["messages"] if m.name == "ToolMessage"}


def session_on(graph):
    program = Program("test", prepare(None))
    return Session(open_database(program.db), InProcessDriver(program, graph), program)
