"""Rates over the agent's stored runs, read from their checkpoints with no graph."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby
from typing import Any, get_args

from backedge.agent.asking import TARGET
from backedge.agent.state import Ending
from backedge.agent.tables import table
from backedge.base.text import one_line, plural
from backedge.corpus.terms import terms
from backedge.history.thread import History
from backedge.model import Step, ThreadQuery
from backedge.sources.base import Source, all_threads

_PERIODS = {"day": "%Y-%m-%d", "week": "%G-W%V", "month": "%Y-%m"}
_RATES = {"abstain_rate": "abstained", "veto_rate": "vetoed", "retry_rate": "retried"}
_MOST_MISSING = 15


@dataclass(frozen=True)
class Run:
    """One question, taken to its end."""

    ended: datetime
    status: Ending
    attempts: int
    missing: tuple[str, ...]
    """What its last grade did not find, and so what the glossary did not supply."""


def stored_runs(source: Source) -> Iterator[Run]:
    """Only each thread's newest branch counts: a fork is the same question again."""
    for thread in all_threads(source, ThreadQuery()):
        if thread.target == TARGET:
            history = History.open(source, thread.id)
            yield from filter(None, (_ended_run(history.step(outline)) for outline in history.line))


def _ended_run(step: Step) -> Run | None:
    state: Any = step.values
    if not {"generate", "abstain", "veto"}.intersection(step.nodes) or state.get("status") not in get_args(Ending):
        return None
    if step.checkpoint.created_at is None:
        return None
    missing = tuple((state.get("grade") or {}).get("missing", ()))
    return Run(step.checkpoint.created_at.astimezone(), state["status"], state.get("attempt", 1), missing)


@dataclass(frozen=True)
class Stats:
    runs: tuple[Run, ...]
    by: str

    def to_json(self) -> dict[str, Any]:
        in_order = sorted(self.runs, key=lambda run: run.ended)
        periods = groupby(in_order, lambda run: run.ended.strftime(_PERIODS[self.by]))
        return _totals(self.runs) | {
            "periods": [{"period": period} | _totals(list(runs)) for period, runs in periods],
            "missing_terms": [{"term": term, "runs": count} for term, count in self._most_missing()],
        }

    def render(self) -> str:
        if not self.runs:
            return "No finished run of the bundled agent is stored. `backedge ask QUESTION` makes one."
        totals = self.to_json()
        rows = [[self.by.capitalize(), "Runs", *(name.capitalize() for name in _RATES.values())]]
        for row in (*totals["periods"], totals | {"period": "All"}):
            rows.append([row["period"], str(row["runs"]), *(f"{row[rate]:.0%}" for rate in _RATES)])
        missing = [[one_line(term, 40), plural(count, "run")] for term, count in self._most_missing()]
        if not missing:
            return table(rows)
        return f"{table(rows)}\n\nMost often missing from the evidence, for a glossary to supply:\n{table(missing)}"

    def _most_missing(self) -> list[tuple[str, int]]:
        """Inflections count together, as they would in a glossary."""
        spellings: dict[tuple[str, ...], str] = {}
        counts = Counter(
            term
            for run in self.runs
            for term in {spellings.setdefault(tuple(terms(word)), word) for word in run.missing}
        )
        return sorted(counts.items(), key=lambda item: (-item[1], item[0]))[:_MOST_MISSING]


def _totals(runs: Sequence[Run]) -> dict[str, Any]:
    counts = {status: sum(run.status == status for run in runs) for status in get_args(Ending)}
    counts["retried"] = sum(run.attempts > 1 for run in runs)
    rates = {rate: counts[name] / len(runs) if runs else None for rate, name in _RATES.items()}
    return {"runs": len(runs)} | counts | rates
