"""Reads a thread's newest branch once, for all that its story says."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from backedge.base.text import one_line
from backedge.findings.scan import Scan
from backedge.history.conversation import Conversation, conversation_of
from backedge.history.gathering import Gatherer
from backedge.history.hooks import is_idle_middleware
from backedge.history.message_changes import is_to_conversation
from backedge.history.prices import Prices
from backedge.history.thread import History
from backedge.history.timeline import StepOutline
from backedge.history.usage import Usage
from backedge.history.wording import label
from backedge.index.answers import Answers
from backedge.index.said import input_text
from backedge.model import END, START, Change, Finding, Step, Value
from backedge.model.conventions import PREVIOUS
from backedge.model.wording import preview

_CHANGES, _VALUE_CHARACTERS = 6, 300


@dataclass(frozen=True)
class Story:
    history: History
    conversation: Conversation
    findings: Sequence[Finding]
    changes: Mapping[str, tuple[str, str]]
    """By checkpoint id, what ran in a step, and in short what it wrote beside messages."""
    answer: str
    """Of the last run, if that finished."""

    @property
    def head(self) -> StepOutline:
        assert self.history.timeline.head
        return self.history.timeline.head

    @property
    def usage(self) -> Usage:
        return sum((turn.usage + Usage(turn.seconds) for turn in self.conversation.turns), Usage())

    def input_of(self, turn: int) -> str:
        """Takes an index into the turns."""
        return input_text(self._step(self.conversation.turns[turn].step_id).checkpoint.input)

    def _step(self, checkpoint_id: str) -> Step:
        return self.history.step(self.history.timeline.outlines[checkpoint_id])


def read_story(history: History, prices: Prices, ignore: Collection[str] = ()) -> Story:
    gatherer, scan, line = Gatherer(history, prices), Scan(history, ignore), history.line
    changes, answers, on_line = {}, Answers(), {each.entry.id for each in line}
    for step, _ in scan.read_all():
        gatherer.read(step)
        if step.id in on_line:
            answers.read(step)
        if step.entry.kind != "input" and step.nodes != (START,) and not is_idle_middleware(step):
            written = [each for each in step.changes if _is_news(each) and not is_to_conversation(each)]
            more = [f"and {len(written) - _CHANGES:,} more"] * (len(written) > _CHANGES)
            changes[step.id] = label(step.entry, step.nodes), ", ".join([*map(_in_short, written[:_CHANGES]), *more])
    findings = scan.on(line)
    conversation = conversation_of(gatherer.gathered, line, history.timeline, findings)
    return Story(history, conversation, findings, changes, answers.last(is_finished=True))


def _is_news(change: Change) -> bool:
    return change.effect != "unchanged" and change.channel != PREVIOUS


def _in_short(change: Change) -> str:
    name = "result" if change.channel == END else one_line(change.channel, 40)
    if change.effect in ("append", "merge") and change.writes:
        written: Value = [each.value for each in change.writes[:_CHANGES]]
        return f"{name} += {', '.join(preview(each, _VALUE_CHARACTERS) for each in written)}"
    return f"{name} = {preview(change.after, _VALUE_CHARACTERS)}"
