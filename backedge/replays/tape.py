"""Decides, for each call that a run is about to make, whether a recorded one answers it."""

import threading
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import NamedTuple

from backedge.base.text import plural
from backedge.model import Answer, Call, masks
from backedge.model.building import CallReader
from backedge.model.notes import Reuse
from backedge.model.verdicts import ANSWERS, IS_SCRATCH, Asked, Verdict
from backedge.replays.echoes import answer_for
from backedge.replays.matchers import Matching
from backedge.replays.policy import ASKED_FOR, Policy, masks_in_answer
from backedge.replays.recorded import RecordedCall
from backedge.replays.requests import match, request_difference
from backedge.replays.results import Unchecked

_STORES_WRITES = ("put", "delete", "batch")
_Calls = dict[RecordedCall, None]
"""Recorded calls, oldest first."""


class Miss(NamedTuple):
    """A call that the recording cannot answer."""

    checkpoint_id: str
    call: Call
    message: str
    unchecked: Unchecked | None = None
    """Set where the recording is what falls short, so that the miss is no difference."""
    is_new: bool = False
    """Nothing like it was recorded in its node."""


@dataclass
class Counts:
    """How many of a run's calls were reused, and how many were made."""

    reused: int = 0
    masked: int = 0
    """Those of the reused calls whose requests differed in what the run generated."""
    saved_tokens: int = 0
    live: int = 0
    ran_again: Counter[tuple[str, str]] = field(default_factory=Counter)
    """By name and reason, the tools that matched, but for which no answer can stand in."""

    def __str__(self) -> str:
        saved = f", which saved {plural(self.saved_tokens, 'token')}" if self.saved_tokens else ""
        masked = f" ({self.masked} with another time or id)" if self.masked else ""
        return f"Reused {plural(self.reused, 'call')}{masked}{saved}, and made {self.live + self.ran_again.total()}."


class Tape:
    """The recorded calls of one thread, each of which answers at most one call. Any thread may call it."""

    def __init__(
        self, calls: Sequence[RecordedCall], policy: Policy, matching: Matching, *, is_early: bool = False
    ) -> None:
        """A recording that `is_early` has no calls of the store, and of HTTP clients only those of httpx."""
        self.policy, self.matching, self._is_early = policy, matching, is_early
        self.counts = Counts()
        self.misses: list[Miss] = []
        self.given_masks: set[str] = set()
        """The names of the secrets whose masks the program was given in answers."""
        self._lock, self._reader = threading.Lock(), CallReader()
        self._asked_for: set[str] = set()
        """The ids of the calls, recorded or new, that the policy has asked to be made."""
        self._rewritten: set[tuple[str, ...]] = set()
        """The store's namespaces to which something else was written, so that their recorded reads no longer hold."""
        self.load(calls)

    def load(self, calls: Sequence[RecordedCall]) -> None:
        """Answers from these calls from now on."""
        self.calls = calls
        self._all: defaultdict[tuple[object, ...], list[RecordedCall]] = defaultdict(list)
        self._unused: defaultdict[tuple[object, ...], _Calls] = defaultdict(dict)
        """Each call stands under every one of its `_places`."""
        self._inside: defaultdict[str, list[RecordedCall]] = defaultdict(list)
        for each in calls:
            self._all[each.call.replay.path, each.call.kind].append(each)
            for place in _places(each.call):
                self._unused[place][each] = None
            for id_ in each.call.replay.within:
                self._inside[id_].append(each)
            if self._must_rerun(each.call):
                self._asked_for.add(each.call.id)

    @property
    def unused(self) -> list[RecordedCall]:
        """The calls that the run should have made by now, were it the same."""
        answered = (each for each in self.calls if _is_answered(each.call))
        return [each for each in answered if self._is_unused(each) and each.call.id not in self._asked_for]

    @property
    def has_unused_replacement(self) -> bool:
        return any(each.call.id in self.policy.replacements and self._is_unused(each) for each in self.calls)

    def is_asked_for(self, recorded: RecordedCall) -> bool:
        return recorded.call.id in self._asked_for

    def decide(self, asked: Asked) -> Verdict:
        with self._lock:
            call = self._reader.unpack(asked.call, asked.prompt, asked.series)
            return self._decide(asked, call, Verdict(asked.ticket, asked.run_id))

    def _decide(self, asked: Asked, call: Call, verdict: Verdict) -> Verdict:
        policy, (recorded, reuse) = self.policy, self._find(call)
        if recorded:
            self._use([recorded])
        if recorded and (given := policy.replacements.get(recorded.call.id)):
            return self._reuse(verdict, call, replace(recorded.call.with_replay(answer=given), id=""), "edited")
        if self._must_rerun(call) or (recorded and self.is_asked_for(recorded)):
            self._asked_for.add(call.id)
            self.counts.live += call.kind != "store"
            return replace(verdict, why_made=ASKED_FOR)
        if recorded is None:
            return self._unmatched(asked, call, verdict)
        if call.kind == "store" and any(_overlap(_namespace(call), each) for each in self._rewritten):
            return replace(verdict, why_made="the store has changed")
        change = policy.what_changed(recorded.call, call.replay.basis)
        why = policy.why_not_reusable(recorded.call, streams=asked.streams) or change
        if not why:
            return self._reuse(verdict, call, recorded.call, reuse)
        if change and not policy.may_run_changed(recorded.call):
            how = f"It was not run, since {change} and there is no sandbox. `--rerun {call.name}` runs it for real."
            return self._refuse(verdict, Miss(asked.checkpoint_id, call, how, Unchecked(call.name, how, spoils=True)))
        is_a_wrapper = call.kind == "model" and self._inside[recorded.call.id]
        if call.kind == "tool" or is_a_wrapper:
            self.counts.ran_again[call.name, why] += 1
        elif call.kind != "store":
            return self._unanswerable(asked, call, verdict, why)
        return replace(verdict, why_made=why, is_guarded=not policy.live)

    def _must_rerun(self, call: Call) -> bool:
        return self.policy.names(call) or not self._asked_for.isdisjoint(call.replay.within)

    def _is_unused(self, recorded: RecordedCall) -> bool:
        return recorded in self._unused[recorded.call.replay.path, recorded.call.kind]

    def _use(self, calls: Iterable[RecordedCall]) -> None:
        for each in calls:
            for place in _places(each.call):
                self._unused[place].pop(each, None)

    def _find(self, call: Call) -> tuple[RecordedCall | None, Reuse]:
        in_lane, in_task, in_node = (self._unused[place] for place in _places(call))
        answers = call.replay.basis.get(ANSWERS)
        # A tool that asked a person was called once for each of its questions, and once more.
        alike = (each for each in chain(in_lane, in_task) if each.call.replay.basis.get(ANSWERS, answers) == answers)
        others = (each for each in in_task if each.call.replay.basis.get(ANSWERS, answers) != answers)
        # A time that a model has just chosen may lie near the clock by chance.
        matching = self.matching.without_times if self.counts.live and call.kind != "model" else self.matching
        for each in chain(alike, others):
            if reuse := match(each.call, call, matching):
                return each, reuse
        # A task that has moved among its siblings finds its answer, unless several of them asked the same.
        equals = [each for each in self._all[call.replay.path, call.kind] if match(each.call, call, None)]
        is_unique = len({each.call.replay.position for each in equals}) == 1
        return next((each for each in equals if is_unique and each in in_node), None), "exact"

    def _reuse(self, verdict: Verdict, call: Call, recorded: Call, reuse: Reuse) -> Verdict:
        assert recorded.replay.answer
        inner = [each for each in self._inside[recorded.id] if self._is_unused(each)]
        self._use(inner)
        if recorded.replay.reuse == "edited":  # It is never shown as what was really answered.
            reuse = "edited"
        if reuse != "edited":
            reused = [recorded, *(each.call for each in inner)]
            self.counts.reused += len(reused)
            self.counts.masked += len(reused) * (reuse == "masked")
            self.counts.saved_tokens += sum(each.tokens.total for each in reused)
        return replace(
            verdict,
            answer=self._unmasked(answer_for(call, recorded, self.matching.pairs), call),
            reuse=reuse,
            inner=tuple(each.call for each in inner),
            basis=recorded.replay.basis,
            changes=recorded.replay.changes,
            seconds=recorded.replay.recorded_seconds or recorded.seconds,
        )

    def _unmasked(self, answer: Answer, call: Call) -> Answer:
        names, secrets = masks_in_answer(answer), self.policy.secrets
        # A client only sends a cookie back, and does not go by its value.
        body = Answer(answer.value.get("body")) if call.kind == "http" and isinstance(answer.value, dict) else None
        self.given_masks |= (masks_in_answer(body) if names and body else names) - secrets.keys()
        if names.isdisjoint(secrets):
            return answer
        value, chunks = masks.unmasked([answer.value, [*answer.chunks]], secrets)
        return replace(answer, value=value, chunks=tuple(chunks))

    def _unmatched(self, asked: Asked, call: Call, verdict: Verdict) -> Verdict:
        nearest = min(self._nearby(call), key=lambda each: each.name != call.name, default=None)
        if self._is_early and call.kind == "store":
            return replace(verdict, why_made="it is new", is_guarded=not self.policy.live)
        if self._is_early and call.kind == "http" and not self._all[call.replay.path, call.kind]:
            return self._unanswerable(asked, call, verdict, "the release that made it recorded only httpx")
        why, message = "it is new", f"{subject(call)} is not in the recording."
        if nearest and not self.policy.verifies:
            why = "its request changed" if nearest.name == call.name else why
        elif nearest and (lines := request_difference(nearest, call, self.matching)):
            why, message = "its request changed", f"{subject(call)} differs from the recorded one:\n{lines}"
        elif nearest:
            message = f"{subject(call)} was recorded only for other parallel tasks."
        miss = Miss(asked.checkpoint_id, call, message, is_new=nearest is None)
        if not self.policy.live:
            return self._refuse(verdict, miss)
        self.misses.append(miss)
        self.counts.live += call.kind != "store"
        if IS_SCRATCH in call.replay.basis and call.name in _STORES_WRITES:
            self._rewritten.add(_namespace(call))
        return replace(verdict, why_made=why)

    def _nearby(self, call: Call) -> Iterator[Call]:
        return (each.call for place in _places(call) for each in self._unused[place])

    def _unanswerable(self, asked: Asked, call: Call, verdict: Verdict, why: str) -> Verdict:
        """Deals with a call that is as recorded, but has no answer."""
        if self.policy.live:
            self.counts.live += 1
            return replace(verdict, why_made=why)
        message = f"{subject(call)} cannot be answered from the recording: {why}. `--live` makes it."
        unchecked = Unchecked(call.node, message, spoils=True)
        return self._refuse(verdict, Miss(asked.checkpoint_id, call, message, unchecked))

    def _refuse(self, verdict: Verdict, miss: Miss) -> Verdict:
        self.misses.append(miss)
        return replace(verdict, refusal=miss.message)


def subject(call: Call) -> str:
    if call.kind == "store":
        return f"The store's {call.name}"
    return f"The request {call.name}" if call.kind == "http" else f"The call to the {call.kind} {call.name}"


def _places(call: Call) -> tuple[tuple[object, ...], ...]:
    """Returns where a call was made, from the narrowest place to the widest: its lane, its task, and its node."""
    node = call.replay.path, call.kind
    return (*node, call.replay.position, call.replay.lane), (*node, call.replay.position), node


def _namespace(call: Call) -> tuple[str, ...]:
    """Returns that of a call to the store. A batch or a listing may be about any."""
    arguments = call.replay.arguments
    return tuple(map(str, arguments.get("namespace") or arguments.get("namespace_prefix") or ()))


def _overlap(one: tuple[str, ...], other: tuple[str, ...]) -> bool:
    return one[: len(other)] == other[: len(one)]


def _is_answered(call: Call) -> bool:
    answer = call.replay.answer
    return answer is not None and (answer.complete or bool(call.reply or answer.questions))
