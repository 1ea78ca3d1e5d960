"""What every headless command prints with."""

import json
from typing import Any

import click

from backedge.text import printable

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def say(text: str = "", *, err: bool = False) -> None:
    """Print text that may come from a run or a user's file."""
    click.echo(printable(text), err=err)


def say_json(data: Any) -> None:
    """Print one line of strict JSON. It is ASCII, so no control sequence can pass through."""
    click.echo(json.dumps(data, allow_nan=False).replace("\x7f", "\\u007f"))
