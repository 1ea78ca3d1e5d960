"""Each rule finds its mistake, and lets the nearest legitimate pattern pass."""

import operator
import threading
from collections import OrderedDict, namedtuple
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from enum import Enum
from pathlib import Path
from typing import Annotated, Any, NotRequired, Optional
from uuid import UUID

import pytest
from langchain_core.documents import Document
from langgraph.channels import UntrackedValue
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.graph import END, START, StateGraph
from langgraph.managed import RemainingSteps
from langgraph.types import Command, Overwrite, Send, interrupt
from pydantic import BaseModel, Field
from typing_extensions import TypedDict

import backedge
from support.findings import foreign, found, gives, line, only


class State(TypedDict, total=False):
    count: int
    items: list
    value: Any
    log: Annotated[list, operator.add]


class Inner(State, total=False):
    scratch: str


def laps(node, count=3, state=State):
    builder = line(state, work=node, tick=lambda state: {"count": state.get("count", 0) + 1})
    return builder.add_conditional_edges("tick", lambda state: "work" if state["count"] < count else END)


def parallel(state=State, **nodes):
    builder = StateGraph(state)
    for name, node in nodes.items():
        builder.add_node(name, node).add_edge(START, name)
    return builder


class TestDroppedKey:
    def test_is_listed_once_with_the_nearest_key_and_its_line(self):
        def work(state):
            update = {"value": 1}
            return {**update, "itmes": []}

        finding = only("dropped-key", laps(work))
        assert (finding.node, finding.step) == ("work", 1)
        assert "Did you mean 'items'" in finding.fix
        assert finding.location == (__file__, work.__code__.co_firstlineno + 2)

    @pytest.mark.parametrize("returned", [Command(update={"cont": 1}), [Command(update=[("cont", 1)])]])
    def test_in_a_command(self, returned):
        assert "'cont'" in only("dropped-key", line(State, a=lambda _: returned)).message

    def test_in_the_input(self):
        finding = only("dropped-key", line(State, a=gives()), {"cont": 1})
        assert (finding.node, finding.step) == (START, 0)

    def test_outside_the_input_schema(self):
        builder = StateGraph(Inner, input_schema=State).add_node("a", gives()).add_edge(START, "a")
        assert "input schema" in only("dropped-key", builder, {"scratch": "x"}).fix

    def test_not_a_subgraphs_private_keys(self):
        inner = line(Inner, a=gives(scratch="x")).compile()
        assert found(line(State, as_node=inner, called=lambda state: inner.invoke(state)), {"count": 1}) == []

    def test_not_those_of_a_subgraph_that_had_finished_before_a_resume(self):
        inner = line(Inner, a=gives(scratch="x")).compile()

        def asks_after(state):
            return {**inner.invoke(state), "value": interrupt("ok?")}

        assert found(line(State, a=asks_after), {"count": 1}, resume=["yes"]) == []

    def test_not_a_key_that_steers_a_router(self):
        def route(state):
            return state["way"]

        assert found(line(State, a=gives(way=END)).add_conditional_edges("a", route)) == []

    def test_not_managed_untracked_or_sent_values(self, tmp_path):
        class Special(TypedDict, total=False):
            left: RemainingSteps
            client: Annotated[Any, UntrackedValue]

        builder = line(Special, a=lambda state: state).add_node("b", lambda state: state)
        builder.add_conditional_edges("a", lambda _: [Send("b", {"job": 1})])
        assert found(builder, {"client": "c"}) == foreign(builder, tmp_path / "db", {"client": "c"}) == []


class TestIgnoredReducer:
    @pytest.mark.parametrize(
        "annotation",
        [
            Annotated[list, operator.add, "doc"],
            Optional[Annotated[list, operator.add]],  # noqa: UP045
            NotRequired[Annotated[list, operator.add, "doc"]],
            list[Annotated[str, operator.add]],
        ],
    )
    def test_is_found(self, annotation):
        assert (
            only(
                "ignored-reducer", line(TypedDict("state", {"log": annotation}), a=gives(log=["a"]), b=gives(log=["b"]))
            ).node
            == "a"
        )

    @pytest.mark.parametrize(
        "annotation",
        [
            Annotated[list, "doc", operator.add],
            Annotated[list, "doc"],
            Annotated[list, Field(description="doc")],
            NotRequired[Annotated[list, operator.add]],
            Annotated[list | None, operator.add],
        ],
    )
    def test_not_where_it_applies_or_there_is_none(self, annotation):
        assert found(line(TypedDict("state", {"log": annotation}), a=gives(log=["a"]), b=gives(log=["b"]))) == []


class TestDuplicatedItems:
    @pytest.mark.parametrize(
        "node",
        [
            lambda state: state,
            lambda state: {"log": [*state["log"], "b"]},
            line(State, a=gives(log=["b"])).compile(),
            line(State, a=gives(log=["a"])).compile(),
            line(State, a=gives(count=1)).compile(),
        ],
    )
    def test_is_found(self, node):
        assert only("duplicated-items", line(State, first=gives(log=["a"]), again=node)).node == "again"

    @pytest.mark.parametrize("batch", [["tick"], ["start", "end"], [0, 0]])
    def test_not_equal_items_appended_twice(self, batch, tmp_path):
        builder = laps(gives(log=batch), 5)
        assert found(builder) == foreign(builder, tmp_path / "db") == []

    def test_not_an_overwrite_or_a_reducer_that_drops_repeats(self):
        class Unique(TypedDict):
            log: Annotated[list, lambda old, new: list(dict.fromkeys(old + new))]

        assert found(line(State, a=lambda state: {"log": Overwrite([*state["log"], "b"])}), {"log": ["a"]}) == []
        assert found(line(Unique, a=lambda state: {"log": [*state["log"], "b"]}), {"log": ["a"]}) == []


class TestWriteConflict:
    def test_names_both_with_their_values(self):
        finding = only("write-conflict", parallel(a=gives(value="x"), b=gives(value="y")), status="failed")
        assert "a and b" in finding.message
        assert finding.evidence == ('a wrote "x"', 'b wrote "y"')

    def test_among_sends(self):
        builder = StateGraph(State).add_node("work", lambda n: {"count": n})
        builder.add_conditional_edges(START, lambda _: [Send("work", n) for n in range(3)])
        assert "work wrote 3 values" in only("write-conflict", builder, status="failed").message

    def test_not_with_a_reducer_or_separate_keys(self, tmp_path):
        builder = parallel(a=gives(log=["a"], count=1), b=gives(log=["b"], value=1))
        assert found(builder) == foreign(builder, tmp_path / "db") == []


def extend_in_place(old, new):
    old.extend(new)
    return old


class Extending(TypedDict, total=False):
    count: int
    log: Annotated[list, extend_in_place]


class Joining(TypedDict, total=False):
    count: int
    log: Annotated[list, lambda old, new: old + new]


class Model(BaseModel):
    items: list[int] = []
    pair: tuple[int, int] = (0, 0)


def appends(state):
    state["items"].append(2)


class TestMutatedState:
    def test_deep_in_a_value(self):
        def work(state):
            state["value"]["rows"][0]["seen"] = True

        finding = only("mutated-state", line(State, work=work), {"value": {"rows": [{"seen": False}]}})
        assert finding.evidence == ("value.rows[0].seen was False", "value.rows[0].seen became True")
        assert finding.location == (__file__, work.__code__.co_firstlineno + 1)

    def test_an_assignment_that_is_not_returned(self):
        def work(state):
            state["count"] += 1

        assert "lost" in only("mutated-state", line(State, work=work), {"count": 1}).message

    def test_a_list_that_is_then_appended_to_itself(self):
        findings = found(line(State, a=lambda state: state["log"].append("b") or {"log": state["log"]}), {"log": ["a"]})
        assert [each.code for each in findings] == ["duplicated-items", "mutated-state"]

    def test_in_a_pydantic_state(self):
        assert only("mutated-state", line(Model, a=lambda state: state.items.append(2)), {"items": [1]}).node == "a"

    def test_blames_the_inner_node_alone(self):
        finding = only("mutated-state", line(State, outer=line(State, inner=appends).compile()), {"items": [1]})
        assert (finding.namespace, finding.node) == (("outer",), "inner")

    @pytest.mark.parametrize("returns_it", [False, True])
    def test_not_a_sibling_that_ends_first(self, returns_it):
        started, changed, ended = threading.Event(), threading.Event(), threading.Event()

        def guilty(state):
            started.wait()
            state["items"].append(2)
            changed.set()
            ended.wait()
            return state if returns_it else None

        def innocent(state):
            started.set()
            changed.wait()
            ended.set()

        findings = found(parallel(guilty=guilty, innocent=innocent), {"items": [1]})
        assert [each.node for each in findings] == ([] if returns_it else ["guilty"])

    @pytest.mark.parametrize("routed", [False, True])
    def test_tells_a_reducer_from_a_node(self, routed):
        def message(state, node):
            builder = line(state, a=node)
            return only(
                "mutated-state", builder.add_conditional_edges("a", lambda _: END) if routed else builder
            ).message

        assert message(Extending, gives(log=["a"])).startswith("The reducer extend_in_place")
        assert message(Joining, lambda state: state["log"].append("x") or {"log": ["a"]}).startswith("a changed")

    def test_not_a_copy_or_a_change_that_is_returned(self):
        def copies(state):
            items = list(state["items"])
            items.append(2)
            return {"value": items}

        def returns(state):
            state["items"].append(3)
            state["count"] = 1
            return {"items": state["items"], "count": state["count"]}

        assert found(line(State, copies=copies, returns=returns), {"items": [1]}) == []
        assert found(laps(gives(log=["a"]), state=Joining)) == []

    def test_watching_neither_compares_nor_consumes_a_value(self):
        class Touchy:
            def __eq__(self, other):
                raise AssertionError("compared")

        circular = [Touchy(), iter([1, 2])]
        circular.append(circular)
        run = backedge.trace(line(State, a=gives(value=circular), b=lambda state: {"items": [*state["value"][1]]}), {})
        assert (run.values["items"], {each.code for each in run.findings}) == ([1, 2], {"lossy-type"})

    def test_not_a_tasks_own_payload(self):
        builder = StateGraph(State).add_node("work", appends)
        assert found(builder.add_conditional_edges(START, lambda _: [Send("work", {"items": []})])) == []


class TestStateBloat:
    def test_a_channel_that_dominates(self):
        finding = only("state-bloat", line(State, fetch=gives(value="x" * 600_000), other=gives(count=1)))
        assert finding.node == "fetch"
        assert "value 600.0 kB" in finding.evidence[0]

    def test_a_channel_that_keeps_growing(self):
        finding = only("state-bloat", laps(lambda state: {"log": [f"{state.get('count')}" + "x" * 25_000]}, 11))
        assert "keeps growing" in finding.message
        assert finding.evidence[-1].split()[:4] == ["step", str(finding.step), "250.0", "kB"]

    def test_not_a_small_log_or_a_window(self):
        assert found(laps(gives(log=["a line of a log"]), 60)) == []
        page = "x" * 25_000
        assert found(laps(lambda state: {"items": [*state.get("items", []), page][-4:]}, 15)) == []


Point = namedtuple("Point", "x y")


class Colour(Enum):
    RED = "red"


@dataclass
class Box:
    held: Any


class Animal(BaseModel):
    name: str


class Dog(Animal):
    pass


class Home(BaseModel):
    pet: Animal | None = None
    anything: Any = None


def local_model():
    class Local(BaseModel):
        n: int = 1

    return Local()


def types_in(value):
    held = value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else ()
    fields = vars(value).values() if isinstance(value, Box | Home) else ()
    return type(value), [types_in(each) for each in (*held, *fields)]


class TestLossyType:
    @pytest.mark.parametrize(
        "value",
        [
            *[(1, 2), {"k": [(1, 2)]}, OrderedDict(a=1), ValueError("x"), Box((1,)), local_model()],
            *[Home(pet=Dog(name="d")), Home(anything=Animal(name="a")), Home(pet=Animal(name="a"))],
            *[[1], {1: "a"}, {1, 2}, Point(1, 2), Colour.RED, Box([1]), Decimal(1), UUID(int=1), Path("a"), b"x"],
            *[datetime(2026, 1, 1, tzinfo=UTC), Document("text"), Model()],
        ],
        ids=lambda value: type(value).__name__,
    )
    def test_agrees_with_langgraphs_serializer(self, value):
        serializer = JsonPlusSerializer()
        (back,) = serializer.loads_typed(serializer.dumps_typed([value]))
        expected = [] if types_in(back) == types_in(value) else [("lossy-type", "a")]
        assert [(each.code, each.node) for each in found(line(State, a=gives(value=value)))] == expected

    def test_names_what_a_local_class_comes_back_as(self):
        @dataclass
        class Local:
            n: int

        serializer = JsonPlusSerializer()
        for value in (Local(1), local_model(), Enum("Level", {"LOW": 1}).LOW):
            back = serializer.loads_typed(serializer.dumps_typed(value))
            finding = only("lossy-type", line(State, a=gives(value=value)))
            assert finding.message.endswith(f"as {type(back).__name__}.")
            assert "top of a module" in finding.fix

    def test_a_value_that_cannot_be_stored(self):
        assert "cannot store" in only("lossy-type", line(State, a=gives(value={"lock": threading.Lock()}))).message

    def test_not_what_pydantic_restores(self):
        assert found(line(Model, a=gives(pair=(1, 2)))) == []
