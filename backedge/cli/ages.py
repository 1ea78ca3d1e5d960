"""Ages on the command line."""

from datetime import datetime
from typing import Any

import click

from backedge.errors import BackedgeError
from backedge.model.ages import moment_ago


class Ago(click.ParamType):  # type: ignore[type-arg]  # Older releases of click take no argument here.
    """An age such as `30d`, as the moment that long ago."""

    name = "age"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> datetime:
        try:
            return moment_ago(value)
        except BackedgeError as error:
            self.fail(str(error), param, ctx)
