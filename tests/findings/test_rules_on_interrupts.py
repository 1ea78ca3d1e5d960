"""The rules about interrupts and subgraphs, each beside the nearest legitimate pattern."""

import asyncio
import operator
import threading
import time
from contextlib import suppress
from itertools import count
from typing import Annotated

import pytest
from langchain.agents import create_agent
from langchain.agents import middleware as mw
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import tool
from langgraph.errors import GraphBubbleUp
from langgraph.func import entrypoint
from langgraph.graph import END, MessagesState, StateGraph
from langgraph.graph.message import REMOVE_ALL_MESSAGES
from langgraph.prebuilt import ToolNode
from langgraph.types import Command, RetryPolicy, interrupt
from typing_extensions import TypedDict

import backedge
from support.findings import Model, calling, codes, foreign, found, gives, line, only, over_turns, question, scripted


class State(TypedDict, total=False):
    text: str
    answer: str
    log: Annotated[list, operator.add]


def asking(state):
    return {"answer": interrupt("Go on?")}


def tools_graph(*tools):
    plan = gives(messages=[calling(*(each.name for each in tools))])
    return line(MessagesState, plan=plan, tools=ToolNode(list(tools)))


class TestSwallowedInterrupt:
    def test_in_a_node(self):
        def approve(state):
            try:
                return asking(state)
            except Exception:
                return {"answer": "no"}

        finding = only("swallowed-interrupt", line(State, approve=approve))
        assert (finding.node, finding.evidence) == ("approve", ('never asked: "Go on?"',))

    def test_in_an_async_tool(self):
        @tool
        async def pay():
            """Pay."""
            with suppress(Exception):
                interrupt("Pay?")
            return "Not paid."

        assert only("swallowed-interrupt", tools_graph(pay), question()).node == "tools"

    def test_in_an_entrypoint(self):
        @entrypoint()
        def flow(given):
            with suppress(Exception):
                interrupt("Go on?")

        only("swallowed-interrupt", flow, {"n": 1})

    def test_around_a_subgraph(self, tmp_path):
        inner = line(State, ask=asking).compile()

        def caller(state):
            with suppress(Exception):
                return inner.invoke(state)

        assert only("swallowed-interrupt", line(State, caller=caller)).node == "caller"
        assert codes(foreign(line(State, caller=caller), tmp_path / "db")) == ["swallowed-interrupt"]

    def test_not_one_that_is_raised_again(self):
        def approve(state):
            try:
                return asking(state)
            except GraphBubbleUp:
                raise
            except Exception:
                return {"answer": "no"}

        assert found(line(State, inner=line(State, approve=approve).compile()), resume=["yes"]) == []


class TestMisroutedAnswer:
    def test_when_a_question_is_skipped_on_resume(self):
        tries = count()

        def form(state):
            name = interrupt("Name?") if next(tries) == 0 else "known"
            return {"answer": f"{name} {interrupt('Age?')}"}

        finding = only("misrouted-answer", line(State, form=form), resume=["Ada"])
        assert 'the answer to "Name?" went to "Age?"' in finding.message

    def test_when_tools_ask_in_another_order(self):
        tries = count()

        async def after(turns, text):
            for _ in range(turns):
                await asyncio.sleep(0)
            return interrupt(text)

        async def both(state):
            first_try = next(tries) == 0
            return {"log": await asyncio.gather(after(0 if first_try else 9, "Archive?"), after(5, "Erase?"))}

        run = backedge.trace(line(State, both=both), {}, resume=["archive it", "keep it"])
        assert (run.values["log"], codes(run.findings)) == (["keep it", "archive it"], ["misrouted-answer"])

    def test_not_the_same_call_with_a_new_timestamp(self):
        def form(state):
            return {"log": [interrupt({"field": field, "at": time.time()}) for field in ("name", "age")]}

        assert found(line(State, form=form), resume=["Ada", 36]) == []

    def test_not_a_question_that_is_asked_until_the_answer_is_valid(self):
        def form(state):
            answer = interrupt("Age?")
            while not isinstance(answer, int):
                answer = interrupt(f"{answer} is no number. Age?")

        assert found(line(State, form=form), resume=["old", "older", 36]) == []


class TestAbandonedInterrupt:
    def test_the_same_question_again(self, tmp_path):
        builder = line(State, hold=gives(log=["held"]), inner=line(State, confirm=asking).compile())
        turns = {"text": "Book a room."}, {"text": "Please do."}
        assert codes(over_turns(builder, *turns)) == ["abandoned-interrupt"]
        assert codes(foreign(builder, tmp_path / "db", *turns)) == ["abandoned-interrupt"]

    def agent(self):
        @tool
        def book(what: str):
            """Book something."""

        model = Model(reply=lambda messages: calling("book", what=messages[-1].text))
        return create_agent(model, [book], middleware=[mw.HumanInTheLoopMiddleware({"book": True})])

    def test_a_yes_that_is_taken_for_a_new_request(self):
        assert "abandoned-interrupt" in codes(over_turns(self.agent(), question("A room."), question("Yes!")))

    def test_not_a_change_of_subject(self):
        assert "abandoned-interrupt" not in codes(over_turns(self.agent(), question("A room."), question("A flight.")))
        builder = line(State, confirm=lambda state: asking(state) if state["text"] == "book" else {})
        assert over_turns(builder, {"text": "book"}, {"text": "weather"}, {"text": "book"}) == []

    def test_not_a_question_that_was_answered(self, tmp_path):
        assert foreign(line(State, confirm=asking), tmp_path / "db", {}, Command(resume="yes"), {}) == []


class TestASiblingTool:
    @pytest.mark.parametrize("mode", ["sync", "async"])
    def test_that_was_still_running(self, mode):
        began, asked = threading.Event(), threading.Event()

        @tool
        def confirm():
            """Ask a person."""
            began.wait()
            try:
                return interrupt("Go on?")
            finally:
                asked.set()

        @tool
        def send_mail():
            """Send the mail."""
            began.set()
            asked.wait()
            time.sleep(0.05)  # It is the slower of the two.
            return "Sent."

        finding = only("repeated-on-resume", tools_graph(confirm, send_mail), question(), resume=["yes"], mode=mode)
        assert "the tool send_mail beside another" in finding.message

    def test_not_when_each_is_a_task_of_its_own(self):
        confirm = tool("confirm", description="Ask.")(lambda: interrupt("Go on?"))
        send_mail = tool("send_mail", description="Send.")(lambda: "Sent.")
        agent = create_agent(scripted(calling("confirm", "send_mail"), "Done."), [confirm, send_mail])
        assert found(agent, question(), resume=["yes"]) == []


def worker(failures=1):
    tries = count()

    def work(state):
        if next(tries) < failures:
            raise KeyError("raw_content")
        return {"answer": "found"}

    return line(State, work=work).compile()


def catching(inner, handle):
    def boss(state):
        try:
            return inner.invoke({})
        except Exception as error:
            return handle(error)

    return line(State, boss=boss)


class TestSwallowedError:
    @pytest.mark.parametrize("result", [None, {"answer": ""}, Command(goto=END, update={"log": []})])
    def test_a_caller_that_goes_on_with_nothing(self, result, tmp_path):
        finding = only("swallowed-error", catching(worker(), lambda _: result))
        assert (finding.node, finding.evidence[0]) == ("boss", "error: KeyError('raw_content')")
        assert codes(foreign(catching(worker(), lambda _: result), tmp_path / "db")) == ["swallowed-error"]

    def test_a_subgraph_that_keeps_its_state_inside_another(self):
        middle = catching(worker().copy({"checkpointer": True}), lambda _: None).compile()
        assert only("swallowed-error", line(State, team=middle)).namespace == ("team",)

    def test_one_of_several_that_is_dropped(self):
        inner = worker()

        async def boss(state):
            results = await asyncio.gather(*(inner.ainvoke({}) for _ in range(3)), return_exceptions=True)
            return {"log": [each["answer"] for each in results if isinstance(each, dict)]}

        only("swallowed-error", line(State, boss=boss))

    def test_a_subgraph_that_ran_out_of_steps(self):
        endless = line(State, again=gives(log=["again"])).add_edge("again", "again").compile()
        findings = found(catching(endless.with_config(recursion_limit=4), lambda _: None))
        assert codes(findings) == ["no-progress", "swallowed-error"]

    def test_not_a_retry_or_a_fallback(self):
        inner = worker()
        assert found(catching(inner, lambda _: inner.invoke({}))) == []
        assert found(catching(worker(), lambda _: {"answer": "from the cache"})) == []
        assert found(line(State, boss=worker().with_fallbacks([RunnableLambda(gives(answer="cached"))]))) == []
        policy = RetryPolicy(initial_interval=0, jitter=False, retry_on=KeyError)
        assert found(StateGraph(State).add_node("boss", worker(), retry_policy=policy).set_entry_point("boss")) == []

    def test_not_an_error_that_is_handled(self):
        assert found(catching(worker(), lambda error: {"text": repr(error)})) == []
        builder = catching(worker(), lambda _: {"answer": ""}).add_node("plan_b", gives(answer="cached"))
        assert found(builder.add_conditional_edges("boss", lambda state: END if state["answer"] else "plan_b")) == []
        builder = StateGraph(State).add_node("boss", worker(), error_handler=lambda state: {"answer": ""})
        assert found(builder.set_entry_point("boss")) == []

    def test_not_an_error_that_the_model_is_told(self):
        inner = worker(failures=9)
        research = tool("research", description="Research.")(lambda: inner.invoke({}))
        retry = mw.ToolRetryMiddleware(max_retries=1, initial_delay=0, jitter=False)
        assert (
            found(create_agent(scripted(calling("research"), "No luck."), [research], middleware=[retry]), question())
            == []
        )


class TestLostRemoval:
    def chat(self):
        return {"messages": [HumanMessage("old"), AIMessage("older reply"), HumanMessage("new")]}

    def forgetting(self):
        def forget(state):
            return {"messages": [*(RemoveMessage(id=each.id) for each in state["messages"][:-1]), AIMessage("Hello.")]}

        return line(MessagesState, forget=forget).compile()

    def test_of_some_messages(self, tmp_path):
        builder = line(MessagesState, tidy=self.forgetting())
        finding = only("lost-removal", builder, self.chat())
        assert finding.evidence == ("still there: human: old", "still there: ai: older reply")
        assert codes(foreign(builder, tmp_path / "db", self.chat())) == ["lost-removal"]

    def test_of_all_for_a_summary(self):
        inner = line(
            MessagesState, shorten=gives(messages=[RemoveMessage(id=REMOVE_ALL_MESSAGES), AIMessage("Brief.")])
        )
        only("lost-removal", line(MessagesState, tidy=inner.compile()), self.chat())

    def test_not_a_private_trim(self):
        inner = self.forgetting()
        assert (
            found(line(MessagesState, ask=lambda s: {"messages": inner.invoke(s)["messages"][-1:]}), self.chat()) == []
        )

    def test_not_removals_that_the_caller_passes_on(self):
        inner = self.forgetting()

        def tidy(state):
            return {"messages": [RemoveMessage(id=REMOVE_ALL_MESSAGES), *inner.invoke(state)["messages"]]}

        assert found(line(MessagesState, tidy=tidy), self.chat()) == []
