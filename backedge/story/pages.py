"""Cuts a long text into pages."""

from typing import NamedTuple

from backedge.base.text import plural, printable
from backedge.errors import BackedgeError

PAGE_CHARACTERS = 25_000
_BODY = PAGE_CHARACTERS - 1_000
"""This leaves room for the line under a page, and for what a front end puts around it."""


class Page(NamedTuple):
    body: str
    number: int
    total: int

    def __str__(self) -> str:
        if self.total == 1:
            return self.body
        more = f" --page {self.number + 1} has more." if self.number < self.total else ""
        return f"{self.body.removesuffix(chr(10))}\n\nPage {self.number} of {self.total}.{more}"


def page_of(text: str, number: int = 1, size: int = _BODY) -> Page:
    """The bodies of all pages make up the text. A page ends with a line, unless that is very long."""
    text, starts = printable(text), [0]
    while len(text) - starts[-1] > size:
        limit = starts[-1] + size
        starts.append(text.rfind("\n", limit - size // 4, limit) + 1 or limit)
    if not 1 <= number <= len(starts):
        raise BackedgeError(f"There is no page {number}: this has {plural(len(starts), 'page')}.")
    return Page(text[starts[number - 1] : starts[number] if number < len(starts) else None], number, len(starts))
