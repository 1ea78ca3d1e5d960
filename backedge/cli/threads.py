"""`backedge threads`."""

import sys
from collections.abc import Sequence
from contextlib import closing
from datetime import datetime
from itertools import islice
from typing import get_args

import click

from backedge.base.text import one_line
from backedge.cli.ages import Ago
from backedge.cli.output import json_option, say, say_json
from backedge.model import Status, Thread, ThreadQuery
from backedge.service.listing import list_threads
from backedge.sources.address import open_database
from backedge.sources.database import default_order
from backedge.sources.tables import Order


@click.command()
@click.argument("db", required=False)
@click.option("--db", "named_db", hidden=True)  # As the other commands spell it.
@click.option("--status", type=click.Choice(get_args(Status)), help="Only these; `paused` waits for a person.")
@click.option(
    "--id", "text", default="", metavar="TEXT", help="Only those whose id, or the program's own, holds this text."
)
@click.option("--newer-than", type=Ago(), help="Only those that have moved within this time, such as 12h.")
@click.option("--older-than", type=Ago(), help="Only those that have not, such as 30d.")
@click.option("--sort", type=click.Choice(get_args(Order)), help="By default newest; id in a large Postgres database.")
@click.option("--limit", type=click.IntRange(1, sys.maxsize), metavar="N", help="At most this many.")
@json_option
def threads(
    db: str | None,
    named_db: str | None,
    status: Status | None,
    text: str,
    newer_than: datetime | None,
    older_than: datetime | None,
    sort: Order | None,
    limit: int | None,
    as_json: bool,
) -> None:
    """List the threads of a SQLite file, a postgresql:// URL or a server."""
    if db is not None and named_db is not None:
        raise click.UsageError("Name one database.")
    with closing(open_database(db if named_db is None else named_db)) as source:
        order = sort or default_order(source)
        if order != "newest" and not sort:
            say("Listed by id, as the database is large. --sort newest takes longer.", err=True)
        query = ThreadQuery(text, status, newer_than, older_than, order)
        found, listed = list_threads(source, query, limit or sys.maxsize), False
        while batch := list(islice(found, query.limit)):
            _say_threads(batch, as_json)
            listed = True
        if not listed and not as_json:
            say(f"No threads {'match' if status or text or newer_than or older_than else 'are stored'}.", err=True)


def _say_threads(threads: Sequence[Thread], as_json: bool) -> None:
    if as_json:
        from backedge.service.shapes import thread_json  # It imports most of `history`, which a listing does not need.

        say_json(*map(thread_json, threads))
    else:
        say("\n".join(map(thread_row, threads)))


def thread_row(thread: Thread) -> str:
    updated = f"{thread.updated_at.astimezone():%Y-%m-%d %H:%M}" if thread.updated_at else ""
    cells = [f"{one_line(thread.id):<10}", f"{thread.status:<10}", f"{thread.checkpoints:>5}", updated, thread.title]
    return "  ".join(cells).rstrip()
