"""Keeps the tape that answers each thread's calls."""

from collections.abc import Iterable, Iterator
from typing import Protocol

from backedge.base.generated import SHORTEST_ID
from backedge.model.notice import Notice
from backedge.model.runs import RunState
from backedge.model.verdicts import Asked, Verdict
from backedge.replays.tape import Tape


class Answerer(Protocol):
    """Answers the calls of a command's runs from a recording. Any thread may call it."""

    made: set[str]
    """The start of each id that the command has made."""

    def tape_of(self, thread_id: str) -> Tape: ...

    def decide(self, asked: Asked) -> Verdict | None:
        """Returns the verdict on a call, or None to leave the call waiting."""


class Tapes:
    """The tape of each thread's newest branch. A hosted run brings its own; a command's come from an `Answerer`."""

    def __init__(self, answerer: Answerer | None) -> None:
        self._answerer = answerer
        self._by_thread: dict[str, Tape] = {}
        self.made: set[str] = answerer.made if answerer else set()
        """The start of each id that the replayed program has made."""

    def get(self, thread_id: str) -> Tape | None:
        return self._by_thread.get(thread_id)

    def put(self, thread_id: str, tape: Tape | None) -> None:
        if self._by_thread.pop(thread_id, None) is not tape and tape and not tape.policy.verifies:
            self.made.clear()  # To a fork, the ids of the branch that it leaves are given ones.
        if tape:
            self._by_thread[thread_id], tape.matching.made = tape, self.made

    def note_made(self, ids: Iterable[str]) -> None:
        self.made.update(start for id_ in ids for start in (id_, id_[:SHORTEST_ID]))

    def pair(self, thread_id: str) -> None:
        """Finds the tape for a thread on which a watched command has begun a run."""
        if self._answerer:
            self._by_thread[thread_id] = self._answerer.tape_of(thread_id)

    def decide(self, asked: Asked) -> Verdict | None:
        return (self._answerer or self._by_thread[asked.thread_id]).decide(asked)

    def notices(self, run: RunState) -> Iterator[Notice]:
        """Yields what the user should know of the calls that a run reused, once it has ended."""
        tape = self.get(run.thread_id)
        if run.ending and tape and tape.calls and not tape.policy.verifies:
            yield Notice(str(tape.counts))
            if run.ending.status == "finished" and tape.has_unused_replacement:
                yield Notice("The answer that you gave was not used: its call was not made as before.", "warning")
