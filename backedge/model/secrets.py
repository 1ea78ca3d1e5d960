"""The secrets of one thread, and the masking of text and values with them.

What a thread writes is masked on its way into a store (`store/writer.py`), and whatever is read on its way out.
"""

from __future__ import annotations

import json
import os
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from operator import is_
from typing import Any
from urllib.parse import quote, unquote

import ormsgpack
import xxhash

from backedge.base.text import ELLIPSIS
from backedge.model import credentials
from backedge.model.codec import MAX_BYTES, ObjectDecoder, decode
from backedge.model.credentials import SHORTEST, SecretSpan
from backedge.model.masks import START, mask_for
from backedge.model.msgpack import repack, unpack
from backedge.model.values import MAX_DEPTH, STAND_IN, Object, Value

_FEW = 256
"""So many texts are searched for one by one. More are looked up by their ends, at a cost that does not grow."""
_SHORTEST_START = 6
"""So much of a secret's start is masked where a text has been cut."""
_SMALL = 512
_LONGEST_NAME = 64
_MOST_CLEAN = 8192
_CUT = ELLIPSIS.encode()
_DATA_MODULES = ("langchain_core.messages", "langchain_core.documents", "langgraph.", "backedge.", "builtins")
"""The objects of these hold the user's data. Any other may be a client, whose credentials are masked even if short."""

_clean: set[int] = set()
"""The digests of bytes that give no secret away by themselves. It is only a cache."""
_digest = xxhash.xxh3_64_intdigest


class Secrets:
    """Knows secrets by their text, and learns each one that it recognises as it masks. Any thread may call it."""

    def __init__(self, parent: Secrets | None = None) -> None:
        """All that `parent` knows is masked too."""
        self._parent = parent
        self._names: dict[bytes, str] = {}
        self._texts: list[bytes] = []
        self._by_end: dict[bytes, list[bytes]] = {}
        self._given: set[str] = set()
        self.recognised: set[tuple[str, str]] = set()
        """The name and text of each that it has come upon by itself, however short."""

    @property
    def version(self) -> Hashable:
        """Is equal for two that mask alike, so that a cache of masked values can tell when it is stale."""
        inherited = self._parent.version if self._parent else None
        return (inherited, self, len(self._texts)) if self._texts else inherited

    def own(self, since: int = 0) -> list[tuple[str, str]]:
        """Returns the name and text of each that it has learned, leaving out the first so many."""
        return [(self._names[each], each.decode()) for each in self._texts[since:]]

    def count(self) -> int:
        return len(self._texts)

    def add(self, name: str, text: str) -> None:
        """Masks a text from now on, wherever it stands, and as a URL or JSON would spell it."""
        text = text.strip()
        if len(text) < SHORTEST or self._has(text.encode(errors="replace")):
            return
        if START in text or credentials.is_placeholder(text):
            return
        lines = [each.strip() for each in text.splitlines() if " " not in each.strip()]  # A log keeps a key by lines.
        spellings = text, quote(text, "", errors="replace"), unquote(text), json.dumps(text)[1:-1], *lines
        for data in (each.encode(errors="replace") for each in spellings):
            if len(data) >= SHORTEST and not self._has(data):
                self._names[data] = name
                self._by_end.setdefault(data[-SHORTEST:], []).append(data)
                self._texts.append(data)

    def recognise(self, name: str, text: str) -> None:
        self.recognised.add((name, text))
        self.add(name, text)

    def learn(self, found: Iterable[tuple[str, str]], *, are_given: bool = False) -> None:
        for name, text in found:
            if are_given:
                self._given.add(text.strip())
            self.add(name, text)

    def is_given(self, text: str) -> bool:
        """Says whether a secret is from the program's settings, and not from its code or its data."""
        return text.strip() in self._given or (self._parent is not None and self._parent.is_given(text))

    def learn_settings(self, settings: Mapping[str, Any]) -> None:
        """Learns the keys in a config, a context or an environment."""
        self.learn(credentials.in_settings(settings), are_given=True)

    def found_in(self, data: bytes) -> list[tuple[str, str]]:
        """Returns the name and text of each known secret in some bytes, and of the start of any that was cut."""
        found = self._parent.found_in(data) if self._parent else []
        if not self._texts:
            return found
        candidates: Iterable[bytes] = self._texts
        if len(self._texts) > _FEW:
            ends = self._by_end.keys() & (data[at : at + SHORTEST] for at in range(len(data) - SHORTEST + 1))
            candidates = [each for end in ends for each in self._by_end[end]]
        found += [(self._names[each], each.decode()) for each in candidates if each in data]
        for before in data.split(_CUT)[:-1] if _CUT in data else ():
            if start := self._started(before, _SHORTEST_START):
                found.append((start[0], start[1] + ELLIPSIS))
        return found

    def started_in(self, text: str, shortest: int) -> int:
        """Returns how many characters at the end of a text may be the start of a known secret."""
        own = self._started(text.encode(errors="replace"), shortest)
        return max(len(own[1]) if own else 0, self._parent.started_in(text, shortest) if self._parent else 0)

    def spans(self, text: str) -> list[SecretSpan]:
        """Returns where the secrets of a text stand, in order, and learns those that it recognises."""
        data = text.encode(errors="replace")
        given_away = [*credentials.in_text(text)] if len(data) > SHORTEST and _is_suspect(data) else []
        if len(data) > _SMALL and not given_away:
            _remember_clean(data)
        for start, end, name in given_away:
            self.recognise(name, text[start:end])
        known = [span for name, secret in self.found_in(data) for span in _places(text, secret, name)]
        spans: list[SecretSpan] = []
        for span in sorted([*known, *given_away], key=lambda each: (each.start, -each.end)):
            if not spans or span.start >= spans[-1].end:
                spans.append(span)
            elif span.end > spans[-1].end:
                spans[-1] = spans[-1]._replace(end=span.end)
        return spans

    def mask_text(self, text: str) -> str:
        return masked_part(text, self.spans(text), 0, len(text)) if len(text) >= SHORTEST else text

    def mask(self, value: Value, name: str = "") -> Value:
        """Masks a plain value, and returns the same object if it holds no secret. `name` is what it stands under."""
        before = self.version
        masked = self._walk(value, "", name, False, 0)
        return masked if self.version == before else self._walk(masked, "", name, False, 0)

    def mask_packed(self, data: bytes, name: str = "") -> bytes:
        """Is `mask` for msgpack. Raises ValueError or TypeError for bytes that may hold a secret and are damaged."""
        if not (self.found_in(data) or credentials.is_credential(name) or _may_give_away(data)):
            return data
        before = self.version
        if (walked := hash((_digest(data), name))) in _clean and not self.found_in(data):
            return data
        masked = self._repacked(data, name)
        masked = masked if self.version == before else self._repacked(masked, name)
        # Another writer's msgpack may not come back byte for byte.
        if masked != data and masked != repack(unpack(data, ext_hook=ormsgpack.Ext)):
            return masked
        _remember_clean(data, walked)
        return data

    def decode(
        self, encoding: str | None, data: bytes | None, name: str = "", objects: ObjectDecoder | None = None
    ) -> Value:
        """Returns the value in a row with its secrets masked, or an `Unknown` that says why it cannot be had."""
        if encoding == "msgpack" and data and len(data) <= MAX_BYTES:
            try:
                return decode(encoding, self.mask_packed(data, name), objects)
            except (ValueError, TypeError, RecursionError):
                pass  # Whatever part of it can be read is masked as a value.
        return self.mask(decode(encoding, data), name)

    def may_be_in(self, data: bytes) -> bool:
        """A quick test of any bytes. It is never wrong where it says no."""
        return _is_suspect(data) or bool(self.found_in(data))

    def _has(self, data: bytes) -> bool:
        return data in self._names or (self._parent is not None and self._parent._has(data))

    def _started(self, data: bytes, shortest: int) -> tuple[str, str] | None:
        """Returns the name and the start of a secret with which some bytes end."""
        for secret in self._texts:
            at = data.find(secret[:shortest], -len(secret) + 1)
            while at >= 0 and not secret.startswith(data[at:]):
                at = data.find(secret[:shortest], at + 1)
            if at >= 0:
                return self._names[secret], data[at:].decode(errors="ignore")
        return None

    def _repacked(self, data: bytes, name: str) -> bytes:
        return repack(self._walk(unpack(data, ext_hook=self._extension), "", name, False, 0))

    def _extension(self, code: int, body: bytes, name: str = "") -> ormsgpack.Ext:
        if not (name or self.found_in(body) or _is_suspect(body)):
            return ormsgpack.Ext(code, body)
        value = unpack(body, ext_hook=self._extension)
        if isinstance(value, list) and len(value) >= 3 and type(value[0]) is type(value[1]) is str:
            # A class whose name was masked could not be read.
            value[2] = self._payload(value[0], value[1], value[2], name, 0)
        else:
            value = self._walk(value, "", "", False, 0)
        if (masked := repack(value)) == body:
            _remember_clean(body)
        return ormsgpack.Ext(code, masked)

    def _payload(self, module: str, class_name: str, payload: Any, name: str, depth: int) -> Any:
        """Masks what an object is stored as. The items of a plain container, such as a set, stand under its name."""
        if credentials.is_secret_type(class_name) and isinstance(payload, str | bytes | int):
            return self._hidden(class_name, payload)
        if class_name == STAND_IN and module.startswith("backedge.") and isinstance(payload, dict):
            text = self._walk(payload.get("repr"), "", "", False, depth)  # Its `token` is only an id.
            return payload if text is payload.get("repr") else payload | {"repr": text}
        name = name if module in ("builtins", "collections") else ""
        return self._walk(payload, "", name, not module.startswith(_DATA_MODULES), depth + 1)

    def _hidden(self, name: str, secret: object) -> str:
        if isinstance(secret, str) and START in secret and secret.endswith(">"):
            return secret
        self.recognise(name, text := credentials.as_text(secret))
        known = [each for each in self.found_in(text.encode(errors="replace")) if each[1] == text]
        return mask_for(known[0][0] if known and not credentials.is_secret_type(name) else name)

    def _walk(self, value: Any, holder: str, name: str, in_client: bool, depth: int) -> Any:
        if isinstance(value, str | bytes):
            return self._leaf(value, holder, name, in_client)
        if type(value) is ormsgpack.Ext and credentials.is_credential(name):
            return unpack(repack(value), ext_hook=partial(self._extension, name=name))
        if not isinstance(value, dict | list | tuple | Object) or not value:
            return value
        if depth > 4 * MAX_DEPTH:
            return mask_for("nested too deeply")
        if isinstance(value, Object):
            is_bare = value.fields.keys() == {"value"}
            old = value.fields["value"] if is_bare else value.fields
            new = self._payload(value.module, value.name, old, name, depth)
            return value if new is old else replace(value, fields={"value": new} if is_bare else new)
        if isinstance(value, dict):
            keys = [self.mask_text(key) if isinstance(key, str) else key for key in value]
            items = [self._walk(item, name, _as_name(key), in_client, depth + 1) for key, item in value.items()]
            is_same = all(map(is_, items, value.values())) and all(map(is_, keys, value))
            return value if is_same else dict(zip(keys, items, strict=True))
        if len(value) == 2 and _is_a_header(*value, among_headers=holder.endswith("headers") and not name):
            items = [value[0], self._walk(value[1], holder, _as_name(value[0]), in_client, depth + 1)]
        else:
            holder, name = (name, "") if name.endswith("headers") else (holder, name)
            items = [self._walk(item, holder, name, in_client, depth + 1) for item in value]
        return value if all(map(is_, items, value)) else type(value)(items)

    def _leaf(self, value: str | bytes, holder: str, name: str, in_client: bool) -> str | bytes:
        is_named = bool(value and name) and credentials.is_credential(name, holder)
        if is_named and (in_client or credentials.is_secret(name, value, holder)):
            return self._hidden(name, value)
        if isinstance(value, str):
            return self.mask_text(value)
        if not self.may_be_in(value):
            return value
        text = value.decode(errors="surrogateescape")
        return value if (masked := self.mask_text(text)) is text else masked.encode(errors="surrogateescape")


def masked_part(text: str, spans: Iterable[SecretSpan], start: int, end: int) -> str:
    """Returns part of a text with each mask where its secret starts. It is the text itself if nothing is masked."""
    pieces, at = [], start
    for span in spans:
        if span.end > start and span.start < end:
            pieces += [text[at : span.start], mask_for(span.name)] if span.start >= start else []
            at = min(span.end, end)
    return "".join([*pieces, text[at:end]]) if at > start else text[start:end]


def _as_name(key: object) -> str:
    return key.decode(errors="replace") if isinstance(key, bytes) else str(key)


def _is_a_header(name: object, value: object, *, among_headers: bool) -> bool:
    """Says whether a pair is a name and its value.

    Outside a list of headers the value must look like a secret, since `["password", "username"]` is only two names.
    """
    if not isinstance(name, str | bytes):
        return False
    is_named = len(name) <= _LONGEST_NAME and credentials.is_credential(_as_name(name))
    return among_headers or (is_named and isinstance(value, str | bytes) and credentials.is_secret("token", value))


def _places(text: str, secret: str, name: str) -> Iterator[SecretSpan]:
    at, length = text.find(secret), len(secret.removesuffix(ELLIPSIS))
    while at >= 0:
        yield SecretSpan(at, at + length, name)
        at = text.find(secret, at + length)


def _is_suspect(data: bytes) -> bool:
    if (digest := _digest(data)) in _clean:
        return False
    if credentials.may_be_in(data):
        return True
    _remember_clean(data, digest)
    return False


def _may_give_away(data: bytes) -> bool:
    """Looks at each object of a large value apart, since most of a conversation has been seen before."""
    if len(data) <= _SMALL or _digest(data) in _clean:
        return _is_suspect(data)
    bodies: list[bytes] = []
    rest = repack(unpack(data, ext_hook=lambda _, body: bodies.append(body)))
    return _is_suspect(rest) or any(map(_is_suspect, bodies))


def _remember_clean(data: bytes, digest: int = 0) -> None:
    if len(_clean) >= _MOST_CLEAN:
        _clean.clear()
    _clean.add(digest or _digest(data))


_given = Secrets()
_environment: dict[Any, Any] = {}


def given() -> Secrets:
    """Returns the secrets that this process was given, in its environment or by its user. Every thread has them."""
    global _environment
    variables = getattr(os.environ, "_data", os.environ)  # Comparing the raw table is a hundred times quicker.
    if variables != _environment:  # A program may load its .env at any time.
        _environment = dict(variables)
        _given.learn_settings(dict(os.environ))
    return _given
