"""The commands that read one stored thread: `history`, `blame` and `diff`."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import groupby

import click

from backedge.cli.as_text import delta_text, step_text
from backedge.cli.findings import ignore_option, say_finding, say_interrupt
from backedge.cli.options import db_option, price_option
from backedge.cli.output import json_option, say, say_json
from backedge.errors import BackedgeError
from backedge.findings.scan import Scan
from backedge.history.blame import changes_of
from backedge.history.diff import Delta
from backedge.history.diff import diff as deltas_between
from backedge.history.prices import Prices
from backedge.history.thread import History
from backedge.history.timeline import StepOutline
from backedge.history.wording import cut_text, label
from backedge.model import ABSENT, Step, Unknown
from backedge.model.values import to_json
from backedge.service.shapes import step_json
from backedge.sources.address import open_database


@contextmanager
def _opened(db: str | None, thread_id: str, last: int | None = None) -> Iterator[History]:
    with closing(open_database(db)) as source:
        yield History.open(source, thread_id, last=last)


@click.command()
@click.argument("thread")
@db_option
@click.option("--last", type=click.IntRange(min=1), metavar="N", help="Only the newest N steps.")
@ignore_option
@price_option
@json_option
def history(
    thread: str, db: str | None, last: int | None, ignore: frozenset[str], prices: Prices, as_json: bool
) -> None:
    """Print the stored steps of every branch, oldest first, with their findings."""
    with _opened(db, thread, last) as stored:
        previous = None
        for step, findings in Scan(stored, ignore, last=last).read():
            entry = step.entry
            if as_json:
                say_json(step_json(step))
            else:
                if not entry.ns and previous not in (None, entry.parent_id):
                    say(f"── a branch from {entry.parent_id[-8:] if entry.parent_id else 'the start'}")
                previous = previous if entry.ns else entry.id
                say(step_text(step, prices))
            for finding in findings:
                say_finding(finding, as_json)
        for interrupt in stored.waiting(stored.timeline.head) if stored.timeline.head else ():
            say_interrupt(interrupt, as_json)
        if head := stored.timeline.head:
            _say_ending(stored, head, as_json)


def _say_ending(stored: History, head: StepOutline, as_json: bool) -> None:
    """Prints what only the run's ending tells: a failure that no task stored, and a gap in the recording."""
    ending, place = stored.ending(head), {"step": head.entry.step, "checkpoint_id": head.entry.id}
    if ending and (failure := ending.failure) and not any(task.failed for task in head.entry.tasks):
        say_json({"type": "failure", **place, "error": failure.message}) if as_json else say(
            f"failed: {failure.message}"
        )
    if ending and ending.cut:
        say_json({"type": "cut", **place, "reason": ending.cut}) if as_json else say(cut_text(head.entry, ending.cut))


@click.command()
@click.argument("thread")
@click.argument("channel")
@db_option
@json_option
def blame(thread: str, channel: str, db: str | None, as_json: bool) -> None:
    """Print the steps that changed a channel, on the newest branch."""
    with _opened(db, thread) as stored:
        changed = False
        for step, change in changes_of(stored, stored.line, channel):
            changed = True
            say_json(step_json(step, [change])) if as_json else say(step_text(step, changes=[change]))
        if not changed:
            _require_channel(stored, channel)


@click.command()
@click.argument("thread")
@click.argument("checkpoints", nargs=2, metavar="CHECKPOINT CHECKPOINT")
@db_option
@json_option
def diff(thread: str, checkpoints: tuple[str, str], db: str | None, as_json: bool) -> None:
    """Compare two checkpoints. The start or the end of an id will do."""
    with _opened(db, thread) as stored:
        old, new = (stored.step(stored.find(wanted)) for wanted in checkpoints)
    for step in (old, new):
        if step.checkpoint.problem:
            raise BackedgeError(f"Checkpoint {step.id} cannot be read: {step.checkpoint.problem}.")
    unknown = sorted({name for step in (old, new) for name, value in step.values.items() if isinstance(value, Unknown)})
    deltas = [delta for delta in deltas_between(dict(old.values), dict(new.values)) if delta.path[0] not in unknown]
    if as_json:
        changes = [_channel_json(name, list(group), old, new) for name, group in groupby(deltas, lambda d: d.path[0])]
        say_json({"thread_id": thread, "from": old.id, "to": new.id, "changes": changes, "unknown": unknown})
        return
    for sign, step in (("---", old), ("+++", new)):
        say(f"{sign} step {step.entry.step} · {label(step.entry, step.nodes)} · {step.id}")
    say("\n".join(map(delta_text, deltas)) or "No difference is stored.")
    if unknown:
        say(f"Not compared, as their values are not known: {', '.join(unknown)}")


def _channel_json(channel: str, deltas: list[Delta], old: Step, new: Step) -> dict[str, object]:
    def sides(before: object, after: object) -> dict[str, object]:
        return {side: to_json(value) for side, value in (("before", before), ("after", after)) if value is not ABSENT}

    return {
        "channel": channel,
        **sides(old.values.get(channel, ABSENT), new.values.get(channel, ABSENT)),
        "deltas": [{"path": to_json(list(delta.path[1:])), **sides(delta.old, delta.new)} for delta in deltas],
    }


def _require_channel(stored: History, channel: str) -> None:
    last = stored.step(stored.timeline.root_of(stored.line[-1]))
    known = dict.fromkeys([*((last.graph.channels or ()) if last.graph else ()), *last.values])
    if channel not in known:
        raise BackedgeError(f"The thread has no channel {channel!r}. It has: {', '.join(known) or 'none'}.")
