"""Why a branch began, and where two branches part."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, zip_longest

from backedge.base.text import one_line
from backedge.history.thread import History
from backedge.history.timeline import Line, StepOutline
from backedge.model import GraphInfo
from backedge.model.comparing import same_but_for_ids
from backedge.model.wording import headline

_SOON = 100


def reason_for(history: History, first: StepOutline) -> str:
    """A few words on a branch, from its first checkpoint."""
    if first.entry.parent_id is None:
        return "original"
    step = history.step(first)
    # An edit or an answer inside a subgraph shows in the root graph only as a fork.
    inner = history.timeline.within(first.entry.id) if first.entry.kind == "fork" else []
    if edit := next((each for each in (first, *inner[:1]) if each.entry.kind == "update"), None):
        if edit.entry.is_reroute:
            return "new route, on new code"
        return one_line(f"edit {', '.join(change.channel for change in history.step(edit).changes)}".strip(), 40)
    if first.entry.kind == "input":
        return f"input {headline(step.checkpoint.input, 34)}"
    asking = [history.step(each) for each in inner if any(task.interrupted for task in each.entry.tasks)]
    answers = [task.answers[-1] for each in (step, *asking) for task in each.checkpoint.tasks if task.answers]
    if first.entry.kind != "fork":
        return "resumed again"
    if answers:
        return f"answer {headline(answers[0], 33)}"
    parent = history.timeline.outlines.get(first.entry.parent_id)
    earlier = history.step(parent).graph if parent else None
    return "replay on new code" if earlier and step.graph and _differs(earlier, step.graph) else "replay"


def _differs(old: GraphInfo, new: GraphInfo) -> bool:
    """A subgraph that only running could show is no new code."""
    inner = (_differs(old.subgraphs[node], new.subgraphs[node]) for node in old.subgraphs.keys() & new.subgraphs.keys())
    return replace(old, subgraphs={}) != replace(new, subgraphs={}) or any(inner)


def first_difference(history: History, line: Line, other: Line) -> StepOutline | None:
    """The first outline of `line` whose nodes or state differ from the other branch's, if that is soon after the fork.

    Views wait for this. `trace_parting` reads on to the end.
    """
    return next((own for own, _ in filter(None, islice(trace_parting(history, line, other), _SOON))), None)


def trace_parting(history: History, line: Line, other: Line) -> Iterator[tuple[StepOutline, StepOutline] | None]:
    """None for each pair of steps that was read and is alike, and then an outline of each where they first differ.

    A replay begins with a copy of the checkpoint that it left, which shifts its step numbers, so copies are skipped.
    An edit, or a step past the other branch's end, has no counterpart, and is paired with the last step before it.
    """
    own_steps, other_steps = ([each for each in steps if each.entry.kind != "fork"] for steps in (line, other))
    if not own_steps or not other_steps:
        return
    last_own, last_theirs = own_steps[0], other_steps[0]
    for own, theirs in zip_longest(own_steps, other_steps):
        if own is None or theirs is None:
            yield own or last_own, theirs or last_theirs
            return
        if own is not theirs:
            states = (history.step(each).values for each in (own, theirs))
            if own.flow.nodes != theirs.flow.nodes or not same_but_for_ids(*states):
                own_edit, their_edit = (each.entry.kind == "update" for each in (own, theirs))
                yield last_own if their_edit > own_edit else own, last_theirs if own_edit > their_edit else theirs
                return
            yield None
        last_own, last_theirs = own, theirs
