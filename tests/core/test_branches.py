"""Branches that begin inside subgraphs, and the places where two branches part."""

from dataclasses import replace

from backedge.history.blame import trace_origin
from backedge.history.branches import reason_for, trace_parting
from backedge.history.timeline import line_of
from backedge.model.protocol import Edit
from backedge.service.branching import plan_fork
from support import graphs
from support.running import running


def fork(rig, outline, *edits):
    rig.run(replace(plan_fork(rig.history, outline).fork, edits=edits))


def reasons(rig):
    return [reason_for(rig.history, branch.outlines[0]) for branch in rig.history.timeline.branches]


def origin_of(*arguments):
    return next(filter(None, trace_origin(*arguments)))


def parting(rig, line, other):
    return next(filter(None, trace_parting(rig.history, line, other)), None)


def test_an_edit_inside_a_subgraph_names_its_branch_and_is_blamed_only_for_what_it_wrote():
    inner = graphs.chain(one=graphs.says("one"), two=lambda state: {}).compile(checkpointer=True)
    with running(graphs.chain(inner=inner)) as rig:
        rig.start({"n": 0})
        fork(rig, rig.after("one"), Edit("n", 5))
        assert reasons(rig) == ["original", "edit n"]
        line = rig.history.line
        log, n = (origin_of(rig.history, line, line.index(rig.after("two")), (name,)) for name in ("log", "n"))
        assert (log.nodes, n.step.entry.kind) == (("one",), "update")


def test_an_answer_inside_a_subgraph_names_its_branch():
    with running(graphs.chain(inner=graphs.asks().compile())) as rig:
        rig.start({"n": 0})
        rig.run(rig.resuming("yes"))
        fork(rig, rig.after("draft"))
        rig.run(rig.resuming("no"))
        assert (reasons(rig), rig.values["log"]) == (["original", "answer no"], ["draft", "no", "send"])


def test_a_replay_does_not_part_and_an_edit_is_paired_with_what_it_edited():
    with running(graphs.loop()) as rig:
        rig.start({"n": 2})
        original, edited = rig.history.line, rig.after("work")
        fork(rig, edited)
        assert parting(rig, rig.history.line, original) is None
        fork(rig, edited, Edit("n", 2))
        edit = next(each for each in rig.history.line if each.entry.kind == "update")
        assert parting(rig, rig.history.line, original) == (edit, edited)
        assert parting(rig, original, rig.history.line) == (edited, edit)
        timeline = rig.history.timeline
        assert [line_of(timeline.branches, index) for index in range(3)] == [*map(timeline.line, range(3))]
