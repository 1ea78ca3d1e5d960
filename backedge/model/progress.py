"""Decides whether a loop is stuck. The probe's hold and the findings both ask here, so they always agree."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from backedge.model.messages import ToolCall, as_message
from backedge.model.notes import Call, Note, TaskRun
from backedge.model.values import Value, at

LONGEST_LAP = 100
REPEATED_TURNS = 3
WAIT_SECONDS = 0.1
"""A task that takes this long outside its model calls is taken to be waiting for something."""
_RECENT = 8

_Item = TypeVar("_Item")


class Stall(NamedTuple):
    code: str
    """The code of the finding that explains it."""
    reason: str


NO_PROGRESS = Stall("no-progress", "no progress: the cycle came round with its state unchanged")
REPEATED_TOOL_CALL = Stall("repeated-tool-call", "repeated tool call: three turns got the same results")


class Turns(NamedTuple):
    """The latest turns of a conversation in which a model made the same tool calls and got the same results."""

    length: int = 0
    waits: int = 0
    """The number of those turns in which the run waited."""
    results: tuple[tuple[ToolCall, Value], ...] = ()
    """The calls of the last whole turn, each with the content of its result."""
    unanswered: tuple[ToolCall, ...] = ()
    answered: tuple[tuple[ToolCall, Value], ...] = ()
    waited: bool = False

    @property
    def repeated(self) -> bool:
        # One slow turn, such as the first with its imports, does not make a loop a poll.
        return self.length >= REPEATED_TURNS and self.waits * 2 < self.length and not self.unanswered

    def after(self, added: Sequence[Value], *, waited: bool) -> Turns:
        """Follows the messages that one step added. The time of a step that only replies is the model's."""
        turns = self._replace(waited=True) if waited and not added else self
        for value in added:
            message = as_message(value)
            if message is None or message.role == "system":
                continue
            if message.tool_calls:
                turns = (_NO_TURNS if turns.unanswered else turns)._replace(unanswered=message.tool_calls)
            elif call := next((each for each in turns.unanswered if each.id == message.answers), None):
                turns = turns._with_result(call, at(value, ("content",)), waited=waited or turns.waited)
            else:
                turns = _NO_TURNS
        return turns

    def _with_result(self, call: ToolCall, content: Value, *, waited: bool) -> Turns:
        answered = (*self.answered, (call, content))
        if unanswered := tuple(each for each in self.unanswered if each is not call):
            return self._replace(unanswered=unanswered, answered=answered, waited=waited)
        results = tuple(sorted(answered, key=lambda result: _request(result[0]))) if self.answered else answered
        if len(results) != len(self.results) or not all(map(_is_repeat, results, self.results)):
            return Turns(1, waited, results)
        return Turns(self.length + 1, self.waits + waited, results)


_NO_TURNS = Turns()


@dataclass(frozen=True)
class Progress:
    """What one run of a graph or subgraph has done since it last had an input, an edit or an answer."""

    lap: tuple[tuple[str, ...], ...] = ()
    """The nodes of each step of a lap that has just come round with nothing changed. It is empty if none has."""
    turns: Mapping[str, Turns] = field(default_factory=dict)
    """The repeated turns of each channel that holds a conversation."""
    repeating: tuple[str, ...] = ()
    """The channels in which the last step ended a turn that is one repeat too many."""
    _marks: tuple[Hashable, ...] = ()
    _nodes: tuple[tuple[str, ...], ...] = ()

    @classmethod
    def start(cls, mark: Hashable) -> Progress:
        return cls(_marks=(mark,), _nodes=((),))

    def after(
        self, mark: Hashable, nodes: tuple[str, ...], added: Mapping[str, Sequence[Value]], *, waited: bool
    ) -> Progress:
        """Follows a step that the graph took by itself.

        `mark` is from `mark_of`, or None if the state is not known.
        `added` holds the messages that the step added to each channel.
        """
        turns = {
            channel: self.turns.get(channel, _NO_TURNS).after(added.get(channel, ()), waited=waited)
            for channel in {**self.turns, **added}
        }
        kept = 0 if waited else LONGEST_LAP
        marks, ran = self._marks[:kept], (nodes, *self._nodes[:kept])
        lap = ran[marks.index(mark) :: -1] if mark is not None and mark in marks else ()
        repeating = tuple(channel for channel in added if turns[channel].repeated)
        return Progress(lap, turns, repeating, (mark, *marks), ran)


class Waits:
    """The time that each task of one step has spent on anything but a model."""

    def __init__(self, notes: Iterable[Note] = ()) -> None:
        self._seconds: defaultdict[str, float] = defaultdict(float)
        for note in notes:
            self.add(note)

    @property
    def are_long(self) -> bool:
        return any(spent >= WAIT_SECONDS for spent in self._seconds.values())

    def add(self, note: Note) -> None:
        if isinstance(note, TaskRun):
            self._seconds[note.task_id] += note.seconds
        elif isinstance(note, Call):
            self.add_call(
                note.task_id, note.kind, note.seconds, 0.0 if note.parent_id else note.replay.recorded_seconds
            )

    def add_call(self, task_id: str, kind: str, seconds: float, saved_seconds: float) -> None:
        """A reused call counts with the time that it once took, since a poll is no runaway for being reused."""
        self._seconds[task_id] += -seconds if kind == "model" else saved_seconds


def mark_of(upcoming: Sequence[str], digests: Mapping[str, Hashable]) -> int:
    """Returns a number that is equal for checkpoints with the same state and the same tasks to come."""
    return hash((tuple(upcoming), frozenset(digests.items())))


def new_items(before: Sequence[_Item], after: Sequence[_Item], key: Callable[[_Item], Hashable]) -> Sequence[_Item]:
    """Returns the items at the end of a list that it did not hold before, though older ones may have gone."""
    if not before or (len(after) >= len(before) and key(after[len(before) - 1]) == key(before[-1])):
        return after[len(before) :]
    # An edit or a trim nearly always leaves one of the last items in place, so the rest need not be read.
    for known in (set(map(key, part)) for part in (before[-_RECENT:], before)):
        if end := next((end for end in range(len(after), 0, -1) if key(after[end - 1]) in known), 0):
            return after[end:]
    return after


def _is_repeat(result: tuple[ToolCall, Value], earlier: tuple[ToolCall, Value]) -> bool:
    """Says whether two calls asked the same and got the same, whatever their ids."""
    return result[1:] == earlier[1:] and _request(result[0]) == _request(earlier[0])


def _request(call: ToolCall) -> tuple[str, str]:
    try:
        return call.name, json.dumps(json.loads(call.args), sort_keys=True)
    except (ValueError, RecursionError):
        return call.name, call.args
