"""The rules about branches that run at once, and about resets and hints, each beside the nearest legitimate pattern."""

import asyncio
import importlib
import operator
import time
from typing import Annotated

import pytest
from langchain.agents import create_agent
from langchain_core.messages import AIMessage, RemoveMessage
from langchain_core.tools import tool
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.types import Command, Overwrite, Send
from pydantic import BaseModel
from typing_extensions import TypedDict

from support.findings import calling, codes, foreign, found, gives, line, only, over_turns, parallel, question, scripted

BLOCK_SECONDS = 0.4


class Request(TypedDict, total=False):
    text: str


class State(Request, total=False):
    urgent: bool
    log: Annotated[list, operator.add]


def wired(*edges, defer=()):
    builder = StateGraph(State)
    for name in dict.fromkeys(name for edge in edges for name in edge.split()):
        if name != START:
            builder.add_node(name, gives(log=[name]), defer=name in defer)
    for edge in edges:
        builder.add_edge(*edge.split())
    return builder


UNEVEN = (f"{START} a", f"{START} b", "b c", "c d", "a join", "d join", "join after")


class TestEarlyJoin:
    @pytest.mark.parametrize("edges", [UNEVEN, (f"{START} a", "a join", "a b", "b join")])
    def test_branches_of_different_lengths(self, edges, tmp_path):
        assert only("early-join", wired(*edges)).node == "join"
        assert codes(foreign(wired(*edges), tmp_path / "db")) == ["early-join"]

    def test_inside_a_loop(self):
        builder = wired(f"{START} plan", "plan a", "plan b", "b c", "a join", "c join")
        builder.add_conditional_edges("join", lambda state: "plan" if len(state["log"]) == 6 else END, ["plan", END])
        assert "['a', 'c']" in only("early-join", builder).fix

    def test_not_a_deferred_node_or_even_branches(self):
        assert found(wired(*UNEVEN, defer=["join"])) == []
        assert found(wired(f"{START} a", f"{START} b", "a join", "b join")) == []

    def test_not_the_head_of_a_loop(self):
        builder = wired(f"{START} head", "a head", "b c", "c head")
        builder.add_conditional_edges("head", lambda s: ["a", "b"] if len(s["log"]) == 1 else END, ["a", "b", END])
        assert found(builder) == []

    def test_not_exclusive_branches_taken_in_turn(self):
        builder = wired(f"{START} pick", "a join", "b c", "c join")
        builder.add_conditional_edges("pick", lambda state: "b" if "a" in state["log"] else "a", ["a", "b"])
        builder.add_conditional_edges("join", lambda state: END if "b" in state["log"] else "pick", ["pick", END])
        assert found(builder) == []


def merge(left, right):
    return {**left, **right}


def merge_deeply(left, right):
    return {**left, **{key: {**left.get(key, {}), **value} for key, value in right.items()}}


def keep_highest(left, right):
    return {**left, **{key: max(value, left.get(key, value)) for key, value in right.items()}}


def collect(left, right):
    return {**left, **{key: left.get(key, []) + value for key, value in right.items()}}


def writing(reducer, first, second):
    class Files(TypedDict):
        files: Annotated[dict, reducer]

    return parallel(Files, first=gives(files=first), second=gives(files=second))


class TestLostUpdate:
    @pytest.mark.parametrize("reducer", [operator.or_, merge])
    @pytest.mark.parametrize(("first", "second"), [("RED cat", "red CAT"), (1, 2), ({"lines": [1]}, {"lines": [2]})])
    def test_two_values_under_one_key(self, reducer, first, second):
        finding = only("lost-update", writing(reducer, {"a": first, "b": 1}, {"a": second}))
        assert (finding.node, "files.a," in finding.message) == ("first", True)

    def test_deep_in_a_merge_in_any_database(self, tmp_path):
        builder = writing(merge_deeply, {"a": {"x": "1", "y": "1"}}, {"a": {"x": "2"}})
        (finding,) = foreign(builder, tmp_path / "db", {"files": {"b": {}}})
        assert "files.a.x" in finding.message

    def test_an_edit_that_a_stale_copy_undoes(self):
        only("lost-update", writing(merge, {"a": "new"}, {"a": "old", "b": "new"}), {"files": {"a": "old"}})

    @pytest.mark.parametrize(
        ("reducer", "first", "second"),
        [
            (merge, "same", "same"),
            (merge, {"text": "same", "at": "2026-01-01T10:00:01"}, {"text": "same", "at": "2026-01-01T10:00:02"}),
            (keep_highest, 1, 2),
            (collect, [1], [2]),
            (merge_deeply, {"x": 1}, {"x": 1, "y": 2}),
        ],
    )
    def test_not_equal_values_or_a_reducer_that_combines_them(self, reducer, first, second, tmp_path):
        builder = writing(reducer, {"a": first}, {"a": second})
        assert found(builder) == foreign(builder, tmp_path / "db") == []

    def test_not_a_copy_that_an_edit_replaces(self):
        assert found(writing(merge, {"a": "old", "b": "new"}, {"a": "new"}), {"files": {"a": "old"}}) == []


class TestBlockedLoop:
    async def waits(self, state):
        await asyncio.sleep(0)
        return {"log": ["waited"]}

    async def blocks(self, state):
        time.sleep(BLOCK_SECONDS)

    def test_a_node_with_a_sibling(self):
        finding = only("blocked-loop", parallel(State, a=self.blocks, b=self.waits))
        assert (finding.node, finding.location) == ("a", (__file__, self.blocks.__code__.co_firstlineno + 1))

    def test_an_agent_s_async_tool(self):
        @tool
        async def fetch():
            """Fetch a page."""
            time.sleep(BLOCK_SECONDS)

        agent = create_agent(scripted(calling("fetch", "fetch"), "Done."), [fetch])
        assert only("blocked-loop", agent, question()).evidence[0] == "blocked in: fetch"

    def test_not_a_lone_task_or_one_on_a_thread(self):
        async def hands_off(state):
            await asyncio.to_thread(time.sleep, BLOCK_SECONDS)

        builder = parallel(State, a=hands_off, b=self.waits, c=lambda _: time.sleep(BLOCK_SECONDS))
        assert found(builder.add_node("lone", self.blocks).add_edge("a", "lone")) == []

    def test_not_a_first_import(self, tmp_path, monkeypatch):
        (tmp_path / "slow_to_import.py").write_text(f"import time\ntime.sleep({BLOCK_SECONDS})")
        monkeypatch.syspath_prepend(tmp_path)

        async def imports(state):
            importlib.import_module("slow_to_import")

        assert found(parallel(State, a=imports, b=self.waits)) == []


class TestIgnoredReset:
    def test_a_node_that_only_ever_empties(self):
        def begin(state):
            if state["text"] == "new topic":
                return Command(update={"log": [], "urgent": False})
            return None

        finding = only("ignored-reset", line(State, begin=begin), {"text": "new topic", "log": ["old hit"]})
        assert finding.evidence[0] == 'still holds: ["old hit"]'

    def test_at_the_start_of_a_later_run(self):
        builder = line(State, begin=lambda state: {"text": "new topic", "log": []}, search=gives(log=["hit"]))
        assert codes(over_turns(builder, {}, {})) == ["ignored-reset"]

    def test_not_nothing_new_for_a_conversation(self):
        class Chat(MessagesState):
            urgent: bool

        def screen(state):
            return {"urgent": True, "messages": []}

        assert found(line(Chat, screen=screen, idle=lambda state: {"messages": []}), question()) == []

    def test_not_nothing_new_beside_a_result(self):
        def check(state):
            return {"urgent": True, "log": []}

        assert found(line(State, search=gives(log=["hit"]), check=check)) == []

    def test_not_a_search_with_no_hits(self):
        def search(state):
            return {"log": [each for each in ["tides"] if each in state["text"]]}

        def careful_search(state):
            if not (hits := search(state)["log"]):
                return {"log": []}
            return {"log": hits}

        assert found(line(State, a=search, b=careful_search), {"text": "volcanoes", "log": ["old hit"]}) == []

    def test_not_a_reset_that_works_or_has_nothing_to_clear(self):
        assert found(line(State, wipe=lambda state: {"log": Overwrite([])}), {"log": ["old hit"]}) == []
        assert found(line(State, wipe=lambda state: {"log": []})) == []


class TestHiddenKey:
    def routed(self, node, router):
        builder = line(State, triage=node).add_node("page", gives())
        return builder.add_conditional_edges("triage", router, {True: "page", False: END})

    def test_from_a_router_by_its_own_hint(self):
        def is_urgent(state: Request):
            return bool(state.get("urgent"))

        finding = only("hidden-key", self.routed(gives(urgent=True), is_urgent))
        assert finding.location == (__file__, is_urgent.__code__.co_firstlineno + 1)

    def test_from_a_router_by_its_node_s_hint(self):
        def triage(state: Request):
            return {"text": "seen"}

        only("hidden-key", self.routed(triage, lambda state: "urgent" in state), {"urgent": True})

    def test_from_a_node_that_fails_for_it(self):
        class Narrow(BaseModel):
            text: str

        def triage(state: Narrow):
            return {"log": [state.urgent]}

        only("hidden-key", line(State, triage=triage), {"text": "", "urgent": True}, "failed")

    def test_not_a_key_with_no_value_or_one_that_is_passed_on(self):
        def triage(state: Request):
            return {"urgent": state.get("urgent", True)}

        assert found(self.routed(triage, lambda state: state["urgent"])) == []

    def test_not_a_send_s_payload(self):
        def work(state: Request):
            return {"log": [state["urgent"]]}

        builder = StateGraph(State).add_node(work).add_conditional_edges(START, lambda state: Send("work", state))
        assert found(builder, {"urgent": True}) == []


class TestAnAssignment:
    def test_in_a_router(self):
        def router(state):
            state["urgent"] = True
            return END

        finding = only("mutated-state", line(State, a=gives()).add_conditional_edges("a", router))
        assert finding.message.startswith("The router after a assigned to 'urgent'")

    def chat(self, finish):
        def chat(state):
            dropped, state["messages"] = state["messages"][:-1], state["messages"][-1:]
            return {"messages": [*finish(dropped), AIMessage("Hello.")]}

        return line(MessagesState, chat=chat), {"messages": [("user", "a"), ("ai", "b"), ("user", "c")]}

    def test_of_a_trim(self):
        finding = only("mutated-state", *self.chat(lambda dropped: []))
        assert finding.evidence == ("messages was 3 items", "messages became 1 item")

    def test_not_a_trim_that_is_also_returned(self):
        assert found(*self.chat(lambda dropped: [RemoveMessage(id=each.id) for each in dropped])) == []


class TestWholeStateFromParallelNodes:
    class Counts(TypedDict):
        left: int
        right: int

    def test_is_one_finding_that_advises_no_reducer(self):
        builder = parallel(self.Counts, a=lambda state: {**state, "left": 1}, b=lambda state: {**state, "right": 1})
        finding = only("write-conflict", builder, {"left": 0, "right": 0}, "failed")
        assert finding.fix == "Return only the keys that a node changes, and not the whole state."
        assert finding.evidence == ("left came back unchanged from b", "right came back unchanged from a")

    def test_subgraphs_need_an_output_schema(self):
        a, b = (line(self.Counts, count=gives(**{key: 1})).compile() for key in ("left", "right"))
        finding = only("write-conflict", parallel(self.Counts, a=a, b=b), {"left": 0, "right": 0}, "failed")
        assert "output_schema" in finding.fix

    def test_a_key_that_both_change_still_needs_a_reducer(self):
        builder = parallel(self.Counts, a=lambda state: {**state, "left": 1}, b=lambda state: {**state, "left": 2})
        changed, returned = found(builder, {"left": 0, "right": 0}, "failed")
        assert "Give 'left' a reducer" in changed.fix
        assert returned.evidence == ("right came back unchanged from a, b",)
