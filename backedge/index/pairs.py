"""Pairs the threads of two recordings by their input, and says what changed."""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from backedge.base.generated import SHORTEST_ID
from backedge.index.reading import Reading
from backedge.index.summary import ThreadSummary, is_test
from backedge.model import ABSENT, Value
from backedge.model.comparing import comparable
from backedge.model.values import json_text, measure
from backedge.replays.matchers import Matching, shape
from backedge.replays.recorded import own_ids, period_of
from backedge.replays.times import Period

PASS_MARK = 0.5
"""A check passes with this score or more."""
Verdict = Literal["broke", "fixed", "changed", "same", "added", "removed"]

_UUID_OR_TIME = re.compile(r"[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}|\d{4}-\d\d-\d\d[T ]\d\d:\d\d:[\d.]+")


@dataclass(frozen=True)
class Outcome:
    """What came of one thread."""

    summary: ThreadSummary
    answer: str
    """Whole, unlike the summary's."""
    earlier_answers: tuple[str, ...]
    written: Mapping[str, Value]
    """The last value that a node gave each key, beside messages."""
    route: tuple[str, ...]
    tools: tuple[str, ...]
    score: float | None
    inputs: tuple[bytes, ...]
    """A digest of each run's input."""
    rough_input: bytes
    """A digest of the first input, without its UUIDs and timestamps."""
    arguments: list[Value]
    """Each tool's name with what it was given, in an order that does not depend on timing."""
    period: Period
    made: frozenset[str]
    """The first digits of the ids that its program made, where Backedge watched it."""

    @classmethod
    def of(cls, reading: Reading, score: float | None) -> "Outcome":
        inputs, uses = reading.inputs or [reading.first_state], reading.tool_uses
        arguments = (comparable([use.name, use.arguments]) for use in uses)
        return cls(
            summary=reading.summary,
            answer=reading.answer,
            earlier_answers=tuple(reading.answers.earlier),
            written={key: comparable(value) for key, value in reading.answers.written.items()},
            route=tuple(reading.route),
            tools=tuple(use.name for use in uses),
            score=score,
            inputs=tuple(map(_digest, inputs)),
            rough_input=_rough_digest(inputs[0]),
            arguments=sorted(arguments, key=lambda each: (shape(each), repr(each))),
            period=period_of(reading.history, tuple(reading.line)),
            made=own_ids(reading.history) or frozenset(),
        )

    @property
    def passes(self) -> bool | None:
        return None if self.score is None else self.score >= PASS_MARK


@dataclass(frozen=True)
class Pair:
    """The threads that one input began. An input that only one recording has lacks the other side."""

    before: Outcome | None
    after: Outcome | None

    @property
    def input(self) -> str:
        return next(side.summary.input for side in (self.before, self.after) if side)

    @cached_property
    def changed_keys(self) -> list[str]:
        """The keys to which the two sides' nodes gave different values."""
        if not (self.before and self.after):
            return []
        old, new, matching = self.before.written, self.after.written, _matching(self.before, self.after)
        return [key for key in {**old, **new} if not matching.is_alike(old.get(key, ABSENT), new.get(key, ABSENT))]

    @cached_property
    def changes(self) -> list[str]:
        """Names what differs. Time, tokens and cost always may, and do not count."""
        if not (self.before and self.after):
            return []
        old, new = self.before, self.after
        differs = {
            "status": old.summary.status != new.summary.status,
            "answer": old.answer != new.answer,
            "earlier answers": old.earlier_answers != new.earlier_answers,
            "result": bool(self.changed_keys),
            "route": old.route != new.route,
            "tool calls": not _matching(old, new).is_alike(old.arguments, new.arguments),
            "score": old.score != new.score,
        }
        return [name for name, is_different in differs.items() if is_different]

    @property
    def verdict(self) -> Verdict:
        if not (self.before and self.after):
            return "added" if self.after else "removed"
        if self.before.passes != self.after.passes:
            return "fixed" if self.after.passes else "broke"
        return "changed" if self.changes else "same"


@dataclass(frozen=True)
class SideTotal:
    """One side of the paired threads, added up."""

    failed: int
    errors: int
    steps: int
    tokens: int
    seconds: float | None
    cost: float | None
    passed: int | None

    @classmethod
    def of(cls, outcomes: Sequence[Outcome]) -> "SideTotal":
        summaries = [each.summary for each in outcomes]
        seconds = [each.seconds for each in summaries if each.seconds is not None]
        costs = [each.cost for each in summaries if each.cost is not None]
        passes = [each.passes for each in outcomes if each.passes is not None]
        return cls(
            failed=sum(each.status == "failed" for each in summaries),
            errors=sum(each.errors for each in summaries),
            steps=sum(each.steps for each in summaries),
            tokens=sum(each.tokens for each in summaries),
            seconds=sum(seconds) if seconds and len(seconds) == len(summaries) else None,
            cost=sum(costs) if costs else None,
            passed=sum(passes) if passes else None,
        )


@dataclass(frozen=True)
class Pairs:
    """Two recordings, compared."""

    pairs: Sequence[Pair]

    @property
    def verdicts(self) -> Counter[Verdict]:
        return Counter(pair.verdict for pair in self.pairs)

    @property
    def paired(self) -> list[tuple[Outcome, Outcome]]:
        return [(pair.before, pair.after) for pair in self.pairs if pair.before and pair.after]

    @property
    def totals(self) -> tuple[SideTotal, SideTotal]:
        """Before and after. A thread with no partner is left out, so that both sides add up the same inputs."""
        return SideTotal.of([old for old, _ in self.paired]), SideTotal.of([new for _, new in self.paired])


_MATCHERS: tuple[Callable[[Outcome], Hashable], ...] = (
    lambda each: (each.inputs, each.summary.graph, _test_of(each), each.summary.name),
    lambda each: (each.inputs, each.summary.graph, _test_of(each)),
    lambda each: (each.inputs, _test_of(each), each.summary.name),
    lambda each: (each.inputs, _test_of(each)),
    lambda each: each.inputs,
    lambda each: (each.inputs[0], _test_of(each), each.summary.name),
    lambda each: each.inputs[0],
    lambda each: (each.rough_input, _test_of(each)),
)
"""Threads are paired by the first of these under which they are equal. The strict ones tell repeated inputs apart."""


def pair_up(before: Sequence[Outcome], after: Sequence[Outcome]) -> Pairs:
    """Takes both sides oldest first. Threads that nothing tells apart are paired in that order."""
    partners: dict[int, Outcome] = {}
    unpaired = dict(enumerate(after))
    for key in _MATCHERS:
        waiting: defaultdict[Hashable, deque[int]] = defaultdict(deque)
        for index, new in unpaired.items():
            waiting[key(new)].append(index)
        for index, old in enumerate(before):
            if index not in partners and (alike := waiting.get(key(old))):
                partners[index] = unpaired.pop(alike.popleft())
    pairs = [Pair(old, partners.get(index)) for index, old in enumerate(before)]
    return Pairs([*pairs, *(Pair(None, new) for new in unpaired.values())])


def _test_of(outcome: Outcome) -> str:
    """A line's number moves with every edit, and so does not help to pair threads."""
    return outcome.summary.origin if is_test(outcome.summary.origin) else ""


def _digest(value: Value) -> bytes:
    return measure(comparable(value))[0]


def _rough_digest(value: Value) -> bytes:
    return measure(_UUID_OR_TIME.sub("", json_text(comparable(value))))[0]


class _Starts(frozenset[str]):
    """Holds any id that begins with one of these starts."""

    def __contains__(self, id_: object) -> bool:
        return super().__contains__(str(id_)[:SHORTEST_ID])


def _matching(old: Outcome, new: Outcome) -> Matching:
    """As in a replay, only what each run generated by itself may differ."""
    return Matching(old.period, new.period, made=_Starts(new.made), made_then=old.made)
