"""After any sequence of step, fork, edit and resume, what is shown is what LangGraph says, and the past stands."""

import copy
import random
from contextlib import closing
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

import pytest

from backedge.history.continuation import continuation
from backedge.history.thread import History
from backedge.model import ABSENT
from backedge.model.protocol import Edit, Ended, Held, Refused, Start, Stop
from backedge.probe.internals import restored
from backedge.probe.serde import plain
from backedge.service.branching import plan_fork
from backedge.store.format import open_store
from backedge.store.saver import StoreSaver
from support.gallery import REPEATABLE, Example, without_random_ids
from support.oracle import with_saver
from support.rounds import ROUNDS
from support.running import RUN_ON, STEP, STEP_INTO, running

MOVES = 14


def said(text):
    return [{"role": "user", "content": text}]


INVESTIGATOR_EDITS = [Edit("steps", 9), Edit("errors", 0, overwrite=True), Edit("tokens", 5, overwrite=True)]
EDITS = {
    "rag": [Edit("query", "amber status ring"), Edit("retrievals", 1), Edit("trace", [], overwrite=True)],
    "support": [Edit("messages", said("Refund A-1002")), Edit("messages", said("Hello"), overwrite=True)],
    "investigator": [*INVESTIGATOR_EDITS, Edit("messages", said("Why does login loop?"))],
    "create_agent": [*INVESTIGATOR_EDITS, Edit("messages", said("Why does login loop?"))],
    "triage": [Edit("repairs", 5), Edit("ticket", "mine"), Edit("messages", said("An outage"))],
    "fanout": [
        Edit("domain", "prize.example"),
        Edit("reports", [{"source": "me", "risky": True, "detail": "a hunch"}]),
        Edit("reports", [], overwrite=True),
    ],
    "team": [Edit("task", "Explain login"), Edit("draft", ""), Edit("notes", "Mine."), Edit("turns", 9)],
}


class Wanderer:
    """A person who presses keys at random."""

    def __init__(self, rig, name, seed):
        self.rig, self.name, self.example, self.chance = rig, name, Example(name), random.Random(seed)
        self.event = rig.start(self.chance.choice(self.example.samples).input, self.stride())

    def stride(self):
        return self.chance.choice([STEP, STEP_INTO, RUN_ON])

    def move(self):
        self.chance.choices([self.go_on, self.fork, self.edit], [4, 1, 2])[0]()

    def go_on(self):
        rig = self.rig
        if isinstance(self.event, Held):
            self.event = rig.proceed(self.stride())
            return
        status = rig.history.status(rig.head)
        if rig.waiting:
            action = rig.resuming(self.chance.choice(self.example.answers(rig.waiting[0].value)))
        elif status in ("finished", "failed"):
            action = Start(self.chance.choice(self.example.samples).input)
        else:
            action = continuation(rig.history)
        self.event = rig.run(action, self.stride())
        assert not isinstance(self.event, Refused), self.event

    def edit(self):
        self.fork(self.chance.choice(EDITS[self.name]))

    def fork(self, *edits):
        rig = self.rig
        if isinstance(self.event, Held):
            rig.driver.send(Stop())
            self.event = rig.until(Ended)
        # The head is where people edit most, and where LangGraph stores an edit differently.
        anywhere = self.chance.choice(list(rig.history.timeline.outlines.values()))
        plan = plan_fork(rig.history, self.chance.choice([rig.head, anywhere, anywhere]))
        edits = () if plan.uneditable else edits
        older = branches(rig.history)
        # A head that is itself a fork or an edit has no future to keep apart, so LangGraph runs on from it in place.
        in_place = not edits and plan.step.id == rig.head.entry.id and plan.step.entry.kind in ("fork", "update")
        self.event = rig.run(replace(plan.fork, edits=edits), self.stride())
        assert not isinstance(self.event, Refused), self.event
        if in_place:
            older = [list(takewhile(lambda step: step.id != plan.step.id, line)) for line in older]
        check_kept(older, branches(rig.history))


def check_kept(older, newer):
    """A fork at the end of a branch goes on from it, so a branch may have grown."""
    for line in older:
        ids = [step.id for step in line]
        kept = [each[: len(line)] for each in newer if [step.id for step in each[: len(line)]] == ids]
        assert kept, "a branch is gone"
        for now, then in zip(kept[0], line, strict=True):
            assert now == then


def branches(history):
    lines = [history.timeline.line(index) for index in range(len(history.timeline.branches))]
    outlines = {outline.entry.id: outline for line in lines for outline in line}  # Branches share most of theirs.
    steps = {id_: history.step(outline) for id_, outline in outlines.items()}
    return [[steps[outline.entry.id] for outline in line] for line in lines]


def check_against_langgraph(history, graph):
    subgraphs = {(): graph} | {(name,): each for name, each in graph.get_subgraphs()}

    def snapshot(checkpoint_id, ns):
        place = {"thread_id": history.thread_id, "checkpoint_ns": ns, "checkpoint_id": checkpoint_id}
        return graph.get_state({"configurable": place})

    stored = list(graph.checkpointer.list({"configurable": {"thread_id": history.thread_id}}))
    steps = {step.id: step for line in branches(history) for step in line}
    assert steps.keys() == {each.checkpoint["id"] for each in stored}, "a checkpoint is on no branch"
    for step in steps.values():
        entry, after = step.entry, snapshot(step.id, step.entry.ns)
        assert step.values == plain(after.values)
        assert sorted(step.next) == sorted(task.name for task in after.tasks)
        assert step.caveats == ()
        if entry.parent_id is None:
            continue
        before = snapshot(after.parent_config["configurable"]["checkpoint_id"], entry.ns)
        assert step.before == plain(before.values)
        assert {change.channel for change in step.changes} >= {
            name for name in step.values if step.values[name] != step.before.get(name, ABSENT)
        }
        if entry.kind != "loop":
            assert step.tasks == ()
            continue
        assert {task.id: (task.node, dict(task.writes)) for task in step.tasks} == {
            task.id: (task.name, plain(task.result or {})) for task in before.tasks
        }
        results = {task.id: task.result or {} for task in before.tasks}
        for change in step.changes:
            # LangGraph's own channel, given the writes in the order that is shown, must reach the value that is shown.
            channel = restored(subgraphs[entry.namespace].channels[change.channel], before.values, change.channel)
            writes = [results[task.id][change.channel] for task in step.tasks if change.channel in results[task.id]]
            assert [write.value for write in change.writes] == plain(writes)
            channel = copy.deepcopy(channel)
            channel.update(copy.deepcopy(writes))
            reached = {change.channel: channel.get()} if channel.is_available() else {}
            stated = {name: value for name, value in after.values.items() if name == change.channel}
            assert without_random_ids(reached) == without_random_ids(stated)


def wander(name, seed):
    example = Example(name)
    with running(target=example.target, settings=example.settings, thread_id=f"{name}-{seed}") as rig:
        wanderer = Wanderer(rig, name, seed)
        for _ in range(MOVES):
            wanderer.move()
        if isinstance(wanderer.event, Held):
            rig.proceed()
        with closing(StoreSaver(open_store(Path(rig.program.db)))) as stored:
            check_against_langgraph(rig.history, with_saver(example.graph(), stored))
        assert branches(History.open(rig.source, rig.history.thread_id)) == branches(rig.history)


@pytest.mark.parametrize("seed", range(ROUNDS))
@pytest.mark.parametrize("name", REPEATABLE)
def test_any_sequence_of_moves(name, seed):
    wander(name, f"{name}{seed}")
