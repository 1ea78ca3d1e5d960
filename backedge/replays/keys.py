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
    launches = (launch for each in histories for launch in each.launches().values())
    names = {name for launch in launches for name in launch.key_names if name.isidentifier() and is_key_name(name)}
    own = read_variables(Path(file))[0] if (file := find_dotenv(usecwd=True)) else {}
    return dict.fromkeys(names - {name for name, value in (own | os.environ).items() if value}, _PLACEHOLDER)


def variables_for(histories: Iterable[History]) -> dict[str, str]:
    """Returns what a replayed process adds to its environment."""
    return placeholders(histories) | _NO_TRACING
