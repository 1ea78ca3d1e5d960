"""Says in which turn each channel of a state was last written."""

from collections.abc import Mapping
from typing import NamedTuple

from backedge.model import Step


class _Written(NamedTuple):
    turn: int
    turns: Mapping[str, int]
    """By channel. Steps that add nothing to it share one."""


class LastWrites:
    """Is given a thread's steps in order. A turn begins with each input to the root graph."""

    def __init__(self) -> None:
        self._at: dict[str, _Written] = {}

    def read(self, step: Step) -> None:
        entry = step.entry
        turn, turns = self._at.get(entry.parent_id or "", _Written(0, {}))
        if not entry.ns:
            turn = max(turn + (entry.kind == "input"), 1)
        elif caller := self._at.get(entry.anchor_id or ""):
            turn = caller.turn
        if new := {change.channel: turn for change in step.changes if turns.get(change.channel) != turn}:
            turns = {**turns, **new}
        self._at[entry.id] = _Written(turn, turns)

    def stale(self, step: Step) -> dict[str, int]:
        """Returns the channels whose values were last written in an earlier turn than the step's, with that turn."""
        turn, turns = self._at.get(step.id, _Written(0, {}))
        if step.entry.kind == "input":  # The turn has yet to write even its input.
            return {}
        return {channel: written for channel, written in turns.items() if written < turn and channel in step.values}
