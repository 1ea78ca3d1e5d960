"""The budgets, and that the graph, `create_agent` and the plain loop agree."""

import asyncio
import json
from dataclasses import replace

import pytest
from langgraph.checkpoint.memory import InMemorySaver

from backedge.examples import investigator, scripts
from backedge.examples.investigator_budget import Budget
from backedge.examples.investigator_loop import investigate
from backedge.examples.scripted import ScriptedModel, call
from backedge.examples.showcases import INVESTIGATOR

MODEL = ScriptedModel(script=scripts.investigator)
BUDGET = Budget(steps=6, errors=3, tokens=8000, seconds=120, input_price=2, output_price=10)
ANSWERED, CIRCULAR, FORBIDDEN, FAILING = (sample.title for sample in INVESTIGATOR.samples({}))


def summary(state):
    messages = [(m.type, m.text, getattr(m, "tool_calls", 0), getattr(m, "status", 0)) for m in state["messages"]]
    return messages, [state[key] for key in ("steps", "errors", "tokens", "dollars", "stopped_by")]


@pytest.mark.parametrize(
    ("question", "limits", "stopped_by", "steps"),
    [
        (ANSWERED, {}, None, 5),
        (ANSWERED, {"steps": 5}, None, 5),
        (FORBIDDEN, {}, None, 4),
        (CIRCULAR, {}, "steps", 6),
        (FAILING, {}, "errors", 1),
        (CIRCULAR, {"tokens": 1}, "tokens", 1),
        (CIRCULAR, {"seconds": 1}, "seconds", 2),
    ],
)
def test_the_three_forms_agree(question, limits, stopped_by, steps):
    agent = pytest.importorskip("backedge.examples.investigator_agent")
    budget, asked = replace(BUDGET, **limits), {"messages": [question]}
    state = investigator.build(MODEL, budget).compile().invoke(asked)
    assert (state["stopped_by"], state["steps"]) == (stopped_by, steps)
    calls = [each["id"] for message in state["messages"] for each in getattr(message, "tool_calls", ())]
    assert [message.tool_call_id for message in state["messages"] if message.type == "tool"] == calls
    assert summary(investigate(MODEL, budget, question)) == summary(state)
    assert summary(agent.build(MODEL, budget).invoke(asked)) == summary(state)
    assert summary(asyncio.run(agent.build(MODEL, budget).ainvoke(asked))) == summary(state)


def test_cost_is_that_of_the_reported_tokens():
    state = investigate(MODEL, BUDGET, ANSWERED)
    usages = [message.usage_metadata for message in state["messages"] if message.type == "ai"]
    assert state["tokens"] == sum(usage["total_tokens"] for usage in usages)
    assert state["dollars"] == pytest.approx(sum(u["input_tokens"] * 2 + u["output_tokens"] * 10 for u in usages) / 1e6)
    assert "Issue 101" in state["messages"][-1].text


def test_tool_errors_are_typed():
    model = ScriptedModel(script=lambda _: [call("read_issue", number=each) for each in (106, 1, "one")])
    state = investigator.build(model, BUDGET).compile().invoke({"messages": ["go"]})
    kinds = [json.loads(message.text)["error"] for message in state["messages"] if message.type == "tool"]
    assert kinds == ["forbidden", "not_found", "bad_call"]


def test_a_tool_that_does_not_exist_counts_as_an_error():
    model = ScriptedModel(script=lambda _: [call("guess")])
    state = investigator.build(model, BUDGET).compile().invoke({"messages": ["go"]})
    assert state["stopped_by"] == investigate(model, BUDGET, "go")["stopped_by"] == "errors"


def test_each_question_of_a_thread_has_the_whole_budget():
    graph, config = investigator.build(MODEL, BUDGET).compile(InMemorySaver()), {"configurable": {"thread_id": "t"}}
    graph.invoke({"messages": [CIRCULAR]}, config)
    state = graph.invoke({"messages": [ANSWERED]}, config)
    assert (state["steps"], state["stopped_by"]) == (5, None)
