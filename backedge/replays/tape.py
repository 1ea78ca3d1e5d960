"""Decides, for each call that a run is about to make, whether a recorded one answers it."""

import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import xxhash

from backedge.base.text import plural
from backedge.model import Answer, Call, Value, masks
from backedge.model.building import unpack_call
from backedge.model.comparing import ids_in, renamed
from backedge.model.notes import Reuse
from backedge.model.values import fingerprint, same
from backedge.model.verdicts import Asked, Asking, Verdict
from backedge.replays.differences import difference
from backedge.replays.earlier import as_kept_with
from backedge.replays.recorded import RecordedCall
from backedge.replays.requests import Mask, has_other_uuid, is_plainly_equal, request_of, with_uuids

ASKED_FOR = "it was to be made again"


@dataclass(frozen=True)
class Policy:
    """What may be made, and what must be."""

    verifies: bool = False
    """The run is held against the recording. Otherwise it is a new branch, which only saves what it can."""
    live: bool = True
    """A call with no recorded answer is made. Otherwise it ends the run."""
    rerun: frozenset[str] = frozenset()
    """The calls to make again, with all that they call: by id, or by the name of their tool or node."""
    replacements: Mapping[str, Answer] = field(default_factory=dict)
    """Answers that a person has given, by the id of the recorded call."""
    open_ports: tuple[int, ...] = ()
    is_sandboxed: bool = False
    """The program runs in a sandbox that has proved itself, so whatever it runs has no side effect."""

    @property
    def asking(self) -> Asking:
        return Asking(is_guarded=self.verifies)

    def names(self, call: Call) -> bool:
        paths = ("/".join(call.replay.path[:length]) for length in range(2, len(call.replay.path) + 1))
        return not self.rerun.isdisjoint([call.id, *call.replay.within, call.name, *call.replay.path, *paths])


class Miss(NamedTuple):
    """A call that the recording cannot answer."""

    checkpoint_id: str
    call: Call
    message: str


@dataclass
class Counts:
    """How many of a run's calls were reused, and how many were made."""

    reused: int = 0
    masked: int = 0
    """Those of the reused calls that matched only with dates or UUIDs masked."""
    saved_tokens: int = 0
    live: int = 0
    ran_again: Counter[tuple[str, str]] = field(default_factory=Counter)
    """By name and reason, the tools that matched, but for which no answer can stand in."""

    def __str__(self) -> str:
        saved = f", which saved {plural(self.saved_tokens, 'token')}" if self.saved_tokens else ""
        masked = f" ({self.masked} with dates masked)" if self.masked else ""
        return f"Reused {plural(self.reused, 'call')}{masked}{saved}, and made {self.live + self.ran_again.total()}."


class Tape:
    """The recorded calls of one thread, each of which answers at most one call. Any thread may call it."""

    def __init__(self, calls: Sequence[RecordedCall], policy: Policy, clock: Mask | None, uuids: Set[str]) -> None:
        """`uuids` are those that the recorded run was given."""
        self.calls, self.policy, self.clock, self.uuids = calls, policy, clock, uuids
        self.counts = Counts()
        self.misses: list[Miss] = []
        self._lock = threading.Lock()
        self._loose = clock and with_uuids(clock)
        self._used: set[RecordedCall] = set()
        self._masked: dict[RecordedCall, bool] = {}
        self._asked_for: set[str] = set()
        """The ids of the calls, recorded or new, that the policy has asked to be made."""
        self._digests: dict[tuple[RecordedCall, Mask], bytes] = {}
        self._at: defaultdict[tuple[object, ...], list[RecordedCall]] = defaultdict(list)
        self._inside: defaultdict[str, list[RecordedCall]] = defaultdict(list)
        for each in calls:
            self._at[each.call.replay.path, each.call.kind].append(each)
            for id_ in each.call.replay.within:
                self._inside[id_].append(each)
            if self._must_rerun(each.call):
                self._asked_for.add(each.call.id)

    @property
    def unused(self) -> list[RecordedCall]:
        """The calls that the run should have made by now, were it the same."""
        answered = (each for each in self.calls if _is_answered(each.call))
        return [each for each in answered if each not in self._used and each.call.id not in self._asked_for]

    @property
    def has_unused_replacement(self) -> bool:
        return any(each.call.id in self.policy.replacements and each not in self._used for each in self.calls)

    def is_asked_for(self, recorded: RecordedCall) -> bool:
        return recorded.call.id in self._asked_for

    def decide(self, asked: Asked) -> Verdict:
        with self._lock:
            return self._decide(asked, unpack_call(asked.call), Verdict(asked.ticket, asked.run_id))

    def _decide(self, asked: Asked, call: Call, verdict: Verdict) -> Verdict:
        recorded, reuse = self._find(call)
        if recorded:
            self._used.add(recorded)
        if recorded and (given := self.policy.replacements.get(recorded.call.id)):
            return self._reuse(verdict, call, replace(recorded.call.with_replay(answer=given), id=""), "edited")
        if self._must_rerun(call) or (recorded and self.is_asked_for(recorded)):
            self._asked_for.add(call.id)
            self.counts.live += call.replay.arguments is not None or call.kind == "model"  # A connection is no call.
            return replace(verdict, why_made=ASKED_FOR)
        if recorded is None:
            return self._miss(asked, call, verdict, *self._why_unmatched(call))
        why = why_not_reusable(recorded.call, self.policy, streams=asked.streams) or _changed(recorded.call, call)
        if not why:
            return self._reuse(verdict, call, recorded.call, reuse)
        is_a_wrapper = call.kind == "model" and self._inside[recorded.call.id]
        if not (call.kind == "tool" or is_a_wrapper):
            return self._miss(asked, call, verdict, why, _unanswerable(call, why))
        self.counts.ran_again[call.name, why] += 1
        return replace(verdict, why_made=why)

    def _must_rerun(self, call: Call) -> bool:
        return self.policy.names(call) or not self._asked_for.isdisjoint(call.replay.within)

    def _find(self, call: Call) -> tuple[RecordedCall | None, Reuse]:
        mask = self._mask_for(call)
        name = (mask or str)(call.name)  # That of an HTTP request holds its path.
        named = [each for each in self._at[call.replay.path, call.kind] if (mask or str)(each.call.name) == name]
        own = [each for each in named if each.call.replay.position == call.replay.position]
        unused = [each for each in own if each not in self._used]
        unused.sort(key=lambda each: each.call.replay.lane != call.replay.lane)
        is_equal = self._equal_to(call, str)
        if found := next(filter(is_equal, unused), None):
            return found, "exact"
        for found in filter(self._equal_to(call, mask), unused) if mask else ():
            if not has_other_uuid(request_of(found.call), request_of(call), self.uuids):
                return found, "masked"
        # A task that has moved among its siblings finds its answer, unless several of them asked the same.
        equals = list(filter(is_equal, named))
        is_unique = len({each.call.replay.position for each in equals}) == 1
        return next((each for each in equals if is_unique and each not in self._used), None), "exact"

    def _mask_for(self, call: Call) -> Mask | None:
        """Where a call has been made, a date or a UUID that differs may be what it chose."""
        if self.policy.verifies and not self.counts.live:
            return self._loose
        return self.clock if call.kind == "model" else None

    def _equal_to(self, call: Call, mask: Mask) -> Callable[[RecordedCall], bool]:
        wanted: list[bytes] = []

        def is_equal(recorded: RecordedCall) -> bool:
            if len(recorded.call.prompt) != len(call.prompt):
                return False
            if (older := as_kept_with(recorded.call, call)) is not call:
                return self._equal_to(older, mask)(recorded)
            if is_plainly_equal(recorded.call, call):
                return True
            if (recorded, mask) not in self._digests:
                self._digests[recorded, mask] = _digest(request_of(recorded.call, mask))
            wanted[:] = wanted or [_digest(request_of(call, mask))]
            if self._digests[recorded, mask] == wanted[0]:
                return True
            return self._has_masks(recorded) and same(
                request := request_of(recorded.call, mask), masks.masked_like(request, request_of(call, mask))
            )

        return is_equal

    def _has_masks(self, recorded: RecordedCall) -> bool:
        if recorded not in self._masked:
            self._masked[recorded] = b"<masked" in fingerprint(request_of(recorded.call))
        return self._masked[recorded]

    def _reuse(self, verdict: Verdict, call: Call, recorded: Call, reuse: Reuse) -> Verdict:
        assert recorded.replay.answer
        inner = [each for each in self._inside[recorded.id] if each not in self._used]
        self._used.update(inner)
        if recorded.replay.reuse == "edited":  # It is never shown as what was really answered.
            reuse = "edited"
        if reuse != "edited":
            reused = [recorded, *(each.call for each in inner)]
            self.counts.reused += len(reused)
            self.counts.masked += len(reused) * (reuse == "masked")
            self.counts.saved_tokens += sum(each.tokens.total for each in reused)
        answer = _with_new_ids(recorded, call) if call.kind == "tool" else recorded.replay.answer
        return replace(
            verdict,
            answer=answer,
            reuse=reuse,
            inner=tuple(each.call for each in inner),
            basis=recorded.replay.basis,
            seconds=recorded.replay.recorded_seconds or recorded.seconds,
        )

    def _miss(self, asked: Asked, call: Call, verdict: Verdict, why: str, message: str) -> Verdict:
        self.misses.append(Miss(asked.checkpoint_id, call, message))
        if not self.policy.live:
            return replace(verdict, refusal=message)
        self.counts.live += 1
        return replace(verdict, why_made=why)

    def _why_unmatched(self, call: Call) -> tuple[str, str]:
        """Returns the reason in a few words, and in full."""
        if call.replay.must_run:
            return call.replay.must_run, _unanswerable(call, call.replay.must_run)
        unused = [each.call for each in self._at[call.replay.path, call.kind] if each not in self._used]
        here = call.replay.position
        nearest = min(unused, key=lambda each: (each.name != call.name, each.replay.position != here), default=None)
        if nearest is None:
            return "it is new", f"{subject(call)} is not in the recording."
        if not self.policy.verifies:
            return "its request changed" if nearest.name == call.name else "it is new", ""
        mask, call = self._mask_for(call) or str, as_kept_with(nearest, call)
        lines = difference(request_of(nearest, mask), request_of(call, mask))
        lines = lines or difference(request_of(nearest), request_of(call))
        if not lines:
            return "it is new", f"{subject(call)} was recorded only for other parallel tasks."
        return "its request changed", f"{subject(call)} differs from the recorded one:\n{lines}"


def why_not_reusable(recorded: Call, policy: Policy, *, streams: bool = True) -> str:
    """Returns nothing for a call whose answer can stand in for it."""
    answer = recorded.replay.answer
    if recorded.replay.must_run or answer is None:
        return recorded.replay.must_run or "its answer was not recorded"
    if not (policy.verifies or answer.complete or (streams and (answer.chunks or answer.value))):
        return "it did not finish"
    # A call that is made later would be sent the mask.
    if (policy.live or policy.rerun) and masks.masks_in(fingerprint(answer.value) + fingerprint(answer.chunks)):
        return "its answer held a secret"
    return ""


def subject(call: Call) -> str:
    if call.kind == "http":
        return f"The {call.name}" if call.replay.arguments is None else f"The request {call.name}"
    return f"The call to the {call.kind} {call.name}"


def _unanswerable(call: Call, why: str) -> str:
    return f"{subject(call)} cannot be answered from the recording: {why}."


def _changed(recorded: Call, call: Call) -> str:
    old, new = recorded.replay.basis, call.replay.basis
    return next((f"its {key} changed" for key, digest in old.items() if digest != new.get(key)), "")


def _with_new_ids(recorded: Call, call: Call) -> Answer:
    """A `Command` may name the call that it answers, and hold the messages that the tool was given."""
    answer = recorded.replay.answer
    assert answer
    old, new = ([each.tool_call_id, *ids_in(each.replay.arguments)] for each in (recorded, call))
    renames = dict(zip(old, new, strict=False)) | {recorded.tool_call_id: call.tool_call_id}
    return replace(answer, value=renamed(answer.value, lambda id_: renames.get(id_) or id_))


def _digest(request: Value) -> bytes:
    return xxhash.xxh3_128_digest(fingerprint(request))


def _is_answered(call: Call) -> bool:
    return call.replay.answer is not None and (call.replay.answer.complete or bool(call.reply))
