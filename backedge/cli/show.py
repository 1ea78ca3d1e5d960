"""`backedge show`."""

from typing import Any

import click

from backedge.cli.completion import threads_or_files
from backedge.cli.findings import ignore_option
from backedge.cli.options import db_option, price_option
from backedge.cli.output import json_option, say
from backedge.history.prices import Prices
from backedge.service import stories
from backedge.service.one_thread import open_thread


@click.command()
@click.argument("thread", required=False, shell_complete=threads_or_files)
@click.option("--step", type=int, metavar="N", help="This step whole, with its subagents and its source.")
@click.option("--call", type=int, metavar="N", help="This call whole.")
@click.option("--diff", is_flag=True, help="With --call, the prompt as its change from the same node's call before.")
@click.option("--all", "everything", is_flag=True, help="The whole outline, with no text cut.")
@click.option("--page", type=click.IntRange(min=1), default=1, metavar="N", help="This page of one of those.")
@db_option
@ignore_option
@price_option
@json_option
def show(
    thread: str | None, db: str | None, ignore: frozenset[str], prices: Prices, as_json: bool, **wanted: Any
) -> None:
    """Say on one page what happened in a thread.

    THREAD may also be a recording's file. By default it is `last`.
    """
    part = stories.Wanted(**wanted)
    with open_thread(thread, db) as opened:
        say(stories.show(opened, part, prices, ignore, as_json=as_json))
