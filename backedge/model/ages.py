"""Ages as people write and read them."""

import re
from datetime import UTC, datetime, timedelta

from backedge.errors import BackedgeError

_SECONDS = {"w": 604_800, "d": 86_400, "h": 3600, "m": 60, "s": 1}


def moment_ago(age: str) -> datetime:
    """Returns the moment that an age such as `30d` stands for."""
    found = re.fullmatch(r"(\d+(?:\.\d+)?) ?([smhdw])", age.strip())
    if found is None:
        raise BackedgeError(f"{age!r} is not an age. Write a number and s, m (minutes), h, d or w, such as 30d.")
    try:
        return datetime.now(UTC) - timedelta(seconds=float(found[1]) * _SECONDS[found[2]])
    except OverflowError as error:
        raise BackedgeError(f"{age!r} is too long ago.") from error


def age_of(moment: datetime) -> str:
    seconds = (datetime.now(UTC) - moment.astimezone(UTC)).total_seconds()
    return next((f"{seconds // _SECONDS[unit]:.0f}{unit}" for unit in "dhm" if seconds >= _SECONDS[unit]), "now")
