"""Digests all that an object depends on as it stands in the running program: code, and the values held or named.

A reused tool does not run, so what it would have changed stays as it was. For a recording and its replay to agree,
a part that a tool changes is *pinned*: from then on it counts as it was before. A large part is pinned at once.
"""

from __future__ import annotations

import os
import re
import sys
import time
import weakref
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from datetime import datetime
from functools import lru_cache, partial
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any, NamedTuple

import xxhash

from backedge.base.generated import HEX_ID, LOCAL_PORT, LOWEST_FREE_PORT, SHORT_ID, TEMPORARY_PATH
from backedge.model.masks import with_masks_alike
from backedge.model.secrets import Secrets, given
from backedge.probe import ids
from backedge.probe.background import now
from backedge.probe.digests import bytecode, objects
from backedge.probe.usercode import is_plumbing, loaded_at

MOST_STEPS = 200_000
"""Past so many objects in one part, a collection counts only by its length."""
_LARGE = 300
"""A part that takes so many steps is read once."""
_DEEPEST = 40
_MOST_PINNED = 4_096
_LONGEST_KEPT_TEXT = 50_000
_LOADING_SECONDS = 60
_monotonic = partial(time.monotonic)
"""A test suite may mock the function, and count its calls."""
_MISSING = "missing"
_GENERATED = re.compile(f"{TEMPORARY_PATH}|{LOCAL_PORT}|({HEX_ID}|{SHORT_ID})")
_MOMENT = re.compile(r"(\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d)(?:\.\d+)?([+-]\d\d:\d\d)?")


class _Part(NamedTuple):
    """A value that can be changed in place, or a variable."""

    holder: Any
    """The value, or the variable's cell or namespace. While it lives, its `id` stands for no other."""
    digest: str


_pinned: dict[Hashable, _Part] = {}
_running: list[Fingerprint] = []
"""Those of the tools that are running now."""


class Fingerprint:
    """One reading of some objects."""

    def __init__(self, *roots: object, pins: bool = True) -> None:
        """Unless it `pins`, every part is read as it is now."""
        self.code = ""
        """The digest of the first function of the user's that it met."""
        self.words: set[str] = set()
        """The names and constant texts in the user's functions."""
        self.is_whole = True
        """Whether nothing was passed over, such as the inside of a library's client."""
        self._pins, self._steps, self._depth, self._in_collection = pins, 0, 0, False
        self._parts: dict[Hashable, _Part] = {}
        self._seen: dict[int, tuple[object, str]] = {}
        self._modules: set[str] = set()
        self._files: set[str] = set()
        self._loaded_files: set[str] = set()
        """Those of its functions. To name one is to find the data beside it, and not to start it."""
        self._waiting = deque(roots)
        """What is still to be read from the top, so that the stack stays shallow."""
        self._roots, digests = roots, []
        if pins:
            _forget_the_dead()
        while self._waiting:
            digests.append(self._digest(self._waiting.popleft()))
        self.digest = _hash(digests)
        self._seen.clear()

    @property
    def of_files(self) -> Callable[[], str] | None:
        """Reads the code that is named and not loaded: a late import, or a script to start. It does I/O."""
        modules, files = tuple(sorted(self._modules)), tuple(sorted(self._files - self._loaded_files))
        return (lambda: bytecode.digest_of_files(modules, files)) if modules or files else None

    @contextmanager
    def watching(self, changed: Callable[[tuple[int, ...]], object]) -> Iterator[None]:
        """Surrounds a tool's run, pins what it has changed, and tells `changed` the indexes of those parts."""
        free = [key not in _pinned for key in self._parts]
        _running.append(self)
        try:
            yield
        finally:
            with suppress(Exception):  # The tool's own outcome must stand.
                Fingerprint(*self._roots)
            _running.remove(self)
            changed(tuple(index for index, key in enumerate(self._parts) if free[index] and key in _pinned))

    def pin(self, indexes: Iterable[int]) -> None:
        """Pins the parts that a reused tool changed when it was recorded."""
        parts = list(self._parts.items())
        for key, part in (parts[index] for index in indexes if 0 <= index < len(parts)):
            _pin(key, part)

    def _digest(self, value: Any) -> str:
        self._steps += 1
        kind = type(value)
        if kind in objects.SCALARS:
            return self._text(value) if kind is str else _scalar(value)
        if seen := self._seen.get(id(value)):
            return seen[1]
        if self._depth >= _DEEPEST:
            self._waiting.append(value)
            return "below"
        self._seen[id(value)] = value, "cycle"
        self._depth += 1
        if kind is FunctionType:
            digest = self._function(value)
        elif self._in_collection or kind in (tuple, frozenset):
            digest = self._object(value)
        else:
            digest = self._part(id(value), value, self._object, value)
        self._depth -= 1
        self._seen[id(value)] = value, digest
        return digest

    def _part(self, key: Hashable, holder: object, read: Callable[[Any], str], value: object) -> str:
        if not self._pins:
            return read(value)
        if (part := _pinned.get(key)) is None:
            steps, part = self._steps, _Part(holder, read(value))
            earlier = (each._parts.get(key, part) for each in _running.copy())
            if before := next((each for each in earlier if each.digest != part.digest), None):
                part = _pin(key, before)
            elif holder is value and self._steps - steps > _LARGE and not isinstance(value, type | ModuleType):
                _pin(key, part)
                self._steps = steps + 1
        return self._parts.setdefault(key, part).digest

    def _variable(self, namespace: dict[str, Any], name: str) -> str:
        return self._part((id(namespace), name), namespace, self._bound, namespace.get(name, _MISSING))

    def _bound(self, value: object) -> str:
        outer, self._in_collection = self._in_collection, False
        digest = _MISSING if value is _MISSING else self._digest(value)
        self._in_collection = outer
        return digest

    def _function(self, function: FunctionType) -> str:
        code = function.__code__
        if is_plumbing(code.co_filename) and hasattr(function, "__wrapped__"):
            return self._digest(function.__wrapped__)
        is_own = objects.is_users_code(code.co_filename)
        # A wrapper takes the `__module__` of what it wraps, which is `__main__` only under a command.
        digests = [self._own_code(function) if is_own else f"{function.__globals__.get('__name__')}.{code.co_name}"]
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # The cell is empty.
                digests.append(self._part(id(cell), cell, self._bound, cell.cell_contents))
        if is_own:
            digests += map(self._digest, (function.__defaults__, function.__kwdefaults__))
        return _hash([*digests, self._digest(getattr(function, "__wrapped__", None))])

    def _own_code(self, function: FunctionType) -> str:
        code, namespace = bytecode.read(function.__code__), function.__globals__
        self.code = self.code or code.digest
        self.words |= code.words
        self._loaded_files.add(function.__code__.co_filename)
        digests = [code.digest, *(self._chain(namespace, chain) for chain in code.chains)]
        for each in code.imports:
            digests += self._imported(each.absolute(namespace.get("__package__") or ""), each.names)
        if not code.words.isdisjoint(("environ", "getenv")):
            names = sorted(word for word in code.words if word.isidentifier())
            digests += (f"{name}={self._text(value)}" for name in names if (value := os.environ.get(name)) is not None)
        return _hash(digests)

    def _chain(self, namespace: dict[str, Any], chain: tuple[str, ...]) -> str:
        """Of a module of the user's, only what is taken from it counts."""
        name, *attributes = chain
        while attributes and objects.is_users_module(module := namespace.get(name)):
            namespace, name = vars(module), attributes.pop(0)
        return self._variable(namespace, name)

    def _imported(self, module: str, names: tuple[str, ...]) -> Iterator[str]:
        """A library's module counts as little as one that has yet to be loaded."""

        def read(name: str) -> str:
            loaded = sys.modules.get(module)
            if not objects.is_users_module(loaded):
                return _MISSING
            return self._variable(vars(loaded), name) if name else self._digest(loaded)

        for name in names or ("",):
            yield (digest := self._part((module, name), sys.modules, read, name))
            if digest == _MISSING:
                self._modules |= {module, f"{module}.{name}"} if name else {module}

    def _object(self, value: Any) -> str:
        kind = type(value)
        if issubclass(kind, type):
            return self._class(value)
        if kind is ModuleType:
            names = sorted(name for name in vars(value) if name[:2] != "__") if objects.is_users_module(value) else ()
            return _hash(name + self._variable(vars(value), name) for name in names) if names else value.__name__
        if kind is BuiltinFunctionType:
            is_a_lookup = objects.collection_of(type(value.__self__)) or type(value.__self__) in (str, re.Pattern)
            return str(value.__qualname__) + (self._digest(value.__self__) if is_a_lookup else "")
        if kind is ContextVar:
            return self._digest(value.get(None))
        if kind is datetime and _is_recent(value.timestamp()):
            return "now"
        if objects.is_address(kind):
            return self._text(str(value))
        scalar = next((each for each in (str, int, float) if issubclass(kind, each)), None)
        digests = [self._digest(kind), self._digest(scalar.__getnewargs__(value)[0]) if scalar else ""]
        if base := objects.collection_of(kind):
            digests.append(self._collection(value, base))
        if not (base or scalar) or kind is defaultdict or objects.is_users_class(kind):
            parts, is_whole = objects.held_by(value)
            self.is_whole &= is_whole
            digests.append(self._named(parts))
        return _hash(digests)

    def _class(self, kind: type) -> str:
        if not objects.is_users_class(kind):
            return f"{kind.__module__}.{kind.__qualname__}"
        # What a stand-in holds is data, of which the class's code is no part.
        members = [self._named(objects.members_of(kind)), *map(self._digest, kind.__bases__)] if self._pins else []
        return _hash([kind.__name__, *members])

    def _collection(self, value: Any, base: Any) -> str:
        outer, self._in_collection, digests = self._in_collection, self._in_collection or base is not tuple, []
        for item in (items := objects.items_of(value, base)):
            if self._steps > MOST_STEPS:
                self.is_whole = False
                break
            digests.append(self._entry(*item) if base is dict else self._digest(item))
        self._in_collection = outer
        return _hash([str(len(items)), *(sorted(digests) if base in (dict, set, frozenset) else digests)])

    def _named(self, parts: Mapping[str, object]) -> str:
        return _hash(sorted(self._entry(name, each) for name, each in parts.items()))

    def _entry(self, key: object, value: object) -> str:
        is_a_free_port = type(value) is int and value >= LOWEST_FREE_PORT and type(key) is str and key.endswith("port")
        return f"{self._digest(key)}:{'' if is_a_free_port else self._digest(value)}"

    def _text(self, text: str) -> str:
        if len(text) < 6:
            return ascii(text)
        if text.endswith(".py"):
            self._files.add(text)
        self._steps += len(text) // 1_000
        return (_kept_text if len(text) < _LONGEST_KEPT_TEXT else _text)(text, given().version)


def peek(root: object) -> Fingerprint:
    """Reads an object as a tool's call would, and leaves nothing pinned that was not."""
    pinned, fingerprint = {*_pinned}, Fingerprint(root)
    for key in {*_pinned} - pinned if not _running else ():
        _pinned.pop(key, None)
    return fingerprint


def _text(text: str, _secrets: Hashable) -> str:
    """Digests a text without its secrets, the project's folder, and the names that the program has generated."""
    text = with_masks_alike(Secrets(given()).mask_text(text)).replace(os.environ.get("PWD", "\0") + os.sep, "")
    text = _MOMENT.sub(_unless_recent, text)
    return _hash([_GENERATED.sub(lambda found: found[0] if found[1] and found[1] not in ids.MADE else "", text)])


def _unless_recent(found: re.Match[str]) -> str:
    with suppress(ValueError, OverflowError, OSError):
        if _is_recent(datetime.fromisoformat(found[1] + (found[2] or "")).timestamp()):
            return "now"
    return found[0]


_kept_text = lru_cache(maxsize=1024)(_text)


def _scalar(value: Any) -> str:
    if type(value) is bytes:
        return xxhash.xxh3_64_hexdigest(value)
    if type(value) in (int, float) and _is_recent(value):
        return "now"
    if type(value) is float and len(repr(value)) > 10 and _is_recent(value - _monotonic() + now()):
        return "now"
    return hex(value) if type(value) is int else repr(value)


def _is_recent(moment: float) -> bool:
    return loaded_at() - _LOADING_SECONDS <= moment <= now()


def _hash(digests: Iterable[str]) -> str:
    return xxhash.xxh3_64_hexdigest(" ".join(digests).encode(errors="replace"))


def _pin(key: Hashable, part: _Part) -> _Part:
    """Holds the part weakly if it can, so as not to keep the program's objects alive."""
    holder = part.holder
    with suppress(TypeError):
        holder = weakref.ref(holder, lambda _, forget=_pinned.pop: forget(key, None))  # type: ignore[misc]
    _pinned.setdefault(key, _Part(holder, part.digest))
    return part


def _forget_the_dead() -> None:
    """Lets go of each list, dict and cell that only its pin still holds, and of the oldest pins if there are many."""
    keys = list(_pinned)
    for index, key in enumerate(keys):
        part = _pinned.get(key)
        is_dead = part and type(part.holder) is not weakref.ref and sys.getrefcount(part.holder) <= 2
        if is_dead or index < len(keys) - _MOST_PINNED:
            _pinned.pop(key, None)
