from collections.abc import Iterator, Sequence

from backedge.findings.rule import Rule, Topic
from backedge.findings.scene import ASKS, Scene
from backedge.model import Finding
from backedge.model.observations import Question
from backedge.model.wording import node_name


@Rule(
    "misrouted-answer",
    Topic.INTERRUPTS,
    what="On resume, an answer went to another `interrupt()` than the one that asked.",
    fix="Give each interrupt() a task of its own, by a node or a Send, or ask in the same order every time.",
    not_reported="the same call with a new timestamp or new wording",
)
def misrouted_answer(scene: Scene) -> Iterator[Finding]:
    """Looks at the tasks that started from a checkpoint, so that it can warn while a further interrupt waits."""
    for asker, taker in misrouted(scene.step.own_noted(Question)):
        yield scene.finding(
            taker.node,
            f"In {node_name(taker.node)}, the answer to {asker.shown_as} went to {taker.shown_as}. "
            "LangGraph hands out a task's answers in the order of its calls, and that order changed.",
            [f"asked by {asker.caller}: {asker.shown_as}", f"taken by {taker.caller}: {taker.shown_as}"],
            clue=ASKS,
        )


def misrouted(questions: Sequence[Question]) -> Iterator[tuple[Question, Question]]:
    """Yields (the call that asked, the other call that took its answer)."""
    shown: dict[tuple[str, int], Question] = {}
    for question in questions:
        asker = shown.get((question.scope, question.slot))
        if question.outcome == "shown":
            shown[question.scope, question.slot] = question
        elif question.outcome == "answered" and asker and _is_another(asker, question, questions):
            yield asker, question


def _is_another(asker: Question, taker: Question, questions: Sequence[Question]) -> bool:
    """One call may word its question afresh on each try, and code may be edited while it waits."""
    if asker.digest == taker.digest:
        return False
    if asker.caller != taker.caller or (asker.code == taker.code and asker.offsets != taker.offsets):
        return True
    # One call in a loop: the two questions are distinct if a single try raised both.
    tries = [{each.try_id for each in questions if each.digest == one.digest} for one in (asker, taker)]
    return not tries[0].isdisjoint(tries[1])
