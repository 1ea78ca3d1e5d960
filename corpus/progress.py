"""Lines on stderr, which the screen shows as its loading status and headless commands pass on."""

import sys
import time
from collections.abc import Collection, Iterator
from typing import TypeVar

from backedge.base.text import printable

_Item = TypeVar("_Item")
SECONDS_BETWEEN_LINES = 1.0


def status(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def counted(items: Collection[_Item], doing: str) -> Iterator[_Item]:
    """Says how far it has got, now and then. Quick work says nothing."""
    said_at = time.monotonic()
    for number, item in enumerate(items, 1):
        if time.monotonic() - said_at >= SECONDS_BETWEEN_LINES:
            status(f"{doing} {number:,} of {len(items):,}")
            said_at = time.monotonic()
        yield item
