"""Rules about what nodes do besides writing."""

import re
from collections.abc import Iterator, Sequence

from backedge.findings.scene import Scene, mention
from backedge.history.diff import diff
from backedge.model import Call, Change, Finding, Mutation, Note, Object, TaskRun
from backedge.model.values import parts
from backedge.model.wording import node_name, path_text, preview
from backedge.text import one_line

_IN_PLACE = r".*(\.(append|extend|insert|update|add|pop|remove|clear|sort|reverse|setdefault)\(|[^=!<>]=[^=])"


def mutated_state(scene: Scene) -> Iterator[Finding]:
    for note in scene.step.noted(Mutation) if scene.step.noted(TaskRun) else _unwritten(scene):
        evidence = [f"{note.path} was {note.before}", f"{note.path} became {note.after}"]
        channel, clue = note.channel, f"({mention(note.channel)}){_IN_PLACE}"
        if note.how == "reduced":
            info = scene.channel(channel)
            message = (
                f"The reducer {info.reducer if info else ''} changed {channel!r} in place, with a write from "
                f"{node_name(note.node)}. After a conditional edge, such a write is applied twice."
            )
            fix = "Have the reducer build a new value, as in `left + right` or `{**left, **right}`."
            yield scene.finding(note.node, message, fix, evidence, about=[channel], shared=True, clue=mention(channel))
            continue
        if _written_back_by_sibling(scene, note):
            continue
        suspects = [note.node, *note.alongside]
        likely = [node for node in suspects if any(re.search(clue, span.text) for span in scene.sources(node))]
        suspects = likely if len(likely) == 1 else suspects
        names = " or ".join(map(node_name, suspects))
        if note.how == "changed":
            message = f"{names} changed {channel!r} in place. No write records that, so a resumed run may not have it."
            fix = f"Leave the state as it is, and return the change: {{{channel!r}: …}}."
        elif scene.is_library(note.node):
            continue  # It uses its copy as scratch space, and the user could not change that.
        else:
            message = f"{names} assigned to {channel!r} in its copy of the state and did not return it, so it is lost."
            fix = f"Return the value: {{{channel!r}: …}}."
        yield scene.finding(suspects[0], message, fix, evidence, about=[channel], clue=clue)


def _written_back_by_sibling(scene: Scene, note: Mutation) -> bool:
    """The first of several parallel tasks to end sees the change, before the one that made it has returned it."""
    return any(
        write.node in note.alongside
        for change in scene.step.changes
        if change.channel == note.channel and change.reducer is None
        for write in change.writes
    )


def _unwritten(scene: Scene) -> Iterator[Mutation]:
    """What stored data shows by itself: a saver that stores whole states keeps a change that no task wrote."""
    step, previous = scene.step, scene.trail.previous
    # Across a resume, a value also changes if it does not come back as it went in.
    if step.caveats or not (scene.trail.unaided and previous and previous.unaided and step.checkpoint.updated):
        return
    node, *others = scene.trail.nodes
    for change in step.changes:
        if change.writes or change.channel in step.checkpoint.updated or not _both_hold_parts(change):
            continue
        deltas = diff({change.channel: change.before}, {change.channel: change.after})
        # LangGraph itself gives a message its id in place.
        if delta := next((each for each in deltas if each.path[-1] != "id" and not isinstance(each.old, Object)), None):
            sides = preview(delta.old, 120), preview(delta.new, 120)
            yield Mutation("", node, change.channel, "changed", path_text(delta.place), *sides, tuple(others))


def _both_hold_parts(change: Change) -> bool:
    """Some channels empty themselves after a step, and that is no change in place."""
    return parts(change.before) is not None and bool(parts(change.after))


def repeated_on_resume(scene: Scene) -> Iterator[Finding]:
    """Looks at the tasks that started from a checkpoint, so that it can warn while the interrupt waits."""
    notes = scene.step.own_notes
    interrupted = {run.task_id: run.node for run in scene.step.own_noted(TaskRun) if run.outcome == "interrupted"}
    for task_id, node in interrupted.items():
        if calls := _repeated(notes, task_id):
            names = ", ".join(dict.fromkeys(f"the {call.kind} {call.name}" for call in calls))
            yield scene.finding(
                node,
                f"{node_name(node)} calls {names} before interrupt(). Resuming runs the node from its start, "
                "which repeats the call.",
                "Move the call to a node of its own before this one, or wrap it in a @task.",
                (f"{call.name}: {one_line(call.prompt[-1].text if call.prompt else '', 120)}" for call in calls),
                clue=r"\.a?(invoke|stream|batch)\(",
            )


def _repeated(notes: Sequence[Note], task_id: str) -> list[Call]:
    """The calls of the task's last try that ended in an interrupt, less those that its finished try did not make."""
    calls: list[Call] = []
    before: list[Call] = []
    for note in notes:
        if isinstance(note, Call) and note.task_id == task_id:
            if note.kind != "task" and not note.durable and note.error is None:
                calls.append(note)
        elif isinstance(note, TaskRun) and note.task_id == task_id:
            if note.outcome == "interrupted":
                before = calls
            elif note.outcome == "finished":
                before = [call for call in before if any(again.name == call.name for again in calls)]
            calls = []
    return before
