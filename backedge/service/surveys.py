"""Answers questions about many threads: which of them match, and what goes wrong in them.

The first answer reads each thread into the index. Later ones read only the threads that have changed.
"""

import heapq
import sys
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace

from backedge.base.progress import counted, working
from backedge.errors import BackedgeError
from backedge.index.filters import SummaryOrder, ThreadFilter, has_entry, sort_key, split_entry
from backedge.index.report import Report, report_on
from backedge.index.summary import Criteria, ThreadSummary
from backedge.index.threads import ThreadIndex
from backedge.model import Thread, ThreadQuery
from backedge.service.listing import list_threads
from backedge.sources.base import Source

EVERY_THREAD, DEFAULT_CRITERIA = ThreadFilter(), Criteria()


def find_threads(
    source: Source,
    chosen: ThreadFilter = EVERY_THREAD,
    order: SummaryOrder = "newest",
    limit: int = sys.maxsize,
    *,
    criteria: Criteria = DEFAULT_CRITERIA,
) -> list[ThreadSummary]:
    """Returns the summaries of up to `limit` of the threads that pass a filter."""
    with closing(ThreadIndex(source, criteria)) as index:
        if order in ("newest", "oldest", "id") and not chosen.needs_summaries:  # Only the listed ones need be read.
            listed = list(list_threads(source, replace(chosen.listed, order=order), limit))
            _update(index, listed)
            found = index.summaries_of([each.id for each in listed])
            return [found[each.id] for each in listed if each.id in found]
        key, descends = sort_key(order)
        return (heapq.nlargest if descends else heapq.nsmallest)(limit, _matching(source, index, chosen), key)


def report_threads(
    source: Source,
    chosen: ThreadFilter = EVERY_THREAD,
    *,
    bad: Iterable[str] = (),
    check: str | None = None,
    python: str | None = None,
    criteria: Criteria = DEFAULT_CRITERIA,
) -> Report:
    """Reports on the threads that pass a filter.

    A thread is bad if it has any of the `bad` entries, each `KEY=VALUE`, or if `check`, a `FILE:FUNCTION` that runs in
    `python`, fails it. With neither, the failed threads are the bad ones.
    """
    keys = {entry: split_entry(entry)[0] for entry in bad}
    if keys and check:
        raise BackedgeError("Say which threads are bad by their metadata or by a check, not by both.")
    with ExitStack() as resources:
        index = resources.enter_context(closing(ThreadIndex(source, criteria)))
        if check is None:
            summaries = _with_keys(_matching(source, index, chosen), set(keys.values()))
            return report_on(((each, is_bad(each, keys)) for each in summaries), by_failure=not keys)
        from backedge.service.comparing import outcomes, scorer  # A report from the index need not import the readers.

        score = resources.enter_context(scorer(check, python))
        ids = [each.id for each in _matching(source, index, chosen)]
        return report_on((each.summary, not each.passes) for each in outcomes(source, ids, score, criteria))


def report_recorded(source: Source, thread_ids: Sequence[str], since: str, ignore: Collection[str]) -> Report:
    """Groups the problems that a command had on these threads. Steps before the id `since` are an earlier one's."""
    from backedge.index.reading import read_thread

    def judged() -> Iterator[tuple[ThreadSummary, bool]]:
        for thread_id in counted("Reading threads", thread_ids):
            if reading := read_thread(source, thread_id, Criteria(ignore=frozenset(ignore), problems_only=True), since):
                yield reading.summary, is_bad(reading.summary)

    return report_on(judged(), by_failure=True)


def is_bad(summary: ThreadSummary, entries: Iterable[str] = ()) -> bool:
    """Says whether a thread has any of these `KEY=VALUE` entries or, with none, whether it failed."""
    return any(has_entry(summary, each) for each in entries) if entries else summary.status == "failed"


def _matching(source: Source, index: ThreadIndex, chosen: ThreadFilter) -> Iterator[ThreadSummary]:
    """Threads that an id, a status or an age rules out are not read."""
    listed = None if chosen.listed == ThreadQuery() else list(list_threads(source, chosen.listed, sys.maxsize))
    _update(index, listed)
    return index.summaries(chosen, None if listed is None else {each.id for each in listed})


def _update(index: ThreadIndex, threads: list[Thread] | None) -> None:
    with (
        closing(index.update(threads, in_parallel=True)) as updates,
        working("Reading threads", next(updates).total) as reach,
    ):
        for each in updates:
            reach(each.done)


def _with_keys(summaries: Iterable[ThreadSummary], keys: set[str]) -> Iterator[ThreadSummary]:
    """Refuses a key that no thread has, since a misspelled one would say that none is bad."""
    missing, known, last = set(keys), set[str](), None
    for last in summaries:
        if missing:
            missing -= last.metadata.keys()
            known.update(last.metadata)
        yield last
    if missing and last:
        has = ", ".join(sorted(known)[:20]) or "none"
        raise BackedgeError(f"No thread has {min(missing)!r} in its metadata. The keys are: {has}.")
