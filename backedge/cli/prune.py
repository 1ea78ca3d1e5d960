"""`backedge prune`."""

from contextlib import closing
from datetime import datetime
from itertools import chain

import click

from backedge.base.text import plural
from backedge.cli.ages import Ago
from backedge.cli.options import db_option
from backedge.cli.output import json_option, say, say_json
from backedge.cli.threads import thread_row
from backedge.errors import BackedgeError
from backedge.model import Thread
from backedge.service.shapes import prune_json
from backedge.sources.address import is_server, open_database, resolve
from backedge.sources.pruning import Wait, delete_threads, idle_threads, possible_wait


@click.command()
@click.option("--older-than", "cutoff", type=Ago(), required=True, help="Idle for this long, such as 30d or 12h.")
@click.option("--include-paused", is_flag=True, help="Threads that wait for a person or might, too.")
@click.option("--include-unfinished", is_flag=True, help="Threads that crashed or stopped at a static breakpoint, too.")
@click.option("--yes", is_flag=True, help="Delete. Without it, only say what would go.")
@db_option
@json_option
def prune(
    cutoff: datetime, include_paused: bool, include_unfinished: bool, yes: bool, db: str | None, as_json: bool
) -> None:
    """Delete whole threads that have been idle for a time."""
    address = resolve(db)
    if is_server(address):
        raise BackedgeError("`prune` works on a database. An Agent Server expires threads by its own TTL setting.")
    chosen: list[Thread] = []
    spared: dict[Wait, list[Thread]] = {"answer": [], "breakpoint": []}
    with closing(open_database(db)) as source:
        for thread in idle_threads(source, cutoff):
            wait = None if include_paused else possible_wait(source, thread)
            if wait == "answer" or (wait == "breakpoint" and not include_unfinished):
                spared[wait].append(thread)
            else:
                chosen.append(thread)
    if yes and chosen:
        chosen = _delete(address, chosen, cutoff)
    if as_json:
        say_json(prune_json(chosen, chain(*spared.values()), deleted=yes))
        return
    for thread in chosen:
        say(thread_row(thread))
    amount = f"{plural(len(chosen), 'thread')} from {source.label}"
    say(f"Deleted {amount}." if yes else f"Would delete {amount}.{' --yes deletes them.' if chosen else ''}")
    if asking := spared["answer"]:
        say(f"Spared {plural(len(asking), 'paused thread')} with an open question. --include-paused takes those too.")
    if stopped := spared["breakpoint"]:
        say(
            f"Spared {plural(len(stopped), 'unfinished thread')}: LangGraph stores a wait at a static breakpoint as it "
            "does a crash. --include-unfinished takes those too."
        )


def _delete(address: str, threads: list[Thread], cutoff: datetime) -> list[Thread]:
    gone: list[Thread] = []
    try:
        gone.extend(delete_threads(address, threads, cutoff))
    except BackedgeError as error:
        raise BackedgeError(f"{error} {len(gone):,} of {plural(len(threads), 'thread')} had been deleted.") from error
    return gone
