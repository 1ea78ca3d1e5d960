"""Follows one run of a graph or subgraph from checkpoint to checkpoint: stores each, and decides where to hold."""

import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import partial
from typing import Any

from langgraph.errors import GraphBubbleUp, GraphRecursionError

from backedge.model import START, GraphInfo, OutOfSteps, TaskRun
from backedge.model.breakpoints import Boundary
from backedge.model.conventions import JOIN, RETURN, SENDS, STATUS_CHANNELS, is_state, namespace_of
from backedge.model.notes import Instance
from backedge.model.progress import Stall, mark_of
from backedge.model.protocol import Hold
from backedge.probe.gate import Pause
from backedge.probe.internals.loops import Loop, Saved, Writes
from backedge.probe.recording import Recording
from backedge.probe.scopes import Place, Scope, place_of
from backedge.probe.stopwatch import Stopwatch

_UNFINISHED = STATUS_CHANNELS | {RETURN}
"""After one of these writes, no checkpoint may follow for long."""


@dataclass(frozen=True)
class _NewCheckpoint:
    """A checkpoint that has been saved, and at which the run has yet to be held or let through."""

    changed: tuple[str, ...]
    by_step: bool


class Level:
    def __init__(self, run: Recording, loop: Loop, graph: GraphInfo, caller: Scope | None) -> None:
        self.run, self.loop, self.graph, self.caller = run, loop, graph, caller
        self.namespace = namespace_of(loop.ns)
        self.place = place_of(caller) if caller else Place()
        self.stopwatch: Stopwatch | None = caller.task.stopwatch if caller else None
        """That of the task which called it."""
        self.values = loop.values()
        """The live objects in the state."""
        self._stored_id = ""
        """The stored checkpoint that the running tasks started from. Empty where this graph has stored none."""
        self.on_close: Callable[[BaseException | None], None] = lambda _: None
        self.running: tuple[str, ...] = ()
        """The nodes of the latest step."""
        self._digests: dict[str, Hashable] = {}
        self._new: _NewCheckpoint | None = None
        self._is_announced = True
        self._instance: Instance | None = None
        if caller:
            is_placed = run.place(self.namespace, graph)
            self._instance = Instance(graph.name, caller.task.id, caller.call_id, None if is_placed else graph)
        loop.follow(self)

    @property
    def checkpoint_id(self) -> str:
        """The checkpoint on which its tasks are noted: the caller's, where this graph stores none."""
        return self._stored_id or (self.caller.task.checkpoint_id if self.caller else "")

    def resume(self, checkpoint_id: str, *, holds: bool) -> None:
        """The loop goes on from a checkpoint that is stored already. With `holds`, the run may be held there."""
        self._stored_id = checkpoint_id
        self._digests = self.run.journal.digests(self.loop.loaded()[0].checkpoint["channel_values"])
        self._new, self._is_announced = _NewCheckpoint((), by_step=False) if holds else None, False
        if not self.caller:
            self.run.head_id = checkpoint_id

    def adopt(self) -> None:
        """Stores the checkpoint that the loop goes on from, which the program made while it was not watched."""
        saved, pending = self.loop.loaded()
        self.save(saved)
        self.run.journal.save_pending(self.loop.ns, saved.checkpoint["id"], pending)

    def guarded(self, action: Callable[[], None]) -> None:
        self.run.guarded(action)

    def save(self, saved: Saved) -> None:
        run, checkpoint_id = self.run, saved.checkpoint["id"]
        if run.storage_error:  # A task's writes were lost, and the run must not carry on past the gap.
            raise run.storage_error
        self.values = self.loop.values()
        run.note_launch(checkpoint_id)
        if instance := self._instance:
            self._instance = None
            run.journal.add(checkpoint_id, instance)
        run.guarded(run.checks.storing, self, saved)
        announce = partial(run.stored, self.loop.ns, checkpoint_id)
        if run.is_hosted:
            digests = run.journal.save(self.loop.ns, saved, self._derived())
            announce()
        else:
            digests = run.journal.save_copy(self.loop.ns, saved, announce)
        changed = tuple(name for name, digest in digests.items() if self._digests.get(name) != digest)
        self._digests.update(digests)
        self._new = _NewCheckpoint(changed, saved.metadata.get("source") == "loop")
        self._stored_id, run.has_stored, self._is_announced = checkpoint_id, True, True

    def save_writes(self, checkpoint_id: str, writes: Writes, task_id: str, task_path: str) -> None:
        ends_step = len(self.running) == 1 and not any(channel in _UNFINISHED for channel, _ in writes)
        try:
            self.run.journal.save_writes(self.loop.ns, checkpoint_id, writes, task_id, task_path, ends_step=ends_step)
        except Exception as error:
            if not self.run.is_hosted:
                raise
            self.run.storage_error = error  # This may be a future's callback, where an exception is only logged.

    def took_from_cache(self, task_id: str, node: str) -> None:
        self.run.note(self.checkpoint_id, TaskRun(task_id, node, time.time(), 0.0, cached=True))

    def before_step(self) -> Pause | None:
        return self._pause(self.run.guarded(self._hold, self.loop.upcoming))

    def before_end(self) -> Pause | None:
        """Only a breakpoint holds a subgraph at its end. The root has nothing left to hold back."""
        hold = self.run.guarded(self._hold, ())
        return self._pause(hold) if hold and hold.reason and self.caller else None

    def timed_out(self) -> None:
        """A sync loop is about to wait for the tasks that were late, after which nothing shows where they stood."""
        for task in list(self.run.tasks.values()):
            if self._encloses(task.level):
                task.recorder.keep_stack(task)

    def closed(self, error: BaseException | None) -> None:
        error = error or self.run.guarded(self._cut_short)
        if error or not self.caller:  # A retry of the calling task reads a subgraph's writes back at once.
            self.run.guarded(self.run.journal.flush)
        self.values = {}
        self.on_close(error)

    def _encloses(self, level: "Level") -> bool:
        return level is self or (level.caller is not None and self._encloses(level.caller.task.level))

    def _cut_short(self) -> BaseException | None:
        """Returns what LangGraph is about to raise, which it does only once the loop has closed."""
        if not self.loop.is_out_of_steps:
            return GraphBubbleUp() if self.loop.is_draining else None
        if self._stored_id:
            self.run.journal.add(self._stored_id, OutOfSteps())
        limit = self.loop.config["recursion_limit"]
        return GraphRecursionError(f"Recursion limit of {limit} reached before the graph ended.")

    def _derived(self) -> dict[str, Any]:
        """Returns the values that LangGraph's own checkpoint lacks. A copy that the probe makes has them."""
        return (
            {name: self.values[name] for name in self.loop.derived if name in self.values} if self.run.is_hosted else {}
        )

    def _announce(self) -> None:
        """The run goes on from the checkpoint that it loaded, and has made no branch of it."""
        self._is_announced, self.values = True, self.loop.values()
        self.run.journal.add_derived(self._stored_id, self._derived())
        self.run.journal.flush()
        self.run.stored(self.loop.ns, self._stored_id)

    def _pause(self, hold: Hold | None) -> Pause | None:
        run = self.run
        if pause := run.gate.pause(hold, self.stopwatch, may_linger=not self.caller or run.may_linger_inside):
            run.guarded(run.journal.catch_up)
        return pause

    def _hold(self, upcoming: tuple[str, ...]) -> Hold | None:
        run, (new, self._new) = self.run, (self._new, None)
        ran, self.running = self.running, upcoming
        if not self._is_announced:
            self._announce()
        elif new is None:
            self.values = self.loop.values()
        run.count_visits(self.namespace, ran)
        if upcoming == (START,):
            return None
        values, changed = self.values, new.changed if new else ()
        # Where the run only goes on, this still tells the breakpoints which conditions were true already.
        reasons = run.reasons(Boundary(self.namespace, ran, upcoming, values, changed, self.loop.ns))
        stall = self._stall(upcoming, ran, by_step=bool(new and new.by_step))
        if new is None:
            return None
        reason = "; ".join([*reasons, stall.reason] if stall else reasons)
        return Hold(self._stored_id, self.namespace, reason, stall.code if stall else "")

    def _stall(self, upcoming: tuple[str, ...], ran: tuple[str, ...], *, by_step: bool) -> Stall | None:
        run, wanted = self.run, self.run.breakpoints()
        if not (wanted.stop_when_stuck and upcoming and self._stored_id):
            return None
        state = {name: each for name, each in self._digests.items() if is_state(name) or name.startswith((SENDS, JOIN))}
        stalls, mark = run.checks.stalls_of(self.loop.ns), mark_of(sorted(upcoming), state)
        return run.guarded(stalls.at, mark, self.values, ran, by_step=by_step, ignore=wanted.ignore)
