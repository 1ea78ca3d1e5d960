"""Routes a ticket to a desk. Malformed JSON goes back to the model a few times, and then a person takes over."""

from typing import Any, Literal

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage, SystemMessage, trim_messages
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.types import Command, interrupt
from pydantic import BaseModel, ValidationError

KEEP_MESSAGES = 20
CLASSIFY = """Classify the customer's latest ticket. Reply with JSON alone:
{"category": "billing" | "technical" | "other", "urgent": true | false, "summary": "one line"}"""
DESKS = {
    "billing": "You are the billing desk. A wrong charge is refunded within 5 days. Invoices are under Account.",
    "technical": "You are the technical desk. Suggest updating the app, and ask for the log under Help.",
}


class Label(BaseModel):
    category: Literal["billing", "technical", "other"]
    urgent: bool
    summary: str


class State(MessagesState):
    ticket: str
    repairs: int
    label: dict[str, Any] | None
    handled_by: str | None


def receive(state: State) -> dict[str, Any]:
    return {"ticket": state["messages"][-1].text, "repairs": 0, "label": None, "handled_by": None}


def escalate(state: State) -> dict[str, Any]:
    label = state["label"]
    why = "The model gave no valid label." if not label else "It is urgent." if label["urgent"] else "No desk fits."
    reply = interrupt({"question": "What should we reply?", "ticket": state["ticket"], "why": why})
    return {"messages": [AIMessage(str(reply))], "handled_by": "a person"}


def trim(state: State) -> dict[str, Any]:
    """Returning a shorter list would remove nothing: `add_messages` merges by id."""
    kept = trim_messages(state["messages"], max_tokens=KEEP_MESSAGES, token_counter=len, start_on="human")
    return {"messages": [RemoveMessage(str(message.id)) for message in state["messages"] if message not in kept]}


def build(model: BaseChatModel, max_repairs: int) -> StateGraph[State, None, MessagesState]:
    def classify(state: State) -> dict[str, Any]:
        return {"messages": [model.invoke([SystemMessage(CLASSIFY), *state["messages"]])]}

    def validate(state: State) -> Command[Literal["classify", "billing", "technical", "escalate"]]:
        """`Command` updates and routes at once, so this node has no edges of its own."""
        text = state["messages"][-1].text.strip().strip("`").removeprefix("json")
        try:
            label = Label.model_validate_json(text)
        except ValidationError as error:
            if state["repairs"] >= max_repairs:
                return Command(goto="escalate")
            problems = "; ".join(" ".join([*map(str, each["loc"]), each["msg"]]) for each in error.errors())
            complaint = HumanMessage(f"{problems}. Reply again, with the JSON alone.", name="validator")
            return Command(goto="classify", update={"messages": [complaint], "repairs": state["repairs"] + 1})
        if label.urgent or label.category == "other":
            return Command(goto="escalate", update={"label": label.model_dump()})
        return Command(goto=label.category, update={"label": label.model_dump()})

    def answer(desk: str, state: State) -> dict[str, Any]:
        request = HumanMessage(f"Reply to this ticket in two sentences of plain text: {state['ticket']}")
        reply = model.invoke([SystemMessage(DESKS[desk]), *state["messages"], request])
        return {"messages": [reply], "handled_by": desk}

    def billing(state: State) -> dict[str, Any]:
        return answer("billing", state)

    def technical(state: State) -> dict[str, Any]:
        return answer("technical", state)

    builder = StateGraph(State, input_schema=MessagesState)
    builder.add_sequence([receive, classify, validate])
    builder.add_edge(START, "receive")
    for handler in (billing, technical, escalate):
        builder.add_node(handler)
        builder.add_edge(handler.__name__, "trim")
    builder.add_node(trim)
    builder.add_edge("trim", END)
    return builder
