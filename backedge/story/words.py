"""Small phrases that the pages share."""

import re

from backedge.base.text import ELLIPSIS, printable

_WORTH_A_COUNT = 200


def joined(*words: str | None) -> str:
    return " · ".join(filter(None, words))


def with_ends(text: str, limit: int) -> str:
    """Returns printable text of about `limit` characters at most. A longer one loses its middle."""
    if len(text) <= limit:
        return printable(text)
    head, tail = text[: limit * 2 // 3], text[len(text) - limit // 3 :]
    count = f"[{len(text) - len(head) - len(tail):,} more]{ELLIPSIS}" if limit >= _WORTH_A_COUNT else ""
    return printable(head + ELLIPSIS + count + tail)


def flat(text: str, limit: int) -> str:
    """Is `with_ends` on one line."""
    return re.sub(r"\s*\n\s*", " ↵ ", with_ends(text.strip(), limit))


def indented(text: str, by: int = 2) -> str:
    """Indents every line, so that recorded text cannot pass for a heading."""
    return "\n".join(" " * by + line if line else "" for line in printable(text).split("\n"))
