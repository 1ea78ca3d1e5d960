"""Is a link safe? `Send` asks three sources at once, and the verdict survives one of them being down."""

import operator
import time
from collections.abc import Collection
from typing import Annotated, Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import HumanMessage, SystemMessage
from langgraph.graph import END, START, StateGraph
from langgraph.types import Overwrite, Send
from typing_extensions import TypedDict

QUORUM = 2
PROMPT = "In two sentences, tell a user the verdict on a link and the reasons for it. Name any source that was down."
# Three made-up services: the seconds that each takes, and what it holds against a domain.
SOURCES: dict[str, tuple[float, dict[str, str]]] = {
    "blocklist": (0.03, {"prize.example": "listed for phishing", "bank-login.example": "listed for phishing"}),
    "registry": (0.02, {"prize.example": "registered 2 days ago", "startup.example": "registered 9 days ago"}),
    "complaints": (0.01, {"prize.example": "41 complaints", "bank-login.example": "7 complaints"}),
}
TIMEOUTS = {("registry", "bank-login.example")}


class Question(TypedDict):
    domain: str


class Query(Question):
    source: str


class Report(TypedDict):
    source: str
    risky: bool | None
    """None if the source did not answer."""
    detail: str


class State(Question):
    reports: Annotated[list[Report], operator.add]
    """Parallel tasks write this in one step, which is an error without a reducer."""
    checked: str
    """The domain that the verdict is about."""
    verdict: str | None
    explanation: str | None


def look_up(source: str, domain: str, down: Collection[str]) -> str | None:
    seconds, warnings = SOURCES[source]
    time.sleep(seconds)
    if source in down or (source, domain) in TIMEOUTS:
        raise TimeoutError("did not answer")
    return warnings.get(domain)


def begin(state: State) -> dict[str, Any]:
    """Clears the thread's last question. Writing [] would only append nothing."""
    return {"reports": Overwrite([]), "checked": state["domain"], "verdict": None, "explanation": None}


def to_each_source(state: State) -> list[Send]:
    return [Send("query", Query(domain=state["domain"], source=source)) for source in SOURCES]


def merge(state: State) -> dict[str, Any]:
    votes = [report["risky"] for report in state["reports"] if report["risky"] is not None]
    if len(votes) < QUORUM:
        return {"verdict": "unknown"}
    return {"verdict": "unsafe" if sum(votes) >= QUORUM else "doubtful" if any(votes) else "safe"}


def build(model: BaseChatModel, down: Collection[str] = ()) -> StateGraph[State, None, Question]:
    def query(state: Query) -> dict[str, Any]:
        """An error that escaped one task would fail the whole step, so an outage becomes a report."""
        source = state["source"]
        try:
            warning = look_up(source, state["domain"], down)
        except TimeoutError as error:
            return {"reports": [Report(source=source, risky=None, detail=str(error))]}
        return {"reports": [Report(source=source, risky=bool(warning), detail=warning or "nothing against it")]}

    def explain(state: State) -> dict[str, Any]:
        reasons = [f"{report['source']}: {report['detail']}" for report in state["reports"]]
        facts = "\n".join([f"The verdict on {state['domain']} is: {state['verdict']}", *reasons])
        return {"explanation": model.invoke([SystemMessage(PROMPT), HumanMessage(facts)]).text}

    builder = StateGraph(State, input_schema=Question)
    builder.add_node(begin)
    builder.add_sequence([query, merge, explain])
    builder.add_edge(START, "begin")
    builder.add_conditional_edges("begin", to_each_source, ["query"])
    builder.add_edge("explain", END)
    return builder
