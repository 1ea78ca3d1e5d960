"""The JSON of summaries, reports and comparisons. These fields are public, as those of `shapes` are."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from backedge.index.report import ProblemGroup, Report, WorkTotal
from backedge.index.summary import ThreadSummary
from backedge.service.listing import thread_json

if TYPE_CHECKING:
    from backedge.index.pairs import Outcome, Pairs

Json = dict[str, Any]


def summary_json(summary: ThreadSummary) -> Json:
    names = ("input", "answer", "steps", "seconds", "tokens", "cost", "errors", "findings", "tags", "metadata")
    return {**thread_json(summary.thread), **{name: getattr(summary, name) for name in names}, **_origin(summary)}


def report_json(report: Report) -> Json:
    edges = [
        {"namespace": list(namespace), "from": source, "to": target, **vars(total)}
        for (namespace, source, target), total in report.edges.items()
    ]
    return {
        "threads": report.threads,
        "bad": report.bad,
        "statuses": report.statuses,
        "tokens": report.tokens,
        "cost": report.cost,
        "problems": [_problem(group) for group in report.problems],
        "contrast": [{"what": each.what, "bad": each.bad, "good": each.good} for each in report.contrast],
        "nodes": list(_work(report.nodes)),
        "tools": list(_work(report.tools)),
        "edges": edges,
    }


def pairs_json(compared: "Pairs") -> Iterator[Json]:
    """Yields a line for each pair, and then the totals."""
    for pair in compared.pairs:
        yield {
            "type": "pair",
            "input": pair.input,
            "changed": pair.verdict != "same",
            "verdict": pair.verdict,
            "before": pair.before and _outcome(pair.before),
            "after": pair.after and _outcome(pair.after),
        }
    verdicts, (before, after), pairs = compared.verdicts, compared.totals, len(compared.paired)
    yield {
        "type": "totals",
        "pairs": pairs,
        "changed": pairs - verdicts["same"],
        **{name: verdicts[name] for name in ("fixed", "broke", "added", "removed")},
        "before": vars(before),
        "after": vars(after),
    }


def _problem(group: ProblemGroup) -> Json:
    example = group.example
    return {
        "kind": example.kind,
        "where": example.where,
        "text": group.text if example.code else example.cause,
        **({"code": example.code, "fix": example.fix} if example.code else {}),
        "threads": group.threads,
        "count": group.count,
        "bad": group.bad,
        "sample": group.sample,
        "checkpoint_id": example.checkpoint_id,
        "example": example.said,
        "origins": dict(group.origins.most_common()),
    }


def _work(totals: Mapping[str, WorkTotal]) -> Iterator[Json]:
    for name, total in totals.items():
        p50, p95 = total.percentiles(0.5, 0.95)
        yield {"name": name, "calls": total.calls, "errors": total.errors, "p50": p50, "p95": p95, "cost": total.cost}


def _outcome(outcome: "Outcome") -> Json:
    summary = outcome.summary
    return {
        "thread_id": summary.id,
        "answer": outcome.answer,
        "route": outcome.route,
        "tools": outcome.tools,
        **{name: getattr(summary, name) for name in ("status", "steps", "seconds", "tokens", "cost", "errors")},
        "score": outcome.score,
        **_origin(summary),
    }


def _origin(summary: ThreadSummary) -> Json:
    return {"origin": summary.origin or None}
