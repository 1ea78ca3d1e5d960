"""Finds the thread that a user names.

A name is a thread's id, `last`, the id that a recorded program used for its newest thread, or a start or an end of
either id that fits one thread. They are tried in that order.
"""

from collections.abc import Iterator, Sequence
from itertools import islice

from backedge.base.text import ELLIPSIS, one_line
from backedge.errors import BackedgeError
from backedge.model import Thread, ThreadQuery
from backedge.sources.base import Source, all_threads, no_such_thread
from backedge.sources.database import DatabaseSource, default_order

LAST = "last"
_LISTED = 10


def find_thread(source: Source, name: str, *, partly: bool = True) -> str:
    """Returns the id of the thread that has a name. Without `partly`, a start or an end of an id is refused."""
    if (thread_id := look_up(source, name, partly=partly)) is None:
        raise no_such_thread(source, name)
    return thread_id


def look_up(source: Source, name: str, *, partly: bool = True) -> str | None:
    """As `find_thread`, but returns None for a name that fits no thread."""
    if _has_thread(source, name):
        return name
    if name == LAST:
        return _newest(source)
    if thread_id := _recorded_as(source, name):
        return thread_id
    matches = list(islice(_partial_matches(source, name), _LISTED + 1))
    if matches and not partly:
        raise _refusal(f"{source.label} has no thread {name!r}. To go on with a thread, give its whole id:", matches)
    if len(matches) > 1:
        raise _refusal(f"{name!r} fits several threads of {source.label}:", matches)
    return matches[0].id if matches else None


def thread_to_run(source: Source, name: str) -> str:
    """Returns the id for a name that may be a new thread's. Only `last` stands for a thread with another id."""
    return _newest(source) if name == LAST and not _has_thread(source, name) else name


def _has_thread(source: Source, thread_id: str) -> bool:
    if isinstance(source, DatabaseSource):
        return source.tables.extent(thread_id)[0] > 0  # An index would read each of its checkpoints.
    return bool(source.index(thread_id))


def _newest(source: Source) -> str:
    if threads := source.threads(ThreadQuery(limit=1)).threads:
        return threads[0].id
    raise BackedgeError(f"{source.label} has no thread yet, so none is the last.")


def _recorded_as(source: Source, name: str) -> str | None:
    """Returns the newest thread for which a recorded program used this id."""
    if not (isinstance(source, DatabaseSource) and source.may_hold_recordings):
        return None
    return next((each.id for each in all_threads(source, ThreadQuery(name)) if each.program_thread_id == name), None)


def _partial_matches(source: Source, name: str) -> Iterator[Thread]:
    """Yields each thread with an id that starts or ends so. A program's id counts only for its newest thread."""
    part = name.removeprefix(ELLIPSIS)  # The screen writes one before the end of a long id.
    seen: set[str | None] = {None}
    for thread in all_threads(source, ThreadQuery(part, order=default_order(source))) if part else ():
        ids = {thread.id, *({thread.program_thread_id} - seen)}
        seen.add(thread.program_thread_id)
        if any(id_.startswith(part) or id_.endswith(part) for id_ in filter(None, ids)):
            yield thread


def _refusal(problem: str, matches: Sequence[Thread]) -> BackedgeError:
    rows = [f"  {one_line(each.id, 200)}  {each.status}  {each.title}".rstrip() for each in matches[:_LISTED]]
    more = ["  and more: `backedge threads --id TEXT` lists them."] if len(matches) > _LISTED else []
    return BackedgeError("\n".join([problem, *rows, *more]))
