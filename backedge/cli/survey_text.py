"""Summaries and reports as lines of text."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

from backedge.base.text import one_line, plural
from backedge.findings.wording import file_line
from backedge.index.report import ProblemGroup, Report, WorkTotal
from backedge.index.summary import ThreadSummary, is_test
from backedge.index.wording import how_often, problem_title
from backedge.model.wording import dollars, time_taken

_WIDTH = 110
_MOST_ROWS = 20
"""Of each kind. `--json` has them all."""
_MOST_ORIGINS = 5
_HEADINGS = {"failure": "Failures", "tool-error": "Tool errors", "finding": "Findings"}


def summary_text(summary: ThreadSummary) -> str:
    facts = [
        summary.program_thread_id and f"thread {summary.program_thread_id}",
        plural(summary.steps, "step"),
        time_taken(summary.seconds),
        summary.tokens and plural(summary.tokens, "token"),
        dollars(summary.cost),
        summary.errors and f"✗ {plural(summary.errors, 'error')}",
        *(f"! {code}" for code in summary.findings),
        *(f"#{tag}" for tag in summary.tags),
        " ".join(f"{key}={value}" for key, value in summary.metadata.items()),
    ]
    said = [("input ", summary.input), ("answer", summary.answer)]
    lines = [f"{name}  {one_line(text, _WIDTH)}" for name, text in said if text]
    return "\n".join(f"  {line}" for line in [*lines, one_line(" · ".join(each for each in facts if each), 400)])


def report_text(report: Report, bad: str) -> str:
    """`bad` says how the user chose the bad threads. It is empty where those are the failed ones."""
    statuses = ", ".join(f"{count:,} {status}" for status, count in report.statuses.items())
    facts = [
        f"{plural(report.threads, 'thread')}: {statuses}",
        bad and f"{report.bad:,} bad ({bad})",
        report.tokens and plural(report.tokens, "token"),
        dollars(report.cost),
    ]
    sections = [
        [" · ".join(each for each in facts if each)],
        [*problem_lines(report, counts_bad=bool(bad))] or ["No failure, tool error or finding."],
        [*_contrast_lines(report, "bad" if bad else "failed")],
        [*_work_lines("Node", report.nodes)],
        [*_work_lines("Tool", report.tools)],
    ]
    return "\n\n".join("\n".join(lines) for lines in sections if lines)


def problem_lines(report: Report, *, counts_bad: bool = False) -> Iterator[str]:
    origins = {origin for group in report.problems for origin in group.origins}
    names_origins = len(origins) > 1 or any(map(is_test, origins))  # One line that began every run tells nothing.
    for kind, alike in groupby(report.problems, lambda group: group.example.kind):
        groups = list(alike)
        yield f"{_HEADINGS[kind]}: {sum(each.count for each in groups):,}, of {plural(len(groups), 'kind')}"
        for group in groups[:_MOST_ROWS]:
            yield from _group_lines(group, counts_bad)
            yield from _origin_lines(group) if names_origins else ()
        if rest := groups[_MOST_ROWS:]:
            yield f"and {plural(len(rest), 'rarer kind')}, which `backedge report --json` lists"


def table(titles: Sequence[str], rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """Yields lines whose first column is text, and whose others are figures."""
    widths = [max(map(len, column)) for column in zip(titles, *rows, strict=True)]
    for name, *figures in (titles, *rows):
        yield "  ".join([name.ljust(widths[0]), *map(str.rjust, figures, widths[1:])]).rstrip()


def _group_lines(group: ProblemGroup, counts_bad: bool) -> Iterator[str]:
    example = group.example
    title = [problem_title(group), file_line(example.location), how_often(group), counts_bad and f"{group.bad:,} bad"]
    yield f"{'!' if example.code else '✗'} {' · '.join(each for each in title if each)} · see {one_line(group.sample)}"
    body = [group.text, *(f"  {line}" for line in example.evidence), *([f"fix: {example.fix}"] if example.fix else [])]
    yield from (f"    {one_line(line, 600)}" for line in body)


def _origin_lines(group: ProblemGroup) -> Iterator[str]:
    origins = group.origins.most_common()
    for name, count in origins[:_MOST_ORIGINS]:
        yield f"    from {one_line(name)}{f' ({count:,})' * (len(origins) > 1)}"
    if others := origins[_MOST_ORIGINS:]:
        yield f"    and from {plural(len(others), 'other place')}"


def _contrast_lines(report: Report, bad: str) -> Iterator[str]:
    others = report.threads - report.bad
    if report.contrast:
        rows = [[one_line(d.what, 90), f"{d.bad:,}", f"{d.good:,}"] for d in report.contrast[:_MOST_ROWS]]
        yield from table(
            [f"What sets the {bad} threads apart", f"of {report.bad:,} {bad}", f"of {others:,} other"], rows
        )
    elif report.bad and others:
        yield f"No tool, route, error or number of laps sets the {bad} threads apart more than chance would."


def _work_lines(title: str, totals: Mapping[str, WorkTotal]) -> Iterator[str]:
    titles = [title, "calls", "errors", "p50", "p95", "cost"]
    rows = [
        [
            one_line(name, 60),
            f"{total.calls:,}",
            f"{total.errors:,}",
            *map(time_taken, total.percentiles(0.5, 0.95)),
            dollars(total.cost),
        ]
        for name, total in totals.items()
    ]
    known = [index for index in range(len(titles)) if any(row[index] for row in rows)]
    if rows:
        yield from table([titles[index] for index in known], [[row[index] for index in known] for row in rows])
