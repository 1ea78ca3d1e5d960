"""How a branch stands: what its last root checkpoint says, read with the subgraphs that started from it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from backedge.model import Checkpoint, Ending, Entry, Interrupt, Status
from backedge.model.conventions import time_of
from backedge.model.thread import status_of, waiting


@dataclass(frozen=True)
class Head:
    entry: Entry
    inner: Sequence[Entry]
    """The checkpoints of those subgraphs, at any depth, oldest first."""
    read: Callable[[Entry], Checkpoint]

    def waiting(self) -> tuple[Interrupt, ...]:
        if not any(task.interrupted and not task.finished for task in self.entry.tasks):
            return ()
        return waiting(self.read(self.entry), self._asking())

    def status(self, ending: Ending | None) -> Status:
        """`ending` is the last that was noted there."""
        checkpoint = self.read(self.entry)
        status = status_of(checkpoint, ending, self._asking())
        if status != "failed" or self._failed_last(ending) or not self._has_passed_its_errors():
            return status
        return "paused" if self.waiting() else "unfinished"

    def _asking(self) -> Iterator[Checkpoint]:
        asking = (entry for entry in self.inner if any(task.interrupted for task in entry.tasks))
        yield from map(self.read, sorted(asking, key=lambda entry: len(entry.namespace)))

    def _failed_last(self, ending: Ending | None) -> bool:
        """Says whether Backedge saw the run fail, and no subgraph has stored anything since."""
        moved_at = time_of(self.inner[-1].id) if self.inner else None
        return ending is not None and ending.status == "failed" and not (moved_at and moved_at.timestamp() > ending.at)

    def _has_passed_its_errors(self) -> bool:
        """Says whether each error that stands here rose from a subgraph that has since gone past it and not ended.

        A subgraph that is retried and then stops at a breakpoint stores nothing above, so its callers keep the error.
        """
        last = {entry.ns: entry for entry in (self.entry, *self.inner)}
        standing, passed = set(), set()
        for entry in (each for each in (self.entry, *self.inner) if any(task.failed for task in each.tasks)):
            for task in (each for each in self.read(entry).tasks if each.error):
                if last[entry.ns] is entry:
                    standing.add(((*entry.namespace, task.node), str(task.error)))
                else:
                    passed |= {(entry.namespace[: depth + 1], task.error) for depth in range(len(entry.namespace))}
        is_unfinished = any(self.read(entry).next for entry in last.values() if entry.ns)
        return bool(standing) and standing <= passed and is_unfinished
