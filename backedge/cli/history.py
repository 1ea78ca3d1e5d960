"""The commands that read one stored thread: `history`, `blame` and `diff`."""

from contextlib import closing

import click

from backedge.cli.as_text import delta_text, step_text
from backedge.cli.completion import thread_names
from backedge.cli.findings import ignore_option, say_finding, say_interrupt
from backedge.cli.options import db_option, price_option
from backedge.cli.output import json_option, say, say_json
from backedge.history.prices import Prices
from backedge.history.wording import cut_text, label
from backedge.model import Finding, Interrupt, Step
from backedge.service.queries import Cut, Entered, Failed, channel_changes, state_diff, thread_history
from backedge.service.shapes import cut_json, diff_json, failed_json, step_json
from backedge.sources.address import open_database


@click.command()
@click.argument("thread", shell_complete=thread_names)
@db_option
@click.option("--last", type=click.IntRange(min=1), metavar="N", help="Only the newest N steps.")
@ignore_option
@price_option
@json_option
def history(
    thread: str, db: str | None, last: int | None, ignore: frozenset[str], prices: Prices, as_json: bool
) -> None:
    """Print the stored steps of every branch, oldest first, with their findings."""
    previous = None
    agents: dict[str, str | None] = {}
    with closing(open_database(db)) as source:
        for item in thread_history(source, thread, ignore=ignore, last=last):
            match item:
                case Step() if as_json:
                    say_json(step_json(item))
                case Step(entry=entry):
                    if not entry.ns and previous not in (None, entry.parent_id):
                        say(f"── a branch from {entry.parent_id[-8:] if entry.parent_id else 'the start'}")
                    previous = previous if entry.ns else entry.id
                    say(step_text(item, prices, agent=agents.get(entry.ns)))
                case Entered(entry=entry, label=named):
                    agents[entry.ns] = named.name
                    if not as_json:
                        say(f"{'    ' * len(entry.namespace)}── {named}")
                case Finding():
                    say_finding(item, as_json)
                case Interrupt():
                    say_interrupt(item, as_json)
                case Failed():
                    say_json(failed_json(item)) if as_json else say(f"failed: {item.failure.message}")
                case Cut():
                    say_json(cut_json(item)) if as_json else say(cut_text(item.entry, item.reason))


@click.command()
@click.argument("thread", shell_complete=thread_names)
@click.argument("channel")
@db_option
@json_option
def blame(thread: str, channel: str, db: str | None, as_json: bool) -> None:
    """Print the steps that changed a channel, on the newest branch."""
    with closing(open_database(db)) as source:
        for step, change in channel_changes(source, thread, channel):
            say_json(step_json(step, [change])) if as_json else say(step_text(step, changes=[change]))


@click.command()
@click.argument("thread", shell_complete=thread_names)
@click.argument("checkpoints", nargs=2, metavar="CHECKPOINT CHECKPOINT")
@db_option
@json_option
def diff(thread: str, checkpoints: tuple[str, str], db: str | None, as_json: bool) -> None:
    """Compare two checkpoints. The start or the end of an id will do."""
    with closing(open_database(db)) as source:
        found = state_diff(source, thread, *checkpoints)
    if as_json:
        say_json(diff_json(found))
        return
    for sign, step in (("---", found.old), ("+++", found.new)):
        say(f"{sign} step {step.entry.step} · {label(step.entry, step.nodes)} · {step.id}")
    say("\n".join(map(delta_text, found.deltas)) or f"No difference is {'visible' if found.masked else 'stored'}.")
    if found.unknown:
        say(f"Not compared, as their values are not known: {', '.join(found.unknown)}")
    if found.masked:
        say(f"Not compared: the masked secrets in {', '.join(found.masked)}")
