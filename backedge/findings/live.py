"""Puts findings among the steps of a headless run."""

from collections.abc import Collection, Iterable, Iterator
from typing import TypeVar

from backedge.findings.detector import Report, frontier
from backedge.history.thread import History
from backedge.model import Finding, Step

_Item = TypeVar("_Item")


def with_findings(items: Iterable[_Item], history: History, ignore: Collection[str]) -> Iterator[_Item | Finding]:
    """Any item that is not a step, such as an interrupt or the result, means that the run has come to rest."""
    report = Report(ignore)
    for item in items:
        if isinstance(item, Step):
            yield item
            yield from report.after(item, dead_end=False)
            continue
        # Tasks that failed or wait have produced no step.
        for outline in frontier(history.timeline):
            yield from report.after(history.step(outline), dead_end=True)
        yield item
