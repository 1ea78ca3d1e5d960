"""Opens the thread that `show` or `why` is about, and numbers its calls."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import NamedTuple, TypeVar

from backedge.base.progress import counted
from backedge.errors import BackedgeError
from backedge.history.conversation import Conversation, Item, conversation_of
from backedge.history.gathering import Gatherer
from backedge.history.prices import Prices
from backedge.history.thread import History
from backedge.model import Step, ThreadQuery
from backedge.sources.address import names_a_file, open_database
from backedge.sources.database import DatabaseSource
from backedge.sources.lookup import LAST, look_up

_T = TypeVar("_T")


class OpenThread(NamedTuple):
    history: History
    remark: str
    """Says that the file has other threads, if it has."""


@contextmanager
def open_thread(thread: str | None, db: str | None) -> Iterator[OpenThread]:
    """Takes any name that `find_thread` does, or a recording's file. With a file or with no name, it is the newest."""
    is_file = thread is not None and db is None and names_a_file(thread)
    with closing(open_database(thread if is_file else db)) as source:
        if (thread_id := look_up(source, LAST if is_file or thread is None else thread)) is None:
            raise BackedgeError(
                f"{thread} is no file, and no thread of {source.label}. `backedge threads` lists those."
            )
        has_others = is_file and len(source.threads(ThreadQuery(limit=2)).threads) > 1
        remark = "This is the file's newest thread. `backedge threads FILE` lists all, for THREAD --db FILE."
        whole = source.for_whole(thread_id) if isinstance(source, DatabaseSource) else source
        yield OpenThread(History.open(whole, thread_id), remark if has_others else "")


def with_all_masked(history: History, read: Callable[[], _T]) -> _T:
    """Reads a thread, and again if a late step gave away a secret that an early one may hold."""
    secrets = history.source.secrets_of(history.thread_id)
    version, result = secrets.version, read()
    return result if secrets.version == version else read()


def read_calls(history: History, prices: Prices | None, also: Callable[[Step], object] | None = None) -> Conversation:
    """Returns the newest branch as a conversation with no messages but its calls'. `also` is shown each step."""
    gatherer, line = Gatherer(history, prices), history.line
    for outline in counted("Reading steps", line):
        gatherer.read_work(step := history.step(outline))
        if also:
            also(step)
    return conversation_of(gatherer.gathered, line, history.timeline)


def call_item(conversation: Conversation, number: int) -> Item:
    if not 1 <= number <= len(conversation.calls):
        has = f"calls 1 to {len(conversation.calls)}" if conversation.calls else "no call"
        raise BackedgeError(f"There is no call {number}: the thread's newest branch has {has}.")
    return conversation.calls[number - 1]
