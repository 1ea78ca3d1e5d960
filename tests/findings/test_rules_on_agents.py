"""The rules about models, tools and what a conversation is given, each beside the nearest legitimate pattern."""

import operator
import time
from functools import reduce
from itertools import count
from typing import Annotated

import pytest
from langchain.agents import create_agent
from langchain.agents import middleware as mw
from langchain.tools import ToolRuntime
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage, SystemMessage, ToolMessage
from langchain_core.output_parsers import JsonOutputParser, StrOutputParser
from langchain_core.tools import tool
from langgraph.channels import DeltaChannel
from langgraph.graph import END, MessagesState, add_messages
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Command
from typing_extensions import TypedDict

from backedge.model.progress import WAIT_SECONDS
from support.findings import (
    Model,
    calling,
    codes,
    foreign,
    found,
    gives,
    line,
    only,
    over_turns,
    question,
    scripted,
)

ESSAY = "Refunds are allowed for thirty days from the purchase unless"


class Appended(TypedDict):
    messages: Annotated[list, operator.add]


class Deltas(TypedDict):
    messages: Annotated[list, DeltaChannel(lambda old, writes: reduce(add_messages, writes, old))]


class Answer(TypedDict, total=False):
    answer: str


def tool_of(result):
    @tool
    def status(order: int = 0, full: bool = False):
        """Look an order up."""
        return result()

    return status


STATUS = tool_of(lambda: "pending")


def insisting(laps, *names):
    return scripted(*(calling(*(names or ["status"]), order=7) for _ in range(laps)), "I give up.")


def asks(model):
    return lambda state: {"messages": [model.invoke(state["messages"])]}


def by_hand(model, state=MessagesState):
    builder = line(state, model=asks(model)).add_node("tools", ToolNode([STATUS])).add_edge("tools", "model")
    return builder.add_conditional_edges("model", tools_condition)


class TestRepeatedToolCall:
    def test_is_known_at_the_third_result(self):
        finding = only("repeated-tool-call", create_agent(insisting(5), [STATUS]), question())
        assert (finding.node, finding.step) == ("tools", 6)
        assert finding.evidence == ('status({"order": 7}) → "pending"',)

    @pytest.mark.parametrize("state", [MessagesState, Appended, Deltas])
    def test_in_any_channel_and_any_database(self, state, tmp_path):
        given = {"messages": [HumanMessage("Go.")]}
        only("repeated-tool-call", by_hand(insisting(4, "status", "status"), state), given)
        assert codes(foreign(by_hand(insisting(4), state), tmp_path / "db", given)) == ["repeated-tool-call"]

    def test_in_a_subagent_whose_history_is_summarised(self):
        summary = mw.SummarizationMiddleware(
            Model(reply=lambda _: "Brief."), trigger=("messages", 4), keep=("messages", 2)
        )
        agent = create_agent(insisting(4), [STATUS], middleware=[summary])
        outer = line(Answer, worker=lambda _: {"answer": agent.invoke(question())["messages"][-1].text})
        assert only("repeated-tool-call", outer).namespace == ("worker",)

    def test_with_a_slow_model_and_arguments_in_any_order(self):
        replies = iter([calling("status", order=7, full=True), calling("status", full=True, order=7)])

        def slowly(messages):
            time.sleep(WAIT_SECONDS)
            return next(replies, None) or (calling("status", order=7, full=True) if len(messages) < 6 else "No.")

        only("repeated-tool-call", create_agent(Model(reply=slowly), [STATUS]), question())

    def test_the_advice_at_the_limit_is_not_to_raise_it(self):
        pages = count()
        agent = create_agent(Model(reply=lambda _: calling("status", order=next(pages))), [STATUS])
        finding = only("no-progress", agent, question(), "failed", config={"recursion_limit": 9})
        assert "recursion limit" not in finding.fix
        assert "cap the calls" in finding.fix

    def test_not_two_turns_or_a_result_that_changes(self):
        assert found(create_agent(insisting(2), [STATUS]), question()) == []
        frames = ([{"type": "image", "url": f"frame-{n}.png"}] for n in count())
        assert found(create_agent(insisting(4), [tool_of(lambda: next(frames))]), question()) == []

    def test_not_a_tool_that_waits(self, tmp_path):
        waits = tool_of(lambda: time.sleep(WAIT_SECONDS) or "pending")
        assert found(create_agent(insisting(3), [waits]), question()) == []
        assert foreign(create_agent(insisting(3), [waits]), tmp_path / "db", question()) == []

    def test_not_a_person_who_asks_or_approves_again(self):
        model = Model(reply=lambda messages: "Pending." if messages[-1].type == "tool" else calling("status"))
        assert over_turns(create_agent(model, [STATUS]), question(), question(), question()) == []
        agent = create_agent(insisting(3), [STATUS], middleware=[mw.HumanInTheLoopMiddleware({"status": True})])
        assert found(agent, question(), resume=[{"decisions": [{"type": "approve"}]}] * 3) == []


def cut(text=ESSAY, tokens=None, **metadata):
    usage = tokens and {"input_tokens": 1, "output_tokens": tokens, "total_tokens": tokens + 1}
    return AIMessage(text, response_metadata=metadata or {"finish_reason": "length"}, usage_metadata=usage)


class TestCutReply:
    @pytest.mark.parametrize(
        ("metadata", "how"),
        [
            ({"finish_reason": "length"}, "token limit"),
            ({"stop_reason": "max_tokens"}, "token limit"),
            ({"finish_reason": "MAX_TOKENS"}, "token limit"),
            ({"done_reason": "length"}, "token limit"),
            ({"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}, "token limit"),
            ({"finish_reason": "content_filter"}, "filter"),
            ({"stopReason": "guardrail_intervened"}, "filter"),
            ({"finish_reason": "SAFETY"}, "filter"),
            ({"finish_reason": "MALFORMED_FUNCTION_CALL"}, "malformed call"),
        ],
    )
    def test_in_each_provider_s_words(self, metadata, how, tmp_path):
        (finding,) = foreign(by_hand(scripted(cut(**metadata))), tmp_path / "db", question())
        assert (finding.code, finding.node) == ("cut-reply", "model")
        assert f"{how}. No tool ran" in finding.message

    def test_says_that_a_tool_ran(self):
        model = scripted(calling("status", order=7, metadata={"stop_reason": "max_tokens"}), "Pending.")
        finding = only("cut-reply", create_agent(model, [STATUS]), question())
        assert finding.node == "model"
        assert "The tool status ran from it" in finding.message

    def test_once_for_a_subgraph_and_its_parent(self):
        agent = create_agent(scripted(cut("", tokens=4_000)))
        assert only("cut-reply", line(MessagesState, agent=agent), question()).namespace == ("agent",)

    def test_when_only_its_text_is_kept_or_it_fails_to_parse(self):
        text, data = scripted(cut()) | StrOutputParser(), scripted(cut()) | JsonOutputParser()
        only("cut-reply", line(Answer, write=lambda _: {"answer": str(text.invoke("Go."))}))
        only("cut-reply", line(Answer, write=lambda _: {"answer": data.invoke("Go.")}), status="failed")

    def test_not_a_retry_in_the_same_task(self):
        model = scripted(cut(), "Whole.")
        node = lambda state: {"messages": [model.invoke("Go."), model.invoke("Go on.")]}  # noqa: E731
        assert found(line(MessagesState, write=node), question()) == []

    @pytest.mark.parametrize("reply", [cut("yes"), cut("billing, since it", tokens=5), cut(finish_reason="stop")])
    def test_not_a_classifier_or_a_whole_reply(self, reply):
        assert found(by_hand(scripted(reply)), question()) == []

    def test_not_a_reply_that_the_input_brings(self):
        assert found(by_hand(scripted("Fine.")), {"messages": [HumanMessage("Go."), cut(), HumanMessage("And?")]}) == []


def broken():
    return AIMessage("", invalid_tool_calls=[{"name": "status", "args": "{order:", "id": "c1", "error": "not JSON"}])


class TestInvalidToolCall:
    def test_that_ends_the_run(self):
        finding = only("invalid-tool-call", create_agent(scripted(broken()), [STATUS]), question())
        assert (finding.node, finding.evidence[0]) == ("model", "error: not JSON")

    def test_beside_a_call_that_ran(self):
        mixed = broken().model_copy(update={"tool_calls": calling("status").tool_calls})
        assert only("invalid-tool-call", by_hand(scripted(mixed, "Both are done.")), question()).node == "model"

    @pytest.mark.parametrize(
        "mend",
        [
            lambda last: ToolMessage("Not JSON.", tool_call_id="c1", status="error"),
            lambda last: RemoveMessage(id=last.id),
            lambda last: AIMessage("Sorry.", id=last.id),
            lambda last: calling("status"),
        ],
    )
    def test_not_one_that_is_mended(self, mend):
        builder = line(
            MessagesState, model=asks(scripted(broken())), mend=lambda s: {"messages": mend(s["messages"][-1])}
        )
        assert found(builder, question()) == []


class TestRepeatedMessages:
    def chat(self):
        return line(MessagesState, chat=asks(Model(reply=lambda messages: f"Reply {len(messages)}.")))

    def test_a_system_prompt_with_each_input(self, tmp_path):
        turns = [{"messages": [("system", "Be brief."), ("user", word)]} for word in ("one", "two", "three")]
        (finding,) = foreign(self.chat(), tmp_path / "db", *turns)
        assert (finding.code, finding.evidence) == ("repeated-messages", ("again: system: Be brief.",))

    def test_a_client_that_sends_the_whole_conversation(self):
        again = {"messages": [("user", "one"), ("ai", "Reply 1."), ("user", "two")]}
        (finding,) = over_turns(self.chat(), question("one"), again)
        assert finding.message.startswith("The input appended 2 messages")

    def test_a_node_that_rebuilds_the_messages(self):
        def chat(state):
            return {"messages": [*((each.type, each.text) for each in state["messages"]), ("ai", "Hello.")]}

        assert only("repeated-messages", line(MessagesState, chat=chat), question()).node == "chat"

    def test_not_the_same_words_twice(self):
        assert (
            over_turns(line(MessagesState, chat=lambda _: {"messages": ("ai", "Sure?")}), *[question("yes")] * 3) == []
        )

    def test_not_a_prompt_with_an_id_or_a_reminder(self):
        prompt = SystemMessage("Be brief.", id="prompt")
        assert over_turns(self.chat(), *({"messages": [prompt, ("user", word)]} for word in "ab")) == []
        builder = self.chat().add_node("remind", lambda _: {"messages": [SystemMessage("Cite your sources.")]})
        assert over_turns(builder.add_edge("chat", "remind"), question("a"), question("b")) == []


class TestMissingReducer:
    class Plain(TypedDict):
        messages: list

    history = (HumanMessage("hi"), AIMessage("hello"), HumanMessage("how are you?"))

    @pytest.mark.parametrize("name", ["nuclear_expert", "reset_password", "summary_desk"])
    def test_whatever_the_node_is_called(self, name):
        only("missing-reducer", line(self.Plain, **{name: asks(scripted("Fine."))}), {"messages": [*self.history]})

    def test_not_a_summary_that_the_model_was_asked_for(self):
        def shorten(state):
            return {"messages": [scripted("Greetings.").invoke([*state["messages"], "Summarise the above."])]}

        assert found(line(self.Plain, shorten=shorten), {"messages": [*self.history]}) == []

    def test_not_a_list_that_is_kept_by_hand(self):
        builder = line(
            self.Plain,
            extend=lambda state: {"messages": [*state["messages"], *self.history[1:]]},
            shorten=gives(messages=[AIMessage("Greetings.")]),
        )
        assert found(builder, {"messages": [self.history[0]]}) == []


def test_a_message_that_is_changed_and_returned_to_a_delta_channel_is_no_mutation():
    def redact(state):
        state["messages"][-1].content = "[redacted]"
        return {"messages": state["messages"][-1:]}

    assert found(line(Deltas, redact=redact), {"messages": [HumanMessage("a@example.com", id="h")]}) == []


class TestGotoEnd:
    def agent(self, **options):
        @tool(**options)
        def hang_up(runtime: ToolRuntime):
            """End the conversation."""
            return Command(goto=END, update={"messages": [ToolMessage("Bye.", tool_call_id=runtime.tool_call_id)]})

        return create_agent(scripted(calling("hang_up"), "I was called again."), [hang_up])

    def test_that_a_router_overrides(self):
        assert only("double-route", self.agent(), question()).evidence == ("by goto: END", "by router: model")

    def test_not_where_the_router_agrees(self):
        assert found(self.agent(return_direct=True), question()) == []
