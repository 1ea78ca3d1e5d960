"""Reads LangChain's messages straight from their attributes, which is several times quicker than Pydantic."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import ormsgpack
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage

from backedge.probe.internals.serializing import PYDANTIC, pydantic_body

MESSAGE_CLASSES: dict[type, int] = {
    kind: len(kind.model_fields) for kind in (AIMessage, HumanMessage, SystemMessage, ToolMessage)
}
"""How many fields each has. Their attributes are all that they are serialized as; a subclass may have its own ways."""

pack_builtins = partial(
    ormsgpack.packb,
    option=ormsgpack.OPT_PASSTHROUGH_DATACLASS
    | ormsgpack.OPT_PASSTHROUGH_DATETIME
    | ormsgpack.OPT_PASSTHROUGH_ENUM
    | ormsgpack.OPT_PASSTHROUGH_SUBCLASS
    | ormsgpack.OPT_PASSTHROUGH_UUID,
)


def message_extension(value: Any) -> ormsgpack.Ext | None:
    """Serializes a message that holds nothing but built-in values. Returns None for anything else."""
    kind = type(value)
    if kind in MESSAGE_CLASSES and len(value.__dict__) == MESSAGE_CLASSES[kind] and not value.__pydantic_extra__:
        try:
            return ormsgpack.Ext(PYDANTIC, pack_builtins(pydantic_body(kind, value.__dict__)))
        except ormsgpack.MsgpackEncodeError:
            pass
    return None


def content_of(messages: Sequence[Any]) -> bytes | None:
    """Packs the fields of each message. Returns None unless all are messages that hold only built-in values."""
    try:
        return pack_builtins([*map(vars, messages)]) if MESSAGE_CLASSES.keys() >= {*map(type, messages)} else None
    except ormsgpack.MsgpackEncodeError:
        return None
