"""Pairs each thread that a command begins with one that it began when it was recorded."""

import threading
from collections import Counter, defaultdict, deque
from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from backedge.history.thread import History
from backedge.history.timeline import Line, StepOutline
from backedge.model import Launch, ThreadQuery, Value
from backedge.model.comparing import comparable
from backedge.model.conventions import time_of
from backedge.model.notes import OutsideCall, Seed
from backedge.model.values import measure
from backedge.model.verdicts import Asked, Asking, Blocked, Verdict
from backedge.replays.branching import Reusable
from backedge.replays.compare import Side
from backedge.replays.matchers import shape
from backedge.replays.outside import OutsideTape
from backedge.replays.policy import Policy
from backedge.replays.recorded import RecordedCall, own_work, why_cut
from backedge.replays.results import Replayed, Unchecked
from backedge.replays.tape import Tape
from backedge.replays.verdict import first_input, inputs_in, of_whole_thread, unless_spoilt, verdict_on
from backedge.sources.base import Source, all_threads

_NOTHING = Reusable(())
_NO_START = Blocked(
    "The command went on from checkpoints that the recording does not hold. Record it again.", what="the recording"
)


@dataclass(frozen=True, eq=False)
class Original:
    """A recorded thread, with all that is needed to answer calls from it already read."""

    side: Side
    reusable: Reusable
    seeds: tuple[Seed, ...] = ()
    """What the command found of it in the program's checkpointer."""
    outside: tuple[RecordedCall, ...] = ()

    @classmethod
    def read(cls, history: History, *, with_failures: bool) -> "Original":
        """Of a thread that several commands have added to, it reads what the last one did."""
        notes = [(note, id_) for id_ in history.timeline.outlines for note in history.notes(id_)]
        starts = [each.command_started_at for each in history.launches().values()]
        start = max([*starts, *(note.command_started_at for note, _ in notes if isinstance(note, Seed))], default=0.0)
        own = [(note, id_) for note, id_ in notes if getattr(note, "command_started_at", None) == start]
        seeds = {id_: note for note, id_ in reversed(own) if isinstance(note, Seed)}
        work = _work(history)
        if seeds:
            work = tuple(each for each in work if each.entry.id in seeds or _is_since(each, start))
        reusable = Reusable.read(history, work, with_failures=with_failures)
        if seeds:
            reusable = replace(reusable, calls=tuple(each for each in reusable.calls if each.call.started_at >= start))
        outside = (RecordedCall(note.call, id_) for note, id_ in own if isinstance(note, OutsideCall))
        return cls(Side(history, work), reusable, tuple(seeds[id_] for id_ in sorted(seeds)), tuple(outside))

    @property
    def lacks_its_start(self) -> bool:
        """Whether the command went on from a state that was not kept for a replay, as release 0.1 did not."""
        history, work = self.side
        commands = {each.command_started_at for each in history.launches().values()}
        return not self.seeds and (len(commands - {0.0}) > 1 or bool(work and work[0].entry.parent_id))

    @property
    def thread_id(self) -> str:
        return self.side.history.thread_id


@dataclass(eq=False)
class _NewThread:
    id: str
    tape: Tape
    partner: Original | None
    """The recorded thread that answers its calls."""
    turns: list[Hashable] = field(default_factory=list)
    """The `_turn_keys` that it has in common with its partner. With none, it has only borrowed that partner."""
    has_changed_partner: bool = False


class _Claims:
    """Recorded threads by their keys. Each can be claimed once."""

    def __init__(self) -> None:
        self._waiting: defaultdict[Hashable, deque[Original]] = defaultdict(deque)
        self.claimed: set[Original] = set()

    def offer(self, original: Original, keys: Sequence[Hashable]) -> None:
        for key in keys:
            self._waiting[key].append(original)

    def claim(self, keys: Sequence[Hashable]) -> Original | None:
        """Returns the oldest free thread with the first of these keys that any has."""
        for waiting in (self._waiting.get(key, ()) for key in keys):
            while isinstance(waiting, deque) and waiting:
                if (original := waiting.popleft()) not in self.claimed:
                    self.claimed.add(original)
                    return original
        return None


class Pairing:
    """Answers the calls of a whole command. Any thread may call it."""

    def __init__(self, originals: Sequence[Original], source: Source, policy: Policy) -> None:
        """`source` is where the command's new threads are stored."""
        self._originals, self._source, self.policy = originals, source, policy
        self.made: set[str] = set()
        self._lock = threading.Lock()
        self._threads: dict[str, _NewThread] = {}
        periods = [each.reusable.period for each in originals] or [_NOTHING.period]
        period = replace(periods[0], ended_at=max(each.end for each in periods))
        self.outside = OutsideTape([call for each in originals for call in each.outside], period, policy, self.made)
        self._openings, self._spares = _Claims(), _Claims()
        self._by_turn: defaultdict[int, _Claims] = defaultdict(_Claims)
        """For threads that open alike, the claims on each later turn."""
        for each in originals:
            self._openings.offer(each, _opening_keys(each.side))
            self._spares.offer(each, _spare_keys(each.side.history.launch))
        alike = Counter(firsts := [_shape_of(first_input(each.side)) for each in originals])
        self._turns = {
            each: _turn_keys(each.side) for each, first in zip(originals, firsts, strict=True) if alike[first] > 1
        }
        for each, keys in self._turns.items():
            for turn, key in enumerate(keys):
                self._by_turn[turn].offer(each, [key])

    @property
    def asking(self) -> Asking:
        """The replay settings for the command's probes."""
        launches = ((each.side.history.launch, each.seeds) for each in self._originals if each.seeds)
        seeds = {str(launch.program_thread_id): own for launch, own in launches if launch}
        return replace(self.policy.asking, keeps_data=True, seeds=seeds)

    def decide(self, asked: Asked) -> Verdict | None:
        if not asked.thread_id:
            return self.outside.decide(asked)
        thread = self._threads.get(asked.thread_id)
        return (thread.tape if thread else self.tape_of(asked.thread_id)).decide(asked)

    def tape_of(self, thread_id: str) -> Tape:
        """Returns a new thread's tape. Call it as each run begins, since equal threads are paired in order."""
        with self._lock:
            if (thread := self._threads.get(thread_id)) is None:
                thread = self._threads[thread_id] = self._open(self._read(thread_id))
            elif thread.turns and thread.partner in self._turns:
                self._follow(thread)
            return thread.tape

    def results(self, wanted: Collection[str], blocked: Sequence[Blocked], *, is_whole: bool) -> Iterator[Replayed]:
        """Yields a result for each wanted thread, and for any other thread in which a call was stopped.

        If the recording `is_whole`, a new thread that it lacks has diverged too.
        """
        chosen, stopped = self._settled(), defaultdict[str | None, list[Blocked]](list)
        for each in blocked:
            stopped[each.thread_id].append(each)
        for original in self._originals:
            is_wanted = original.thread_id in wanted
            if (thread := chosen.get(original)) and (is_wanted or stopped[thread.id] or thread.tape.misses):
                yield self._verdict(original, thread, [*stopped[None], *stopped[thread.id]])
            elif is_wanted:
                yield _missing(original, [*stopped[None], *self._spoilers(blocked)])
        paired = set(chosen.values())
        cut = next(filter(None, (why_cut(*each.side) for each in self._originals)), "") if self._threads else ""
        for thread in (each for each in self._threads.values() if each not in paired):
            if is_whole or thread.tape.misses:
                extra = of_whole_thread("The command made this run, which is not in the recording.")
                gap = [Unchecked("the recording", f"It is cut, and may lack this run. {cut}")] if cut else []
                yield unless_spoilt(self._read(thread.id), None if cut else extra, thread.tape, stopped[None], gap)

    def _read(self, thread_id: str) -> Side:
        new = History.open(self._source, thread_id, may_be_new=True)
        return Side(new, _work(new))

    def _open(self, new: Side) -> _NewThread:
        partner = self._openings.claim(_opening_keys(new))
        turns: list[Hashable] = [_shape_of(first_input(new))] if partner else []
        while partner is None and (spare := self._spares.claim(_spare_keys(new.history.launch))):
            partner = None if spare in self._openings.claimed else spare
        tape = (partner.reusable if partner else _NOTHING).tape(self.policy)
        tape.matching.made = self.made
        return _NewThread(new.history.thread_id, tape, partner, turns)

    def _follow(self, thread: _NewThread) -> None:
        """Gives a thread another partner that opened alike, if its latest input is that one's."""
        keys = _turn_keys(self._read(thread.id))
        if (turn := len(keys) - 1) < len(thread.turns) or thread.partner is None:
            return
        claims = self._by_turn[turn]
        if self._turns[thread.partner][turn : turn + 1] == keys[turn:] and thread.partner not in claims.claimed:
            claims.claimed.add(thread.partner)
        elif other := claims.claim(keys[turn:]):
            thread.partner, thread.has_changed_partner = other, True
            thread.tape.matching.made_then = other.reusable.own_ids
            since = inputs_in(other.side.work)[turn].entry.id
            thread.tape.load([each for each in other.reusable.calls if each.checkpoint_id >= since])
        else:
            return
        thread.turns = keys

    def _settled(self) -> dict[Original, _NewThread]:
        """Returns the new thread for each recorded one. Those that have the most turns in common choose first."""
        chosen, displaced = dict[Original, _NewThread](), []
        for thread in sorted(self._threads.values(), key=lambda each: -len(each.turns)):
            if thread.partner and chosen.setdefault(thread.partner, thread) is not thread:
                displaced.append(thread)
        free = _Claims()
        for original in self._turns.keys() - chosen.keys():
            free.offer(original, self._turns[original][-1:] + self._turns[original][:1])
        for thread in displaced:
            if other := free.claim(thread.turns[-1:] + thread.turns[:1]):
                chosen[other], thread.has_changed_partner = thread, True
        return chosen

    def _verdict(self, original: Original, thread: _NewThread, blocked: Sequence[Blocked]) -> Replayed:
        causes = [*blocked, *([_NO_START] if original.lacks_its_start else [])]
        thread.tape.matching.made_then = original.reusable.own_ids
        result = verdict_on(original.side, self._read(thread.id), thread.tape, causes)
        if not (thread.has_changed_partner and result.divergence):
            return result
        why = (
            "Several threads open alike, and this one was first given the answers of another. Give them fixed "
            f"thread ids, or replay a target.\nThat may be why the run differs. {result.divergence}"
        )
        return replace(result, divergence=None, unchecked=(*result.unchecked, Unchecked("its pairing", why)))

    def _spoilers(self, blocked: Sequence[Blocked]) -> Iterator[Blocked]:
        """Yields the first thing that was stopped in any run, which may have ended the command."""
        misses = (miss.unchecked for each in self._threads.values() for miss in each.tape.misses if miss.unchecked)
        stops = [Blocked(each.message, what=each.what) for each in blocked[:1] if each.thread_id]
        yield from stops or (Blocked(each.why, what=each.what) for each in [next(misses, None)] if each)


def _missing(original: Original, causes: Sequence[Blocked]) -> Replayed:
    result = unless_spoilt(original.side, of_whole_thread("The command made no run like this one."), None, causes)
    return replace(result, was_run=False)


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


def _is_since(outline: StepOutline, moment: float) -> bool:
    made_at = time_of(outline.entry.id)
    return made_at is None or made_at.timestamp() >= moment


def _opening_keys(side: Side) -> list[Hashable]:
    """Returns the keys under which a thread looks for its partner, the most telling first."""
    given, launch = comparable(first_input(side)), side.history.launch_at(side.work[0].entry.id) if side.work else None
    exactly, roughly, graph = measure(given)[0], hash(shape(given)), _spare_keys(launch)[0]
    marks = [("id", launch.program_thread_id), ("lane", launch.lane)] if launch else []
    told = [mark for mark in marks if mark[1]]
    return [*((each, graph, mark) for each in (exactly, roughly) for mark in (*told, None)), exactly, roughly]


def _spare_keys(launch: Launch | None) -> list[Hashable]:
    """Returns the keys under which a thread with a new input borrows a partner, to show how it differs."""
    return [(launch.graph.name, *sorted(launch.graph.nodes)) if launch else "", None]


def _turn_keys(side: Side) -> list[Hashable]:
    """Returns for each of a thread's inputs a key that stands for it and for all those before it."""
    keys: list[Hashable] = [_shape_of(first_input(side))]
    for each in inputs_in(side.work)[1:]:
        keys.append(hash((keys[-1], _shape_of(side.history.checkpoint(each.entry).input))))
    return keys


def _shape_of(value: Value) -> int:
    return hash(shape(comparable(value)))
