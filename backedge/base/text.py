"""Makes untrusted text safe to put on a terminal."""

import re

# Controls other than newline and tab, line separators, bidirectional overrides, and surrogates (not encodable).
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
ELLIPSIS = "…"


def printable(text: str) -> str:
    """Spell out every character that a terminal would obey instead of show."""
    return text if text.isprintable() else _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text)


def one_line(text: str, limit: int = 200) -> str:
    """Printable text on one line, cut to `limit` characters with a visible mark."""
    flat = printable(text[: limit + 1]).replace("\n", "↵").replace("\t", " ")
    return flat if len(flat) <= limit else flat[: max(limit - 1, 0)] + ELLIPSIS


def cut(text: str, limit: int) -> str:
    """Cuts a text with a visible mark, by which masking finds a secret that has lost its end."""
    return text if len(text) <= limit else text[:limit] + ELLIPSIS


def plural(count: int, noun: str, nouns: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else nouns or noun + 's'}"
