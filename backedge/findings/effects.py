"""Rules about what nodes do besides writing."""

import re
from collections.abc import Iterator, Sequence

from backedge.explain.wording import node_name
from backedge.findings.scene import Scene, mention
from backedge.model import Call, Finding, Mutation, Note, TaskRun
from backedge.text import one_line

_IN_PLACE = r".*(\.(append|extend|insert|update|add|pop|remove|clear|sort|reverse|setdefault)\(|[^=!<>]=[^=])"


def mutated_state(scene: Scene) -> Iterator[Finding]:
    for note in scene.step.noted(Mutation):
        evidence = [f"{note.path} was {note.before}", f"{note.path} became {note.after}"]
        channel, clue = note.channel, f"({mention(note.channel)}){_IN_PLACE}"
        if note.how == "reduced":
            info = scene.channel(channel)
            yield scene.finding(
                note.node,
                f"The reducer {info.reducer if info else ''} changed {channel!r} in place, with a write from "
                f"{node_name(note.node)}. After a conditional edge, such a write is applied twice.",
                "Have the reducer build a new value, as in `left + right` or `{**left, **right}`.",
                evidence,
                about=[channel],
                shared=True,
                clue=mention(channel),
            )
            continue
        suspects = [note.node, *note.alongside]
        likely = [node for node in suspects if any(re.search(clue, span.text) for span in scene.sources(node))]
        suspects = likely if len(likely) == 1 else suspects
        names = " or ".join(map(node_name, suspects))
        if note.how == "assigned":
            message = f"{names} assigned to {channel!r} in its copy of the state and did not return it, so it is lost."
            fix = f"Return the value: {{{channel!r}: …}}."
        else:
            message = f"{names} changed {channel!r} in place. No write records that, so a resumed run may not have it."
            fix = f"Leave the state as it is, and return the change: {{{channel!r}: …}}."
        yield scene.finding(suspects[0], message, fix, evidence, about=[channel], clue=clue)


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
