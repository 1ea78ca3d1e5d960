"""Explanations of real runs."""

from dataclasses import replace

import pytest
from langgraph.types import Command, Send

from backedge.history.blame import trace_origin
from backedge.history.branches import first_difference, reason_for
from backedge.history.search import search
from backedge.history.tally import Tally
from backedge.history.wording import summary, what_next
from backedge.model import LogLine
from backedge.model.protocol import Edit
from backedge.service.branching import plan_fork
from support import graphs
from support.running import running


@pytest.fixture
def ran(request):
    build, graph_input = graphs.GRAPHS[request.param]
    with running(build()) as rig:
        rig.start(graph_input)
        yield rig


def on(name):
    return pytest.mark.parametrize("ran", [name], indirect=True)


def effects(rig, node):
    return {c.channel: (c.effect, c.reducer, summary(c)) for c in rig.history.step(rig.after(node)).changes}


@on("channels")
def test_the_effect_of_each_kind_of_channel(ran):
    assert effects(ran, "a")["best"] == ("merge", "lambda", "merged")
    assert effects(ran, "b") == {
        "log": ("append", "extend", "+1 item (1 → 2)"),
        "merged": ("merge", "operator.or_", "merged: 1 → 2 keys"),
        "best": ("unchanged", "lambda", "written, unchanged"),
        "items": ("overwrite", "operator.add", "overwritten: 1 → 1 item"),
        "topic": ("replace", "Topic", "cleared"),
        "flash": ("replace", None, "cleared"),
    }


@on("chat")
def test_the_effects_of_add_messages(ran):
    assert [effects(ran, node)["messages"] for node in ("reply", "fix", "trim")] == [
        ("append", "add_messages", "+2 messages (1 → 3)"),
        ("merge", "add_messages", "merged: 1 replaced by id → 3 messages"),
        ("merge", "add_messages", "merged: 1 removed → 2 messages"),
    ]


@on("sends")
def test_sent_tasks_show_in_the_order_of_reduction_with_their_inputs(ran):
    step = ran.steps[-1]
    assert [(task.node, task.sent) for task in step.tasks] == [*(("slow", {"n": n}) for n in range(3)), ("other", {})]
    assert [write.value for write in step.changes[0].writes] == [[0], [1], [2], ["other"]]
    assert {edge.link for edge in ran.history.topology.edges if edge.observed} >= {("plan", "slow"), ("plan", "other")}


@on("diamond")
def test_joins_and_deferred_nodes_name_the_edges_that_led_to_them(ran):
    def edges(node):
        return [(edge.source, edge.target) for edge in ran.history.step(ran.after(node)).edges]

    assert edges("join") == [("z", "join"), ("a2", "join")]
    assert edges("last") == [("split", "last")]
    (join,) = ran.history.step(ran.after("z")).checkpoint.joins
    assert (join.node, join.arrived, join.missing) == ("join", ("z",), ("a2",))


@on("loop")
def test_a_tally_is_the_same_however_it_got_there(ran):
    ran.start({"n": 2})
    line, topology, moving = ran.history.line, ran.history.topology, Tally()
    for position in [7, 2, 9, 3, 11, 0, 7]:
        fresh = Tally()
        for tally in (moving, fresh):
            tally.move(line, position, topology)
        assert (+moving.visits, +moving.edges, moving.lap("")) == (fresh.visits, fresh.edges, fresh.lap(""))
    assert (moving.visits["work",], moving.lap("")) == (3, 3)
    assert what_next(ran.steps[3]) == "next: work, by the back-edge from check"


def origin_of(*arguments):
    return next(filter(None, trace_origin(*arguments)))


@on("chat")
def test_blame_follows_a_message(ran):
    def author(*path):
        return origin_of(ran.history, ran.history.line, len(ran.history.line) - 1, path).nodes

    assert author("messages") == ("trim",)
    assert author("messages", 0) == ("__start__",)
    assert author("messages", 1) == author("messages", 1, "content") == ("fix",)
    assert author("messages", 1, "id") == ("reply",)


@on("sends")
def test_blame_tells_parallel_writers_apart(ran):
    line = ran.history.line
    authors = [origin_of(ran.history, line, len(line) - 1, ("log", index)).nodes for index in range(5)]
    assert authors == [("plan",), ("slow",), ("slow",), ("slow",), ("other",)]


@on("chat")
def test_search_finds_a_value_where_it_was_written(ran):
    found = [match for step in search(ran.history, ran.history.line, "DRAFT") for match in step]
    assert [(match.outline.flow.nodes, match.path) for match in found] == [(("reply",), ("messages", 1, "content"))]


@on("asks")
def test_branches_say_why_they_began_and_where_they_part(ran):
    ran.run(ran.resuming("yes"))
    original, replay = ran.history.line, plan_fork(ran.history, ran.after("draft")).fork
    ran.run(replay)
    ran.run(ran.resuming("no"))
    assert first_difference(ran.history, ran.history.line, original) == ran.after("ask")
    ran.run(replace(replay, edits=(Edit("n", 5),)))
    reasons = [reason_for(ran.history, branch.outlines[0]) for branch in ran.history.timeline.branches]
    assert reasons == ["original", "answer no", "edit n"]


def test_a_node_that_leaves_its_subgraph_by_a_command_counts_as_run():
    def hand_off(state):
        print("handing off")
        return Command(goto="other", graph=Command.PARENT)

    inner = graphs.chain(graphs.Count, think=lambda s: None, hand_off=hand_off).compile()
    with running(graphs.chain(inner=inner).add_node("other", graphs.says("other"))) as rig:
        rig.start({"n": 0})
        step, line, tally = rig.history.step(rig.after("inner")), rig.history.line, Tally()
        tally.move(line, len(line) - 1, rig.history.topology)
        assert step.departed == (("inner", "hand_off"),)
        assert [(each.node, each.text) for each in step.noted(LogLine)] == [("hand_off", "handing off")]
        assert tally.visits["inner", "hand_off"] == tally.edges[("inner",), "think", "hand_off"] == 1


def test_a_send_to_no_node_is_not_next():
    with running(graphs.chain(a=lambda s: Command(goto=Send("nope", {})))) as rig:
        rig.start({"n": 0})
        assert (rig.history.status(rig.head), rig.steps[-1].next) == ("finished", ())
