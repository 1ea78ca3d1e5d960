"""Reads a call of the long-term store: where it looked or wrote, and what it found."""

import json
from collections.abc import Iterator
from typing import NamedTuple

from backedge.base.text import one_line
from backedge.history.calls import parsed
from backedge.model import ABSENT, Call, Value
from backedge.model.values import at
from backedge.model.wording import preview

_READS = ("get", "search", "list_namespaces")
_CHARACTERS = 300


class StoreUse(NamedTuple):
    namespace: str
    """As Python spells it, since `("u1",)` and `"u1"` are not the same. A batch may have several."""
    subject: str
    """The key, or the query and the filter."""
    hits: int | None
    """None for a call that does not only read."""
    value: str
    """The start of what was written, or of the values that were found."""


def store_use(call: Call) -> StoreUse:
    given, hits = parsed(call.prompt[0].text if call.prompt else ""), [parsed(each.text) for each in call.reply]
    namespaces = ", ".join(dict.fromkeys(_namespaces(given)))
    key = at(given, ("key",))
    asked = (f"{name}={preview(each, 80)}" for name in ("query", "filter") if (each := _part(given, name)) is not None)
    subject = " ".join([key] if isinstance(key, str) else asked)
    values = [_part(hit, "value") or hit for hit in hits] if call.name in _READS else [_part(given, "value")]
    value = ", ".join(preview(each, _CHARACTERS) for each in values[:5] if each is not None)
    count = len(hits) if call.name in _READS and not call.error else None
    return StoreUse(one_line(namespaces, _CHARACTERS), one_line(subject), count, one_line(value, _CHARACTERS))


def _namespaces(given: Value) -> Iterator[str]:
    ops = _part(given, "ops")
    requests = (
        [each for op in ops if isinstance(op, dict) for each in op.values()] if isinstance(ops, list) else [given]
    )
    for request in requests:
        for name in ("namespace", "namespace_prefix", "prefix"):
            if isinstance(labels := _part(request, name), list):
                spelled = ", ".join(json.dumps(label, ensure_ascii=False) for label in labels)
                yield f"({spelled}{',' * (len(labels) == 1)})"
            elif labels is not None:
                yield preview(labels, _CHARACTERS)


def _part(value: Value, name: str) -> Value:
    return None if (part := at(value, (name,))) is ABSENT else part
