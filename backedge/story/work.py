"""Which task or call each call and subgraph ran within, and what had ended before it began."""

from functools import lru_cache
from typing import NamedTuple

from backedge.history.calls import calls_from
from backedge.history.instances import instance_of
from backedge.history.thread import History
from backedge.model import ABSENT, Call, Entry, Message, Step, Task, TaskRun
from backedge.model.conventions import task_id_in, time_of
from backedge.model.messages import as_message, is_conversation
from backedge.model.notes import Instance
from backedge.story.mentions import replies_of

_SLACK_SECONDS = 0.001


class Work(NamedTuple):
    """A task, or one of its calls."""

    step: Step
    """The step that the task started from."""
    task: Task
    call: Call | None = None
    position: int = -1
    """That of the call among the step's."""

    @property
    def key(self) -> tuple[str, str, int]:
        return self.step.id, self.task.id, self.position

    @property
    def the_call(self) -> Call:
        assert self.call
        return self.call


class _Subgraph(NamedTuple):
    first: Entry
    last: Entry
    caller: Work


class WorkIndex:
    def __init__(self, history: History) -> None:
        self._history, self._timeline = history, history.timeline
        self.step = lru_cache(maxsize=32)(self._step)
        self._calls = lru_cache(maxsize=32)(self._calls_from)
        self._subgraphs = lru_cache(maxsize=32)(self._subgraphs_from)

    def call(self, checkpoint_id: str, position: int) -> Work:
        return self._calls(checkpoint_id)[position]

    def holder_of(self, work: Work) -> Work:
        """Returns the call that made a call, or else its task."""
        call = work.the_call
        enclosing = call.parent_id or "".join(call.replay.within[-1:])
        calls = self._calls(work.step.id) if enclosing else ()
        return next((each for each in calls if each.the_call.id == enclosing), Work(work.step, work.task))

    def outermost_calls(self, step: Step) -> list[Work]:
        return [each for each in reversed(self._calls(step.id)) if self.holder_of(each).call is None]

    def calls_within(self, work: Work, before: Work | Step | None = None) -> list[Work]:
        """Returns the calls that a task or a call made itself, the last first.

        With `before`, a call or a subgraph's first step, only those that had ended when that began.
        """
        calls = [each for each in reversed(self._calls(work.step.id)) if each.task.id == work.task.id]
        calls = [each for each in calls if self.holder_of(each).key == work.key]
        if self.subgraphs(work):  # A model's message that a subgraph handed up is no call of the task's.
            calls = [each for each in calls if not (each.the_call.inferred and each.the_call.kind == "model")]
        if isinstance(before, Work):
            calls = [each for each in calls if each.position < before.position]
        elif before:
            calls = [each for each in calls if not each.the_call.inferred]
        return [each for each in calls if _ended_by(each.the_call.started_at + each.the_call.seconds, before)]

    def subgraphs(self, work: Work, before: Work | Step | None = None) -> list[str]:
        """Returns the last checkpoint of each subgraph that a task or a call ran itself, the last first."""
        is_guessed = work.call is not None and work.call.inferred and work.call.kind == "tool"
        key = Work(work.step, work.task).key if is_guessed else work.key
        own = [each.last for each in reversed(self._subgraphs(work.step.id)) if each.caller.key == key]
        if isinstance(before, Step):
            return [each.id for each in own if each.id < before.id]
        return [each.id for each in own if _ended_by(_moment(each.id), before)]

    def caller_of(self, step: Step) -> Work | None:
        """Returns the task or the call that ran a step's subgraph."""
        if (outer := self._timeline.enclosing(self._timeline.outlines[step.id])) is None:
            return None
        started = self._subgraphs(outer.entry.id)
        return next((each.caller for each in started if instance_of(each.first) == instance_of(step.entry)), None)

    def as_tool(self, work: Work, result: Message | None) -> Work | None:
        """Returns the call whose result a task wrote. In a run that was not watched, the result is enough to tell."""
        if not (result and result.answers):
            return None
        for each in self.calls_within(work):
            if any((told.answers, told.text) == (result.answers, result.text) for told in replies_of(each.the_call)):
                return each
        if work.step.own_noted(TaskRun) or self._hands_up(work, result):
            return None
        messages = (as_message(item) for value in work.step.values.values() if is_conversation(value) for item in value)
        ask = next((ask for each in messages if each for ask in each.tool_calls if ask.id == result.answers), None)
        if ask is None:
            return None
        prompt = (Message("input", ask.args),)
        call = Call(work.task.id, work.task.node, "tool", ask.name, 0.0, 0.0, prompt, (result,), inferred=True)
        return work._replace(call=call, position=-2)

    def _hands_up(self, work: Work, result: Message) -> bool:
        states = (self.step(each).values.values() for each in self.subgraphs(work))
        messages = (as_message(item) for state in states for value in state if is_conversation(value) for item in value)
        return any(each and each.answers == result.answers for each in messages)

    def _step(self, checkpoint_id: str) -> Step:
        return self._history.step(self._timeline.outlines[checkpoint_id])

    def _calls_from(self, checkpoint_id: str) -> list[Work]:
        step = self.step(checkpoint_id)
        tasks = {task.id: task for task in step.checkpoint.tasks}
        works = []
        for position, call in enumerate(calls_from(step)):
            if call.task_id not in tasks:
                tasks[call.task_id] = _stored_task(step, call) or Task(call.task_id, call.node)
            works.append(Work(step, tasks[call.task_id], call, position))
        return works

    def _subgraphs_from(self, checkpoint_id: str) -> list[_Subgraph]:
        runs: dict[str | None, list[Entry]] = {}
        for outline in self._timeline.within(checkpoint_id):
            if (outer := self._timeline.enclosing(outline)) and outer.entry.id == checkpoint_id:
                runs.setdefault(instance_of(outline.entry), []).append(outline.entry)
        return [_Subgraph(run[0], run[-1], self._caller(self.step(checkpoint_id), run[0])) for run in runs.values()]

    def _caller(self, step: Step, first: Entry) -> Work:
        noted = next((each for each in self._history.notes(first.id) if isinstance(each, Instance)), None)
        for each in self._calls(step.id) if noted and noted.call_id else ():
            if noted and each.the_call.id == noted.call_id:
                return each
        task_id, node = noted.caller_id if noted else task_id_in(first.ns), "".join(first.namespace[-1:])
        tasks = step.checkpoint.tasks
        own = [task for task in tasks if task.id == task_id] or [task for task in tasks if task.node == node]
        return Work(step, own[0] if own else Task(task_id, node))


def _stored_task(step: Step, call: Call) -> Task | None:
    """A subgraph with no checkpointer has its calls noted on its caller's step, under tasks that are not stored."""
    path, depth = call.replay.path, len(step.entry.namespace)
    callers = [task for task in step.checkpoint.tasks if len(path) > depth + 1 and task.node == path[depth]]
    if len(callers) == 1:
        return callers[0]
    sent = [task for task in step.checkpoint.tasks if task.sent is not ABSENT]
    index = call.replay.position[0] if callers and call.replay.position and not depth else len(sent)
    return sent[index] if index < len(sent) else None


def _moment(checkpoint_id: str) -> float:
    return time.timestamp() if (time := time_of(checkpoint_id)) else 0.0


def _ended_by(end: float, before: Work | Step | None) -> bool:
    if before is None:
        return True
    return end <= (before.the_call.started_at if isinstance(before, Work) else _moment(before.id)) + _SLACK_SECONDS
