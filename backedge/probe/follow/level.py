"""Follows one run of a graph or subgraph from checkpoint to checkpoint: saves each, and decides where to hold."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import NamedTuple

from langgraph.errors import GraphBubbleUp, GraphRecursionError

from backedge.model import START, OutOfSteps, TaskRun
from backedge.model.breakpoints import Boundary
from backedge.model.conventions import JOIN, RETURN, SENDS, STATUS_CHANNELS, is_state, namespace_of
from backedge.model.notes import Instance
from backedge.model.observations import NoContext
from backedge.model.progress import Stall, Waits, mark_of
from backedge.model.protocol import Hold
from backedge.model.records import PackedNote
from backedge.probe.background import now
from backedge.probe.checks.tasks import Checks
from backedge.probe.code.describe import structure_of, with_sources
from backedge.probe.internals.loops import Loop, Saved, Writes
from backedge.probe.run.gate import GatePause
from backedge.probe.run.journal import LaterNote, TaskWrites, fault_reason
from backedge.probe.run.recording import Recording, is_failure
from backedge.probe.run.scopes import Place, Scope, place_of

_UNFINISHED = STATUS_CHANNELS | {RETURN}
"""After one of these writes, no checkpoint may follow for long."""


class _NewCheckpoint(NamedTuple):
    """A checkpoint that has been saved, and at which the run has yet to be held or let through."""

    changed: tuple[str, ...]
    by_step: bool


class Level:
    """One run of the root graph or of a subgraph. Its loop tells it of each checkpoint, write and step."""

    def __init__(
        self,
        run: Recording,
        checks: Checks,
        loop: Loop,
        caller: Scope | None,
        on_timeout: Callable[["Level"], None],
        on_close: Callable[[BaseException | None], None] | None,
    ) -> None:
        """`caller` is the scope that a subgraph was called in."""
        self.loop, self.caller, self._run, self._checks = loop, caller, run, checks
        self._on_timeout, self._on_close = on_timeout, on_close
        self.graph = structure_of(loop.graph) if caller else run.graph
        self.namespace = run.graph.path_of(namespace_of(loop.ns))
        self.place = place_of(caller) if caller else Place()
        self.values = loop.values()
        """The live objects in the state."""
        self.running: tuple[str, ...] = ()
        """The nodes of the latest step."""
        self.waits = caller.task.waits if caller else Waits()
        self._stored_id = ""
        """The stored checkpoint that the running tasks started from. Empty where this graph has stored none."""
        self._digests: dict[str, Hashable] = {}
        self._new: _NewCheckpoint | None = None
        self._has_saved = False
        self._is_announced = True
        self._is_placed = caller is None or run.place(self.namespace, self.graph)
        loop.follow(self)
        if resumed := run.journal.attach(loop, partial(self._first_notes, is_new=False)):
            self._reach(loop.checkpoint_id)
            self._digests, self._is_announced = dict(resumed.digests), False
            self._new = _NewCheckpoint((), by_step=False) if resumed.may_hold else None

    @property
    def checkpoint_id(self) -> str:
        """The checkpoint on which its tasks are noted: the caller's, where this graph stores none."""
        return self._stored_id or (self.caller.task.checkpoint_id if self.caller else "")

    def copying(self, action: Callable[[], None]) -> None:
        """A recording cannot go on past a checkpoint or a write that it lacks, so a fault here cuts it."""
        try:
            if self._run.is_live:
                action()
        except Exception as error:
            self._run.fault(error)
            self._run.cut(fault_reason(error))

    def save(self, saved: Saved) -> None:
        run, checkpoint_id = self._run, saved.checkpoint["id"]
        self.values = self.loop.values()
        losses = run.guarded(self._checks.storing, self.loop, self.graph, saved, self.waits) or ()
        notes = [*self._first_notes(checkpoint_id), *(PackedNote.of(checkpoint_id, each) for each in losses)]
        run.tell_secrets()
        digests = run.journal.save(self.loop, saved, notes)
        changed = tuple(name for name, digest in digests.items() if self._digests.get(name) != digest)
        self._digests.update(digests)
        self._new = _NewCheckpoint(changed, saved.metadata.get("source") == "loop")
        self._has_saved = self._is_announced = True
        self._reach(checkpoint_id)

    def save_writes(self, checkpoint_id: str, writes: Writes, task_id: str, task_path: str) -> None:
        ends_step = len(self.running) == 1 and not any(channel in _UNFINISHED for channel, _ in writes)
        task = TaskWrites(task_id, task_path, writes)
        self._run.tell_secrets()
        self._run.journal.save_writes(self.loop.ns, checkpoint_id, task, ends_step=ends_step)

    def took_from_cache(self, task_id: str, node: str) -> None:
        self._run.guarded(self._run.note, self.checkpoint_id, TaskRun(task_id, node, now(), 0.0, cached=True))

    def before_step(self) -> GatePause | None:
        return self._pause(self._run.guarded(self._hold, self.loop.upcoming))

    def before_end(self) -> GatePause | None:
        """Only a breakpoint holds a subgraph at its end. The root has nothing left to hold back."""
        hold = self._run.guarded(self._hold, ())
        return self._pause(hold) if hold and hold.reason and self.caller else None

    def timed_out(self) -> None:
        """A sync loop is about to wait for the tasks that were late, after which nothing shows where they stood."""
        self._run.guarded(self._on_timeout, self)

    def closed(self, error: BaseException | None) -> None:
        error = error or self._run.guarded(self._cut_short)
        if error and self.caller:  # A retry of the calling task reads a subgraph's writes back at once.
            self._run.guarded(self._run.journal.flush)
        if is_failure(error) and not self.caller and self._stored_id:
            self._run.guarded(self._note_context)
        self.values = {}
        if self._on_close:
            self._on_close(error)

    def _note_context(self) -> None:
        if self.loop.context is None:
            self._run.note(self._stored_id, NoContext(getattr(self.loop.graph.context_schema, "__name__", "")))

    def _reach(self, checkpoint_id: str) -> None:
        self._stored_id, self.waits = checkpoint_id, Waits()
        if not self.caller:
            self._run.head_id = checkpoint_id

    def _first_notes(self, checkpoint_id: str, *, is_new: bool = True) -> list[LaterNote]:
        """Returns the notes that say which code stored a checkpoint, and which task called this graph."""
        notes = self._run.launch_notes(checkpoint_id, is_new=is_new)
        if self.caller and not self._has_saved:
            graph, is_placed, call = self.graph, self._is_placed, self.caller.call
            about = graph.name, self.caller.task.id, call.id if call else None
            notes.append(
                lambda: PackedNote.of(checkpoint_id, Instance(*about, None if is_placed else with_sources(graph)))
            )
        return notes

    def _cut_short(self) -> BaseException | None:
        """Returns what LangGraph is about to raise, which it does only once the loop has closed."""
        if not self.loop.is_out_of_steps:
            return GraphBubbleUp() if self.loop.is_draining else None
        if self._stored_id:
            self._run.note(self._stored_id, OutOfSteps())
        limit = self.loop.config["recursion_limit"]
        return GraphRecursionError(f"Recursion limit of {limit} reached before the graph ended.")

    def _pause(self, hold: Hold | None) -> GatePause | None:
        steering, stopwatch = self._run.steering, self.caller.task.stopwatch if self.caller else None
        return steering.gate.pause(hold, stopwatch, may_linger=not self.caller or steering.may_linger_inside)

    def _hold(self, upcoming: tuple[str, ...]) -> Hold | None:
        run, (new, self._new) = self._run, (self._new, None)
        ran, self.running = self.running, upcoming
        if new is None or not self._is_announced:
            self.values = self.loop.values()
        if not self._is_announced:  # It goes on from the checkpoint that it loaded, and has made no branch of it.
            self._is_announced = True
            run.journal.reached(self.loop, self._stored_id)
        run.steering.count_visits(self.namespace, ran)
        if upcoming == (START,):
            return None
        # Where the run only goes on, this still tells the breakpoints which conditions were true already.
        boundary = Boundary(self.namespace, ran, upcoming, self.values, new.changed if new else (), self.loop.ns)
        reasons = run.steering.reasons(boundary, run.graph)
        stall = self._stall(upcoming, ran, by_step=bool(new and new.by_step))
        if new is None:
            return None
        reason = "; ".join([*reasons, stall.reason] if stall else reasons)
        return Hold(self._stored_id, self.namespace, reason, stall.code if stall else "")

    def _stall(self, upcoming: tuple[str, ...], ran: tuple[str, ...], *, by_step: bool) -> Stall | None:
        wanted = self._run.steering.breakpoints()
        if not (wanted.stop_when_stuck and upcoming and self._stored_id):
            return None
        state = {name: each for name, each in self._digests.items() if is_state(name) or name.startswith((SENDS, JOIN))}
        stalls, mark = self._checks.stalls_of(self.loop.ns), mark_of(sorted(upcoming), state)
        return self._run.guarded(
            stalls.at, self.namespace, mark, self.values, ran, by_step=by_step, ignore=wanted.ignore
        )
