"""Builds the objects in a recorded state, from the classes of data that the program has imported."""

import dataclasses
import enum
import sys
from typing import Any

from pydantic import BaseModel

from backedge.model import Object


def own_object(stored: Object, fields: dict[str, Any]) -> Any:
    """Raises TypeError unless the class is a Pydantic model, a dataclass, a named tuple or an enum."""
    kind: Any = vars(sys.modules[stored.module]).get(stored.name) if stored.module in sys.modules else None
    if not isinstance(kind, type):
        raise TypeError(f"the program has not imported {stored.module}.{stored.name}")
    if issubclass(kind, BaseModel):
        return _validated(kind, fields)
    if issubclass(kind, enum.Enum):
        return kind(fields["value"])
    if issubclass(kind, tuple):
        return tuple.__new__(kind, fields.values())
    if not dataclasses.is_dataclass(kind):
        raise TypeError(f"Backedge builds no {stored.name} from a recording")
    built = object.__new__(kind)
    for name, value in fields.items():
        object.__setattr__(built, name, value)
    return built


def _validated(kind: type[BaseModel], fields: dict[str, Any]) -> BaseModel:
    """A model is stored with the models inside it as dicts, which only validation turns back."""
    try:
        return kind.model_validate(fields)
    except ValueError:
        return kind.model_construct(**fields)
