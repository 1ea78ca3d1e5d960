"""Reads the small files that users name: JSON, and a project's variables."""

import io
import json
from functools import partial
from pathlib import Path
from typing import Any

from backedge.base.text import ELLIPSIS, one_line
from backedge.errors import BackedgeError
from backedge.model.secrets import Secrets, given

MAX_MEGABYTES = 64
_QUOTED = 30
"""How many characters an error shows on each side of its place."""


def read_json(path: Path, *, unique_keys: bool = False) -> Any:
    return parse_json(_read(path), str(path), unique_keys=unique_keys)


def parse_json(data: str | bytes, name: str, *, unique_keys: bool = False) -> Any:
    """Parses JSON text. An error starts with `name`, and quotes the text around the fault.

    With `unique_keys`, a key that has two values is an error. Otherwise the last one counts.
    """
    try:
        return json.loads(data, object_pairs_hook=partial(_without_conflicts, name) if unique_keys else None)
    except json.JSONDecodeError as error:
        raise BackedgeError(f"{name} is not JSON: {_place_of(error)}") from error
    except UnicodeError as error:
        raise _not_utf8(name, error) from error
    except RecursionError as error:
        raise BackedgeError(f"{name} is nested too deeply to read.") from error
    except ValueError as error:
        raise BackedgeError(f"{name} holds a number that is too long to read.") from error


def read_variables(path: Path) -> tuple[dict[str, str], list[int]]:
    """Returns a dotenv file's variables, and the numbers of the lines that could not be read."""
    from dotenv.main import resolve_variables
    from dotenv.parser import parse_stream

    try:
        text = _read(path).decode("utf-8-sig")
    except UnicodeError as error:
        raise _not_utf8(str(path), error) from error
    entries = list(parse_stream(io.StringIO(text, newline=None)))
    # An entry starts with the blank lines before it.
    unread = [
        each.original.line + each.original.string.removesuffix(each.original.string.lstrip()).count("\n")
        for each in entries
        if each.error
    ]
    values = resolve_variables(((each.key, each.value) for each in entries if each.key is not None), override=True)
    return {name: value for name, value in values.items() if value is not None}, unread


def _without_conflicts(name: str, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    entries: dict[str, Any] = {}
    for key, value in pairs:
        if entries.setdefault(key, value) != value:
            raise BackedgeError(f"{name}: {key!r} is given twice, as {entries[key]!r} and {value!r}. Keep one.")
    return entries


def _read(path: Path) -> bytes:
    """Reads a file up to the size limit. It does not ask for the size, which a pipe or a device lacks."""
    limit = MAX_MEGABYTES * 10**6
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise BackedgeError(f"Cannot read {path}: {error.strerror}.") from error
    if len(data) > limit:
        raise BackedgeError(f"{path} is over the limit of {MAX_MEGABYTES} MB.")
    return data


def _place_of(error: json.JSONDecodeError) -> str:
    if not error.doc.strip():
        return "it is empty."
    text = error.doc
    for start, end, _ in Secrets(given()).spans(text):  # Stars keep every other character in its place.
        text = text[:start] + "*" * (end - start) + text[end:]
    before, after = text[max(error.pos - _QUOTED, 0) : error.pos], text[error.pos : error.pos + _QUOTED]
    before = one_line((ELLIPSIS if error.pos > _QUOTED else "") + before.replace("\r", ""))
    after = one_line(after.replace("\r", "").rstrip() + (ELLIPSIS if len(error.doc) > error.pos + _QUOTED else ""))
    problem = error.msg[0].lower() + error.msg[1:].removesuffix(" at")
    return f"{problem} at line {error.lineno}, column {error.colno}.\n  {before}{after}\n  {' ' * len(before)}^"


def _not_utf8(name: str, error: UnicodeError) -> BackedgeError:
    line = error.object.count(b"\n", 0, error.start) + 1 if isinstance(error, UnicodeDecodeError) else 1
    return BackedgeError(f"{name} is not UTF-8 text, at line {line}. Save it as UTF-8.")
