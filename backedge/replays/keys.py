"""Lets a program that wants keys start without them, since a replay uses none."""

import os
from collections.abc import Iterable
from pathlib import Path

from dotenv import find_dotenv

from backedge.history.thread import History
from backedge.model.credentials import is_key_name
from backedge.project.files import read_variables

_PLACEHOLDER = "backedge-replay-has-no-key"
_NO_TRACING = dict.fromkeys(("LANGSMITH_TRACING", "LANGSMITH_TRACING_V2", "LANGCHAIN_TRACING_V2"), "false")


def placeholders(histories: Iterable[History]) -> dict[str, str]:
    """Returns a value for each key that the recorded program had and this one lacks, in the nearest .env too."""
    return {name: _PLACEHOLDER for name, value in _keys(histories).items() if not value}


def own_keys(histories: Iterable[History]) -> dict[str, str]:
    """Returns the value that this program has for each key that the recorded one had."""
    return {name: value for name, value in _keys(histories).items() if value}


def _keys(histories: Iterable[History]) -> dict[str, str | None]:
    launches = (launch for each in histories for launch in each.launches().values())
    names = {name for launch in launches for name in launch.key_names if name.isidentifier() and is_key_name(name)}
    own = read_variables(Path(file))[0] if (file := find_dotenv(usecwd=True)) else {}
    return {name: os.environ.get(name) or own.get(name) for name in names}


def variables_for(histories: Iterable[History]) -> dict[str, str]:
    """Returns what a replayed process adds to its environment."""
    return placeholders(histories) | _NO_TRACING
