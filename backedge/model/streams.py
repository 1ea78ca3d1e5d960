"""Masks secrets that arrive in pieces: a model's tokens, a program's output, the chunks of a recorded reply."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from backedge.model import credentials
from backedge.model.secrets import Secrets, masked_part

_CONTEXT = 2_000
_ANY_ENDING = "A0" * 24 + "\"'@"
"""Completes any secret of a well-known shape that a text has begun."""


class StreamMask:
    """Masks one stream, and holds back its end for as long as that may be the start of a secret."""

    def __init__(self, secrets: Secrets, shortest: int = 1) -> None:
        """An end of fewer than `shortest` characters is not held back."""
        self._secrets, self._shortest = secrets, shortest
        self._passed = self._held = ""

    def feed(self, piece: str) -> str:
        """Returns what can be shown now."""
        text, start = self._passed + self._held + piece, len(self._passed)
        end = len(text) - self._secrets.started_in(text, self._shortest)
        tail = text[-200:]
        if credentials.may_be_in((extended := tail + _ANY_ENDING).encode(errors="replace")):
            begun = (span.start for span in credentials.in_text(extended) if span.start < len(tail) < span.end)
            end = min(end, len(text) - len(tail) + min(begun, default=len(tail)))
        return self._pass(text, start, max(end, start))

    def flush(self) -> str:
        """Returns what was held back, at the stream's end."""
        text = self._passed + self._held
        return self._pass(text, len(self._passed), len(text))

    def _pass(self, text: str, start: int, end: int) -> str:
        self._passed, self._held = text[:end][-_CONTEXT:], text[end:]
        # A secret that is still growing must not be learned, so the thread's own are left as they are.
        return masked_part(text, Secrets(self._secrets).spans(text), start, end) if end > start else ""


def mask_chunks(chunks: list[Any], secrets: Secrets) -> bool:
    """Masks, in place, what the texts at each place in some chunks spell together. Says whether there was any."""
    has_masked = False
    for text, places in joined_texts(chunks):
        start = 0
        for container, key in places if (spans := secrets.spans(text)) else ():
            end = start + len(container[key])
            container[key], start, has_masked = masked_part(text, spans, start, end), end, True
    return has_masked


def joined_texts(chunks: list[Any]) -> Iterator[tuple[str, list[tuple[Any, Any]]]]:
    """Yields each text that several chunks spell together, with the container and the key of each piece."""
    streams: defaultdict[tuple[Any, ...], list[tuple[Any, Any]]] = defaultdict(list)
    for index in range(len(chunks)):
        for path, container, key in _texts(chunks, index, ()):
            streams[path].append((container, key))
    for places in (each for each in streams.values() if len(each) > 1):
        yield "".join(container[key] for container, key in places), places


def _texts(container: Any, key: Any, path: tuple[Any, ...]) -> Iterator[tuple[tuple[Any, ...], Any, Any]]:
    value = container[key]
    if isinstance(value, str):
        yield path, container, key
    for inner in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield from _texts(value, inner, (*path, inner))
