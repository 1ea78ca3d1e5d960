"""The `calls` command: a thread's model and tool calls, as a tree or as JSON."""

from collections.abc import Iterator
from contextlib import closing

import click

from backedge.base.text import plural
from backedge.cli.completion import thread_names
from backedge.cli.options import db_option, price_option
from backedge.cli.output import json_option, say, say_json
from backedge.history.prices import Prices
from backedge.history.run_tree import TreeNode
from backedge.model.wording import duration
from backedge.service.queries import call_nodes, placed_calls, run_trees
from backedge.service.shapes import call_json
from backedge.sources.address import open_database


@click.command()
@click.argument("thread", shell_complete=thread_names)
@db_option
@price_option
@json_option
def calls(thread: str, db: str | None, prices: Prices, as_json: bool) -> None:
    """Print the model and tool calls of the newest branch, as a tree."""
    with closing(open_database(db)) as source:
        if as_json:
            for placed in placed_calls(source, thread, prices):
                say_json(call_json(placed))
            return
        runs = run_trees(source, thread, prices)
    made = call_nodes(runs)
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
