"""`backedge threads`."""

from contextlib import closing
from itertools import islice
from typing import get_args

import click

from backedge.cli.as_json import thread_json
from backedge.cli.output import json_option, say, say_json
from backedge.model import Status, Thread, ThreadQuery
from backedge.sources.address import open_database
from backedge.sources.base import all_threads
from backedge.text import one_line


@click.command()
@click.argument("db", required=False)
@click.option("--status", type=click.Choice(get_args(Status)), help="Only these; `paused` waits for a person.")
@click.option("--limit", type=click.IntRange(min=1), metavar="N", help="At most this many.")
@json_option
def threads(db: str | None, status: Status | None, limit: int | None, as_json: bool) -> None:
    """List threads, newest first."""
    with closing(open_database(db)) as source:
        for thread in islice(all_threads(source, ThreadQuery(status=status)), limit):
            say_json(thread_json(thread)) if as_json else say(_row(thread))


def _row(thread: Thread) -> str:
    updated = f"{thread.updated_at.astimezone():%Y-%m-%d %H:%M}" if thread.updated_at else ""
    cells = [f"{one_line(thread.id):<10}", f"{thread.status:<10}", f"{thread.checkpoints:>5}", updated, thread.title]
    return "  ".join(cells).rstrip()
