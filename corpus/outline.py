"""What every reader makes of a file: its text in parts, each under the headings above it."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple


class Part(NamedTuple):
    headings: tuple[str, ...]
    text: str
    page: int | None = None


class Heading(NamedTuple):
    level: int
    title: str


def under_headings(pieces: Iterable[Heading | str]) -> Iterator[Part]:
    above: list[Heading] = []
    body: list[str] = []
    for piece in (*pieces, Heading(-1, "")):
        if isinstance(piece, str):
            body.append(piece)
            continue
        text = "".join(body).strip()
        if not text and above and piece.level <= above[-1].level:
            text = above[-1].title  # A heading with nothing under it is still something that the file says.
        if text:
            yield Part(titles(above), text)
        above, body = nested(above, piece), []


def nested(above: Iterable[Heading], heading: Heading) -> list[Heading]:
    """Returns the headings that are in force after `heading`."""
    outer = [each for each in above if each.level < heading.level]
    return [*outer, Heading(heading.level, " ".join(heading.title.split()))]


def titles(headings: Iterable[Heading]) -> tuple[str, ...]:
    """A page's title is often its first heading too, and is given once."""
    return tuple(dict.fromkeys(heading.title for heading in headings if heading.title))
