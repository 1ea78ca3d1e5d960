"""Rules about what nodes wrote, and what the channels made of it."""

import re
from collections.abc import Iterator

from backedge.base.text import plural
from backedge.findings.scene import Scene, mention, nearest, written
from backedge.history.effects import writes_by_channel
from backedge.model import ABSENT, END, START, Change, Finding, Returned, Task, Value, Write
from backedge.model.conventions import ROOT
from backedge.model.values import fingerprint, listed, shared_start
from backedge.model.wording import node_name, preview, who


def dropped_key(scene: Scene) -> Iterator[Finding]:
    step = scene.step
    known = [*((step.graph.channels or ()) if step.graph else ()), *step.values]
    returned = {note.task_id: note.strange_keys for note in step.noted(Returned)}
    for task in step.tasks:
        for key in _dropped(scene, task, returned.get(task.id, ())):
            if key in known and task.node == START:
                schema, fix = "input schema", f"Add {key!r} to the graph's input schema, or leave it out."
            elif near := nearest(key, known):
                schema, fix = "state", f"Did you mean {near!r}? If not, add {key!r} to the state's schema."
            else:
                schema, fix = "state", f"Add {key!r} to the state's schema, or leave it out."
            message = f"{who(task.node)} gave the key {key!r}, which the {schema} lacks, so LangGraph dropped it."
            evidence = [
                f"kept: {', '.join(dict(task.writes)) or 'nothing'}",
                f"channels: {', '.join(dict.fromkeys(known))}",
            ]
            yield scene.finding(task.node, message, fix, evidence, about=[key], clue=written(key))


def _dropped(scene: Scene, task: Task, keys: tuple[str, ...]) -> list[str]:
    step = scene.step
    # A subgraph is meant to take only part of its parent's state.
    if task.node == START and not step.entry.ns and scene.trail.previous and not step.caveats:
        # An untracked value leaves no write, and shows only among the updated channels.
        keys = scene.trail.previous.input_keys if step.checkpoint.updated else ()
    if not keys or not {END, ROOT}.isdisjoint(dict(task.writes)):
        return []
    kept = {*dict(task.writes), *step.checkpoint.updated}
    # A router is shown the keys that the state drops, and some graphs steer by one.
    routers = "".join(span.text for span in step.graph.nodes[task.node].routers) if step.graph else ""
    return [key for key in keys if not (key in kept or key.startswith("__") or re.search(mention(key), routers))]


def ignored_reducer(scene: Scene) -> Iterator[Finding]:
    for change in scene.step.changes:
        info = scene.channel(change.channel)
        if not (info and info.ignored and change.writes) or (change.effect, change.writes[0].node) == ("set", START):
            continue
        name, node, declared = info.ignored.name, change.writes[0].node, info.ignored.declaration
        why = "it is inside another type" if info.ignored.nested else "it is not the last item of Annotated"
        yield scene.finding(
            node,
            f"LangGraph does not apply {name} to {change.channel!r}, because {why}. Each write replaces the value.",
            f"Put Annotated outermost, with the reducer last: Annotated[…, {name}].",
            [*([declared.text.strip()] if declared else []), *_before_and_after(change)],
            about=[change.channel],
            shared=True,
            source=declared,
        )


def duplicated_items(scene: Scene) -> Iterator[Finding]:
    step = scene.step
    echoed = {(note.node, channel) for note in step.noted(Returned) for channel in note.echoed}
    for change in step.changes:
        if not _appends_everything(change):
            continue
        for write in change.writes:
            if not _repeats(scene, change, write.value, echoed=(write.node, change.channel) in echoed):
                continue
            if step.graph and write.node in step.graph.subgraphs:
                fix = f"Have the subgraph return only new items, or merge {change.channel!r} by id in its reducer."
            else:
                fix = f"Give only the new items for {change.channel!r}: its reducer adds them to the old ones."
            yield scene.finding(
                write.node,
                f"{who(write.node)} wrote back the {plural(len(change.before), 'item')} that {change.channel!r} "
                "already held, and its reducer appended the repeat.",
                fix,
                _before_and_after(change, write),
                about=[change.channel],
                clue=rf"{written(change.channel)}|return\b.*\bstate\b",
            )


def _appends_everything(change: Change) -> bool:
    """A reducer that drops repeats, as `add_messages` does, leaves the list shorter than this."""
    if change.effect != "append" or not isinstance(change.before, list) or not change.before:
        return False
    added = sum(len(listed(write.value)) for write in change.writes)
    return len(change.after) >= len(change.before) + added


def _repeats(scene: Scene, change: Change, write: Value, *, echoed: bool) -> bool:
    old = change.before
    if not (isinstance(write, list) and len(write) >= len(old) and shared_start(old, write) == len(old)):
        return False
    if echoed:
        return True
    # Equal items may be meant: one marker added each lap, or the same batch added twice.
    varied = len(set(map(fingerprint, write))) > 1
    if len(write) > len(old):
        return varied or len(old) >= 3
    earlier = scene.trail.previous.channels.get(change.channel) if scene.trail.previous else None
    return varied and earlier is not None and earlier.writes > 1


def write_conflict(scene: Scene) -> Iterator[Finding]:
    """Looks at the tasks that started from a checkpoint, since their step never gets one."""
    for channel, rivals in writes_by_channel(scene.step.checkpoint.tasks).items():
        if len(rivals) < 2 or not _takes_one_write(scene, channel, rivals):
            continue
        names = list(dict.fromkeys(node_name(write.node) for write in rivals))
        wrote = f"{' and '.join(names)} each wrote" if len(names) > 1 else f"{names[0]} wrote {len(rivals):,} values to"
        has = "has" if scene.channel(channel) else "seems to have"
        yield scene.finding(
            rivals[0].node,
            f"{wrote} {channel!r} in one step, and it {has} no reducer.",
            f"Give {channel!r} a reducer, as in Annotated[list, operator.add], or give each writer its own key.",
            (f"{node_name(write.node)} wrote {preview(write.value, 120)}" for write in rivals),
            about=[channel],
            clue=written(channel),
        )


def _takes_one_write(scene: Scene, channel: str, rivals: list[Write]) -> bool:
    if info := scene.channel(channel):
        return info.kind in ("LastValue", "LastValueAfterFinish")
    # Without the code: every task finished, yet no step came of it, and nothing suggests a reducer.
    tasks, tracked = scene.step.checkpoint.tasks, scene.trail.channels.get(channel)
    if len(tasks) != len(scene.step.next) or not all(task.finished for task in tasks):
        return False
    if tracked and tracked.reduces is not None:
        return not tracked.reduces
    return all(isinstance(write.value, str | int | float | None) for write in rivals)


def _before_and_after(change: Change, write: Write | None = None) -> list[str]:
    sides = [("before", change.before), *([("wrote", write.value)] if write else []), ("after", change.after)]
    return [f"{side}: {preview(value, 120)}" for side, value in sides if value is not ABSENT]
