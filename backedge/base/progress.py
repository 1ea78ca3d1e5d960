"""Lets long work say how far it has come, to the front end that has asked to be told."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from time import monotonic
from typing import TypeVar

_T = TypeVar("_T")


class Work:
    """A job, such as "Reading threads". Its total is 0 where that is not known."""

    def __init__(self, doing: str, total: int) -> None:
        self.doing, self.total, self.done, self.began = doing, total, 0, monotonic()

    def __str__(self) -> str:
        return f"{self.doing}: {self.done:,}" + (f" of {self.total:,}" if self.total else "")


Watcher = Callable[[Sequence[Work]], object]
"""Is given the work under way, outermost first, as it moves on. It is given none when the last has ended."""

_watching: ContextVar[tuple[Watcher, list[Work]] | None] = ContextVar("watching", default=None)


@contextmanager
def progress_to(watcher: Watcher | None) -> Iterator[None]:
    token = _watching.set((watcher, []) if watcher else None)
    try:
        yield
    finally:
        _watching.reset(token)


@contextmanager
def working(doing: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yields a function that takes how much of the total is done."""
    watcher, under_way = _watching.get() or (lambda _: None, [])
    work = Work(doing, total)

    def reach(done: int) -> None:
        work.done = done
        watcher(under_way)

    under_way.append(work)
    try:
        yield reach
    finally:
        under_way.remove(work)
        watcher(under_way)


def counted(doing: str, items: Iterable[_T], total: int = 0) -> Iterator[_T]:
    """Yields items, and counts each as done when the next is asked for. An iterator's `total` may be given."""
    with working(doing, len(items) if isinstance(items, Collection) else total) as reach:
        for done, item in enumerate(items, 1):
            yield item
            reach(done)
