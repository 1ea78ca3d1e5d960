"""Backedge's list of providers' words, held against their SDKs and LangChain's clients."""

import json
import subprocess
from typing import get_args

import botocore.session
import httpx
import pytest
from langchain_core.messages import AIMessage
from langchain_openai import ChatOpenAI
from langgraph.graph import END, MessagesState
from openai.types.chat.chat_completion import Choice
from openai.types.responses.response import IncompleteDetails

import backedge
from backedge.history.calls import calls_to
from backedge.history.prices import cost_of
from backedge.model import Call
from backedge.model.notes import ModelSettings, TokenCounts
from backedge.model.providers import how_cut, is_overflow, requires_call, token_fields
from support.findings import codes, found, line, question, scripted
from support.projects import project_python  # noqa: F401

IN_A_PROJECT = """
import json, typing
from anthropic.types import StopReason, Usage
from anthropic.types.beta import BetaStopReason
from google.genai.types import FinishReason
from langchain_anthropic import ChatAnthropic, chat_models as anthropic
from langchain_google_genai import ChatGoogleGenerativeAI, chat_models as google

def look_up(topic: str):
    "Look a topic up."

lasting = {"ephemeral_5m_input_tokens": 30, "ephemeral_1h_input_tokens": 70}
usage = Usage(input_tokens=1, output_tokens=2, cache_creation_input_tokens=100, cache_creation=lasting)
models = ChatAnthropic(model="claude-sonnet-4-5", api_key="x"), ChatGoogleGenerativeAI(model="gemini", api_key="x")
print(json.dumps({
    "stops": [*typing.get_args(StopReason), *typing.get_args(BetaStopReason), *(each.value for each in FinishReason)],
    "usage": anthropic._create_usage_metadata(usage),
    "overflows": [
        each.__bases__[-1].__name__
        for each in (anthropic.AnthropicContextOverflowError, google.GoogleContextOverflowError)
    ],
    "requests": [
        [each.bind_tools([look_up], tool_choice=choice).kwargs for choice in (None, "auto", "any", "look_up")]
        for each in models
    ],
}, default=lambda value: value.model_dump()))
"""


def whole(stop_reasons):
    return {each for each in stop_reasons if not how_cut(each)}


def test_each_stop_reason_of_openai_and_bedrock_is_a_cut_or_known_to_be_none():
    assert whole(get_args(Choice.model_fields["finish_reason"].annotation)) == {"stop", "tool_calls", "function_call"}
    assert whole(get_args(get_args(IncompleteDetails.model_fields["reason"].annotation)[0])) == {"steered"}
    bedrock = botocore.session.get_session().get_service_model("bedrock-runtime")
    assert whole(bedrock.shape_for("StopReason").enum) == {"end_turn", "tool_use", "stop_sequence"}
    choices = bedrock.shape_for("ToolChoice").members
    assert {each for each in choices if not requires_call({"toolConfig": {"toolChoice": {each: {}}}})} == {"auto"}


@pytest.mark.installs
def test_the_words_of_anthropic_and_google(project_python):  # noqa: F811
    said = json.loads(subprocess.run([project_python, "-c", IN_A_PROJECT], stdout=subprocess.PIPE, check=True).stdout)
    assert whole(said["stops"]) == {"end_turn", "stop_sequence", "tool_use", "STOP", "FINISH_REASON_UNSPECIFIED"}
    assert TokenCounts(**token_fields(said["usage"], {})) == TokenCounts(101, 2, 0, 100, 70)
    assert all(is_overflow(type(name, (Exception,), {})()) for name in said["overflows"])
    assert [[*map(requires_call, each)] for each in said["requests"]] == [[False, False, True, True]] * 2


@pytest.mark.parametrize(("tier", "dollars"), [("default", 0.02375), ("flex", 0.011875), ("priority", 0.0475)])
def test_a_service_tier_has_its_own_price_and_keeps_its_cached_tokens(tier, dollars):
    usage = {"prompt_tokens": 100_000, "completion_tokens": 0, "prompt_tokens_details": {"cached_tokens": 90_000}}
    choice = {"index": 0, "message": {"role": "assistant", "content": "Yes."}}
    body = {"model": "gpt-5", "choices": [choice], "usage": usage, "service_tier": tier}
    client = httpx.Client(transport=httpx.MockTransport(lambda _: httpx.Response(200, json=body)))
    model = ChatOpenAI(model="gpt-5", api_key="none", http_client=client, use_responses_api=False)
    run = backedge.trace(line(MessagesState, ask=lambda state: {"messages": [model.invoke("Hi")]}), question())
    (call,) = [each for each in calls_to(run.steps[-1]) if each.kind == "model"]
    assert cost_of(call, {}).dollars == pytest.approx(dollars)


@pytest.mark.parametrize(
    ("provider", "model", "details", "dollars"),
    [
        ("anthropic", "claude-sonnet-4-5", {"cache_creation": 100_000}, 0.375),
        ("anthropic", "claude-sonnet-4-5", {"cache_creation": 0, "ephemeral_5m_input_tokens": 100_000}, 0.375),
        ("anthropic", "claude-sonnet-4-5", {"cache_creation": 0, "ephemeral_1h_input_tokens": 100_000}, 0.6),
        ("google_genai", "models/gemini-2.5-flash", {}, 0.03),
    ],
)
def test_list_prices(provider, model, details, dollars):
    tokens = TokenCounts(**token_fields({"input_tokens": 100_000, "input_token_details": details}, {}))
    call = Call("", "", "model", model, 0, 0, inferred=True, settings=ModelSettings(provider), tokens=tokens)
    assert cost_of(call, {}).dollars == pytest.approx(dollars)


@pytest.mark.parametrize(("laps", "expected"), [(1, ["cut-reply"]), (2, [])])
def test_a_pause_is_a_cut_only_if_nothing_continues_it(laps, expected):
    model = scripted(AIMessage("I will search", response_metadata={"stop_reason": "pause_turn"}), "Found it.")
    builder = line(MessagesState, ask=lambda state: {"messages": [model.invoke(state["messages"])]})
    builder.add_conditional_edges("ask", lambda state: END if len(state["messages"]) > laps else "ask")
    assert codes(found(builder, question())) == expected
