"""Every rule, by its code. To add one, write a pure function of a `Scene` and list it here and in docs/findings.md."""

from collections.abc import Callable, Iterable

from backedge.errors import BackedgeError
from backedge.findings import (
    channels,
    conversations,
    cycles,
    effects,
    interrupts,
    replies,
    routes,
    storage,
    subgraphs,
    writes,
)
from backedge.findings.scene import Scene, nearest
from backedge.model import Finding

RULES: dict[str, Callable[[Scene], Iterable[Finding]]] = {
    "dropped-key": writes.dropped_key,
    "missing-reducer": conversations.missing_reducer,
    "ignored-reducer": writes.ignored_reducer,
    "duplicated-items": writes.duplicated_items,
    "write-conflict": writes.write_conflict,
    "no-progress": cycles.no_progress,
    "unknown-route": routes.unknown_route,
    "double-route": routes.double_route,
    "stalled-join": routes.stalled_join,
    "mutated-state": effects.mutated_state,
    "orphan-tool-call": conversations.orphan_tool_call,
    "repeated-on-resume": interrupts.repeated_on_resume,
    storage.STATE_BLOAT: storage.state_bloat,
    "lossy-type": storage.lossy_type,
    "repeated-tool-call": cycles.repeated_tool_call,
    "cut-reply": replies.cut_reply,
    "invalid-tool-call": replies.invalid_tool_call,
    "swallowed-interrupt": interrupts.swallowed_interrupt,
    "swallowed-error": subgraphs.swallowed_error,
    "early-join": routes.early_join,
    "repeated-messages": conversations.repeated_messages,
    "ignored-reset": channels.ignored_reset,
    "lost-removal": subgraphs.lost_removal,
    "lost-update": channels.lost_update,
    "misrouted-answer": interrupts.misrouted_answer,
    "abandoned-interrupt": interrupts.abandoned_interrupt,
    "hidden-key": channels.hidden_key,
    "blocked-loop": effects.blocked_loop,
}

AT_DEAD_ENDS = frozenset({"write-conflict"})
"""These hold only for a checkpoint from which no step followed."""


def checked_codes(entries: Iterable[str]) -> frozenset[str]:
    """Checks that each entry is `CODE` or `CODE:NODE`."""
    checked = set()
    for entry in entries:
        code, colon, node = (part.strip() for part in str(entry).partition(":"))
        if code not in RULES:
            near = nearest(code, RULES)
            advice = f"Did you mean {near}?" if near else f"The codes are: {', '.join(RULES)}."
            raise BackedgeError(f"There is no finding {code!r}. {advice}")
        if colon and not node:
            raise BackedgeError(f"{entry!r} names no node. Write {code}:NODE, or {code} for every node.")
        checked.add(code + colon + node)
    return frozenset(checked)
