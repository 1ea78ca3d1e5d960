"""Writes msgpack as LangGraph's stock serializer does, with a say in how each object is written."""

from collections.abc import Callable
from typing import Any

import ormsgpack
from langgraph.checkpoint.serde import jsonplus

PYDANTIC: int = jsonplus.EXT_PYDANTIC_V2
stock_extension: Callable[[Any], Any] = jsonplus._msgpack_default


def serialize(value: Any, extension: Callable[[Any], Any]) -> bytes:
    """`extension` gives what is written for an object that msgpack does not know."""
    return ormsgpack.packb(value, default=extension, option=jsonplus._option)


def pydantic_body(kind: type, fields: Any) -> tuple[Any, ...]:
    """Returns what the extension for a Pydantic model holds."""
    return kind.__module__, kind.__name__, fields, "model_validate_json"
