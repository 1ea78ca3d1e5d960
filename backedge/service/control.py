"""Starts, steps and stops runs."""

from collections.abc import Collection, Iterator, Mapping
from concurrent.futures import Future
from dataclasses import replace
from typing import Any, Literal

from backedge.debugger.debugger import Debugger
from backedge.errors import BackedgeError
from backedge.history.continuation import continuation
from backedge.model import Entry
from backedge.model.protocol import ANY_DEPTH, Ability, Action, Breakpoint, Fork, Program, Reply, Resume, Start, Stride
from backedge.model.runs import RunState
from backedge.model.verdicts import Trial
from backedge.replays.tape import Tape
from backedge.service.branching import ForkPlan
from backedge.service.open_threads import OpenThreads

Move = Literal["step", "into", "out", "on"]
"""How far a run goes: one step, one step into any subgraph, to the end of its subgraph, or until something stops it."""

_NEVER = -1
"""The depth of a stride that holds a run at no step."""


class Control:
    """The requests that run code. Each returns at once, and `Session.wait` waits for a run that it has moved."""

    def __init__(self, debugger: Debugger, threads: OpenThreads) -> None:
        self.delay = 0.0
        """The seconds for which a hosted run lingers on each step."""
        self._is_delay_chosen = False
        self.stream_tokens = bool(debugger.code.program and debugger.code.program.stream)
        """Whether the next run asks its models to stream."""
        self._debugger, self._threads = debugger, threads
        self._depth = _NEVER
        """The depth of the last stride, with which a run goes on after an answer."""

    def run(self, run_id: str) -> RunState:
        return self._debugger.runs[run_id]

    def newest_runs(self) -> Iterator[RunState]:
        """Yields the last run of each thread, newest first."""
        return self._debugger.newest_runs

    def live_run(self, thread_id: str) -> RunState | None:
        """Returns the run that moves or is held on a thread."""
        return self._debugger.live_run(thread_id)

    def hold_near(self, thread_id: str, checkpoint_id: str | None) -> Entry | None:
        """Returns where a live run is held within the same run of a graph or subgraph as a checkpoint."""
        if checkpoint_id is None or (live := self.live_run(thread_id)) is None:
            return None
        outlines = self._threads.get(thread_id).timeline.outlines
        if (near := outlines.get(checkpoint_id)) is None:
            return None
        held = (outlines.get(hold.checkpoint_id) for hold in live.holds)
        return next((each.entry for each in held if each and each.entry.ns == near.entry.ns), None)

    def begin(self, thread_id: str, input: Any, *, stepping: bool = False) -> RunState:
        """Starts a run from an input. With `stepping`, it is held before its first node."""
        return self.launch(thread_id, Start(input), depth=0 if stepping else _NEVER)

    def go_on(self, thread_id: str, move: Move = "on", *, near: str | None = None) -> RunState:
        """Releases a held run, or else resumes or retries the thread's newest branch.

        Where several subgraphs are held, the move is measured from the one that has the checkpoint `near`.
        """
        here = self._depth_at(thread_id, near)
        depth = {"step": here, "into": ANY_DEPTH, "out": max(here - 1, 0), "on": _NEVER}[move]
        if live := self.live_run(thread_id):
            self._depth = depth
            return self._debugger.proceed(live.id, replace(live.stride, depth=depth))
        return self.launch(thread_id, continuation(self._threads.get(thread_id)), depth=depth)

    def answer(self, thread_id: str, head_id: str, answers: Mapping[str, Any]) -> RunState:
        """Answers, by id, the interrupts that wait at the root checkpoint `head_id`. A stepped run stays stepped."""
        return self.launch(thread_id, Resume(head_id, answers), depth=self._depth)

    def fork(self, plan: ForkPlan, *, stepping: bool = False) -> RunState:
        """Starts a planned branch. On another program's thread, the run moves to a copy before it begins."""
        depth = len(plan.fork.place.parents) if stepping else _NEVER
        return self.launch(plan.thread_id, plan.fork, depth=depth, tape=plan.tape())

    def launch(
        self,
        thread_id: str,
        action: Action,
        *,
        depth: int = _NEVER,
        tape: Tape | None = None,
        most_steps: int | None = None,
    ) -> RunState:
        """Starts any run, in place of the one that the host has. `tape` answers its calls."""
        history, stride = self._threads.get(thread_id), Stride(depth, self.run_delay)
        run = self._debugger.run(
            history, action, stride, stream_tokens=self.stream_tokens, tape=tape, most_steps=most_steps
        )
        self._depth = depth
        return run

    def pause(self, thread_id: str) -> None:
        """Holds a thread's live run at its next checkpoint."""
        if live := self.live_run(thread_id):
            self._depth = self._debugger.pause(live.id).stride.depth

    def stop(self, thread_id: str | None) -> None:
        """Ends a thread's live run, and calls off any run that has yet to begin. The thread stays resumable."""
        for run in filter(None, (self._debugger.pending, self.live_run(thread_id) if thread_id else None)):
            self._debugger.stop(run.id)

    def set_delay(self, seconds: float, *, is_chosen: bool = True) -> None:
        """Sets the pace of hosted runs, at once. A watched program keeps its own."""
        self.delay, self._is_delay_chosen = seconds, is_chosen
        for run in [each for each in self.newest_runs() if each.is_live and not each.origin]:
            self._debugger.set_stride(run.id, replace(run.stride, delay=self.run_delay))

    @property
    def run_delay(self) -> float:
        """Where lingering would change the run, only a pace that the user chose applies to it."""
        return self.delay if self._is_delay_chosen or Ability.LINGER in self._debugger.abilities else 0.0

    def set_breakpoints(self, breakpoints: tuple[Breakpoint, ...], ignore: Collection[str] = ()) -> None:
        """Replaces the breakpoints. From now on a stuck run is held too, unless `ignore` has that finding's code."""
        self._debugger.set_breakpoints(breakpoints, ignore)

    def toggle_breakpoint(self, breakpoint: Breakpoint) -> None:
        present = self._debugger.breakpoints
        others = tuple(each for each in present if each != breakpoint)
        self.set_breakpoints(others if breakpoint in present else (*others, breakpoint))

    def reload(self, program: Program | None = None) -> None:
        """Loads the code afresh, or another program. Threads and breakpoints stay."""
        self._debugger.reload(program)

    def preview_edit(self, thread_id: str, fork: Fork) -> Future[Reply]:
        """Asks what the reducers would make of a fork's edits. Nothing is stored."""
        return self._debugger.preview_edit(thread_id, fork)

    def list_store(self) -> Future[Reply]:
        """Asks for the items in the graph's long-term store."""
        return self._debugger.list_store()

    def list_stacks(self, thread_id: str) -> Future[Reply]:
        """Asks where the tasks of a thread's live run stand."""
        if (live := self.live_run(thread_id)) is None:
            raise BackedgeError("No node is running now.")
        return self._debugger.list_stacks(live.id)

    def digest_tools(self, plan: ForkPlan) -> Future[Reply]:
        """Asks for the bases of the tools that a fork may reuse, for `ForkPlan.knowing`. It may reload the code."""
        return self._debugger.digest_tools(plan.tools)

    def try_call(self, trial: Trial, run_id: str = "") -> Future[Reply]:
        """Sends an edited model call through the host, or through the process of a watched run. Nothing is stored."""
        return self._debugger.try_call(trial, run_id)

    def type(self, keys: bytes) -> None:
        """Sends keys to a watched command's terminal."""
        self._debugger.type(keys)

    def resize_terminal(self, columns: int, rows: int) -> None:
        """Sets the size of a watched command's terminal, even before the command starts."""
        self._debugger.resize_terminal(columns, rows)

    def grant_terminal(self, device: str | None) -> None:
        """Lends a terminal to a node that called `breakpoint()`, or with None refuses it one."""
        self._debugger.grant_terminal(device)

    def freeze(self, frozen: bool) -> None:
        """Stops or continues the graph's processes, as Ctrl+Z and `fg` do. Any thread may call this."""
        self._debugger.freeze(frozen)

    def _depth_at(self, thread_id: str, near: str | None) -> int:
        """Returns how many subgraphs enclose the place that a thread would go on from."""
        if live := self.live_run(thread_id):
            held = self.hold_near(thread_id, near)
            return len(held.namespace) if held else live.depth
        line = self._threads.get(thread_id).line
        return len(line[-1].entry.namespace) if line else 0
