"""Every rule, by its code. To add one, write a pure function of a `Scene` and list it here and in docs/findings.md."""

from collections.abc import Callable, Iterable

from backedge.errors import BackedgeError
from backedge.findings import conversations, cycles, effects, routes, storage, writes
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
    "repeated-on-resume": effects.repeated_on_resume,
    "state-bloat": storage.state_bloat,
    "lossy-type": storage.lossy_type,
}

AT_DEAD_ENDS = frozenset({"write-conflict"})
"""These hold only for a checkpoint from which no step followed."""


def checked_codes(codes: Iterable[str]) -> frozenset[str]:
    chosen = frozenset(codes)
    for code in sorted(chosen - RULES.keys()):
        near = nearest(code, RULES)
        advice = f"Did you mean {near}?" if near else f"The codes are: {', '.join(RULES)}."
        raise BackedgeError(f"There is no finding {code!r}. {advice}")
    return chosen
