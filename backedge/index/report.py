"""Adds summaries up: problems by their cause, the work of each node and tool, and the edges taken."""

import math
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import get_args

from backedge.index.contrast import Contrast, Distinction
from backedge.index.summary import Problem, ProblemKey, ProblemKind, ThreadSummary, Work, is_test
from backedge.model.topology import EdgeKey


@dataclass
class ProblemGroup:
    """One problem, over all the threads that have it."""

    example: Problem
    sample: str
    """The newest thread that has it, from which the example is."""
    sampled_at: float = -1.0
    threads: int = 0
    count: int = 0
    bad: int = 0
    """How many of its threads are bad."""
    origins: Counter[str] = field(default_factory=Counter)
    """How often it came in each test, whatever the test's parameters, or from each line."""
    is_uniform: bool = True
    """Each thread said the very same."""

    @property
    def text(self) -> str:
        return self.example.said if self.is_uniform and self.count == self.threads else self.example.cause


@dataclass
class WorkTotal:
    """What one node or tool did in all the threads."""

    calls: int = 0
    errors: int = 0
    cost: float | None = None
    seconds: "array[float]" = field(default_factory=lambda: array("d"))

    def percentiles(self, *shares: float) -> list[float | None]:
        """Returns for each share the time within which that share of the timed calls ended."""
        ordered = sorted(self.seconds)
        return [ordered[math.ceil(share * len(ordered)) - 1] if ordered else None for share in shares]


@dataclass
class EdgeTotal:
    back: bool = False
    count: int = 0
    threads: int = 0


@dataclass(frozen=True)
class Report:
    threads: int
    bad: int
    statuses: Mapping[str, int]
    tokens: int
    cost: float | None
    problems: tuple[ProblemGroup, ...]
    """Failures, then tool errors, then findings. Within each kind, those of the most threads come first."""
    nodes: Mapping[str, WorkTotal]
    tools: Mapping[str, WorkTotal]
    edges: Mapping[EdgeKey, EdgeTotal]
    contrast: tuple[Distinction, ...]


def report_on(judged: Iterable[tuple[ThreadSummary, bool]], *, by_failure: bool = False) -> Report:
    """Takes each summary with whether it is bad, and keeps none. `by_failure` says that bad means failed."""
    statuses, bad, tokens, costs = Counter[str](), 0, 0, array("d")
    groups: dict[ProblemKey, ProblemGroup] = {}
    nodes, tools = defaultdict[str, WorkTotal](WorkTotal), defaultdict[str, WorkTotal](WorkTotal)
    edges, contrast = defaultdict[EdgeKey, EdgeTotal](EdgeTotal), Contrast(by_failure=by_failure)
    for summary, is_bad in judged:
        statuses[summary.status] += 1
        bad, tokens = bad + is_bad, tokens + summary.tokens
        if summary.cost is not None:
            costs.append(summary.cost)
        contrast.add(summary, is_bad=is_bad)
        for problem in summary.problems:
            if problem.key not in groups:
                groups[problem.key] = ProblemGroup(problem, summary.id)
            _add_problem(groups[problem.key], problem, summary, is_bad)
        _add_work(nodes, summary.nodes)
        _add_work(tools, summary.tools)
        _add_edges(edges, summary)
    kinds = get_args(ProblemKind)
    ranked = sorted(
        groups.items(), key=lambda item: (kinds.index(item[0][0]), -item[1].threads, -item[1].count, item[0])
    )
    return Report(
        threads=statuses.total(),
        bad=bad,
        statuses=dict(statuses.most_common()),
        tokens=tokens,
        cost=math.fsum(costs) if costs else None,
        problems=tuple(group for _, group in ranked),
        nodes=_busiest_first(nodes),
        tools=_busiest_first(tools),
        edges=_most_taken_first(edges),
        contrast=tuple(contrast.distinctions()),
    )


def edge_totals(summaries: Iterable[ThreadSummary]) -> dict[EdgeKey, EdgeTotal]:
    edges = defaultdict[EdgeKey, EdgeTotal](EdgeTotal)
    for summary in summaries:
        _add_edges(edges, summary)
    return _most_taken_first(edges)


def _add_edges(edges: defaultdict[EdgeKey, EdgeTotal], summary: ThreadSummary) -> None:
    for edge in summary.edges:
        total = edges[edge.namespace, edge.source, edge.target]
        total.back, total.count, total.threads = total.back or edge.back, total.count + edge.count, total.threads + 1


def _most_taken_first(edges: Mapping[EdgeKey, EdgeTotal]) -> dict[EdgeKey, EdgeTotal]:
    return dict(sorted(edges.items(), key=lambda item: (-item[1].count, item[0])))


def _add_problem(group: ProblemGroup, problem: Problem, summary: ThreadSummary, is_bad: bool) -> None:
    group.threads, group.count, group.bad = group.threads + 1, group.count + problem.count, group.bad + is_bad
    group.is_uniform &= problem.said == group.example.said
    if (moment := summary.updated_at.timestamp() if summary.updated_at else 0.0) > group.sampled_at:
        group.example, group.sample, group.sampled_at = problem, summary.id, moment
    origin = summary.origin.partition("[")[0] if is_test(summary.origin) else summary.origin
    if origin:
        group.origins[origin] += problem.count


def _add_work(totals: defaultdict[str, WorkTotal], works: Mapping[str, Work]) -> None:
    for name, work in works.items():
        total = totals[name]
        total.calls += work.calls
        total.errors += work.errors
        total.seconds.fromlist(work.seconds)
        if work.cost is not None:
            total.cost = (total.cost or 0.0) + work.cost


def _busiest_first(totals: Mapping[str, WorkTotal]) -> dict[str, WorkTotal]:
    return dict(sorted(totals.items(), key=lambda item: (-item[1].calls, item[0])))
