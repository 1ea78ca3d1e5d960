"""Says what sets bad threads apart from good ones, and leaves out what chance would explain."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from typing import Any

from backedge.index.summary import ThreadSummary
from backedge.model import END
from backedge.model.wording import edge_text

Trait = tuple[Any, ...]
"""Something that a thread has or lacks: its kind, and then what tells it from others of that kind."""

_FALSE_ALARMS = 0.05
"""The chance that labels which mean nothing give even one difference."""
_LAPS = (2, 3, 5, 10, 20, 50, 100)
_CALLS = (2, 3, 5, 10)


@dataclass(frozen=True)
class Distinction:
    """A trait, with how many bad threads and good threads have it."""

    trait: Trait
    bad: int
    good: int
    chance: float
    """Its p-value, before the correction for the number of traits."""

    @property
    def what(self) -> str:
        match self.trait:
            case ("tool", name, 1):
                return f"called {name}"
            case ("tool", name, times):
                return f"called {name} {times} or more times"
            case ("edge", namespace, source, target):
                return f"went {edge_text((namespace, source, target))}"
            case ("laps", laps):
                return f"went {laps} or more laps in one run"
            case ("errors", name):
                return f"got an error from {name}"
            case ("finding", code, where):
                return f"has the finding {code}{where and ' in '}{where}"
        _, kind, where, cause, _ = self.trait
        return f"{where or 'the run'} {'failed' if kind == 'failure' else 'gave'}: {cause}"


def traits_of(summary: ThreadSummary) -> Iterator[Trait]:
    for name, work in summary.tools.items():
        yield "tool", name, 1
        if work.calls > 1:
            yield from (("tool", name, times) for times in _CALLS if work.calls >= times)
        if work.errors:
            yield "errors", name
    yield from (("edge", each.namespace, each.source, each.target) for each in summary.edges)
    yield from (("laps", laps) for laps in _LAPS if summary.laps >= laps)
    yield from (("problem", *each.key) for each in summary.problems if not each.code)
    yield from {("finding", each.code, each.where) for each in summary.problems if each.code}


def step_with(summary: ThreadSummary, trait: Trait) -> str | None:
    """Returns the id of the first step that shows a trait, or None if the thread lacks it. Any problem is a trait."""
    problems, edges = summary.problems, summary.edges
    match trait:
        case ("tool", name, times):
            steps = [work.checkpoint_id] if (work := summary.tools.get(name)) and work.calls >= times else []
        case ("edge", *key):
            steps = [each.checkpoint_id for each in edges if each.key == tuple(key)]
        case ("laps", laps):
            steps = [each.checkpoint_id for each in edges if each.back and summary.laps >= laps]
        case ("errors", name):
            steps = [each.checkpoint_id for each in problems if each.key[:2] == ("tool-error", name)]
        case ("finding", code, where):
            steps = [each.checkpoint_id for each in problems if (each.code, each.where) == (code, where)]
        case _:
            steps = [each.checkpoint_id for each in problems if each.key == trait[1:]]
    return next(iter(steps), None)


class Contrast:
    """Counts traits on both sides. Each is tested by Fisher's exact test, with Bonferroni's correction."""

    def __init__(self, *, by_failure: bool) -> None:
        """`by_failure` says that the bad threads are the failed ones, of which failing and not ending tell nothing."""
        self._by_failure = by_failure
        self._counts = Counter[Trait](), Counter[Trait]()
        self._sizes = [0, 0]

    def add(self, summary: ThreadSummary, *, is_bad: bool) -> None:
        self._sizes[is_bad] += 1
        self._counts[is_bad].update(traits_of(summary))

    def distinctions(self) -> list[Distinction]:
        """Returns what bad threads have, then what they lack, the strongest first. Of a trait's degrees, one stays."""
        (goods, bads), (good, bad) = self._sizes, self._counts
        tables = {trait: (bad[trait], good[trait]) for trait in (*bad, *good) if not self._is_given(trait)}
        limit = _limit([_least_chance(sum(each), bads, goods) for each in tables.values()])
        chances = {each: _chance(*each, bads, goods) for each in set(tables.values())}
        found = [Distinction(trait, *each, chances[each]) for trait, each in tables.items() if chances[each] <= limit]
        kept: dict[Trait, Distinction] = {}
        for each in sorted(found, key=lambda each: (each.chance, each.trait[0] == "errors", each.what)):
            kept.setdefault(_subject(each), each)
        return sorted(kept.values(), key=lambda each: each.bad * goods < each.good * bads)

    def _is_given(self, trait: Trait) -> bool:
        return self._by_failure and (trait[:2] == ("problem", "failure") or (trait[0] == "edge" and trait[3] == END))


def _subject(found: Distinction) -> Trait:
    """Is equal for the degrees of one trait, and for a tool's errors and the one cause that they all have."""
    match found.trait:
        case ("errors", name) | ("problem", "tool-error", name, _, _):
            return "errors", name, found.bad, found.good
        case ("tool" | "laps", *_):
            return found.trait[:-1]
    return found.trait


def _limit(least_chances: list[float]) -> float:
    """Tarone's rule: a trait too rare or too common ever to pass does not count against the others."""
    ordered = [*sorted(least_chances), 1.0, 1.0]
    return next(_FALSE_ALARMS / tests for tests in count(1) if ordered[tests] > _FALSE_ALARMS / tests)


def _least_chance(having: int, bads: int, goods: int) -> float:
    """Returns the lowest p-value that a trait of so many threads could have."""
    extremes = max(having - goods, 0), min(having, bads)
    return min(_chance(bad, having - bad, bads, goods) for bad in extremes)


def _chance(bad: int, good: int, bads: int, goods: int) -> float:
    """Returns twice the smaller tail of the hypergeometric distribution."""
    if bad * goods < good * bads:
        bad, good, bads, goods = good, bad, goods, bads
    term = math.exp(_log_choices(bads, bad) + _log_choices(goods, good) - _log_choices(bads + goods, bad + good))
    total = 0.0
    while term > total * 1e-9:
        total += term
        term *= (bads - bad) * good / ((bad + 1) * (goods - good + 1))
        bad, good = bad + 1, good - 1
    return min(2 * total, 1.0)


def _log_choices(among: int, chosen: int) -> float:
    return math.lgamma(among + 1) - math.lgamma(chosen + 1) - math.lgamma(among - chosen + 1)
