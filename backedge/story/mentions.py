"""The places in values, messages and calls that hold a needle."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import unquote_plus

from backedge.history.calls import result_of, spelled_arguments
from backedge.history.requests import shared_messages
from backedge.history.thread import History
from backedge.model import ABSENT, START, Call, Change, Message, Path, Step, ToolCall, Unknown, Value
from backedge.model.messages import as_message
from backedge.model.values import MAX_DEPTH, at, json_text, parts, same, shared_start
from backedge.story.needle import Found, Needle


class Mention(NamedTuple):
    found: Found
    path: Path = ()
    """In a state, the channel and the keys within it. A message is one part."""
    message: Message | None = None
    ask: ToolCall | None = None
    """The message's tool call, if it is in the arguments of one."""

    @property
    def key(self) -> Hashable:
        """What it is known by as it is copied. A reducer may give a message its id, so that is left out."""
        return self.found.text, self.message and self.message.answers, self.ask and self.ask.id

    def is_copy_of(self, other: "Mention") -> bool:
        ids = {each.message.id for each in (self, other) if each.message} - {None}
        return self.key == other.key and len(ids) <= 1


class Sightings:
    """Knows at which steps the text appears. It reads a step itself if it was not shown that one."""

    def __init__(self, history: History, needle: Needle) -> None:
        self.history, self.needle = history, needle
        self._gained: dict[str, list[Mention]] = {}
        self._not_in_calls: set[str] = set()
        self._was_written = False
        """Once a node has written the text, a path has a place to end, and calls need no search."""
        self._prompts: dict[str, Sequence[Message]] = {}
        """The last prompt of each subgraph."""

    def read(self, step: Step) -> None:
        self._gained[step.id] = [each for change in step.changes for each in gained(self.needle, change)]
        self._was_written |= bool(self._gained[step.id]) and step.nodes != (START,)
        if not self._was_written and not any(self._is_in(call, step.entry.ns) for call in step.own_noted(Call)):
            self._not_in_calls.add(step.id)

    def written_at(self, checkpoint_id: str) -> list[Mention]:
        if checkpoint_id not in self._gained:
            self.read(self.history.step(self.history.timeline.outlines[checkpoint_id]))
        return self._gained[checkpoint_id]

    def may_be_in_calls(self, checkpoint_id: str) -> bool:
        """Says whether a noted call that started from a step may have the text as its result, or new in its request."""
        return checkpoint_id not in self._not_in_calls

    def _is_in(self, call: Call, ns: str) -> bool:
        if call.kind != "model":
            return bool(in_result(self.needle, call) or in_arguments(self.needle, call))
        last, self._prompts[ns] = self._prompts.get(ns, ()), call.prompt
        new = call.prompt[shared_messages(last, call.prompt) :]
        return bool(in_result(self.needle, call) or in_messages(self.needle, new) or in_settings(self.needle, call))


def in_value(needle: Needle, value: Value, path: Path = ()) -> Iterator[Mention]:
    if message := as_message(value):
        yield from in_message(needle, message, path)
        for each in in_value(needle, at(value, ("artifact",))):
            yield Mention(each.found, path, message)
    elif (held := parts(value)) is not None and len(path) < MAX_DEPTH:
        for key, part in held.items() if isinstance(held, dict) else enumerate(held):
            if isinstance(value, dict) and path:
                yield from in_value(needle, key, (*path, key))
            yield from in_value(needle, part, (*path, key))
    elif isinstance(value, str | int | float) and not isinstance(value, bool):
        with suppress(ValueError):  # Python refuses to spell a huge integer.
            if found := needle.find(str(value)):
                yield Mention(found, path)


def in_message(needle: Needle, message: Message, path: Path = ()) -> Iterator[Mention]:
    if found := needle.find(message.text) or (message.extra and needle.find(message.extra)):
        yield Mention(found, path, message)
    for ask in message.tool_calls:
        if found := needle.find(ask.args):
            yield Mention(found, path, message, ask)


def in_messages(needle: Needle, messages: Iterable[Message]) -> list[Mention]:
    return [each for index, message in enumerate(messages) for each in in_message(needle, message, (index,))]


def replies_of(call: Call) -> Sequence[Message]:
    """Returns what a call gave back. The message within a tool's `Command` comes first."""
    if call.kind == "tool" and call.reply and (told := result_of(call)) != call.reply[0].text:
        return [Message("tool", told, answers=call.tool_call_id), *call.reply]
    return call.reply


def in_result(needle: Needle, call: Call) -> list[Mention]:
    """Returns the mentions in what a call gave back, or in its error."""
    return [*in_messages(needle, replies_of(call)), *in_value(needle, call.error)]


def in_arguments(needle: Needle, call: Call) -> Mention | None:
    """Returns the mention in what a call other than a model's was given."""
    address = unquote_plus(call.prompt[0].text) if call.kind == "http" and call.prompt else ""
    return next((each for text in (address, spelled_arguments(call)) for each in in_value(needle, text)), None)


def in_settings(needle: Needle, call: Call) -> Mention | None:
    """Returns the mention in the tools or the parameters of a model's request."""
    return next(in_value(needle, json_text([list(call.settings.tools), call.settings.parameters])), None)


def gained(needle: Needle, change: Change) -> list[Mention]:
    """Returns the mentions that a channel has after a change, and did not have before."""
    path = (change.channel,)
    if isinstance(change.after, Unknown):
        return [each._replace(path=path) for write in change.writes for each in in_value(needle, write.value, path)]
    before, after = change.before, change.after
    olds: Iterable[tuple[Path, Value]] = [(path, before)]
    news: Iterable[tuple[Path, Value]] = [(path, after)]
    if isinstance(before, list) and isinstance(after, list):
        start = len(before) if change.effect == "append" else shared_start(before, after)
        olds, news = ([((*path, i), side[i]) for i in range(start, len(side))] for side in (before, after))
    elif isinstance(before, dict) and isinstance(after, dict):
        keys = [key for key, part in after.items() if not same(part, before.get(key, ABSENT))]
        olds, news = ([(path, {key: side[key] for key in keys if key in side})] for side in (before, after))
    if not (found := [each for place, value in news for each in in_value(needle, value, place)]):
        return []
    had = Counter(_identity(each) for place, value in olds for each in in_value(needle, value, place))
    new = []
    for each in found:
        had[_identity(each)] -= 1
        new += [each] if had[_identity(each)] < 0 else []
    return new


def _identity(mention: Mention) -> Hashable:
    return mention.key, mention.message and mention.message.id


def read_by_model(mentions: list[Mention], messages: Iterable[Message], said: Mention | None) -> Mention:
    """Chooses among the mentions in a request of these messages: the new result most like the reply, or else the first.

    A result is new if it came after the person's last message. If that message has the text too, the result counts only
    where the text was passed to the tool, so that the path still leads back to where it first entered.
    """
    asked_at = max((index for index, each in enumerate(messages) if each.role == "human"), default=-1)
    results = [each for each in mentions if each.path[-1] > asked_at and each.message and each.message.role == "tool"]
    if any(each.path[-1] == asked_at for each in mentions):
        passed = {each.ask.id for each in mentions if each.ask}
        results = [each for each in results if each.message and each.message.answers in passed]
    return max(results, key=lambda each: each.found.shares(said.found) if said else 0, default=mentions[0])
