"""Notes who began a run, and the tags and metadata that it was given."""

import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any
from uuid import UUID

from backedge.base.text import cut
from backedge.model import Invocation
from backedge.model.conventions import is_users_metadata
from backedge.model.records import PackedNote
from backedge.probe.internals.loops import given_metadata
from backedge.probe.usercode import users_line

_MOST_ITEMS, _LONGEST_TEXT, _DEEPEST = 100, 1_000, 3


def invocation_of(config: Mapping[str, Any], *, is_hosted: bool = False) -> Invocation:
    """Call this on the thread that begins the run. A host's stack has no line of the user's."""
    tags = tuple(map(_plain, (each for each in config.get("tags") or () if isinstance(each, str))))
    metadata = {key: value for key, value in given_metadata(config).items() if is_users_metadata(key)}
    test = os.environ.get("PYTEST_CURRENT_TEST", "").rpartition(" ")[0]  # Its last word is the test's phase.
    test = test if "pytest" in sys.modules else ""  # A program that a test starts inherits the variable.
    return Invocation(tags, _plain(metadata), test or ("" if is_hosted else users_line(".py") or ""))


def invocation_note(checkpoint_id: str, invocation: Invocation) -> PackedNote:
    """Packs the note, with its file named from the working folder. Asking for that is I/O, so it is done here."""
    origin = invocation.origin
    if origin.startswith(os.sep):
        with suppress(OSError):
            origin = origin.removeprefix(f"{Path.cwd()}{os.sep}")
    return PackedNote.of(checkpoint_id, Invocation(invocation.tags, invocation.metadata, origin))


def _plain(value: Any, depth: int = 0) -> Any:
    """Copies a value as bounded JSON, and runs none of the program's code. Any other object is given by its class."""
    if isinstance(value, str):
        return cut(str.__str__(value), _LONGEST_TEXT)
    if value is None or type(value) in (bool, int, float):
        return value
    if type(value) is UUID:
        return str(value)
    if type(value) is dict and depth < _DEEPEST:
        items = islice(value.copy().items(), _MOST_ITEMS)
        return {_plain(key): _plain(item, depth + 1) for key, item in items if isinstance(key, str)}
    if type(value) in (list, tuple) and depth < _DEEPEST:
        return [_plain(item, depth + 1) for item in value[:_MOST_ITEMS]]
    return f"<{type(value).__name__}>"
