"""The `calls` command: a thread's model and tool calls, as a tree or as JSON."""

from collections.abc import Iterator
from contextlib import closing

import click

from backedge.base.text import plural
from backedge.cli.options import db_option, price_option
from backedge.cli.output import json_option, say, say_json
from backedge.history.calls import calls_from
from backedge.history.instances import instance_of
from backedge.history.prices import Prices
from backedge.history.run_tree import Gatherer, RunTree, TreeNode
from backedge.history.thread import History
from backedge.model.wording import duration
from backedge.service.shapes import call_json
from backedge.sources.address import open_database


@click.command()
@click.argument("thread")
@db_option
@price_option
@json_option
def calls(thread: str, db: str | None, prices: Prices, as_json: bool) -> None:
    """Print the model and tool calls of the newest branch, as a tree."""
    with closing(open_database(db)) as source:
        history = History.open(source, thread)
        gatherer, line = Gatherer(history, prices), history.line
        for outline in line:
            gatherer.read(history.step(outline))
        runs = RunTree(gatherer.gathered, line, history.timeline).runs
        made = [node for run in runs for node in run.walk() if node.activity.kind not in ("agent", "node")]
        if as_json:
            for node in sorted(made, key=lambda node: (node.activity.period or (), node.key)):
                checkpoint_id, index = node.key
                step = history.step(history.timeline.outlines[checkpoint_id])
                label = gatherer.gathered.labels.get(instance_of(step.entry) or "")
                say_json(call_json(calls_from(step)[index], step, node, label.name if label else None))
            return
    for run in runs:
        say("\n".join(_lines(run, "", "")))
    if not made:
        say("No call to a model or a tool is stored on this branch.")
    elif any(node.activity.inferred for node in made):
        say("Calls with no time are inferred from stored messages. Others may have been made.")


def _lines(node: TreeNode, first: str, later: str) -> Iterator[str]:
    activity = node.activity
    name = (" · " if activity.kind in ("agent", "node") else " ").join(filter(None, [activity.name, activity.gist]))
    time = duration(node.period[1] - node.period[0]) if node.period else ""
    facts = " · ".join(
        filter(None, [time, activity.mark, str(node.usage), f"✗ {plural(node.errors, 'error')}" if node.errors else ""])
    )
    yield f"{first}{name}  [{facts}]" if facts else first + name
    for child in node.children:
        joint, rail = ("└ ", "  ") if child is node.children[-1] else ("├ ", "│ ")
        yield from _lines(child.shown, later + joint, later + rail)
