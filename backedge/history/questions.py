"""The questions that a step's tasks asked, each with its answer."""

from collections.abc import Iterator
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
    for task in step.checkpoint.tasks:
        # A task that took an answer and then asked again has none to its last question.
        is_answered = bool(task.answers) and not is_waiting(task)
        earlier = task.answers[:-1] if is_answered else task.answers
        if earlier and task.interrupts:  # Only the last is stored whole. The probe notes the start of each.
            noted = {each.slot: each.shown_as for each in step.own_noted(Question) if each.task_id == task.id}
            for slot, answer in enumerate(earlier):
                yield Asked(f"{task.interrupts[0].id}:{slot}", task, _unquoted(noted.get(slot, NOT_STORED)), answer)
        for each in task.interrupts:
            yield Asked(each.id, task, each.value, task.answers[-1] if is_answered else ABSENT)


def _unquoted(preview: str) -> str:
    return preview[1:].removesuffix('"') if preview.startswith('"') else preview
