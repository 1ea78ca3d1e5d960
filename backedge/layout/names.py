"""Turns names and labels, which are untrusted text, into terminal cells."""

import re
import unicodedata
from functools import lru_cache

from backedge.base.text import ELLIPSIS, one_line
from backedge.model.topology import END, START

TERMINALS = {START: "START", END: "END"}

Cells = tuple[str, ...]
"""One string for each column. The second column of a wide character holds the empty string."""

_LONGEST_NAME = 1000
_MIDDLEWARE_HOOK = re.compile(r"([\w\[\]]+)\.((?:before|after)_\w+)", re.ASCII)
"""How LangChain names the nodes of an agent's middleware."""
_SHORTEST_OWNER = 4


@lru_cache(maxsize=1024)
def name_cells(name: str, limit: int) -> Cells:
    """A name in at most `limit` columns. It is cut in the middle, as similar names tend to differ at the end."""
    cells = _cells(one_line(TERMINALS.get(name, name), _LONGEST_NAME)) if name.strip() else _cells(ascii(name))
    if len(cells) <= limit:
        return cells
    if hook := _MIDDLEWARE_HOOK.fullmatch(name[:_LONGEST_NAME]):
        owner, method = hook[1].replace("Middleware", "") or hook[1], hook[2]
        if len(owner) + len(method) < limit:
            return (*owner, ".", *method)
        if limit - len(method) > _SHORTEST_OWNER:
            return (*owner[: limit - len(method) - 1], ELLIPSIS, *method)
    if limit < 3:
        return (ELLIPSIS,)[: max(limit, 0)]
    head, tail = limit // 2, len(cells) - (limit - 1) // 2
    # Neither cut may halve a wide character.
    head -= not cells[head]
    tail += not cells[tail]
    return (*cells[:head], ELLIPSIS, *cells[tail:])


@lru_cache(maxsize=1024)
def label_cells(label: str, limit: int = 18) -> Cells:
    """An edge's label in at most `limit` columns."""
    cells = _cells(one_line(label, _LONGEST_NAME))
    if len(cells) <= limit or limit < 1:
        return cells[: max(limit, 0)]
    return (*cells[: limit - 1 - (not cells[limit - 1])], ELLIPSIS)


def _cells(text: str) -> Cells:
    cells: list[str] = []
    for character in unicodedata.normalize("NFC", text):
        combining = unicodedata.category(character) in ("Mn", "Mc", "Me")
        if _has_no_agreed_width(character) or (combining and not cells):
            cells.extend(ascii(character)[1:-1])
        elif combining:
            cells[-1 if cells[-1] else -2] += character
        elif unicodedata.east_asian_width(character) in "WF":
            cells.extend((character, ""))
        else:
            cells.append(character)
    return tuple(cells)


def _has_no_agreed_width(character: str) -> bool:
    """Terminals measure these differently, which would pull the drawing apart."""
    return (
        unicodedata.category(character) in ("Cf", "Cn", "Co")
        or "\ufe00" <= character <= "\ufe0f"  # variation selectors
        or "\U0001f1e6" <= character <= "\U0001f1ff"  # halves of flags
        or "\U0001f3fb" <= character <= "\U0001f3ff"  # skin tones
    )
