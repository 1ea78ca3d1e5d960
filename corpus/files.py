"""Gives the text and the names of the user's documents one spelling."""

import re
import unicodedata
from pathlib import Path

from backedge.base.text import printable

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
