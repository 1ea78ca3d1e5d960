"""Recognises secrets and masks them: secret types, clients' credential fields, and key-like environment variables.

The secrets that are known by their text belong to the whole process, as the environment does.
"""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import islice, pairwise
from operator import is_
from typing import Any, Final

import ormsgpack
import xxhash

from backedge.errors import BackedgeError
from backedge.model.conventions import DELTA_COUNTERS
from backedge.model.values import MAX_DEPTH, Object, Value, parts

MASKED_KEY: Final = "backedge_masked"
"""The entry in a checkpoint's metadata that marks a thread whose values were masked."""
LANGGRAPH_METADATA: Final = ("source", "step", "parents", "run_id", DELTA_COUNTERS)
"""The entries of a checkpoint's metadata that do not come from the config."""

_SHORTEST = 8
"""A shorter text would be found inside ordinary words."""
_MOST_KNOWN = 256
_MOST_CLEAN = 100_000
_MOST_SETTINGS, _MOST_ENTRIES = 20_000, 2_000
_PLACEHOLDERS = frozenset(
    {"password", "postgres", "langchain", "langgraph", "changeme", "placeholder", "disabled", "required", "optional"}
)
_PLAIN_WORDS = re.compile(r"[a-z]{1,14}([_.][a-z]{1,14})*")
"""Under a name such as `state_key`, these name a field."""
_MASK = re.compile(r"<masked: ([\w.\[\]-]{1,80})>")
_KEY_LIKE = re.compile(
    r"(KEY|TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIAL|AUTHORIZATION)S?(_|$)|_(PASS|PWD|PAT)$"
)
_ABOUT_A_KEY = re.compile(r"_(FILE|PATH|DIR|URL|URI|ENDPOINT|NAME|TYPE|HEADER|PREFIX)$|(^|_)(OUTPUT|INPUT|SORT)_KEYS?$")
_URL_PASSWORD = re.compile(r"://[^\s:/]*:([^\s/]+)@")
_SECRET_TYPE = re.compile(r"(Secret(Str|String|Bytes)?|A(pi|PI)Key|Password|AccessToken)(\[.*\])?$")
_CREDENTIAL_NAME = (
    r"(?:(?:api|secret|access|private|subscription)[_-]?key|(?:api|access|auth|authorization|bearer|refresh|session|ad|hf)[_-]?token"
    r"|secret|password|passwd|authorization|cookie)"
)
_CREDENTIAL = re.compile(rf"{_CREDENTIAL_NAME}$|^_?token$", re.IGNORECASE)
_QUOTED_CREDENTIAL = re.compile(
    rf"""(?P<lead>(?P<name>{_CREDENTIAL_NAME}|\btoken)['"]?[=:] ?b?(?P<quote>['"]))"""
    r"(?P<text>(?:\\.|(?!(?P=quote)).)+)",
    re.IGNORECASE,
)
_HOLDS_CREDENTIALS = re.compile(r"(headers|auth|authentication|credentials)$", re.IGNORECASE)
_CREDENTIAL_WITHIN = re.compile(r"(auth|key|token)$", re.IGNORECASE)
"""Among headers, or under `authentication`, even such a vague name is a credential's."""
_NOT_CLIENTS = ("langchain_core.messages", "langchain_core.documents", "langgraph.", "backedge.", "builtins")
"""The modules whose objects hold the user's data, where a field's name says nothing."""

_known: dict[bytes, tuple[str, str]] = {}
"""The text and name of each known secret, longest first. It is replaced and never changed, so threads need no lock."""
_variables = 0
_clean: set[int] = set()
"""The digests of packed objects in which no secret type or credential field was found."""


def mask_for(name: str) -> str:
    return "<masked: " + re.sub(r"[^\w.\[\]-]", "_", name)[-80:] + ">"


def add(name: str, text: str) -> None:
    """Masks this text from now on, wherever it stands."""
    global _known
    text = text.strip()
    data = text.encode(errors="replace")
    if data in _known or len(text) < _SHORTEST or text.lower() in _PLACEHOLDERS or _MASK.search(text):
        return
    if len(_known) < _MOST_KNOWN:
        _known = dict(sorted({**_known, data: (text, name)}.items(), key=lambda item: -len(item[0])))
    if "\n" in text:  # A log keeps such a key line by line.
        for line in (each for each in text.splitlines() if " " not in each.strip()):
            add(name, line)


def learn(settings: Mapping[str, Any]) -> None:
    """Adds the entries of a config, a context or an environment that are named like keys, and passwords in URLs."""
    waiting: list[tuple[str, Any]] = [("", settings)]
    seen: set[int] = set()
    for name, value in islice(waiting, _MOST_SETTINGS):  # It grows as it is read, so the nearest come first.
        if isinstance(value, str):
            for text in _secrets_in(name, value):
                add(name, text)
        elif hasattr(type(value), "get_secret_value"):
            _tell(add, name, value.get_secret_value())
        elif isinstance(value, Mapping | list | tuple) and not name.startswith("__") and id(value) not in seen:
            seen.add(id(value))
            pairs = value.items() if isinstance(value, Mapping) else ((name, item) for item in value)
            waiting += [(str(key), item) for key, item in list(islice(pairs, _MOST_ENTRIES))]


def learn_command(command: Sequence[str]) -> None:
    """Adds what a command gives as `--api-key VALUE`, `--token=VALUE` or `API_KEY=VALUE`, and passwords in URLs."""
    for word, following in pairwise([*command, ""]):
        name, is_assigned, value = word.partition("=")
        if name.startswith("-") and is_credential(name.lstrip("-")) and (is_assigned or following[:1] != "-"):
            add(name.lstrip("-"), value if is_assigned else following)
        learn({name: value} if name.isidentifier() else {"password_url": word})


def learn_environment() -> None:
    """A program may load its .env at any time, so each run calls this again."""
    global _variables
    _variables = len(os.environ)
    learn(os.environ)


def learn_new_variables() -> None:
    """A node may load a .env too. This is quick enough to call for all that it prints or writes."""
    if len(os.environ) != _variables:
        learn_environment()


@lru_cache(maxsize=1024)
def is_key_name(name: str) -> bool:
    """Says whether a variable or a setting is named like a key, a token or a password."""
    spelled = re.sub(r"(?<=[a-z])(?=[A-Z])|-", "_", name).upper()
    return bool(_KEY_LIKE.search(spelled)) and not _ABOUT_A_KEY.search(spelled)


def count() -> int:
    """Returns how many secrets are known, so that a cache of masked values can tell when it is stale."""
    return len(_known)


def known() -> tuple[tuple[str, str], ...]:
    """Returns the name and text of each known secret, for `add` in another process."""
    return tuple((name, text) for text, name in _known.values())


def found_in(data: bytes) -> list[tuple[str, str]]:
    """Returns the text and name of each known secret in some bytes."""
    return [secret for needle, secret in _known.items() if needle in data]


def mask_text(text: str) -> str:
    for secret, name in _known.values():
        text = text.replace(secret, mask_for(name))
    return text


def mask_repr(text: str) -> str:
    """Masks an object's `repr`, in which credential fields can only be told by their spelling."""
    return _QUOTED_CREDENTIAL.sub(
        lambda found: found[0] if _MASK.search(found[0]) else found["lead"] + mask_for(found["name"]), mask_text(text)
    )


def learn_repr(text: str) -> None:
    """Adds the credential fields of an object that can only be told by its `repr`."""
    for found in _QUOTED_CREDENTIAL.finditer(text):
        add(found["name"], found["text"])


def starred(text: str) -> str:
    """Hides secrets and credential fields, and keeps every other character in its place."""
    for secret, _ in _known.values():
        text = text.replace(secret, "*" * len(secret))
    return _QUOTED_CREDENTIAL.sub(lambda found: found["lead"] + "*" * len(found["text"]), text)


def mask(value: Value, _depth: int = 0) -> Value:
    """Returns a copy of a plain value with the known secrets masked in all of its text."""
    if isinstance(value, str):
        return mask_text(value)
    if isinstance(value, bytes):
        for needle, (_, name) in _known.items():
            value = value.replace(needle, mask_for(name).encode())
        return value
    if _depth > 4 * MAX_DEPTH:
        return mask_for("nested too deeply")
    if isinstance(value, Object):
        return replace(value, fields=mask(value.fields, _depth + 1))
    if isinstance(value, dict):
        return {mask(key, _depth + 1): mask(item, _depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)([mask(item, _depth + 1) for item in value])
    return value


def mask_payload(module: str, name: str, payload: Any, found: Callable[[str, str], None] | None = None) -> Any:
    """Masks what an object of this class is stored as. Returns the same payload if it has nothing to mask."""
    if _SECRET_TYPE.search(name) and isinstance(payload, str | bytes | int):
        _tell(found, name, payload)
        return mask_for(name)
    return payload if module.startswith(_NOT_CLIENTS) else _mask_fields(payload, found)


def mask_packed(data: bytes, found: Callable[[str, str], None] | None = None) -> bytes:
    """Masks what LangGraph's serializer wrote as msgpack. `found` is told of each secret type and credential field."""
    has_text = bool(found_in(data))

    def masked(packed: bytes, *, is_object: bool) -> bytes:
        value = ormsgpack.unpackb(packed, ext_hook=extension, option=ormsgpack.OPT_NON_STR_KEYS)
        if is_object and isinstance(value, list) and len(value) >= 3 and all(type(each) is str for each in value[:2]):
            payload = mask_payload(value[0], value[1], value[2], found)
            value[2] = mask(payload) if has_text else payload  # A class whose name was masked could not be read.
        elif has_text:
            value = mask(value)
        return ormsgpack.packb(value, option=ormsgpack.OPT_NON_STR_KEYS)

    def extension(code: int, body: bytes) -> ormsgpack.Ext:
        digest = xxhash.xxh3_64_intdigest(body)
        if digest in _clean and not (has_text and found_in(body)):
            return ormsgpack.Ext(code, body)
        if (new := masked(body, is_object=True)) == body:
            if len(_clean) >= _MOST_CLEAN:
                _clean.clear()
            _clean.add(digest)
        return ormsgpack.Ext(code, new)

    return masked(data, is_object=False)


def masks_in(data: bytes) -> set[str]:
    """Returns the names of the masks that stand in some bytes."""
    return set(_MASK.findall(data.decode(errors="replace"))) if b"<masked: " in data else set()


def with_masks_alike(text: str) -> str:
    """One secret may be known under two names, in two environments."""
    return _MASK.sub("<masked>", text)


def refuse_masked_thread(metadata: Mapping[str, Any]) -> None:
    if names := metadata.get(MASKED_KEY):
        raise BackedgeError(
            f"This thread was exported with its secrets masked ({names}), so it can be read but not run. "
            "Export it again with --keep-secrets, or start a new thread."
        )


def refuse_mask(value: Value, _depth: int = 0) -> None:
    """A value that a person edited from the screen may hold a mask where the secret was."""
    if isinstance(value, str) and (found := _MASK.search(value)):
        raise BackedgeError(f"{found[0]} stands for a secret, and is not its value. Put a real value in its place.")
    held = value if isinstance(value, tuple) else parts(value)
    if held and _depth < MAX_DEPTH and not (isinstance(value, Object) and value.name == "Unstorable"):
        for part in held.values() if isinstance(held, dict) else held:
            refuse_mask(part, _depth + 1)


@lru_cache(maxsize=1024)
def _secrets_in(name: str, value: str) -> tuple[str, ...]:
    if is_key_name(name) or is_credential(name):
        is_path = value.startswith("/") and "\0" not in value and os.access(value, os.F_OK)
        is_a_field = name.lower().endswith("key") and not is_credential(name) and _PLAIN_WORDS.fullmatch(value)
        return () if is_path or is_a_field else (value.removeprefix("Bearer "),)
    return tuple(_URL_PASSWORD.findall(value[:2000]))


@lru_cache(maxsize=4096)
def is_credential(name: str) -> bool:
    return bool(_CREDENTIAL.search(name))


@lru_cache(maxsize=4096)
def _is_credential_in(holder: str, name: str) -> bool:
    return is_credential(name) or bool(_HOLDS_CREDENTIALS.search(holder) and _CREDENTIAL_WITHIN.search(name))


def _tell(found: Callable[[str, str], None] | None, name: str, secret: object) -> None:
    if found and isinstance(secret, str | bytes):
        found(name, (secret if isinstance(secret, str) else secret.decode(errors="replace")).removeprefix("Bearer "))


def _mask_fields(value: Any, found: Callable[[str, str], None] | None, path: tuple[str, ...] = ("", "")) -> Any:
    """Pydantic stores the models within a model as dicts, and a client keeps its headers in a dict or in pairs."""
    holder, name = path[-2:]
    if isinstance(value, str | bytes):
        if not (value and _is_credential_in(holder, name)):
            return value
        _tell(found, name, value)
        return mask_for(name)
    if len(path) > MAX_DEPTH or not isinstance(value, dict | list) or not value:
        return value
    if isinstance(value, dict):
        items = [_mask_fields(item, found, (*path, str(key))) for key, item in value.items()]
        return value if all(map(is_, items, value.values())) else dict(zip(value, items, strict=True))
    if name.endswith("headers") and all(isinstance(pair, list) and len(pair) == 2 for pair in value):
        items = [[key, _mask_fields(item, found, (*path, str(key)))] for key, item in value]
        return value if items == value else items
    if isinstance(value[0], dict) or (isinstance(value[0], str) and is_credential(name)):
        items = [_mask_fields(item, found, (*path[:-1], holder, name)) for item in value]
        return value if all(map(is_, items, value)) else items
    return value


learn_environment()
