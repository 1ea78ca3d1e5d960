"""The investigator by `create_agent`. The loop is given, and the budget becomes middleware."""

from collections.abc import Awaitable, Callable
from time import perf_counter
from typing import Any

from langchain.agents import AgentState, create_agent
from langchain.agents.middleware import AgentMiddleware, ExtendedModelResponse, ModelResponse, hook_config
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import ToolMessage
from langgraph.pregel import Pregel
from langgraph.types import Command, Overwrite

from backedge.examples.investigator_budget import NOTHING_SPENT, PROMPT, Accounts, Budget
from backedge.examples.investigator_tools import TOOLS


class State(AgentState[Any], Accounts):
    pass


class Limits(AgentMiddleware[State]):
    state_schema = State

    def __init__(self, budget: Budget) -> None:
        self.budget = budget

    def before_agent(self, state: State, runtime: object) -> dict[str, Any]:
        return {name: Overwrite(zero) for name, zero in NOTHING_SPENT.items()} | {"stopped_by": None}

    @hook_config(can_jump_to=["end"])
    def before_model(self, state: State, runtime: object) -> dict[str, Any] | None:
        return {"jump_to": "end"} if self.budget.exhausted(state) else None

    def after_agent(self, state: State, runtime: object) -> dict[str, Any]:
        return self.budget.final_update(state)

    # A wrapper needs both forms: `invoke` calls the one, and `ainvoke` the other.

    def wrap_model_call(self, request: Any, handler: Callable[[Any], Any]) -> ExtendedModelResponse:
        return self._billed_reply(perf_counter(), handler(request))

    async def awrap_model_call(self, request: Any, handler: Callable[[Any], Awaitable[Any]]) -> ExtendedModelResponse:
        return self._billed_reply(perf_counter(), await handler(request))

    def wrap_tool_call(self, request: Any, handler: Callable[[Any], Any]) -> Command[Any]:
        return self._billed_result(perf_counter(), handler(request))

    async def awrap_tool_call(self, request: Any, handler: Callable[[Any], Awaitable[Any]]) -> Command[Any]:
        return self._billed_result(perf_counter(), await handler(request))

    def _billed_reply(self, started: float, response: ModelResponse) -> ExtendedModelResponse:
        return ExtendedModelResponse(response, Command(update=self.budget.model_bill(response.result[0], started)))

    def _billed_result(self, started: float, result: ToolMessage) -> Command[Any]:
        return Command(update={"messages": [result], **self.budget.tool_bill([result], started)})


def build(model: BaseChatModel, budget: Budget) -> Pregel[Any, Any, Any, Any]:
    return create_agent(model, TOOLS, system_prompt=PROMPT, middleware=[Limits(budget)])
