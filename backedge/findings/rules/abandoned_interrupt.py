import re
from collections.abc import Iterator

from backedge.findings.rule import Rule, Topic
from backedge.findings.scene import ASKS, Scene
from backedge.model import Finding, Value
from backedge.model.messages import as_message
from backedge.model.values import parts, to_json
from backedge.model.wording import headline, node_name, preview

_ID_OR_TIME = re.compile(
    r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.+Z-]*|\b\d{10}[\d.]*|[0-9a-f]{8}[0-9a-f-]{24,28}|\b(call|toolu)_\w+"
)
_ANSWER = re.compile(r"(y|n|yes|no|ok|okay|approved?|accept|reject|deny|confirm|continue|go ahead)\W*", re.IGNORECASE)


@Rule(
    "abandoned-interrupt",
    Topic.INTERRUPTS,
    what="New input came while an interrupt waited, and the same node asked again.",
    fix="Send an answer as Command(resume=…). Any other input begins a new run.",
    not_reported="a change of subject: the node does not ask, or asks something else after an input that is no yes or "
    "no",
    unwatched="whole",
)
def abandoned_interrupt(scene: Scene) -> Iterator[Finding]:
    """Looks at the tasks that started from a checkpoint. A subgraph's interrupts are stored at the root too."""
    if scene.step.entry.ns or not (abandoned := scene.trail.abandoned):
        return
    for again in (each for task in scene.step.checkpoint.tasks for each in task.interrupts):
        for first in (each for each in abandoned.interrupts if each.node == again.node):
            if _without_ids_or_times(first.value) == _without_ids_or_times(again.value) or _is_answer(abandoned.input):
                yield scene.finding(
                    again.node,
                    f"New input came while {node_name(again.node)} waited for an answer, "
                    "so the graph started over and asked again.",
                    [
                        f"waiting: {preview(first.value, 120)}",
                        f"input: {headline(abandoned.input, 120)}",
                        f"asked again: {preview(again.value, 120)}",
                    ],
                    clue=ASKS,
                )


def _without_ids_or_times(question: Value) -> str:
    return _ID_OR_TIME.sub("", repr(to_json(question)))


def _is_answer(given: Value) -> bool:
    """Says whether an input holds nothing but a word of consent or refusal."""
    held = parts(given)
    if message := as_message(given):
        return _is_answer(message.text)
    if held is None:
        return isinstance(given, str) and _ANSWER.fullmatch(given.strip()) is not None
    return bool(held) and (all(map(_is_answer, held.values())) if isinstance(held, dict) else _is_answer(held[-1]))
