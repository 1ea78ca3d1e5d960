"""The rules about conversations, routes, cycles and interrupts, each beside the nearest legitimate pattern."""

import operator
import time
from typing import Annotated

import pytest
from langchain_core.language_models import FakeListChatModel
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage, SystemMessage, ToolMessage
from langchain_core.tools import tool
from langgraph.channels import UntrackedValue
from langgraph.func import entrypoint, task
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.types import Command, Send, interrupt
from typing_extensions import TypedDict

import backedge
from backedge.model.progress import WAIT_SECONDS
from support.findings import foreign, found, gives, line, only


class State(TypedDict, total=False):
    count: int
    log: Annotated[list, operator.add]


class Plain(TypedDict):
    messages: list


def asked():
    return {"messages": [HumanMessage("hi", id="h")]}


def call(id="c1"):
    return AIMessage("", id=f"ai-{id}", tool_calls=[{"name": "search", "args": {}, "id": id}])


def says(*messages):
    return gives(messages=list(messages))


def counts(state):
    return {"count": state.get("count", 0) + 1}


class TestMissingReducer:
    @pytest.mark.parametrize("question", [HumanMessage("hi"), ("user", "hi"), {"role": "user", "content": "hi"}])
    def test_a_reply_that_replaces_its_question(self, question):
        finding = only("missing-reducer", line(Plain, chat=says(AIMessage("hello"))), {"messages": [question]})
        assert finding.evidence == ("lost: human: hi", "now: ai: hello")

    def test_a_second_turn_that_replaces_the_first(self, tmp_path):
        builder = line(Plain, chat=lambda state: {"messages": [*state["messages"], AIMessage("hello")]})
        (finding,) = foreign(builder, tmp_path / "db", asked(), {"messages": [HumanMessage("again")]})
        assert (finding.code, finding.node) == ("missing-reducer", START)

    @pytest.mark.parametrize(
        "node",
        [
            lambda state: {"messages": [*state["messages"], AIMessage("fine")]},
            lambda state: {"messages": state["messages"][-1:]},
            says(),
            says(SystemMessage("They said hello.")),
            says(AIMessage("Summary: greetings.")),
            says(SystemMessage("A new task."), HumanMessage("Go.")),
        ],
    )
    def test_not_a_list_extended_trimmed_or_replaced_on_purpose(self, node):
        chat = [HumanMessage("hi"), AIMessage("hello"), HumanMessage("how are you?")]
        assert found(line(Plain, node=node), {"messages": chat}) == []

    def test_not_the_latest_turn_beside_the_whole_conversation(self):
        class Both(MessagesState):
            latest: list

        def turn(message):
            return gives(messages=[message], latest=[message])

        assert found(line(Both, ask=turn(HumanMessage("hi")), reply=turn(AIMessage("hello")))) == []


class TestOrphanToolCall:
    def test_a_reply_past_a_call(self):
        builder = line(MessagesState, plan=says(call()), reply=says(AIMessage("done")), more=says(AIMessage("more")))
        assert only("orphan-tool-call", builder, asked()).node == "reply"

    def test_a_trim_that_keeps_a_result_alone(self):
        turn = says(call(), ToolMessage("found", tool_call_id="c1"), AIMessage("done"))
        builder = line(MessagesState, turn=turn, trim=says(RemoveMessage(id="ai-c1")))
        assert "no earlier message makes" in only("orphan-tool-call", builder, asked()).message

    def test_a_model_that_refuses_it(self):
        def model(state):
            raise ValueError("400")

        builder = line(MessagesState, plan=says(call()), user=says(HumanMessage("no")), model=model)
        assert only("orphan-tool-call", builder, asked(), "failed").node == "user"

    def test_not_a_call_that_waits_for_approval_or_ends_the_run(self):
        def approve(state):
            return {"messages": [ToolMessage(interrupt("ok?"), tool_call_id="c1")]}

        builder = line(MessagesState, plan=says(call()), approve=approve, reply=says(AIMessage("done")))
        assert found(builder, asked(), "paused") == found(builder, asked(), resume=["yes"]) == []
        assert found(line(MessagesState, plan=says(call())), asked()) == []

    def test_not_one_that_is_mended_before_the_model_reads_it(self):
        nodes = {
            "user": says(HumanMessage("no")),
            "mend": says(RemoveMessage(id="ai-c1")),
            "model": says(AIMessage("ok")),
        }
        assert found(line(MessagesState, plan=says(call()), **nodes), asked()) == []

    def test_not_a_list_of_results(self):
        assert found(line(State, a=gives(log=[ToolMessage("x", tool_call_id="c1")]))) == []


def loop(node, again=lambda state: True, state=State):
    return line(state, work=node).add_conditional_edges("work", lambda state: "work" if again(state) else END)


class TestNoProgress:
    def test_is_listed_once(self):
        finding = only("no-progress", loop(gives(count=1)), status="failed", config={"recursion_limit": 20})
        assert (finding.node, finding.step) == ("work", 2)

    def test_a_recursion_error_shows_what_each_lap_changed(self):
        builder = line(State, a=counts, b=gives(log=["b"])).add_edge("b", "a")
        finding = only("no-progress", builder, status="failed", config={"recursion_limit": 8})
        assert "a → b → a" in finding.message
        assert finding.evidence[-1].startswith("steps 7 to 8: count = 4; log: ")
        assert len(finding.evidence) == 3

    def test_a_recursion_error_in_a_subgraph(self):
        builder = line(State, inner=loop(counts).compile())
        assert only("no-progress", builder, status="failed", config={"recursion_limit": 6}).namespace == ("inner",)

    def test_not_a_counter_or_a_short_limit(self):
        assert found(loop(counts, lambda state: state["count"] < 30)) == []
        assert found(line(State, a=counts, b=counts, c=counts), status="failed", config={"recursion_limit": 2}) == []

    def test_not_a_loop_that_waits_and_polls(self, tmp_path):
        def polling():
            statuses = iter([0, 0, 0, 1])
            return loop(
                lambda _: time.sleep(WAIT_SECONDS) or {"count": next(statuses)}, lambda state: not state["count"]
            )

        assert found(polling()) == foreign(polling(), tmp_path / "db") == []

    def test_not_a_change_in_a_dict_s_order(self):
        class Queue(TypedDict):
            queue: dict

        def rotate(state):
            first, *rest = state["queue"]
            return {"queue": dict.fromkeys([*rest, first])}

        builder = loop(rotate, lambda state: next(iter(state["queue"])) != "d", Queue)
        assert found(builder, {"queue": dict.fromkeys("abcd")}) == []

    def test_not_a_person_who_is_asked_again(self):
        builder = loop(lambda _: {"count": interrupt("A positive number?")}, lambda state: state["count"] <= 0)
        assert found(builder, resume=[0, 0, 0, 1]) == []

    def test_not_progress_that_is_not_stored(self):
        class Untracked(TypedDict):
            count: Annotated[int, UntrackedValue]

        assert found(loop(counts, lambda state: state["count"] < 5, Untracked)) == []
        builder = StateGraph(State).add_node("down", lambda n: Command(goto=Send("down", n - 1) if n else END))
        assert found(builder.add_conditional_edges(START, lambda _: Send("down", 4))) == []


class TestRoutes:
    @pytest.mark.parametrize("goto", ["reviw", Send("reviw", {})])
    def test_a_goto_to_no_node(self, goto):
        builder = line(State, a=lambda _: Command(goto=goto)).add_node("review", gives())
        (finding,) = backedge.trace(builder, {}).findings
        assert (finding.code, finding.node) == ("unknown-route", "a")
        assert "Did you mean 'review'" in finding.fix

    def test_end_as_a_word(self):
        assert (
            "constant END"
            in only("unknown-route", line(State, a=gives()).add_conditional_edges("a", lambda _: "END")).fix
        )

    @pytest.mark.parametrize("goto", ["c", END])
    def test_a_goto_beside_a_static_edge(self, goto):
        builder = line(State, a=lambda _: Command(goto=goto), b=gives()).add_node("c", gives())
        assert "add_edge('a', 'b')" in only("double-route", builder).fix

    def test_a_goto_from_a_subgraph_beside_a_static_edge(self):
        inner = line(State, hand_off=lambda _: Command(goto="c", graph=Command.PARENT)).compile()
        assert only("double-route", line(State, a=inner, b=gives()).add_node("c", gives())).node == "a"

    @pytest.mark.parametrize("command", [Command(goto="b"), Command(update={"count": 1})])
    def test_not_a_command_that_agrees_with_the_edge(self, command):
        assert found(line(State, a=lambda _: command, b=gives()).add_edge("a", END)) == []

    def test_not_a_deferred_node(self, tmp_path):
        builder = (
            line(State, a=lambda _: Command(goto="b")).add_node("b", gives()).add_node("last", gives(), defer=True)
        )
        builder.add_edge("a", "last")
        assert found(builder) == foreign(builder, tmp_path / "db") == []

    def test_not_a_join_that_waits_for_a_longer_path_or_a_person(self):
        builder = line(State, a=gives(), b=lambda _: {"count": interrupt("?")}).add_node("c", gives())
        builder.add_edge(START, "c").add_node("join", gives()).add_edge(["b", "c"], "join")
        assert found(builder, status="paused") == found(builder, resume=[1]) == []


MODEL = FakeListChatModel(responses=["a draft"])


@tool
def pay(amount: int) -> str:
    """Asks first."""
    return interrupt("Pay?")


@task
def draft():
    return MODEL.invoke("write").content


class TestRepeatedOnResume:
    def test_while_it_waits_and_afterwards(self):
        builder = line(State, review=lambda _: {"log": [MODEL.invoke("write").content, interrupt("ok?")]})
        assert only("repeated-on-resume", builder, status="paused").node == "review"
        assert only("repeated-on-resume", builder, resume=["yes"]).node == "review"

    @pytest.mark.parametrize(
        "node",
        [
            lambda _: {"log": [interrupt("ok?"), MODEL.invoke("write").content]},
            lambda _: {"log": [draft().result(), interrupt("ok?")]},
            lambda _: {"log": [pay.invoke({"amount": 1})]},
            line(
                State, a=lambda _: {"log": [MODEL.invoke("x").content]}, b=lambda _: {"count": interrupt("?")}
            ).compile(),
        ],
    )
    def test_not_a_call_that_runs_once(self, node):
        assert found(line(State, review=node), resume=["yes"]) == []

    def test_not_an_entrypoint_with_tasks(self):
        @entrypoint()
        def main(given):
            return {"draft": draft().result(), "answer": (interrupt("ok?"),)}

        assert found(main, {"topic": "x"}, resume=["yes"]) == []
