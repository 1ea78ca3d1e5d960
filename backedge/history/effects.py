"""What a step's writes did to each channel."""

import math
from collections.abc import Iterable, Mapping, Sequence

from backedge.history.diff import reorderings
from backedge.model import ABSENT, Change, ChannelInfo, Effect, Task, Unknown, Value, Write
from backedge.model.conventions import is_overwrite
from backedge.model.masks import holds_mask
from backedge.model.values import listed, same, shared_start

Values = Mapping[str, Value]


def changes(
    before: Values, after: Values, tasks: Iterable[Task], channels: Mapping[str, ChannelInfo] | None
) -> tuple[Change, ...]:
    """One change for each channel that was written or differs. With no `channels`, effects are inferred."""
    written = writes_by_channel(tasks)
    found = []
    for channel in dict.fromkeys([*after, *before, *written]):
        old, new, writes = before.get(channel, ABSENT), after.get(channel, ABSENT), tuple(written.get(channel, ()))
        if not writes and (isinstance(old, Unknown) or isinstance(new, Unknown) or same(old, new)):
            continue
        info = channels.get(channel) if channels else None
        effect = _effect(old, new, [write.value for write in writes], info)
        guessed = info is None or isinstance(old, Unknown) or isinstance(new, Unknown)
        found.append(Change(channel, effect, old, new, writes, info.reducer if info else None, inferred=guessed))
    return tuple(found)


def writes_by_channel(tasks: Iterable[Task]) -> dict[str, list[Write]]:
    written: dict[str, list[Write]] = {}
    for task in tasks:
        for channel, value in task.writes:
            written.setdefault(channel, []).append(Write(task.node, value))
    return written


def extends(old: Value, new: Value) -> bool:
    """Whether `new` is `old` with more at its end."""
    if isinstance(old, str) and isinstance(new, str):
        return len(new) > len(old) and new.startswith(old)
    return isinstance(old, list) and isinstance(new, list) and len(new) > len(old) == shared_start(old, new)


def _effect(old: Value, new: Value, writes: Sequence[Value], info: ChannelInfo | None) -> Effect:
    reduced = info is None or info.reducer is not None
    if reduced and any(map(is_overwrite, writes)):
        return "overwrite"
    if isinstance(old, Unknown) or isinstance(new, Unknown):
        return "merge" if reduced else "replace"
    if same(old, new) and not any(reorderings(old, new)):
        if not any(map(holds_mask, writes)):
            return "unchanged"
        return "merge" if info and info.reducer else "replace"
    if not reduced or not writes or (info is None and len(writes) == 1 and same(writes[0], new)):
        return "set" if old is ABSENT else "replace"
    if info and info.kind == "Topic" and old is not ABSENT and _holds_only(new, writes):
        return "replace"
    if old is ABSENT and isinstance(new, list | str):
        old = type(new)()
    if extends(old, new) and (isinstance(new, list) or new == old + "".join(map(str, writes))):
        return "append"
    # From zero, a sum looks like a maximum, and like much else.
    if _is_sum(old, new, writes) and (old != 0 or (info is not None and info.reducer == "operator.add")):
        return "add"
    return "merge"


def _holds_only(topic: Value, writes: Sequence[Value]) -> bool:
    """A topic that does not accumulate is emptied at each step."""
    return isinstance(topic, list) and len(topic) == sum(len(listed(each)) for each in writes)


def _is_sum(old: Value, new: Value, writes: Sequence[Value]) -> bool:
    terms = [0 if old is ABSENT else old, *writes]
    if not all(type(number) in (int, float) for number in (*terms, new)):
        return False
    return bool(math.isclose(sum(terms), new, rel_tol=1e-12) if isinstance(new, float) else sum(terms) == new)
