"""What the investigator's three forms share: the prompt, the limits, the accounts and the final update."""

import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from time import perf_counter
from typing import Annotated, Any

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from typing_extensions import TypedDict

PROMPT = """You investigate problems in a file-sync service. Find the issue, read it, then check the docs for a remedy.
Do not repeat a call that failed. Answer in two or three sentences, and cite issue numbers."""
NOTHING_SPENT = {"steps": 0, "errors": 0, "tokens": 0, "dollars": 0.0, "seconds": 0.0}


class Accounts(TypedDict):
    """For the current question. A node writes what it spent, and the reducers keep the totals."""

    steps: Annotated[int, operator.add]
    errors: Annotated[int, operator.add]
    tokens: Annotated[int, operator.add]
    dollars: Annotated[float, operator.add]
    seconds: Annotated[float, operator.add]
    stopped_by: str | None


@dataclass(frozen=True)
class Budget:
    steps: int
    """Model calls."""
    errors: int
    tokens: int
    seconds: float
    input_price: float
    """Dollars for a million tokens."""
    output_price: float

    def exhausted(self, spent: Mapping[str, Any]) -> str | None:
        """The name of a limit that has been reached."""
        limits = {"steps": self.steps, "errors": self.errors, "tokens": self.tokens, "seconds": self.seconds}
        return next((name for name, limit in limits.items() if spent[name] >= limit), None)

    def model_bill(self, reply: BaseMessage, started: float) -> dict[str, Any]:
        usage = reply.usage_metadata if isinstance(reply, AIMessage) else None
        sent, received = (usage["input_tokens"], usage["output_tokens"]) if usage else (0, 0)
        dollars = (sent * self.input_price + received * self.output_price) / 1e6
        return {"steps": 1, "tokens": sent + received, "dollars": dollars, "seconds": _since(started)}

    def tool_bill(self, results: Sequence[ToolMessage], started: float) -> dict[str, Any]:
        return {"errors": sum(result.status == "error" for result in results), "seconds": _since(started)}

    def final_update(self, state: Mapping[str, Any]) -> dict[str, Any]:
        """The update that ends a run. It calls no model, since there may be nothing left to pay one with."""
        if isinstance(state["messages"][-1], AIMessage):
            return {"stopped_by": None}
        limit = self.exhausted(state)
        apology = AIMessage(f"I stopped before I had an answer: I reached my limit on {limit}.")
        return {"stopped_by": limit, "messages": [apology]}


def _since(started: float) -> float:
    """Only work is timed. A deadline on the clock would also run out while a person looks at a paused run."""
    return round(perf_counter() - started, 3)
