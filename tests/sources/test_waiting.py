"""Whether a thread waits, held against LangGraph over failures, retries and answers."""

import random
from contextlib import closing, suppress
from typing import TypedDict

import pytest
from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt

from backedge.history.thread import History
from backedge.model import ThreadQuery
from backedge.model.protocol import Breakpoint, SetBreakpoints
from backedge.model.thread import pending_interrupts, resume_problem
from backedge.sources.address import open_database
from support import graphs
from support.databases import config, history_of, stock_saver
from support.running import running


class State(TypedDict, total=False):
    n: int


class Script:
    """Nodes that ask and fail as a seed says, and that record which of their questions have no answer yet."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.unanswered = set()

    def node(self, name):
        acts = self.random.choices(["ask", "fail"], k=self.random.randint(1, 5))

        def run(state):
            for index, act in enumerate(acts):
                if act == "ask":
                    self.unanswered.add(question := f"{name} {index}")
                    interrupt(question)
                    self.unanswered.discard(question)
                elif act == "fail":
                    acts[index] = "pass"
                    raise ConnectionError("blip")

        return run

    def graph(self, depth):
        builder = StateGraph(State)
        first = self.graph(depth - 1).compile() if depth else self.node("first")
        return builder.add_sequence([("first", first), ("second", self.node(f"second{depth}"))]).add_edge(
            START, "first"
        )


@pytest.mark.parametrize(("db", "depth"), [("sqlite", 0), ("sqlite", 2), ("postgres", 1)], indirect=["db"])
def test_waiting_is_what_langgraph_lists_less_what_was_answered(db, depth):
    seen = set()
    with stock_saver(db) as saver:
        for seed in range(8 - 2 * depth):
            script, thread = Script(seed), config(str(seed))
            graph, given = script.graph(depth).compile(saver), {}
            while True:
                failed = True
                with suppress(ConnectionError):
                    graph.invoke(given, thread)
                    failed = False
                state = graph.get_state(thread)
                with history_of(db, str(seed)) as history:
                    waiting, status = history.waiting(history.timeline.head), history.status(history.timeline.head)
                listed = {each.id: each.value for each in state.interrupts}
                expected = {id_: value for id_, value in listed.items() if value in script.unanswered}
                assert {each.id: each.value for each in waiting} == expected
                assert failed or expected == listed
                assert status == ("paused" if expected else "failed" if failed else "finished")
                saved = saver.get_tuple(thread)
                pending = pending_interrupts(saved.checkpoint, saved.pending_writes)
                assert {each.id for each in pending} == listed.keys()
                if not depth:
                    assert (resume_problem("t", "head", listed, "head", pending) is None) == (expected == listed)
                seen.add((bool(listed), bool(expected), any(task.error for task in state.tasks)))
                if not state.next:
                    break
                answers = expected and script.random.random() < 0.8
                given = Command(resume=dict.fromkeys(expected, "yes")) if answers else None
    assert seen >= {(True, True, True), (True, False, True), (True, True, False), (False, False, True)}


def flaky():
    errors = [ConnectionError("blip")]

    def node(state):
        if errors:
            raise errors.pop()

    return node


def fails(state):
    raise ConnectionError("blip")


def stops(first):
    return graphs.chain(a=first, b=graphs.says("b")).compile(interrupt_before=["b"])


def statuses(db):
    """That of the one thread as it is listed, and as it is opened."""
    with closing(open_database(db)) as source:
        (thread,), history = source.threads(ThreadQuery()).threads, History.open(source, "t")
        assert source.threads(ThreadQuery(status=thread.status)).threads == (thread,)
        return {thread.status, history.status(history.timeline.head)}


@pytest.mark.parametrize(
    ("inner", "status"),
    [
        (lambda: stops(flaky()), "unfinished"),
        (lambda: graphs.chain(deeper=stops(flaky())).compile(), "unfinished"),
        (lambda: graphs.chain(a=flaky(), b=fails).compile(), "failed"),
        (lambda: graphs.chain(a=flaky()).add_edge("a", "a").compile(), "failed"),
    ],
    ids=["breakpoint", "deeper breakpoint", "the same error again", "recursion limit"],
)
def test_an_error_that_a_retried_subgraph_has_gone_past_is_no_failure(db, inner, status):
    graph = graphs.chain(inner=inner())
    for given, expected in (({"n": 0}, "failed"), (None, status)):
        with stock_saver(db) as saver, suppress(ConnectionError, RecursionError):
            graph.compile(saver).invoke(given, config() | {"recursion_limit": 4})
        assert statuses(db) == {expected}


def test_a_retry_that_is_held_in_its_subgraph_is_no_failure():
    with running(graphs.chain(inner=graphs.chain(a=flaky(), b=graphs.says("b")).compile())) as rig:
        rig.start({"n": 0})
        assert statuses(None) == {"failed"}
        rig.driver.send(SetBreakpoints((Breakpoint("before", ("inner", "b")),)))
        assert rig.run(rig.resuming()).holds
        assert statuses(None) == {"unfinished"}


def test_a_caller_that_fails_as_its_retried_subgraph_once_did_has_failed():
    inner = graphs.chain(a=flaky(), b=graphs.says("b"), c=graphs.says("c")).compile()

    def caller(state):
        with closing(inner.stream(state, stream_mode="updates")) as updates:
            next(each for each in updates if "b" in each)
        fails(state)

    with running(graphs.chain(caller=caller)) as rig:
        rig.start({"n": 0})
        assert rig.run(rig.resuming()).ending.status == "failed"
        assert statuses(None) == {"failed"}
