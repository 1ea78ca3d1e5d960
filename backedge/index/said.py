"""What a thread holds in words: its inputs, and all of its text for a search."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from backedge.index.file import searchable
from backedge.model import ABSENT, Call, Change, LogLine, Message, Object, Unknown, Value
from backedge.model.messages import as_message, as_text, from_shorthand, is_conversation
from backedge.model.values import listed, shared_start

_MOST_CHARACTERS = 64 * 2**20
_ABOUT_A_MESSAGE = frozenset({"id", "type", "response_metadata", "usage_metadata", "tool_call_id", "status"})


def input_text(given: Value) -> str:
    """Returns what the person said last in an input, or else the input: as it is if it is one text, or as JSON."""
    if given is ABSENT or isinstance(given, Unknown):
        return ""
    fields = given.fields if isinstance(given, Object) else given
    for name, value in fields.items() if isinstance(fields, dict) else [("messages", given)]:
        items = [value] if _is_pair(value) else listed(value)
        said = [
            as_message(each if isinstance(each, str) and name != "messages" else from_shorthand(each)) for each in items
        ]
        if human := [each for each in said if each and each.role == "human"]:
            return human[-1].text
    return _value_text(fields)


def opening_of(state: Mapping[str, Value]) -> Value:
    """Stands for an input that was not stored: it is the first thing that a person said in a state, or else ABSENT."""
    messages = (item for value in state.values() if is_conversation(value) for item in value)
    return next(
        ({"messages": [item]} for item in messages if (said := as_message(item)) and said.role == "human"), ABSENT
    )


def _is_pair(value: Value) -> bool:
    return isinstance(value, list) and from_shorthand(value) is not value


def _value_text(value: Value) -> str:
    only = next(iter(value.values())) if isinstance(value, dict) and len(value) == 1 else None
    return only if isinstance(only, str) else as_text(value)


def gained(change: Change) -> Sequence[Value]:
    """Returns the part of a channel's value that may be new: of a list, all from its first changed item on."""
    before, after = change.before, change.after
    if isinstance(after, Unknown):
        return [item for write in change.writes for item in listed(write.value)]
    if change.effect == "unchanged" or after is ABSENT:
        return ()
    if isinstance(before, list) and isinstance(after, list):
        return after[len(before) if change.effect == "append" else shared_start(before, after) :]
    return listed(after)


class ThreadText:
    """Collects each distinct text of a thread once, with the step at which it first came."""

    def __init__(self, *, is_wanted: bool = True) -> None:
        self._most = _MOST_CHARACTERS if is_wanted else 0
        self._seen: set[str] = set()
        self._parts: list[str] = []
        self._length = 0
        self.marks: list[tuple[int, str]] = []
        """Where in the text each step's part starts, with the step's id."""

    def __str__(self) -> str:
        return "".join(self._parts)

    def start(self, checkpoint_id: str) -> None:
        if self.marks and self.marks[-1][0] == self._length:
            self.marks.pop()
        self.marks.append((self._length, checkpoint_id))

    def add(self, value: Value) -> None:
        for text in _texts(value) if self._most else ():
            if text not in self._seen and self._length < self._most:
                self._seen.add(text)
                self._parts.append(part := f"{searchable(text)}\x1e")
                self._length += len(part)

    def add_note(self, note: object) -> None:
        if isinstance(note, LogLine):
            self.add(note.text)
        elif isinstance(note, Call):
            self.add([note.name, note.error, *note.prompt, *note.reply])


def _texts(value: Value) -> Iterator[str]:
    waiting = [value]
    while waiting:
        match each := waiting.pop():
            case str():
                yield each
            case Message():
                yield each.text
                yield from (text for call in each.tool_calls for text in (call.name, call.args))
            case Object(fields=fields) if as_message(each):
                waiting += [item for name, item in fields.items() if item and name not in _ABOUT_A_MESSAGE]
            case Object(fields=fields):
                waiting += fields.values()
            case dict():
                waiting += [*each, *each.values()]
            case list() | tuple():
                waiting += each
            case int() | float() if not isinstance(each, bool):
                with suppress(ValueError):  # Python refuses to spell a huge integer.
                    yield str(each)
