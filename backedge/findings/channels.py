"""Rules about writes and reads that a channel's reducer or a type hint made pointless."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from backedge.base.text import plural
from backedge.findings.scene import Scene, written
from backedge.findings.source import keys_read, only_empties, ranks_values
from backedge.model import ABSENT, CALLER, START, Finding, Path, SourceSpan, Task, Unknown, Value, Write
from backedge.model.values import at, parts, same
from backedge.model.wording import node_name, path_text, preview

_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d\S*")


def ignored_reset(scene: Scene) -> Iterator[Finding]:
    """Only the node's code tells a reset from a search with no hits."""
    for change in scene.step.changes:
        held = change.before
        if change.effect != "unchanged" or not change.reducer or not (isinstance(held, list | dict) and held):
            continue
        for node, value in ((write.node, write.value) for write in change.writes):
            info = scene.node(node)
            if value != type(held)() or not (info and info.source) or scene.is_library(node):
                continue
            if only_empties(info.source, change.channel):
                yield scene.finding(
                    node,
                    f"{node_name(node)} wrote {preview(value)} to {change.channel!r}, whose reducer adds to it, "
                    f"so its {plural(len(held), 'item')} stayed.",
                    f"To empty it, write Overwrite({preview(value)}), from langgraph.types. "
                    "To change nothing, leave the key out.",
                    [f"still holds: {preview(held, 120)}", f"reducer: {change.reducer}"],
                    about=[change.channel],
                    clue=written(change.channel),
                )


def lost_update(scene: Scene) -> Iterator[Finding]:
    for change in scene.step.changes:
        writes = [write for write in change.writes if write.node != CALLER]
        if len(writes) < 2 or change.effect not in ("merge", "unchanged"):
            continue
        info = scene.channel(change.channel)
        source = info.reducer_source if info else None
        is_plain = change.reducer == "operator.or_" or (source is not None and not ranks_values(source))
        for path, kept, lost in _collisions((change.channel,), change.before, change.after, writes):
            # A reducer may be keeping the highest or the newest on purpose.
            if not is_plain and (source or not isinstance(kept.value, str | dict | list)):
                continue
            names = " and ".join(dict.fromkeys(node_name(write.node) for write in (*lost, kept)))
            yield scene.finding(
                lost[0].node,
                f"Parallel tasks of {names} wrote different values to {path_text(path)}, and the merge kept one.",
                "Give each task a key of its own, run them one after another, or have the reducer combine the values.",
                [
                    *(f"lost, from {node_name(write.node)}: {preview(write.value, 120)}" for write in lost),
                    f"kept, from {node_name(kept.node)}: {preview(kept.value, 120)}",
                ],
                about=[change.channel],
                clue=written(change.channel),
            )


def _collisions(
    path: Path, before: Value, after: Value, writes: Sequence[Write]
) -> Iterator[tuple[Path, Write, list[Write]]]:
    """Yields (place, the write that was kept, those that were lost) for each key that several writes gave."""
    if not isinstance(after, dict):
        return
    by_key: defaultdict[object, list[Write]] = defaultdict(list)
    for write in writes:
        for key, value in write.value.items() if isinstance(write.value, dict) else ():
            by_key[key].append(Write(write.node, value))
    for key, rivals in by_key.items():
        if len(rivals) < 2 or key not in after:
            continue
        old, new = at(before, (key,)), after[key]
        if not same(rivals[-1].value, new):
            yield from _collisions((*path, key), old, new, rivals)
        elif lost := [each for each in rivals if not same(each.value, old) and not _includes(new, each.value)]:
            yield (*path, key), rivals[-1], lost


def _includes(kept: Value, other: Value) -> bool:
    """Says whether one value holds all that another does, but for the times at which they were written."""
    ours, theirs = parts(kept), parts(other)
    if isinstance(ours, dict) and isinstance(theirs, dict):
        return all(_includes(ours.get(key, ABSENT), value) for key, value in theirs.items())
    if isinstance(ours, list) and isinstance(theirs, list):
        return all(value in ours for value in theirs)
    are_times = all(isinstance(each, str) and _TIME.fullmatch(each) for each in (kept, other))
    return other is None or are_times or same(kept, other)


def hidden_key(scene: Scene) -> Iterator[Finding]:
    step = scene.step
    failed = step.checkpoint.failed
    for task, seen in (*((task, step.before) for task in step.tasks), *((task, step.values) for task in failed)):
        own_writes = dict(task.writes)
        for span, visible, is_router in _readers(scene, task):
            state = {**seen, **own_writes} if is_router else seen
            for key, line in keys_read(span).items():
                if key in visible or key not in state or isinstance(state[key], Unknown):
                    continue
                reader = f"The router after {node_name(task.node)}" if is_router else node_name(task.node)
                finding = scene.finding(
                    task.node,
                    f"{reader} reads {key!r}, which the state has, but a type hint keeps from it.",
                    f"Hint its state with a schema that has {key!r}: LangGraph passes on only the hinted keys.",
                    [f"in the state: {key} = {preview(state[key], 100)}", f"it is given: {', '.join(visible)}"],
                    about=[key],
                )
                yield replace(finding, location=(span.path, line))


def _readers(scene: Scene, task: Task) -> Iterator[tuple[SourceSpan, Sequence[str], bool]]:
    """Yields (function, the keys that it is given, whether it is a router) for the user's code in a task."""
    info = scene.node(task.node)
    if info is None or info.triggers:
        return
    if not (own := scene.sources(task.node)):
        return
    if info.source and info.source in own and task.sent is ABSENT:
        yield info.source, info.reads, False
    for router, hinted in zip(info.routers, info.router_reads, strict=False):
        # A router with no hint is given what its node's hint allows, and what the node returned.
        if router in own and (hinted is not None or task.node != START):
            yield router, [*info.reads, *dict(task.writes)] if hinted is None else hinted, True
