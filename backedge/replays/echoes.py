"""Puts a new run's ids into a recorded answer, where that repeats the ids of the recorded run."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from backedge.base.generated import HEX_ID, SHORT_ID
from backedge.model import Answer, Call
from backedge.model.comparing import ids_in, renamed
from backedge.model.streams import joined_texts

_ID = re.compile(f"{HEX_ID}|{SHORT_ID}")
_CHECKSUM = re.compile(r"crc32|checksum|goog-hash|content-(md5|digest)", re.IGNORECASE)


def answer_for(call: Call, recorded: Call, pairs: Mapping[str, str]) -> Answer:
    """Returns a recorded call's answer as the new call should get it. `pairs` has the new id for each recorded one."""
    answer = recorded.replay.answer
    assert answer
    if call.kind == "tool":
        answer = _with_message_ids(answer, recorded, call)
    if not pairs or (call.kind == "http" and _is_summed(answer)):
        return answer

    def swap(text: str) -> str:
        return _ID.sub(lambda found: pairs.get(found[0], found[0]), text)

    chunks = _with_texts([*answer.chunks], swap)
    for text, places in joined_texts(chunks):  # An id may be spread over tokens. Its twin has the same length.
        text, start = swap(text), 0
        for container, key in places:
            container[key] = text[start : (start := start + len(container[key]))]
    value, error = _with_texts([answer.value, answer.error], swap)
    return replace(answer, value=value, chunks=tuple(chunks), error=error)


def _with_message_ids(answer: Answer, recorded: Call, call: Call) -> Answer:
    """A `Command` may name the call that it answers, and hold the messages that the tool was given."""
    if not isinstance(answer.value, dict | list):
        return answer
    old, new = ([each.tool_call_id, *ids_in(each.replay.arguments)] for each in (recorded, call))
    renames = dict(zip(old, new, strict=False)) | {recorded.tool_call_id: call.tool_call_id}
    return replace(answer, value=renamed(answer.value, lambda id_: renames.get(id_) or id_))


def _is_summed(answer: Answer) -> bool:
    """Says whether a client may check a response's body against its headers."""
    return isinstance(answer.value, dict) and any(_CHECKSUM.search(name) for name, _ in answer.value["headers"])


def _with_texts(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {_with_texts(key, change): _with_texts(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_texts(item, change) for item in value]
    return change(value) if isinstance(value, str) else value
