"""Decides whether a run has stopped making progress. The probe holds a run by it, and the findings report by it."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple


class Stall(NamedTuple):
    code: str
    """That of the finding which explains it."""
    reason: str


NO_PROGRESS = Stall("no-progress", "no progress: the cycle came round with its state unchanged")


def mark_of(upcoming: Sequence[str], digests: Mapping[str, Hashable]) -> int:
    """A number that is equal for checkpoints with the same state and the same tasks to come."""
    return hash((tuple(upcoming), frozenset(digests.items())))


class Progress:
    """Follows one run of a graph or subgraph, from the checkpoint at which it began or was resumed."""

    def __init__(self) -> None:
        self._marks: set[int] = set()
        self._reported: set[str] = set()

    def stall(self, mark: int, values: Mapping[str, Any]) -> Stall | None:
        """Takes each checkpoint in turn. Each kind of stall is given once, since a user who continues means it."""
        stalls = [NO_PROGRESS] if mark in self._marks else []
        self._marks.add(mark)
        stall = next((each for each in stalls if each.code not in self._reported), None)
        if stall:
            self._reported.add(stall.code)
        return stall
