"""Reads the user's files, with errors that name the file and the cause."""

import json
import re
import unicodedata
from pathlib import Path
from typing import Any

from backedge.base.text import printable
from backedge.errors import BackedgeError

_COLOUR_CODE = re.compile(r"\x1b\[[0-9;]*m")


class UnreadableError(Exception):
    """A file cannot be turned into text. The message says why, and does not name it."""


def decode(data: bytes, is_html: bool = False) -> str:
    """Returns a file's text, read by its byte order mark, as UTF-8, as it declares, or as chardet judges."""
    from bs4 import UnicodeDammit

    text = UnicodeDammit(data, user_encodings=["utf-8"], is_html=is_html).unicode_markup if data else ""
    if text is None or "\0" in text:
        raise UnreadableError("it is not text in a known encoding; save it as UTF-8")
    return tidy(text)


def tidy(text: str) -> str:
    """Gives line ends, spaces and accents one spelling, and removes terminal colours."""
    lines = re.split(r"\r\n?|\n", _COLOUR_CODE.sub("", text).replace("\xa0", " "))
    return unicodedata.normalize("NFC", "\n".join(line.rstrip(" \t") for line in lines))


def source_name(path: str) -> str:
    """One spelling for a relative path, whichever system wrote it."""
    return unicodedata.normalize("NFC", printable(Path(path.replace("\\", "/")).as_posix()))


def read_json(path: Path) -> object:
    def without_conflicts(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        entries: dict[str, Any] = {}
        for key, value in pairs:
            if entries.setdefault(key, value) != value:
                raise BackedgeError(f"{path}: {key!r} is given twice, as {entries[key]!r} and {value!r}. Keep one.")
        return entries

    try:
        return json.loads(decode(path.read_bytes()), object_pairs_hook=without_conflicts)
    except OSError as error:
        raise BackedgeError(f"Cannot read {path}: {error.strerror}.") from error
    except UnreadableError as error:
        raise BackedgeError(f"Cannot read {path}: {error}.") from error
    except json.JSONDecodeError as error:
        near = error.doc[max(error.pos - 30, 0) : error.pos + 30]
        raise BackedgeError(f"{path} is not valid JSON: {error}, near {' '.join(near.split())!r}.") from error
    except RecursionError as error:
        raise BackedgeError(f"{path} is nested too deeply to read.") from error
    except ValueError as error:
        raise BackedgeError(f"{path} holds a number that is too long to read.") from error
