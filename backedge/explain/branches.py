"""Why a branch began, and where two branches part."""

from itertools import zip_longest

from backedge.explain.history import History
from backedge.explain.timeline import Line, Waypoint
from backedge.explain.wording import headline
from backedge.model.values import same
from backedge.text import one_line


def reason_for(history: History, first: Waypoint) -> str:
    """A few words on a branch, from its first checkpoint."""
    if first.entry.parent_id is None:
        return "original"
    step = history.step(first)
    if first.entry.kind == "update":
        return one_line(f"edit {', '.join(change.channel for change in step.changes)}".strip(), 40)
    if first.entry.kind == "input":
        return f"input {headline(step.record.input, 34)}"
    answers = [task.answers[-1] for task in step.record.tasks if task.answers]
    if first.entry.kind == "fork":
        return f"answer {headline(answers[0], 33)}" if answers else "replay"
    return "resumed again"


def first_difference(history: History, line: Line, other: Line) -> Waypoint | None:
    """The first waypoint of `line` whose nodes or state differ from the other branch's.

    A replay begins with a copy of the checkpoint that it left, which shifts its step numbers, so copies are skipped.
    """
    own_steps, other_steps = ([each for each in steps if each.entry.kind != "fork"] for steps in (line, other))
    for own, theirs in zip_longest(own_steps, other_steps):
        if own is None or theirs is None:
            return own
        if own is theirs:
            continue
        if own.flow.nodes != theirs.flow.nodes or not same(history.step(own).values, history.step(theirs).values):
            return own
    return None
