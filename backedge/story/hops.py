"""The path of a text through a thread, and the words for it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from backedge.base.text import one_line, plural
from backedge.findings.wording import file_line
from backedge.history.conversation import Conversation, Item, agent_names
from backedge.history.instances import instance_of
from backedge.history.timeline import Timeline
from backedge.model import Call, Path, SourceSpan, Step
from backedge.story.code import code_of
from backedge.story.needle import Found, Needle
from backedge.story.words import joined

HopKind = Literal["input", "prompt", "tool", "http", "store", "node", "model"]
CAVEAT = "This follows text, not reasoning: a step that had the text may also have come to it by itself."
_ENDS = 20
"""Of a longer path, the text has this many hops at each end."""
_ORIGINS = {
    "input": "It came from outside the graph.",
    "prompt": "No message, result or state that its node had holds it, so the node's code or settings put it there.",
    "model": "Nothing like it was in the model's request, so the model made it up, knew it or worked it out.",
    "node": "Nothing that the node was given holds it, so its code made it, or fetched it by no recorded call.",
    "tool": "It was not in the tool's arguments, nor in any call that the tool made.",
    "http": "It was not in the request.",
    "store": "No earlier call of this thread put it there.",
}


@dataclass(frozen=True)
class Hop:
    """One place that had the text, and passed it on."""

    kind: HopKind
    name: str
    """That of the tool, model, request or node."""
    what: str
    """What happened there, such as `the tool stock returned it`."""
    excerpt: Found
    checkpoint_id: str
    """The step that shows it."""
    step: int
    """The number of the root graph's step that it is part of."""
    node: str = ""
    agent: str | None = None
    """The subagent or subgraph that it is in."""
    call: int | None = None
    call_id: str = ""
    path: Path = ()
    """Where it stands in that step's state, if it was written there."""
    location: tuple[str, int] | None = None
    """The line of the tool or node that spells the text, or else its first."""
    remark: str = ""
    """What is not known here, or what else could be the source."""

    @property
    def place(self) -> str:
        agent = f"in {one_line(self.agent, 40)}" if self.agent else ""
        return joined(f"call {self.call}" if self.call else "", f"step {self.step}", agent, file_line(self.location))


class Placer:
    """Gives hops the numbers and the names that the conversation has."""

    def __init__(self, conversation: Conversation, timeline: Timeline, needle: Needle) -> None:
        self._timeline, self._needle = timeline, needle
        self._calls = {(each.call.checkpoint_id, each.call.position): each for each in conversation.calls if each.call}
        self._agents = agent_names(conversation, timeline)

    def at_step(self, kind: HopKind, name: str, what: str, found: Found, step: Step, node: str = "") -> Hop:
        entry = step.entry
        number = self._timeline.root_of(self._timeline.outlines[step.id]).entry.step + 1 if entry.ns else entry.step
        span = None if kind in ("input", "model") else code_of(step, node, name if kind == "tool" else None)
        agent, location = self._agents.get(instance_of(entry)), self._line_in(span) if span else None
        return Hop(kind, name, what, found.excerpt(), step.id, number, node, agent, location=location)

    def item_of(self, step: Step, position: int) -> Item | None:
        return self._calls.get((step.id, position))

    def _line_in(self, span: SourceSpan) -> tuple[str, int]:
        lines = enumerate(span.text.splitlines(), span.line)
        return span.path, next((number for number, line in lines if self._needle.find(line)), span.line)


def call_name(call: Call) -> str:
    name = one_line(call.name, 80)
    names = {"tool": f"the tool {name}", "task": f"the task {name}", "store": f"the store's {name}"}
    return "the model" if call.kind == "model" else names.get(call.kind, name)


def verdict(hops: Sequence[Hop]) -> str:
    """Says what is known of the origin."""
    return hops[0].remark or _ORIGINS[hops[0].kind]


def journey(text: str, hops: Sequence[Hop]) -> str:
    return "\n".join(_lines(text, hops))


def _lines(text: str, hops: Sequence[Hop]) -> Iterator[str]:
    yield f"Where {one_line(text, 80)} came from, and how it travelled:"
    for index, hop in enumerate(hops):
        if _ENDS <= index < len(hops) - _ENDS:
            yield from [f"   … {plural(len(hops) - 2 * _ENDS, 'more hop')}, which --json lists"] * (index == _ENDS)
            continue
        yield f"{'→' if index else '●'} {joined(hop.what, hop.place)}"
        if not index or hop.excerpt.text != hops[index - 1].excerpt.text:
            yield f"    {hop.excerpt.text}"
        if remark := hop.remark if index else verdict(hops):
            yield f"    ({remark})"
    yield CAVEAT
