"""The questions that a step's tasks asked, each with its answer."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from backedge.model import ABSENT, Step, Task, Value
from backedge.model.observations import Question
from backedge.model.thread import is_waiting

NOT_STORED = "(an earlier question, which LangGraph does not keep)"


class Asked(NamedTuple):
    id: str
    """That of its interrupt, which is stored again at each level above a subgraph."""
    task: Task
    question: Value
    answer: Value
    """ABSENT while it waits."""


def questions_from(step: Step) -> Iterator[Asked]:
    """Yields the questions of the tasks that started from a step, in the order of asking."""
    return _questions(step.checkpoint.tasks, step.checkpoint.asking_calls, step.own_noted(Question))


def answered_at(step: Step) -> list[Asked]:
    """Returns the answered questions of the tasks that produced a step, and of later ones that have produced none."""
    asked = list(_questions(step.tasks, step.asking_calls, step.noted(Question)))
    if not all(task.finished for task in step.checkpoint.tasks):
        asked += questions_from(step)
    return [each for each in asked if each.answer is not ABSENT]


def _questions(tasks: Sequence[Task], calls: Sequence[Task], notes: Sequence[Question]) -> Iterator[Asked]:
    of_calls = {each.id for call in calls for each in call.interrupts}
    for call in calls if tasks else ():  # A `@task` keeps its own answers, and its caller repeats the last question.
        ids = {each.id for each in call.interrupts}
        callers = [task for task in tasks if any(each.id in ids for each in task.interrupts)]
        yield from _asked_by(call, (callers or tasks)[0], notes)
    for task in tasks:
        yield from (each for each in _asked_by(task, task, notes) if each.id not in of_calls)


def _asked_by(asker: Task, task: Task, notes: Sequence[Question]) -> Iterator[Asked]:
    # One that took an answer and then asked again has none to its last question.
    is_answered = bool(asker.answers) and not is_waiting(asker)
    earlier = asker.answers[:-1] if is_answered else asker.answers
    if earlier and asker.interrupts:  # Only the last is stored whole. The probe notes the start of each.
        noted = {each.slot: each.shown_as for each in notes if each.scope.endswith(asker.id)}
        for slot, answer in enumerate(earlier):
            yield Asked(f"{asker.interrupts[0].id}:{slot}", task, _unquoted(noted.get(slot, NOT_STORED)), answer)
    for each in asker.interrupts:
        yield Asked(each.id, task, each.value, asker.answers[-1] if is_answered else ABSENT)


def _unquoted(preview: str) -> str:
    return preview[1:].removesuffix('"') if preview.startswith('"') else preview
