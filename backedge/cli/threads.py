"""`backedge threads`."""

import sys
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING, get_args

import click

from backedge.base.text import one_line
from backedge.cli.filters import filter_options
from backedge.cli.options import price_option
from backedge.cli.output import json_option, say, say_json
from backedge.index.filters import SummaryOrder, ThreadFilter
from backedge.model import Thread, ThreadQuery
from backedge.service.listing import list_threads
from backedge.sources.address import open_database
from backedge.sources.base import Source
from backedge.sources.database import default_order

if TYPE_CHECKING:
    from backedge.history.prices import Prices


@click.command()
@filter_options
@click.option(
    "--sort",
    type=click.Choice(get_args(SummaryOrder)),
    help="By default newest; id in a large Postgres database. A figure sorts the largest first.",
)
@click.option("--limit", type=click.IntRange(1, sys.maxsize), metavar="N", help="At most this many.")
@click.option("--long", "-l", "is_long", is_flag=True, help="Show each thread's summary, as a filter on it does.")
@price_option
@json_option
def threads(
    db: str | None,
    chosen: ThreadFilter,
    sort: SummaryOrder | None,
    limit: int | None,
    is_long: bool,
    prices: "Prices",
    as_json: bool,
) -> None:
    """List, filter and search the threads of a SQLite file, a postgresql:// URL or a server."""
    with closing(open_database(db)) as source:
        order = sort or ("newest" if chosen.needs_summaries else default_order(source))
        if order != "newest" and not sort:
            say("Listed by id, as the database is large. --sort newest takes longer.", err=True)
        if order in ("newest", "oldest", "id") and not (as_json or is_long or chosen.needs_summaries):
            count = _say_rows(list_threads(source, replace(chosen.listed, order=order), limit or sys.maxsize))
        else:
            count = _say_summaries(source, chosen, order, limit or sys.maxsize, prices, as_json)
    if not count and not as_json:
        say(f"No threads {'are stored' if chosen == ThreadFilter() else 'match'}.", err=True)


def _say_rows(found: Iterator[Thread]) -> int:
    count = 0
    while batch := list(islice(found, ThreadQuery().limit)):
        say("\n".join(map(thread_row, batch)))
        count += len(batch)
    return count


def _say_summaries(
    source: Source, chosen: ThreadFilter, order: SummaryOrder, limit: int, prices: "Prices", as_json: bool
) -> int:
    # A plain listing must not wait for these imports.
    from backedge.cli.survey_text import summary_text
    from backedge.index.summary import Criteria
    from backedge.service.survey_shapes import summary_json
    from backedge.service.surveys import find_threads

    found = find_threads(source, chosen, order, limit, criteria=Criteria(prices))
    if as_json:
        say_json(*map(summary_json, found))
    elif found:
        say("\n".join(f"{thread_row(each.thread)}\n{summary_text(each)}" for each in found))
    return len(found)


def thread_row(thread: Thread) -> str:
    updated = f"{thread.updated_at.astimezone():%Y-%m-%d %H:%M}" if thread.updated_at else ""
    cells = [f"{one_line(thread.id):<10}", f"{thread.status:<10}", f"{thread.checkpoints:>5}", updated]
    return "  ".join([*cells, *filter(None, [thread.title, one_line(thread.origin)])]).rstrip()
