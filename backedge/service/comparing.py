"""Compares two recordings, or two threads."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from typing import NamedTuple

from backedge.base.progress import counted
from backedge.errors import BackedgeError
from backedge.history.thread import History
from backedge.index.pairs import Outcome, Pair, Pairs, pair_up
from backedge.index.reading import Reading, read_thread
from backedge.index.summary import Criteria
from backedge.model import ThreadQuery
from backedge.service.listing import list_threads
from backedge.service.surveys import DEFAULT_CRITERIA
from backedge.sources.address import is_postgres, is_server, open_database
from backedge.sources.base import Source
from backedge.sources.lookup import look_up

Scorer = Callable[[Reading], float | None]


class ThreadSet(NamedTuple):
    """One side of a comparison."""

    source: Source
    thread_ids: Sequence[str]
    """Oldest first."""
    is_named: bool = False
    """The user named this one thread."""


def compare(
    before: str,
    after: str,
    db: str | None = None,
    *,
    check: str | None = None,
    python: str | None = None,
    criteria: Criteria = DEFAULT_CRITERIA,
) -> Pairs:
    """Takes for each side a database, or the name of a thread in `db`. `check` is a `FILE:FUNCTION`."""
    with ExitStack() as resources:
        old, new = (_open(name, db, resources) for name in (before, after))
        return _compare(old, new, resources.enter_context(scorer(check, python)), criteria)


def compare_replay(recorded: Sequence[History], source: Source, score: Scorer, *, is_whole: bool) -> Pairs:
    """Compares recorded threads with those that a replay stored in `source`.

    Unless the recording `is_whole`, a command's other threads were not asked about, and are left out.
    """
    before = ThreadSet(recorded[0].source, [each.thread_id for each in recorded])
    compared = _compare(before, _all_of(source), score, DEFAULT_CRITERIA)
    return compared if is_whole else Pairs([pair for pair in compared.pairs if pair.before])


def _compare(before: ThreadSet, after: ThreadSet, score: Scorer, criteria: Criteria) -> Pairs:
    """Pairs threads by their input. Two threads that the user named are a pair whatever their inputs."""
    criteria = replace(criteria, prices_reuse=True)
    old, new = (list(outcomes(each.source, each.thread_ids, score, criteria)) for each in (before, after))
    return Pairs([Pair(old[0], new[0])]) if before.is_named and after.is_named and old and new else pair_up(old, new)


def _all_of(source: Source) -> ThreadSet:
    return ThreadSet(source, [each.id for each in list_threads(source, ThreadQuery(order="oldest"), sys.maxsize)])


def outcomes(source: Source, thread_ids: Sequence[str], score: Scorer, criteria: Criteria) -> Iterator[Outcome]:
    for thread_id in counted("Reading threads", thread_ids):
        if reading := read_thread(source, thread_id, criteria):
            yield Outcome.of(reading, score(reading))


@contextmanager
def scorer(check: str | None, python: str | None = None) -> Iterator[Scorer]:
    """Loads a user's check at once, so that a mistake in it shows before any long work."""
    if check is None:
        yield lambda _: None
        return
    from backedge.drivers.check import Check

    with closing(Check(check, python)) as loaded:
        yield lambda reading: loaded.score(reading.stored_run())


def _open(name: str, db: str | None, resources: ExitStack) -> ThreadSet:
    is_database = os.path.isfile(name) or is_postgres(name) or is_server(name)  # noqa: PTH113  This takes any text.
    source = resources.enter_context(closing(open_database(name if is_database else db)))
    if is_database:
        if not (found := _all_of(source)).thread_ids:
            raise BackedgeError(f"{source.label} holds no thread.")
        return found
    if (thread_id := look_up(source, name)) is None:
        raise BackedgeError(f"{name} is no file, and no thread of {source.label}. `backedge threads` lists those.")
    return ThreadSet(source, [thread_id], is_named=True)
