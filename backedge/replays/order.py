"""Finds calls with effects that a task now makes in another order."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import pairwise

from backedge.history.calls import is_http_write
from backedge.model import Call, Step
from backedge.replays.results import Divergence
from backedge.replays.tape import subject


def out_of_order(old: Step, now: Step) -> Iterator[Divergence]:
    recorded = _sequential_calls(old)
    for place, ours in _sequential_calls(now).items():
        theirs = recorded.get(place, [])
        if Counter(each.name for each in theirs) == Counter(each.name for each in ours):
            for their, our in zip(theirs, ours, strict=True):
                if their.name != our.name:
                    message = f"{subject(our)} came before {their.name}, and in the recording after it."
                    yield Divergence("call", our.replay.path[-1], our.replay.path[:-1], old.entry.step + 1, message)


def _sequential_calls(step: Step) -> dict[object, list[Call]]:
    """Returns the tools and HTTP writes that each task called one after another. Calls that overlap have no order."""
    by_place = defaultdict(list)
    for call in sorted(step.own_noted(Call), key=lambda call: call.started_at):
        if (
            call.replay.path
            and not call.parent_id
            and (is_http_write(call) or (call.kind == "tool" and not call.tool_call_id))
        ):
            by_place[call.replay.path, call.replay.position, call.replay.lane].append(call)
    return {
        place: calls
        for place, calls in by_place.items()
        if all(one.started_at + one.seconds <= other.started_at for one, other in pairwise(calls))
    }
