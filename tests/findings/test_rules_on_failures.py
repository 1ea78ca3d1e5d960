"""The findings that explain why a run failed, each beside a failure that it must leave alone."""

import gc
from contextlib import suppress
from dataclasses import dataclass

import pytest
from langchain.agents import create_agent
from langchain_core.exceptions import ContextOverflowError
from langchain_core.messages import SystemMessage, ToolMessage
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.runtime import Runtime
from langgraph.types import Send

from support.findings import Model, calling, codes, found, gives, line, only, question


class State(MessagesState, total=False):
    result: object


def refusing(error):
    def refuse(messages):
        raise error

    return Model(reply=refuse)


def asking(model, prompt=lambda messages: messages):
    return lambda state: {"messages": [model.invoke(prompt(state["messages"]))]}


class TestUnknownRoute:
    def routed(self, router, path_map):
        return (
            line(State, work=gives(result=1)).add_node("more", gives()).add_conditional_edges("work", router, path_map)
        )

    @pytest.mark.parametrize(
        ("value", "path_map", "spelled", "fix"),
        [
            (END, {"more": "more"}, "END", "Add END to the path map"),
            (END, {"end": END}, "END", "Did you mean 'end'?"),
            ("end", ["more", END], "'end'", "Did you mean END?"),
            ("More ", ["more"], "'More '", "Did you mean 'more'?"),
            (True, {"True": "more"}, "True", "Did you mean 'True'?"),
            (None, ["more"], "None", "in every case"),
            ([Send("more", {}), "more", "less"], ["more"], "'less'", "Add 'less'"),
        ],
    )
    def test_a_value_that_the_path_map_lacks(self, value, path_map, spelled, fix):
        builder = line(State, inner=self.routed(lambda _: value, path_map).compile())
        finding = only("unknown-route", builder, status="failed")
        assert finding.message == f"The router after work returned {spelled}, which its path map lacks."
        assert fix in finding.fix

    def test_not_a_router_that_raises(self):
        assert found(self.routed(lambda state: state["absent"], ["more"]), status="failed") == []


@dataclass
class Settings:
    tone: str | None = None


def directly(state, runtime: Runtime):
    return {"result": runtime.context.tone.upper()}


def by_a_name(state, runtime: Runtime):
    settings = runtime.context
    return {"result": settings["tone"]}


def on_another_none(state, runtime: Runtime):
    return {"result": state.get("result").tone or runtime.context}


class TestMissingContext:
    def graph(self, node):
        inner = StateGraph(State).add_node("answer", node).add_edge(START, "answer").compile()
        return StateGraph(State, context_schema=Settings).add_node("inner", inner).add_edge(START, "inner")

    @pytest.mark.parametrize("node", [directly, by_a_name])
    def test_is_at_the_line_that_read_it(self, node):
        finding = only("missing-context", self.graph(node), status="failed")
        assert (finding.namespace, finding.node, finding.location[0]) == (("inner",), "answer", __file__)
        assert "context_schema is Settings" in finding.message

    def test_not_another_none(self):
        assert found(self.graph(on_another_none), status="failed") == []
        assert found(self.graph(directly), status="failed", context={"tone": None}) == []


@pytest.mark.filterwarnings("ignore:coroutine .* was never awaited")
class TestUnawaitedCoroutine:
    @pytest.fixture(autouse=True)
    def _collected(self):
        yield
        gc.collect()  # Python warns of a coroutine as it is collected.

    @staticmethod
    async def fetch():
        return {"result": 1}

    def test_that_a_node_returns(self):
        finding = only("unawaited-coroutine", line(State, work=lambda _: self.fetch()), status="failed")
        assert finding.message.startswith("work returned the coroutine of fetch()")

    @pytest.mark.parametrize("use", [lambda value: value["result"], lambda value: value.content, len])
    def test_that_a_node_uses(self, use):
        only("unawaited-coroutine", line(State, work=lambda _: use(self.fetch())), status="failed")

    def test_not_another_bad_return(self):
        assert found(line(State, work=lambda _: "a coroutine"), status="failed") == []


class TestContextOverflow:
    class CodedError(Exception):
        def __init__(self, code):
            self.code = code

    @pytest.mark.parametrize("error", [ContextOverflowError("Too long."), CodedError("context_length_exceeded")])
    def test_says_what_fills_it(self, error):
        asks = calling("look_up", "count")
        results = [
            ToolMessage(text, tool_call_id=call["id"])
            for call, text in zip(asks.tool_calls, ["x" * 9_000, "4"], strict=True)
        ]
        given = {"messages": [("user", "y" * 900), asks, *results]}
        finding = only("context-overflow", create_agent(refusing(error)), given, "failed")
        assert "90% of it is the results of look_up" in finding.message
        assert finding.evidence[:2] == ("tool results: 9,001 characters", "  1 result of look_up: 9,000")

    def test_not_another_refusal_or_one_that_is_handled(self):
        def careful(state):
            with suppress(ContextOverflowError):
                refusing(ContextOverflowError()).invoke("Hi")

        assert found(create_agent(refusing(self.CodedError("rate_limit_exceeded"))), question(), "failed") == []
        assert found(line(State, careful=careful)) == []


class TestMisplacedSystemMessage:
    STRICT = refusing(ValueError("Received multiple non-consecutive system messages."))

    def test_names_the_step_that_wrote_it(self):
        builder = line(State, remind=gives(messages=[("system", "Be brief.")]), agent=create_agent(self.STRICT))
        finding = only("misplaced-system-message", builder, question(), "failed")
        assert finding.message.endswith("remind wrote it to the conversation in step 1.")

    def test_that_is_only_in_the_prompt(self):
        builder = line(State, answer=asking(self.STRICT, lambda messages: [*messages, SystemMessage("Be brief.")]))
        assert only("misplaced-system-message", builder, question(), "failed").message.endswith(
            "added it to the prompt."
        )

    def test_not_where_the_model_takes_it_or_fails_otherwise(self):
        given = {"messages": [("user", "Hi"), ("system", "Be brief.")]}
        assert found(create_agent(Model(reply=lambda _: "Yes.")), given) == []
        assert found(create_agent(refusing(TimeoutError("Too slow."))), given, "failed") == []


class TestOrphanInThePrompt:
    def failing(self, prompt):
        asks = calling("count")
        given = {"messages": [("user", "How many?"), asks, ToolMessage("4", tool_call_id=asks.tool_calls[0]["id"])]}
        return found(line(State, answer=asking(refusing(ValueError("400")), prompt)), given, "failed")

    @pytest.mark.parametrize("prompt", [lambda messages: messages[-1:], lambda messages: [*messages[:2], messages[0]]])
    def test_a_result_or_a_call_that_was_trimmed_away(self, prompt):
        findings = self.failing(prompt)
        assert codes(findings) == ["orphan-tool-call"]
        assert "though not in the state" in findings[0].message

    def test_not_a_trim_that_keeps_them_together(self):
        assert self.failing(lambda messages: messages[-2:]) == []
