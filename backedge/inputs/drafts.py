"""An edit as a person types it: the text to start from, and the write that the text stands for."""

import json
from dataclasses import dataclass, replace
from typing import Literal

from backedge.base.text import printable
from backedge.errors import BackedgeError
from backedge.history.diff import Delta, apply
from backedge.inputs.forms import json_text
from backedge.model import ABSENT, ChannelInfo, Object, Path, Unknown, Value
from backedge.model.messages import as_message, is_conversation
from backedge.model.protocol import Edit
from backedge.model.values import at, from_json, to_json

Mode = Literal["replace", "by id", "append", "overwrite"]
"""`replace` is for a channel with no reducer. `by id` and `append` go through the reducer; `overwrite` bypasses it."""

_MERGES_BY_ID = "add_messages"


@dataclass(frozen=True)
class Draft:
    mode: Mode
    path: Path
    """The part of the state that the text stands for: a channel, then keys."""
    held: Value
    """What the channel holds now."""
    value: Value
    """What the text was made from."""
    text: str = ""
    text_at: Path | None = None
    """The string within `value` that the text is, or None if the text is all of it, as JSON."""

    def edit(self) -> Edit:
        """Raises `BackedgeError` for text that cannot be read."""
        channel, keys, value = self.path[0], self.path[1:], self._read()
        if self.mode == "by id":
            return Edit(channel, [_put(self.held[keys[0]], keys[1:], value)])
        return Edit(channel, _put(self.held, keys, value), overwrite=self.mode == "overwrite")

    def typed(self, text: str) -> "Draft":
        """With other text. What a terminal would obey instead of show is spelled out."""
        if self.text_at is None:
            return replace(self, text=printable(text.replace("\r\n", "\n")))
        draft = replace(self, text=text)
        return draft if printable(text) == text else draft.in_other_format()

    def in_other_format(self) -> "Draft":
        """JSON for plain text, and plain text for JSON."""
        draft = _spelled(replace(self, value=self._read()), as_json=self.text_at is not None)
        if draft.text_at is None and self.text_at is None:
            raise BackedgeError("Only a string or a message can be edited as plain text.")
        return draft

    def _read(self) -> Value:
        if self.text_at is not None:
            return _put(self.value, self.text_at, self.text)
        try:
            return from_json(json.loads(self.text))
        except json.JSONDecodeError as error:
            raise BackedgeError(f"This is not JSON: {error.msg}, line {error.lineno}, column {error.colno}.") from error
        except (ValueError, TypeError, RecursionError) as error:
            raise BackedgeError(f"This cannot be read: {error}.") from error


def drafts_for(held: Value, path: Path, channel: ChannelInfo | None) -> list[Draft]:
    """The ways to edit a part of a channel, the likeliest first. `channel` is None where the code does not tell."""
    while len(path) > 1 and (isinstance(held, Unknown) or at(held, path[1:]) is ABSENT):
        path = path[:-1]
    part = at(held, path[1:])
    if part is ABSENT or isinstance(held, Unknown):
        part = channel.initial if channel else None
    if channel and channel.reducer is None:
        return [_spelled(Draft("replace", path, held, part))]
    by_id = channel is not None and channel.reducer == _MERGES_BY_ID
    overwrite = _spelled(Draft("overwrite", path, held, part))
    addition = _addition(held if len(path) > 1 else part, is_chat=by_id)
    append = _spelled(Draft("append", path[:1], held, addition))
    if by_id and len(path) > 1 and (message := as_message(at(held, path[1:2]))) and message.id:
        return [replace(overwrite, mode="by id"), append, overwrite]
    # To start from overwriting a value that is not known would lose it unseen.
    adds_first = isinstance(held, Unknown) or (len(path) == 1 and (by_id or is_conversation(held)))
    return [append, overwrite] if adds_first else [overwrite, append]


def _addition(held: Value, *, is_chat: bool) -> Value:
    """An empty write of the channel's kind: to start from the value itself would double it."""
    if is_chat or (is_conversation(held) and isinstance(held[-1], Object)):
        return [Object("langchain_core.messages.human", "HumanMessage", {"content": "", "type": "human"})]
    if is_conversation(held):
        return [{"role": "user", "content": ""}]
    if isinstance(held, list) and held and isinstance(held[-1], str):
        return [""]
    return type(held)() if isinstance(held, list | dict | str | int | float) else None


def _spelled(draft: Draft, *, as_json: bool = False) -> Draft:
    value = draft.value
    start: Path = (0,) if draft.mode == "append" and isinstance(value, list) and len(value) == 1 else ()
    message = as_message(at(value, start))
    text_at = (*start, "content") if message else start
    text = at(value, text_at)
    only_calls_tools = message and message.tool_calls and not text
    if not as_json and isinstance(text, str) and printable(text) == text and not only_calls_tools:
        return replace(draft, text=text, text_at=text_at)
    return replace(draft, text=json_text(to_json(value, exact=True), indent=2), text_at=None)


def _put(whole: Value, path: Path, part: Value) -> Value:
    return apply(whole, Delta(path, at(whole, path), part))
