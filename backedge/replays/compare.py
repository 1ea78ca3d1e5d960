"""Finds the first call, write or route in which a new thread differs from the recorded one."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, zip_longest
from typing import Literal, NamedTuple

from backedge.base.generated import HEX_ID
from backedge.base.text import one_line
from backedge.history.calls import parsed
from backedge.history.effects import writes_by_channel
from backedge.history.thread import History
from backedge.history.timeline import Line, StepOutline
from backedge.model import (
    ABSENT,
    END,
    START,
    Call,
    Entry,
    Interrupt,
    LogLine,
    Note,
    Object,
    Step,
    Task,
    TaskRun,
    Unknown,
    Value,
    Write,
)
from backedge.model.checksums import changed_secrets
from backedge.model.comparing import comparable
from backedge.model.notes import Checksums
from backedge.model.values import same, shared_start
from backedge.model.verdicts import Blocked
from backedge.model.wording import node_list, node_name, who
from backedge.replays.chunks import chunks_of
from backedge.replays.differences import secrets_difference
from backedge.replays.matchers import shape
from backedge.replays.order import out_of_order
from backedge.replays.recorded import damage, why_cut
from backedge.replays.results import Divergence, Unchecked
from backedge.replays.script import is_stopped
from backedge.replays.tape import Tape, subject
from backedge.replays.values import likeness, readable, unreadable_parts, value_difference

_Found = Iterator[Divergence | Unchecked]


class Side(NamedTuple):
    """One of the two threads that are compared."""

    history: History
    work: Line
    """The checkpoints whose tasks count."""


class DivergenceSearch:
    """Walks a recorded thread and its replay together, to find their first difference."""

    def __init__(self, recorded: Side, new: Side, tape: Tape, blocked: Sequence[Blocked]) -> None:
        self.masked = 0
        """How many values differed in what the run generated."""
        self._recorded, self._new, self._matching = recorded.history, new.history, tape.matching
        self._their_runs, self._our_runs = _by_anchor(recorded.work), _by_anchor(new.work)
        self._roots = [[each for each in side.work if not each.entry.ns] for side in (recorded, new)]
        self._has_cut_chunks = any(each.replay_version < 3 for each in self._recorded.launches().values())
        self._unreadable: dict[Unchecked, None] = {}
        self._stops: defaultdict[str, list[Divergence | Unchecked]] = defaultdict(list)
        """By the new checkpoint, what was stopped there."""
        for each in blocked:
            unchecked = Unchecked(each.what or "/".join(each.path) or "the run", each.message, spoils=True)
            self._stops[each.checkpoint_id].append(_stop(each.path, each.message) if each.differs else unchecked)
        is_cut = bool(why_cut(*recorded))
        for miss in tape.misses:
            lacking = Unchecked(miss.call.name, miss.message, spoils=True) if is_cut and miss.is_new else None
            stop = miss.unchecked or lacking or _stop(miss.call.replay.path, miss.message)
            self._stops[miss.checkpoint_id].append(stop)
        self._unused = defaultdict(list)
        for recorded_call in tape.unused:
            self._unused[recorded_call.checkpoint_id].append(recorded_call.call)

    def result(self) -> tuple[Divergence | None, list[Unchecked]]:
        """Returns the first difference, unless something that went unchecked came before it and may be its cause."""
        theirs = self._roots[0]
        # A replay may go on from where the recorded run was stopped, and what it meets there does not count.
        stops = [] if is_stopped(self._recorded, theirs[-1]) else [*chain.from_iterable(self._stops.values())]
        found = chain(self._thread(), stops)
        first = next((each for each in found if not (self._stops and getattr(each, "is_an_absence", False))), None)
        if not isinstance(first, Unchecked):
            return first, [*self._unreadable]
        return None, [*self._unreadable, first, *(each for each in stops if isinstance(each, Unchecked))]

    def _thread(self) -> _Found:
        theirs, ours = self._roots
        yield from self._stops.get("", ())
        yield from self._replaced_ids(theirs[0], ours[0]) if ours else ()
        cut = is_stopped(self._recorded, theirs[-1])
        yield from self._level(theirs, ours, cut=cut)
        if ours and not cut and theirs[-1].entry.kind != "update":
            was, now = _outcome(self._recorded, theirs[-1]), _outcome(self._new, ours[-1])
            if not self._is_same(was, now):
                message = f"The run {now}, and the recorded one {was}."
                yield Divergence("route", None, (), ours[-1].entry.step, message, is_an_absence=True)

    def _replaced_ids(self, theirs: StepOutline, ours: StepOutline) -> Iterator[Divergence]:
        """An id that both runs were given was made by neither, so no other may take its place."""
        given = set(re.findall(HEX_ID, repr(self._recorded.checkpoint(theirs.entry).input)))
        for id_ in sorted(given.intersection(re.findall(HEX_ID, repr(self._new.checkpoint(ours.entry).input)))):
            if not self._matching.pair(id_, id_) and id_ in self._matching.pairs:
                yield _stop((), f"A call has a new id where the recorded one had {id_}, which is from the input.")

    def _level(self, theirs: Sequence[StepOutline], ours: Sequence[StepOutline], *, cut: bool) -> _Found:
        """Compares one run of a graph or subgraph. Where the recorded one was `cut`, its last step does not count."""
        # A node that leaves by `Command(graph=PARENT)` stores no task, so the last checkpoint always counts.
        visits = [
            [each for each in outlines[:-1] if each.entry.tasks] + list(outlines[-1:]) for outlines in (theirs, ours)
        ]
        states: tuple[Mapping[str, Value], Mapping[str, Value]] = ({}, {})
        before: Step | None = None
        for their, our in zip_longest(*visits):
            if their is None or our is None:
                yield _other_length(self._recorded.step(their or theirs[-1]), is_shorter=our is None)
                return
            old, now, is_last = self._recorded.step(their), self._new.step(our), their is theirs[-1]
            if old.checkpoint.problem:
                raise damage(self._recorded, f"step {their.entry.step:,} cannot be read ({old.checkpoint.problem})")
            if Counter(old.next) != Counter(now.next) and not (is_last and their.entry.kind == "update"):
                yield _other_route(before, old, now)
            yield from self._state(before, states, (old.values, now.values))
            if is_last and cut:
                return
            yield from self._visit(old, now)
            states, before = (old.values, now.values), old

    def _visit(self, old: Step, now: Step) -> _Found:
        """Compares what the tasks that started from a checkpoint did."""
        stops = self._stops.get(now.id, ())
        yield from (each for each in stops if isinstance(each, Unchecked))
        yield from self._subgraphs(old, now)
        yield from (replace(each, step=old.entry.step + 1) for each in stops if isinstance(each, Divergence))
        if not (has_failed := _has_failed(old)):
            yield from self._unmade_at(old.entry)
            yield from out_of_order(old, now)
            if not self._is_same(returned := _returned(old), returns := _returned(now), "a @task's result"):
                lines = self._difference(returned, returns, "results")
                yield _absence("write", old, f"A @task gave another result:\n{lines}")
        theirs, ours = _by_node(old), _by_node(now)
        their_notes, our_notes = _notes_by_task(old), _notes_by_task(now)
        for node, tasks in theirs.items():
            if len(tasks) == len(ours[node]) or not has_failed:
                for their, our in zip(tasks, ours[node], strict=False):
                    yield from self._task(old, their, our, has_failed)
                    if their.finished and our.finished:
                        yield from self._beside_writes(old, our, their_notes[their.id], our_notes[our.id])

    def _subgraphs(self, old: Step, now: Step) -> _Found:
        """Parallel runs of one subgraph are stored in any order, so each is held against the one most like it."""
        free: defaultdict[object, list[list[StepOutline]]] = defaultdict(list)
        for theirs in self._their_runs[old.id].values():
            free[self._start_of(self._recorded, theirs)].append(theirs)
        unmatched = []
        for ours in self._our_runs[now.id].values():
            if alike := free[self._start_of(self._new, ours)]:
                agreeing = (each for each in alike if len(alike) == 1 or self._agree(each, ours))
                alike.remove(theirs := next(agreeing, alike[0]))
                yield from self._level(theirs, ours, cut=False)
            else:
                unmatched.append(ours)
        for theirs in chain.from_iterable(free.values()):
            namespace = theirs[0].entry.namespace
            if other := next((each for each in unmatched if each[0].entry.namespace == namespace), None):
                unmatched.remove(other)
                yield from self._level(theirs, other, cut=False)
            elif not _has_failed(old):
                inner = (each for outline in theirs for each in self._recorded.timeline.within(outline.entry.id))
                for outline in chain(theirs, inner):
                    yield from self._unmade_at(outline.entry)

    def _agree(self, theirs: Sequence[StepOutline], ours: Sequence[StepOutline]) -> bool:
        """Says whether two runs of a subgraph are the same, and leaves no trace of the trial."""
        matching, masked, self._matching = self._matching, self.masked, self._matching.trial()
        agree = not any(self._level(theirs, ours, cut=False))
        self._matching, self.masked = matching, masked
        return agree

    def _start_of(self, history: History, run: Sequence[StepOutline]) -> object:
        first = run[0].entry
        given = history.checkpoint(first).input
        return first.namespace, shape(comparable(given))

    def _unmade_at(self, entry: Entry) -> Iterator[Divergence]:
        for call in self._unused[entry.id]:
            message = f"{subject(call)} is in the recording, and was not made."
            path = call.replay.path
            yield Divergence("call", path[-1], path[:-1], entry.step + 1, message, is_an_absence=True)

    def _task(self, old: Step, their: Task, our: Task, has_failed: bool) -> Iterator[Divergence]:
        def found(kind: Literal["write", "route"], message: str, *, is_an_absence: bool = False) -> Divergence:
            text = f"{who(our.node)} {message}"
            return Divergence(kind, our.node, old.entry.namespace, old.entry.step + 1, text, is_an_absence)

        if not self._is_same(their.sent, our.sent, "what a Send carries"):
            yield found("write", f"was sent another value:\n{self._difference(their.sent, our.sent, 'input')}")
        asked, asks = _one_or_all(their.interrupts), _one_or_all(our.interrupts)
        if their.interrupts and our.interrupts and not self._is_same(asked, asks, "a question"):
            yield found("write", f"asked another question:\n{self._difference(asked, asks, 'interrupt')}")
        was, now = _task_outcome(their), _task_outcome(our)
        if not (their.finished and our.finished):
            is_beside_a_failure = has_failed and not their.error and not their.interrupts
            if not (is_beside_a_failure or "CancelledError" in was or self._is_same(was, now)):
                yield found("write", f"{now}, and in the recording {was}.", is_an_absence=not our.finished)
            return
        if their.interrupts and not our.interrupts:
            yield found("write", "no longer asks the question that it asked in the recording.")
        writes = [_by_channel(task) for task in (their, our)]
        for channel in dict.fromkeys([*writes[0], *writes[1]]):
            recorded, new = (each.get(channel, ABSENT) for each in writes)
            if not self._is_same(recorded, new, channel):
                verb = "has" if our.node == START else "wrote"
                yield found("write", f"{verb} another value for {channel}:\n{self._difference(recorded, new, channel)}")
        if Counter(their.routes) != Counter(our.routes):
            yield found("route", f"went to {_nodes(our.routes)}, and in the recording to {_nodes(their.routes)}.")

    def _beside_writes(
        self, old: Step, our: Task, theirs: Sequence[Note], ours: Sequence[Note]
    ) -> Iterator[Divergence]:
        """Compares what a task's writes do not show: its masked secrets, and what it sent to the custom stream."""
        found = partial(Divergence, "write", our.node, old.entry.namespace, old.entry.step + 1)
        if names := changed_secrets(_checksums(theirs), _checksums(ours), self._matching.made):
            yield found(f"{who(our.node)} wrote or sent another value:\n{secrets_difference(names)}")
        was, now, is_whole = chunks_of(theirs, ours, are_cut=self._has_cut_chunks)
        # Work that ends in any order may write in that order, and a mask may move text from one chunk to another.
        if was != now and not (
            self._is_same(sorted(was, key=shape), sorted(now, key=shape)) or self._is_same("".join(was), "".join(now))
        ):
            yield found(f"{who(our.node)} streamed something else:\n{self._difference(was, now, 'custom')}")
        if not is_whole:
            self._unreadable[Unchecked(our.node, "Its custom stream was too long to be recorded whole.")] = None

    def _state(
        self, before: Step | None, earlier: Sequence[Mapping[str, Value]], states: Sequence[Mapping[str, Value]]
    ) -> Iterator[Divergence]:
        """Equal writes give another state where a reducer has changed. What was compared a step ago is passed over."""
        for channel in (name for name in states[0] if name in states[1]):
            pairs = [(old.get(channel, ABSENT), now[channel]) for old, now in zip(earlier, states, strict=True)]
            if all(same(*pair) for pair in pairs) or any(
                isinstance(now, Unknown) and not now.is_damage for _, now in pairs
            ):
                continue
            are_lists = all(isinstance(value, list) for pair in pairs for value in pair)
            start = min(shared_start(*pair) for pair in pairs) if are_lists else 0
            recorded, new = (now[start:] if start else now for _, now in pairs)
            if not self._is_same(recorded, new, channel, is_state=True):
                lines = self._difference(recorded, new, channel, start=start)
                message = f"The state has another value for {channel}:\n{lines}"
                tasks = before.checkpoint.tasks if before else ()
                node = next((task.node for task in tasks if channel in dict(task.writes)), None)
                namespace, step = (before.entry.namespace, before.entry.step + 1) if before else ((), None)
                yield Divergence("write", node, namespace, step, message)

    def _is_same(self, old: Value, now: Value, name: str = "", *, is_state: bool = False) -> bool:
        """A value that was not stored is no difference, but is noted as unchecked where it is written."""
        unreadable = unreadable_parts(old)
        if lost := next((each for each in unreadable if isinstance(each, Unknown) and each.is_damage), None):
            raise damage(self._recorded, f"{name} cannot be read ({lost.reason})")
        found = likeness(old, now, self._matching)
        self.masked += found == "masked" and not is_state
        if not (unreadable := unreadable or unreadable_parts(now)):
            return found is not None
        if not is_state:
            self._unreadable[_not_compared(name, unreadable[0])] = None
        return found is not None or likeness(readable(old), readable(now), self._matching) is not None

    def _difference(self, old: Value, now: Value, name: str, *, start: int = 0) -> str:
        return value_difference(old, now, self._matching, (name,), first_index=start)


def _checksums(notes: Sequence[Note]) -> list[str]:
    return [each for note in notes if isinstance(note, Checksums) for each in note.sums]


def _not_compared(name: str, part: Unknown | Object) -> Unchecked:
    what = f"a value that is {part.reason}" if isinstance(part, Unknown) else f"a {part.fields.get('type')}"
    return Unchecked(name, f"It holds {what}, whose contents cannot be compared. Keep plain data in the state.")


def _by_anchor(work: Line) -> defaultdict[str | None, defaultdict[str, list[StepOutline]]]:
    """Returns each run of a subgraph by its `ns`, under the checkpoint from which it was called."""
    runs: defaultdict[str | None, defaultdict[str, list[StepOutline]]] = defaultdict(lambda: defaultdict(list))
    for outline in (each for each in work if each.entry.ns):
        runs[outline.entry.anchor_id][outline.entry.ns].append(outline)
    return runs


def _has_failed(step: Step) -> bool:
    """A failure cancels the tasks beside it at no fixed point, so what they left undone is no difference."""
    return bool(step.checkpoint.failed)


def _by_node(step: Step) -> defaultdict[str, list[Task]]:
    tasks = defaultdict(list)
    for task in step.checkpoint.tasks:
        tasks[task.node].append(task)
    return tasks


def _notes_by_task(step: Step) -> defaultdict[str, list[Note]]:
    notes = defaultdict[str, list[Note]](list)
    for note in (each for each in step.own_notes if isinstance(each, Checksums | LogLine | TaskRun)):
        notes[note.task_id].append(note)
    return notes


def _by_channel(task: Task) -> dict[str, Value]:
    return {channel: _one_or_all(writes) for channel, writes in writes_by_channel([task]).items()}


def _returned(step: Step) -> dict[str, list[Value]]:
    """Returns what each `@task` gave, in the order in which they were called. They may end in any."""
    results = defaultdict(list)
    for call in sorted(step.own_noted(Call), key=lambda call: (call.replay.position, call.started_at)):
        if call.kind == "task" and call.reply:
            results[call.name].append(parsed(call.reply[0].text))
    return dict(results)


def _one_or_all(items: Sequence[Write | Interrupt]) -> Value:
    return items[0].value if len(items) == 1 else [each.value for each in items]


def _task_outcome(task: Task) -> str:
    if task.finished:
        return "finished"
    return f"failed with {one_line(task.error, 300)}" if task.error else "asked" if task.interrupts else "stopped"


def _outcome(history: History, last: StepOutline) -> str:
    status = history.status(last)
    failure = history.failure(last) if status == "failed" else None
    # A host adds advice to some messages, so only the kind of error is compared.
    return f"failed with {failure.message.partition(':')[0]}" if failure else status.replace("unfinished", "stopped")


def _stop(path: tuple[str, ...], message: str, step: int | None = None) -> Divergence:
    return Divergence("call", path[-1] if path else None, path[:-1], step, message)


def _other_route(before: Step | None, old: Step, now: Step) -> Divergence:
    node = before.next[0] if before and before.next else None
    message = f"The run went on to {_nodes(now.next)}, and the recorded one to {_nodes(old.next)}."
    return Divergence("route", node, old.entry.namespace, old.entry.step, message, is_an_absence=not now.next)


def _other_length(old: Step, *, is_shorter: bool) -> Divergence:
    if is_shorter:
        return _absence("route", old, f"The run ended before {_nodes(old.next)}, which the recorded one ran.")
    return _absence("route", old, f"The run went on to {_nodes(old.next)}, where the recorded one ended.")


def _absence(kind: Literal["write", "route"], old: Step, message: str) -> Divergence:
    node = old.next[0] if old.next else None
    return Divergence(kind, node, old.entry.namespace, old.entry.step + 1, message, is_an_absence=True)


def _nodes(nodes: Sequence[str]) -> str:
    return node_list(nodes or [END]).replace(node_name(START), "another input")
