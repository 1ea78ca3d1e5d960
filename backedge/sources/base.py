"""What every source of threads can do."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Protocol, TypeVar

from backedge.errors import BackedgeError
from backedge.model import Checkpoint, Entry, Launch, Note, Thread, ThreadPage, ThreadQuery
from backedge.model.secrets import Secrets

LARGEST_PAGE = 1_000


class Source(Protocol):
    """Reads threads, and never changes them. Any thread may call it. Failures are `BackedgeError`s."""

    label: str
    """Says where the data is. Holds no password."""

    def threads(self, query: ThreadQuery) -> ThreadPage: ...

    def index(self, thread_id: str, since: str = "") -> Sequence[Entry]:
        """The thread's checkpoints whose ids are `since` or later, in every namespace, oldest first."""

    def checkpoint(self, thread_id: str, entry: Entry) -> Checkpoint: ...

    def notes(self, thread_id: str, checkpoint_id: str) -> Sequence[Note]:
        """The notes on a checkpoint in the order of writing, launches apart."""

    def launches(self, thread_id: str) -> Mapping[str, Launch]:
        """By the id of the first checkpoint that each one stored."""

    def secrets_of(self, thread_id: str) -> Secrets:
        """What all that is read of a thread is masked with."""

    def revision(self) -> Hashable:
        """Changes when there may be something new to read. Cheap enough to ask several times a second."""

    def close(self) -> None: ...


_Source = TypeVar("_Source", bound=Source)


@contextmanager
def closed_on_failure(source: _Source) -> Iterator[_Source]:
    """Closes a source only if the block raises, for code that opens one to hand it on."""
    try:
        yield source
    except BaseException:
        source.close()
        raise


def no_such_thread(source: Source, thread_id: str) -> BackedgeError:
    return BackedgeError(f"{source.label} has no thread {thread_id!r}. `backedge threads` lists those it has.")


def all_threads(source: Source, query: ThreadQuery) -> Iterator[Thread]:
    while True:
        page = source.threads(query)
        yield from page.threads
        if page.cursor is None:
            return
        # Pages grow, since each may cost a database a sort.
        query = replace(query, cursor=page.cursor, limit=max(query.limit, min(query.limit * 2, LARGEST_PAGE)))
