"""Pairs each thread that a command begins with one that it began when it was recorded."""

import threading
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from backedge.history.thread import History
from backedge.history.timeline import Line
from backedge.model import ABSENT, Checkpoint, Launch, ThreadQuery, Value
from backedge.model.comparing import comparable
from backedge.model.values import same
from backedge.model.verdicts import Asked, Asking, Blocked, Verdict
from backedge.model.wording import headline
from backedge.replays.branching import Reusable
from backedge.replays.compare import Side
from backedge.replays.recorded import own_work
from backedge.replays.requests import with_uuids
from backedge.replays.results import Replayed, result_of, uncompared
from backedge.replays.tape import Counts, Policy, Tape
from backedge.sources.base import Source, all_threads

_NOTHING = Reusable((), str)


@dataclass(frozen=True, eq=False)
class Original:
    """A recorded thread, with all that is needed to answer calls from it already read."""

    side: Side
    reusable: Reusable
    launch: Launch | None
    input: Value

    @classmethod
    def read(cls, history: History, *, with_failures: bool) -> "Original":
        work = _work(history)
        reusable = Reusable.read(history, work, with_failures=with_failures)
        return cls(Side(history, work), reusable, history.launch, _first_input(history))

    @property
    def thread_id(self) -> str:
        return self.side.history.thread_id


class Pairing:
    """Answers the calls of a whole command. Any thread may call it."""

    def __init__(self, originals: Sequence[Original], source: Source, policy: Policy) -> None:
        """`source` is where the command's new threads are stored."""
        self._originals, self._source, self.policy = originals, source, policy
        self._lock = threading.Lock()
        self._tapes: dict[str, Tape] = {}
        self._partners: dict[str, Original | None] = {}
        self._claimed: dict[Original, str] = {}
        """For each recorded thread, the id of the new thread that began with the same input."""

    @property
    def asking(self) -> Asking:
        """The replay settings for the command's probes."""
        return self.policy.asking

    def decide(self, asked: Asked) -> Verdict | None:
        return self.tape_of(asked.thread_id).decide(asked)

    def tape_of(self, thread_id: str) -> Tape:
        """Returns a new thread's tape. Call it as each thread begins, since equal threads are paired in order."""
        with self._lock:
            if thread_id not in self._tapes:
                new = History.open(self._source, thread_id, may_be_new=True)
                partner = self._partners[thread_id] = self._choose(new)
                self._tapes[thread_id] = (partner.reusable if partner else _NOTHING).tape(self.policy)
            return self._tapes[thread_id]

    def results(self, wanted: Collection[str], blocked: Sequence[Blocked], *, is_whole: bool) -> Iterator[Replayed]:
        """Yields a result for each wanted thread, and for any other thread in which a call was stopped.

        If the recording `is_whole`, a new thread that it lacks has diverged too.
        """
        chosen = {partner: id_ for id_, partner in reversed(self._partners.items()) if partner} | self._claimed
        outside = [each for each in blocked if each.thread_id is None]
        for original in self._originals:
            is_wanted = original.thread_id in wanted
            if new_id := chosen.get(original):
                stopped = [each for each in blocked if each.thread_id == new_id]
                if is_wanted or stopped or self._tapes[new_id].misses:
                    new = History.open(self._source, new_id)
                    side = Side(new, _work(new))
                    yield result_of(original.side, side, self._tapes[new_id], [*outside, *stopped])
            elif is_wanted and outside:
                yield uncompared(original.thread_id, "call", outside[0].message, Counts())
            elif is_wanted:
                message = f"The command made no run like this one, on {headline(original.input)}."
                yield uncompared(original.thread_id, "route", message, Counts())
        for new_id in (id_ for id_ in self._tapes if id_ not in chosen.values()):
            if is_whole or self._tapes[new_id].misses:
                given = headline(_first_input(History.open(self._source, new_id, may_be_new=True)))
                message = f"The command made a run that is not in the recording, on {given}."
                yield uncompared(new_id, "route", message, self._tapes[new_id].counts)

    def _choose(self, new: History) -> Original | None:
        """Returns the recorded thread most like a new one. Only a thread with the same input uses it up."""
        given, launch = _first_input(new), new.launch

        def distance(original: Original) -> tuple[bool, ...]:
            masks = (with_uuids(original.reusable.clock), str)
            is_masked_alike, is_alike = (
                same(comparable(original.input, each), comparable(given, each)) for each in masks
            )
            graphs, ids = zip(*map(_traits, (original.launch, launch)), strict=True)
            return not is_masked_alike, graphs[0] != graphs[1], not is_alike, ids[0] != ids[1], original in borrowed

        borrowed = set(self._partners.values())
        free = {each: distance(each) for each in self._originals if each not in self._claimed}
        best = min(free, key=free.__getitem__, default=None)
        if best and not free[best][0]:
            self._claimed[best] = new.thread_id
        return best


def with_siblings(history: History) -> list[History]:
    """Returns the threads of the same start of a command as this one, oldest first."""
    started_at = history.launch.command_started_at if history.launch else 0.0
    if not started_at:
        return [history]
    source, since = history.source, datetime.fromtimestamp(started_at, UTC)
    ids = [thread.id for thread in all_threads(source, ThreadQuery(newer_than=since)) if thread.id != history.thread_id]
    launches = {id_: source.launches(id_).values() for id_ in ids}
    siblings = [id_ for id_ in ids if any(each.command_started_at == started_at for each in launches[id_])]
    return oldest_first([history, *(History.open(source, id_) for id_ in siblings)])


def oldest_first(histories: Sequence[History]) -> list[History]:
    return sorted(histories, key=lambda each: next(iter(each.timeline.outlines)))


def _work(history: History) -> Line:
    """Returns the checkpoints to compare. A program will fork its thread again, so all of its branches count."""
    is_a_programs = all(launch.command for launch in history.launches().values())
    return tuple(history.timeline.outlines.values()) if is_a_programs else own_work(history, history.line)


def _first_input(history: History) -> Value:
    """Returns a thread's first input or, if it began before it was watched, the state that it had then."""
    first = next(iter(history.timeline.outlines.values()), None)
    checkpoint = history.checkpoint(first.entry) if first else Checkpoint()
    return dict(checkpoint.values) if checkpoint.input is ABSENT else checkpoint.input


def _traits(launch: Launch | None) -> tuple[object, object]:
    return ((launch.graph.name, launch.graph.nodes.keys()), launch.program_thread_id) if launch else (None, None)
