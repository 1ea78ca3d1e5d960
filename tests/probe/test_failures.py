"""A failure keeps the user's frames with their source and variables, and a router's failure is the router's."""

import asyncio
import operator
from collections import namedtuple
from contextlib import closing
from dataclasses import dataclass
from decimal import Decimal
from typing import Annotated, TypedDict

import pytest
from langchain_core.messages import HumanMessage
from langgraph.graph import END, START, StateGraph

from backedge.history.failures import culprit, failure_text
from backedge.history.thread import History
from backedge.model.packing import pack
from backedge.model.secrets import Secrets
from backedge.model.wording import preview
from backedge.probe.code.failures import failure_of
from backedge.probe.code.variables import outline
from backedge.sources.address import open_database
from backedge.sources.lookup import find_thread
from support.cli import backedge
from support.running import running
from support.warm import python_command


class State(TypedDict, total=False):
    kind: str
    seen: Annotated[list, operator.add]


def graph_of(node, router=None, path_map=None):
    builder = StateGraph(State).add_node("sort", node).add_edge(START, "sort")
    return (builder.add_conditional_edges("sort", router, path_map) if router else builder).compile()


def sort(state):
    return {"kind": "refund"}


def raising(state):
    return state["missing"]


def astray(state):
    return state["kind"]


async def astray_later(state):
    await asyncio.sleep(0)
    return state["kind"]


def failure_in(graph):
    with running(graph) as rig:
        return rig.start({}).ending.failure


def test_a_failure_has_the_source_and_the_variables_of_the_users_frames():
    def share(total, people):
        return total / len(people)

    def node(state):
        guests = []
        try:
            return share(Decimal("12.50"), guests)
        except ArithmeticError as error:
            raise ValueError("cannot split") from error

    failure = failure_in(graph_of(node))
    assert (culprit(failure), [frame.function for frame in failure.frames]) == ("sort", ["node", "share"])
    line = share.__code__.co_firstlineno + 1
    assert f"  > {line}      return total / len(people)\n" in (text := failure_text(failure))
    assert '  total = Decimal("12.50")\n  people = []\n' in text


def test_a_router_that_raises_is_blamed_in_place_of_its_node():
    failure = failure_in(graph_of(sort, raising, [END]))
    assert (culprit(failure), failure.router.name, failure.router.returned) == ("the router of sort", "raising", ())
    assert failure.frames[-1].variables["state"]["kind"] == "refund"


@pytest.mark.parametrize("router", [astray, astray_later])
def test_a_route_that_the_path_map_lacks_points_at_the_router(router):
    failure = failure_in(graph_of(sort, router, {"done": END}))
    assert f'{router.__name__} returned "refund". Its path map has "done".' in failure_text(failure)
    assert (failure.frames[0].function, failure.frames[0].line) == (router.__name__, router.__code__.co_firstlineno)


def test_a_subgraphs_router_is_not_its_callers():
    inner = graph_of(sort, raising, [END])
    with running(graph_of(inner)) as rig:
        failure = rig.start({}).ending.failure
        outer = [note for step in rig.steps for note in step.own_notes if getattr(note, "outcome", "") == "failed"]
    assert culprit(failure) == "the router of sort/sort"
    assert {culprit(run.failure) for run in outer} == {"sort", "the router of sort/sort"}


def test_a_reducer_that_fails_as_the_router_reads_is_not_the_routers_fault():
    failure = failure_in(graph_of(lambda state: {"seen": "not a list"}, astray, [END]))
    assert failure.message.startswith("TypeError")
    assert failure.router is None


def test_no_code_of_the_programs_runs_to_copy_a_variable():
    calls = []

    class Touchy(dict):
        def __getattribute__(self, name):
            calls.append(name)
            return super().__getattribute__(name)

        __repr__ = __iter__ = __len__ = __bool__ = lambda self: calls.append("special")

    @dataclass
    class Order:
        lines: object

        def __repr__(self):
            calls.append("repr")

    shown = preview(outline([Order(Touchy(a=1)), iter([1]), HumanMessage("hi"), (1, b"x"), sort]), 500)
    assert shown == '[Order(lines={a: 1}), <list_iterator>, human: hi, tuple([1, bytes("x")]), <function sort>]'
    assert calls == []


def test_a_config_is_left_out():
    def node(state, config):
        raise ValueError("no")

    assert "  config = <RunnableConfig>" in failure_text(failure_in(graph_of(node)))


def test_variables_are_bounded():
    def recurse(depth, wide, cycle):
        return recurse(depth - 1, wide, cycle) if depth else 1 / 0

    cycle = []
    cycle.append(cycle)
    with pytest.raises(ZeroDivisionError) as raised:
        recurse(100, {key: [["word " * 1000] * 1000] * 1000 for key in range(1000)}, cycle)
    failure = failure_of(raised.value)
    assert [frame.variables["depth"] for frame in failure.frames] == [*range(7, -1, -1)]
    assert len(pack(failure.frames[0])) < 30_000


SECRETS = ["hunter2-hunter2", "Zq81kPzw77LmXa", "sk-proj-abcdefghij0123456789abcd", "pw0rdOfTheDb", "k9Xv2Lq8Zr4T"]
LEAKY = """
import os
from langgraph.graph import START, MessagesState, StateGraph
from pydantic import SecretStr

def node(state):
    password, db_pass, anything, address, wrapped = os.environ["WORDS"][::-1].split()
    address = "x" * 1170 + f" postgres://me:{address}@host/db"
    wrapped, key = SecretStr(wrapped), "north"
    raise KeyError(key)

StateGraph(MessagesState).add_node(node).add_edge(START, "node").compile().invoke({"messages": []})
"""


def test_variables_are_masked(tmp_path, monkeypatch):
    monkeypatch.setenv("WORDS", " ".join(SECRETS)[::-1])
    (tmp_path / "app.py").write_text(LEAKY)
    backedge("record", "--out", tmp_path / "bug.db", "--", *python_command(tmp_path / "app.py"), status=1, fresh=True)
    with closing(open_database(str(tmp_path / "bug.db"))) as source:
        history = History.open(source, find_thread(source, "last"))
        text = failure_text(history.failure(history.line[-1]))
    assert 'key = "north"' in text
    assert 'password = "<masked: password>"' in text
    stored = (tmp_path / "bug.db").read_bytes()
    assert not [each for each in SECRETS if each[:8] in text or each[:8].encode() in stored]


Login = namedtuple("Login", "user password")
HELD = "Zq81kPzw77LmXa"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("password", HELD.encode()),
        ("api_keys", (HELD, HELD)),
        ("api_keys", {HELD}),
        ("auth", ("me", HELD)),
        ("login", Login("me", HELD)),
        ("header", ("authorization", f"Basic {HELD}")),
        ("sent", [(b"x-api-key", HELD.encode())]),
        ("sent", {b"x-api-key": HELD.encode()}),
        ("database", {"user": "me", "pass": HELD}),
        ("password", HELD * 500),
    ],
)
def test_a_secret_is_masked_in_whatever_holds_it(name, value):
    shown = preview(Secrets().mask(outline(value, name), name), 5000)
    assert "<masked: " in shown
    assert HELD not in shown


def test_ordinary_values_beside_a_secret_are_shown():
    assert preview(Secrets().mask(outline(Login("me", HELD))), 200) == 'Login(user="me", password="<masked: password>")'
    assert outline("a rough draft", "first_pass") == "a rough draft"
