"""A list of threads that grows by pages and keeps up with a live writer."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace

from backedge.model import Interrupt, Thread, ThreadQuery
from backedge.sources.base import Source
from backedge.sources.database import DatabaseSource


@dataclass(frozen=True)
class Listing:
    query: ThreadQuery
    threads: tuple[Thread, ...] = ()
    waiting: Mapping[str, tuple[Interrupt, ...]] = field(default_factory=dict)
    """What each paused thread asks, where that is cheap to read."""
    cursor: str | None = None
    """None once there are no more."""
    pages: int = 0
    revision: Hashable = field(default=None, compare=False)

    def updated(self, source: Source, pages: int) -> "Listing":
        """With up to that many pages. Reads only what it lacks, unless the source has changed."""
        revision = source.revision()
        listing = self if revision == self.revision else Listing(self.query, revision=revision)
        while listing.pages < pages and (listing.cursor or not listing.pages):
            listing = listing._with_next_page(source)
        return listing

    def _with_next_page(self, source: Source) -> "Listing":
        page = source.threads(replace(self.query, cursor=self.cursor))
        threads = {thread.id: thread for thread in (*self.threads, *page.threads)}  # One may have moved between pages.
        waiting = dict(self.waiting)
        if isinstance(source, DatabaseSource):
            waiting |= {thread.id: source.waiting(thread) for thread in page.threads if thread.status == "paused"}
        return replace(self, threads=tuple(threads.values()), waiting=waiting, cursor=page.cursor, pages=self.pages + 1)
