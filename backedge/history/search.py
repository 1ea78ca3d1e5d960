"""Finds text in a thread's history: in node names, in values where they were written, and in calls."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

from backedge.base.text import ELLIPSIS, one_line
from backedge.history.calls import arguments_of
from backedge.history.diff import diff
from backedge.history.requests import shared_messages
from backedge.history.store_calls import store_use
from backedge.history.thread import History
from backedge.history.timeline import StepOutline
from backedge.model import ABSENT, Call, Path, Step, Unknown, Value
from backedge.model.messages import as_text
from backedge.model.values import MAX_DEPTH, at, parts

_CONTEXT = 30


@dataclass(frozen=True)
class Match:
    outline: StepOutline
    place: str
    """`node`, `state`, `input`, `interrupt`, `answer`, `error`, `prompt`, `reply` or `store`."""
    path: Path
    """In the state, the channel and then the keys within it."""
    excerpt: str
    call_id: str = ""
    """That of the call whose prompt or reply it is in."""


def search(history: History, outlines: Iterable[StepOutline], text: str) -> Iterator[tuple[Match, ...]]:
    """One tuple for each step, empty or not, so that a caller can show progress and stop at any time. Case is ignored.

    A value matches at the step that wrote it, and not at every step that still holds it. Likewise, a message in a
    prompt matches where a node first sent it.
    """
    wanted = text.lower()
    last_calls: dict[tuple[str, str], Call] = {}
    for outline in outlines:
        step = history.step(outline)
        calls = step.noted(Call) + ([] if history.timeline.is_continued(step.id) else step.own_noted(Call))
        exchanged = ((*each, call.id) for call in calls for each in _exchanged(call, outline.entry.ns, last_calls))
        yield tuple(
            Match(outline, place, path, excerpt, call_id)
            for place, start, value, call_id in chain(((*each, "") for each in _searchable(step)), exchanged)
            for path, excerpt in _find(value, start, wanted)
        )


def _exchanged(call: Call, ns: str, last_calls: dict[tuple[str, str], Call]) -> Iterator[tuple[str, Path, Value]]:
    last = last_calls.get((ns, call.node)) if call.kind == "model" else None
    if call.kind == "model":
        last_calls[ns, call.node] = call
    if call.kind == "store":  # One match is enough for all that it was asked, which is spelled as the screen has it.
        use = store_use(call)
        written = at(arguments_of(call), ("value",))
        words = ["store", call.name, use.namespace, use.subject, "" if written is ABSENT else as_text(written)]
        yield "store", (), " ".join(filter(None, words))
        yield "store", ("hits",), "\n".join(message.text for message in call.reply)
        return
    sent = call.prompt[shared_messages(last.prompt, call.prompt) if last else 0 :]
    for place, messages in (("prompt", sent), ("reply", call.reply)):
        for message in messages:
            yield place, (), "\n".join([message.text, *(f"{each.name} {each.args}" for each in message.tool_calls)])
    if last is None or last.settings.tools != call.settings.tools:
        yield "prompt", ("tools",), list(call.settings.tools)
    yield "reply", ("blocks",), [block for block in call.blocks if at(block, ("type",)) not in ("text", "tool_call")]


def _searchable(step: Step) -> Iterator[tuple[str, Path, Value]]:
    yield from (("node", (), node) for node in dict.fromkeys(step.nodes))
    yield "input", (), step.checkpoint.input
    for change in step.changes:
        if isinstance(change.after, Unknown):
            yield from (("state", (change.channel,), write.value) for write in change.writes)
        else:
            deltas = diff(change.before, change.after, (change.channel,))
            yield from (("state", delta.path, delta.new) for delta in deltas)
    for task in step.checkpoint.tasks:
        yield from (("interrupt", (), interrupt.value) for interrupt in task.interrupts)
        yield from (("answer", (), answer) for answer in task.answers)
        yield "error", (), task.error or ABSENT


def _find(value: Value, path: Path, wanted: str) -> Iterator[tuple[Path, str]]:
    held = parts(value)
    if held is not None and len(path) < MAX_DEPTH:
        for key, part in held.items() if isinstance(held, dict) else enumerate(held):
            yield from _find(part, (*path, key), wanted)
    elif isinstance(value, str | int | float) and (start := str(value).lower().find(wanted)) >= 0:
        begin = max(start - _CONTEXT, 0)
        yield path, (ELLIPSIS if begin else "") + one_line(str(value)[begin : begin + 200], len(wanted) + 3 * _CONTEXT)
