from collections.abc import Iterator

from backedge.base.text import plural
from backedge.findings.rule import Rule, Topic
from backedge.findings.scene import Scene, before_and_after, written
from backedge.model import Change, Finding, Returned, Value
from backedge.model.values import fingerprint, listed, shared_start
from backedge.model.wording import who


@Rule(
    "duplicated-items",
    Topic.STATE,
    what="A write to an appending list began with all that the list held: a node returned the whole state, or "
    "a subgraph shares the key.",
    fix="Return only the new items.",
    not_reported="an equal item or batch appended again; `Overwrite`; a reducer that drops repeats",
    unwatched="part",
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
                before_and_after(change, write),
                fix=fix,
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
