"""Debugging a graph whose nodes are members of a `(str, Enum)`. Each test compares it with plain names."""

from dataclasses import replace

import pytest
from probe.programs import enum_names
from probe.programs.enum_names import Step, build

import backedge
from backedge.model import Edited, TaskRun
from backedge.model.protocol import Breakpoint, Edit, Held, Restore, SetBreakpoints, TaskStarted
from backedge.service.branching import plan_fork
from support import cli
from support.running import RUN_ON, running
from support.warm import python_command
from support.watching import watching

BREAKPOINTS = (
    Breakpoint("before", ("go",)),
    Breakpoint("after", ("team", "inner")),
    Breakpoint("before", ("team", "deep", "leaf")),
    Breakpoint("after", ("join",)),
)


def alike(scenario):
    """Returns what a scenario gives with plain names, which it must give with the enum's too."""
    results = []
    for name, thread_id in ((str, "plain"), (Step, "enum")):
        with running(build(name), thread_id=thread_id) as rig:
            results.append(scenario(rig))
    assert repr(results[1]) == repr(results[0])
    return results[0]


def started(events):
    return sorted(event.path for event in events if isinstance(event, TaskStarted))


def test_breakpoints_hold_it_and_running_nodes_have_their_names():
    def scenario(rig):
        rig.driver.send(SetBreakpoints(BREAKPOINTS))
        holds, event = [], rig.start({"n": 1})
        while isinstance(event, Held):
            holds += [(hold.namespace, hold.reason) for hold in event.holds]
            event = rig.proceed()
        noted = sorted(note.node for step in rig.steps for note in step.noted(TaskRun))
        return holds, started(rig.events), noted

    holds, paths, _ = alike(scenario)
    assert [namespace for namespace, _ in holds] == [(), ("team",), ("team", "deep"), ()]
    assert ("team", "deep", "leaf") in paths


def test_a_failure_names_its_node():
    assert alike(lambda rig: rig.start({"n": 0}).ending.failure.node) == "team/deep/leaf"


def test_an_interrupt_is_answered():
    def scenario(rig):
        rig.start({"n": 1})
        return rig.run(rig.resuming("yes")).ending.status, rig.values["log"][-1]

    assert alike(scenario) == ("finished", "yes")


@pytest.mark.parametrize("edits", [(), (Edit("n", 3),)], ids=["unchanged", "edited"])
@pytest.mark.parametrize("node", ["fan", "work", "go", "side", "join", "inner", "leaf"])
def test_a_fork_goes_on_from_any_step(node, edits):
    def scenario(rig):
        rig.start({"n": 1})
        ended = rig.run(replace(plan_fork(rig.history, rig.after(node)).fork, edits=edits))
        steps = [(step.entry.namespace, step.nodes, step.next, step.noted(Edited)) for step in rig.steps]
        return ended.ending.status, rig.values, steps

    status, values, _ = alike(scenario)
    assert (status, values["log"]) == ("paused", ["ran"] * 5)
    assert (values["n"] == 112) == (not edits)


@pytest.mark.parametrize("name", [str, Step])
def test_a_changed_router_in_a_subgraph_decides_again(name):
    with running(build(name)) as rig:
        rig.start({"n": 1})
    with running(build(name, after_leaf=None)) as rig:
        plan = plan_fork(rig.history, rig.after("leaf"))
        rig.run(replace(plan.fork, routing=rig.history.launch.routing))
        assert rig.values["n"] == 12


def test_a_recorded_update_goes_on_to_its_nodes():
    def scenario(rig):
        rig.start({"n": 1})
        rig.run(Restore({"n": 2}, next=("go",)))
        return rig.values["n"]

    assert alike(scenario) == 106


def test_a_thread_replays():
    with running(build(Step)) as rig:
        rig.start({"n": 1})
        rig.run(rig.resuming("yes"))
    assert [each.result for each in backedge.replay("t", build(Step))] == ["same"]
    with pytest.raises(backedge.Diverged, match="leaf"):
        backedge.replay("t", build(Step, after_leaf=None))


def test_a_watched_program_is_held_and_resumed():
    with watching(*python_command(enum_names.__file__), breakpoints=BREAKPOINTS) as watched:
        holds = []
        for _ in BREAKPOINTS:
            (run,) = watched.until(lambda: [each for each in watched.held if each.holds[0] not in holds])
            holds.append(run.holds[0])
            watched.debugger.proceed(run.id, RUN_ON)
        watched.finish()
        assert [hold.namespace for hold in holds] == [(), ("team",), ("team", "deep"), ()]
        assert repr(("team", "deep")) in repr(started(watched.events))
        assert watched.steps(watched.runs[-1])[-1].values["log"][-1] == "yes"


def test_a_recorded_command_has_no_finding_and_replays(tmp_path):
    command, file = python_command(enum_names.__file__), tmp_path / "run.db"
    cli.backedge("record", "--strict", "--out", file, "--", *command, fresh=True)
    assert "same" in cli.backedge("replay", file, "--", *command, fresh=True).stdout
