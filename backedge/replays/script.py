"""What the recorded caller did to its graph, so that a host can do the same: inputs, answers, updates and retries."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from backedge.errors import BackedgeError
from backedge.history.thread import History
from backedge.history.timeline import StepOutline
from backedge.model import ABSENT, Ending, Interrupt, OutOfSteps, Task, TaskRun, Unknown, Value
from backedge.model.comparing import comparable
from backedge.model.protocol import Restore, Start
from backedge.model.thread import is_waiting
from backedge.model.values import same
from backedge.replays.recorded import own_work


class Waypoint(NamedTuple):
    """A root checkpoint of the recording."""

    outline: StepOutline
    endings: int
    """How many runs paused or failed here."""


@dataclass(frozen=True)
class Leg:
    """A stretch of a thread that begins with an input or an update, and in which the caller only resumes."""

    action: Start | Restore
    stops: tuple[Waypoint, ...]
    """One for its first checkpoint, and one more for each step."""
    is_stopped: bool
    """The graph would have gone on from its last."""


class _AskingTask(NamedTuple):
    """A task that raised an interrupt."""

    outline: StepOutline
    task: Task
    tries: int
    """How many of its tries ended at one."""


def legs_of(history: History) -> list[Leg]:
    work = own_work(history, history.line)
    if any(outline.entry.ns and outline.entry.kind == "update" for outline in work):
        raise BackedgeError(f"Thread {history.thread_id!r} was edited inside a subgraph, which a replay cannot repeat.")
    own, stretches = {outline.entry.id for outline in work}, list[list[Waypoint]]()
    for outline in (each for each in history.line if not each.entry.ns):
        notes = history.notes(outline.entry.id)
        endings = sum(isinstance(note, Ending) and note.status in ("paused", "failed") for note in notes)
        if outline.entry.kind == "fork" and stretches:  # It stands in the place of the checkpoint that it copies.
            left = stretches[-1].pop()
            stretches[-1].append(Waypoint(outline, endings + (left.endings if not left.outline.entry.tasks else 0)))
        elif outline.entry.kind == "loop" and stretches:
            stretches[-1].append(Waypoint(outline, endings))
        else:
            stretches.append([Waypoint(outline, endings)])
    return [_leg(history, stops, stops[-1].outline.entry.id in own) for stops in stretches]


def is_stopped(history: History, last: StepOutline) -> bool:
    """Says whether a recorded run was stopped at a checkpoint, by something that its graph will not do again."""
    ending = history.ending(last)
    is_out_of_steps = any(isinstance(note, OutOfSteps) for note in history.notes(last.entry.id))
    is_broken_off = ending is None or ending.status in ("stopped", "unfinished") or bool(ending.cut)
    return is_out_of_steps or (history.status(last) != "finished" and is_broken_off)


class Answers:
    """Gives each interrupt of a new thread what the recorded caller answered to the same task."""

    def __init__(self, recorded: History, new: History) -> None:
        self._recorded, self._new = recorded, new
        self._partners: dict[str, _AskingTask] = {}
        """By the id of the new task."""

    def at(self, stop: Waypoint, head: StepOutline, waiting: Sequence[Interrupt]) -> dict[str, Value]:
        """A question that the caller left for later is left here too, since its node then ran once more."""
        theirs, ours = list(_asking_tasks(self._recorded, stop.outline)), list(_asking_tasks(self._new, head))
        due, later = dict[str, Value](), dict[str, Value]()
        for interrupt in waiting:
            asking = (each for each in reversed(ours) if interrupt.id in (asked.id for asked in each.task.interrupts))
            own = next((each for each in asking if each.outline.entry.namespace == interrupt.namespace), None)
            if own is None or (partner := self._partner(own, theirs)) is None:
                continue
            if left := partner.task.answers[len(own.task.answers) :]:
                is_due = own.tries + len(left) + is_waiting(partner.task) > partner.tries
                (due if is_due else later)[interrupt.id] = left[0]
        return due or later

    def _partner(self, own: _AskingTask, theirs: Sequence[_AskingTask]) -> _AskingTask | None:
        def distance(other: _AskingTask) -> list[bool]:
            pairs = zip(_traits(self._new, own), _traits(self._recorded, other), strict=True)
            return [not same(comparable(left), comparable(right)) for left, right in pairs]

        taken = {each.task.id for each in self._partners.values()}
        place = own.outline.entry.namespace, own.task.node
        free = [each for each in theirs if (each.outline.entry.namespace, each.task.node) == place]
        free = [each for each in free if each.task.id not in taken]
        if own.task.id not in self._partners and free:
            self._partners[own.task.id] = min(free, key=distance)
        return self._partners.get(own.task.id)


def _leg(history: History, stops: Sequence[Waypoint], last_is_own: bool) -> Leg:
    first, last = stops[0].outline, stops[-1].outline
    while first.entry.kind == "fork" and first.entry.parent_id in history.timeline.outlines:
        first = history.timeline.outlines[first.entry.parent_id]
    step = history.step(stops[0].outline)
    if first.entry.kind == "input":
        given = history.step(first).checkpoint.input
        return Leg(Start(given, is_recorded=True), tuple(stops), not last_is_own or is_stopped(history, last))
    # An update, or a checkpoint from before the program was watched.
    values = {name: value for name, value in step.values.items() if not isinstance(value, Unknown)}
    goes_on = len(stops) > 1 or (last_is_own and history.ending(last) is not None and bool(last.entry.tasks))
    sends = tuple((task.node, task.sent) for task in step.checkpoint.tasks if task.sent is not ABSENT)
    nodes = tuple(Counter(step.next) - Counter(node for node, _ in sends))
    action = Restore(values, nodes, sends) if goes_on else Restore(values)
    return Leg(action, tuple(stops), goes_on and (not last_is_own or is_stopped(history, last)))


def _asking_tasks(history: History, root: StepOutline) -> Iterator[_AskingTask]:
    for outline in (root, *history.timeline.within(root.entry.id)):
        if any(task.interrupted for task in outline.entry.tasks):
            step = history.step(outline)
            tries = Counter(run.task_id for run in step.own_noted(TaskRun) if run.outcome == "interrupted")
            tasks = (*step.checkpoint.tasks, *step.checkpoint.asking_calls)
            yield from (_AskingTask(outline, task, tries[task.id]) for task in tasks if task.interrupts)


def _traits(history: History, asker: _AskingTask) -> tuple[Value, Value, Value]:
    """What tells one of several parallel tasks from the others."""
    state = dict(history.step(asker.outline).values)
    return asker.task.sent, state, [each.value for each in asker.task.interrupts]
