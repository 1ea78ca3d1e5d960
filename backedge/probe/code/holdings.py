"""Says which objects a tool holds, to find the code and prompts that its source does not name.

Other data is passed over, since it may differ from run to run. No code of the program's is called.
"""

import functools
import inspect
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from types import CodeType, FunctionType, MemberDescriptorType, MethodType, ModuleType

from backedge.probe.reflection import closure_of
from backedge.probe.usercode import is_users

_HOLDERS = ("func", "afunc", "coroutine", "__wrapped__")
"""The attributes in which tools, runnables and decorators keep the function that they call."""
_LINKS = ("first", "middle", "last", "bound", "steps__", "messages", "prompt", "template")
_PROMPT = re.compile(r"prompt|template|instruction", re.IGNORECASE)
_MOST_ITEMS = (1_000, 50)
"""How many are looked at in a table, and in each table within it."""


def users_file(kind: type) -> str | None:
    """Returns where a class was written, if the user wrote it."""
    name = getattr(sys.modules.get(kind.__module__), "__file__", None)
    return name if name and name.endswith(".py") and is_users(name) else None


def held_by(value: object) -> Iterable[object]:
    kind = type(value)  # `isinstance` would ask a proxy for its class, and so wake it.
    if type(value) is MethodType:
        return value.__func__, value.__self__
    if type(value) is FunctionType:
        return getattr(value, "__wrapped__", None), *_of_function(value)
    if issubclass(kind, type) and isinstance(value, type):
        members = vars(value).values() if users_file(value) else ()
        return *value.__bases__, *(each for each in members if type(each) is FunctionType and _is_users(each))
    held = [kind, *(inspect.getattr_static(value, name, None) for name in _HOLDERS)]
    if type(value) is functools.partial:
        held += [value.func, *_given([*value.args, *value.keywords.values()])]
    elif users_file(kind):
        attributes = _attributes(value)
        held += _code_in(attributes.values())
        held += (each for name, each in attributes.items() if type(each) is str and _PROMPT.search(name))
    elif kind.__module__.startswith(("langchain_core.runnables", "langchain_core.prompts")):
        for link in map(_attributes(value).get, _LINKS):
            held += link.values() if isinstance(link, dict) else link if isinstance(link, list) else [link]
    return held


def _of_function(function: FunctionType) -> Iterable[object]:
    enclosed = list(closure_of(function))
    if not _is_users(function):
        return (each for each in enclosed if type(each) is not str)
    # A global may have been set at start-up, and a table filled by decorators.
    return *_given(enclosed), *_code_in(map(function.__globals__.get, _names(function.__code__)))


def _given(values: list[object]) -> list[object]:
    """A text that a tool was built with may be its prompt."""
    return [*(each for each in values if type(each) is str), *_code_in(values)]


def _code_in(values: Iterable[object], depth: int = 0) -> Iterator[object]:
    for value in values:
        if type(value) in (dict, list, tuple, set, frozenset):
            items = value.values() if isinstance(value, dict) else value
            if depth < len(_MOST_ITEMS):
                yield from _code_in(list(islice(items, _MOST_ITEMS[depth])), depth + 1)  # type: ignore[call-overload]
        elif type(value) not in (str, bytes, int, float, bool, ModuleType):
            yield value


def _attributes(value: object) -> dict[str, object]:
    found: dict[str, object] = {}
    with suppress(AttributeError):
        found |= object.__getattribute__(value, "__dict__")
    for name, slot in (each for kind in type(value).__mro__ for each in list(vars(kind).items())):
        if type(slot) is MemberDescriptorType:
            with suppress(AttributeError):  # The slot is empty.
                found[name] = slot.__get__(value)
    return found


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names(inner)


def _is_users(function: FunctionType) -> bool:
    return is_users(function.__code__.co_filename)
