"""Ages on the command line."""

import re
from datetime import UTC, datetime, timedelta
from typing import Any

import click

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


class Ago(click.ParamType):  # type: ignore[type-arg]  # Older releases of click take no argument here.
    """An age such as `30d`, as the moment that long ago."""

    name = "age"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> datetime:
        found = re.fullmatch(r"(\d+(?:\.\d+)?) ?([smhdw])", value.strip())
        if found is None:
            self.fail(
                f"{value!r} is not an age. Write a number and s, m (minutes), h, d or w, such as 30d.", param, ctx
            )
        try:
            return datetime.now(UTC) - timedelta(**{_UNITS[found[2]]: float(found[1])})
        except OverflowError:
            self.fail(f"{value!r} is too long ago.", param, ctx)
