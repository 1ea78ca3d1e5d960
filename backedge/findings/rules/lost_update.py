import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from backedge.findings.rule import Rule, Topic
from backedge.findings.scene import Scene, written
from backedge.findings.source import ranks_values
from backedge.model import ABSENT, CALLER, Finding, Path, Value, Write
from backedge.model.values import at, parts, same
from backedge.model.wording import node_name, path_text, preview

_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d\S*")


@Rule(
    "lost-update",
    Topic.STATE,
    what="Parallel tasks wrote different values under one key of a dict, and the merge kept one.",
    fix="Give each task a key of its own, run them one after another, or have the reducer combine the values.",
    not_reported="equal values; a reducer that combines or ranks them",
    unwatched="part",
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
