from dataclasses import replace

import pytest
from langgraph.graph import END, START

from backedge.history.continuation import continuation
from backedge.model import Object
from backedge.model.protocol import Edit, Held, PreviewEdit, Refused, Reply
from backedge.probe.internals.hosting import forks_delta_channels
from backedge.service.branching import plan_fork
from support import graphs
from support.running import STEP, running


def fork(rig, outline, *edits):
    return replace(plan_fork(rig.history, outline).fork, edits=edits)


def preview(rig, outline, *edits):
    rig.driver.send(PreviewEdit(1, "t", fork(rig, outline, *edits)))
    return rig.until(Reply)


def test_an_old_interrupt_is_answered_differently_and_both_branches_keep_their_writes():
    with running(graphs.asks()) as rig:
        rig.start({"n": 0})
        rig.run(rig.resuming("yes"))
        original = rig.steps
        rig.run(fork(rig, rig.after("draft")))
        rig.run(rig.resuming("no"))
        assert rig.values["log"] == ["draft", "no", "send"]
        assert rig.history.step(rig.after("ask")).tasks[0].writes == (("log", ["no"]),)
        assert [rig.history.step(each) for each in rig.history.timeline.line(0)] == original


def test_a_stepped_fork_is_held_before_anything_runs():
    with running(graphs.loop()) as rig:
        rig.start({"n": 2})
        assert isinstance(rig.run(fork(rig, rig.after("work")), STEP), Held)
        assert (rig.head.entry.kind, rig.head.entry.tasks) == ("fork", ())


def test_an_edit_is_routed_again():
    with running(graphs.loop()) as rig:
        rig.start({"n": 2})
        rig.run(fork(rig, rig.after("check"), Edit("n", 1)))
        edit = next(step for step in rig.steps if step.entry.kind == "update")
        assert [(change.channel, change.effect, change.after) for change in edit.changes] == [("n", "edit", 1)]
        assert [(edge.source, edge.target, edge.back) for edge in edit.exits] == [("check", "work", True)]
        assert rig.values["log"] == [2, "check", 1, "check", 2, "check"]


@pytest.mark.parametrize("name", ["diamond", "sends", "commands", "nested", "channels", "dataclass"])
def test_an_edit_that_changes_nothing_keeps_every_route(name):
    build, graph_input = graphs.GRAPHS[name]
    with running(build()) as rig:
        rig.start(graph_input)
        original = [step for step in rig.steps if not step.entry.ns]
        if name == "channels" and not forks_delta_channels():
            assert "Upgrade it to fork" in rig.run(fork(rig, rig.after("a"))).message
            return
        for step in original[1:]:
            rig.run(fork(rig, rig.history.find(step.id), Edit("log", [])))
            edit = next(each for each in rig.steps if each.entry.kind == "update")
            assert edit.next == step.next
            assert rig.values["log"] == original[-1].values["log"]


def test_an_edit_at_the_start_may_set_a_field_outside_the_input():
    builder = graphs.StateGraph(graphs.Log, input_schema=graphs.Count).add_node("a", graphs.says("a"))
    with running(builder.add_edge(START, "a")) as rig:
        rig.start({"n": 0})
        rig.run(fork(rig, rig.after(START), Edit("log", ["mine"])))
        assert rig.values["log"] == ["mine", "a"]


def test_a_preview_tells_append_from_overwrite_and_stores_nothing():
    with running(graphs.loop()) as rig:
        rig.start({"n": 2})
        head = rig.head
        (appended,) = preview(rig, head, Edit("log", ["x"])).changes
        (overwritten,) = preview(rig, head, Edit("log", ["x"], overwrite=True)).changes
        assert (appended.effect, appended.after) == ("append", [2, "check", "x"])
        assert (overwritten.effect, overwritten.after) == ("overwrite", ["x"])
        assert rig.head == head


def test_edits_keep_types():
    with running(graphs.pydantic_state()) as rig:
        rig.start({"n": 0})
        rig.run(
            fork(rig, rig.after("pick"), Edit("item", {"name": "ink", "count": 4}), Edit("extras", [{"name": "x"}]))
        )
        assert rig.values["n"] == 4
        assert [value.name for value in (rig.values["item"], *rig.values["extras"])] == ["Item", "Item"]
    with running(graphs.chat(), thread_id="t2") as rig:
        rig.start(graphs.GRAPHS["chat"][1])
        reply = rig.values["messages"][-1]
        rig.run(fork(rig, rig.head, Edit("messages", [replace(reply, fields=reply.fields | {"content": "mine"})])))
        assert [(each.name, each.fields["content"]) for each in rig.values["messages"]] == [
            ("HumanMessage", "hi"),
            ("AIMessage", "mine"),
        ]


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (Edit("nn", 1), "no field 'nn'"),
        (Edit("n", "3"), "valid integer"),
        (Edit("n", -1), "greater than or equal to 0"),
        (Edit("item", {"name": "pen", "count": 0}), "count: Input should be greater than 0"),
        (Edit("extras", "text"), "TypeError"),
        (Edit("item", Object("nowhere", "Thing", {})), "nowhere"),
    ],
)
def test_a_bad_edit_is_explained_and_stores_nothing(edit, cause):
    with running(graphs.pydantic_state()) as rig:
        rig.start({"n": 0})
        before = dict(rig.history.timeline.outlines)
        assert cause in preview(rig, rig.head, edit).error
        refused = rig.run(fork(rig, rig.head, edit))
        assert isinstance(refused, Refused)
        assert cause in refused.message
        assert rig.history.timeline.outlines == before


def test_a_default_subgraph_offers_the_checkpoint_before_it():
    with running(graphs.nested()) as rig:
        rig.start({"n": 0})
        plan = plan_fork(rig.history, rig.after("one"))
        assert "cannot fork inside the subgraph inner" in plan.moved
        assert plan.step.id == rig.after("before").entry.id


@pytest.mark.parametrize(("edits", "result"), [((), 10), ((Edit("n", 7),), 70)])
def test_a_subgraph_with_its_own_checkpointer_forks_in_place(edits, result):
    with running(graphs.nested(True)) as rig:
        rig.start({"n": 0})
        original = rig.history.line
        assert rig.run(fork(rig, rig.after("one"), *edits)).ending.status == "finished"
        assert rig.values == {"log": ["before", "after"], "n": result}
        assert sum("one" in each.flow.nodes for each in rig.history.timeline.outlines.values()) == 1
        assert rig.history.timeline.line(0) == original
        assert [each.flow.nodes for each in rig.history.line[-3:]] == [("two",), ("inner",), ("after",)]


@pytest.mark.parametrize("culprit", ["node", "router"])
def test_a_failure_is_retried_from_where_it_happened(culprit):
    broken = {culprit}

    def flaky(part, result):
        def run(state):
            if part in broken:
                raise ValueError(f"the {part} broke")
            return result

        return run

    builder = graphs.chain(a=graphs.says("a"), b=flaky("node", {"log": ["b"]})).add_node("c", graphs.says("c"))
    with running(builder.add_conditional_edges("b", flaky("router", "c"), ["c", END])) as rig:
        failure = rig.start({"n": 0}).ending.failure
        assert (failure.node, failure.message) == ("b", f"ValueError: the {culprit} broke")
        assert "test_forks.py" in failure.traceback
        assert "langgraph" not in failure.traceback
        broken.clear()
        rig.run(continuation(rig.history))
        assert rig.values["log"] == ["a", "b", "c"]
