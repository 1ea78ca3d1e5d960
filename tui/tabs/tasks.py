"""The step's tasks in the order of reduction: each one's input, writes and time, and how they overlapped."""

from collections.abc import Iterator, Sequence
from functools import partial

from textual.content import Content

from backedge.base.text import one_line, plural
from backedge.history.failures import failure_text
from backedge.history.streaming import spelled_call
from backedge.model import ABSENT, START, Step, Task, TaskRun, Value
from backedge.model.wording import duration, node_list, node_name, running_time
from backedge.tui.state.view import View
from backedge.tui.styles import BAD, GOOD, INFO, MUTED, NAME, STATUS, STRONG, WARNING, styled, time_bar
from backedge.tui.widgets.rows import Row, note, paged
from backedge.tui.widgets.values import value_row

_BAR_CELLS = 10
_OPEN_UP_TO = 4


def task_rows(view: View) -> Iterator[Row]:
    if (step := view.step) is None:
        return
    if step.tasks:
        together = " ran together; their writes were reduced in this order" if len(step.tasks) > 1 else ""
        yield note(plural(len(step.tasks), "task") + together, key="ran")
        yield from _Tasks(step, step.tasks, step.noted(TaskRun), step.before).rows()
    else:
        yield note("No task is stored for this checkpoint.", key="ran")
    if view.thread and (launch := view.thread.launch_at(step.id)) and launch.streaming:
        yield note(f"The program called {spelled_call(launch.streaming)}.", key="caller")
    running = view.running if view.following else {}
    if running or (view.at_end and step.checkpoint.tasks):
        yield Row(styled(("Since this checkpoint", STRONG)), key="since")
        for path, count in running.items():
            tasks = f" ≡{count:,}" if count > 1 else ""
            text = f"▶ {one_line('/'.join(path))}{tasks} running {running_time(view.elapsed.get(path, 0))}"
            yield Row(styled((text, GOOD)), key=("running", path))
        yield from _Tasks(step, step.checkpoint.tasks, step.own_noted(TaskRun), step.values).rows()


class _Tasks:
    def __init__(self, step: Step, tasks: Sequence[Task], runs: Sequence[TaskRun], state: Value) -> None:
        self._step, self._tasks, self._state = step, tasks, state
        self._tries: dict[str, list[TaskRun]] = {}
        for run in runs:
            self._tries.setdefault(run.task_id, []).append(run)
        last = [self._tries[task.id][-1] for task in tasks if task.id in self._tries]
        self._began = min((run.started_at for run in last), default=0.0)
        self._span = max((run.started_at + run.seconds - self._began for run in last), default=0.0)

    def rows(self) -> Iterator[Row]:
        rows = (self._row(number, task) for number, task in enumerate(self._tasks, 1))
        return paged(rows, total=len(self._tasks))

    def _row(self, number: int, task: Task) -> Row:
        order = f" {number}." if len(self._tasks) > 1 else ""
        sent = " by Send" if task.sent is not ABSENT else ""
        text = styled(_outcome(task), (order, MUTED), " ", (node_name(task.node), NAME), (sent, MUTED))
        key = ("task", self._tasks is self._step.tasks, number)
        return Row(text, key, partial(self._details, task), len(self._tasks) <= _OPEN_UP_TO, aside=self._time(task))

    def _time(self, task: Task) -> Content | None:
        if task.id not in self._tries:
            return None
        run = self._tries[task.id][-1]
        if run.cached:
            return styled(("from the cache", INFO))
        if len(self._tasks) == 1 or not self._span:
            return styled((duration(run.seconds), MUTED))
        period, whole = (run.started_at, run.started_at + run.seconds), (self._began, self._began + self._span)
        bar = time_bar(period, whole, _BAR_CELLS)
        return styled(bar, (f" {duration(run.seconds):>6}", MUTED))

    def _details(self, task: Task) -> Iterator[Row]:
        if task.node != START:
            yield value_row(("input ", MUTED), self._input(task), key="input")
        for index, (channel, value) in enumerate(task.writes):
            label = styled(("wrote ", MUTED), (f"{one_line(channel, 60)} ", INFO))
            yield value_row(label, value, key=("write", index), path=(channel,), in_state=False)
        if task.routes:
            yield Row(styled(("led to ", MUTED), node_list(task.routes)), key="routes", lines=3)
        tries = self._tries.get(task.id, [])
        for number, run in enumerate(tries, 1):
            if run.outcome != "finished":
                why = f": {one_line(run.failure.message, 300)}" if run.failure else ""
                text = styled(
                    (f"try {number} {run.outcome} after {duration(run.seconds)}{why}", BAD if why else WARNING)
                )
                yield Row(text, ("try", number), lines=3, value=failure_text(run.failure) if run.failure else ABSENT)
        if task.error and not tries:
            yield value_row(("raised ", BAD), task.error, key="error")

    def _input(self, task: Task) -> Value:
        if task.sent is not ABSENT:
            return task.sent
        node = self._step.graph.nodes.get(task.node) if self._step.graph else None
        return {name: value for name, value in self._state.items() if not (node and node.reads) or name in node.reads}


def _outcome(task: Task) -> tuple[str, str]:
    if task.finished:
        return STATUS["finished"]
    return STATUS["failed"] if task.error else STATUS["paused"] if task.interrupts else ("■", MUTED)
