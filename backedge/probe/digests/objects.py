"""Says what an object holds that may decide what it does, without calling any code of the program's."""

import collections
import dataclasses
import enum
import functools
import gc
import pickle
import sys
from collections.abc import Mapping
from contextlib import suppress
from types import FunctionType, MappingProxyType, MemberDescriptorType, MethodType, ModuleType
from typing import Any

import xxhash
from langchain_core.language_models import BaseChatModel
from langchain_core.tools import BaseTool
from langgraph.pregel import Pregel
from pydantic import BaseModel

from backedge.probe.internals.calls import invocation_parameters
from backedge.probe.reflection import WRAPPER_PACKAGES
from backedge.probe.usercode import is_users

SCALARS = frozenset({str, bytes, int, float, bool, complex, type(None)})
_COLLECTIONS = (dict, list, tuple, set, frozenset, collections.deque)
_PARTS: dict[type, tuple[str, ...]] = {
    MethodType: ("__func__", "__self__"),
    functools.partial: ("func", "args", "keywords"),
    collections.defaultdict: ("default_factory",),
    property: ("fget", "fset"),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
    enum.Enum: ("_name_", "_value_"),
    BaseException: ("args",),
}
_OF_A_MOCK = ("_mock_return_value", "_mock_side_effect", "_mock_children")


def is_users_code(filename: str) -> bool:
    """Code with no file counts, as that of `python -c` does."""
    return is_users(filename) or (filename.startswith("<") and not filename.startswith("<frozen"))


def is_users_module(module: object) -> bool:
    names = vars(module) if type(module) is ModuleType else {}
    file = names.get("__file__")
    return is_users(file) and file.endswith(".py") if file else names.get("__name__") == "__main__"


def is_users_class(kind: type) -> bool:
    module = sys.modules.get(kind.__module__)
    return is_users_module(module) if module else True


def collection_of(kind: type) -> Any:
    """Returns the built-in collection that a class is or extends, if any."""
    return next((each for each in _COLLECTIONS if issubclass(kind, each)), None)


def members_of(kind: type) -> dict[str, object]:
    """Returns the methods, constants and defaults of one of the user's classes."""
    members = dict(vars(kind))
    own = {name: each for name, each in members.items() if type(each) is FunctionType or name[:2] != "__"}
    fields = members.get("__pydantic_fields__", {})
    return own | {name: (field.default, field.default_factory) for name, field in fields.items()}


def held_by(value: Any) -> tuple[Mapping[str, object], bool]:
    """Returns an object's parts by name, and whether they are all that there is to it.

    A library's client or lock keeps its state in private, where it differs from one process to the next.
    """
    kind = type(value)  # `isinstance` would ask a proxy for its class, and so wake it.
    if names := next((names for base, names in _PARTS.items() if issubclass(kind, base)), None):
        return {name: getattr(value, name) for name in names}, True
    if kind is MappingProxyType:
        return {"mapping": gc.get_referents(value)[0]}, True
    if hasattr(kind, "get_secret_value"):
        return {}, False
    if issubclass(kind, BaseChatModel):  # A scripted model counts its calls, which a replay does not make.
        return invocation_parameters(value), False
    attributes = {} if issubclass(kind, Pregel) else _attributes(value)
    if issubclass(kind, BaseTool):  # Its name and its schema are part of a model's request.
        return {name: each for name, each in attributes.items() if name not in _tool_fields()}, False
    if kind.__module__ == "unittest.mock":
        return {name: attributes.get(name) for name in _OF_A_MOCK}, False
    if is_users_class(kind) or dataclasses.is_dataclass(kind) or kind.__module__ in ("types", "collections"):
        return attributes, True
    public = {name: each for name, each in attributes.items() if name[0] != "_" or name == "__wrapped__"}
    if issubclass(kind, BaseModel) or kind.__module__.startswith(WRAPPER_PACKAGES):
        return public, issubclass(kind, BaseModel)
    is_a_value = kind.__module__ == "operator" or (_has_equality(kind) and not issubclass(kind, Mapping))
    if is_a_value and (digest := _pickled(value)):
        return {"pickled": digest}, True
    addresses = {name: each for name, each in attributes.items() if is_address(type(each))}
    return addresses | {name: each for name, each in public.items() if _is_a_setting(type(each))}, False


def is_address(kind: type) -> bool:
    """Says whether a library's class is a path, a URL or a UUID, which its text spells whole."""
    return kind.__name__.endswith(("Path", "URL", "Url", "UUID")) and not is_users_class(kind)


def items_of(value: Any, base: Any) -> list[Any]:
    """Lists a collection in one step, since another thread may be changing it."""
    return list(dict.items(value) if base is dict else base.__iter__(value))


def _has_equality(kind: type) -> bool:
    return any("__eq__" in vars(base) for base in kind.__mro__[:-1])


def _is_a_setting(kind: type) -> bool:
    return kind in SCALARS or kind in (FunctionType, MethodType) or is_users_class(kind)


@functools.cache
def _tool_fields() -> frozenset[str]:
    return frozenset(BaseTool.model_fields) | {"_injected_args_keys", "__pydantic_fields_set__"}


def _attributes(value: Any) -> dict[str, object]:
    found: dict[str, object] = {}
    with suppress(AttributeError, TypeError):
        found |= object.__getattribute__(value, "__dict__")
    kind: type = type(value)
    for name, slot in _slots(kind):
        with suppress(AttributeError):  # The slot is empty.
            found[name] = slot.__get__(value)
    return found


@functools.lru_cache(maxsize=1024)
def _slots(kind: type) -> list[tuple[str, MemberDescriptorType]]:
    members = (each for base in kind.__mro__ for each in list(vars(base).items()))
    return [(name, each) for name, each in members if type(each) is MemberDescriptorType]


class _Hashing:
    """A file that keeps only the digest of what is written to it."""

    def __init__(self) -> None:
        self.digest = xxhash.xxh3_64()

    def write(self, data: Any) -> None:
        self.digest.update(data.raw() if isinstance(data, pickle.PickleBuffer) else data)


def _pickled(value: object) -> str:
    """Digests a library's value, such as an array or a data frame. Returns nothing if it cannot be pickled."""
    pickler = pickle.Pickler(file := _Hashing(), 5)
    pickler.fast = True  # Otherwise the bytes depend on which equal texts are one object.
    try:
        pickler.dump(value)
    except Exception:
        return ""
    return file.digest.hexdigest()
