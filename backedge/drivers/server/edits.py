"""Edits to a server's checkpoint. The server reduces them, and does not say which fields have reducers."""

from backedge.drivers.server.remote import Retries
from backedge.errors import BackedgeError
from backedge.history.thread import History
from backedge.model import ABSENT, Change, Object, Unknown, Value, Write
from backedge.model.conventions import OVERWRITE, REMOVE_ALL
from backedge.model.masks import refuse_mask
from backedge.model.messages import as_message, is_conversation
from backedge.model.protocol import Edit, Fork
from backedge.model.secrets import Secrets, given
from backedge.model.values import parts, same, to_json
from backedge.sources.server.connection import Json, RejectedError
from backedge.sources.server.source import ServerSource

_UNREDUCED = Unknown("the server applies the field's reducer, if it has one, when the edit is stored")
_REMOVE_ALL = {"type": "remove", "id": REMOVE_ALL, "content": ""}


def preview(source: ServerSource, history: History, fork: Fork) -> tuple[Change, ...]:
    """Raises `BackedgeError` for edits that the server could not take faithfully. Stores nothing."""
    if fork.place.ns:
        raise BackedgeError("On a server, only the root graph's state can be edited.")
    if len(fork.authors) != 1:
        raise BackedgeError(
            "A server stores an edit as the work of one node, and would drop the routes of the others that ran in "
            "this step. Edit a step that one node produced."
        )
    values = history.step(history.find(fork.place.checkpoint_id)).values
    owner = source.owner(history.thread_id, fork.place.checkpoint_id)
    schema = source.assistants.schemas(owner.assistant.id).get("state_schema") if owner else None
    fields = dict.fromkeys([*(schema or {}).get("properties", ()), *values])
    changes = []
    for edit in fork.edits:
        if edit.channel not in fields:
            raise BackedgeError(f"The state has no field {edit.channel!r}. It has: {', '.join(fields)}.")
        refuse_mask(edit.value)
        if problem := _unsendable(edit.value):
            raise BackedgeError(f"{edit.channel}: {problem}.")
        before, writes = values.get(edit.channel, ABSENT), (Write("edit", edit.value),)
        after = edit.value if edit.overwrite else _UNREDUCED
        changes.append(Change(edit.channel, "edit", before, after, writes, inferred=True))
    return tuple(changes)


def store(source: ServerSource, retries: Retries, history: History, fork: Fork) -> None:
    """Leaves the edited checkpoint as the head of `history`."""
    # Only a field with a reducer has a value before the first input. One without would store the order to overwrite.
    first = next(iter(history.timeline.outlines.values()))
    reduced = history.step(first).values if first.entry.kind == "input" and not first.entry.parent_id else {}
    writes = {edit.channel: _write(edit, reduced=edit.channel in reduced) for edit in fork.edits}
    edited_id = _update(source, retries, history, fork.place.checkpoint_id, fork.authors[0], writes)
    # A reducer may also show itself only now, by making something else of the value.
    if missed := _missed(history, edited_id, fork):
        writes = {edit.channel: {OVERWRITE: to_json(edit.value)} for edit in missed}
        edited_id = _update(source, retries, history, edited_id, fork.authors[0], writes)
    if missed := _missed(history, edited_id, fork):
        raise BackedgeError(f"The server stored another value for {missed[0].channel}, so nothing was run.")


def _update(
    source: ServerSource, retries: Retries, history: History, parent_id: str, author: str, writes: dict[str, Json]
) -> str:
    thread_id, known = history.thread_id, set(history.timeline.outlines)
    place: Json = {"checkpoint_ns": "", "checkpoint_id": parent_id}

    def request() -> str:
        with source.connection.explained():
            stored = source.connection.client.threads.update_state(thread_id, writes, as_node=author, checkpoint=place)
            return str(stored["checkpoint"]["checkpoint_id"])

    def look() -> str | None:
        new = (entry for entry in source.index(thread_id) if entry.id not in known)
        return next((entry.id for entry in new if (entry.kind, entry.parent_id) == ("update", parent_id)), None)

    try:
        edited_id = retries.once(request, look, "edit")
    except RejectedError as error:
        raise BackedgeError(f"The edit was not stored; check the type of its value. {error}") from None
    retries.retry(history.refresh)
    return edited_id


def _write(edit: Edit, *, reduced: bool) -> Json:
    value = to_json(edit.value)
    if not (edit.overwrite and reduced):
        return value
    # Past the reducer, messages would reach the nodes as dicts.
    is_chat = is_conversation(value) and all(isinstance(each, dict) and "type" in each for each in value)
    return [_REMOVE_ALL, *value] if is_chat else {OVERWRITE: value}


def _missed(history: History, edited_id: str, fork: Fork) -> list[Edit]:
    values = history.step(history.find(edited_id)).values
    return [
        edit
        for edit in fork.edits
        if edit.overwrite and not _matches(values.get(edit.channel), Secrets(given()).mask(edit.value))
    ]


def _matches(stored: Value, wanted: Value) -> bool:
    if is_conversation(stored) and is_conversation(wanted):  # The server completes messages with ids and defaults.
        return _said(stored) == _said(wanted)
    return same(stored, to_json(wanted))


def _said(conversation: list[Value]) -> list[tuple[str, str] | None]:
    return [(message.role, message.text) if message else None for message in map(as_message, conversation)]


def _unsendable(value: Value) -> str | None:
    if isinstance(value, Unknown) or (isinstance(value, dict) and value.keys() == {"__unknown__"}):
        return "part of the value is not known; replace that part"
    if isinstance(value, Object | bytes):
        return "a server takes only plain JSON"
    held = parts(value) or ()
    return next(filter(None, map(_unsendable, held.values() if isinstance(held, dict) else held)), None)
